"""A stick figure of a mechanism, frame by frame."""

from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from riem_planner.arrays import Array
from riem_planner.mechanisms.linkage import Linkage
from riem_planner.mechanisms.parts import Marker
from riem_planner.pages.rendering import facing

FRAME_RATE = 50
MAX_FRAMES = 1000
SHORTEST_PLAY = 1.5
"""Seconds. A quicker motion is slowed down to this."""


def stick_figure(linkage: Linkage, times: Array, positions: Array) -> dict[str, Any]:
    """The data of mechanism.html's scene. A body's bars join its joints, closures and springs."""
    parts = linkage.parts
    markers = list(parts.markers)
    pins = [index for closure in parts.closures for index in closure.pairs[0]]

    def mark(link: str, at: Array) -> int:
        markers.append(Marker(link, at[:, None]))
        return len(markers) - 1

    slides = []
    for joint in parts.description.joints.values():
        ends = [mark(joint.parent, joint.placement.translation), mark(joint.child, np.zeros(3))]
        if joint.kind != "fixed":
            pins += ends
        if joint.kind == "prismatic":
            slides.append(ends)
    bodies: dict[int, list[int]] = {}
    for index, marker in enumerate(markers):
        if marker.point:
            bodies.setdefault(linkage.tree.body_of(marker.link), []).append(index)
    anchors = bodies.pop(0)
    for own in bodies.values():
        if len(own) == 1:  # nothing is attached: draw the link through its centre of mass
            link = parts.description.links[markers[own[0]].link]
            own.append(mark(link.name, 2 * link.centre))

    play = max(float(times[-1]), SHORTEST_PLAY)
    count = min(len(times), MAX_FRAMES, round(FRAME_RATE * play) + 1)
    nodes = np.linspace(0, len(times) - 1, count).round().astype(int)
    drawn = Linkage(replace(parts, markers=markers), linkage.size)
    data = drawn.model.createData()
    points = np.array([drawn.locate(data, positions[node])[0][:, :3] for node in nodes])
    points[:, [not marker.point for marker in markers]] = points[:, anchors[:1]]
    watched = [
        signal.index
        for objective in parts.objectives.values()
        for signal in objective.signals
        if signal.source == "marker"
    ]
    busiest = int(points.var(axis=0).sum(axis=1).argmax())
    frames, flat = facing(points, parts.gravity)
    return {
        "rate": (count - 1) / play,
        "times": times[nodes].round(4).tolist(),
        "frames": frames.round(3).tolist(),
        "bars": [pair for own in bodies.values() for pair in combinations(own, 2)],
        "slides": slides,
        "springs": [spring.pair for spring in parts.springs],
        "pins": pins,
        "anchors": anchors,
        "traced": watched or [busiest],
        "view": [0.0, 0.0] if flat else [0.35, 0.3],
    }

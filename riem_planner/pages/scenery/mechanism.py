"""The drawing of a mechanism: bars, pins, slides and springs, frame by frame."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from riem_planner.arrays import Array
from riem_planner.mechanisms.linkage import Linkage
from riem_planner.mechanisms.parts import Marker
from riem_planner.pages.scenery.drawing import (
    Colour,
    Drawing,
    RigidNode,
    Wire,
    hex_colour,
    pointing,
    polyline,
    shifts,
)
from riem_planner.pages.scenery.embedding import SHORTEST_PLAY
from riem_planner.pages.scenery.framing import framed, upward
from riem_planner.pages.scenery.skins import ball, primitive, rod

FRAME_RATE = 50
MAX_FRAMES = 600
_BAR, _PIN, _ANCHOR = hex_colour("#3f7cac"), hex_colour("#e0a526"), hex_colour("#8a949c")
_SPRING, _TRACE = hex_colour("#2ca02c"), hex_colour("#f07f13")
_BEADS = 8


def mechanism_drawing(linkage: Linkage, times: Array, positions: Array) -> Drawing:
    """A body's bars join its joints, closures and springs. What objectives watch leaves a trace."""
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
    rows = np.linspace(0, len(times) - 1, count).round().astype(int)
    drawn = Linkage(replace(parts, markers=markers), linkage.size)
    data = drawn.model.createData()
    points = np.array([drawn.locate(data, positions[row])[0][:, :3] for row in rows])
    points[:, [not marker.point for marker in markers]] = points[:, anchors[:1]]
    watched = [
        signal.index
        for objective in parts.objectives.values()
        for signal in objective.signals
        if signal.source == "marker"
    ] or [int(points.var(axis=0).sum(axis=1).argmax())]
    radius = 0.009 * (float(np.linalg.norm(np.ptp(points, axis=(0, 1)))) or 1.0)
    layers = {
        "bars": [
            _bar(points[:, pair], radius)
            for own in bodies.values()
            for pair in combinations(own, 2)
        ],
        "pins": [_bead(points[:, index], 1.6 * radius, _PIN) for index in pins],
        "anchors": [
            RigidNode([primitive("box", (3.4 * radius,) * 3, _ANCHOR)], shifts(points[:1, index]))
            for index in anchors
        ],
        "slides": [node for pair in slides for node in _beads(points[:, pair], radius, _ANCHOR)],
        "springs": [
            node for one in parts.springs for node in _beads(points[:, one.pair], radius, _SPRING)
        ],
        "traces": [RigidNode([Wire(polyline(points[:, index]), _TRACE, 2.2)]) for index in watched],
    }
    nodes = {f"/{name}/{i}": node for name, some in layers.items() for i, node in enumerate(some)}
    return framed(nodes, times[rows], _up(points, parts.gravity), points.reshape(-1, 3))


def _bar(ends: Array, radius: float) -> RigidNode:
    """Between two points [frame, 2, 3] of one body."""
    spans = ends[:, 1] - ends[:, 0]
    skin = rod(np.zeros(3), np.array([0.0, 0.0, np.linalg.norm(spans[0])]), radius, _BAR)
    return RigidNode([skin], pointing(ends[:, 0], spans))


def _bead(centres: Array, radius: float, colour: Colour) -> RigidNode:
    return RigidNode([ball(np.zeros(3), radius, colour)], shifts(centres))


def _beads(ends: Array, radius: float, colour: Colour) -> list[RigidNode]:
    """A dotted line between two points [frame, 2, 3] whose distance changes."""
    along = np.linspace(ends[:, 0], ends[:, 1], _BEADS + 2)[1:-1]
    return [_bead(centres, 0.8 * radius, colour) for centres in along]


def _up(points: Array, gravity: Array) -> Array:
    """Against gravity. But a mechanism that lies flat is stood up, so that it faces the camera."""
    up, (spreads, axes) = upward(gravity), np.linalg.eigh(np.cov(points.reshape(-1, 3).T))
    lies_flat = spreads[0] <= 1e-10 * spreads[1] and abs(axes[:, 0] @ up) > 0.9
    return pointing(np.zeros(3), up)[:3, 1] if lies_flat else up

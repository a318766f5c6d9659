"""Obstacles, clouds and carried objects in a drawing, with their names."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np

from riem_planner.arrays import Array, Mask
from riem_planner.collision.scene import Scene
from riem_planner.collision.shapes.solids import Solid
from riem_planner.pages.scenery.drawing import (
    Caption,
    Colour,
    Part,
    RigidNode,
    Skin,
    hex_colour,
    moved,
    shifts,
)
from riem_planner.pages.scenery.skins import box_edges, solid_skin

MOST_NAMES = 30
"""In a larger scene, only the objects nearest to the robot's base have their names shown."""
_PALETTE = ("#7f9fc0", "#d2a868", "#84b08c", "#a893c4", "#6fb5b8", "#bfb878", "#c493a8", "#9aa3ad")
_CLOUD = "#5fa8a0"
_FAINTEST = 0.15
"""No obstacle is invisible, though a ROS colour whose opacity was left unset has 0."""
_LARGE = 0.18
"""In lengths of the arm."""
_TALL = 0.6
"""An object that is this high, in lengths of the arm, would hide it. So it is like glass."""


class _Sighting(NamedTuple):
    """An object's solids, and in each frame the pose of the first and whether it is there."""

    solids: list[Solid]
    poses: Array
    shown: Mask


def object_nodes(
    scenes: Iterable[tuple[Scene, slice]], bodies: Array, up: Array, size: float
) -> dict[str, RigidNode]:
    """The layers "objects" and "names".

    Args:
        scenes: each with the frames in which it holds.
        bodies: [frame, body, 4, 4].
        size: the arm's length, in metres.
    """
    sightings, nodes = _sightings(scenes, bodies), {}
    families = dict.fromkeys(_family(one.solids[0].link) for one in sightings)
    palette = {name: _PALETTE[index % len(_PALETTE)] for index, name in enumerate(families)}
    nearest = sorted(sightings, key=lambda one: float(np.linalg.norm(one.poses[0, :3, 3])))
    named = {id(one) for one in nearest[:MOST_NAMES]}
    for index, sighting in enumerate(sightings):
        solids, poses, shown = sighting
        name, corners = solids[0].link, _corners(solids)
        heights = moved(poses[shown.argmax()], corners) @ up
        hides = heights.max() > _TALL * size and np.ptp(corners, axis=0).max() > _TALL * size
        colour = hex_colour(palette[_family(name)], 0.4 if hides else 1.0)
        colour = solids[0].colour or (hex_colour(_CLOUD) if solids[0].voxels else colour)
        colour = (*colour[:3], max(colour[3], _FAINTEST))
        poses = poses[:1] if np.allclose(poses, poses[0], rtol=0, atol=1e-9) else poses
        shown = shown[:1] if shown.all() else shown
        nodes[f"/objects/{index}"] = RigidNode(_parts(solids, colour), poses, shown, name)
        if id(sighting) in named:
            places = _name_places(moved(poses, corners), up, size)
            caption = Caption(name, np.zeros(3), below=True)
            nodes[f"/names/{index}"] = RigidNode([caption], shifts(places), shown, name)
    return nodes


def _name_places(corners: Array, up: Array, size: float) -> Array:
    """[frame, 3], from an object's corners [frame, corner, 3].

    A small object is named in its middle. A large one may have others on it, so it is named at
    the foot of the side that is farthest from the robot.
    """
    middles = corners.mean(axis=1)
    if np.ptp(corners[0], axis=0).max() < _LARGE * size:
        return np.asarray(middles)
    farthest = np.linalg.norm(np.cross(corners[0], up), axis=1) - corners[0] @ up
    return np.asarray(corners[:, farthest.argsort()[-2:]].mean(axis=1))


def _sightings(scenes: Iterable[tuple[Scene, slice]], bodies: Array) -> list[_Sighting]:
    """An object that is picked and placed is one sighting, unless its shapes change on the way."""
    found: dict[Hashable, _Sighting] = {}
    for scene, frames in scenes:
        objects = defaultdict(list)
        for solid in scene.solids:
            objects[solid.link].append(solid)
        for name, solids in objects.items():
            shapes = [(one.kind, one.size, id(one.mesh), id(one.voxels)) for one in solids]
            key = name, *shapes, (_relative(solids).round(6) + 0.0).tobytes()
            poses = bodies[:, solids[0].body] @ solids[0].placement.homogeneous
            sighting = found.setdefault(key, _Sighting(solids, poses, np.zeros(len(poses), bool)))
            sighting.poses[frames], sighting.shown[frames] = poses[frames], True
    return [one for one in found.values() if one.shown.any()]


def _relative(solids: list[Solid]) -> Array:
    """[solid, 4, 4]: their poses in the frame of the first."""
    return np.array([solids[0].placement.actInv(one.placement).homogeneous for one in solids])


def _corners(solids: list[Solid]) -> Array:
    """The corners of a box round each solid, in the frame of the first."""
    corners = [np.reshape(np.meshgrid(*np.transpose(one.bounds)), (3, 8)).T for one in solids]
    return moved(solids[0].placement.inverse().homogeneous, np.vstack(corners))


def _parts(solids: list[Solid], colour: Colour) -> list[Part]:
    poses = _relative(solids).round(9)  # so that they stay the same while the object is dragged
    skins = [solid_skin(one, colour).placed(pose) for one, pose in zip(solids, poses, strict=True)]
    firsts = np.cumsum([0, *(len(skin.vertices) for skin in skins)])
    faces = [skin.faces + first for skin, first in zip(skins, firsts, strict=False)]
    parts: list[Part] = [Skin(np.vstack([one.vertices for one in skins]), np.vstack(faces), colour)]
    darker = (*(0.55 * value for value in colour[:3]), 1.0)
    edges = [
        box_edges(np.array(one.size), pose, darker)
        for one, pose in zip(solids, poses, strict=True)
        if one.kind == "box" and not one.voxels
    ]
    if edges:
        parts.append(edges[0]._replace(segments=np.vstack([one.segments for one in edges])))
    return parts


def _family(name: str) -> str:
    """Objects such as "carton1" and "carton_2" share a colour."""
    return name.rstrip("0123456789_- ")

"""The first stage of the proof: separating planes clear most of a motion, ahead of Coal.

It reads the true shapes and has kinematics of its own. It uses none of the proxies.
"""

import math
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pinocchio as pin

from riem_planner.arrays import Array
from riem_planner.collision.arrangement import Arrangement
from riem_planner.collision.distances import SLACK
from riem_planner.collision.kernel import planes
from riem_planner.collision.proxies import Indices
from riem_planner.collision.recent import remembered
from riem_planner.collision.shapes.solids import Solid
from riem_planner.collision.travel import Curve, Travel
from riem_planner.collision.world import World
from riem_planner.lanes import LANES
from riem_planner.model.tree import Tree

_MOST_DOUBTS = 4096
_NO_CORNERS = np.zeros((0, 3, LANES))


class Spans(NamedTuple):
    """Stretches of time, each for one pair of solids."""

    pairs: Indices
    starts: Array
    ends: Array

    def only(self, chosen: np.ndarray | slice) -> "Spans":
        """Some of them."""
        return Spans(self.pairs[chosen], self.starts[chosen], self.ends[chosen])


_NO_SPANS = Spans(np.zeros(0, np.int64), np.zeros(0), np.zeros(0))
_TERMS: WeakKeyDictionary[Tree, Array] = WeakKeyDictionary()
_SHAPES: WeakKeyDictionary[Arrangement, planes.TrueShapes] = WeakKeyDictionary()
_MESHES: WeakKeyDictionary[Solid, tuple[list[float], Array]] = WeakKeyDictionary()
_LAST: WeakKeyDictionary[World, tuple[Travel, Spans | None]] = WeakKeyDictionary()


def travel_of(world: World, curve: Curve, duration: float) -> Travel:
    """The bounds on a curve's travel; those of the world's last motion, if it is the same."""
    if (last := _LAST.get(world)) is not None and last[0].is_of(curve, duration):
        return last[0]
    return Travel(curve, duration)


def doubtful_spans(world: World, travel: Travel) -> Spans | None:
    """The spans in which no plane shows that a pair keeps its distance; None if that may be all.

    Everywhere else, it is certain that it does. The solver asks this of its last motion, and so
    does the verdict, so a world keeps its last answer.
    """
    if world not in _LAST or _LAST[world][0] is not travel:
        _LAST[world] = travel, _search(world, travel)
    return _LAST[world][1]


def _search(world: World, travel: Travel) -> Spans | None:
    if (shapes := _SHAPES.get(world.arrangement)) is None:
        shapes = _SHAPES[world.arrangement] = true_shapes(world.robot.tree, world.pairing.solids)
    pairs = np.ascontiguousarray(world.pairing.pairs)
    levers = np.ascontiguousarray(world.solid_levers(*travel.corners))
    claim = planes.Claim(pairs, levers, world.spacing.most, travel.cells, travel.travelled, SLACK)
    desk = planes.Desk(
        frames=np.zeros((len(shapes.joints) + 2, 12)),
        poses=shapes.boxes.copy(),
        rows=np.empty((5, levers.shape[1])),
        simplex=np.zeros((4, 6)),
        normals=np.zeros((len(pairs), 3)),
        open_pairs=np.empty((planes.DEPTH + 1, len(pairs)), np.int64),
        rooms=np.empty((planes.DEPTH + 1, len(pairs))),
        spans=np.empty((planes.DEPTH + 1, 3)),
    )
    desk.frames[0, :9:4] = 1.0
    desk.open_pairs[0], desk.rooms[0] = np.arange(len(pairs)), np.inf
    desk.spans[0] = len(pairs), 0.0, travel.cells[-1]
    doubts = np.empty((_MOST_DOUBTS, 3))
    if (count := planes.clear_spans(shapes, claim, travel.curve, desk, doubts)) < 0:
        return None
    if not count:
        return _NO_SPANS
    found, starts, ends = doubts[:count].T.copy()
    return Spans(found.astype(np.int64), starts, ends)


def true_shapes(tree: Tree, solids: list[Solid]) -> planes.TrueShapes:
    """The solids and the joints, as the kernel reads them."""
    boxes, corners = zip(*map(_box_and_corners, solids), strict=True)
    kinds, first = [], 0
    for solid, own in zip(solids, corners, strict=True):
        kinds.append((solid.body, solid.kind == "cylinder", first, first := first + len(own)))
    joints = remembered(tree, "joints of the proof", lambda: _joints(tree))
    return planes.TrueShapes(
        np.array(boxes), np.array(kinds, np.int64), np.concatenate(corners)[None], *joints
    )


def joint_terms(tree: Tree) -> Array:
    """[joint, 4, 16]: its pose in its parent's frame, as factors of 1, q, sin q and 1 − cos q."""
    if tree not in _TERMS:
        terms = np.zeros((len(tree.offset), 4, 4, 4))
        for index, name in enumerate(tree.selection.moving):
            joint = tree.description.joints[name]
            terms[index, 0] = placement = tree.model.jointPlacements[index + 1].homogeneous
            if joint.angular:
                turn = np.pad(pin.skew(joint.axis), (0, 1))
                terms[index, 2:] = placement @ turn, placement @ turn @ turn
            else:
                terms[index, 1, :3, 3] = placement[:3, :3] @ joint.axis
        _TERMS[tree] = terms.reshape(-1, 4, 16)
    return _TERMS[tree]


def _joints(tree: Tree) -> tuple[Array, Indices, Array, Array]:
    terms = joint_terms(tree).reshape(-1, 4, 4, 4)[:, :, :3].swapaxes(2, 3)
    return (
        np.array(terms, order="C").reshape(-1, 4, 12),
        np.array(list(tree.model.parents)[1:], np.int64),
        np.array(tree.coupling, order="C"),
        np.array(tree.offset),
    )


def _box_and_corners(solid: Solid) -> tuple[list[float], Array]:
    """Its row of `TrueShapes.boxes`, and its corners in groups, the last one filled by repeats."""
    if solid.mesh is not None:
        if solid not in _MESHES:
            axes, shift, sides = solid.box[:, :3], solid.box[:, 3], solid.box[:, 4]
            corners = np.ascontiguousarray(solid.points @ axes.T + shift)
            radius = np.linalg.norm(corners, axis=1).max()
            row = np.r_[axes.ravel(), -shift @ axes, sides, 0.0, radius]
            groups = np.resize(corners, (-(-len(corners) // LANES), LANES, 3))
            _MESHES[solid] = row.tolist(), groups.swapaxes(1, 2).copy()
        return _MESHES[solid]
    radius, length = (*solid.size, 0.0)[:2]
    if solid.kind == "box":
        half, padding = [side / 2 for side in solid.size], 0.0
    elif solid.kind == "cylinder":
        half, padding = [radius, radius, length / 2], 0.0
    else:
        half, padding = [0.0, 0.0, length / 2], radius
    ball = math.hypot(*(half[1:] if solid.kind == "cylinder" else half)) + padding
    return [*solid.frame.ravel().tolist(), *half, padding, ball], _NO_CORNERS

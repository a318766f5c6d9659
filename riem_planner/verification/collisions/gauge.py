"""Distances between the true shapes at many positions, by Coal. It uses none of the kernels."""

from collections.abc import Callable
from weakref import WeakKeyDictionary

import coal
import numpy as np
import pinocchio as pin
from numpy.typing import NDArray

from riem_planner.arrays import Array
from riem_planner.collision.shapes.solids import Solid
from riem_planner.model.robot import Robot
from riem_planner.model.tree import Tree

Indices = NDArray[np.int64]
_WATCH_EVERY = 64
_TERMS: WeakKeyDictionary[Tree, Array] = WeakKeyDictionary()


def body_poses(robot: Robot, positions: Array) -> Array:
    """[row, body, 4, 4]: where the model's bodies are, for all rows of positions at once."""
    values = robot.coupling @ positions.T + robot.offset[:, None]
    factors = np.stack([np.ones_like(values), values, np.sin(values), 1 - np.cos(values)], axis=2)
    poses = np.empty((len(values) + 1, len(positions), 4, 4))
    poses[0] = np.eye(4)
    local = (factors @ _joint_terms(robot.tree)).reshape(poses[1:].shape)
    for body, parent in enumerate(list(robot.model.parents)[1:], 1):
        np.matmul(poses[parent], local[body - 1], out=poses[body])
    return poses.swapaxes(0, 1)


def _joint_terms(tree: Tree) -> Array:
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


class Gauge:
    """Measures pairs of solids. The methods take `body_poses`, and a row of them for each pair."""

    def __init__(self, solids: list[Solid], pairs: Indices, watch: Callable[[], None]) -> None:
        self._solids, self._pairs, self._watch = solids, pairs, watch
        self._bodies = np.array([solid.body for solid in solids])
        self._placements = np.array([solid.placement.homogeneous for solid in solids])
        self._boxes = np.array([solid.box for solid in solids])
        self._radii = np.array([solid.ball[1] for solid in solids])
        self._centres = np.array([(*solid.ball[0], 1.0) for solid in solids])
        self._meshes = np.array([solid.mesh is not None for solid in solids])
        self._by_size = np.take_along_axis(pairs, self._radii[pairs].argsort(axis=1), axis=1)

    def rough(self, poses: Array, rows: Indices, pairs: Indices) -> Array:
        """A lower bound, from a ball round the smaller solid and a box round the larger."""
        small, large = self._by_size[pairs].T
        centres = np.einsum("kij,kj->ki", poses[rows, self._bodies[small]], self._centres[small])
        frames = poses[rows, self._bodies[large]]
        centres[:, :3] = np.einsum(
            "ki,kij->kj", centres[:, :3] - frames[:, :3, 3], frames[:, :3, :3]
        )
        boxes = self._boxes[large]
        outside = np.maximum(
            abs(np.einsum("kij,kj->ki", boxes[..., :4], centres)) - boxes[..., 4], 0
        )
        return np.asarray(np.sqrt(np.einsum("ki,ki->k", outside, outside)) - self._radii[small])

    def distances(self, poses: Array, rows: Indices, pairs: Indices, enough: Array) -> Array:
        """The true distances; or, where meshes' hulls show more than `enough`, that bound."""
        if not len(pairs):
            return np.zeros(0)
        sides = self._pairs[pairs]
        placed = poses[rows[:, None], self._bodies[sides]] @ self._placements[sides]
        rotations = list(placed[..., :3, :3].reshape(-1, 3, 3).copy())
        frames = list(map(coal.Transform3s, rotations, placed[..., :3, 3].reshape(-1, 3).copy()))
        request, result = coal.DistanceRequest(), coal.DistanceResult()
        request.enable_signed_distance = False

        def measure(index: int, first: object, second: object) -> float:
            result.clear()
            here, there = frames[2 * index : 2 * index + 2]
            return float(coal.distance(first, here, second, there, request, result))

        solids = [(self._solids[first], self._solids[second]) for first, second in sides.tolist()]
        found = np.array([measure(at, a.hull, b.hull) for at, (a, b) in enumerate(solids)])
        doubtful = np.flatnonzero(self._meshes[sides].any(axis=1) & ~(found > enough))
        for count, index in enumerate(doubtful.tolist(), 1):
            if count % _WATCH_EVERY == 0:
                self._watch()
            found[index] = measure(index, *(solid.exact for solid in solids[index]))
        return found

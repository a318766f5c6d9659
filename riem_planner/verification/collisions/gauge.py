"""Distances between the true shapes at many positions, by Coal, and by no solver's kernel."""

from collections.abc import Callable, Iterable
from typing import Any

import coal
import numpy as np
from numpy.typing import NDArray

from riem_planner.arrays import Array
from riem_planner.collision.clouds.measuring import CloudGauge
from riem_planner.collision.planes import joint_terms
from riem_planner.collision.shapes.solids import Solid
from riem_planner.model.robot import Robot

Indices = NDArray[np.int64]
_WATCH_EVERY = 64


def body_poses(robot: Robot, positions: Array) -> Array:
    """[row, body, 4, 4]: where the model's bodies are, for all rows of positions at once."""
    values = robot.coupling @ positions.T + robot.offset[:, None]
    factors = np.ones((*values.shape, 4))
    factors[..., 1], factors[..., 2], factors[..., 3] = values, np.sin(values), 1 - np.cos(values)
    poses = np.empty((len(values) + 1, len(positions), 4, 4))
    poses[0] = np.eye(4)
    local = (factors @ joint_terms(robot.tree)).reshape(poses[1:].shape)
    for body, parent in enumerate(list(robot.model.parents)[1:], 1):
        np.matmul(poses[parent], local[body - 1], out=poses[body])
    return poses.swapaxes(0, 1)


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
        self._clouds = np.array([solid.voxels is not None for solid in solids])
        self._cloud_gauges: dict[int, CloudGauge] = {}
        self._by_size = np.take_along_axis(pairs, self._radii[pairs].argsort(axis=1), axis=1)

    def rough(self, poses: Array, rows: Indices, pairs: Indices) -> Array:
        """A lower bound, from a ball round the smaller solid and a box round the larger."""
        small, large = self._by_size.take(pairs, axis=0).T
        # A ball's centre goes from its body's frame to the root's, and on to the box's.
        by_body, count = poses.swapaxes(0, 1).reshape(-1, 4, 4), len(poses)
        frames = by_body.take(self._bodies.take(small) * count + rows, axis=0)
        centres = np.einsum("kij,kj->ki", frames, self._centres.take(small, axis=0))
        moving = np.flatnonzero(self._bodies.take(large))
        frames = by_body.take(self._bodies.take(large[moving]) * count + rows[moving], axis=0)
        shifted = centres[moving, :3] - frames[:, :3, 3]
        centres[moving, :3] = np.einsum("ki,kij->kj", shifted, frames[:, :3, :3])
        boxes = self._boxes.take(large, axis=0)
        outside = abs(np.einsum("kij,kj->ki", boxes[..., :4], centres)) - boxes[..., 4]
        outside = np.maximum(outside, 0.0)
        return np.asarray(np.sqrt(np.einsum("ki,ki->k", outside, outside)) - self._radii[small])

    def distances(
        self, poses: Array, rows: Indices, pairs: Indices, enough: Array, plenty: Any = 0.0
    ) -> Array:
        """The true distances; or, where hulls or cages show more than `enough`, that bound.

        A cloud's bound is not worked out far beyond `enough` or `plenty`, whichever is more.
        """
        clouded = self._clouds[self._pairs[pairs, 1]]  # an obstacle is the second of its pair
        if not clouded.any():
            return self._by_coal(poses, rows, pairs, enough)
        found = np.empty(len(pairs))
        enough, plenty, _ = np.broadcast_arrays(enough, plenty, found)
        found[~clouded] = self._by_coal(poses, rows[~clouded], pairs[~clouded], enough[~clouded])
        some = rows[clouded], pairs[clouded], enough[clouded], plenty[clouded]
        found[clouded] = self._from_clouds(poses, *some)
        return found

    def _from_clouds(
        self, poses: Array, rows: Indices, pairs: Indices, enough: Array, plenty: Array
    ) -> Array:
        solids, clouds = self._pairs[pairs].T
        placed = poses[rows, self._bodies[solids]] @ self._placements[solids]
        placed[:, :3, 3] -= self._placements[clouds, :3, 3]
        placed[:, :3] = self._placements[clouds, :3, :3].swapaxes(1, 2) @ placed[:, :3]
        found = np.empty(len(pairs))
        for pair in set(pairs.tolist()):
            self._watch()
            if pair not in self._cloud_gauges:
                self._cloud_gauges[pair] = CloudGauge(*(self._solids[i] for i in self._pairs[pair]))
            own = np.flatnonzero(pairs == pair)
            found[own] = self._cloud_gauges[pair].distances(placed[own], enough[own], plenty[own])
        return found

    def _by_coal(self, poses: Array, rows: Indices, pairs: Indices, enough: Array) -> Array:
        if not len(pairs):
            return np.zeros(0)
        sides = self._pairs[pairs]
        frames = self._frames(poses, rows, sides)
        request, result = coal.DistanceRequest(), coal.DistanceResult()
        request.enable_signed_distance = False

        def measure(shapes: Iterable[Any], which: list[int]) -> list[float]:
            """`shapes` has two of Coal's shapes for each pair in `which`, one after the other."""
            found, both = [], iter(shapes)
            for index, first, second in zip(which, both, both, strict=True):
                result.clear()
                here, there = frames[2 * index], frames[2 * index + 1]
                found.append(coal.distance(first, here, second, there, request, result))
            return found

        solids = self._solids
        hulls = [solids[index].hull for index in sides.ravel().tolist()]
        found = np.array(measure(hulls, list(range(len(pairs)))))
        doubtful = np.flatnonzero(self._meshes[sides].any(axis=1) & ~(found > enough))
        for first in range(0, len(doubtful), _WATCH_EVERY):
            if first:
                self._watch()
            some = doubtful[first : first + _WATCH_EVERY]
            found[some] = measure([solids[i].exact for i in sides[some].flat], some.tolist())
        return found

    def _frames(self, poses: Array, rows: Indices, sides: Indices) -> list[Any]:
        """Coal's pose of each solid of each pair. Equal ones are shared, as making one is slow."""
        count = len(self._solids)
        keys = np.where(self._bodies[sides] > 0, rows[:, None], 0) * count + sides
        distinct, places = np.unique(keys.ravel(), return_inverse=True)
        rows, solids = np.divmod(distinct, count)
        placed = poses[rows, self._bodies[solids]] @ self._placements[solids]
        frames = list(map(coal.Transform3s, placed[:, :3, :3].copy(), placed[:, :3, 3].copy()))
        return [frames[place] for place in places.tolist()]

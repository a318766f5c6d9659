"""The true distance between a solid and a cloud's cubes.

The solid's cage rules out all but the nearest cubes, and Coal measures those one by one. Nothing
here knows of the boxes by which the solver steers.
"""

from functools import cached_property
from typing import Any

import coal
import numpy as np

from riem_planner.arrays import Array
from riem_planner.budget import checkpoint
from riem_planner.collision.clouds.cages import cage_of
from riem_planner.collision.clouds.kernel.nearness import bound_distances, list_near, room_for
from riem_planner.collision.shapes.solids import Solid

_EXACT = 1e-7
"""Metres by which a distance may be too small."""
_CUBES_PER_CHECKPOINT = 256
_DEEPEST_CUBES = 4


class CloudGauge:
    """Measures one solid against one cloud.

    The methods take poses of the solid in the cloud's frame, as 4 × 4 matrices: that is
    `cloud.placement`, in the middle of the cloud's box.
    """

    def __init__(self, solid: Solid, cloud: Solid) -> None:
        assert cloud.voxels is not None
        self._solid, self._voxels, self._cage = solid, cloud.voxels, cage_of(solid)
        self._room = room_for(self._cage)

    def distances(self, poses: Array, enough: Array, plenty: Array) -> Array:
        """For each pose, a lower bound on the distance, which is exact up to `enough`.

        It is at most 0 if they meet. Little work is spent on raising it above `plenty`.
        """
        poses = self._in_grid(poses)
        bounds, nearest = self._search(poses, enough, np.maximum(enough, plenty))
        for row in np.flatnonzero((bounds <= enough) & (nearest >= 0)).tolist():
            bounds[row] = self._exact(poses[row], int(nearest[row]), enough[row])
        return bounds

    def bounds(self, poses: Array, reach: float) -> Array:
        """For each pose, the cage's lower bound alone. Beyond `reach`, it is a rough one."""
        return np.asarray(self._search(self._in_grid(poses), reach, reach)[0])

    def distance(self, pose: Array, enough: float = np.inf) -> float:
        """`distances` for one pose."""
        return float(self.distances(pose[None], np.array([enough]), np.array([enough]))[0])

    def encloses_a_cube(self, pose: Array) -> bool:
        """Whether a cube's centre is inside the solid's closed mesh."""
        if self._solid.mesh is None:
            return False
        pose = self._in_grid(pose[None])[0]
        if not len(near := self._near(pose, 0.0)):
            return False
        centres = self._centres(near[:, 1])
        return self._solid.mesh.contains_any((centres - pose[:3, 3]) @ pose[:3, :3])

    def depth(self, pose: Array) -> float:
        """About how deep the solid's hull overlaps the cube that is deepest in it, in metres."""
        pose, request, depth = self._in_grid(pose[None])[0], coal.DistanceRequest(), 0.0
        here = coal.Transform3s(pose[:3, :3].copy(), pose[:3, 3].copy())
        for centre in self._centres(self._near(pose, 0.0)[:_DEEPEST_CUBES, 1]):
            there, result = coal.Transform3s(centre), coal.DistanceResult()
            gap = coal.distance(self._solid.hull, here, self._cube, there, request, result)
            depth = max(depth, -gap)
        return depth

    @cached_property
    def _cube(self) -> Any:
        return coal.Box(*[self._voxels.side] * 3)

    def _search(self, poses: Array, enough: Any, plenty: Any) -> Array:
        """[2, pose]: the bounds, and the nodes of the nearest cubes. See `bound_distances`."""
        voxels, (wanted, found) = self._voxels, np.full((2, len(poses), 2), np.nan)
        wanted[:, 0], wanted[:, 1] = enough, plenty
        if np.isfinite(poses).all():
            bound_distances(voxels.tree, voxels.side, self._cage, poses, wanted, self._room, found)
        return np.asarray(found.T)

    def _exact(self, pose: Array, nearest: int, enough: float) -> float:
        """The distance, or a little more than `enough` if that is less. `nearest` is a guess."""
        solid, here = self._solid, coal.Transform3s(pose[:3, :3].copy(), pose[:3, 3].copy())
        request, result = coal.DistanceRequest(), coal.DistanceResult()
        request.enable_signed_distance = False

        def measure(centre: Array, least: float) -> float:
            there = coal.Transform3s(centre)
            for shape in (solid.hull, solid.exact) if solid.mesh else (solid.exact,):
                result.clear()
                gap = coal.distance(shape, here, self._cube, there, request, result)
                if gap >= least:
                    return least
            return float(gap)

        least = measure(self._centres(np.array([nearest]))[0], enough + 2 * _EXACT)
        if least <= 0:
            return least
        bounds, nodes = self._near(pose, least).T
        for count, (bound, centre) in enumerate(zip(bounds, self._centres(nodes), strict=True), 1):
            if least <= 0 or bound >= least - _EXACT:
                return min(least, max(float(bound), 0.0))
            if count % _CUBES_PER_CHECKPOINT == 0:
                checkpoint()
            least = measure(centre, least)
        return least

    def _near(self, pose: Array, reach: float) -> Array:
        """[cube, 2]: the bound and the node of each that may be within reach, the nearest first."""
        given = self._voxels.tree, self._voxels.side, self._cage, pose[None], float(reach)
        found = np.empty((1024, 2))
        while (count := list_near(*given, self._room, found)) > len(found):
            found = np.empty((count, 2))
        return found[found[:count, 0].argsort()]

    def _centres(self, nodes: Array) -> Array:
        return np.asarray((self._voxels.tree[nodes.astype(np.int64), :3] + 0.5) * self._voxels.side)

    def _in_grid(self, poses: Array) -> Array:
        poses = np.array(poses, float, order="C")
        poses[:, :3, 3] += self._voxels.middle
        return poses

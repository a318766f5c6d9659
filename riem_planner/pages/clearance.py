"""A plan's clearance over time, and the pair that comes closest."""

from typing import Any, NamedTuple

import coal
import numpy as np

from riem_planner.arrays import Array
from riem_planner.collision.distances import Posture
from riem_planner.collision.shapes.solids import Solid
from riem_planner.collision.world import World
from riem_planner.pages.timeline import stretches
from riem_planner.results.trajectory import Trajectory
from riem_planner.verification.collisions.check import clearances
from riem_planner.worlds import Worlds

OBSTACLES, ITSELF = "to obstacles", "to itself"
_DIPS, _SAMPLES_IN_A_DIP = 4, 15
_MOST_CUBES = 2000


class ClosestPair(NamedTuple):
    """Two solids at the moment when they are closest, with a point [2, 3] on each.

    `kind` is OBSTACLES or ITSELF.
    """

    kind: str
    time: float
    posture: Array
    solids: tuple[Solid, Solid]
    points: Array
    distance: float

    def __str__(self) -> str:
        first, second = (solid.link for solid in self.solids)
        gap = f"{1e3 * self.distance:.3g} mm apart at {self.time:.2f} s"
        return f"Closest {self.kind}: {first!r} and {second!r}, {gap}"


class Clearances:
    """The true distances along a plan, sampled at some ascending `times`.

    Attributes:
        gaps: OBSTACLES or ITSELF → the least distance at each time, in metres. It is NaN where no
            pair of that kind is kept apart. Empty if collisions are ignored.
        asked: the clearance that was asked for, at each time.
    """

    def __init__(self, trajectory: Trajectory, times: Array) -> None:
        self._trajectory, self.times = trajectory, times
        self.gaps: dict[str, Array] = {}
        self.asked = np.zeros(len(times))
        task, spline = trajectory._task, trajectory._spline
        if task.check_collisions:
            chosen = np.flatnonzero(task.chosen).tolist()
            ends = [(index, spline.knots[spline.waypoints[index], :, 0]) for index in chosen]
            self._worlds = Worlds(task, ends)
            for kind in (OBSTACLES, ITSELF):
                if not np.isnan(gaps := self._measured(kind, times)).all():
                    self.gaps[kind] = gaps
            for run, rows in stretches(trajectory, times):
                self.asked[rows] = task.phases[run.start].scene.clearance

    def closest(self) -> ClosestPair | None:
        """The closest approach to an obstacle; with no obstacles, that of the arm to itself."""
        if (kind := next(iter(self.gaps), None)) is None:
            return None
        gaps = np.nan_to_num(self.gaps[kind], nan=np.inf)
        dips = np.flatnonzero(gaps <= np.minimum(np.r_[np.inf, gaps[:-1]], np.r_[gaps[1:], np.inf]))
        dips = dips[gaps[dips].argsort(kind="stable")[:_DIPS]]
        times = self.times
        for _ in range(2):  # the second round is for a sharp dip, as when passing an edge
            before, after = (times.take(dips + side, mode="clip") for side in (-1, 1))
            times = np.union1d(np.linspace(before, after, _SAMPLES_IN_A_DIP), times[dips])
            dips = np.array([np.nanargmin(self._measured(kind, times))])
        time = times[dips[0]]
        runs = stretches(self._trajectory, np.array([time]))
        world = next(self._worlds.of(run.start) for run, rows in runs if rows.start < rows.stop)
        q = self._trajectory.sample(time).positions
        posture, least = world.posture(q), np.inf
        for pair in _pairs(world, kind):
            if (distance := posture.gap(*pair, min(least, 1e3))) < least:
                least, solids = distance, pair
        return ClosestPair(kind, float(time), q, solids, _nearest_points(posture, *solids), least)

    def _measured(self, kind: str, times: Array) -> Array:
        gaps, positions = np.full(len(times), np.nan), self._trajectory.sample(times).positions
        for run, rows in stretches(self._trajectory, times):
            world = self._worlds.of(run.start)
            if rows.start < rows.stop and (pairs := _counted(world, kind)).any():
                gaps[rows] = clearances(world, positions[rows], pairs)
        return gaps


def _counted(world: World, kind: str) -> Any:
    """[pair of pieces]: whether it is of this kind, and may not touch."""
    return (world.internal if kind == ITSELF else ~world.internal) & ~world.resting


def _pairs(world: World, kind: str) -> list[tuple[Solid, Solid]]:
    indices = np.unique(world.proxies.parents[_counted(world, kind)])
    pairs = [world.pairing.solids_of(index) for index in indices.tolist()]
    distant = world.distant.solids if kind == OBSTACLES else ()
    return pairs + [(own, other) for other in distant for own in world.distant.moving]


def _nearest_points(posture: Posture, first: Solid, second: Solid) -> Array:
    """[2, 3]: where two solids come nearest, in the root frame."""
    solid, other = (second, first) if first.voxels else (first, second)
    pose = posture.pose(solid)
    shapes = [(other.exact, posture.pose(other).rotation, posture.pose(other).translation)]
    if (voxels := other.voxels) is not None:
        grid, cube = other.grid_frame, coal.Box(*[voxels.side] * 3)
        centres = (voxels.cells + 0.5) * voxels.side @ grid.rotation.T + grid.translation
        body = posture.bodies[solid.body]
        local = (centres - body.translation) @ body.rotation @ solid.box[:, :3].T + solid.box[:, 3]
        from_box = np.linalg.norm(np.maximum(abs(local) - solid.box[:, 4], 0), axis=1)
        shapes = [(cube, grid.rotation, at) for at in centres[from_box.argsort()[:_MOST_CUBES]]]
    here, found = coal.Transform3s(pose.rotation, pose.translation), []
    for shape, rotation, position in shapes:
        result, there = coal.DistanceResult(), coal.Transform3s(rotation, position)
        distance = coal.distance(solid.exact, here, shape, there, coal.DistanceRequest(), result)
        found.append((distance, np.array([result.getNearestPoint1(), result.getNearestPoint2()])))
    return min(found, key=lambda entry: entry[0])[1]

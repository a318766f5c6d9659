"""How far the arm has to move from a tight end before it can keep the whole clearance."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pinocchio as pin

from riem_planner.arrays import Array, Mask
from riem_planner.budget import checkpoint
from riem_planner.collision.distances import Posture
from riem_planner.collision.proxies import Indices
from riem_planner.collision.shapes.solids import Solid
from riem_planner.model.limits import Limits
from riem_planner.model.robot import Robot

_LENGTHS = np.geomspace(0.005, 1.5, 24)
"""Metres along a way out at which the distances are looked at."""
_BATCH = 4
_TURN_WEIGHT = 0.3
"""Metres per radian: how much a way out cares to keep the body's orientation."""
_LONGEST_STEP = 0.4
_AXES = np.vstack([np.eye(3), -np.eye(3)])
_DIAGONALS = np.array(list(itertools.product((1, -1), repeat=3))) / np.sqrt(3)

Judge = Callable[[Array], tuple[Mask, Mask]]
"""For rows of positions: whether the arm may be there, and [row, pair] whether each is clear."""


class Tight(NamedTuple):
    """A speck on each of two bodies that are too close. The specks coincide at the end."""

    point: Solid
    anchor: Solid


def escape_radii(
    robot: Robot, limits: Limits, end: Array, tight: list[Tight], judge: Judge
) -> Array:
    """For each tight pair, how far its specks part on the shortest way out that is found.

    Bodies get out one after another, the last in the chain first, each by a straight line or by a
    move of one joint. The radius is infinite for a pair that none of these frees.
    """
    radii, path = np.full(len(tight), np.inf), [end]
    bodies = np.array([pair.point.body for pair in tight])
    for body in np.unique(bodies)[::-1]:
        free = np.isfinite(radii)
        if (wanted := free | (bodies == body))[~free].any():
            ways = _Ways(robot, limits, path[-1], tight[(bodies == body).argmax()].point)
            path += ways.best(judge, free, wanted)
            clear = judge(np.array(path))[1]
            farthest = np.maximum.accumulate(_separations(robot, path, tight))
            for pair in np.flatnonzero(clear[-1] & ~free):
                radii[pair] = farthest[np.flatnonzero(~clear[:, pair]).max(initial=-1) + 1, pair]
    return radii


def _separations(robot: Robot, path: list[Array], tight: list[Tight]) -> Array:
    postures = [Posture(robot.tree, robot.coupling @ q + robot.offset) for q in path]
    places = np.array(
        [[[at.pose(s).translation for s in pair] for pair in tight] for at in postures]
    )
    return np.asarray(np.linalg.norm(places[:, :, 0] - places[:, :, 1], axis=2))


class _Ways:
    """All ways out from one position, followed side by side."""

    def __init__(self, robot: Robot, limits: Limits, start: Array, point: Solid) -> None:
        self._robot, self._limits, self._start, self._point = robot, limits, start, point
        (self._origin,), (jacobian,) = self._placed(start[None])
        self._lines = np.vstack([_AXES, _AXES @ self._origin.rotation.T, _DIAGONALS])
        speeds = np.maximum(np.linalg.norm(jacobian, axis=0), _TURN_WEIGHT)
        self._turns = np.vstack([np.diag(1 / speeds), np.diag(-1 / speeds)])

    def best(self, judge: Judge, free: Mask, wanted: Mask) -> list[Array]:
        """The way that clears most `wanted` pairs soonest, and ends with the `free` ones clear."""
        ways = {way: [self._start] for way in range(len(self._lines) + len(self._turns))}
        best, most = [], free.sum()
        for first in range(0, len(_LENGTHS), _BATCH):
            if most == wanted.sum() or not ways:
                break
            checkpoint()
            for length in _LENGTHS[first : first + _BATCH]:
                previous = np.array([path[-1] for path in ways.values()])
                reached = self._step(np.array(list(ways)), previous, length)
                for path, q in zip(ways.values(), reached, strict=True):
                    path.append(q)
            rows = list(itertools.product(range(first + 1, first + 1 + _BATCH), ways))
            judged = judge(np.array([ways[way][step] for step, way in rows]))
            for (step, way), allowed, clear in zip(rows, *judged, strict=True):
                if not allowed:
                    ways.pop(way, None)
                elif way in ways and clear[free].all() and clear[wanted].sum() > most:
                    best, most = ways[way][1 : step + 1], clear[wanted].sum()
        return best

    def _step(self, ways: Indices, previous: Array, length: float) -> Array:
        """[way, joint]: the positions `length` along some ways, from the ones before them."""
        reached, straight = np.empty_like(previous), ways < len(self._lines)
        reached[~straight] = self._start + length * self._turns[ways[~straight] - len(self._lines)]
        if straight.any():
            q = previous[straight]
            targets = self._origin.translation + length * self._lines[ways[straight]]
            for _ in range(1 if length < 0.05 else 2):
                q = self._toward(targets, q).clip(self._limits.lower, self._limits.upper)
            reached[straight] = q
        return np.asarray(reached.clip(self._limits.lower, self._limits.upper))

    def _toward(self, targets: Array, positions: Array) -> Array:
        """One damped Newton step for each row, toward its target at the first orientation."""
        poses, jacobians = self._placed(positions)
        upright = self._origin.rotation
        turns = np.array([pin.log3(upright @ pose.rotation.T) for pose in poses])
        misses = np.hstack([targets - [pose.translation for pose in poses], _TURN_WEIGHT * turns])
        transposed = jacobians.swapaxes(1, 2)
        pulls = np.linalg.solve(jacobians @ transposed + 1e-5 * np.eye(6), misses[..., None])
        steps = (transposed @ pulls)[..., 0]
        longest = np.maximum(abs(steps).max(axis=1, keepdims=True), _LONGEST_STEP)
        return np.asarray(positions + steps * (_LONGEST_STEP / longest))

    def _placed(self, positions: Array) -> tuple[list[pin.SE3], Array]:
        """For each row, the speck's pose, and its Jacobian with the turns weighted."""
        robot, body, placement = self._robot, self._point.body, self._point.placement
        model, data = robot.model, robot.tree.data
        poses, jacobians = [], []
        for q in positions @ robot.coupling.T + robot.offset:
            pin.computeJointJacobians(model, data, q)
            poses.append(data.oMi[body] * placement)
            jacobians.append(
                pin.getFrameJacobian(model, data, body, placement, pin.LOCAL_WORLD_ALIGNED)
            )
        weighted = np.reshape(jacobians, (len(positions), 6, -1)) @ robot.coupling
        weighted[:, 3:] *= _TURN_WEIGHT
        return poses, weighted

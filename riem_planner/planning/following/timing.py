"""A first guess of the motion along given postures, timed close to the limits.

A *run* is a smooth curve of postures from rest to rest. Its speed is the highest that the limits
allow at each place, cut down by a pass forward for speeding up and a pass back for braking.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from riem_planner.arrays import Array
from riem_planner.budget import off_the_clock
from riem_planner.constraints.joint_limits import JointLimit
from riem_planner.constraints.tool_speed import ToolSpeed
from riem_planner.costs.default import RAMP_TIME
from riem_planner.curves.spline import Spline
from riem_planner.model.robot import smooth_torques
from riem_planner.planning.default_motion import brisk_speeds
from riem_planner.task import Phase, Task

_SHARE = 0.9
"""Of each limit."""
_STEADY_SHARE = 0.99
_GENTLE = 0.5
"""Of the brisk speeds and accelerations, where the cost is not just time."""
_JERK_SECONDS = 0.04
"""A jerk limit counts as the acceleration that it builds up in this time."""
_LEAST_SAMPLES = 24
_KNOTS_PER_RUN = 4
_RADIANS_PER_KNOT, _TURN_PER_KNOT, _SPEEDUP_PER_KNOT = 0.5, 0.5, 1.0


class Stride(NamedTuple):
    """Some postures [row, joint] of one phase, and whether the next stride continues their run."""

    phase: int
    postures: Array
    flows: bool


def timed(task: Task, strides: list[Stride], hurried: bool) -> Spline:
    """A motion through all the strides. It is as fast as the limits allow if `hurried`."""
    times, knots, run = [np.zeros(1)], [_at_rest(strides[0].postures[0])], []
    segments = np.zeros(len(task.phases) + 1, np.int64)
    for stride in strides:
        run.append(stride)
        if stride.flows:
            continue
        parts = _standing(task, stride) or _Run(task, run, hurried).knots()
        for part, (own_times, own_knots) in zip(run, parts, strict=True):
            times.append(times[-1][-1] + own_times)
            knots.append(own_knots)
            segments[part.phase + 1] += len(own_times)
        run = []
    return Spline(np.concatenate(times), np.concatenate(knots), np.cumsum(segments))


def _standing(task: Task, stride: Stride) -> list[tuple[Array, Array]]:
    """What `_Run.knots` would give for a step that stands still. Nothing for any other."""
    index = task.phases[stride.phase].step
    if index is None or not task.steps[index].stands_still:
        return []
    times = np.array([0.5, 1.0]) * task.steps[index].duration
    return [(times, np.repeat(_at_rest(stride.postures[-1]), len(times), axis=0))]


def _at_rest(posture: Array) -> Array:
    return np.stack([posture, 0 * posture, 0 * posture], axis=1)[None]


class _Run:
    """One run, with its distance s measured in joint space."""

    def __init__(self, task: Task, strides: list[Stride], hurried: bool) -> None:
        self._task, self._hurried = task, hurried
        postures = np.vstack([strides[0].postures[0], *(one.postures[1:] for one in strides)])
        given = np.r_[0, np.cumsum(np.linalg.norm(np.diff(postures, axis=0), axis=1) + 1e-9)]
        with off_the_clock():
            from scipy.interpolate import CubicSpline  # slow to import, and only paths need it
        self._curve = CubicSpline(given, postures)
        cuts = -(-_LEAST_SAMPLES // (len(given) - 1)) + 1
        self._s = np.interp(np.arange(cuts * (len(given) - 1) + 1) / cuts, range(len(given)), given)
        self._joins = cuts * np.cumsum([0, *(len(one.postures) - 1 for one in strides)])
        ceilings, pushes, spent = np.full((3, len(self._s)), np.inf)
        for stride, first, last in zip(strides, self._joins, self._joins[1:], strict=False):
            rows = slice(first, last + 1)
            found = self._limits(task.phases[stride.phase], self._s[rows])
            for whole, own in zip((ceilings, pushes, spent), found, strict=True):
                whole[rows] = np.minimum(whole[rows], own)
        self._speeds = np.sqrt(_squared_speeds(np.diff(self._s), ceilings, pushes, spent))
        steps = 2 * np.diff(self._s) / (self._speeds[:-1] + self._speeds[1:])
        self._t = np.r_[0, np.cumsum(steps)]

    def knots(self) -> list[tuple[Array, Array]]:
        """For each stride, the times from its beginning and the knots, without its first."""
        times, effort = self._t, self._effort()
        chosen = [np.zeros(1)]
        for first, last in pairwise(self._joins):
            count = max(round(effort[last] - effort[first]), 2)
            even = np.linspace(effort[first], effort[last], count + 1)[1:]
            chosen.append(np.interp(even, effort, times))
        t = np.concatenate(chosen)
        row = np.clip(np.searchsorted(times, t, "right") - 1, 0, len(times) - 2)
        speed = np.interp(t, times, self._speeds)
        s = self._s[row] + (t - times[row]) * (self._speeds[row] + speed) / 2
        push = np.gradient(speed, t)
        push[[0, -1]] = 0.0
        q, slope, bend = (self._curve(s, order) for order in range(3))
        knots = np.stack(
            [q, slope * speed[:, None], bend * speed[:, None] ** 2 + slope * push[:, None]], 2
        )
        ends = np.cumsum([len(part) for part in chosen])
        return [(t[a:b] - t[a - 1], knots[a:b]) for a, b in pairwise(ends)]

    def _effort(self) -> Array:
        """[sample]: about how many knots it takes to get there."""
        tangents = self._curve(self._s, 1)
        steps = (
            _KNOTS_PER_RUN * np.diff(self._t) / self._t[-1] + np.diff(self._s) / _RADIANS_PER_KNOT
        )
        steps += np.linalg.norm(np.diff(tangents, axis=0), axis=1) / _TURN_PER_KNOT
        steps += abs(np.diff(self._speeds)) / self._speeds.max() / _SPEEDUP_PER_KNOT
        return np.r_[0, np.cumsum(steps)]

    def _limits(self, phase: Phase, s: Array) -> tuple[Array, Array, Array]:
        """At each place: the highest ṡ²; the highest s̈ from rest; the ṡ² at which none is left."""
        q, slope, bend = (self._curve(s, order) for order in range(3))
        speeds, accelerations, efforts = self._joint_limits(phase)
        robot, still = phase.robot.without_friction(), np.zeros_like(q)
        holding = smooth_torques(robot, q, still, still)
        spare = np.maximum(efforts - abs(holding) - phase.robot.friction, 0.02 * efforts)
        rooms = np.hstack([np.broadcast_to(accelerations, q.shape), spare])
        by_push = np.hstack([slope, smooth_torques(robot, q, still, slope) - holding])
        by_speed = np.hstack([bend, smooth_torques(robot, q, slope, bend) - holding])
        push, spent = ((rooms / (abs(by) + 1e-9)).min(axis=1) for by in (by_push, by_speed))
        highest = (speeds / (abs(slope) + 1e-9)).min(axis=1)
        for limit in phase.constraints:
            if isinstance(limit, ToolSpeed):
                rates = [
                    robot.frame_jacobian(a, limit.frame)[:3] @ b
                    for a, b in zip(q, slope, strict=True)
                ]
                most = limit.limit * (_STEADY_SHARE if limit.steady else _SHARE)
                highest = np.minimum(highest, most / (np.linalg.norm(rates, axis=1) + 1e-9))
        return np.minimum(highest**2, _SHARE * spent), push, spent

    def _joint_limits(self, phase: Phase) -> tuple[Array, Array, Array]:
        """The speed, the acceleration and the torque that a seed may use."""
        limits = dict(vars(self._task.limits))
        for own in phase.constraints:
            if isinstance(own, JointLimit) and own.kind != "position":
                limits[own.kind] = np.minimum(limits[own.kind], own.most)
        speeds = limits["velocity"]
        accelerations = np.minimum(limits["acceleration"], _JERK_SECONDS * limits["jerk"])
        if not self._hurried:
            brisk = brisk_speeds(self._task)
            speeds, accelerations = brisk, np.minimum(accelerations, _GENTLE * brisk / RAMP_TIME)
        return _SHARE * speeds, _SHARE * accelerations, _SHARE * limits["effort"]


def _squared_speeds(steps: Array, ceilings: Array, pushes: Array, spent: Array) -> Array:
    """ṡ² at each place, from rest to rest."""
    squares, lengths = [0.0, *ceilings[1:-1].tolist(), 0.0], steps.tolist()
    push, most = pushes.tolist(), spent.tolist()
    for order, ahead in ((range(len(lengths)), 1), (range(len(lengths), 0, -1), -1)):
        for i in order:
            gain = 2 * lengths[min(i, i + ahead)] * push[i] * (1 - squares[i] / most[i])
            squares[i + ahead] = min(squares[i + ahead], squares[i] + gain)
    return np.array(squares)

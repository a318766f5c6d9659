"""From the many steps of a braking clock to the few, verified points that a controller gets."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from riem_planner.arrays import Array
from riem_planner.control.reference import Reference, whole_nanoseconds
from riem_planner.curves.spline import Spline
from riem_planner.goals.joints import JointGoal
from riem_planner.model.robot import Robot
from riem_planner.task import Phase, Task
from riem_planner.verification.limits import check_limits

PATH_TOLERANCE = 1e-6
"""How far any joint may be from the path that was checked for collisions, in rad or m."""
SPEED_TOLERANCE = 1e-6
"""How much faster than the plan any joint may be at a place, in rad/s or m/s."""
_LOOKS = 4
"""How often in each step of the clock the points' curve is compared with the path."""


class _ExactStop(NamedTuple):
    """The exact stop at some times, one row each."""

    times: Array
    positions: Array
    velocities: Array
    accelerations: Array
    planned_speeds: Array
    """Of each joint, at the same places."""


def verified_points(robot: Robot, reference: Reference, steps: Array) -> Reference | None:
    """A stop through as few of the clock's steps as it needs; None if all are not enough.

    It begins with the first and the last step, and splits each quintic that strays from the path,
    outruns the plan or may break a limit. What it returns has passed all three checks as a whole.

    Args:
        robot: whose limits and dynamics apply.
        reference: the plan.
        steps: rows of time, place, rate and change, from the plan's own state to rest.
    """
    times = np.unique(whole_nanoseconds(steps[:, 0]))
    looks = np.arange(_LOOKS * (len(times) - 1) + 1) / _LOOKS
    exact = _motion(reference, steps, np.interp(looks, np.arange(len(times)), times))
    # Rounding the times must not change the plan's own state at the first, or the rest at the last.
    exact.accelerations[0] = reference.curve(times[0], 2)
    exact.velocities[-1] = exact.accelerations[-1] = 0.0
    task, chosen = _task(robot, exact.positions, exact.velocities), np.array([0, len(looks) - 1])
    while True:
        points = Reference(*(rows[chosen] for rows in exact[:4]))
        faulty = np.logical_or.reduceat(_strays(points, exact), chosen[:-1])
        if not faulty.any():
            faulty = _unsafe(task, points)
        if not faulty.any():
            return points
        if (np.diff(chosen)[faulty] == _LOOKS).any():
            return None
        errors = abs(points.curve(exact.times, 2) - exact.accelerations).max(axis=1)
        for left, right in zip(chosen[:-1][faulty], chosen[1:][faulty], strict=True):
            inner = np.arange(left + _LOOKS, right, _LOOKS)
            chosen = np.append(chosen, inner[errors[inner].argmax()])
        chosen.sort()


def keeps_limits(robot: Robot, stop: Reference) -> bool:
    """Whether the verifier passes the quintics through a stop's points."""
    return not _unsafe(_task(robot, stop.positions, stop.velocities), stop).any()


def _unsafe(task: Task, points: Reference) -> NDArray[np.bool_]:
    """For each quintic, whether it may break a limit."""
    assert points.accelerations is not None
    knots = np.stack([points.positions, points.velocities, points.accelerations], axis=2)
    spline = Spline(points.times - points.times[0], knots, np.array([0, len(knots) - 1]))
    return check_limits(task, spline).unsafe


def _motion(reference: Reference, steps: Array, times: Array) -> _ExactStop:
    step = (np.searchsorted(steps[:, 0], times, "right") - 1).clip(0, len(steps) - 2)
    began, place, rate, change = steps[step].T
    t = times - began
    now = change + t * (steps[step + 1, 3] - change) / (steps[step + 1, 0] - began)
    place = place + t * (rate + t * (2 * change + now) / 6)
    rate = (rate + t * (change + now) / 2)[:, None]
    q, v, a = (reference.curve(place, order) for order in range(3))
    return _ExactStop(times, q, rate * v, rate**2 * a + now[:, None] * v, abs(v))


def _task(robot: Robot, q: Array, v: Array) -> Task:
    """The task that the verifier checks a stop against.

    Its limits admit the first state, as a plan may begin just outside its range or just too fast.
    """
    limits = robot.limits
    limits = replace(
        limits,
        lower=np.minimum(limits.lower, q[0]),
        upper=np.maximum(limits.upper, q[0]),
        velocity=np.maximum(limits.velocity, abs(v[0])),
    )
    return Task((Phase(robot, JointGoal(q[-1])),), limits, q[0], v[0], None, v[-1])


def _strays(points: Reference, exact: _ExactStop) -> NDArray[np.bool_]:
    """For each step of the exact stop, whether the points' curve leaves the path or is too fast."""
    q, v = points.curve(exact.times), points.curve(exact.times, 1)
    off, drift = abs(q - exact.positions).max(axis=1), abs(v - exact.velocities).max(axis=1)
    farthest = off[:-1] + np.diff(exact.times) * np.maximum(drift[:-1], drift[1:])
    too_fast = (abs(v) > exact.planned_speeds + SPEED_TOLERANCE).any(axis=1)
    return np.asarray((farthest > PATH_TOLERANCE) | too_fast[:-1])

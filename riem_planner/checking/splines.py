"""Checking the curve that ros2_control's joint_trajectory_controller runs through some points.

That is quintics through positions, velocities and accelerations; cubics if there are no
accelerations; and straight lines if there are no velocities either.
"""

from collections.abc import Iterator

import numpy as np
from scipy.interpolate import CubicHermiteSpline, PPoly

from riem_planner.arrays import Array, Mask
from riem_planner.checking.report import Fault, limit_fault, tolerance_of
from riem_planner.constraints.constraint import Limit
from riem_planner.curves.spline import Spline
from riem_planner.model.limits import Limits
from riem_planner.model.robot import Robot
from riem_planner.model.units import amount
from riem_planner.results.points import TimedPoints
from riem_planner.signals.enclosures import Enclosures
from riem_planner.verification.limits import Breach

NAMES = ("straight lines", "cubics", "quintics")
_HALVINGS = 4
_SHORTEST_HALVED = 0.01
"""In seconds. The jerk of a shorter segment's halves would be lost in rounding."""
_BRIDGE = 1e-6
_LEAST_JUMP = 1e-3
"""In rad/s or rad/s². A smaller one is rounding."""


def polynomial(points: TimedPoints) -> PPoly:
    """The curve, with its times from 0."""
    times, q = points.times - points.times[0], points.states[..., 0]
    if points.states.shape[2] == 3:
        return _spline(times, points.states).polynomial()
    if points.states.shape[2] == 2:
        return CubicHermiteSpline(times, q, points.states[..., 1])
    return PPoly(np.array([np.diff(q, axis=0) / np.diff(times)[:, None], q[:-1]]), times)


def spline_faults(robot: Robot, limits: list[Limit], points: TimedPoints) -> list[Fault]:
    """Bound each limit at every instant, with the verifier's own enclosures.

    A bound may lie a little above the curve, so a segment that seems to be at fault is halved.
    """
    spline, real = _bridged(points)
    for remaining in range(_HALVINGS, -1, -1):
        motion, doubtful, breaches = Enclosures(robot, spline), np.zeros_like(real), []
        for limit in limits:
            amounts, sizes, profile = limit.measure(motion)
            amounts = np.where(np.isnan(amounts), np.inf, amounts)
            amounts[~real] = -np.inf
            over = amounts > tolerance_of(limit) * np.where(np.isfinite(sizes), sizes, 1.0)
            doubtful |= over.any(axis=1)
            for entry in np.flatnonzero(over.any(axis=0)).tolist():
                segment = amounts[:, entry].argmax()
                along = profile[:, segment, entry].argmax() / (len(profile) - 1)
                time = points.times[0] + spline.times[segment] + along * spline.lengths[segment]
                breaches.append(Breach(limit, entry, float(time), float(amounts[segment, entry])))
        doubtful &= spline.lengths > _SHORTEST_HALVED
        if not remaining or not doubtful.any():
            break
        spline, real = spline.split(doubtful), np.repeat(real, 1 + doubtful)
    return [limit_fault(robot, breach) for breach in breaches]


def jump_faults(robot: Robot, limits: Limits, points: TimedPoints) -> Iterator[Fault]:
    """Where lines meet the velocity jumps, and where cubics meet the acceleration does."""
    order = points.states.shape[2]
    if order == 3 or len(points.times) < 3:
        return
    curve = polynomial(points)
    inner = curve.x[1:-1]
    jumps = abs(curve(inner, order) - curve(np.nextafter(inner, 0), order))
    what, given = [("velocity", "velocities"), ("acceleration", "accelerations")][order - 1]
    broken = ["acceleration", "effort"] * (order == 1) + ["jerk", "effort_rate"]
    for joint in np.flatnonzero(jumps.max(axis=0) > _LEAST_JUMP).tolist():
        if kind := next((one for one in broken if getattr(limits, one)[joint] < np.inf), None):
            row, name = jumps[:, joint].argmax(), robot.joint_names[joint]
            time, size = float(points.times[row + 1]), amount(jumps[row, joint], what, robot, joint)
            message = (
                f"the {what} of {name!r} jumps by {size} at t = {time:.3f} s, which no "
                f"{kind.replace('_', ' ')} limit allows. Give {given} too"
            )
            yield Fault(kind, (name,), time, None, message)


def _bridged(points: TimedPoints) -> tuple[Spline, Mask]:
    """The curve as a Spline, and [segment]: which of its segments belong to the curve.

    A Spline cannot jump, so a very short segment bridges each point of lines and cubics.
    """
    times = points.times - points.times[0]
    if points.states.shape[2] == 3:
        return _spline(times, points.states), np.ones(len(times) - 1, bool)
    inset, curve = np.minimum(_BRIDGE, np.diff(times) / 100), polynomial(points)
    knots = np.column_stack([times[:-1] + inset, times[1:] - inset]).ravel()
    knots[[0, -1]] = times[[0, -1]]
    states = np.stack([curve(knots, order) for order in range(3)], axis=2)
    return _spline(knots, states), np.arange(len(knots) - 1) % 2 == 0


def _spline(times: Array, states: Array) -> Spline:
    return Spline(times, states, np.array([0, len(times) - 1]))

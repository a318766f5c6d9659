"""Curves that take over from a controller's own state, so that its command does not step."""

import math
from collections.abc import Sequence

import numpy as np

from riem_planner.arrays import Array
from riem_planner.control.controller_state import ControllerState
from riem_planner.control.handover import LONGEST_CYCLE
from riem_planner.control.playhead import LEAST_BOUND, difference
from riem_planner.control.reference import CLOSEST, Reference, whole_nanoseconds
from riem_planner.control.stop_points import keeps_limits
from riem_planner.control.stopping import ending_in, halt, stop_from, stopped
from riem_planner.model.limits import Limits
from riem_planner.model.robot import Robot

GENTLE = 0.25
"""The share of each limit that the approach to a plan's start may use."""
SHORTEST_APPROACH = 0.004
_EDGE = 2 * CLOSEST
"""Seconds in which a plan's first acceleration sets in. Over longer, it would move the arm."""
_UNKNOWN_ACCELERATION = 4.0
"""Stands in for an acceleration limit that is not known, as in a simulation."""


def approached(plan: Reference, command: Array, limits: Limits, period: float) -> Reference:
    """The plan, after a gentle move from rest at the controller's `command` to its first point.

    A plan begins where the arm was measured, which is never quite where it is commanded to be. The
    curve first rests for one control cycle, since a controller commands that far ahead even while
    it is paused. The plan keeps its times, so all this has negative ones. It lasts a whole number
    of the controller's report `period`, so that the plan begins with a cycle.
    """
    q, v, a = plan.state(plan.times[0])
    gap, speed, still = abs(q - command), abs(v), np.zeros_like(q)
    velocity, jerk = GENTLE * limits.velocity, GENTLE * limits.jerk
    known = np.isfinite(limits.acceleration)
    acceleration = GENTLE * np.where(known, limits.acceleration, _UNKNOWN_ACCELERATION)
    needed = [  # by the peaks of the quintics that close a gap in position, or in velocity
        1.875 * gap / velocity,
        np.sqrt(5.78 * gap / acceleration),
        np.cbrt(60 * gap / jerk),
        3.95 * speed / acceleration,
        np.sqrt(36 * speed / jerk),
    ]
    duration = max(float(np.max(needed)), SHORTEST_APPROACH) + _EDGE
    lead = period * math.ceil((duration + min(period, LONGEST_CYCLE)) / period)
    times = whole_nanoseconds(plan.times[0] - np.array([lead, duration, _EDGE, 0.0]))
    positions = np.array([command, command, q - _EDGE * v, q])
    velocities, accelerations = np.array([still, still, v, v]), np.array([still, still, still, a])
    return Reference(times, positions, velocities, accelerations).then(plan)


def stopped_at_scaling(
    robot: Robot, reference: Reference, earliest: float, scaling: float
) -> Reference:
    """Like `stopped`, for a controller that runs the reference at no more than this speed scaling.

    The limits bind the arm's real motion. At a tenth of the speed it needs a hundredth of the way.
    """
    if scaling == 1:
        return stopped(robot, reference, earliest)
    real = stop_from(robot, _played_at(reference, scaling), earliest / scaling)
    if real is None:
        return reference
    stop = _for_a_message(_played_at(real, 1 / scaling), reference)
    if stop is not None and keeps_limits(robot, _played_at(stop, scaling)):
        return ending_in(reference, stop)
    return stopped(robot, reference, earliest)  # it is longer, and good for any lower scaling


def halt_from(
    robot: Robot, states: Sequence[ControllerState], scaling: float, delay: float, rest: float
) -> Reference:
    """A straight stop from where the controller will measure the arm `delay` seconds from now.

    Args:
        states: the controller's latest, in order of time.
        scaling: its speed scaling, by which it will multiply the stop's velocities.
        rest: the speed below which the arm counts as resting.
    """
    first, last = states[0], states[-1]
    q = last.command if last.positions is None else last.positions
    v = last.velocities
    if v is None:
        before = first.command if first.positions is None else first.positions
        v = difference(q, before, robot.continuous) / (last.stamp - first.stamp)
    if abs(v).max() <= rest:
        v = np.zeros_like(v)
    q = last.command + difference(q, last.command, robot.continuous) + delay * v
    # Should the scaling rise meanwhile, no joint may pass its speed limit for it.
    least = min(float((abs(v) / robot.limits.velocity).max()), 1.0)
    return halt(robot, q, v / max(scaling, least, LEAST_BOUND))


def _for_a_message(stop: Reference, reference: Reference) -> Reference | None:
    """Move each point along the stop to a whole nanosecond; None if two would coincide."""
    assert stop.accelerations is not None
    times = whole_nanoseconds(stop.times)
    if abs((nearest := reference.snapped(times[0])) - times[0]) < 1e-8:
        times[0] = nearest
    if (np.diff(times) <= 0).any():
        return None
    moved, a = (times - stop.times)[:, None], stop.accelerations.copy()
    q, v = stop.positions + moved * stop.velocities, stop.velocities + moved * a
    q[0], v[0], a[0] = reference.state(times[0])
    return Reference(times, q, v, a)


def _played_at(reference: Reference, rate: float) -> Reference:
    """The motion that results when the reference's clock runs at this rate."""
    whole = reference.sampled(reference.times)
    assert whole.accelerations is not None
    return Reference(
        whole.times / rate, whole.positions, rate * whole.velocities, rate**2 * whole.accelerations
    )

"""Fitting a task to the speed limits near its joints' stops."""

from dataclasses import replace

import numpy as np

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError, Status
from riem_planner.model.stop_limits import StopLimit
from riem_planner.model.units import amount
from riem_planner.planning.checks import ROUNDING, STOP_SPEED_MARGIN
from riem_planner.planning.start_state import MARGIN
from riem_planner.task import Task

_ARRIVAL_SPEED = 3 * STOP_SPEED_MARGIN
"""A joint's range ends where it may be this fast. The dead zone's very edge takes for ever."""


def admit_stops(task: Task) -> Task:
    """Refuse ends that break such a limit, and end each joint's range before its dead zones."""
    if not task.stops:
        return task
    task = _admit_start(task)
    lower, upper = task.limits.lower.copy(), task.limits.upper.copy()
    for limit in task.stops:
        joint, start = limit.joint, task.start[limit.joint]
        _check_waypoints(task, limit)
        if _stays_in_dead_zone(task, limit):
            lower[joint] = upper[joint] = start
        elif limit.sign > 0:
            upper[joint] = min(upper[joint], max(limit.last_position(_ARRIVAL_SPEED), start))
        else:
            lower[joint] = max(lower[joint], min(limit.last_position(_ARRIVAL_SPEED), start))
    return replace(task, limits=replace(task.limits, lower=lower, upper=upper))


def _admit_start(task: Task) -> Task:
    """A drift toward a stop that is as slow as a sensor's noise counts as rest."""
    velocity, warnings = task.start_velocity.copy(), list(task.warnings)
    for limit in task.stops:
        toward = limit.sign * velocity[limit.joint]
        allowed = float(limit.speed(task.start[limit.joint]))
        if toward <= allowed:
            continue
        if toward >= MARGIN:
            raise _too_fast(task, limit, toward, allowed, "start")
        velocity[limit.joint] = 0.0
        name = task.robot.joint_names[limit.joint]
        warnings.append(f"{name!r} drifts toward its stop at the start; that counts as rest.")
    return replace(task, start_velocity=velocity, warnings=tuple(warnings))


def _positions(task: Task, joint: int) -> Array:
    """The joint at the via points and the goal; NaN where the planner chooses."""
    return task.waypoints[1:, joint]


def _stays_in_dead_zone(task: Task, limit: StopLimit) -> bool:
    """Such a joint has to stand still: if it moved away, it could not come back."""
    start = task.start[limit.joint]
    still = (abs(_positions(task, limit.joint) - start) <= ROUNDING).all()
    return bool(still and limit.speed(start) < _ARRIVAL_SPEED)


def _check_waypoints(task: Task, limit: StopLimit) -> None:
    robot, joint = task.robot, limit.joint
    edge, previous = limit.last_position(_ARRIVAL_SPEED), task.start[joint]
    for index, position in enumerate(_positions(task, joint), 1):
        if min(limit.sign * (position - edge), limit.sign * (position - previous)) > ROUNDING:
            what = task.waypoint_name(index)
            raise PlannerError(
                f"{what} is out of range: {robot.joint_names[joint]!r} cannot get to "
                f"{position:.6g}, since its speed limit falls to 0 before its stop at "
                f"{limit.stop:.6g}. Keep it {'below' if limit.sign > 0 else 'above'} {edge:.6g}.",
                Status.GOAL_OUT_OF_RANGE,
            )
        previous = previous if np.isnan(position) else position
    toward, allowed = limit.sign * task.goal_velocity[joint], float(limit.speed(position))
    if toward > allowed:
        raise _too_fast(task, limit, toward, allowed, "goal")


def _too_fast(task: Task, limit: StopLimit, speed: float, allowed: float, end: str) -> PlannerError:
    robot, joint = task.robot, limit.joint
    return PlannerError(
        f"at the {end}, {robot.joint_names[joint]!r} moves toward its stop at "
        f"{amount(speed, 'velocity', robot, joint)}, and so near the stop its limit is "
        f"{amount(allowed, 'velocity', robot, joint)}. Lower {end}_velocity.",
        Status.START_OUT_OF_RANGE if end == "start" else Status.GOAL_OUT_OF_RANGE,
    )

"""A measured start: noise at a limit is admitted, and a state that must break one is refused."""

from dataclasses import replace

import numpy as np

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError, Status
from riem_planner.model.robot import smooth_torques
from riem_planner.model.units import amount, joint_names, limit_name
from riem_planner.planning.checks import ROUNDING, check_range, check_rate, usable_effort
from riem_planner.task import Task

MARGIN = 1e-3
"""How far outside its range a joint may start, in rad or m, or drift outward per second."""
RATE_MARGIN = 1e-2
"""By what fraction the start may exceed a velocity or acceleration limit."""


def admit_start(task: Task) -> Task:
    """A start just outside a limit moves that limit out to it, so the motion goes no further."""
    limits, start, velocity = task.limits, task.start, task.start_velocity
    acceleration = 0 * start if task.start_acceleration is None else task.start_acceleration
    widened: dict[str, Array] = {}
    if np.count_nonzero((start < limits.lower) | (start > limits.upper)):
        check_range(task, start, "the start", Status.START_OUT_OF_RANGE, MARGIN)
        widened["lower"] = np.minimum(limits.lower, start)
        widened["upper"] = np.maximum(limits.upper, start)
    if not (widened or np.count_nonzero(velocity) or np.count_nonzero(acceleration)):
        return task
    for kind, values in (("velocity", velocity), ("acceleration", acceleration)):
        if (abs(values) > getattr(limits, kind)).any():
            check_rate(task, values, kind, "start", RATE_MARGIN)
            widened[kind] = np.maximum(getattr(limits, kind), abs(values))
    peak = ramp_peaks(task)
    overshooting = (abs(velocity) < limits.velocity) & (peak > limits.velocity * (1 + ROUNDING))
    if overshooting.any():
        _check_peak(task, peak * overshooting)
        widened["velocity"] = np.where(overshooting, peak, widened.get("velocity", limits.velocity))
    room = np.where(velocity > 0, limits.upper - start, start - limits.lower)
    drifting = (velocity != 0) & (abs(velocity) < MARGIN) & (room < 0.01 * abs(velocity))
    moved = drifting.copy()
    for kind, new in widened.items():
        moved |= new != getattr(limits, kind)
    if moved.any():
        note = (
            f"{joint_names(task.robot, moved)} starts just outside a limit, or drifts against "
            "one; the plan goes no further out."
        )
        task = replace(
            task,
            limits=replace(limits, **widened),
            start_velocity=np.where(drifting, 0.0, velocity),
            warnings=(*task.warnings, note),
        )
    if task.start_acceleration is not None:
        _check_acceleration(task, acceleration)
    return task


def ramp_peaks(task: Task) -> Array:
    """[joint]: the speed that each has when its jerk limit lets it stop accelerating, at best."""
    if (acceleration := task.start_acceleration) is None:
        return abs(task.start_velocity)
    return abs(task.start_velocity + acceleration * abs(acceleration) / (2 * task.limits.jerk))


def _check_peak(task: Task, peak: Array) -> None:
    limit, robot = task.limits.velocity, task.robot
    if (over := peak > limit * (1 + RATE_MARGIN)).any():
        joint = int(over.argmax())
        raise PlannerError(
            f"the start must break {limit_name('velocity', robot, joint)}: its jerk limit does not "
            f"let it stop accelerating below {amount(peak[joint], 'velocity', robot, joint)}, "
            f"against {amount(limit[joint], 'velocity', robot, joint)}. Lower start_velocity or "
            "start_acceleration.",
            Status.START_OUT_OF_RANGE,
        )


def _check_acceleration(task: Task, a: Array) -> None:
    robot, limits, q, v = task.robot, task.limits, task.start, task.start_velocity
    torque = abs(smooth_torques(robot, q, v, a))
    at_the_end = np.where(a > 0, limits.upper - q, q - limits.lower) < ROUNDING
    broken = {
        "effort": (torque >= usable_effort(task)) & bool(v.any() or a.any()),
        "velocity": (abs(v) >= limits.velocity) & (a * v > 0),
        "position": at_the_end & (a != 0) & (v == 0),
    }
    for kind, joints in broken.items():
        if joints.any():
            joint = int(joints.argmax())
            why = "it is on that limit, and accelerates outward at "
            why += amount(abs(a[joint]), "acceleration", robot, joint)
            if kind == "effort":
                torques = torque[joint] + robot.friction[joint], limits.effort[joint]
                why = "it needs {} of {}".format(*(amount(x, kind, robot, joint) for x in torques))
            raise PlannerError(
                f"the start breaks {limit_name(kind, robot, joint)} at t = 0 s: {why}. "
                "Lower start_acceleration.",
                Status.START_OUT_OF_RANGE,
            )

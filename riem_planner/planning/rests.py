"""Whether the arm can rest where a step stops, with its loads before and after."""

import numpy as np

from riem_planner.arrays import Array
from riem_planner.constraints.joint_limits import JointLimit
from riem_planner.errors import PlannerError, Status
from riem_planner.model.units import amount, limit_name
from riem_planner.task import Task


def check_steps(task: Task) -> None:
    """Refuse given postures where the arm cannot rest, and ends too fast for their step."""
    if not (task.steps and task.check_limits):
        return
    for index, posture in enumerate(task.waypoints):
        if not np.isnan(posture).any():
            restful(task, index, posture[None])
    _check_rate(task, 0, "velocity", task.start_velocity, "start")
    if task.start_acceleration is not None:
        _check_rate(task, 0, "acceleration", task.start_acceleration, "start")
    _check_rate(task, -1, "velocity", task.goal_velocity, "goal")


def restful(task: Task, index: int, postures: Array) -> Array:
    """Those of some postures [row, joint] for a waypoint that will do if the arm rests there.

    Raises:
        PlannerError: CANNOT_HOLD, if none does.
    """
    if not (index and task.phases[index - 1].rest and task.check_limits):
        return postures
    meeting = range(len(task.phases))[index - 1 : index + 1]
    sides = [(task.phases[phase].robot, task.limit_of(phase, "effort")) for phase in meeting]
    if index == len(task.phases) and task.steps and (last := task.steps[-1].robot_after):
        sides.append((last, task.limit_of(-1, "effort")))
    needed = np.array([abs(robot.gravity_torque(postures)) for robot, _ in sides])
    usable = [JointLimit("effort", -most, most).usable(robot)[1] for robot, most in sides]
    shares = needed / np.maximum(usable, 1e-300)[:, None]
    if (held := shares.max(axis=(0, 2)) < 1).any():
        return np.asarray(postures[held])
    row = shares.max(axis=(0, 2)).argmin()
    side, joint = map(int, np.unravel_index(shares[:, row].argmax(), shares[:, row].shape))
    robot, limit = sides[side]
    torque = needed[side, row, joint] + robot.friction[joint]
    raise PlannerError(
        f"{task.waypoint_name(index)} cannot be held against gravity"
        f"{' with the load and the limits that follow it' * bool(side)}: "
        f"{robot.joint_names[joint]!r} needs {amount(torque, 'effort', robot, joint)} there, and "
        f"its limit is {amount(limit[joint], 'effort', robot, joint)}. Choose a less extended pose "
        "or a lighter load, or raise the limit.",
        Status.CANNOT_HOLD,
    )


def _check_rate(task: Task, phase: int, kind: str, values: Array, end: str) -> None:
    limit, robot = task.limit_of(phase, kind), task.robot
    if (over := abs(values) > limit).any():
        joint = int(over.argmax())
        raise PlannerError(
            f"{end}_{kind} exceeds {limit_name(kind, robot, joint)} in step "
            f"{len(task.steps) if phase else 1}: {amount(abs(values[joint]), kind, robot, joint)} "
            f"against {amount(limit[joint], kind, robot, joint)}. Lower it, or raise the scaling.",
            Status.GOAL_OUT_OF_RANGE if phase else Status.START_OUT_OF_RANGE,
        )

"""Between MoveIt's RobotTrajectory and our plans. One that comes in is verified like anyone's."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from moveit_msgs.msg import RobotTrajectory

from riem_planner.arrays import Array
from riem_planner.checking.checker import check
from riem_planner.checking.ends import STILL
from riem_planner.collision.world import World
from riem_planner.control.objects import Objects
from riem_planner.control.reference import Reference, standstill
from riem_planner.control.speed_cap import SpeedCap
from riem_planner.errors import PlannerError
from riem_planner.inputs.values import choice
from riem_planner.model.robot import Robot
from riem_planner.ros.messages import seconds, to_trajectory
from riem_planner.ros.moveit.stance import Stance
from riem_planner.ros.planner.plans import Planned, read_task

SPACING = 0.1
"""The most seconds between two points, as in MoveIt. RViz shows the points alone."""
MOST_POINTS = 50_000
_FIELDS = ("positions", "velocities", "accelerations")
_RESTING = 1e-6
"""A last velocity below this is rounding. A controller wants an exact zero."""


def to_robot_trajectory(robot: Robot, reference: Reference) -> Any:
    points = to_trajectory(reference.finer(SPACING), robot.joint_names)
    points.header.frame_id = robot.description.root
    return RobotTrajectory(joint_trajectory=points)


def as_reference(message: Any, stance: Stance, values: Mapping[str, Any]) -> Reference:
    """A RobotTrajectory for all of the node's joints. Those that it lacks stay as measured.

    Args:
        stance: the robot as it is measured.
        values: the node's parameters.
    """
    if message.multi_dof_joint_trajectory.points:
        raise PlannerError("it moves a floating or planar joint, which cannot be executed.")
    given, robot = message.joint_trajectory, stance.robot
    names, points = list(given.joint_names), given.points
    if not (names and 0 < len(points) <= MOST_POINTS) or len(set(names)) < len(names):
        raise PlannerError(f"it needs joint_names, each once, and 1 to {MOST_POINTS:,} points.")
    if any(any(point.effort) for point in points):
        raise PlannerError("it has efforts, which are not passed on. See the parameter 'effort'.")
    q, v, a = (_rows(points, field, len(names)) for field in _FIELDS)
    if q is None:
        raise PlannerError("its points have no positions.")
    _check_others(names, q, stance, values)
    here = np.array([stance.position(name) for name in robot.joint_names])
    chosen = np.array([[name == own for own in robot.joint_names] for name in names], float)
    q = np.where(chosen.any(axis=0), q @ chosen, here)
    q += robot.continuous * math.tau * np.round((here - q[0]) / math.tau)
    times = np.array([seconds(point.time_from_start) for point in points])
    if times[0] < 0:
        raise PlannerError("its first time_from_start is negative.")
    if not np.ptp(q, axis=0).any() and (v is None or not v.any()) and not times[0]:
        return standstill(q[0]) if len(times) == 1 else Reference(times, q, 0 * q, 0 * q)
    if v is None:
        raise PlannerError("its points have no velocities, so the arm would jolt at each. Time it.")
    v, a = v @ chosen, None if a is None else a @ chosen
    v[-1, abs(v[-1]) < _RESTING] = 0.0
    if times[0] > 0:  # a controller goes to such a point from where the arm rests
        times, q, v = np.r_[0.0, times], np.vstack([here, q]), np.vstack([0 * here, v])
        a = None if a is None else np.vstack([0 * here, a])
    reference = Reference(times, q, v, a)
    return reference if a is not None else reference.sampled(times)


def verified(
    load: Callable[[], Robot],
    reference: Reference,
    objects: Objects,
    amend: Callable[[Objects], Objects] | None,
    cap: SpeedCap,
) -> Planned:
    """A plan for the node to execute, if the curve keeps the limits and is clear of the objects."""
    robot, among = load(), amend(objects) if amend else objects
    start, goal = reference.positions[[0, -1]].tolist()
    keywords = cap.applied({"start": start, "goal": goal, "shortest_way": False})
    task = read_task(robot, keywords, among)[1]
    rows = [getattr(reference, field).tolist() for field in _FIELDS]
    points = [
        {"time_from_start": time, **dict(zip(_FIELDS, values, strict=True))}
        for time, *values in zip(reference.times.tolist(), *rows, strict=True)
    ]
    document = {"joint_names": robot.joint_names, "points": points}
    report = check(robot, document, curve="splines", **among.beside(robot, keywords))
    faults = [*(fault.message for fault in report.faults), *report.undecided]
    if reference.velocities[-1].any() and not faults:
        faults.append("it does not end at rest")
    smooth = np.isfinite(robot.limits.jerk) | np.isfinite(robot.limits.effort_rate)
    if (abs(np.array(rows[2])[[0, -1]]) * smooth > STILL).any():
        faults.append("its acceleration jumps at an end, which the limits on jerk forbid")
    if faults:
        listed = "; ".join(fault.removesuffix(".") for fault in faults[:3])
        more = f"; and {len(faults) - 3} more" if len(faults) > 3 else ""
        raise PlannerError(f"it is not safe, and nothing has moved: {listed}{more}.{cap.hint}")
    amended = None if among is objects else among
    leeway = World(task).leeway
    return Planned(robot, keywords, objects, task, reference, 0.0, "", (), leeway, amended=amended)


def _rows(points: Any, field: str, count: int) -> Array | None:
    """[point, joint]; None if no point has the field."""
    rows = [getattr(point, field) for point in points]
    if not any(map(len, rows)):
        return None
    if any(len(row) != count for row in rows) or not np.isfinite(values := np.array(rows)).all():
        raise PlannerError(f"each point needs finite {field} for all {count} joints.")
    return values


def _check_others(names: list[str], q: Array, stance: Stance, values: Mapping[str, Any]) -> None:
    """Refuse a trajectory that asks anything of a joint which the node does not command."""
    robot, movable = stance.robot, stance.robot.description.movable
    for name, column in zip(names, q.T, strict=True):
        joint = movable[choice(name, movable, "joint")]
        if name in robot.joint_names:
            continue
        wanted: Any = stance.position(name)
        if (mimic := joint.mimic) and mimic.leader in names:
            wanted = mimic.multiplier * q[:, names.index(mimic.leader)] + mimic.offset
        if np.ptp(column - wanted) > 1e-4 or abs(column - wanted).max() > values["goal_tolerance"]:
            raise PlannerError(
                f"it moves {name!r}, and the node commands only {values['controller']}, with "
                f"{', '.join(robot.joint_names)}. Send it to that joint's own controller."
            )

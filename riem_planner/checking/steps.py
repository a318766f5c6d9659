"""Matching a trajectory to a job's steps, whose loads, scenes and limits differ."""

from collections.abc import Iterator

import numpy as np
import pinocchio as pin

from riem_planner.checking.ends import gaps_to_goal
from riem_planner.checking.report import Fault, limit_fault
from riem_planner.constraints.joint_limits import JointLimit
from riem_planner.errors import PlannerError
from riem_planner.results.points import TimedPoints
from riem_planner.task import Task
from riem_planner.verification.limits import Breach

_SAME_TIME = 1e-6
_SAME_POSE = 1e-3
"""In m and rad: how far the hand may be from where the request picks or places an object."""
_AT_REST = 0.01
"""In rad/s or m/s."""


def waypoint_rows(task: Task, points: TimedPoints) -> list[int]:
    """[waypoint]: the last point up to it. Between phases that are alike, any will do."""
    last = len(points.times) - 1
    if not task.steps:
        return [0] * len(task.phases) + [last]
    ends = np.array(points.step_ends)
    if len(ends) != len(task.steps):
        if len(task.steps) == 1:
            return [0, last]
        told = f"has {len(ends)}" if len(ends) else "does not say when they end"
        raise PlannerError(
            f"the request has {len(task.steps)} steps, and the trajectory {told}. Give this job's "
            "plan file, or CSV whose column 'step' counts them from 1."
        )
    rows = np.r_[0, points.times.searchsorted(ends + _SAME_TIME) - 1]
    if (np.diff(rows) < 0).any() or rows[-1] != last:
        raise PlannerError("the steps have to end in their order, and the last at the last point.")
    return [int(row) for row in rows]


def as_performed(task: Task, points: TimedPoints, rows: list[int]) -> Task:
    """Where a goal leaves open a pose that later steps are built on, take the trajectory's."""
    positions = points.states[..., 0]
    while (stage := task.pending) is not None:
        row = rows[stage.index + 1]
        if not task.steps:
            row = int(gaps_to_goal(task.robot, task.phases[stage.index].goal, positions).argmin())
        task = stage.with_choice(positions[row], False).as_far_as_known()
    return task


def handling_faults(task: Task, points: TimedPoints, rows: list[int]) -> Iterator[Fault]:
    """The picks and places that are not done at rest where the request has them.

    The loads and scenes of the later steps hold only if they are.
    """
    for number, (step, row) in enumerate(zip(task.steps, rows[1:], strict=False), 1):
        if step.pick is None and step.place is None:
            continue
        time, q = float(points.times[row]), points.states[row, :, 0]
        # A set point may come up to one tick before the arm rests.
        near = points.states[max(row - 1, 0) : row + 2] if points.source == "table" else None
        what = f"step {number} {'places' if step.pick is None else 'picks'} at t = {time:.3f} s"
        for frame, assumed in step.assumed.items():
            pose = task.robot.frame_pose(q, frame)
            others = [] if near is None else [task.robot.frame_pose(x, frame) for x in near[..., 0]]
            tick = max((max(_gap(pose, other)) for other in others), default=0.0)
            distance, angle = _gap(assumed, pose)
            if max(distance, angle) > _SAME_POSE + tick:
                off = f"{1e3 * distance:.3g} mm and {np.degrees(angle):.3g}°"
                message = f"{what} with {frame!r} {off} from its goal"
                yield Fault("step", (f"step {number}", frame), time, distance, message)
        if (speed := _least_speed(points, row)) > _AT_REST:
            message = f"{what} while a joint moves at {speed:.3g} rad/s or m/s"
            yield Fault("step", (f"step {number}",), time, speed, message)
    if task.steps and task.steps[-1].pick is not None and (robot := task.steps[-1].robot_after):
        over = abs(robot.gravity_torque(points.states[-1, :, 0])) + robot.friction
        over -= (most := task.limit_of(-1, "effort"))
        for joint in np.flatnonzero(over > 0).tolist():
            limit, time = JointLimit("effort", -most, most), float(points.times[-1])
            yield limit_fault(robot, Breach(limit, joint, time, float(over[joint])))


def _gap(first: pin.SE3, second: pin.SE3) -> tuple[float, float]:
    between = first.actInv(second)
    turn = pin.log3(between.rotation)
    return float(np.linalg.norm(between.translation)), float(np.linalg.norm(turn))


def _least_speed(points: TimedPoints, row: int) -> float:
    """The fastest joint's speed at a point. In a table, less what it may lose by the next."""
    if points.source != "table" and points.states.shape[2] > 1:
        return float(abs(points.states[row, :, 1]).max())
    near = slice(max(row - 2, 0), row + 4)
    slopes = np.diff(points.states[near, :, 0], axis=0) / np.diff(points.times[near])[:, None]
    return float((abs(slopes).min(axis=0) - np.ptp(slopes, axis=0)).max())

"""check(): from a trajectory and a request to a report."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from riem_planner.arrays import Array
from riem_planner.checking.contacts import Surroundings, collision_faults
from riem_planner.checking.curves import Interpretation, Passage
from riem_planner.checking.following import path_faults
from riem_planner.checking.passages import find_passages, missed_by
from riem_planner.checking.passive import passive_faults
from riem_planner.checking.reading import Readout, read_trajectory
from riem_planner.checking.report import CheckReport, Fault, worst_of_each
from riem_planner.checking.request import read_task, unverified_keys
from riem_planner.checking.sampled import choose_curve
from riem_planner.checking.splines import polynomial
from riem_planner.checking.steps import last_load_faults, timing_faults, waypoint_faults
from riem_planner.errors import PlannerError
from riem_planner.inputs.files import FileName
from riem_planner.inputs.values import quote
from riem_planner.model.robot import Robot
from riem_planner.model.units import joint_names
from riem_planner.results.trajectory import Trajectory
from riem_planner.task import Task


def check(
    robot: Robot,
    trajectory: Trajectory | FileName | Mapping[str, Any],
    *,
    curve: Literal["splines", "set-points"] | None = None,
    **request: Any,
) -> CheckReport:
    """Check any planner's trajectory against a robot's limits and all that a request asks.

    Args:
        robot: From `Robot.from_urdf`. Its joints are found in the trajectory by name.
        trajectory: A plan file, a JointTrajectory as YAML, or CSV; the parsed content of one of
            the first two; or a Trajectory.
        curve: What lies between the points: the "splines" of joint_trajectory_controller, or
            nothing, for "set-points". docs/checking.md says how it is chosen otherwise.
        **request: The keys of a request, as for `plan`. `start` and `goal` may be left out.

    Returns:
        A report with `safe`, the `faults`, and what is `undecided` or `unchecked`.

    Raises:
        PlannerError: For bad input. An unsafe trajectory raises nothing.
    """
    if not isinstance(robot, Robot):
        raise PlannerError(f"the robot must come from Robot.from_urdf, and is {quote(robot)}.")
    read = read_trajectory(robot, trajectory)
    task, unchecked = read_task(robot, read.points.states[0, :, 0], request)
    if read.points.source == "message" and read.points.times[0] > 0:
        if request.get("start") is None:
            unchecked.append("the way to the first point, since the request has no 'start'.")
        else:
            read = _from_start(task, read)
    if len(read.points.times) < 2:
        raise PlannerError("the trajectory has only one point. A motion needs two or more.")
    motion = choose_curve(read, curve)
    task, passages = find_passages(task, motion)
    faults = [
        *motion.end_faults(task),
        *motion.limit_faults(task, passages),
        *passive_faults(task, motion, passages),
        *waypoint_faults(task, motion, passages),
        *timing_faults(task, motion, passages),
        *path_faults(task, motion, passages),
        *last_load_faults(task, passages[-1]),
    ]
    unchecked += [*motion.unchecked, *_without_limits(task)]
    if task.check_collisions:
        faults += _collisions(task, motion, passages, unchecked)
    if read.unread:
        unchecked.append(f"{', '.join(map(quote, read.unread))}: the robot has no such joint.")
    warnings = [*task.robot.warnings, *task.warnings, *motion.warnings]
    if request.get("units") == "degrees" and read.points.source == "table":
        warnings.append("'units' is not for the trajectory: a column that states no unit is in SI.")
    undecided = [*unverified_keys(request), *motion.undecided]
    unique = (tuple(dict.fromkeys(lines)) for lines in (undecided, unchecked, warnings))
    return CheckReport(worst_of_each(faults), motion.description, *unique)


def _from_start(task: Task, read: Readout) -> Readout:
    """A controller goes to a first point that is due later from where the arm is."""
    points, rest = read.points, np.zeros_like(task.start)
    acceleration = rest if task.start_acceleration is None else task.start_acceleration
    start = np.stack([task.start, task.start_velocity, acceleration], axis=1)
    start = start[None, :, : points.states.shape[2]]
    points = replace(points, times=np.r_[0, points.times], states=np.vstack([start, points.states]))
    errors, time_errors = np.vstack([0 * start, read.errors]), np.r_[0, read.time_errors]
    return Readout(points, errors, time_errors, read.unread)


def _collisions(
    task: Task, motion: Interpretation, passages: list[Passage], unchecked: list[str]
) -> list[Fault]:
    """The faults in each world. What a world leaves out is added to `unchecked`."""
    faults = []
    for run in task.runs(lambda phase: (phase.robot, id(phase.scene))):
        phase, begin, end = task.phases[run.start], passages[run.start], passages[run.stop]
        cell = Surroundings(phase.robot, phase.scene, task.limits, _ends(task, run, passages))
        curve = polynomial(motion.between(begin.time, end.time))
        found, left_out = collision_faults(cell, curve, begin.time)
        faults += found
        unchecked += left_out
    return faults


def _ends(task: Task, run: range, passages: list[Passage]) -> list[tuple[str, Array]]:
    """The postures near which the clearance may be lowered, as it is for a plan.

    They are the request's waypoints. A trajectory earns nothing by ending near an obstacle.
    """
    ends = task.known_postures_of(run)
    for index in range(max(run.start, 1), run.stop + 1):
        if np.isnan(task.waypoints[index]).any() and not missed_by(task.robot, passages[index]):
            ends.append((task.waypoint_name(index), passages[index].posture))
    return ends


def _without_limits(task: Task) -> Iterator[str]:
    for kind in ("velocity", "acceleration", "jerk", "effort") if task.check_limits else ():
        if (free := np.isinf(getattr(task.limits, kind)) & ~task.robot.passive).any():
            names = "any joint" if free.all() else joint_names(task.robot, free)
            yield f"{kind}: there is no limit on it for {names}."

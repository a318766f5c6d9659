"""check(): from a trajectory and a request to a report."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from riem_planner.arrays import Array
from riem_planner.checking.contacts import Surroundings, collision_faults
from riem_planner.checking.curves import Interpretation, choose_curve
from riem_planner.checking.ends import NEAR, gaps_to_goal
from riem_planner.checking.reading import Readout, read_trajectory
from riem_planner.checking.report import CheckReport, Fault, worst_of_each
from riem_planner.checking.request import read_task
from riem_planner.checking.steps import as_performed, handling_faults, waypoint_rows
from riem_planner.errors import PlannerError
from riem_planner.inputs.files import FileName
from riem_planner.inputs.values import quote
from riem_planner.model.robot import Robot
from riem_planner.model.units import joint_names
from riem_planner.planning.turns import wrapped
from riem_planner.results.trajectory import Trajectory
from riem_planner.task import Task


def check(
    robot: Robot,
    trajectory: Trajectory | FileName | Mapping[str, Any],
    *,
    curve: Literal["splines", "set-points"] | None = None,
    **request: Any,
) -> CheckReport:
    """Check any planner's trajectory against a robot's limits, things to keep, and a scene.

    Args:
        robot: From `Robot.from_urdf`. Its joints are found in the trajectory by name.
        trajectory: A plan file, a JointTrajectory as YAML, or CSV; the parsed content of one of
            the first two; or a Trajectory.
        curve: What lies between the points: the "splines" of joint_trajectory_controller, or
            nothing, for "set-points". docs/checking.md says how it is chosen otherwise.
        **request: The keys of a request, as for `plan`. `start` and `goal` may be left out.

    Returns:
        A report with `safe`, the `faults`, and what is `unchecked`.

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
    stops = waypoint_rows(task, read.points)
    task = as_performed(task, read.points, stops)
    faults = [*motion.limit_faults(task, stops), *handling_faults(task, read.points, stops)]
    unchecked += [*motion.unchecked, *_without_limits(task), *_unseen_steps(task, stops)]
    if task.check_collisions:
        faults += _collisions(task, motion, stops, unchecked)
    if read.unread:
        unchecked.append(f"{', '.join(map(quote, read.unread))}: the robot has no such joint.")
    warnings = [*task.robot.warnings, *task.warnings, *motion.warnings]
    warnings += _missed_ends(task, read.points.states[..., 0], stops)
    if request.get("units") == "degrees" and read.points.source == "table":
        warnings.append("'units' is not for the trajectory: a column that states no unit is in SI.")
    unique = (tuple(dict.fromkeys(lines)) for lines in (unchecked, warnings))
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
    task: Task, motion: Interpretation, stops: list[int], unchecked: list[str]
) -> list[Fault]:
    """The faults in each world. What a world leaves out is added to `unchecked`."""
    faults = []
    for run in task.runs(lambda phase: (phase.robot, id(phase.scene))):
        first, last, phase = stops[run.start], stops[run.stop], task.phases[run.start]
        if first < last:
            positions = motion.points.states[first : last + 1, :, 0]
            cell = Surroundings(phase.robot, phase.scene, task.limits, _ends(task, run, positions))
            began = float(motion.points.times[first])
            found, left_out = collision_faults(cell, motion.path(first, last), began)
            faults += found
            unchecked += left_out
    return faults


def _ends(task: Task, run: range, positions: Array) -> list[tuple[str, Array]]:
    """The postures near which the clearance may be lowered, as it is for a plan.

    They are the request's waypoints. A trajectory earns nothing by ending near an obstacle.
    """
    ends = task.known_postures_of(run)
    for index in range(max(run.start, 1), run.stop + 1):
        if np.isnan(task.waypoints[index]).any():
            rows = {run.start: positions[:1], run.stop: positions[-1:]}.get(index, positions)
            gaps = gaps_to_goal(task.robot, task.phases[index - 1].goal, rows)
            if gaps.min() <= NEAR:
                ends.append((task.waypoint_name(index), rows[gaps.argmin()]))
    return ends


def _missed_ends(task: Task, positions: Array, stops: list[int]) -> Iterator[str]:
    off = abs(wrapped(positions[0] - task.start, task.robot.continuous)) > NEAR
    if off.any():
        names = joint_names(task.robot, off)
        yield f"the trajectory does not begin at the request's start, in {names}."
    if gaps_to_goal(task.robot, task.phases[-1].goal, positions[-1:])[0] > NEAR:
        yield "the trajectory does not end at the request's goal."
    for index, row in enumerate(stops[1:-1] if task.steps else ()):
        # A step's goal may lie between two set points.
        pair = positions[row : row + 2]
        if (
            gaps_to_goal(
                task.robot, task.phases[index].goal, np.linspace(pair[0], pair[-1], 17)
            ).min()
            > NEAR
        ):
            yield f"the trajectory does not pass the goal of step {index + 1} when that ends."


def _unseen_steps(task: Task, stops: list[int]) -> Iterator[str]:
    """A step may be shorter than the time from one point to the next."""
    for index in range(len(task.steps)):
        if stops[index] == stops[index + 1]:
            yield f"step {index + 1}'s own limits, things to keep and clearance: too few points."


def _without_limits(task: Task) -> Iterator[str]:
    for kind in ("velocity", "acceleration", "jerk", "effort") if task.check_limits else ():
        if (free := np.isinf(getattr(task.limits, kind))).any():
            names = "any joint" if free.all() else joint_names(task.robot, free)
            yield f"{kind}: there is no limit on it for {names}."

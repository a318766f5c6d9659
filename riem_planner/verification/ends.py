"""Whether a motion does what was asked at its start, its via points and its goal.

It reads the request itself, and goals by Pinocchio, and nothing that the solver was given.
"""

import math
from itertools import pairwise

import numpy as np

from riem_planner.arrays import Array
from riem_planner.curves.spline import Spline
from riem_planner.model.units import amount
from riem_planner.task import Task
from riem_planner.verification.passive import missed_equilibrium
from riem_planner.verification.steps import missed_step

TOLERANCE = 1e-6
"""In metres or radians, and the same per second and per second squared."""
_KINDS = ("position", "velocity", "acceleration")


def missed_waypoint(task: Task, spline: Spline) -> str | None:
    """What the motion misses and by how much, in words; None if it meets everything."""
    stops = spline.waypoints.tolist()
    if not (
        spline.times[0] == 0 and spline.lengths.min() > 0 and math.isfinite(spline.knots.sum())
    ):
        return "is not a finite curve in increasing time"
    if len(stops) != len(task.waypoints) or stops[0] or stops[-1] + 1 != len(spline.times):
        return "does not pass all the waypoints"
    if any(later <= earlier for earlier, later in pairwise(stops)):
        return "does not pass the waypoints in order"
    if task.duration is not None and abs(spline.duration - task.duration) > TOLERANCE:
        return f"takes {spline.duration:.6g} s, where {task.duration:g} s is asked"
    if task.pending is not None:
        return "cannot be checked: later steps depend on a pose that a goal leaves open"
    for index, stop in enumerate(stops):
        state = spline.knots[stop]
        if miss := _miss(task, index, state):
            return f"misses {task.waypoint_name(index)} by {miss}"
        if index and task.phases[index - 1].rest and abs(state[:, 1:]).max() > TOLERANCE:
            return f"does not rest at {task.waypoint_name(index)}"
    return missed_step(task, spline) or missed_equilibrium(task, spline.knots[-1])


def _miss(task: Task, index: int, state: Array) -> str | None:
    """By how much the state [joint, 3] misses what is asked at one waypoint."""
    wanted = [task.waypoints[index]]
    if index == 0:
        wanted.append(task.start_velocity)
        if task.start_acceleration is not None:
            wanted.append(task.start_acceleration)
    else:
        phase = task.phases[index - 1]
        if miss := phase.goal.miss(phase.robot, state[:, 0]):
            return miss
        if index == len(task.phases):
            wanted.append(task.goal_velocity)
    errors = state.T[: len(wanted)] - wanted
    if not np.count_nonzero(abs(errors) > TOLERANCE):
        return None
    for kind, values in zip(_KINDS, errors, strict=False):
        if miss := _joint_miss(task, kind, values, index > 0 and kind == "position"):
            return miss
    return None


def _joint_miss(task: Task, kind: str, errors: Array, turns: bool) -> str | None:
    """An error of NaN is that of a free value. `turns` forgives whole turns where they are free."""
    if turns and task.shortest_way:
        errors = np.where(task.robot.continuous, (errors + np.pi) % (2 * np.pi) - np.pi, errors)
    errors = np.fmax(abs(errors), 0.0)
    if errors[joint := int(errors.argmax())] <= TOLERANCE:
        return None
    robot = task.robot
    return f"{amount(errors[joint], kind, robot, joint)} in {robot.joint_names[joint]!r}"

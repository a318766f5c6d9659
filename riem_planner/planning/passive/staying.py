"""Motions in which the motors have little or no way to go, while the passive joints still move."""

from dataclasses import replace

import numpy as np

from riem_planner.arrays import Array
from riem_planner.model.equilibria import swing_rates, unbalanced
from riem_planner.planning.passive.swings import NEUTRAL, slowest_period
from riem_planner.task import Task

_SAME, _AT_REST = 1e-6, 1e-4
"""In rad or m, and the same per second."""
_BALANCED = 1e-7
"""In rad or m."""


def with_time_to_swing(task: Task, postures: Array) -> Task:
    """The task, changed so that the motion through postures [waypoint, joint] keeps some duration.

    A goal that is the start gets the time of one swing, since off an equilibrium the robot cannot
    stand still for an instant. A goal that leaves no real choice is fixed at its equilibrium. Or
    the solver would begin by moving it to the start, and leave the motion no time.
    """
    priced_end = task.objective is not None and task.objective.terminal is not None
    if task.duration is not None or priced_end or task.goal_velocity.any():
        return task
    robot, speed = task.robot, abs(task.start_velocity).max()
    moved = abs(postures - task.start) > _SAME
    if speed < _AT_REST and not moved.any():
        accelerating = task.start_acceleration is not None and task.start_acceleration.any()
        if speed or accelerating or unbalanced(robot, task.start, _BALANCED):
            return replace(task, duration=slowest_period(robot, postures))
        return task
    staying = speed < _AT_REST and not moved[:, ~robot.passive].any()
    motors_given = not np.isnan(task.waypoints[-1, ~robot.passive]).any()
    if task.chosen[-1] and (staying or motors_given) and _settles_at(task, postures[-1]):
        return replace(task, phases=(*task.phases[:-1], replace(task.phases[-1], pinned=True)))
    return task


def _settles_at(task: Task, q: Array) -> bool:
    """Whether an equilibrium has no others close by, and no joint is fast enough to leave it."""
    slowest = abs(swing_rates(task.robot, q)).min()
    return bool(slowest > max(NEUTRAL, abs(task.start_velocity[task.robot.passive]).max()))

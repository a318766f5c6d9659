"""From a task and a route to the problem that the solver takes."""

from dataclasses import replace

import numpy as np

from riem_planner.arrays import Array
from riem_planner.planning.checks import (
    EFFORT_RATE_MARGIN,
    STOP_SPEED_MARGIN,
    TORQUE_MARGIN,
    usable_effort,
)
from riem_planner.solver.problem import Problem
from riem_planner.task import Objective, Pose, Task


def end_accelerations(task: Task) -> tuple[Array, Array]:
    """At the start and the goal; NaN where the optimum decides.

    They are fixed where something resists a jump to another value: otherwise the optimum would
    jump at once, and no spline would converge to it.
    """
    limits, terms = task.limits, task.objective
    smooth = terms is None or terms.jerk is not None
    smooth |= bool(np.isfinite(np.minimum(limits.jerk, limits.effort_rate)).any())
    fixed = np.full(len(task.start), 0.0 if smooth else np.nan)
    first = fixed if task.start_acceleration is None else task.start_acceleration
    return first, np.zeros_like(fixed) if task.settle else fixed


def formulate(
    task: Task, route: Array, objective: Objective, duration: float | None, pinned: bool = False
) -> Problem:
    """The problem of following a route. Its postures for poses bind only if `pinned`."""
    waypoints, poses = np.full((*route.shape, 3), np.nan), {}
    waypoints[..., 0] = route
    waypoints[0, :, 1], waypoints[-1, :, 1] = task.start_velocity, task.goal_velocity
    waypoints[0, :, 2], waypoints[-1, :, 2] = end_accelerations(task)
    for index, target in enumerate((*task.via, task.goal), 1):
        if not isinstance(target, Pose):
            waypoints[index, np.isnan(target), 0] = np.nan
        elif not pinned and _leaves_a_choice(task, target, *route[index - 1 : index + 1]):
            waypoints[index, :, 0], poses[index] = np.nan, target
    if not task.check_limits:
        return Problem(task.robot, objective, waypoints, duration, None, poses)
    room = 1 - TORQUE_MARGIN
    limits = replace(
        task.limits,
        effort=usable_effort(task),
        effort_rate=task.limits.effort_rate * (1 - EFFORT_RATE_MARGIN),
    )
    speed = task.tool_speed and replace(task.tool_speed, limit=task.tool_speed.limit * room)
    stops = tuple(
        replace(stop, offset=stop.offset + STOP_SPEED_MARGIN)
        for stop in task.stops
        if limits.lower[stop.joint] < limits.upper[stop.joint]
    )
    return Problem(task.robot, objective, waypoints, duration, limits, poses, speed, stops=stops)


def _leaves_a_choice(task: Task, pose: Pose, previous: Array, position: Array) -> bool:
    """Whether the joints can move without the frame, and it is worth letting the solver do so.

    At a singular posture the pose's multipliers do not exist, and a tiny move has nothing to gain.
    """
    rows, nudge = 3 if pose.rotation is None else 6, np.sin(1.0 + np.arange(len(position)))
    here, usual = (
        np.linalg.matrix_rank(task.robot.frame_jacobian(q, pose.frame)[:rows], tol=1e-4)
        for q in (position, position + 0.3 * nudge)
    )
    return bool(usual <= here < len(position) and abs(position - previous).max() > 1e-3)

"""From a task and its postures to the problem that the solver takes."""

from dataclasses import replace

import numpy as np

from riem_planner.arrays import Array
from riem_planner.constraints.joint_limits import usable_limits
from riem_planner.costs.objective import Objective
from riem_planner.model.limits import Limits
from riem_planner.planning.checks import STOP_SPEED_MARGIN
from riem_planner.planning.posture_rules import needs_settling
from riem_planner.solver.conditions import Conditions, goal_formulas
from riem_planner.solver.problem import Problem
from riem_planner.solver.spans import Span
from riem_planner.task import Phase, Task

_ON_A_STOP = 1e-6
"""A joint that is closer to the end of its range than this, in rad or m, is at that end."""


def end_accelerations(task: Task) -> tuple[Array, Array]:
    """At the start and the goal; NaN where the optimum decides.

    They are fixed where something resists a jump to another value: otherwise the optimum would
    jump at once, and no spline would converge to it. A passive joint's follows from its equation.
    """
    limits, terms = task.limits, task.objective
    smooth = terms is None or terms.jerk is not None
    smooth = smooth or np.minimum(limits.jerk, limits.effort_rate).min() < np.inf
    fixed = np.full(len(task.start), 0.0 if smooth else np.nan)
    if task.robot.has_passive:
        fixed[task.robot.passive] = np.nan
    first = fixed if task.start_acceleration is None else task.start_acceleration
    return first, np.zeros_like(fixed) if task.settle else fixed


def formulate(
    task: Task, postures: Array, objective: Objective, duration: float | None, pinned: bool = False
) -> Problem:
    """The problem of passing through postures. Those chosen for goals bind only if `pinned`."""
    waypoints, goals = np.full((*postures.shape, 3), np.nan), {}
    waypoints[..., 0] = postures
    waypoints[0, :, 1], waypoints[-1, :, 1] = task.start_velocity, task.goal_velocity
    waypoints[0, :, 2], waypoints[-1, :, 2] = end_accelerations(task)
    spans = _spans(task, duration)
    for index, phase in enumerate(task.phases, 1):
        if phase.rest:
            waypoints[index, :, 1:] = 0.0
        if phase.pinned:
            continue
        if (entry := phase.goal.met_by(phase.robot, postures[index])) is not phase.goal:
            phase = replace(phase, goal=entry)
        if goal_formulas(phase.robot, phase.goal) is not None:
            if (
                pinned
                or not phase.goal.movable
                or not _leaves_a_choice(phase, *postures[index - 1 : index + 1])
            ):
                continue
            goals[index] = phase.goal
        if task.chosen[index]:
            waypoints[index, np.isnan(phase.goal.joints(len(task.start))), 0] = np.nan
    chosen = task.chosen[-1] and np.isnan(waypoints[-1, :, 0]).any()
    if chosen and not np.nan_to_num(task.goal_velocity).any() and needs_settling(task.phases[-1]):
        waypoints[-1, :, 2] = 0.0
    if chosen and task.robot.has_passive and not task.goal_velocity.any():
        waypoints[-1, :, 2] = 0.0  # the passive joints' equations then ask for an equilibrium
    if not task.check_limits:
        return Problem(task.phases, objective, waypoints, duration, None, goals, spans=spans)
    limits = usable_limits(task.limits, task.robot)
    if len(task.phases) > 1:
        _turn_round_on_stops(waypoints[1:-1], limits)
    stops = tuple(
        replace(stop, offset=stop.offset + STOP_SPEED_MARGIN)
        for stop in task.stops
        if limits.lower[stop.joint] < limits.upper[stop.joint]
    )
    return Problem(
        task.phases, objective, waypoints, duration, limits, goals, stops=stops, spans=spans
    )


def _spans(task: Task, duration: float | None) -> tuple[Span, ...]:
    """The steps' own durations. If all have one, the last follows from that of the whole."""
    spans = tuple(
        Span(phases.start, phases.stop, step.duration)
        for step, phases in task.step_phases()
        if step.duration is not None
    )
    return spans[:-1] if duration is not None and len(spans) == len(task.steps) else spans


def _turn_round_on_stops(via: Array, limits: Limits) -> None:
    """Give a velocity of 0 to each joint that a via point puts at an end of its range.

    No other is possible. Left to the solver, it would be squeezed between two inequalities with no
    room between them, and an interior point needs room.
    """
    room = np.minimum(via[..., 0] - limits.lower, limits.upper - via[..., 0])
    via[room < _ON_A_STOP, 1] = 0.0


def _leaves_a_choice(phase: Phase, previous: Array, position: Array) -> bool:
    """Whether the joints can move within the goal, and it is worth letting the solver do so.

    At a singular posture the goal's multipliers do not exist, and a tiny move has nothing to gain.
    """
    conditions = Conditions(phase.robot, phase.goal)
    nudged = position + 0.3 * np.sin(1.0 + np.arange(len(position)))
    jacobians = conditions(np.array([position, nudged]))[1] * conditions.exact[:, None]
    here, usual = np.linalg.matrix_rank(jacobians, tol=1e-4)
    return bool(usual <= here < len(position) and abs(position - previous).max() > 1e-3)

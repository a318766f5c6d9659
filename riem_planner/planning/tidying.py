"""Choosing among motions that cost about the same: room to the stops, and no needless movement."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from riem_planner.arrays import Array, Mask
from riem_planner.budget import checkpoint
from riem_planner.curves.spline import Spline
from riem_planner.goals.goal import Goal
from riem_planner.goals.narrowed import NarrowedGoal
from riem_planner.planning.inverse_kinematics import InverseKinematics
from riem_planner.planning.refinement import Result, refine, solve_first
from riem_planner.planning.seeding import WEAK_BARRIER
from riem_planner.planning.watch import Watch
from riem_planner.signals.bound import Bound
from riem_planner.signals.state import State
from riem_planner.solver.conditions import Conditions
from riem_planner.solver.problem import Problem
from riem_planner.task import Task
from riem_planner.worlds import Worlds

_STOP_MARGINS = (0.06, 0.01)
"""The room to leave between a chosen posture and a stop, in rad and in m."""
_RANGE_SHARE = 0.05
"""It is at most this share of a joint's range."""
_MARGIN_SHARES = (1.0, 0.25)
"""If all that room is too dear, some of it is tried."""
_PRICE_OF_ROOM = 0.015
_PRICE_OF_REST = 0.003
"""The shares of the cost that may be paid for room, and for keeping idle joints still."""
_UNMOVED = 1e-7
_WANDERING = 1e-3
"""These two are in rad or m."""
_NEARLY_MET = 1e-6
_ITERATIONS = 40


def stop_margins(task: Task) -> Array:
    """[joint]: the room that a chosen posture should have to each stop."""
    ranges = task.limits.upper - task.limits.lower
    return np.asarray(
        np.minimum(np.where(task.robot.angular, *_STOP_MARGINS), _RANGE_SHARE * ranges)
    )


def tidied(task: Task, result: Result, worlds: Worlds | None, watch: Watch) -> Result:
    """A verified optimum that is tidier than this one and hardly dearer, or else this one."""
    for changes, price in ((_with_room, _PRICE_OF_ROOM), (_with_idle_joints_held, _PRICE_OF_REST)):
        most = result.solution.cost + price * result.solution.solver.size
        for problem, seed in changes(task, result):
            if problem.clearance and not problem.clearance.keeps(seed, watch):
                continue
            solution = solve_first(problem, seed, watch, _ITERATIONS, WEAK_BARRIER)
            if not solution.converged:
                continue
            tidier = refine(task, solution, worlds, watch)
            if tidier.usable and tidier.solution.cost <= most:
                result = tidier
                break
    return result


def _with_room(task: Task, result: Result) -> Iterator[tuple[Problem, Spline]]:
    """The problem with bounds that keep the solver's own postures away from the stops.

    A joint that starts nearer to a stop than that need not leave it.
    """
    problem, spline = result.solution.program.problem, result.solution.spline
    if not problem.goals or not task.check_limits:
        return
    postures = spline.knots[spline.waypoints[list(problem.goals)], :, 0]
    for share in _MARGIN_SHARES:
        margins = share * stop_margins(task)
        lower, upper = task.limits.lower + margins, task.limits.upper - margins
        lower, upper = (
            np.where(task.start < lower, -np.inf, lower),
            np.where(task.start > upper, np.inf, upper),
        )
        if ((lower <= postures) & (postures <= upper)).all():
            return
        goals: dict[int, Goal] = {}
        for index, goal in problem.goals.items():
            joints = np.isnan(problem.waypoints[index, :, 0]) & (
                np.isfinite(lower) | np.isfinite(upper)
            )
            goals[index] = NarrowedGoal(goal, (partial(_range, joints, lower, upper),))
        if all(_is_near(task, index, goal, spline) for index, goal in goals.items()):
            yield replace(problem, goals=goals), spline


def _is_near(task: Task, waypoint: int, goal: Goal, spline: Spline) -> bool:
    """Whether a descent leads from a motion's posture to a goal. If not, nor will the solver."""
    solver = InverseKinematics(task, task.phases[waypoint - 1].robot, goal, checkpoint)
    misses = solver.descend(spline.knots[spline.waypoints[waypoint], None, :, 0])[1]
    return bool(abs(misses).max() < _NEARLY_MET)


def _range(joints: Mask, lower: Array, upper: Array, state: State) -> Bound:
    return Bound(state.position[joints], lower[joints], upper[joints])


def _with_idle_joints_held(task: Task, result: Result) -> Iterator[tuple[Problem, Spline]]:
    """The problem with joints held that have nowhere to go, but wander since that costs nothing.

    If that is too dear, some of them help, as an elbow does by tucking in. Then only those are
    held that do not push on the moving joints at all, such as the joints of a second arm.
    """
    problem, spline = result.solution.program.problem, result.solution.spline
    if problem.smoothing is None or problem.limits is None:
        return
    if problem.terms.parameters:  # on a path, the joints have somewhere to go between its ends
        return
    postures = spline.knots[spline.waypoints, :, 0]
    needed = ~np.isnan(problem.waypoints[..., 0])
    for index, goal in problem.goals.items():
        needed[index] |= Conditions(task.robot, goal)(postures[None, index])[1][0].any(axis=0)
    idle: Mask = np.asarray(~(needed & (abs(postures - task.start) > _UNMOVED)).any(axis=0))
    idle &= ~np.nan_to_num(problem.waypoints[[0, -1], :, 1:]).any(axis=(0, 2))
    idle &= ~task.robot.passive
    wandering = abs(spline.knots[..., 0] - task.start).max(axis=0) > _WANDERING
    if not (idle & wandering).any():
        return
    yield _holding(problem, spline, np.asarray(idle))
    apart = idle & ~task.robot.mass_matrix(postures[-1])[~idle].any(axis=0)
    if (apart & wandering).any() and (apart != idle).any():
        yield _holding(problem, spline, np.asarray(apart))


def _holding(problem: Problem, spline: Spline, joints: Mask) -> tuple[Problem, Spline]:
    """A joint whose range is a point is held. Goals give way to the postures that met them."""
    assert problem.limits is not None
    start, knots, waypoints = (
        problem.waypoints[0, :, 0],
        spline.knots.copy(),
        problem.waypoints.copy(),
    )
    knots[:, joints] = 0.0
    knots[:, joints, 0] = start[joints]
    for index in problem.goals:
        waypoints[index, :, 0] = knots[spline.waypoints[index], :, 0]
    lower, upper = (
        np.where(joints, start, end) for end in (problem.limits.lower, problem.limits.upper)
    )
    limits = replace(problem.limits, lower=lower, upper=upper)
    stops = tuple(stop for stop in problem.stops if not joints[stop.joint])
    held = replace(problem, waypoints=waypoints, goals={}, limits=limits, stops=stops)
    return held, replace(spline, knots=knots)

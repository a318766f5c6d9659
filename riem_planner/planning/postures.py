"""A task's branches: a posture for every waypoint, chosen for all of them together."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from riem_planner.arrays import Array, Mask
from riem_planner.collision.distances import CONTACT
from riem_planner.goals.any_of import AnyOf
from riem_planner.goals.rounded import RoundedGoal
from riem_planner.planning.alternatives import AlternativeFinder
from riem_planner.planning.branch import Branch
from riem_planner.planning.estimates import Estimator
from riem_planner.planning.options import GUESSES, OptionFinder
from riem_planner.planning.ranking import Follow, Options, best_sequences
from riem_planner.planning.repeats import SMALL_MOVE
from riem_planner.planning.tidying import stop_margins
from riem_planner.planning.turns import wrapped
from riem_planner.solver.conditions import Conditions, goal_formulas
from riem_planner.task import Task
from riem_planner.worlds import Worlds

MOST_BRANCHES = 16
_MANY_CHOICES = 4
_GUESSES_AMONG_MANY = 8
"""Where many waypoints are to be chosen, the later ones start mostly from the earlier ones."""
_CARRIED = 16
"""How many of a waypoint's options are guesses for the next."""
_MOST_OPTIONS = 48
_LINE_STEP = 0.15
"""Between the samples of a quick look along a move, in rad or m."""
_MOST_LINE_SAMPLES = 12
_FLIP_SAMPLES = 17
_SINGULAR = 1e-14


def find_branches(
    task: Task, watch: Callable[[], None], hints: Array | None = None, follow: Follow | None = None
) -> tuple[Task, list[Branch]]:
    """The branches, the most promising first, and the task that they solve.

    That task differs from the given one if a goal is met only to within its rounding.

    Args:
        hints: [phase, joint]: postures near those that are wanted, to spare the search.
        follow: takes postures along the task's paths, if it has any.
    """
    worlds = Worlds(task) if task.check_collisions else None
    chosen = task.chosen
    turning = task.shortest_way and np.count_nonzero(task.robot.continuous)
    if follow is None and not (turning or np.count_nonzero(chosen)):
        return task, [Branch(task.waypoints, lambda: worlds)]
    task, options = _all_options(task, worlds, watch, hints)
    blocked = partial(_blocked, worlds) if worlds is not None and chosen.any() else None
    sequences = best_sequences(task, options, MOST_BRANCHES, blocked, watch, follow)
    if abs(sequences[0] - task.start).max() < SMALL_MOVE:
        sequences = sequences[:1]

    def worlds_for(postures: Array) -> Worlds | None:
        if worlds is None or not chosen.any():
            return worlds
        own = [(int(index), postures[index]) for index in chosen.nonzero()[0]]
        return Worlds(task, own, like=worlds)

    awkward = _awkward(task, sequences) if len(sequences) > 1 else [False]
    return task, [
        Branch(postures, partial(worlds_for, postures), bool(flag))
        for postures, flag in zip(sequences, awkward, strict=True)
    ]


def _all_options(
    task: Task, worlds: Worlds | None, watch: Callable[[], None], hints: Array | None
) -> tuple[Task, list[Options]]:
    """Each waypoint's options, the quickest to get to first."""
    chosen, phases, warnings = task.chosen, [*task.phases], []
    wrapping = task.robot.continuous & task.shortest_way
    options, previous, costs = [], task.start[None], np.zeros(1)
    if not chosen.any():
        return task, [Options(q[None], wrapping, wrapping & False) for q in task.waypoints[1:]]
    estimate, guesses = Estimator(task), GUESSES
    for index, phase in enumerate(task.phases, 1):
        kind = AlternativeFinder if isinstance(phase.goal, AnyOf) else OptionFinder
        finder = kind(task, index, [] if worlds is None else worlds.at(index), watch)
        solved = goal_formulas(phase.robot, phase.goal) is not None
        if solved and hints is not None:
            found = finder.find(hints[None, index - 1], 0)
            found = Options(found.postures, found.turning & False, found.turning & False)
        else:
            following = task.waypoints[index + 1 :][~chosen[index + 1 :]][:1]
            found = finder.find(np.vstack([previous[:_CARRIED], following]), guesses)
            if solved and chosen.sum() >= _MANY_CHOICES:
                guesses = _GUESSES_AMONG_MANY
        moves = wrapped(found.postures - previous[:, None], found.turning)
        costs = (costs[:, None] + estimate(moves)[..., 0]).min(axis=0)
        order = costs.argsort(kind="stable")[:_MOST_OPTIONS]
        previous, costs = found.postures[order], costs[order]
        options.append(found._replace(postures=previous))
        if finder.rounded:
            phases[index - 1] = replace(phase, goal=RoundedGoal(phase.goal))
            shortfall = phase.goal.shortfall(phase.robot, previous[0])[0]
            warnings.append(
                f"{task.waypoint_name(index)} cannot be met exactly: {shortfall}. That is taken "
                "for a rounding error."
            )
    if warnings:
        task = replace(task, phases=tuple(phases), warnings=(*task.warnings, *warnings))
    return task, options


def _blocked(worlds: Worlds, phase: int, starts: Array, ends: Array) -> Mask:
    """[row]: whether a few samples of each straight line show a collision."""
    count = int(min(abs(ends - starts).max() / _LINE_STEP, _MOST_LINE_SAMPLES))
    samples = np.linspace(starts, ends, count + 2, axis=1)[:, 1:-1].reshape(-1, starts.shape[1])
    near, blocked = worlds.of(phase).contacts(samples, CONTACT), np.zeros(len(starts), bool)
    blocked[near.sample // max(count, 1)] = True
    return blocked


def _awkward(task: Task, sequences: Array) -> Mask:
    """[sequence]: whether it has more flips, or postures next to a stop, than the best has."""
    faults, conditions = np.zeros(len(sequences)), None
    margins = stop_margins(task)
    cramped = (sequences < task.limits.lower + margins) | (sequences > task.limits.upper - margins)
    for index, phase in enumerate(task.phases, 1):
        before = conditions
        goal = phase.goal.met_by(phase.robot, sequences[0, index])
        solved = goal_formulas(phase.robot, goal) is not None
        conditions = Conditions(phase.robot, goal) if solved else None
        if (either := conditions or before) is not None:
            faults += _flips(either, sequences[:, index - 1], sequences[:, index])
        if conditions is not None and conditions.exact.sum() >= len(task.start):
            faults += cramped[:, index].any(axis=1)  # the solver cannot move such a posture
    return np.asarray(faults > faults.min())


def _flips(conditions: Conditions, starts: Array, ends: Array) -> Array:
    """[row]: how many singularities each straight line crosses.

    Across one, the goal's Jacobian loses a direction and regains it reversed. So the determinant of
    its product with the Jacobian of the sample before is negative.
    """
    lines = np.linspace(starts, ends, _FLIP_SAMPLES, axis=1)
    jacobians = conditions(lines.reshape(-1, starts.shape[1]))[1][:, conditions.exact]
    jacobians = jacobians[:, jacobians.any(axis=(0, 2))][..., jacobians.any(axis=(0, 1))]
    if jacobians.shape[1] > jacobians.shape[2]:
        jacobians = jacobians.transpose(0, 2, 1)
    jacobians = np.nan_to_num(jacobians).reshape(*lines.shape[:2], *jacobians.shape[1:])
    products = jacobians[:, :-1] @ jacobians[:, 1:].transpose(0, 1, 3, 2)
    return np.asarray((np.linalg.det(products) < -_SINGULAR).sum(axis=1))

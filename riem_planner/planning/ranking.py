"""The most promising sequences of postures, with one posture for each waypoint."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from riem_planner.arrays import Array, Mask
from riem_planner.planning.estimates import Estimator
from riem_planner.planning.turns import TURN, nearest_turn, wrapped
from riem_planner.task import Task

_PER_POSTURE = 2
"""Of the sequences that reach one posture, however turned, this many are kept at least."""
_BLOCKED = 1.2
"""A move whose straight line is blocked is taken to cost this multiple of its estimate."""
_LEAD = 0.2
"""A moving start counts as being where it would be after these seconds."""

Blocked = Callable[[int, Array, Array], Mask]
"""For a phase and rows of postures at its two ends: whether the straight lines are blocked."""


class Options(NamedTuple):
    """The postures that would do at one waypoint.

    Attributes:
        postures: [option, joint].
        turning: [joint]: whether any number of whole turns may be added.
        either_way: [joint]: whether the long way round is worth a look too.
    """

    postures: Array
    turning: Mask
    either_way: Mask


Follow = Callable[[int, Array, Options], tuple[NDArray[np.intp], NDArray[np.intp], Array]]
"""For a phase with a path, and postures at its start: which get to its end, the nearest option
there, and their own postures there."""


def best_sequences(
    task: Task,
    options: list[Options],
    count: int,
    blocked: Blocked | None,
    watch: Callable[[], None],
    follow: Follow | None = None,
) -> Array:
    """[sequence, waypoint, joint]: up to `count`, alternately the quickest and the lightest.

    `options` has an entry for each phase. A backward pass of dynamic programming bounds the cost
    from each option to the goal. The forward pass then keeps, at each waypoint, the sequences that
    are best in all, with their whole turns. Only their moves are checked for obstacles.
    """
    if follow is None and all(len(one.postures) == 1 and not one.turning.any() for one in options):
        return np.array([[task.start, *(one.postures[0] for one in options)]])
    estimate = Estimator(task)
    remaining = _costs_to_go(estimate, options)
    sequences, costs = task.start[None, None], np.zeros((1, 2))
    for phase, here in enumerate(options):
        watch()
        last = sequences[:, -1] if phase else sequences[:, -1] + _LEAD * task.start_velocity
        along_path = follow is not None and task.phases[phase].path is not None
        if follow is not None and along_path:
            parent, option, postures = follow(phase, sequences[:, -1], here)
        else:
            parent, option, postures = _extensions(task, last, here)
        moves = estimate(postures - last[parent])
        ahead = np.maximum(
            remaining[phase][option], _to_fixed(estimate, postures, options[phase + 1 :])
        )
        before = costs[parent] + ahead
        kept = _best(before + moves, option, 2 * count)
        if blocked is not None and len(kept) > 1 and not along_path:
            moves[kept[blocked(phase, sequences[parent[kept], -1], postures[kept])]] *= _BLOCKED
        kept = kept[_best((before + moves)[kept], option[kept], count)]
        sequences = np.concatenate([sequences[parent[kept]], postures[kept, None]], axis=1)
        costs = costs[parent[kept]] + moves[kept]
    return sequences


def _costs_to_go(estimate: Estimator, options: list[Options]) -> list[Array]:
    """[option, 2] for each phase: the least that the later phases cost, if no turn is forced."""
    remaining = [np.zeros((len(options[-1].postures), 2))]
    for here, there in zip(options[-2::-1], options[:0:-1], strict=True):
        moves = wrapped(there.postures - here.postures[:, None], here.turning | there.turning)
        remaining.append((estimate(moves) + remaining[-1]).min(axis=1))
    return remaining[::-1]


def _to_fixed(estimate: Estimator, postures: Array, later: list[Options]) -> Array | float:
    """[row, 2]: the cost of going straight to the next waypoint that leaves no choice of posture.

    This is what tells a turn that will have to be unwound from one that will not.
    """
    for options in later:
        if len(options.postures) == 1 and not options.either_way.any():
            return estimate(wrapped(options.postures - postures, options.turning))
    return 0.0


def _extensions(
    task: Task, last: Array, options: Options
) -> tuple[NDArray[np.intp], NDArray[np.intp], Array]:
    """The ways on from rows of postures: for each its row, its option and the turned posture.

    Each option is turned the nearest way, and with one or two joints the other way round.
    """
    nearest = nearest_turn(task, options.postures, last[:, None], options.turning)
    other_way = np.where(nearest > last[:, None], -TURN, TURN)
    single = np.eye(len(task.start))[options.either_way]
    first, second = np.triu_indices(len(single), 1)
    choices = np.vstack([np.zeros(len(task.start)), single, single[first] + single[second]])
    postures = nearest[:, :, None] + other_way[:, :, None] * choices
    outside = (postures < task.limits.lower) | (postures > task.limits.upper)
    parent, option, _ = inside = np.nonzero(~(outside & (choices > 0)).any(axis=3))
    return parent, option, postures[inside]


def _best(costs: Array, option: NDArray[np.intp], count: int) -> NDArray[np.intp]:
    """Rows of costs [row, 2], alternately the least by each measure, and few per option."""
    most = max(_PER_POSTURE, -(-count // len(np.unique(option))))
    order = costs.argsort(axis=0, kind="stable").ravel()
    order = order[np.sort(np.unique(order, return_index=True)[1])]
    by_option = option[order].argsort(kind="stable")
    grouped = option[order][by_option]
    rank = np.empty(len(order), int)
    rank[by_option] = np.arange(len(order)) - np.searchsorted(grouped, grouped)
    return np.asarray(order[rank < most][:count])

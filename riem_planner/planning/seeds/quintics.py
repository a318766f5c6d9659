"""First guesses: quintics through a branch's postures."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from riem_planner.arrays import Array
from riem_planner.budget import off_the_clock
from riem_planner.curves.spline import Spline
from riem_planner.solver.problem import Problem
from riem_planner.solver.program import Program, cost_of
from riem_planner.solver.unknowns import Unknowns

_QUINTIC_PEAKS = np.array([1.875, 5.7735, 60.0])
"""Of the velocity, acceleration and jerk of a unit move from rest to rest in unit time."""
SHORTEST_PHASE = 0.02
"""In seconds. No first guess is quicker from one posture to the next."""
_SLOWER = 1.4
_MANY_POINTS = 10
"""More waypoints than this may well be samples of a smooth curve."""


def quintics(problem: Problem, postures: Array, speeds: Array, grid: Array) -> Spline:
    """A first guess of the motion, slow enough for the limits if the duration is free.

    Args:
        postures: [waypoint, joint]: the postures to pass.
        speeds: [joint]: brisk speeds, from which the phases get their shares of the time.
        grid: where each phase is divided into segments, from 0 to 1.
    """
    if problem.duration is not None and len(postures) == 2:
        return _through(problem, postures, np.array([problem.duration]), grid)
    phases = move_times(problem, postures, speeds)
    shapes = [(partial(_halting, problem, postures, phases / phases.sum(), grid), phases.sum())]
    curve = problem.objective.jerk is not None or len(postures) > _MANY_POINTS
    # A flowing motion gives no time to a step that stands still, and the solver cannot add any.
    stands = any(span.seconds < SHORTEST_PHASE for span in problem.spans)
    if len(postures) > 2 and curve and not stands:
        travel = abs(np.diff(postures, axis=0)).sum(axis=0)
        in_one_go = move_times(problem, np.array([0 * travel, travel]), speeds)[0]
        shapes.append((partial(_flowing, problem, postures, speeds, grid), in_one_go))
    if problem.duration is not None:
        seeds = [shape(problem.duration) for shape, _ in shapes]
    elif len(postures) == 2 and problem.rests:
        brisk = _through(problem, postures, phases, grid)  # from rest to rest, its path stays
        return slowed(problem, brisk.retimed, brisk.duration)
    else:
        seeds = [slowed(problem, shape, float(least)) for shape, least in shapes]
    return seeds[0] if len(seeds) == 1 else min(seeds, key=partial(cost_of, problem))


def _halting(problem: Problem, postures: Array, shares: Array, grid: Array, total: float) -> Spline:
    """A motion that slows down at each via point, and gives each phase its share of the time."""
    return _through(problem, postures, shares * total, grid)


def _flowing(problem: Problem, postures: Array, speeds: Array, grid: Array, total: float) -> Spline:
    """For via points that trace a curve: along it, one quintic from the start to the goal.

    From a seed that slows down at each of many points, the solver would hardly get going.
    """
    along = np.r_[0, np.cumsum(np.linalg.norm(np.diff(postures, axis=0) / speeds, axis=1) + 1e-9)]
    ends = np.zeros((2, 1, 3))
    ends[1, 0, 0] = along[-1]
    rates = np.linalg.norm(np.nan_to_num(problem.waypoints[[0, -1], :, 1]) / speeds, axis=1)
    ends[:, 0, 1] = np.minimum(rates, 1.5 * along[-1] / total)
    law, low, high = Spline(np.array([0, total]), ends, np.arange(2)), 0 * along, 0 * along + total
    for _ in range(45):  # bisection, to the last digits: jerk would show any error in these times
        middle = (low + high) / 2
        late = law(middle)[:, 0] > along
        low, high = np.where(late, low, middle), np.where(late, middle, high)
    low[[0, -1]] = 0, total
    return _through(problem, postures, np.diff(low), grid, smooth=True)


def move_times(problem: Problem, points: Array, speeds: Array) -> Array:
    """[move]: for each move from one of the points to the next, a time on the short side."""
    limits, distances = problem.limits, abs(points[1:] - points[:-1])
    times = np.maximum((distances / speeds).max(axis=1), SHORTEST_PHASE)
    if limits is not None and np.minimum(limits.acceleration, limits.jerk).min() < np.inf:
        for order, limit in enumerate((limits.acceleration, limits.jerk), 2):
            needed = (_QUINTIC_PEAKS[order - 1] * distances / limit) ** (1 / order)
            times = np.maximum(times, needed.max(axis=1) / _SLOWER)
    return np.asarray(np.maximum(times, 0.3 * np.sqrt(times * (times.sum() / len(times)))))


def slowed(problem: Problem, make: Callable[[float], Spline], least: float) -> Spline:
    """The best of the motions `make(x)`, where a larger x gives a slower motion.

    x grows from `least` until the motion keeps the limits and its cost stops falling, or until
    slowing down no longer helps it to keep them.
    """
    best, chosen, misses = (np.inf, np.inf), make(least), 0
    problem = replace(problem, goals={}) if problem.goals else problem  # slowing changes no posture
    program = Program(problem, chosen)
    unknowns = program.unknowns
    for step in range(30):
        seed = chosen
        if step:
            unknowns = Unknowns(problem, seed := make(least * _SLOWER**step))
            if problem.terms.owners or not unknowns.has_grid_of(program.unknowns):
                program = Program(problem, seed)
        cost, constraints, _ = program.evaluate(unknowns.initial)
        excess = constraints.max(initial=0.0)
        if excess < 0.9 * best[0] or (not excess and cost < best[1]):
            best, chosen, misses = (excess, cost), seed, 0
        elif (misses := misses + 1) > (best[0] > 0):
            break
    return chosen


def _through(
    problem: Problem, postures: Array, phases: Array, grid: Array, smooth: bool = False
) -> Spline:
    """At the via points, the rates of least jerk if `smooth`, or else ones that never overshoot."""
    stops = np.zeros(len(postures))
    np.cumsum(phases, out=stops[1:])
    stops[-1] = problem.duration or stops[-1]
    knots = np.zeros((*postures.shape, 3))
    knots[..., 0] = postures
    if smooth:
        with off_the_clock():
            from scipy.interpolate import make_interp_spline  # slow to import, and seldom needed
        ends = [
            [(order, np.nan_to_num(end[:, order])) for order in (1, 2)]
            for end in problem.waypoints[[0, -1]]
        ]
        curve = make_interp_spline(stops, postures, k=5, bc_type=ends)
        knots[..., 1], knots[..., 2] = curve(stops, 1), curve(stops, 2)
    elif len(postures) > 2:
        slopes = np.diff(postures, axis=0) / phases[:, None]
        before, after = slopes[:-1], slopes[1:]
        agree = before * after > 0
        knots[1:-1, :, 1] = np.where(
            agree, 2 * before * after / np.where(agree, before + after, 1), 0
        )
    knots = np.where(np.isnan(problem.waypoints), knots, problem.waypoints)
    return Spline(stops, knots, np.arange(len(postures))).divided(grid)

"""Refining a solution's grid until its cost has converged and its limits are verified.

Each round halves some segments and solves again. What that gains measures the error of the coarser
grid, segment by segment, and so tells where to halve next. Grids are compared under a barrier of
twice their allowed error, since Newton's steps jam when they start closer to the limits. Only
the last grid is solved to the end.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from riem_planner.arrays import Array
from riem_planner.curves.spline import Spline
from riem_planner.errors import PlannerError
from riem_planner.planning.watch import Watch
from riem_planner.solver import weak_form
from riem_planner.solver.interior_point import Schedule
from riem_planner.solver.kernel.lanes import LANES
from riem_planner.solver.problem import SMOOTHING, Problem
from riem_planner.solver.screening import tightened, with_broken_limits, without_far_limits
from riem_planner.solver.weak_form import Solution
from riem_planner.task import Task
from riem_planner.verification.verdict import Verdict, verify
from riem_planner.worlds import Worlds


class Accuracy(NamedTuple):
    """Fractions of J: for the grid's error, the last barrier, and Newton's decrement."""

    grid: float
    barrier: float
    decrement: float
    remainder: float
    """The share of a halving's gain that is taken to remain, with limits in force."""


FIXED_TIME = Accuracy(3e-4, 1.5e-5, 3e-7, 1 / 3)
"""Bernstein points close in on a curve with the square of the segments' length."""
FREE_TIME = Accuracy(1e-3, 5e-5, 1e-6, 1.0)
"""Switches of the limits make further digits costly, and a duration has no use for them."""
AMONG_OBSTACLES = Accuracy(1e-2, 2e-4, 3e-4, 1.0)
"""Distances have kinks, and the barrier's stand-off costs about as much."""
_SMOOTH_REMAINDER = 1 / 16
"""The same for a gentle motion that never needed limits, where it tends to 1/255."""
_ITERATIONS = 300
_RETURN_BARRIER = 1e-3
_LEAST_LIMITED_SEGMENTS = 8
_SHARP = 1e-9
_UNRESOLVED = 0.3
"""With an error above this share of J, a motion is no optimum in any useful sense."""
_ROUNDS = 16
_MOST_SEGMENTS = 512
"""Per phase."""
_SHORTEST_SEGMENT = 2.0**-11
"""As a share of its phase. The Newton matrix's condition grows with the third power of it."""


@dataclass(frozen=True)
class Result:
    """A solution on its last grid. `error` estimates J's distance from the continuous optimum."""

    solution: Solution
    verdict: Verdict
    error: float
    drift: float = 0.0
    """How far the motion has changed since the grid was refined; see warm_start."""

    @property
    def usable(self) -> bool:
        settled = self.solution.converged and self.error < _UNRESOLVED * self.solution.solver.size
        return settled and self.verdict.safe


def accuracy(problem: Problem) -> Accuracy:
    if problem.clearance is not None:
        return AMONG_OBSTACLES
    return FREE_TIME if problem.duration is None else FIXED_TIME


def solve_first(
    problem: Problem,
    seed: Spline,
    watch: Watch,
    iterations: int = _ITERATIONS,
    barrier: float = 1e-2,
) -> Solution:
    """Solve on the seed's own grid, or a finer one if limits in reserve turn out to matter."""
    watch.stage = "solving"
    grid, final = accuracy(problem)[:2]
    final, decrement = (final, 0.1 * grid) if problem.clearance else (2 * grid, 0.3 * grid)
    schedule = Schedule(max(barrier, final), final, decrement, iterations)
    solution = weak_form.solve(problem, seed, schedule, watch)
    if (problem.objective.custom or problem.objective.terminal) and not np.isfinite(solution.cost):
        raise PlannerError(
            "the cost function is NaN or infinite on the first guess of the motion. It has to be "
            "finite for all positions, velocities and torques."
        )
    schedule = replace(schedule, barrier=max(_RETURN_BARRIER, final))
    while solution.converged and (tighter := with_broken_limits(solution.program)):
        seed = solution.spline
        while len(seed.lengths) < _LEAST_LIMITED_SEGMENTS:
            seed = seed.split(np.ones(len(seed.lengths), bool))
        solution = weak_form.solve(tighter, seed, schedule, watch)
    return _unhindered(solution, schedule, watch)


def _unhindered(solution: Solution, schedule: Schedule, watch: Watch) -> Solution:
    """The smoothing term is sized on a seed, and would hold back an optimum that is far brisker."""
    while solution.converged and (problem := solution.program.problem).smoothing is not None:
        excess = solution.program.smoothing_cost() / (SMOOTHING * solution.solver.size)
        if excess < 10:
            break
        problem = replace(problem, smoothing=problem.smoothing / excess)
        brisker = weak_form.solve(problem, solution.spline, schedule, watch)
        if not brisker.converged:
            break
        solution = brisker
    return solution


def refine(task: Task, solution: Solution, worlds: Worlds | None, watch: Watch) -> Result:
    """Improve a solution until it is accurate and safe, or until no more can be done."""
    problem = solution.program.problem
    grid, final, decrement, remainder = accuracy(problem)
    steps = (
        (10 * final, final, decrement) if problem.clearance else (6 * grid, 2 * grid, 0.3 * grid)
    )
    # Past a limit in reserve, a swing can wander for hundreds of iterations that are then lost.
    schedule = Schedule(*steps, _ITERATIONS, solution.solver.least_cost, with_broken_limits)
    errors, error = np.full(len(solution.costs), np.inf), np.inf
    unlimited, problem = problem.limits is None, without_far_limits(solution.program)
    for _ in range(_ROUNDS if solution.converged else 0):
        allowed, possible = grid * solution.solver.size, _can_split(solution)
        if error <= allowed or not (marked := _largest(errors, allowed) & possible).any():
            finished = _finished(solution, watch)
            watch.stage = "verifying"
            verdict = verify(task, finished.spline, worlds, watch)
            if verdict.breach is None or not (marked := verdict.unsafe & possible).any():
                return Result(finished, verdict, error)
            problem = tightened(problem, verdict.margins) or problem
        marked = _fill_lanes(marked, errors, possible)
        watch.stage = "refining"
        seed = solution.spline.split(marked)
        finer = weak_form.solve(problem, seed, schedule, watch)
        while tighter := with_broken_limits(finer.program):
            finer = weak_form.solve(tighter, seed, schedule, watch)
        if not finer.converged:
            break
        problem = finer.program.problem
        parents = np.repeat(np.arange(len(marked)), 1 + marked)
        quadrature = abs(np.bincount(parents, finer.seed.costs) - solution.costs)
        gains = abs(np.bincount(parents, finer.gains())) + quadrature
        left = _SMOOTH_REMAINDER if unlimited and problem.limits is None else remainder
        gain = abs(solution.cost - finer.cost) + quadrature.sum() + finer.solver.decrement / 2
        error = float(left * gain + errors[~marked].sum())
        errors = np.where(marked, left * gains * 0.25, errors)[parents]
        solution = finer
    solution = _finished(solution, watch)
    return Result(solution, verify(task, solution.spline, worlds, watch), error)


def _finished(solution: Solution, watch: Watch) -> Solution:
    """Carried on to the last barrier, which among obstacles it has already."""
    problem = solution.program.problem
    if problem.clearance or not solution.converged:
        return solution
    _, barrier, decrement, _ = accuracy(problem)
    schedule = Schedule(barrier, barrier, decrement, _ITERATIONS, abandon=with_broken_limits)
    solution = weak_form.resume(solution, schedule, watch)
    if solution.converged and problem.objective.swinging:
        # Its H is a small difference of large terms, so its costates need more digits.
        solution = weak_form.resume(solution, Schedule(barrier, barrier, _SHARP, 5), watch)
        return solution if solution.converged else weak_form.resume(solution, schedule, watch)
    return solution


def _largest(errors: Array, allowed: float) -> NDArray[np.bool_]:
    """The segments to split so that the others hold little of the error."""
    if np.isinf(errors[0]):
        return np.ones(len(errors), bool)
    order = errors.argsort()
    marked = np.empty(len(errors), bool)
    marked[order] = errors[order].cumsum() > max(0.25 * allowed, 0.1 * errors.sum())
    marked[order[-1]] = True
    return marked


def _can_split(solution: Solution) -> NDArray[np.bool_]:
    layout = solution.program.unknowns.layout
    room = len(layout.phase) < _MOST_SEGMENTS * (len(layout.time_known) - 1)
    return np.asarray(layout.fraction > (_SHORTEST_SEGMENT if room else 1.0))


def _fill_lanes(
    marked: NDArray[np.bool_], errors: Array, possible: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Also split the next worst segments, where the kernel would otherwise run empty lanes."""
    if spare := -(len(marked) + int(marked.sum())) % LANES:
        others = np.flatnonzero(possible & ~marked)
        marked[others[np.argsort(-errors[others], kind="stable")[:spare]]] = True
    return marked

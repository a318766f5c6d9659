"""Refining a solution's grid until its cost has converged and its limits are verified.

Each round halves some segments and solves again. What that gains measures the error of the coarser
grid, segment by segment, and so tells where to halve next. Grids are compared under a barrier of
twice their allowed error, since Newton's steps jam when they start closer to the limits. Only
the last grid is solved to the end.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from riem_planner.arrays import Array, Mask
from riem_planner.curves.spline import Spline
from riem_planner.errors import PlannerError
from riem_planner.planning import effort, splitting
from riem_planner.planning.passive.resolving import solve_resolved, unresolved
from riem_planner.planning.watch import Watch
from riem_planner.solver import weak_form
from riem_planner.solver.cushions import Cushion
from riem_planner.solver.inheritance import inherited
from riem_planner.solver.interior_point import Schedule
from riem_planner.solver.problem import SMOOTHING, Problem
from riem_planner.solver.program import Program, formula_overshoots
from riem_planner.solver.rows import SAMPLED
from riem_planner.solver.screening import tightened, with_broken_limits, without_far_limits
from riem_planner.solver.settings import Accuracy
from riem_planner.solver.weak_form import Heir, Solution
from riem_planner.task import Task
from riem_planner.verification.verdict import Verdict, verify
from riem_planner.worlds import Worlds

_NEGLIGIBLE = 0.05
"""The share of the accepted error by which a solve's cost may drift, and still count as level."""
_USUAL_FINISH = 15
"""About how many steps it takes to carry a solution on to the last barrier."""
_WELL_AHEAD = 0.005
"""A solve that gave up is taken up again if it had gained this share of the cost."""
_ROUGH = 0.01
"""Once this error is accepted, a sample of the segments will do for a first estimate of it."""


@dataclass(frozen=True)
class Result:
    """A solution on its last grid, with the verifier's verdict on it."""

    solution: Solution
    verdict: Verdict
    error: float
    """An estimate of how far its cost is from that of the continuous optimum."""
    drift: float = 0.0
    """How far the motion has changed since the grid was refined; see warm_start."""

    @property
    def usable(self) -> bool:
        """Whether it is safe, and close enough to an optimum to count as one."""
        solution = self.solution
        most = solution.program.problem.settings.useless_error * solution.solver.size
        return solution.converged and self.error < most and self.verdict.safe


def accuracy(problem: Problem) -> Accuracy:
    """The tolerances for this kind of problem."""
    settings = problem.settings
    if problem.clearance is not None:
        return settings.among_obstacles
    return settings.free_time if problem.duration is None else settings.fixed_time


def solve_first(
    problem: Problem,
    seed: Spline,
    watch: Watch,
    iterations: int | None = None,
    barrier: float | None = None,
    miss: float = 0.0,
) -> Solution:
    """Solve on the seed's own grid, or a finer one if limits in reserve turn out to matter.

    `iterations` and the first `barrier` default to those of the problem's settings. `miss` is as
    in `Schedule`, and `refine` mends it.
    """
    watch.stage, settings = "solving", problem.settings
    schedule = _comparing(problem)
    if problem.clearance:
        schedule = replace(schedule, tolerance=0.1 * accuracy(problem).grid)
    first = max(barrier or settings.first_barrier, schedule.final_barrier)
    iterations = iterations or settings.iterations
    schedule = replace(schedule, barrier=first, iterations=iterations, miss=miss)
    if problem.robot.has_passive:
        solution = solve_resolved(problem, seed, schedule, partial(_solve, watch=watch))
    else:
        solution = _solve(problem, seed, schedule, watch)
    if (problem.objective.custom or problem.objective.terminal) and not np.isfinite(solution.cost):
        raise PlannerError(
            "the cost function is NaN or infinite on the first guess of the motion. It has to be "
            "finite for all positions, velocities and torques."
        )
    if problem.duration is None and solution.spline.duration < settings.shortest_duration:
        problem = replace(problem, duration=settings.shortest_duration)
        return solve_first(problem, seed.retimed(settings.shortest_duration), watch)
    schedule = replace(schedule, barrier=max(settings.return_barrier, schedule.final_barrier))
    while solution.converged and (tighter := with_broken_limits(solution.program)):
        seed, heir = solution.spline, _heir(solution, np.zeros(len(solution.costs), bool))
        while len(seed.lengths) < settings.least_limited_segments:
            seed, heir = seed.split(np.ones(len(seed.lengths), bool)), None
        solution = _solve(tighter, seed, schedule, watch, heir)
    return _unhindered(solution, schedule, watch)


def _heir(solution: Solution, marked: Mask) -> Heir | None:
    """Hands a solution's multipliers to a solve in which the `marked` segments are halved."""
    program = solution.program
    if not len(program.source) or program.passive:
        return None
    return partial(inherited, solution.solver.duals, program, marked)


def _comparing(problem: Problem) -> Schedule:
    """The schedule of a solve that is just accurate enough to compare grids by."""
    wanted, iterations = accuracy(problem), problem.settings.iterations
    if problem.clearance:
        return Schedule(wanted.barrier, wanted.barrier, wanted.decrement, iterations)
    return Schedule(6 * wanted.grid, 2 * wanted.grid, 0.3 * wanted.grid, iterations)


def _unhindered(solution: Solution, schedule: Schedule, watch: Watch) -> Solution:
    """Solve again with less smoothing, while that term is over ten times its intended share.

    It was sized on the seed, and would hold back an optimum that is far brisker.
    """
    while solution.converged and (problem := solution.program.problem).smoothing is not None:
        excess = solution.program.smoothing_cost() / (SMOOTHING * solution.solver.size)
        if excess < 10:
            break
        problem = replace(problem, smoothing=problem.smoothing / excess)
        brisker = _solve(problem, solution.spline, schedule, watch)
        if not brisker.converged:
            break
        solution = brisker
    return solution


def refine(task: Task, solution: Solution, worlds: Worlds | None, watch: Watch) -> Result:
    """Improve a solution until it is accurate and safe, or until no more can be done."""
    problem = solution.program.problem
    settings, unlimited = problem.settings, problem.limits is None
    # Past a limit in reserve, a swing can wander for hundreds of iterations that are then lost.
    schedule = replace(
        _comparing(problem), least_cost=solution.solver.least_cost, abandon=with_broken_limits
    )
    errors, error = np.full(len(solution.costs), np.inf), np.inf
    problem = without_far_limits(solution.program)
    for _ in range(settings.rounds if solution.converged else 0):
        accepted = effort.accepted_error(watch, settings)
        allowed = max(accuracy(problem).grid, accepted) * solution.solver.size
        marked = np.zeros(len(errors), bool)
        if error > allowed:
            possible = splitting.can_halve(problem, solution.spline)
            if error < np.inf:  # the first round is needed for an estimate, whatever its noise
                shortest = splitting.shortest_length(problem, solution.spline)
                possible &= solution.spline.lengths > 2 * shortest
            marked = splitting.worst_segments(errors, allowed) & possible
            if error == np.inf and accepted > _ROUGH:
                marked &= splitting.sample(len(marked))
        if not marked.any():
            finished = _finished(solution, watch)
            watch.stage = "verifying"
            verdict = verify(task, finished.spline, worlds, watch)
            if verdict.breach is None:
                return Result(finished, verdict, error + _price_of_cushion(finished))
            possible = splitting.can_halve(problem, solution.spline)
            if not (marked := verdict.unsafe & possible).any():
                return Result(finished, verdict, error + _price_of_cushion(finished))
            problem = tightened(problem, verdict.margins) or problem
            if accepted and _is_sampled(problem):
                problem = _cushioned(task, problem, solution.spline, accepted)
        if problem.robot.has_passive:
            marked |= unresolved(solution) & possible
        marked = splitting.rounded_up(marked, errors, possible)
        watch.stage = "refining"
        seed, heir = solution.spline.split(marked), _heir(solution, marked)
        finer = _solve(problem, seed, schedule, watch, heir)
        while tighter := with_broken_limits(finer.program):
            finer = _solve(tighter, seed, schedule, watch, heir)
        finer = _carried_on(solution, finer, schedule, watch)
        if not finer.converged and problem.cushion is not None:  # it may leave no room
            bare = replace(problem, cushion=None, duration=solution.program.problem.duration)
            finer = _solve(bare, seed, schedule, watch)
        if not finer.converged:
            break
        problem = finer.program.problem
        smooth = unlimited and problem.limits is None
        remainder = settings.smooth_remainder if smooth else accuracy(problem).remainder
        first_round = error == np.inf
        error, errors = _estimate_errors(solution, finer, marked, errors, remainder)
        feasible = solution.solver.violation <= settings.newton.feasible
        factor = _coarser_by(finer, remainder) if first_round and feasible else np.inf
        if factor < np.inf and factor * error <= allowed:  # the first grid was fine enough
            error, errors = factor * error, factor * _joined(errors, marked)
        else:
            solution = finer
    solution = _finished(solution, watch)
    return Result(
        solution, verify(task, solution.spline, worlds, watch), error + _price_of_cushion(solution)
    )


def _coarser_by(finer: Solution, remainder: float) -> float:
    """The first grid's error as a multiple of the halved one's; infinite if it is not to be kept.

    Going back to it halves the work of finishing, of verifying and of each replan. A given duration
    keeps the finer grid, for the sake of the costates.
    """
    problem = finer.program.problem
    if problem.clearance:  # its curve is the same, and has been proven clear
        return np.inf if finer.has_moved else 1.0
    if problem.duration is not None or problem.robot.has_passive:
        return np.inf
    return 1 + 1 / remainder


def _solve(
    problem: Problem, seed: Spline, schedule: Schedule, watch: Watch, heir: Heir | None = None
) -> Solution:
    """`weak_form.solve`, with its work counted."""
    if problem.cushion is not None and problem.duration is not None:
        seed = seed.retimed(problem.duration)
    return weak_form.solve(problem, seed, _metered(schedule, watch), watch, heir)


def _resume(solution: Solution, schedule: Schedule, watch: Watch) -> Solution:
    """`weak_form.resume`, with its work counted."""
    return weak_form.resume(solution, _metered(schedule, watch), watch)


def _metered(schedule: Schedule, watch: Watch) -> Schedule:
    """The schedule of a solve whose steps count as work, and which settles for less as it grows."""

    def spend(program: Program) -> float:
        watch.work += program.work_per_step
        return _NEGLIGIBLE * effort.accepted_error(watch, program.problem.settings)

    return replace(schedule, spend=spend)


def _is_sampled(problem: Problem) -> bool:
    """Whether it has limits that the solver sees only at the nodes, and may overshoot between."""
    return bool(np.isin(problem.rows.kind, SAMPLED).any())


def _cushioned(task: Task, problem: Problem, spline: Spline, price: float) -> Problem:
    """The problem with margins against the overshoots of its formulas on this spline.

    Keeping a share further from a limit for a share of the time is taken to cost their product.
    The margins are cut down until that is within `price`, which is a share of the cost.
    A duration that was taken from the default motion grows by that much, since that motion may run
    along the limit all the way.
    """
    settings = problem.settings
    margins = settings.cushion_factor * formula_overshoots(problem, spline)
    margins += settings.even_cushion * price
    margins *= min(price / np.average(margins, weights=spline.lengths), 1.0)
    before = 0.0 if problem.cushion is None else problem.cushion.on(spline)
    margins = np.maximum(margins, before).clip(max=settings.most_cushion)
    if (duration := problem.duration) is not None and task.duration is None and not problem.spans:
        duration *= 1 + float(np.average(margins - before, weights=spline.lengths))
    return replace(problem, cushion=Cushion.of(spline, margins), duration=duration)


def _price_of_cushion(solution: Solution) -> float:
    """What the margins of `_cushioned` add to the cost, by the multipliers of their rows."""
    program, cushion = solution.program, solution.program.problem.cushion
    if cushion is None:
        return 0.0
    sampled = np.isin(program.problem.rows.kind[program.source], SAMPLED)
    margins = sampled * cushion.on(solution.spline)[program.segment]
    return float(solution.solver.z[program.of_rows] @ margins)


def _estimate_errors(
    coarse: Solution, finer: Solution, marked: Mask, errors: Array, remainder: float
) -> tuple[float, Array]:
    """The error of the finer solution's cost, in all and for each of its segments.

    `marked` are the coarse segments that were halved, and `errors` those of all coarse segments.
    `remainder` is the error that is left, as a share of what halving gained.
    """
    quadrature = abs(_joined(finer.seed.costs, marked) - coarse.costs)
    gains = abs(_joined(finer.gains(), marked)) + quadrature
    gain = abs(coarse.cost - finer.cost) + quadrature.sum() + finer.solver.decrement / 2
    # Segments that have never been halved would gain as much as those that now are.
    errors = np.where(np.isinf(errors), gain / marked.sum(), errors)
    error = float(remainder * gain + errors[~marked].sum())
    return error, np.where(marked, remainder * gains * 0.25, errors).repeat(1 + marked)


def _joined(values: Array, marked: Mask) -> Array:
    """Values on a grid whose `marked` segments were halved, summed for each segment as it was."""
    return np.asarray(np.bincount(np.arange(len(marked)).repeat(1 + marked), values), float)


def _finished(solution: Solution, watch: Watch) -> Solution:
    """The solution, carried on to the last barrier if that is within reach.

    Among obstacles it is there already. Otherwise the barrier that remains counts in its error.
    """
    problem, settings = solution.program.problem, solution.program.problem.settings
    wanted = accuracy(problem)
    work = _USUAL_FINISH * solution.program.work_per_step
    good_enough = effort.accepted_error(watch, settings, work) > _comparing(problem).final_barrier
    if problem.clearance or not solution.converged or good_enough:
        return solution
    affordable = int(watch.easy_work / solution.program.work_per_step)
    steps = min(max(affordable, settings.finishing_iterations), settings.iterations)
    schedule = Schedule(
        wanted.barrier, wanted.barrier, wanted.decrement, steps, abandon=with_broken_limits
    )
    finished = _resume(solution, schedule, watch)
    if finished.converged and problem.objective.swinging:
        sharper = Schedule(wanted.barrier, wanted.barrier, settings.swing_decrement, 5)
        finished = _resume(finished, sharper, watch)
        if not finished.converged:
            finished = _resume(finished, schedule, watch)
    if finished.converged or with_broken_limits(finished.program):
        return finished
    again = _carried_on(solution, finished, _comparing(problem), watch)
    return (
        again if again.converged else _solve(problem, solution.spline, _comparing(problem), watch)
    )


def _carried_on(before: Solution, after: Solution, schedule: Schedule, watch: Watch) -> Solution:
    """`after`, solved afresh from where it gave up, if it had got well ahead of `before`."""
    gain = (before.cost - after.cost) / before.solver.size
    if after.converged or gain < _WELL_AHEAD or not after.is_nearly_feasible:
        return after
    return _solve(after.program.problem, after.spline, schedule, watch)

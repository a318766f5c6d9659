"""Replanning from an earlier plan, after the goal or the state has moved a little.

The rest of the earlier motion, bent to the new ends, is solved on its own grid from its own
multipliers, and verified in full. Anything else falls back on a search from scratch.
"""

import math
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from riem_planner.arrays import Array
from riem_planner.curves.spline import Spline
from riem_planner.model.limits import Limits
from riem_planner.planning.refinement import Result, accuracy
from riem_planner.planning.watch import Watch
from riem_planner.solver import weak_form
from riem_planner.solver.interior_point import Duals, Schedule
from riem_planner.solver.problem import Problem
from riem_planner.solver.program import cost_of
from riem_planner.task import Task
from riem_planner.verification.verdict import verify
from riem_planner.worlds import Worlds

MOST_DRIFT = 0.2
"""How far the motion may change in all, by `_distance`, before the grid is made anew."""
_ITERATIONS = 25
_BARRIER_SHARE = 4e-3
"""The most weight of the clearance barrier, as a share of the cost. More delays the arrival."""
_DECREMENT = 5e-4
"""A looser tolerance than this would let errors add up over many replans."""
_LEAST_SEGMENTS = 4
_GRID = np.linspace(0, 1, 64)
_UNITS = np.array([1.0, 0.1])
"""A difference in velocity counts as one in position by these seconds."""


@dataclass(frozen=True)
class Memory:
    """What a plan keeps of its solve.

    Attributes:
        error: the grid's share of the cost, estimated when the grid was made.
        drift: how far the motion has changed since then.
        size: of the cost.
    """

    problem: Problem
    spline: Spline
    duals: Duals
    error: float
    drift: float
    size: float

    @classmethod
    def of(cls, result: Result, problem: Problem) -> "Memory":
        """Of a result, and the problem as it was before the result was tidied."""
        solution, solver = result.solution, result.solution.solver
        error = result.error / solver.size
        return cls(problem, solution.spline, solver.duals, error, result.drift, solver.size)

    def waypoints_for(self, task: Task) -> Array | None:
        """[phase, joint]: where the earlier motion's last phases ended; None if it had too few."""
        count, stops = len(task.phases), self.spline.waypoints
        return self.spline.knots[stops[-count:], :, 0] if count < len(stops) else None


def replan(
    task: Task,
    problem: Problem,
    postures: Array,
    worlds: Worlds | None,
    memory: Memory,
    watch: Watch,
) -> Result | None:
    """The verified optimum next to the earlier one; None if it needs a search from scratch."""
    earlier = memory.problem
    if not _same_cost(problem, earlier) or (
        earlier.clearance and not (worlds and worlds.pair_count)
    ):
        return None
    rest = _remainder(memory.spline, problem, len(postures))
    seed = _bent(rest.retimed(problem.duration) if problem.duration else rest, problem, postures)
    if not memory.drift + _distance(rest, seed) <= MOST_DRIFT:
        return None
    if _fingerprint(problem.limits) != _fingerprint(earlier.reserve or earlier.limits):
        return None  # other limits need another grid
    problem = replace(
        problem, limits=earlier.limits, reserve=earlier.reserve, smoothing=earlier.smoothing
    )
    if problem.rows.recipe != earlier.rows.recipe:
        return None
    if earlier.clearance is not None and worlds is not None:
        share = min(earlier.clearance.weight / memory.size, _BARRIER_SHARE)
        weight = share * abs(cost_of(problem, seed)) + 1e-14
        problem = replace(
            problem, clearance=replace(earlier.clearance, worlds=worlds, weight=weight)
        )
        if not problem.clearance or not problem.clearance.keeps(seed, watch):
            return None
    watch.stage = "solving"
    wanted = accuracy(problem)
    tolerance = min(wanted.decrement, _DECREMENT)
    schedule = Schedule(wanted.barrier, wanted.barrier, tolerance, _ITERATIONS)
    solution = weak_form.solve(problem, seed, schedule, watch, memory.duals)
    drift = memory.drift + _distance(rest, solution.spline)
    if not (solution.converged and drift <= MOST_DRIFT):
        return None
    watch.stage = "verifying"
    verdict = verify(task, solution.spline, worlds, watch)
    result = Result(solution, verdict, memory.error * solution.solver.size, drift)
    return result if result.usable else None


def _fingerprint(limits: Limits | None) -> list[bytes]:
    return [values.tobytes() for values in vars(limits).values()] if limits else []


def _same_cost(problem: Problem, earlier: Problem) -> bool:
    """The same terms, and the duration fixed in both or in neither. Weights may differ."""
    new, old = ([type(cost) for cost in one.objective.costs] for one in (problem, earlier))
    if (problem.objective.terminal is None) != (earlier.objective.terminal is None):
        return False
    return Counter(new) == Counter(old) and (problem.duration is None) == (earlier.duration is None)


def _remainder(spline: Spline, problem: Problem, waypoints: int) -> Spline:
    """From the state nearest to the new start, in the phase that leaves this many waypoints."""
    first, second = spline.waypoints[-waypoints:][:2]
    start, (low, high) = problem.waypoints[0, :, :2], spline.times[[first, second]]
    if (spline.knots[first, :, :2] != start).any():
        for _ in range(2):
            times = low + (high - low) * _GRID
            gaps = ((spline.states(times, 2) - start) * _UNITS).reshape(len(times), -1)
            best = int(np.einsum("ij,ij->i", gaps, gaps).argmin())
            low, high = times[max(best - 1, 0)], times[min(best + 1, len(times) - 1)]
        low = min(times[best], 0.95 * spline.times[second] + 0.05 * spline.times[first])
    if low > 0:
        kept = spline.times[1:] - 0.3 * spline.lengths > low
        kept[second - 1] = True
        times = np.concatenate([[low], spline.times[1:][kept]])
        stops = spline.waypoints[-waypoints:] - (len(spline.times) - len(times))
        stops[0] = 0
        spline = Spline(times - low, spline.states(times), stops)
    while spline.waypoints[1] < _LEAST_SEGMENTS:
        spline = spline.split(np.arange(len(spline.lengths)) < spline.waypoints[1])
    return spline


def _bent(spline: Spline, problem: Problem, postures: Array) -> Spline:
    """The spline plus the quintics that take it through the new waypoints."""
    stops = spline.waypoints
    misses = np.where(np.isnan(problem.waypoints), 0.0, problem.waypoints - spline.knots[stops])
    for index in problem.goals:
        misses[index, :, 0] = postures[index] - spline.knots[stops[index], :, 0]
    correction = Spline(spline.times[stops], misses, np.arange(len(stops))).states(spline.times)
    return Spline(spline.times, spline.knots + correction, stops)


def _distance(one: Spline, other: Spline) -> float:
    """On one grid: the most that a knot has moved, or the relative change of the duration."""
    moved = float(abs(one.knots[..., 0] - other.knots[..., 0]).max())
    return max(moved, abs(math.log(one.duration / other.duration)))

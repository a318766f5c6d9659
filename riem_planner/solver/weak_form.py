"""The weak form of the costate equation, solved on one grid."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from riem_planner.arrays import Array
from riem_planner.curves.spline import Spline
from riem_planner.solver.interior_point import Duals, InteriorPoint, Schedule
from riem_planner.solver.problem import Problem
from riem_planner.solver.program import Program

_RETRIES = 3


class SeedValues(NamedTuple):
    costs: Array
    """[segment]: its share of J."""
    y: Array
    lengths: Array


@dataclass(frozen=True)
class Solution:
    """Where a solve ended.

    Attributes:
        cost: J, with the smoothing term and without the clearance barrier.
        seed: its elements' values before the first step.
    """

    spline: Spline
    converged: bool
    cost: float
    seed: SeedValues
    solver: InteriorPoint

    @property
    def program(self) -> Program:
        return self.solver.program

    @cached_property
    def costs(self) -> Array:
        """[segment]: its share of J."""
        return _costs(self.program)

    def gains(self) -> Array:
        """[segment]: its share in the fall of J from the seed.

        What a segment's Lagrangian owes to its ends' moving cancels against its neighbours'.
        """
        elements, (costs, y, lengths) = self.program.elements, self.seed
        moved = (elements.gradient * (y - elements.channels[:, : y.shape[1]])).sum(axis=(1, 2))
        moved += elements.gradient_h[:, 0] * (lengths - elements.length[:, 0])
        return np.asarray(costs - self.costs - moved.reshape(-1)[: len(costs)])


def solve(
    problem: Problem,
    seed: Spline,
    schedule: Schedule,
    watch: Callable[..., None],
    duals: Duals | None = None,
) -> Solution:
    """Minimise J over the splines on the seed's grid, starting from the seed.

    `watch` is called with the cost at every iteration, and now and then without.

    A motion that has slipped between the samples of the clearance barrier cannot be led back, so
    it is dropped, and the solve repeated with more samples.
    """
    solution = _descend(problem, seed, schedule, watch, duals)
    for _ in range(_RETRIES):
        clearance = problem.clearance
        if clearance is None or clearance.keeps(solution.spline, watch):
            return solution
        closer = replace(clearance, density=2.5 * clearance.density, weight=2 * clearance.weight)
        problem = replace(problem, clearance=closer)
        solution = _descend(problem, seed, schedule, watch, None)
    return replace(solution, converged=solution.converged and closer.keeps(solution.spline, watch))


def _descend(
    problem: Problem,
    seed: Spline,
    schedule: Schedule,
    watch: Callable[..., None],
    duals: Duals | None,
) -> Solution:
    program = Program(problem, seed)
    elements, joints = program.elements, problem.joints
    with np.errstate(all="ignore"):
        solver = InteriorPoint(program, schedule, duals)
        y, lengths = elements.channels[:, :joints].copy(), elements.length[:, 0].copy()
        return _run(solver, SeedValues(_costs(program), y, lengths), watch)


def resume(solution: Solution, schedule: Schedule, watch: Callable[..., None]) -> Solution:
    """Carry a solve with no clearance on. Its program and its solver pass to the new solution."""
    solver = solution.solver
    if not len(solver.z) and solver.decrement <= schedule.tolerance * solver.size:
        return solution
    solver.schedule = schedule
    with np.errstate(all="ignore"):
        return _run(solver, solution.seed, watch)


def _run(solver: InteriorPoint, seed: SeedValues, watch: Callable[..., None]) -> Solution:
    program, converged = solver.program, solver.run(watch)
    spline = program.unknowns.spline(solver.point.x)
    cost = solver.point.cost - program.barrier_cost if math.isfinite(solver.point.cost) else np.inf
    return Solution(spline, converged, cost, seed, solver)


def _costs(program: Program) -> Array:
    return program.elements.cost.flatten()[: program.count]

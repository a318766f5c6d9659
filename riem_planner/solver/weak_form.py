"""Minimising the cost over the splines on one grid.

At such a minimum, the costate equation holds in its weak form; see docs/mathematics.md.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from riem_planner.arrays import Array
from riem_planner.curves.spline import Spline
from riem_planner.solver.interior_point import Duals, InteriorPoint, Schedule
from riem_planner.solver.kernel import summaries
from riem_planner.solver.passive_solver import PassiveSolver
from riem_planner.solver.problem import Problem
from riem_planner.solver.program import Program

_RETRIES = 3
Heir = Callable[[Program], Duals]
"""Gives the multipliers to start from, once the program is known."""


class SeedValues(NamedTuple):
    """The seed's values on each segment, kept to tell afterwards where the solve gained."""

    costs: Array
    """[segment]: its share of the cost."""
    y: Array
    """Its Hermite values, laid out as the kernel's elements."""
    lengths: Array


@dataclass(frozen=True)
class Solution:
    """Where a solve ended.

    Attributes:
        converged: whether that is a minimum, within the limits.
        cost: with the smoothing term, and without the clearance barrier.
        costs: [segment]: the running cost of each.
        solver: the workspace of the solve, with its multipliers. `resume` moves it on, and leaves
            the other fields as they are.
    """

    spline: Spline
    converged: bool
    cost: float
    costs: Array
    seed: SeedValues
    solver: InteriorPoint

    @property
    def program(self) -> Program:
        """The problem on this grid."""
        return self.solver.program

    @property
    def has_moved(self) -> bool:
        """Whether the solver took any step from the seed."""
        return self.solver.point.x is not self.program.unknowns.initial

    @property
    def is_nearly_feasible(self) -> bool:
        """Whether it keeps its constraints, or breaks them by so little that steps can mend it."""
        return self.solver.violation <= self.program.problem.settings.newton.nearly_feasible

    def gains(self) -> Array:
        """[segment]: how much each contributed to the fall of the cost from the seed.

        A segment also gets cheaper when its ends move, but at its neighbours' expense. That part
        is left out.
        """
        gained = np.empty(len(self.costs))
        summaries.gains(self.program.elements, *self.seed, gained)
        return gained


def solve(
    problem: Problem,
    seed: Spline,
    schedule: Schedule,
    watch: Callable[..., None],
    duals: Duals | Heir | None = None,
) -> Solution:
    """Minimise J over the splines on the seed's grid, starting from the seed.

    `watch` is called with the cost at every iteration, and now and then without.

    A motion that has slipped between the samples of the clearance barrier cannot be led back, so
    it is dropped, and the solve repeated with more samples.
    """
    solution = _descend(problem, seed, schedule, watch, duals)
    for _ in range(_RETRIES):
        clearance = problem.clearance
        if clearance is None or not solution.has_moved or clearance.keeps(solution.spline, watch):
            return solution
        if not solution.is_nearly_feasible:  # more samples would not help it to keep its limits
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
    duals: Duals | Heir | None,
) -> Solution:
    program = Program(problem, seed)
    elements, joints = program.elements, problem.joints
    duals = duals(program) if callable(duals) else duals
    with np.errstate(all="ignore"):
        solver = (PassiveSolver if program.passive else InteriorPoint)(program, schedule, duals)
        y, lengths = elements.channels[:, :joints].copy(), elements.length[:, 0].copy()
        return _run(solver, SeedValues(_costs(program), y, lengths), watch)


def resume(solution: Solution, schedule: Schedule, watch: Callable[..., None]) -> Solution:
    """Carry a solve on under a stricter schedule. It must be one with no obstacles.

    The new solution takes over the solver and the program of the old one.
    """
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
    return Solution(spline, converged, cost, _costs(program), seed, solver)


def _costs(program: Program) -> Array:
    return program.elements.cost.ravel()[: program.count].copy()

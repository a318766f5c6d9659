"""A verified optimum with its costates and measures of accuracy, by either method."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from riem_planner.arrays import Array
from riem_planner.curves.spline import Spline
from riem_planner.errors import PlannerError, Status
from riem_planner.planning.refinement import Result
from riem_planner.planning.watch import Watch
from riem_planner.solver.costates import Adjoint
from riem_planner.solver.problem import Problem, typical_inertias
from riem_planner.solver.program import cost_of
from riem_planner.task import Task
from riem_planner.verification.verdict import Verdict, verify
from riem_planner.worlds import Worlds

_RESOLUTION = 1e-9
"""Of the cost. Smaller gains of a refinement are noise, and tell nothing of its error."""


@dataclass(frozen=True)
class VerifiedOptimum:
    """docs/mathematics.md defines the three measures of accuracy.

    Attributes:
        adjoint: from times to [time, joint, 3], the derivatives of the cost so far by (q, v, a).
    """

    spline: Spline
    cost: float
    adjoint: Callable[[Array], Array]
    verdict: Verdict
    cost_error: float
    costate_residual: float
    hamiltonian_drift: float


def weak_optimum(task: Task, result: Result) -> VerifiedOptimum:
    solution, spline = result.solution, result.solution.spline
    solver, smoothing = solution.solver, solution.program.smoothing_cost()
    error = result.error + solver.gap + smoothing
    if not solution.converged:  # its costates are those of the solver's last guess of multipliers
        error = solver.size
        solution.program.linearise(solver.z, np.zeros_like(solver.z), solver.y, 0.0)
        solution.program.gradient(solver.z, solver.y)
    adjoint = Adjoint.of(solution)
    return VerifiedOptimum(
        spline=spline,
        cost=solution.cost - smoothing,
        adjoint=adjoint,
        verdict=result.verdict,
        cost_error=max(error, _RESOLUTION * solution.solver.size),
        costate_residual=adjoint.residual(typical_inertias(task.robot)),
        hamiltonian_drift=max(
            _drift(part, spline, solver.size)
            for part in _by_span(adjoint.hamiltonians, solution.program.problem, spline)
        ),
    )


def strong_optimum(
    task: Task, result: Result, worlds: Worlds | None, watch: Watch
) -> VerifiedOptimum:
    """The solution of the boundary-value problem next to a weak one."""
    from riem_planner.solver import strong_form  # SciPy's integrators take long to import

    weak = result.solution
    problem = replace(
        weak.program.problem,
        phases=tuple(replace(phase, constraints=()) for phase in task.phases),
        limits=None,
        clearance=None,
        reserve=None,
        stops=(),
    )
    strong_form.check_supported(problem)
    watch.stage = "solving the strong form"
    strong = strong_form.solve(problem, Adjoint.of(weak), watch)
    verdict = verify(task, strong.spline, worlds, watch)
    if not verdict.safe:
        raise PlannerError(
            "the strong form knows no limits or obstacles, and its optimum "
            f"{verdict.describe(task)}. Use method: weak.",
            Status.NOT_CONVERGED,
        )
    cost = cost_of(problem, strong.spline)
    return VerifiedOptimum(
        spline=strong.spline,
        cost=cost,
        adjoint=strong.adjoint,
        verdict=verdict,
        cost_error=abs(weak.cost - cost),
        costate_residual=strong.residual,
        hamiltonian_drift=_drift(strong.hamiltonians, strong.spline, weak.solver.size),
    )


def _by_span(hamiltonians: Array, problem: Problem, spline: Spline) -> list[Array]:
    """H has a constant of its own in each step whose duration is given."""
    if not problem.spans:
        return [hamiltonians]
    ends = spline.waypoints[[end for span in problem.spans for end in (span.first, span.last)]]
    return [part for part in np.split(hamiltonians, ends) if len(part)]


def _drift(hamiltonians: Array, spline: Spline, size: float) -> float:
    return float(hamiltonians.max() - hamiltonians.min()) * spline.duration / size

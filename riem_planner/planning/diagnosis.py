"""Saying why a search found no plan."""

import math

import numpy as np

from riem_planner.errors import PlannerError, Status
from riem_planner.planning.refinement import Result
from riem_planner.solver.weak_form import Solution
from riem_planner.task import Task


def not_converged(task: Task, failures: list[Result]) -> PlannerError:
    closest = min(failures, key=lambda result: result.solution.solver.violation)
    state = closest.verdict.describe(task)
    return PlannerError(
        f"the solver did not converge from {len(failures)} seeds; its best motion {state}. That "
        "does not show that there is no plan: try a via point, or another duration or cost.",
        Status.NOT_CONVERGED,
    )


def too_short(task: Task, duration: float, fastest: Solution) -> PlannerError:
    """Names the limit with the largest multipliers: the one whose relief saves the most time."""
    program, spline, z = fastest.program, fastest.spline, fastest.solver.z[fastest.program.of_rows]
    rows = program.problem.rows
    entries = rows.entry.max() + 1
    limit = (rows.kind * entries + rows.entry)[program.source]
    tightest = np.bincount(limit, z).argmax()
    holding, entry = program.problem.limit_of(*divmod(int(tightest), int(entries)))
    segment = np.bincount(program.segment, z * (limit == tightest)).argmax()
    digits = 3 - math.floor(math.log10(spline.duration))
    shortest = math.ceil(spline.duration * 1.001 * 10**digits) / 10**digits
    return PlannerError(
        f"the duration of {duration:g} s is too short by {shortest - duration:.4g} s: the shortest "
        f"that works is {shortest:g} s. The fastest motion found is held back most by "
        f"{holding.describe(task.robot, entry)}, around t = "
        f"{spline.times[segment : segment + 2].mean():.3g} s. Ask for that duration or more, or "
        "leave it out.",
        Status.DURATION_TOO_SHORT,
    )

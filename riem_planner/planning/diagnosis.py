"""Saying why a search found no plan."""

import math

import numpy as np

from riem_planner.errors import PlannerError, Status
from riem_planner.solver.rows import STRIDE
from riem_planner.solver.weak_form import Solution
from riem_planner.task import Task
from riem_planner.verification.verdict import Verdict

_SPARE = 1.001
"""The duration that is offered is this multiple of the fastest motion's."""
_DIGITS = 4


def not_converged(task: Task, closest: Verdict | None, seeds: int) -> PlannerError:
    """`closest` is the verdict on the motion that came nearest to keeping its limits."""
    state = "" if closest is None else f"; its best motion {closest.describe(task)}"
    return PlannerError(
        f"the solver did not converge from {seeds} seeds{state}. That does not show that there is "
        "no plan: try a via point, or another duration or cost.",
        Status.NOT_CONVERGED,
    )


def likeliest(refusals: list[PlannerError]) -> PlannerError:
    """Of the branches' refusals, the one that asks for the shortest duration, or else the first."""
    return min(refusals, key=lambda one: one.shortest if isinstance(one, TooShort) else math.inf)


class TooShort(PlannerError):
    """The refusal of a duration, given the fastest motion.

    Attributes:
        shortest: the shortest duration that works, rounded up.
    """

    def __init__(self, task: Task, duration: float, fastest: Solution) -> None:
        needed, duration = fastest.spline.duration + task.waited, duration + task.waited
        scale = 10 ** (_DIGITS - 1 - math.floor(math.log10(needed)))
        self.shortest = shortest = math.ceil(needed * _SPARE * scale) / scale
        super().__init__(
            f"the duration of {duration:g} s is too short by {shortest - duration:.4g} s: the "
            f"shortest that works is {shortest:g} s. The fastest motion found is held back most "
            f"by {_tightest_limit(task, fastest)}. Ask for that duration or more, or leave it out.",
            Status.DURATION_TOO_SHORT,
        )

    def __reduce__(self) -> tuple[type[PlannerError], tuple[str, Status]]:
        return PlannerError, (str(self), self.status)


def _tightest_limit(task: Task, fastest: Solution) -> str:
    """The limit with the largest multipliers, whose relief saves the most time, and when."""
    program, spline, z = fastest.program, fastest.spline, fastest.solver.z[fastest.program.of_rows]
    rows = program.problem.rows
    z = z * (rows.kind[program.source] != STRIDE)  # that bound is the solver's own
    entries = rows.entry.max() + 1
    limit = (rows.kind * entries + rows.entry)[program.source]
    tightest = np.bincount(limit, z).argmax()
    holding, entry = program.problem.limit_of(*divmod(int(tightest), int(entries)))
    segment = np.bincount(program.segment, z * (limit == tightest)).argmax()
    time = spline.times[segment : segment + 2].mean()
    return f"{holding.describe(task.robot, entry)}, around t = {time:.3g} s"

"""The time budget of one request, and its progress reports."""

from collections.abc import Callable
from typing import NamedTuple

from riem_planner.budget import clock
from riem_planner.errors import PlannerError, Status
from riem_planner.solver.settings import DEFAULT_SETTINGS

_OVERTIME_SHARE = 0.1
_LEAST_OVERTIME, _MOST_OVERTIME = 0.1, 1.0
"""In seconds."""


class Progress(NamedTuple):
    """What the planner is doing. The cost is NaN until there is a motion to measure."""

    stage: str
    iteration: int
    cost: float


class Watch:
    """Called at every iteration. Raises when the budget is spent.

    Attributes:
        stage, iterations: what it reports.
        work, easy_work: that of all solves so far, and up to how much of it nothing is given up;
            see `planning.effort`.
        spent: whether it has raised because the budget is spent.
        cancelled: whether the function that it reports to has raised.
    """

    def __init__(self, budget: float, report: Callable[[Progress], None] | None = None) -> None:
        self._budget, self._report, self._began = budget, report, clock()
        self.stage, self.iterations, self._cost = "seeding", 0, float("nan")
        self.spent = self.cancelled = False
        self._allowed = budget
        self.work, self.easy_work = 0, DEFAULT_SETTINGS.easy_work

    @property
    def stopped(self) -> bool:
        """Whether it has raised. No handler may then carry on with the search."""
        return self.spent or self.cancelled

    @property
    def is_heavy(self) -> bool:
        """Whether the plan has taken so much work that it settles for less."""
        return self.work > self.easy_work

    def allow_overtime(self) -> None:
        """Allow a little more time, once, in which to verify a motion that is in hand."""
        overtime = min(max(_OVERTIME_SHARE * self._budget, _LEAST_OVERTIME), _MOST_OVERTIME)
        self._allowed = self._budget + overtime

    def __call__(self, cost: float | None = None) -> None:
        """With a cost, this counts as one of the solver's iterations."""
        if cost is not None:
            self.iterations, self._cost = self.iterations + 1, cost
        if self._report is not None:
            try:
                self._report(Progress(self.stage, self.iterations, self._cost))
            except BaseException:
                self.cancelled = True
                raise
        if clock() - self._began > self._allowed:
            self.spent = True
            raise PlannerError(
                f"the time budget of {self._budget:g} s was spent while {self.stage}, after "
                f"{self.iterations} iterations. A plan may still exist: raise 'time_budget'.",
                Status.TIME_BUDGET_SPENT,
            )

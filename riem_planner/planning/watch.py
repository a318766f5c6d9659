"""The time budget of one request, and its progress reports."""

from collections.abc import Callable
from typing import NamedTuple

from riem_planner.budget import clock
from riem_planner.errors import PlannerError, Status


class Progress(NamedTuple):
    """What the planner is doing. The cost is NaN until there is a motion to measure."""

    stage: str
    iteration: int
    cost: float


class Watch:
    """Called at every iteration. Raises when the budget is spent."""

    def __init__(self, budget: float, report: Callable[[Progress], None] | None = None) -> None:
        self._budget, self._report, self._began = budget, report, clock()
        self.stage, self.iterations, self._cost = "seeding", 0, float("nan")

    def __call__(self, cost: float | None = None) -> None:
        """With a cost, this counts as one of the solver's iterations."""
        if cost is not None:
            self.iterations, self._cost = self.iterations + 1, cost
        if self._report is not None:
            self._report(Progress(self.stage, self.iterations, self._cost))
        if clock() - self._began > self._budget:
            raise PlannerError(
                f"the time budget of {self._budget:g} s was spent while {self.stage}, after "
                f"{self.iterations} iterations. A plan may still exist: raise 'time_budget'.",
                Status.TIME_BUDGET_SPENT,
            )

"""The one exception, and the statuses that say why there is no plan."""

from enum import StrEnum


class Status(StrEnum):
    """How a request ended. The values appear in plan files and in the ROS interfaces."""

    OK = "ok"
    INVALID_INPUT = "invalid_input"
    START_OUT_OF_RANGE = "start_out_of_range"
    GOAL_OUT_OF_RANGE = "goal_out_of_range"
    GOAL_OUT_OF_REACH = "goal_out_of_reach"
    CANNOT_HOLD = "cannot_hold"
    DURATION_TOO_SHORT = "duration_too_short"
    START_IN_COLLISION = "start_in_collision"
    GOAL_IN_COLLISION = "goal_in_collision"
    COLLISION = "collision"
    NO_ROUTE = "no_route"
    TIME_BUDGET_SPENT = "time_budget_spent"
    NOT_CONVERGED = "not_converged"
    CANCELLED = "cancelled"


class PlannerError(Exception):
    """The error for bad input, and for a request that has no plan.

    Args:
        message: Names the cause and the cure. `str(error)` gives it back.
        status: Which kind of failure it is.

    Attributes:
        status: `Status.INVALID_INPUT` for bad input. Any other says why there is no plan:
            docs/costs-and-limits.md lists them.
    """

    def __init__(self, message: str, status: Status = Status.INVALID_INPUT) -> None:
        super().__init__(message)
        self.status = status

    def __reduce__(self) -> tuple[type["PlannerError"], tuple[str, Status]]:
        return type(self), (str(self), self.status)

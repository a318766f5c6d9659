"""The one exception, and the statuses that say why there is no plan."""

from enum import StrEnum
from typing import Any, NamedTuple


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


class Exhibit(NamedTuple):
    """What a picture of a refusal shows.

    Attributes:
        posture: [joint]: the positions that collide, or that came nearest.
        scene: the `Scene` at that moment.
        names: the two links or objects that meet, if any do.
        goal: the `Goal` that the posture misses, if it does.
    """

    posture: Any
    scene: Any
    names: tuple[str, ...] = ()
    goal: Any = None


class PlannerError(Exception):
    """Raised for bad input, or when there is no plan. `str(error)` names the cause and the cure.

    Attributes:
        status: `Status.INVALID_INPUT` for bad input. Any other says why there is no plan:
            docs/costs-and-limits.md lists them.
        exhibit: The posture at fault, if there is one, for the viewer to draw.
    """

    def __init__(
        self, message: str, status: Status = Status.INVALID_INPUT, exhibit: Exhibit | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.exhibit = status, exhibit

    def __reduce__(self) -> tuple[type["PlannerError"], tuple[str, Status]]:
        return type(self), (str(self), self.status)

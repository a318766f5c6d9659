"""The action's constants, and the error that carries one of its statuses."""

from typing import Any

from riem_planner.errors import PlannerError
from riem_planner_interfaces.action import PlanTrajectory

Result, Feedback = PlanTrajectory.Result, PlanTrajectory.Feedback


class GoalError(PlannerError):
    """Ends a goal with any of the action's statuses, also those that only the node gives.

    Attributes:
        result: in a client, the action's result or the service's response, if there is one.
    """

    def __init__(self, message: str, status: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result
        self.status = status  # type: ignore[assignment]

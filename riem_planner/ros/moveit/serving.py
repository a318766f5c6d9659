"""Doing one of MoveIt's requests as a job of the planner node, so that it gets an error code."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from riem_planner.errors import PlannerError
from riem_planner.ros.moveit.choice import NodeParts
from riem_planner.ros.moveit.codes import code_of, error_code
from riem_planner.ros.planner.goals import Job, end_goal
from riem_planner.ros.statuses import Feedback, Result


class MoveItJob(Job):
    """A request whose feedback is one of move_group's states.

    Attributes:
        notes: warnings, for the message of its error code if it succeeds.
    """

    def __init__(self, handle: Any, closing: Callable[[], bool]) -> None:
        super().__init__(handle, closing)
        self.notes: list[str] = []

    def _feedback(self, phase: str, **fields: float) -> Any:
        moving = phase in (Feedback.EXECUTING, Feedback.STOPPING)
        kind = self._handle._action_server.action_type  # rclpy has no public way to it
        return kind.Feedback(state="MONITOR" if moving else "PLANNING")


@dataclass
class _Ending:
    status: str = ""
    message: str = ""
    code: int | None = None
    notes: list[str] = field(default_factory=list)


async def served(
    parts: NodeParts, work: Callable[[Any], Awaitable[Any]], handle: Any = None
) -> Any:
    """Do `work` with a MoveItJob, end the action's goal if any, and give the error code."""
    ending = _Ending()

    async def noting(job: MoveItJob) -> None:
        ending.notes = job.notes
        try:
            await work(job)
        except PlannerError as error:
            ending.code = code_of(error)
            raise

    await parts.serve(handle, ending, noting, MoveItJob)
    if handle is not None:
        end_goal(handle, ending.status)
    if ending.status == Result.OK:
        ending.message = " ".join(dict.fromkeys(ending.notes))
    return error_code(ending.status, ending.message, ending.code)

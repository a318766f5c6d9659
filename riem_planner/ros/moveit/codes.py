"""MoveIt's error codes, and which of them each of our failures gets."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from moveit_msgs.msg import MoveItErrorCodes as Codes

from riem_planner.errors import PlannerError, Status
from riem_planner.ros.moveit.regions import PATH_CONSTRAINT
from riem_planner.ros.planner.execution import Blocked
from riem_planner.ros.statuses import Result

SOURCE = "riem_planner"
_OF_STATUS = {
    Result.OK: Codes.SUCCESS,
    Status.INVALID_INPUT: Codes.FAILURE,
    Status.START_OUT_OF_RANGE: Codes.START_STATE_INVALID,
    Status.GOAL_OUT_OF_RANGE: Codes.GOAL_STATE_INVALID,
    Status.GOAL_OUT_OF_REACH: Codes.NO_IK_SOLUTION,
    Status.CANNOT_HOLD: Codes.GOAL_STATE_INVALID,
    Status.START_IN_COLLISION: Codes.START_STATE_IN_COLLISION,
    Status.GOAL_IN_COLLISION: Codes.GOAL_IN_COLLISION,
    Status.TIME_BUDGET_SPENT: Codes.TIMED_OUT,
    Status.CANCELLED: Codes.PREEMPTED,
    Result.REPLACED: Codes.PREEMPTED,
    Result.NO_ROBOT: Codes.FAILURE,
    Result.BUSY: Codes.FAILURE,
    Result.NO_JOINT_STATE: Codes.ROBOT_STATE_STALE,
    Result.START_MISMATCH: Codes.START_STATE_INVALID,
    Result.NO_CONTROLLER: Codes.CONTROL_FAILED,
    Result.EXECUTION_FAILED: Codes.CONTROL_FAILED,
    Result.INTERNAL_ERROR: Codes.CRASH,
}
"""Any other status says that no motion was found."""
_IN_MOVEITS_TERMS = {
    r"give allowed_contacts: \[\[.*?\]\]": "allow that in the collision matrix",
    r"; `ignore: \[collisions\]` skips the check": "",
    "raise 'time_budget'": "raise allowed_planning_time",
}
"""Cures that name a request's keys, which a client of MoveIt cannot give."""


class Refusal(PlannerError):
    """A failure for which MoveIt has a more exact code than its status tells."""

    def __init__(self, message: str, code: int, status: Status = Status.INVALID_INPUT) -> None:
        super().__init__(message, status)
        self.code = code


@contextmanager
def refusing(code: int, subject: str = "") -> Iterator[None]:
    """Give bad input in the block this code, unless it has one, and put `subject` before it."""
    try:
        yield
    except PlannerError as error:
        if error.status != Status.INVALID_INPUT:
            raise
        message = f"{subject}: {error}" if subject else str(error)
        raise Refusal(message, getattr(error, "code", code)) from None


def code_of(error: PlannerError) -> int | None:
    """The code that an error has beyond its status, if any."""
    if isinstance(error, Refusal):
        return error.code
    if isinstance(error, Blocked) or str(error).startswith("there is no room to brake"):
        return int(Codes.MOTION_PLAN_INVALIDATED_BY_ENVIRONMENT_CHANGE)
    if PATH_CONSTRAINT in str(error):
        if error.status == Status.START_OUT_OF_RANGE:
            return int(Codes.START_STATE_VIOLATES_PATH_CONSTRAINTS)
        if error.status in (Status.GOAL_OUT_OF_RANGE, Status.GOAL_OUT_OF_REACH):
            return int(Codes.GOAL_VIOLATES_PATH_CONSTRAINTS)
    return None


def error_code(status: str, message: str, code: int | None = None) -> Any:
    """The MoveItErrorCodes for how a request has ended."""
    for ours, theirs in _IN_MOVEITS_TERMS.items():
        message = re.sub(ours, theirs, message)
    value = _OF_STATUS.get(status, Codes.PLANNING_FAILED) if code is None else code
    return Codes(val=value, message=message, source=SOURCE)

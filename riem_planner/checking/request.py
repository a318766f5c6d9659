"""A request as `check` takes it: which keys it verifies, and which it has to own up to."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError
from riem_planner.model.robot import Robot
from riem_planner.planning.start_state import admit_start
from riem_planner.request.keywords import make_task
from riem_planner.request.steps import unread_steps
from riem_planner.task import Task

_VERIFIED = """start goal via path duration steps start_velocity start_acceleration goal_velocity
    keep configuration tool_speed velocity_scaling acceleration_scaling jerk_scaling effort_scaling
    scene attached allowed_contacts clearance payload frames units ignore
    pick place stop wait shortest_way""".split()  # noqa: SIM905
_OF_THE_SEARCH = "cost terminal_cost starts time_budget method id notes".split()  # noqa: SIM905
"""They say how to find a motion, and ask nothing of it."""


def unverified_keys(request: Mapping[str, Any]) -> list[str]:
    """A line for each key that is not listed here, so that a new one is never passed in silence."""
    parts = (request, *unread_steps(request.get("steps")))
    keys = {key for part in parts for key, value in part.items() if value is not None}
    return [
        f"the request's {key!r}: there is no check for it."
        for key in sorted(keys - {*_VERIFIED, *_OF_THE_SEARCH}, key=str)
    ]


def read_task(robot: Robot, first: Array, request: Mapping[str, Any]) -> tuple[Task, list[str]]:
    """Give the task, and what the request says not to check.

    Without `start` and `goal`, the trajectory may begin at its `first` posture and end anywhere.
    """
    given = {key: value for key, value in request.items() if value is not None}
    steps, unchecked = given.get("steps"), []
    given.setdefault("start", stated_in_si(robot, first))
    task = make_task(
        robot, given.pop("start"), given.pop("goal", "free" if steps is None else None), **given
    )
    if not task.check_limits:
        unchecked.append("the joints' limits, which the request ignores.")
    elif request.get("start") is not None:
        with suppress(PlannerError):  # a start that is far outside a limit becomes a fault
            task = admit_start(task)
    if not task.check_collisions:
        unchecked.append("collisions, which the request ignores.")
    return task, unchecked


def stated_in_si(robot: Robot, q: Array) -> list[str | float]:
    """Joint positions in a form that means the same whatever a request's `units` are."""
    return [
        f"{x!r} rad" if turns else x for x, turns in zip(q.tolist(), robot.angular, strict=True)
    ]

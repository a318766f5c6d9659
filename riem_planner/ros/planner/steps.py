"""Which jobs each of the node's actions takes. Needs no ROS."""

from collections.abc import Iterator, Mapping
from typing import Any

from riem_planner.errors import PlannerError


def check_steps(keywords: Mapping[str, Any], whole_job: bool) -> None:
    """Refuse a job of which the node would carry out only a part.

    `whole_job` says whether it came by the action RunJob, which can pick, place and wait.
    """
    for number, key in _steps_with(keywords, "clearance"):
        raise PlannerError(
            f"step {number} has its own {key}, but the node watches a running motion with one "
            "clearance. Give it for the whole request."
        )
    if whole_job:
        return _check_job(keywords)
    for number, key in _steps_with(keywords, "pick", "place", "wait"):
        raise PlannerError(
            f"step {number} has {key!r}, but this action works no gripper and tells of no wait. "
            "Send the job to the action run_job."
        )


def _check_job(keywords: Mapping[str, Any]) -> None:
    if "steps" not in keywords:
        raise PlannerError("a job needs 'steps' in its options.")
    for key in ("scene", "attached"):
        if key in keywords:
            raise PlannerError(
                f"a job cannot have {key!r}, since it changes the node's own objects. Add them "
                "with change_scene first."
            )


def _steps_with(keywords: Mapping[str, Any], *keys: str) -> Iterator[tuple[int, str]]:
    steps = keywords.get("steps")
    for number, step in enumerate(steps if isinstance(steps, list) else (), 1):
        if isinstance(step, Mapping):
            yield from ((number, key) for key in keys if step.get(key) is not None)

"""Which jobs each of the node's actions takes. Needs no ROS."""

from collections.abc import Iterator, Mapping
from typing import Any

from riem_planner.errors import PlannerError


def check_steps(keywords: Mapping[str, Any], whole_job: bool) -> None:
    """Refuse a job of which the node would carry out only a part.

    `whole_job` says whether it came by the action RunJob, which can pick, place and wait.
    """
    if whole_job:
        if "steps" not in keywords:
            raise PlannerError("a job needs 'steps' in its options.")
        return
    for number, key in _steps_with(keywords, "pick", "place", "wait"):
        raise PlannerError(
            f"step {number} has {key!r}, but this action works no gripper and tells of no wait. "
            "Send the job to the action run_job."
        )


def _steps_with(keywords: Mapping[str, Any], *keys: str) -> Iterator[tuple[int, str]]:
    steps = keywords.get("steps")
    for number, step in enumerate(steps if isinstance(steps, list) else (), 1):
        if isinstance(step, Mapping):
            yield from ((number, key) for key in keys if step.get(key) is not None)

"""Which jobs the node takes. Needs no ROS."""

from collections.abc import Mapping
from typing import Any

from riem_planner.errors import PlannerError

_REFUSED = {
    "pick": "it works no gripper",
    "place": "it works no gripper",
    "wait": "it does not tell its caller when a wait begins",
    "clearance": "it checks a running motion against new obstacles with one clearance",
}


def check_steps(keywords: Mapping[str, Any]) -> None:
    """Refuse a job of which the node could carry out only a part."""
    steps = keywords.get("steps")
    for number, step in enumerate(steps if isinstance(steps, list) else (), 1):
        for key, why in _REFUSED.items():
            if isinstance(step, Mapping) and step.get(key) is not None:
                raise PlannerError(
                    f"step {number} has {key!r}, which the node cannot carry out: {why}. Send the "
                    "job as several goals, split at that step."
                )

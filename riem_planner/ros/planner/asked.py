"""A request to the planner node, once it has been read from its message."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from riem_planner.arrays import Array
from riem_planner.control.objects import Objects
from riem_planner.model.robot import Robot
from riem_planner.ros.planner.goals import starting


@dataclass(frozen=True)
class Asked:
    """A request, once it has been read.

    Attributes:
        keywords: for `plan`, under the node's speed cap.
        others: the positions in its `start`, which may be of joints that are not planned.
        warnings: about the request itself.
        amend: changes the node's objects for this request alone.
        joints: those to plan, if they are not the node's. Such a plan is not executed as it is.
    """

    keywords: dict[str, Any]
    others: dict[str, float]
    warnings: tuple[str, ...]
    amend: Callable[[Objects], Objects] | None = None
    joints: tuple[str, ...] | None = None

    @property
    def is_relative(self) -> bool:
        """Whether its first waypoint is a shift from where the motion starts."""
        first = self.keywords.get("goal")
        for key in ("via", "steps"):
            if isinstance(listed := self.keywords.get(key), list) and listed:
                first = listed[0]
        first = first.get("goal", first) if isinstance(first, dict) else first
        return isinstance(first, dict) and "by" in first

    def starting(self, robot: Robot, *state: Array, warnings: tuple[str, ...] = ()) -> "Asked":
        """A copy that starts from a position, velocity and perhaps acceleration.

        What the request gives itself takes precedence.
        """
        keywords = starting(self.keywords, robot, *state) | self.keywords
        return replace(self, keywords=keywords, warnings=(*self.warnings, *warnings))

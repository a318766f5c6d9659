"""The planner node's cap on the speed of all goals."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from riem_planner.errors import PlannerError
from riem_planner.inputs.values import positive
from riem_planner.model.robot import Robot

_KEY = "velocity_scaling"


@dataclass(frozen=True)
class SpeedCap:
    """An upper bound on `velocity_scaling`.

    Every plan of the node is made under it, so a reviewed plan keeps it too.

    Attributes:
        most: the highest `velocity_scaling` that a goal gets.
    """

    most: float

    def applied(self, keywords: Mapping[str, Any]) -> dict[str, Any]:
        """A request's keywords, with no more than the cap."""
        if self.most == 1:
            return dict(keywords)
        capped = {**keywords, _KEY: min(_asked(keywords), self.most)}
        if isinstance(steps := keywords.get("steps"), list):
            capped["steps"] = [self.applied(step) if _scales(step) else step for step in steps]
        return capped

    def warnings(self, keywords: Mapping[str, Any]) -> list[str]:
        """A warning, if the request asks for more speed than the cap allows."""
        steps = keywords.get("steps")
        parts = [keywords, *(steps if isinstance(steps, list) else ())]
        if all(_asked(part) <= self.most for part in parts if _scales(part)):
            return []
        return [f"{_KEY} is lowered to the node's max_velocity_scaling of {self.most:g}."]

    @property
    def hint(self) -> str:
        """What to add to a refusal that the cap may have caused."""
        return "" if self.most == 1 else f" The node's max_velocity_scaling is {self.most:g}."

    def check_applies(self, robot: Robot) -> None:
        """Refuse a robot that the cap would not slow down."""
        unlimited = np.array(robot.joint_names)[np.isinf(robot.limits.velocity) & ~robot.passive]
        if self.most < 1 and unlimited.size:
            raise PlannerError(
                f"{', '.join(unlimited)}: there is no velocity limit for max_velocity_scaling to "
                "scale, so nothing is executed. Give one in the file of 'limits'."
            )


def _scales(keys: object) -> bool:
    """Whether a request or a step has a velocity scaling of its own."""
    return isinstance(keys, Mapping) and keys.get(_KEY) is not None


def _asked(keywords: Mapping[str, Any]) -> float:
    return 1.0 if keywords.get(_KEY) is None else positive(keywords[_KEY], _KEY, most=1.0)

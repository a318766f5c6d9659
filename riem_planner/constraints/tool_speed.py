"""The constraint `tool_speed`."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from riem_planner.arrays import Array
from riem_planner.constraints.constraint import Constraint
from riem_planner.inputs.fields import Flag, Positive
from riem_planner.inputs.schema import Unit
from riem_planner.model.fields import MovingFrame
from riem_planner.model.robot import Robot
from riem_planner.signals.bound import Bound
from riem_planner.signals.state import State

STEADY_SHARE = 0.98


@dataclass(frozen=True, eq=False)
class ToolSpeed(Constraint):
    """The origin of a frame moves no faster than a limit, in m/s."""

    frame: MovingFrame
    """A link or a joint of the arm."""
    limit: Annotated[Positive, Unit("m/s")]
    """The highest speed."""
    steady: Flag = False
    """Whether to stay within 2% below the limit along a `path`, except while starting and
    stopping."""

    name = "tool_speed"
    unit = "m/s"

    @property
    def subject(self) -> str:
        return self.frame

    def bound(self, state: State) -> Bound:
        velocity = state.frame(self.frame).velocity
        return Bound(velocity @ velocity, most=self.limit**2)

    def reading(self, values: Array) -> Array:
        return np.sqrt(np.maximum(values, 0.0))


@dataclass(frozen=True, eq=False)
class SteadySpeed(ToolSpeed):
    """The other side of a steady speed: the frame's origin moves at nearly the limit or faster."""

    name = "steady_speed"

    def bound(self, state: State) -> Bound:
        return Bound(super().bound(state).value, least=(STEADY_SHARE * self.limit) ** 2)

    def describe(self, robot: Robot, entry: int) -> str:
        return f"the band of the steady speed of {self.frame!r}"

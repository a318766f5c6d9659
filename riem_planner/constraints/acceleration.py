"""The constraint `acceleration`."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from riem_planner.arrays import Array
from riem_planner.constraints.constraint import Constraint
from riem_planner.inputs.fields import Positive
from riem_planner.inputs.schema import Unit
from riem_planner.model.fields import MovingFrame
from riem_planner.signals.bound import Bound
from riem_planner.signals.state import State


@dataclass(frozen=True, eq=False)
class ToolAcceleration(Constraint):
    """The origin of a frame accelerates no harder than a limit, as a suction cup needs."""

    frame: MovingFrame
    """A frame of the arm."""
    limit: Annotated[Positive, Unit("m/s²")]
    """The largest size of its acceleration. Gravity does not count."""

    name = "tool_acceleration"  # `acceleration` is the joints' own limit
    unit = "m/s²"

    @property
    def subject(self) -> str:
        return self.frame

    def bound(self, state: State) -> Bound:
        acceleration = state.frame(self.frame).acceleration
        return Bound(acceleration @ acceleration, most=self.limit**2)

    def reading(self, values: Array) -> Array:
        return np.sqrt(np.maximum(values, 0.0))

"""The constraint `upright`."""

from dataclasses import dataclass

import numpy as np

from riem_planner.arrays import Array
from riem_planner.constraints.constraint import Constraint
from riem_planner.inputs.fields import Direction
from riem_planner.model.fields import ConeAngle, MovingFrame
from riem_planner.signals.bound import Bound
from riem_planner.signals.state import State


@dataclass(frozen=True, eq=False)
class Upright(Constraint):
    """An axis of a frame stays within an angle of straight up, which is against gravity.

    The angle θ has a kink at 0. So the formula is the squared distance between the two unit
    vectors, (2 sin(θ/2))², which is smooth.
    """

    frame: MovingFrame
    """A frame of the arm."""
    within: ConeAngle
    """The largest angle by which the axis may lean."""
    axis: Direction = (0.0, 0.0, 1.0)
    """The direction, in that frame, that has to point up."""

    name = "upright"
    unit = "rad"

    @property
    def subject(self) -> str:
        return self.frame

    def bound(self, state: State) -> Bound:
        up = state.up
        axis = state.frame(self.frame).direction(np.array(self.axis) / np.linalg.norm(self.axis))
        chord = axis - up
        return Bound(chord @ chord, most=(2 * np.sin(self.within / 2)) ** 2)

    def loosened(self, subject: str, value: float) -> tuple[float, str]:
        return float(np.radians(1.0)), "1° more tilt"

    def reading(self, values: Array) -> Array:
        return np.asarray(2 * np.arcsin(np.sqrt(np.clip(values, 0, 4)) / 2))

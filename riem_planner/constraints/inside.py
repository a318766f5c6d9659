"""The constraint `inside`."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Annotated

import numpy as np

from riem_planner.arrays import Array
from riem_planner.constraints.constraint import Constraint, Excess
from riem_planner.errors import PlannerError
from riem_planner.inputs.schema import Read, Unit
from riem_planner.model.fields import FREE_VECTOR_FORM, FixedFrame, MovingFrame, read_free_vector
from riem_planner.model.robot import Robot
from riem_planner.signals.bound import Bound
from riem_planner.signals.enclosures import Enclosure
from riem_planner.signals.state import State

_LARGEST_SIZE = 0.25
"""In m. Margins are shares of the box's half width, but do not grow with it beyond this."""


def _corner(free: float) -> Read:
    return Read(partial(read_free_vector, free=free), FREE_VECTOR_FORM)


_LOW, _HIGH = _corner(-np.inf), _corner(np.inf)


@dataclass(frozen=True, eq=False)
class Inside(Constraint):
    """The origin of a frame stays within a box."""

    frame: MovingFrame
    """A frame of the arm."""
    min: Annotated[Array, _LOW, Unit("m")]
    """The box's least x, y and z. `free` leaves a side open."""
    max: Annotated[Array, _HIGH, Unit("m")]
    """Its greatest x, y and z, or `free`."""
    relative_to: FixedFrame | None = None
    """The fixed frame that the box is given in. Without it, the root link."""

    name = "inside"
    unit = "m"

    def __post_init__(self) -> None:
        for axis, low, high in zip("xyz", self.min, self.max, strict=True):
            if not low < high:
                raise PlannerError(
                    f"along {axis}, min is {low:g} and max is {high:g}. Give a max above the min."
                )
        if np.isinf([self.min, self.max]).all():
            raise PlannerError("every side of the box is free. Give one, or leave it out.")

    @property
    def subject(self) -> str:
        return self.frame

    def bound(self, state: State) -> Bound:
        position = state.frame(self.frame).position
        if (box := self.relative_to) is not None:
            position = (position - box.translation) @ box.rotation
        return Bound(position, self.min, self.max, self._sizes)

    def excess(self, enclosure: Enclosure, ends: Array) -> Excess:
        return super().excess(enclosure, ends)._replace(sizes=self._sizes)

    def entry_name(self, entry: int) -> str:
        return f"{self.frame} {'xyz'[entry]}"

    def describe(self, robot: Robot, entry: int) -> str:
        return f"the inside limit of {self.frame!r} along {'xyz'[entry]}"

    def loosened(self, subject: str, value: float) -> tuple[float, str]:
        return 0.01, f"10 mm more room for {subject}"

    @cached_property
    def _sizes(self) -> Array:
        return np.minimum(np.subtract(self.max, self.min) / 2, _LARGEST_SIZE)

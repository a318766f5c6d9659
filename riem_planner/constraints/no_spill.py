"""The constraint `no_spill`."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from riem_planner.constraints.upright import Upright
from riem_planner.signals.bound import Bound
from riem_planner.signals.state import State

_TINY = 1e-12
"""In (m/s²)². It keeps the formula finite in free fall, where no direction is up."""


@dataclass(frozen=True, eq=False)
class NoSpill(Upright):
    """An axis of a frame stays within an angle of its acceleration minus gravity. So a liquid at
    the frame's origin stays level in its cup, and the arm may bank.

    The liquid is taken to follow at once: it does not slosh. The formula is that of `upright`, with
    the direction that feels like up in place of the true one.
    """

    name = "no_spill"

    def bound(self, state: State) -> Bound:
        frame = state.frame(self.frame)
        felt = frame.acceleration + state.up * np.linalg.norm(state.gravity)
        axis = frame.direction(np.array(self.axis) / np.linalg.norm(self.axis))
        chord = axis - felt * (felt @ felt + _TINY) ** -0.5
        return Bound(chord @ chord, most=(2 * np.sin(self.within / 2)) ** 2)

    @cached_property
    def at_rest(self) -> Upright:
        return _Level(self.frame, self.within, self.axis)


class _Level(Upright):
    """What `no_spill` comes to while the arm stands still."""

    name = NoSpill.name

"""The constraint `no_spill`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from riem_planner.constraints.constraint import Excess
from riem_planner.constraints.upright import Upright
from riem_planner.inputs.fields import Direction
from riem_planner.model.fields import ConeAngle, MovingFrame
from riem_planner.signals.bound import Bound
from riem_planner.signals.enclosures import Enclosures
from riem_planner.signals.state import State

_LIGHTEST = 0.03
"""The share of its weight that the load keeps. In free fall, no direction would feel like up."""
_TINY = 1e-14
"""Keeps the verifier's formula finite in free fall."""


@dataclass(frozen=True, eq=False)
class NoSpill(Upright):
    """Like `upright`, but up is the direction that the load feels: its acceleration minus gravity.
    So the arm may bank, and a liquid at the frame's origin stays level in its cup.

    With f for that vector, the solver is given the cone |f| cos(within) ≤ axis · f, which is convex
    in f. It finds far better optima than on the angle itself, which jumps near free fall. The
    verifier measures the angle. At rest, both formulas are that of `upright`.
    """

    frame: MovingFrame
    """The frame of the arm that is at the liquid."""
    within: ConeAngle
    """The largest angle by which the axis may lean from that direction."""
    axis: Direction = (0.0, 0.0, 1.0)
    """The cup's upward direction, in that frame."""

    name = "no_spill"

    def bound(self, state: State) -> Bound:
        (axis, felt), most = _axis_and_felt(self, state), _squared_chord(self.within)
        size = (felt @ felt + self._rounding) ** 0.5
        return Bound(2 * (np.cos(self.within) * size - axis @ felt) + most, most=most)

    def measure(self, motion: Enclosures) -> Excess:
        return _FeltTilt(self.frame, self.within, self.axis).measure(motion)

    @cached_property
    def at_rest(self) -> Upright:
        return _Level(self.frame, self.within, self.axis)

    @cached_property
    def plain(self) -> Upright:
        return _FeltTilt(self.frame, self.within, self.axis, self._rounding)

    @property
    def _rounding(self) -> float:
        """Added to |f|², it rounds off the cone's tip."""
        return float(_LIGHTEST * np.sin(self.within)) ** 2


class _Level(Upright):
    """What `no_spill` comes to while the arm stands still."""

    name = NoSpill.name


@dataclass(frozen=True, eq=False)
class _FeltTilt(Upright):
    """`no_spill` as a bound on the angle alone: 2 − 2 cos θ."""

    rounding: float = _TINY

    name = NoSpill.name

    def bound(self, state: State) -> Bound:
        axis, felt = _axis_and_felt(self, state)
        squared = 1 / (felt @ felt + self.rounding)
        chord = axis - felt * squared**0.5
        return Bound(chord @ chord + self.rounding * squared, most=_squared_chord(self.within))


def _axis_and_felt(rule: Upright, state: State) -> tuple[Any, Any]:
    """The unit axis, and the acceleration minus gravity in units of gravity."""
    frame, up = state.frame(rule.frame), state.up
    axis = frame.direction(np.array(rule.axis) / np.linalg.norm(rule.axis))
    return axis, frame.acceleration / float(np.linalg.norm(state.gravity)) + up


def _squared_chord(angle: float) -> float:
    return float(2 * np.sin(angle / 2)) ** 2

"""Speed limits that fall toward a joint's stops, as a Franka's do.

At the distance x from a stop, the joint may move toward it at no more than

    max(0, √(2 · deceleration · x) − offset)

That is zero a little before the stop. Within this *dead zone* the joint may only move away.
"""

import math
from dataclasses import dataclass

import numpy as np

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError

TAG = "position_based_velocity_limits"
"""Franka's name for it, in a URDF's joint and in a limits file."""
KEYS = ("velocity_offset", "deceleration_limit")


@dataclass(frozen=True)
class Braking:
    """The two numbers of the limit, as a file gives them for one joint."""

    offset: float
    deceleration: float

    def __post_init__(self) -> None:
        if not (0 <= self.offset < math.inf and 0 < self.deceleration < math.inf):
            raise PlannerError(
                f"{TAG} needs a velocity_offset of 0 or more and a deceleration_limit above 0, "
                f"not {self.offset:g} and {self.deceleration:g}. Correct them, or remove it."
            )


@dataclass(frozen=True)
class StopLimit:
    """The limit on one planned joint's speed toward one stop.

    Attributes:
        joint: the index of the planned joint.
        sign: 1 for a stop above the joint's range, and −1 for one below.
        stop: the position of the stop.
    """

    joint: int
    sign: float
    stop: float
    offset: float
    deceleration: float

    def speed(self, position: float | Array) -> Array:
        """The highest speed toward the stop, at one position of the joint or at several."""
        room = np.maximum(self.sign * (self.stop - position), 0.0)
        return np.asarray(np.maximum(np.sqrt(2 * self.deceleration * room) - self.offset, 0.0))

    def last_position(self, speed: float) -> float:
        """The position nearest the stop at which the joint may still have this speed."""
        return self.stop - self.sign * (speed + self.offset) ** 2 / (2 * self.deceleration)

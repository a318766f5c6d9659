"""The limits of the planned joints."""

from dataclasses import dataclass

import numpy as np

from riem_planner.arrays import Array
from riem_planner.inputs.values import frozen


@dataclass(frozen=True, eq=False)
class Limits:
    """One value per planned joint, in SI units; infinite where there is no limit.

    `lower` and `upper` bound the position, and the others the absolute value.
    """

    lower: Array
    upper: Array
    velocity: Array
    acceleration: Array
    jerk: Array
    effort: Array
    effort_rate: Array

    @classmethod
    def unbounded(cls, count: int) -> "Limits":
        """No limits at all, for `count` joints."""
        none = frozen(np.full(count, np.inf))
        return cls(frozen(-none), none, none, none, none, none, none)

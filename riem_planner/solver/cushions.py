"""Extra margin on formula constraints and torques, where a grid is too coarse to follow them.

The solver bounds these through their values at six nodes of each segment. Where the motion
changes abruptly within one, the true curve overshoots between them, and the verifier refuses it.
Halving that segment cures this in the end, but may take ten rounds. Lowering its bound by the
overshoot cures it at once, at a small price in cost.
"""

from dataclasses import dataclass

import numpy as np

from riem_planner.arrays import Array
from riem_planner.curves.spline import Spline


@dataclass(frozen=True)
class Cushion:
    """A margin for each stretch of a motion, as a fraction of the limit.

    Attributes:
        ends: [stretch]: where each stretch ends, in phases from the start. 1.5 is halfway through
            the second phase.
        margins: [stretch].
    """

    ends: Array
    margins: Array

    @classmethod
    def of(cls, spline: Spline, margins: Array) -> "Cushion":
        """With one margin for each segment of a spline."""
        return cls(_in_phases(spline, spline.times[1:]), margins)

    def on(self, spline: Spline) -> Array:
        """[segment]: the margin in the middle of each segment of a spline, on any grid."""
        middles = _in_phases(spline, spline.times[1:] - spline.lengths / 2)
        return np.asarray(self.margins.take(self.ends.searchsorted(middles), mode="clip"))


def _in_phases(spline: Spline, times: Array) -> Array:
    stops = spline.times[spline.waypoints]
    return np.asarray(np.interp(times, stops, np.arange(len(stops))))

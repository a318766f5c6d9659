"""Bounds on how far the joints travel along a curve, and so on how much a distance can change."""

import math
from typing import TYPE_CHECKING

import numpy as np

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError

if TYPE_CHECKING:
    from scipy.interpolate import PPoly

_CELLS = 128


class Travel:
    """An upper bound on the distance ∫|q̇| dt that each joint travels along a curve.

    The curve is cut into cells within its polynomial pieces, whose Taylor series bound the speed.

    Attributes:
        corners: two rows of joint positions between which the curve stays.
    """

    def __init__(self, curve: "PPoly", duration: float) -> None:
        inner = curve.x[(curve.x > 0) & (curve.x < duration)]
        self._cells = cells = np.union1d(np.linspace(0.0, duration, _CELLS + 1), inner)
        widths, positions = np.diff(cells)[:, None], curve(cells)
        steps = np.zeros_like(positions)
        for order in range(1, len(curve.c)):
            steps[1:] += abs(curve(cells[:-1], order)) * (widths**order / math.factorial(order - 1))
        if not np.isfinite(positions + steps).all():
            raise PlannerError("the motion is not finite, so it cannot be checked for collisions.")
        self._steps, self._travelled = steps, np.cumsum(steps, axis=0)
        spread = steps.max(axis=0)
        self.corners = positions.min(axis=0) - spread, positions.max(axis=0) + spread

    def until(self, times: Array) -> Array:
        """[time, joint]: the bound up to each time. Subtract two rows for the time between."""
        places = np.interp(times, self._cells, np.arange(len(self._cells)))
        cells = np.minimum(places.astype(np.int64), len(self._cells) - 2)
        gained = (places - cells)[:, None] * self._steps.take(cells + 1, axis=0)
        return np.asarray(self._travelled.take(cells, axis=0) + gained)

    def even_times(self, levers: Array, step: float, most: int) -> Array:
        """Times from 0 to the end, between which a point with these levers moves about `step`."""
        moved = self._travelled @ levers
        count = int(min(moved[-1] / step, most)) + 1
        inner = np.interp(np.linspace(0, moved[-1], count + 1)[1:-1], moved, self._cells)
        return np.unique(np.r_[0.0, inner, self._cells[-1]])

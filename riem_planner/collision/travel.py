"""Bounds on how far the joints travel along a curve, and so on how much a distance can change."""

import math
from typing import Protocol

import numpy as np

from riem_planner.arrays import Array
from riem_planner.collision.kernel.polynomials import EVEN_CELLS, Polynomials, tabulate
from riem_planner.errors import PlannerError


class Curve(Protocol):
    """Piecewise polynomials of the planned joints: a `Spline`, or one of SciPy's PPoly."""

    @property
    def c(self) -> Array:
        """[power, piece, joint]: the coefficients, the highest power first."""

    @property
    def x(self) -> Array:
        """[piece + 1]: the times at which the pieces begin, and the end."""

    def __call__(self, times: Array, /) -> Array:
        """[time, joint]: the positions."""


def polynomials(curve: Curve) -> Polynomials:
    """A curve of the planned joints, as the kernels read it."""
    return Polynomials(np.array(curve.c, float, order="C"), np.array(curve.x, float))


class Travel:
    """An upper bound on the distance ∫|q̇| dt that each joint travels along a curve.

    The curve is cut into cells within its polynomial pieces, whose Taylor series bound the speed.

    Attributes:
        corners: two rows of joint positions between which the curve stays.
        cells, travelled: the times between the cells, and [time, joint] the bound up to each.
    """

    def __init__(self, curve: Curve, duration: float) -> None:
        self.curve = polynomials(curve)
        powers, pieces, joints = self.curve.coefficients.shape
        cells, self.corners = np.empty(EVEN_CELLS + pieces + 2), np.empty((2, joints))
        travelled, taylor = np.empty((len(cells), joints)), np.empty(powers)
        count = tabulate(self.curve, float(duration), cells, taylor, travelled, self.corners)
        self.cells: Array = cells[:count]
        self.travelled: Array = travelled[:count]
        if not math.isfinite(sum(self.travelled[-1].tolist()) + duration):
            raise PlannerError("the motion is not finite, so it cannot be checked for collisions.")

    def is_of(self, curve: Curve, duration: float) -> bool:
        """Whether these are the bounds of a curve, number for number."""
        ours = self.curve.coefficients, self.curve.breaks
        same = (a.tobytes() == b.tobytes() for a, b in zip(ours, (curve.c, curve.x), strict=True))
        return duration == self.cells[-1] and all(same)

    def until(self, times: Array) -> Array:
        """[time, joint]: the bound up to each time. Subtract two rows for the time between."""
        places = np.interp(times, self.cells, np.arange(len(self.cells)))
        cells = np.minimum(places.astype(np.int64), len(self.cells) - 2)
        before, after = self.travelled.take(cells, axis=0), self.travelled.take(cells + 1, axis=0)
        return np.asarray(before + (places - cells)[:, None] * (after - before))

    def even_times(self, levers: Array, step: float, most: int) -> Array:
        """Times from 0 to the end, between which a point with these levers moves about `step`."""
        moved = self.travelled @ levers
        count = int(min(moved[-1] / step, most)) + 1
        times = np.interp(np.arange(count + 1) * (moved[-1] / count), moved, self.cells)
        times[0], times[-1] = 0.0, self.cells[-1]
        return np.asarray(times[np.concatenate([[True], times[1:] > times[:-1]])])

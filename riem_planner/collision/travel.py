"""Bounds on how far the joints travel along a curve, and so on how much a distance can change."""

from typing import Protocol

import numpy as np

from riem_planner.arrays import Array
from riem_planner.collision.kernel.polynomials import Polynomials, tabulate
from riem_planner.errors import PlannerError

_CELLS = np.linspace(0.0, 1.0, 129)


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
        inner = curve.x[(curve.x > 0) & (curve.x < duration)]
        self.curve, cells = polynomials(curve), np.concatenate([_CELLS * duration, inner])
        cells.sort()
        self.cells: Array = cells[np.concatenate([[True], cells[1:] > cells[:-1]])]
        if len(self.cells) == 1:  # a curve of no duration is one cell too
            self.cells = self.cells.repeat(2)
        powers, _, joints = self.curve.coefficients.shape
        self._steps, self.corners = np.zeros((len(self.cells), joints)), np.zeros((2, joints))
        tabulate(self.curve, self.cells, np.empty(powers), self._steps, self.corners)
        self.travelled: Array = self._steps.cumsum(axis=0)
        if not np.isfinite(self.travelled[-1].sum() + duration):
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
        gained = (places - cells)[:, None] * self._steps.take(cells + 1, axis=0)
        return np.asarray(self.travelled.take(cells, axis=0) + gained)

    def even_times(self, levers: Array, step: float, most: int) -> Array:
        """Times from 0 to the end, between which a point with these levers moves about `step`."""
        moved = self.travelled @ levers
        count = int(min(moved[-1] / step, most)) + 1
        times = np.interp(np.arange(count + 1) * (moved[-1] / count), moved, self.cells)
        times[0], times[-1] = 0.0, self.cells[-1]
        return np.asarray(times[np.concatenate([[True], times[1:] > times[:-1]])])

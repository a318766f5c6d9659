"""C² quintic splines in Hermite form: position, velocity and acceleration at every knot."""

from dataclasses import dataclass
from functools import cache, cached_property
from math import comb
from typing import TYPE_CHECKING

import numpy as np
from numpy.polynomial import legendre, polynomial
from numpy.typing import NDArray

from riem_planner.arrays import Array
from riem_planner.budget import off_the_clock
from riem_planner.curves.kernel import quintics

if TYPE_CHECKING:
    from scipy.interpolate import PPoly

ORDER = np.array([0, 1, 2, 0, 1, 2])
"""Which derivative each of a segment's six values y = (q, h v, h² a, q′, h v′, h² a′) is."""

HERMITE = np.array(
    [
        [1, 0, 0, 0, 0, 0],
        [0, 1, 0, 0, 0, 0],
        [0, 0, 0.5, 0, 0, 0],
        [-10, -6, -1.5, 10, -4, 0.5],
        [15, 8, 1.5, -15, 7, -1],
        [-6, -3, -0.5, 6, -3, 0.5],
    ]
)
"""From y to the coefficients of 1, s, …, s⁵, where s runs from 0 to 1 over the segment."""

HERMITE_SLOPE = np.vstack([polynomial.polyder(HERMITE), np.zeros(6)])
"""The same for the derivative by s, kept in degree 5: its Bernstein points pair with the others."""


def basis(at: Array, derivative: int) -> Array:
    """[point, 6]: from y to a derivative by s."""
    return np.asarray(polynomial.polyval(at, polynomial.polyder(HERMITE, derivative)).T)


@cache
def lobatto(count: int) -> tuple[Array, Array]:
    """The nodes and weights of Gauss-Lobatto quadrature on [0, 1]."""
    last = legendre.Legendre.basis(count - 1)
    nodes = np.r_[-1, np.sort(last.deriv().roots().real), 1]
    return (nodes + 1) / 2, 1 / (count * (count - 1) * last(nodes) ** 2)


def interpolation(nodes: Array) -> Array:
    """From values at nodes to the coefficients of the polynomial through them."""
    return np.asarray(np.linalg.inv(polynomial.polyvander(nodes, len(nodes) - 1)), float)


def bernstein(coefficients: Array, derivative: int, pieces: int) -> Array:
    """[point, …]: the Bernstein points of a polynomial's derivative, on equal pieces of [0, 1].

    The derivative lies between the least and the greatest of them. Halving the pieces brings
    them four times closer to it.
    """
    derived = polynomial.polyder(coefficients, derivative)
    span = range(len(derived))
    convert = np.array([[comb(i, k) / comb(span[-1], k) for k in span] for i in span])
    points = [derived[:1]]
    for piece in range(pieces):
        shift = [[comb(j, k) * piece ** max(j - k, 0) / pieces**j for j in span] for k in span]
        points.append(convert[1:] @ np.array(shift) @ derived)
    joined = np.concatenate(points)
    return np.where(abs(joined) < 1e-11, 0.0, joined)


@dataclass(frozen=True)
class Spline:
    """A motion.

    Attributes:
        times: [knot], from 0.
        knots: [knot, joint, 3].
        waypoints: the knots that are the start, the via points and the goal. A *phase* is the
            stretch between two of them.
    """

    times: Array
    knots: Array
    waypoints: NDArray[np.int64]

    @property
    def duration(self) -> float:
        return float(self.times[-1])

    @cached_property
    def arrays(self) -> tuple[Array, Array, NDArray[np.int64]]:
        """Its fields, as a kernel takes them."""
        times, knots = np.array(self.times, float), np.array(self.knots, float, order="C")
        return times, knots, np.array(self.waypoints, np.int64)

    @cached_property
    def lengths(self) -> Array:
        return self.times[1:] - self.times[:-1]

    @cached_property
    def segments(self) -> Array:
        """[segment, joint, 6]: y, with positions measured from the segment's start."""
        y = np.empty((len(self.times) - 1, self.knots.shape[1], 6))
        quintics.hermite_values(*self.arrays[:2], y)
        return y

    def locate(self, t: Array) -> tuple[NDArray[np.intp], Array]:
        """The segment of each time, and how far along it that is."""
        segment = self.times[1:-1].searchsorted(t, "right")
        return segment, (t - self.times[segment]) / self.lengths[segment]

    def states(self, t: Array, orders: int = 3) -> Array:
        """[time, joint, derivative], up to jerk; exactly the knot's values at a knot."""
        states = np.empty((len(t), self.knots.shape[1], orders))
        quintics.evaluate(*self.arrays[:2], np.array(t, float), states)
        return states

    def __call__(self, t: Array, derivative: int = 0) -> Array:
        """[time, joint]."""
        return self.states(t, derivative + 1)[..., derivative].copy()

    def part(self, phases: range) -> "Spline":
        """The stretch that these phases make up, with its times from 0."""
        if phases.start == 0 and phases.stop + 1 >= len(self.waypoints):
            return self
        stops = self.waypoints[phases.start : phases.stop + 1]
        kept = slice(stops[0], stops[-1] + 1)
        return Spline(self.times[kept] - self.times[stops[0]], self.knots[kept], stops - stops[0])

    def divided(self, grid: Array) -> "Spline":
        """The same curve, with every segment cut at the nodes `grid`, which run from 0 to 1."""
        times = np.full((len(grid) - 1) * len(self.lengths) + 1, self.duration)
        times[:-1] = (self.times[:-1, None] + self.lengths[:, None] * grid[:-1]).ravel()
        return Spline(times, self.states(times), self.waypoints * (len(grid) - 1))

    def split(self, marked: NDArray[np.bool_]) -> "Spline":
        """The same curve, with a new knot in the middle of every marked segment."""
        if len(marked) != len(self.lengths):
            raise ValueError(f"{len(marked)} marks do not fit {len(self.lengths)} segments")
        times = np.empty(len(self.times) + np.count_nonzero(marked))
        stops = self.arrays[2].copy()
        quintics.halve(self.arrays[0], np.array(marked, bool), times, stops)
        return Spline(times, self.states(times), stops)

    @cached_property
    def c(self) -> Array:
        """[power, segment, joint]: its coefficients, as SciPy's PPoly has them."""
        coefficients = self.segments @ HERMITE.T / self.lengths[:, None, None] ** np.arange(6)
        coefficients[..., 0] = self.knots[:-1, :, 0]
        return np.asarray(coefficients.transpose(2, 0, 1)[::-1].copy())

    @property
    def x(self) -> Array:
        """The times of its knots, by PPoly's name. With `c`, that makes it a `travel.Curve`."""
        return self.arrays[0]

    def polynomial(self) -> "PPoly":
        """The same curve as one of SciPy's."""
        with off_the_clock():
            from scipy.interpolate import PPoly  # slow to import, and no plan needs it
        return PPoly.construct_fast(self.c.copy(), self.x.copy())

    def retimed(self, duration: float) -> "Spline":
        """The same path, run uniformly slower or faster."""
        if duration == self.duration:
            return self
        ratio = duration / self.duration
        times = self.times * ratio
        times[-1] = duration
        return Spline(times, self.knots / ratio ** ORDER[:3], self.waypoints)

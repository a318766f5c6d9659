"""The motions among which the search chooses: quintic B-splines from rest to rest at the start."""

import math

import numpy as np
from scipy.interpolate import BSpline

from riem_planner.arrays import Array
from riem_planner.curves.spline import Spline

DEGREE = 5
SEGMENT = 0.4
"""Seconds. The motion has little above 1.25 Hz, well below where an arm's gears resonate."""
FEWEST_SEGMENTS = 10


class RoundTrips:
    """A motion is the start plus a sum of bumps, weighted by its *points* [bump, joint].

    Each bump spans six segments, and leaves its ends with no velocity, acceleration or jerk.

    Attributes:
        times: the knots.
        count: the number of bumps.
    """

    def __init__(self, start: Array, duration: float) -> None:
        segments = max(math.ceil(duration / SEGMENT - 1e-9), FEWEST_SEGMENTS)
        self.start, self.times = start, np.linspace(0.0, duration, segments + 1)
        knots = np.r_[[0.0] * DEGREE, self.times, [duration] * DEGREE]
        weights = np.eye(segments + DEGREE)[:, 4:-4]
        self._bumps, self.count = BSpline(knots, weights, DEGREE), weights.shape[1]

    def samples(self, per_segment: int, shift: float = 0.5) -> Array:
        """Evenly spread times. With no `shift`, the knots are among them."""
        count = per_segment * (len(self.times) - 1)
        return (np.arange(count) + shift) * self.times[-1] / count

    def basis(self, times: Array, orders: int = 3) -> Array:
        """[order, time, bump]: what turns points into displacements and their derivatives."""
        return np.array([self._bumps(times, order) for order in range(orders)])

    def states(self, basis: Array, points: Array) -> Array:
        """[order, time, joint]: positions, velocities and so on."""
        states = basis @ points
        states[0] += self.start
        return np.asarray(states)

    def spline(self, points: Array) -> Spline:
        """The same motion, as a plan holds it."""
        knots = self.states(self.basis(self.times), points).transpose(1, 2, 0).copy()
        knots[[0, -1], :, 0], knots[[0, -1], :, 1:] = self.start, 0.0
        return Spline(self.times, knots, np.array([0, len(self.times) - 1]))

"""Bounds on signals that hold at every instant of a spline, by Pinocchio alone.

Position, velocity, acceleration and jerk are polynomials, and lie between their least and their
greatest Bernstein point. All other signals are analytic on each segment. They are sampled at
Chebyshev nodes, and bounded by the interpolant's Bernstein points plus the size of its last terms.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from riem_planner.arrays import Array
from riem_planner.curves.spline import (
    HERMITE,
    HERMITE_SLOPE,
    Spline,
    basis,
    bernstein,
    interpolation,
)
from riem_planner.model.robot import Robot, smooth_torques
from riem_planner.signals.measured import Measurements
from riem_planner.signals.state import Signal

PIECES = 8
"""Bernstein points are taken on this many equal pieces of a segment, which makes them tight."""
_DEGREE = 9
_NODES = (1 - np.cos(np.pi * np.arange(_DEGREE + 1) / _DEGREE)) / 2
_POLYNOMIAL = [bernstein(HERMITE, order, PIECES) for order in range(4)]
_PAIRED_VELOCITY = bernstein(HERMITE_SLOPE, 0, PIECES)
_SAMPLED = [bernstein(interpolation(_NODES), order, PIECES) for order in range(2)]
_TO_CHEBYSHEV = np.linalg.inv(chebyshev.chebvander(2 * _NODES - 1, _DEGREE))
"""From a segment's samples to the coefficients of their Chebyshev series on [−1, 1]."""
_STATES = np.concatenate([basis(_NODES, order) for order in range(3)])
_RATE_POWERS = -np.arange(4.0)[:, None, None]


class Enclosure(NamedTuple):
    """On each segment, a quantity lies between its points, give or take `spread`.

    Attributes:
        points: [point, segment, entry], in even steps along the segment.
        spread: [segment, entry], or 0.
    """

    points: Array
    spread: Array | float = 0.0


class Enclosures:
    """The enclosures of one robot's signals along one spline."""

    def __init__(self, robot: Robot, spline: Spline) -> None:
        self.robot, self.spline = robot, spline
        self._y = spline.segments.transpose(2, 0, 1).copy()
        self._origins = spline.knots[:-1, :, 0]
        self._rates = spline.lengths[:, None] ** _RATE_POWERS

    def of_joints(self, derivative: int) -> Enclosure:
        """Of the joints' position, or of one of its first three derivatives."""
        if derivative:
            return Enclosure(_times(_POLYNOMIAL[derivative], self._y * self._rates[derivative]))
        return Enclosure(_times(_POLYNOMIAL[0], self._y) + self._origins)

    def paired_velocity(self) -> Array:
        """Bernstein points of the velocity, one for each of those of the position."""
        return np.asarray(_times(_PAIRED_VELOCITY, self._y) * self._rates[1])

    def of_torque(self, derivative: int) -> Enclosure:
        """Of the torque without Coulomb friction, or of its rate."""
        return self._enclose(self._torques, derivative)

    def of_formula(self, result: Any) -> Enclosure:
        """Of the result of a formula that has been run on `measurements.state`."""
        values = self.measurements.values(result)
        return self._enclose(self.by_segment(values.reshape(len(values), -1)), 0)

    def series(self, signal: Signal) -> tuple[Array, Array]:
        """A signal's Chebyshev series [term, segment], and by how much that may be off."""
        samples = self.by_segment(self.measurements.of(signal))
        coefficients = _TO_CHEBYSHEV @ (samples - samples[0])
        coefficients[0] += samples[0]
        return coefficients, abs(coefficients[-2:]).sum(axis=0)

    @cached_property
    def measurements(self) -> Measurements:
        """The states at the nodes. `by_segment` puts their rows in place."""
        return Measurements(self.robot, *self._states)

    def by_segment(self, rows: Array) -> Array:
        """[node, segment, …] from the rows of `measurements`."""
        count = len(self._origins)
        every = np.concatenate([rows[:-1], rows[1:count], rows[-1:]])
        return every.reshape(_DEGREE + 1, count, *rows.shape[1:])

    @cached_property
    def _states(self) -> Array:
        """[derivative, row, joint]. A segment's last node is the next one's first, and left out."""
        count, joints = self._origins.shape
        states = _times(_STATES, self._y).reshape(3, -1, count, joints) * self._rates[:3, None]
        states[0] += self._origins
        distinct = np.arange(_DEGREE * count + 1)
        distinct[-1] += count - 1
        return np.asarray(states.reshape(3, -1, joints).take(distinct, axis=1))

    @cached_property
    def _torques(self) -> Array:
        return self.by_segment(smooth_torques(self.robot, *self._states))

    def _enclose(self, samples: Array, derivative: int) -> Enclosure:
        changes = samples - samples[0]
        points = _times(_SAMPLED[derivative], changes)
        tail = abs(_times(_TO_CHEBYSHEV[-2:], changes)).sum(axis=0)
        if derivative:
            return Enclosure(points * self._rates[1], tail * (2 * _DEGREE**2) * self._rates[1])
        return Enclosure(points + samples[0], tail)


def _times(matrix: Array, values: Array) -> Array:
    """A matrix times the first axis of an array, as one product."""
    return np.asarray(matrix.dot(values.reshape(len(values), -1))).reshape(-1, *values.shape[1:])

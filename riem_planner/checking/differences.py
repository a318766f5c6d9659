"""Rates from the differences of samples, with bounds on what rounding does to them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from riem_planner.arrays import Array

_WIDEST = 0.3
"""Samples are compared over strides of up to this many seconds."""


class Series(NamedTuple):
    """Values [row, …] at times [row], each of which may be off by its `errors`."""

    times: Array
    values: Array
    errors: Array

    def rows(self, chosen: slice | NDArray[np.int64]) -> "Series":
        """Some of the rows."""
        return Series(self.times[chosen], self.values[chosen], self.errors[chosen])


def strides(times: Array, order: int) -> Iterator[int]:
    """1, 2, 4, … rows. A wide stride sees less noise, and a narrow one sees shorter faults."""
    stride, step = 1, np.median(np.diff(times))
    while order * stride < len(times) and (stride == 1 or stride * step <= _WIDEST):
        yield stride
        stride *= 2


def difference(series: Series, order: int, stride: int = 1) -> Series:
    """The divided differences of [row, joint], scaled to be a derivative, at their middle times.

    By the mean value theorem, every smooth curve through the samples has that very derivative
    somewhere among the rows that were used.
    """
    times, values, errors = series
    for level in range(1, order + 1):
        spans = (times[level * stride :] - times[: -level * stride])[:, None] / level
        values = (values[stride:] - values[:-stride]) / spans
        errors = (errors[stride:] + errors[:-stride]) / spans
    return Series((times[order * stride :] + times[: len(values)]) / 2, values, errors)


def estimated_states(positions: Series) -> tuple[Series, Array]:
    """The mean states [row, joint, 3] round the inner rows, from the parabola through each three.

    A second difference is a weighted mean of the acceleration. The position and the velocity are
    averaged alike, so that the three belong together. Also gives [row]: the longer step, in s.
    """
    steps = np.diff(positions.times)[:, None]
    before, after = steps[:-1], steps[1:]
    slopes, bends = difference(positions, 1), difference(positions, 2)
    share, shift = after / (before + after), (after - before) / 3
    spread = (before**2 - before * after + after**2) / 12

    def states(q: Array, slope: Array, a: Array, shift: Array) -> Array:
        v = share * slope[:-1] + (1 - share) * slope[1:]
        return np.stack([q[1:-1] + shift * v + spread * a, v + shift * a, a], axis=2)

    values = states(positions.values, slopes.values, bends.values, shift)
    errors = states(positions.errors, slopes.errors, bends.errors, abs(shift))
    return Series(positions.times[1:-1], values, errors), np.maximum(before, after)[:, 0]

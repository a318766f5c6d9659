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
    """The states [row, joint, 3] at the inner rows, from the parabola through each three.

    Also gives [row]: the longer of the two steps, in s.
    """
    steps = np.diff(positions.times)[:, None]
    slopes, bends = difference(positions, 1), difference(positions, 2)
    share = steps[1:] / (steps[1:] + steps[:-1])
    values, errors = (
        np.stack([q[1:-1], share * v[:-1] + (1 - share) * v[1:], a], axis=2)
        for q, v, a in zip(positions[1:], slopes[1:], bends[1:], strict=True)
    )
    return Series(positions.times[1:-1], values, errors), np.maximum(steps[1:], steps[:-1])[:, 0]

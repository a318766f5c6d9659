"""Bounds on any formula along a motion, however sharp its peaks.

Samples of a formula such as exp(−(x / 1 mm)²) may miss its peak altogether. But its signals are
smooth, and each segment's Chebyshev series gives them to within a known error. So the formula is
run in interval arithmetic on pieces of the segments. On a piece it lies within its value at the
middle, give or take its highest rate times half the length. That closes in with the square of the
length, and a piece is cut until its bound is close enough.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import NDArray

from riem_planner.arrays import Array
from riem_planner.budget import checkpoint
from riem_planner.signals.bound import Bound
from riem_planner.signals.enclosures import Enclosure, Enclosures
from riem_planner.signals.intervals import Interval, Trend, interval
from riem_planner.signals.state import Signal, State

_FIRST_PIECES = 16
_CUTS = 4
_ROUNDS = 10
_MOST_PIECES = 100_000
_CLOSE = 1e-3
"""A bound may exceed the formula's own extreme by this share of its size, if it stays in range."""
_ROUNDING = 5e-9


class _Pieces(NamedTuple):
    """Stretches of the segments, each of which runs from −1 to 1. They are all equally long."""

    segment: NDArray[np.intp]
    middle: Array
    radius: float

    def cut(self, count: int) -> "_Pieces":
        offsets = self.radius * ((2 * np.arange(count) + 1) / count - 1)
        middles = (self.middle[:, None] + offsets).ravel()
        return _Pieces(np.repeat(self.segment, count), middles, self.radius / count)


def enclose(motion: Enclosures, formula: Callable[[State], Bound]) -> Enclosure:
    """An enclosure of a bound's formula. It is NaN on a segment where the formula is undefined."""
    count = len(motion.spline.lengths)
    pieces = _Pieces(np.arange(count), np.zeros(count), 1.0).cut(_FIRST_PIECES)
    series = cache(motion.series)
    bound, reach, attained = _on_pieces(motion, series, formula, pieces)
    # Both sides are handled at once, as upper bounds: on minus the formula, and on the formula.
    limits, sizes = (bound.range * [[-1], [1]])[:, None], bound.sizes
    found = np.full((2, _FIRST_PIECES, count, len(sizes)), -np.inf)
    peaks = np.full(limits.shape, -np.inf)
    for remaining in range(_ROUNDS, -1, -1):
        peaks = np.maximum(peaks, attained.max(axis=1, keepdims=True))
        room = np.where(peaks > limits + _ROUNDING * sizes, np.inf, limits - peaks)
        enough = peaks + np.minimum(room + _ROUNDING * sizes, _CLOSE * sizes)
        loose = (~(reach <= enough) & np.isfinite(limits) & ~np.isnan(peaks)).any(axis=(0, 2))
        if not remaining or _CUTS * loose.sum() > _MOST_PIECES:
            loose[:] = False
        place = ((pieces.middle + 1) / 2 * _FIRST_PIECES).astype(int)
        where: Any = slice(None), place[~loose], pieces.segment[~loose]
        np.maximum.at(found, where, np.maximum(reach, attained)[:, ~loose])
        if not loose.any():
            break
        checkpoint()
        pieces = _Pieces(pieces.segment[loose], pieces.middle[loose], pieces.radius).cut(_CUTS)
        _, reach, attained = _on_pieces(motion, series, formula, pieces)
    points = np.stack([-found[0], found[1]], axis=1)
    return Enclosure(points.reshape(2 * _FIRST_PIECES, count, -1))


def _on_pieces(
    motion: Enclosures,
    series: Callable[[Signal], tuple[Array, Array]],
    formula: Callable[[State], Bound],
    pieces: _Pieces,
) -> tuple[Bound, Array, Array]:
    """The bound; what its value may reach on each piece; and what it attains in the middle.

    Both arrays are [side, piece, entry], and their first side is for minus the value.
    """
    signal = cache(lambda name: _signal(*series(name), pieces))
    bound = formula(State(motion.robot, lambda name: signal(name)[0]))
    trends = formula(State(motion.robot, lambda name: signal(name)[1])).entries
    reach, attained = np.empty((2, 2, len(pieces.middle), len(trends)))
    for entry, (number, trend) in enumerate(zip(bound.entries, trends, strict=True)):
        middle = whole = interval(number)
        if isinstance(trend, Trend):
            near = middle + trend.rate * Interval(*_both_ways(0.0, pieces.radius))
            whole = Interval(
                np.fmax(near.low, trend.value.low), np.fmin(near.high, trend.value.high)
            )
        reach[0, :, entry], reach[1, :, entry] = -whole.low, whole.high
        attained[0, :, entry], attained[1, :, entry] = -middle.low, middle.high
    return bound, reach, attained


def _signal(coefficients: Array, error: Array, pieces: _Pieces) -> tuple[Interval, Trend]:
    """A signal in the middle of each piece and all along it, from its series [term, segment]."""
    slopes = chebyshev.chebder(coefficients)
    most_bend = abs(chebyshev.chebder(slopes)).sum(axis=0)[pieces.segment]
    value, rate = (
        chebyshev.chebval(pieces.middle, terms[:, pieces.segment], tensor=False)
        for terms in (coefficients, slopes)
    )
    error, drift = error[pieces.segment], most_bend * pieces.radius
    travel = (abs(rate) + drift / 2) * pieces.radius
    along = Trend(Interval(*_both_ways(value, error + travel)), Interval(*_both_ways(rate, drift)))
    return Interval(*_both_ways(value, error)), along


def _both_ways(centre: Any, distance: Any) -> tuple[Any, Any]:
    return centre - distance, centre + distance

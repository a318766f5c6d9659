"""A formula with the range in which it has to stay."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from riem_planner.arrays import Array

_LOPSIDED = 10
"""A range's size is at most this many times that of its end nearer to 0, or this many units."""


@dataclass(frozen=True)
class Bound:
    """least ≤ value ≤ most. The value is a number or a vector, and is smooth in the state.

    `least` and `most` are floats, or one float for each entry of the value. So is `size`, which
    replaces the scale that the range gives to tolerances and margins.
    """

    value: Any
    least: ArrayLike = -np.inf
    most: ArrayLike = np.inf
    size: ArrayLike | None = None

    @cached_property
    def entries(self) -> list[Any]:
        """The value as a flat list."""
        return list(np.asarray(self.value, object).flat)

    @cached_property
    def range(self) -> Array:
        """[2, entry]: `least` and `most`."""
        ends = np.empty((2, len(self.entries)))
        ends[0], ends[1] = np.ravel(self.least), np.ravel(self.most)
        return ends

    @cached_property
    def sizes(self) -> Array:
        """[entry]: the scale of which tolerances and margins are fractions."""
        if self.size is not None:
            return np.full(len(self.entries), self.size, float)
        return sizes_of(self.range)


def sizes_of(ends: Array) -> Array:
    """[entry]: half the width of a range [2, entry]; if it has one end, that end's size, or 1.

    A far end, such as −1e9 in place of none, does not widen the tolerance at the near one.
    """
    finite = np.isfinite(ends)
    known = np.where(finite, ends, 0.0)
    halves = np.minimum((known[1] - known[0]) / 2, _largest_sizes(known))
    sizes = np.where(finite.all(axis=0), halves, abs(known).sum(axis=0))
    return np.where(sizes > 0, sizes, 1.0)


def is_lopsided(ends: Array) -> bool:
    """Whether the two ends [2] of a range are so unlike that no one scale suits both."""
    return bool(_largest_sizes(ends) < (ends[1] - ends[0]) / 2 < np.inf)


def _largest_sizes(ends: Array) -> Array:
    return np.asarray(_LOPSIDED * np.maximum(abs(ends).min(axis=0), 1.0))

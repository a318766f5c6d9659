"""Given durations between waypoints, as equations on the waypoints' times."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from riem_planner.arrays import Array
from riem_planner.lanes import LANES
from riem_planner.solver.kernel.elements import Indices, Layout


class Span(NamedTuple):
    """So many seconds pass from one waypoint to a later one."""

    first: int
    last: int
    seconds: float


class SpanTerm:
    """The equation t_last − t_first − seconds = 0, with the methods of a `KnotTerm`.

    Attributes:
        indices: those of the two times that are unknowns.
    """

    def __init__(self, span: Span, layout: Layout) -> None:
        ends, signs = [span.first, span.last], np.array([-1.0, 1.0])
        free = layout.time_unknown[ends] >= 0
        self.indices: Indices = layout.time_unknown[ends][free]
        self._slopes = signs[free]
        self._offset = span.seconds - signs[~free] @ layout.time_known[ends][~free]

    def evaluate(self, x: Array, c: Array, e: Array) -> float:
        """Fill e. It has no c and no cost."""
        e[0] = self._slopes @ x[self.indices] - self._offset
        return 0.0

    def linearise(self, z: Array, stiffness: Array, y: Array, equality_stiffness: float) -> Array:
        """Its block of the Newton matrix."""
        return equality_stiffness * np.outer(self._slopes, self._slopes)

    def add_gradient(self, z: Array, y: Array, gradient: Array) -> None:
        """Add ∇(y e) to a gradient by all the unknowns."""
        gradient[self.indices] += y[0] * self._slopes

    def changes(self, step: Array, c: Array, e: Array) -> None:
        """Fill the change of e, for a step of all the unknowns."""
        e[0] = self._slopes @ step[self.indices]

    def formula_multipliers(self, z: Array, y: Array) -> Array:
        """The derivative of y e by the duration that passes."""
        return y


def widened(layout: Layout, spans: Iterable[Span], first: Indices, offsets: Indices) -> int:
    """Make room in a skyline for spans of several phases, and return its number of entries."""
    starts = first[::LANES].copy()
    for span in spans:
        column, row = layout.time_unknown[[span.first, span.last]]
        if min(column, row) >= 0:
            starts[row // LANES] = min(starts[row // LANES], column - column % LANES)
    sizes = LANES * (LANES * np.arange(1, len(starts) + 1) - starts)
    first[:] = np.repeat(starts, LANES)
    offsets[:] = ((np.cumsum(sizes) - sizes - LANES * starts)[:, None] + np.arange(LANES)).ravel()
    return int(sizes.sum())

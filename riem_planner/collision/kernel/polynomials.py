"""Piecewise polynomial curves in joint space, and bounds on how far they travel."""

from typing import NamedTuple

import numpy as np

from riem_planner.arrays import Array
from riem_planner.compiler import direct, inline

EVEN_CELLS = 128


class Polynomials(NamedTuple):
    """A curve in the form of SciPy's PPoly.

    Attributes:
        coefficients: [power, piece, joint], the highest power first.
        breaks: [piece + 1]: the times at which the pieces begin, and the end.
    """

    coefficients: Array
    breaks: Array


@inline
def interval(times: Array, time: float) -> int:
    """Between which two of some increasing times another is. The outer intervals have no end."""
    low, high = 0, len(times) - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if times[np.uint64(middle)] <= time else (low, middle)
    return low


@inline
def position_at(curve: Polynomials, time: float, rows: Array, row: int) -> None:
    """Write the curve's value into one of some rows."""
    piece = interval(curve.breaks, time)
    along = time - curve.breaks[piece]
    for joint in range(rows.shape[1]):
        value = 0.0
        for power in range(len(curve.coefficients)):
            value = value * along + curve.coefficients[power, np.uint64(piece), joint]
        rows[row, joint] = value


@inline
def _divide(breaks: Array, duration: float, cells: Array) -> int:
    """Write `EVEN_CELLS` even steps from 0 to `duration`, and the breaks among them, in order.

    Returns the number of those times. A curve of no duration is one cell too.
    """
    cells[0], count, piece = 0.0, 1, 0
    for step in range(1, EVEN_CELLS + 1):
        time = duration * (step / EVEN_CELLS)
        while piece < len(breaks) and breaks[piece] < time:
            if breaks[piece] > cells[count - 1]:
                cells[count], count = breaks[piece], count + 1
            piece += 1
        if time > cells[count - 1] or (step == EVEN_CELLS and count == 1):
            cells[count], count = time, count + 1
    return count


@direct
def tabulate(
    curve: Polynomials,
    duration: float,
    cells: Array,
    taylor: Array,
    travelled: Array,
    corners: Array,
) -> int:
    """Bound the travel in cells of time, each of which lies within one piece, and count the times.

    A cell's Taylor series bounds the speed in it. `cells` gets the times between the cells, and
    `travelled` [time, joint] the bound up to each: both need room for the even times and for the
    breaks. `corners` [2, joint] gets a box round the whole curve. `taylor` [power] is scratch.
    """
    count, times = len(taylor), _divide(curve.breaks, duration, cells)
    for joint in range(travelled.shape[1]):
        travelled[0, joint], corners[0, joint], corners[1, joint] = 0.0, np.inf, -np.inf
    for cell in range(times - 1):
        piece, width = interval(curve.breaks, cells[cell]), cells[cell + 1] - cells[cell]
        along = cells[cell] - curve.breaks[piece]
        for joint in range(travelled.shape[1]):
            for power in range(count):
                taylor[power] = curve.coefficients[power, np.uint64(piece), joint]
            for last in range(count - 1, 0, -1):  # Horner's scheme moves the series to the cell
                for power in range(1, last + 1):
                    taylor[np.uint64(power)] += along * taylor[np.uint64(power - 1)]
            step = 0.0
            for power in range(count - 1):
                step = (step + (count - 1 - power) * abs(taylor[power])) * width
            here = taylor[count - 1]
            # This is not finite if the position is not.
            travelled[cell + 1, joint] = travelled[cell, joint] + step + 0.0 * here
            corners[0, joint] = min(corners[0, joint], here - step)
            corners[1, joint] = max(corners[1, joint], here + step)
    return times

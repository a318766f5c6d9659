"""Piecewise polynomial curves in joint space, and bounds on how far they travel."""

from typing import NamedTuple

import numpy as np

from riem_planner.arrays import Array
from riem_planner.compiler import direct, inline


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


@direct
def tabulate(curve: Polynomials, cells: Array, taylor: Array, steps: Array, corners: Array) -> None:
    """Bound the travel in cells of time, each of which lies within one piece.

    A cell's Taylor series bounds the speed in it. `steps` [cell + 1, joint] gets that times its
    width, after a row of zeros. `corners` [2, joint] gets a box round the whole curve. `taylor`
    [power] is scratch.
    """
    count = len(taylor)
    for joint in range(steps.shape[1]):
        steps[0, joint], corners[0, joint], corners[1, joint] = 0.0, np.inf, -np.inf
    for cell in range(len(cells) - 1):
        piece, width = interval(curve.breaks, cells[cell]), cells[cell + 1] - cells[cell]
        along = cells[cell] - curve.breaks[piece]
        for joint in range(steps.shape[1]):
            for power in range(count):
                taylor[power] = curve.coefficients[power, np.uint64(piece), joint]
            for last in range(count - 1, 0, -1):  # Horner's scheme moves the series to the cell
                for power in range(1, last + 1):
                    taylor[np.uint64(power)] += along * taylor[np.uint64(power - 1)]
            step = 0.0
            for power in range(count - 1):
                step = (step + (count - 1 - power) * abs(taylor[power])) * width
            here = taylor[count - 1]
            steps[cell + 1, joint] = step + 0.0 * here  # not finite if the position is not
            corners[0, joint] = min(corners[0, joint], here - step)
            corners[1, joint] = max(corners[1, joint], here + step)

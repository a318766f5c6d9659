"""The shape of a recorded path: the points that it went out of its way for, and the path itself."""

import numpy as np

from riem_planner.analysis.motions.estimation import Estimate
from riem_planner.arrays import Array

DETOUR = 1.2
"""A path that is this many times as long as the straight line had somewhere to go."""
NEGLIGIBLE = 0.02
"""In rad or m: a way that is too short to have had a purpose."""
LEAST_TOLERANCE, MOST_POINTS = 0.002, 300


def turning_points(positions: Array) -> list[int]:
    """The rows of the points without which a path would be much shorter.

    A tour whose corners are blended has no stops, but a plan that left out its corners would not
    do the same job. So a path is cut at its furthest point until each part is nearly straight.
    """
    along, found, parts = _along(positions), [], [(0, len(positions) - 1)]
    while parts:
        first, last = parts.pop()
        rows = positions[first : last + 1]
        chord = np.linalg.norm(rows[-1] - rows[0])
        ways = sum(np.linalg.norm(rows - end, axis=1) for end in rows[[0, -1]])
        if along[last] - along[first] > DETOUR * chord + NEGLIGIBLE and last - first > 1:
            # A path may go to and fro between its ends, and no point of it lie beyond them.
            inner = np.argmax(ways) if np.max(ways) > chord + NEGLIGIBLE else _first_reversal(rows)
            if 0 < inner < len(rows) - 1:
                found.append(first + int(inner))
                parts += [(first, found[-1]), (found[-1], last)]
    return sorted(found)


def recorded_path(estimate: Estimate) -> tuple[Array, float]:
    """Points [point, joint] of the path, and a tolerance that covers the noise in them."""
    positions = estimate.positions
    noise = np.sqrt(np.mean(np.sum((estimate.recorded - positions) ** 2, axis=1)))
    tolerance = float(np.clip(3 * noise, LEAST_TOLERANCE, NEGLIGIBLE))
    along = _along(positions)
    seconds = float(np.ptp(estimate.times))
    count = int(np.clip(along[-1] / (3 * tolerance), 1, MOST_POINTS * max(seconds / 5, 1)))
    inner = along.searchsorted(np.linspace(0, along[-1], count + 1)[1:-1])
    rows = np.unique([0, *inner, *turning_points(positions), len(along) - 1])
    return positions[rows], tolerance


def _along(positions: Array) -> Array:
    return np.r_[0.0, np.cumsum(np.linalg.norm(np.diff(positions, axis=0), axis=1))]


def _first_reversal(rows: Array) -> int:
    """The row from which the path first comes back toward its start; 0 if it never does."""
    distances = np.linalg.norm(rows - rows[0], axis=1)
    back = np.maximum.accumulate(distances) - distances > NEGLIGIBLE
    return int(distances[: back.argmax() + 1].argmax())

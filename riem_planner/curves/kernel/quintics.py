"""Evaluating a quintic spline in Hermite form."""

import numpy as np
from numpy.typing import NDArray

from riem_planner.arrays import Array, Mask
from riem_planner.compiler import direct


@direct
def evaluate(times: Array, knots: Array, at: Array, states: Array) -> None:
    """Fill [time, joint, derivative], up to jerk. At a knot, that knot's own values are given."""
    for row in range(len(at)):
        k = min(max(np.searchsorted(times, at[row], "right") - 1, 0), len(times) - 2)
        h = times[k + 1] - times[k]
        s = (at[row] - times[k]) / h
        for joint in range(knots.shape[1]):
            here, there = knots[k, joint], knots[k + 1, joint]
            c1, c2 = h * here[1], h * h * here[2] / 2
            # What the Taylor polynomial of the segment's start misses at its end.
            q, v, a = (
                there[0] - here[0] - c1 - c2,
                h * there[1] - c1 - 2 * c2,
                h * h * there[2] - 2 * c2,
            )
            c3, c4, c5 = 10 * q - 4 * v + a / 2, 7 * v - 15 * q - a, 6 * q - 3 * v + a / 2
            values = (
                here[0] + s * (c1 + s * (c2 + s * (c3 + s * (c4 + s * c5)))),
                here[1] + s * (2 * c2 + s * (3 * c3 + s * (4 * c4 + s * 5 * c5))) / h,
                here[2] + s * (6 * c3 + s * (12 * c4 + s * 20 * c5)) / (h * h),
                (6 * c3 + s * (24 * c4 + s * 60 * c5)) / (h * h * h),
            )
            for order in range(states.shape[2]):
                states[row, joint, order] = there[order] if s == 1 and order < 3 else values[order]


@direct
def hermite_values(times: Array, knots: Array, y: Array) -> None:
    """Fill [segment, joint, 6] with (q, h v, h² a) at both ends, q from the segment's start."""
    for k in range(len(y)):
        h = times[k + 1] - times[k]
        for joint in range(y.shape[1]):
            for side in range(2):
                y[k, joint, 3 * side] = knots[k + side, joint, 0] - knots[k, joint, 0]
                y[k, joint, 3 * side + 1] = h * knots[k + side, joint, 1]
                y[k, joint, 3 * side + 2] = h * h * knots[k + side, joint, 2]


@direct
def halve(times: Array, marked: Mask, finer: Array, stops: NDArray[np.int64]) -> None:
    """Fill `finer` with the times and the middles of the marked segments, and renumber `stops`."""
    added = stop = 0
    for k in range(len(times)):
        finer[k + added] = times[k]
        if stop < len(stops) and stops[stop] == k:
            stops[stop], stop = k + added, stop + 1
        if k < len(marked) and marked[k]:
            added += 1
            finer[k + added] = times[k] + (times[k + 1] - times[k]) / 2

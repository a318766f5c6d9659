"""Evaluating a quintic spline in Hermite form."""

import numpy as np

from riem_planner.arrays import Array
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

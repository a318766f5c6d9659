"""The grids on which a solve begins. A grid divides a phase's time into segments."""

import math
from functools import cache

import numpy as np

from riem_planner.arrays import Array
from riem_planner.lanes import LANES

ONE_SWING = 2.5
"""Up to this many seconds, a coarse grid leads from the quintic to the same swing as a fine one."""
MANY_PHASES = 9
"""From this many phases on, each needs only a few segments."""
_SWING_RESOLUTION = 8
"""Segments per second, to tell apart the swings of an arm that gravity drives."""
_GRADING = 0.8
_PER_PHASE = 4
_FREE_TIME = 8
_FIXED_TIME = 12
_MOST = 96
"""These four count segments."""


@cache
def grid(segments: int, grading: float = 0.0) -> Array:
    """Nodes from 0 to 1. The end segments are shorter than the mean by about `grading` of it."""
    even = np.linspace(0, 1, segments + 1)
    return np.asarray(even - grading * np.sin(2 * np.pi * even) / (2 * np.pi))


def usual_grid(phases: int, duration: float | None, swinging: bool, coarse: bool = True) -> Array:
    """The grid that suits a problem. It is graded, since limits and gravity act fast at the ends.

    `swinging` says whether the cost favours letting the arm fall. Such a motion gets fewer
    segments if it is short and `coarse` is true.
    """
    if phases > 1:
        return grid(_PER_PHASE if phases < MANY_PHASES else _PER_PHASE // 2)
    if duration is None or (coarse and swinging and duration <= ONE_SWING):
        return grid(_FREE_TIME, _GRADING)
    blocks = math.ceil(duration * _SWING_RESOLUTION / LANES) if swinging else 0
    return grid(min(max(LANES * blocks, _FIXED_TIME), _MOST), _GRADING)

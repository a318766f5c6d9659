"""The closest approach of a motion, for its certificate. No verdict rests on it."""

from typing import TYPE_CHECKING

import numpy as np

from riem_planner.arrays import Array
from riem_planner.collision.travel import polynomials
from riem_planner.collision.world import World

if TYPE_CHECKING:
    from scipy.interpolate import PPoly

_WINDOW = 0.012
"""Metres. Pairs of proxies that stay this much farther apart than the closest do not compete."""
_RIVALS = 24


def least_distance(world: World, curve: "PPoly", grid: Array) -> float | None:
    """Coal's distance between the true shapes, where the proxies are found to come closest.

    The search narrows round the closest time in `grid` of each of the closest pairs. Pairs that
    may touch do not count, and without others the result is None.
    """
    counted = ~world.resting
    if not counted.any():
        return None
    gaps, times = world.proxies.closest_approaches(polynomials(curve), grid, counted, _WINDOW)
    least, seen_a_cloud = np.inf, False
    for pair in gaps.argsort()[:_RIVALS].tolist():
        if not gaps[pair] < 0.99 * least:
            break
        first, second = world.solids(pair)
        if not (second.voxels and seen_a_cloud):  # `closest_cubes` goes on from the first
            least = min(least, world.posture(curve(times[pair])).distance(first, second))
            seen_a_cloud |= second.voxels is not None
    return float(least)

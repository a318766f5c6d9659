"""The closest approach of a motion, for its certificate. No verdict rests on it."""

import numpy as np

from riem_planner.arrays import Array
from riem_planner.collision.shapes.solids import Solid
from riem_planner.collision.travel import Curve, polynomials
from riem_planner.collision.world import World

_WINDOW = 0.012
"""Metres. Pairs of proxies that stay this much farther apart than the closest do not compete."""
_RIVALS = 24


def least_distance(world: World, curve: Curve, grid: Array) -> float | None:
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
            posture = world.posture(curve(times[pair, None])[0])
            convex = _is_convex(first) and _is_convex(second)
            least = min(
                least, (posture.hull_distance if convex else posture.distance)(first, second)
            )
            seen_a_cloud |= second.voxels is not None
    return float(least)


def _is_convex(solid: Solid) -> bool:
    """Coal measures such a shape many times quicker by its hull than triangle by triangle."""
    return solid.voxels is None and (solid.mesh is None or solid.mesh.is_convex)

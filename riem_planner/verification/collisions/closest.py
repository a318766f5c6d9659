"""The closest approach of a motion, for its certificate. No verdict rests on it."""

from typing import TYPE_CHECKING

import numpy as np

from riem_planner.arrays import Array
from riem_planner.collision.world import World

if TYPE_CHECKING:
    from scipy.interpolate import PPoly

_FIRST_REACH = 0.02
_RIVALS = 24


def least_distance(world: World, curve: "PPoly", grid: Array) -> float | None:
    """Coal's distance between the true shapes, where the proxies are found to come closest.

    The search narrows round the closest time in `grid` of each of the closest pairs. Pairs that
    may touch do not count, and without others the result is None.
    """
    resting, positions = world.resting, curve(grid)
    if resting.all():
        return None
    reach = _FIRST_REACH + world.spacing.most.max()
    while resting[(near := world.contacts(positions, reach)).pair].all():
        reach *= 3
    order = np.argsort(near.distance)
    order = order[~resting[near.pair[order]]]
    best = order[np.sort(np.unique(near.pair[order], return_index=True)[1])[:_RIVALS]]
    at, pairs, rows = near.sample[best], near.pair[best], np.arange(len(best))
    steps = np.diff(grid, prepend=0.0, append=grid[-1])
    times, widths = grid[at], np.maximum(steps[at], steps[at + 1])
    for _ in range(3):
        trials = (times[:, None] + np.outer(widths, np.linspace(-1, 1, 9))).clip(0, grid[-1])
        gaps = world.proxies.distances(curve(trials.ravel()), np.repeat(pairs, 9))
        closest = gaps.reshape(-1, 9).argmin(axis=1)
        times, gaps, widths = trials[rows, closest], gaps[9 * rows + closest], widths / 4
    least = np.inf
    for index in np.argsort(gaps):
        if gaps[index] < 0.99 * least:
            posture = world.posture(curve(times[index]))
            least = min(least, posture.distance(*world.solids(pairs[index])))
    return float(least)

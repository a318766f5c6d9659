"""Where along a motion each of the closest pairs of pieces comes closest."""

import math
from typing import Any

from riem_planner.arrays import Array
from riem_planner.collision.kernel.gjk import Shapes, distance, rough_distance
from riem_planner.collision.kernel.polynomials import Polynomials, position_at
from riem_planner.collision.kernel.queries import Chain, Sightings, note_movement, place
from riem_planner.compiler import direct, inline

GAP, TIME, _ROW = range(3)
"""The columns of the result."""
_GOLDEN = (3 - math.sqrt(5)) / 2
_NARROWINGS = 10
_PRECISION = 1e-5


@inline
def _narrow(
    chain: Chain,
    shapes: Shapes,
    pairs: Any,
    pair: int,
    curve: Polynomials,
    grid: Array,
    here: Array,
    out: Array,
) -> None:
    """Golden-section search for one pair's least distance, round its best time of the grid."""
    row = int(out[pair, _ROW])
    low, high = grid[max(row - 1, 0)], grid[min(row + 1, len(grid) - 1)]
    for _ in range(_NARROWINGS):
        best = out[pair, TIME]
        later = high - best > best - low
        time = best + _GOLDEN * ((high if later else low) - best)
        position_at(curve, time, here, 0)
        place(chain, shapes, here, 0)
        gap = distance(shapes, pair, pairs[pair, 0], pairs[pair, 1], math.inf, 0.0, _PRECISION)
        if gap < out[pair, GAP]:
            out[pair, GAP], out[pair, TIME] = gap, time
            low, high = (best, high) if later else (low, best)
        else:
            low, high = (low, time) if later else (time, high)


@direct
def closest_approaches(
    chain: Chain,
    shapes: Shapes,
    pairs: Any,
    counted: Any,
    curve: Polynomials,
    grid: Array,
    window: float,
    memory: Sightings,
    here: Array,
    out: Array,
) -> None:
    """Fill `out` with the least distance and its time, for the pairs within `window` of the least.

    `counted` [pair] says which pairs to look at. The others, and those that are farther, get an
    infinite distance. `grid` has the times that are tried first. `here` [1, joint] is scratch.
    """
    least = math.inf
    for pair in range(len(pairs)):
        out[pair, GAP] = math.inf
    for visit in range(-1, len(grid) - 1):  # the goal first, as it is often the closest
        row = visit if visit >= 0 else len(grid) - 1
        position_at(curve, grid[row], here, 0)
        place(chain, shapes, here, 0)
        note_movement(chain, shapes, memory, 0)
        for pair in range(len(pairs)):
            first, second = pairs[pair, 0], pairs[pair, 1]
            travel = memory.moved[0, first] + memory.moved[0, second]
            enough = min(least + window, out[pair, GAP])
            if memory.bounds[0, pair] - travel > enough or not counted[pair]:
                continue
            gap = rough_distance(shapes.poses, first, second)
            if gap < enough:
                gap = distance(shapes, pair, first, second, enough, 0.0, _PRECISION)
            memory.bounds[0, pair] = gap + travel
            if gap < enough:
                out[pair, GAP], out[pair, TIME], out[pair, _ROW] = gap, grid[row], row
                least = min(least, gap)
    for pair in range(len(pairs)):
        if out[pair, GAP] < least + window:
            _narrow(chain, shapes, pairs, pair, curve, grid, here, out)
        else:
            out[pair, GAP] = math.inf

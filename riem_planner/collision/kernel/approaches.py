"""Where along a motion each of the closest pairs of pieces comes closest."""

import math
from typing import Any

from riem_planner.arrays import Array
from riem_planner.collision.kernel.gjk import Shapes, distance
from riem_planner.collision.kernel.nearby import (
    Bundles,
    Sightings,
    known_gap,
    list_nearby,
    measure_lane,
    note_movement,
)
from riem_planner.collision.kernel.placing import (
    Batch,
    Chain,
    place_batch,
    place_bodies,
    place_piece,
)
from riem_planner.collision.kernel.polynomials import Polynomials, position_at
from riem_planner.compiler import direct, inline
from riem_planner.lanes import LANES

GAP, TIME, _ROW = range(3)
"""The columns of the result."""
_GOLDEN = (3 - math.sqrt(5)) / 2
_NARROWINGS = 10
PRECISION = 1e-5
"""Of the distances, as a fraction."""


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
    row, sides = int(out[pair, _ROW]), (pairs[pair, 0], pairs[pair, 1])
    low, high = grid[max(row - 1, 0)], grid[min(row + 1, len(grid) - 1)]
    for _ in range(_NARROWINGS):
        best = out[pair, TIME]
        later = high - best > best - low
        time = best + _GOLDEN * ((high if later else low) - best)
        position_at(curve, time, here, 0)
        place_bodies(chain, here, 0)
        for piece in sides:
            place_piece(chain, shapes, piece)
        gap = distance(shapes, pair, sides, row, math.inf, 0.0, PRECISION)
        if gap < out[pair, GAP]:
            out[pair, GAP], out[pair, TIME] = gap, time
            low, high = (best, high) if later else (low, best)
        else:
            low, high = (low, time) if later else (time, high)


@direct
def closest_approaches(
    chain: Chain,
    shapes: Shapes,
    batch: Batch,
    pairs: Any,
    bundles: Bundles,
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
    infinite distance. `grid` has the times that are tried first. `here` [lane, joint] is
    scratch.
    """
    least = math.inf
    for pair in range(len(pairs)):
        out[pair, GAP] = math.inf
    # Each lane runs along its own part of the motion, backward, as the goal is often the closest.
    part = -(-len(grid) // LANES)
    for step in range(part):
        for lane in range(LANES):
            position_at(curve, grid[max(len(grid) - 1 - lane * part - step, 0)], here, lane)
        place_batch(chain, batch, here, 0)
        note_movement(chain, batch, memory, 0)
        listed = list_nearby(chain, shapes, batch, pairs, bundles, memory, 0, least + window)
        for entry in range(listed):
            pair = batch.listed[entry, 0]
            for lane in range(LANES if counted[pair] else 0):
                enough = min(least + window, out[pair, GAP])
                if known_gap(shapes, pairs, pair, memory, lane) > enough:
                    continue
                row = max(len(grid) - 1 - lane * part - step, 0)
                where = 0, lane, lane * part + step
                gap = measure_lane(chain, shapes, batch, pairs, pair, memory, where, enough)
                if gap < enough:
                    out[pair, GAP], out[pair, TIME], out[pair, _ROW] = gap, grid[row], row
                    least = min(least, gap)
    for pair in range(len(pairs)):
        if out[pair, GAP] < least + window:
            _narrow(chain, shapes, pairs, pair, curve, grid, here, out)
        else:
            out[pair, GAP] = math.inf

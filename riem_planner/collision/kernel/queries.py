"""Measuring the close pairs of pieces, and their gradients, at many postures."""

from typing import Any

import numpy as np

from riem_planner.arrays import Array
from riem_planner.collision.kernel.gjk import BODY, WITNESS, Shapes
from riem_planner.collision.kernel.nearby import (
    Bundles,
    Sightings,
    list_nearby,
    measure_lane,
    note_movement,
)
from riem_planner.collision.kernel.placing import (
    AXIS,
    LEADER,
    MULTIPLIER,
    PARENT,
    TURNS,
    Batch,
    Chain,
    place_batch,
)
from riem_planner.collision.kernel.vectors import ORIGIN, Vector, cross, dot, load, mix, sub
from riem_planner.compiler import direct, inline
from riem_planner.lanes import LANES


@inline
def _column(batch: Batch, body: int, at: int, lane: int) -> Vector:
    frames, row, k = batch.frames, np.uint64(body), np.uint64(lane)
    return frames[0, row, at, k], frames[0, row, at + 1, k], frames[0, row, at + 2, k]


@inline
def _add_gradient(
    chain: Chain,
    shapes: Shapes,
    batch: Batch,
    pairs: Any,
    pair: int,
    lane: int,
    out: Array,
    row: int,
) -> None:
    normal, point = load(shapes.normals, pair, 0), load(shapes.simplex, WITNESS, 0)
    ours, theirs = shapes.kinds[pairs[pair, 0], BODY], shapes.kinds[pairs[pair, 1], BODY]
    while ours != theirs:  # a parent has a lower index than its children
        body, sign = (ours, 1.0) if ours > theirs else (theirs, -1.0)
        parent = chain.topology[np.uint64(body), PARENT]
        x, y = _column(batch, parent, 0, lane), _column(batch, parent, 3, lane)
        velocity = mix(load(chain.joints, body, AXIS), x, y, _column(batch, parent, 6, lane))
        if chain.topology[np.uint64(body), TURNS]:
            velocity = cross(velocity, sub(point, _column(batch, body, ORIGIN, lane)))
        rate = sign * chain.joints[np.uint64(body), MULTIPLIER] * dot(normal, velocity)
        out[np.uint64(row), np.uint64(chain.topology[np.uint64(body), LEADER])] += rate
        ours, theirs = (parent, theirs) if ours > theirs else (ours, parent)


@direct
def find_contacts(
    chain: Chain,
    shapes: Shapes,
    batch: Batch,
    pairs: Any,
    bundles: Bundles,
    positions: Array,
    only: Any,
    reach: float,
    memory: Sightings,
    found: tuple[Any, Any, Array, Array],
) -> int:
    """List the pairs within `reach` at each row of positions, and return how many there are.

    `only` is empty, or names one pair for each row. `found` gets the rows, the pairs, the distances
    and the gradients, as far as it has room. The rows are shared out evenly among the memory's
    slots, `LANES` at a time. The result is −1 if a position is not finite.
    """
    squares = 0.0
    for row in range(len(positions)):
        for joint in range(positions.shape[1]):
            squares += positions[row, joint] ** 2
    if not squares < np.inf:
        return -1
    count, batches = 0, -(-len(positions) // LANES)
    rows, found_pairs, gaps, gradients = found
    for index in range(batches):
        first, slot = index * LANES, index * len(memory.used) // batches
        place_batch(chain, batch, positions, first)
        note_movement(chain, batch, memory, slot)
        listed = 1
        if not len(only):
            listed = list_nearby(chain, shapes, batch, pairs, bundles, memory, slot, reach)
        for row in range(first, min(first + LANES, len(positions))):
            lane = row - first
            for entry in range(listed):
                if not (len(only) or batch.listed[entry, 1] >> lane & 1):
                    continue
                pair = only[row] if len(only) else batch.listed[entry, 0]
                where = slot, lane, row
                gap = measure_lane(chain, shapes, batch, pairs, pair, memory, where, reach)
                if not gap < reach:
                    continue
                if count < len(rows):
                    rows[count], found_pairs[count], gaps[count] = row, pair, gap
                    for column in range(positions.shape[1]):
                        gradients[count, column] = 0.0
                    if gap > 0:
                        _add_gradient(chain, shapes, batch, pairs, pair, lane, gradients, count)
                count += 1
                if gap <= memory.enough_to_stop:
                    return count
    return count

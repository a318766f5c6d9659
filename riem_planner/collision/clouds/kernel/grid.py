"""From points to voxels, and to a tree of boxes over the voxels.

A *cell* is a voxel's three whole coordinates: cell (0, 0, 0) reaches from the origin to one side's
length. A *tree* has a row for each node: the lowest and the highest cell under it. Row 0 is the
root, the children of row i are rows 4i + 1 to 4i + 4, and the last rows are the voxels themselves.
"""

import math
from typing import Any

from riem_planner.arrays import Array
from riem_planner.compiler import direct, inline

FARTHEST_CELL = 1 << 20
"""A cell's coordinates are less than this in size, so that the three fit into one key."""


@direct
def survey(points: Array, finite: Any, bounds: Array) -> None:
    """Mark the finite points, and widen `bounds`, a lowest and a highest corner, to hold them."""
    for row in range(len(points)):
        finite[row] = abs(points[row, 0]) + abs(points[row, 1]) + abs(points[row, 2]) < math.inf
        if finite[row]:
            for axis in range(3):
                if points[row, axis] < bounds[0, axis]:
                    bounds[0, axis] = points[row, axis]
                if points[row, axis] > bounds[1, axis]:
                    bounds[1, axis] = points[row, axis]


@inline
def _spread(bits: int) -> int:
    """21 bits, with two zeros after each."""
    bits = (bits | bits << 32) & 0x1F00000000FFFF
    bits = (bits | bits << 16) & 0x1F0000FF0000FF
    bits = (bits | bits << 8) & 0x100F00F00F00F00F
    bits = (bits | bits << 4) & 0x10C30C30C30C30C3
    return (bits | bits << 2) & 0x1249249249249249


@inline
def _gathered(bits: int) -> int:
    """The inverse of `_spread`."""
    bits &= 0x1249249249249249
    bits = (bits | bits >> 2) & 0x10C30C30C30C30C3
    bits = (bits | bits >> 4) & 0x100F00F00F00F00F
    bits = (bits | bits >> 8) & 0x1F0000FF0000FF
    bits = (bits | bits >> 16) & 0x1F00000000FFFF
    return (bits | bits >> 32) & 0x1FFFFF


@direct
def write_keys(points: Array, kept: Any, side: float, keys: Any) -> None:
    """Morton's key of each kept point's cell. Cells with close keys are mostly close together."""
    count = 0
    for row in range(len(points)):
        if kept[row]:
            key = 0
            for axis in range(3):
                key |= _spread(math.floor(points[row, axis] / side) + FARTHEST_CELL) << axis
            keys[count] = key
            count += 1


@direct
def fill_tree(keys: Any, tree: Any) -> None:
    """Fill a tree with the cells of distinct keys."""
    inner = len(tree) - len(keys)
    for node in range(len(tree) - 1, -1, -1):
        for axis in range(3):
            if node >= inner:
                low = high = _gathered(keys[node - inner] >> axis) - FARTHEST_CELL
            else:
                low, high = FARTHEST_CELL, -FARTHEST_CELL
                for child in range(4 * node + 1, min(4 * node + 5, len(tree))):
                    low, high = min(low, tree[child, axis]), max(high, tree[child, 3 + axis])
            tree[node, axis], tree[node, 3 + axis] = low, high

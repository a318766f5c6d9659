"""Which voxels and points are near a cage. It shares no code with the solver's distances.

A cage (see `clouds.cages`) has a ball in row 0, as centre and radius, and a plane in each other
row, as outward normal and height. A box that is some way outside the ball, or beyond any one of the
planes, is at least that far from what the cage holds.
"""

import math
from typing import Any

from riem_planner.arrays import Array
from riem_planner.compiler import borrowing, direct

STACK = 64
"""Places for the nodes that wait: three for each level of the deepest tree, and some to spare."""
_SHARE = 0.5
"""A bound that is only used to pass over a stretch of time may be this share of the best one."""


@borrowing
def _place(cage: Array, poses: Array, row: int, placed: Array) -> None:
    for plane in range(len(cage)):
        placed[plane, 3] = cage[plane, 3]
        for axis in range(3):
            turned = 0.0
            for other in range(3):
                turned += poses[row, axis, other] * cage[plane, other]
            if plane:
                placed[plane, axis] = turned
                placed[plane, 3] += turned * poses[row, axis, 3]
            else:
                placed[plane, axis] = turned + poses[row, axis, 3]


@borrowing
def _gap(cage: Array, tree: Any, node: int, side: float, plenty: float) -> float:
    """A lower bound on the distance of a node's box. It is not improved beyond `plenty`."""
    half = side / 2
    x, a = half * (tree[node, 3] + 1 + tree[node, 0]), half * (tree[node, 3] + 1 - tree[node, 0])
    y, b = half * (tree[node, 4] + 1 + tree[node, 1]), half * (tree[node, 4] + 1 - tree[node, 1])
    z, c = half * (tree[node, 5] + 1 + tree[node, 2]), half * (tree[node, 5] + 1 - tree[node, 2])
    u = max(abs(cage[0, 0] - x) - a, 0.0)
    v = max(abs(cage[0, 1] - y) - b, 0.0)
    w = max(abs(cage[0, 2] - z) - c, 0.0)
    gap = math.sqrt(u * u + v * v + w * w) - cage[0, 3]
    for plane in range(1, len(cage)):
        if gap > plenty:
            break
        u, v, w = cage[plane, 0], cage[plane, 1], cage[plane, 2]
        gap = max(
            gap, u * x + v * y + w * z - abs(u) * a - abs(v) * b - abs(w) * c - cage[plane, 3]
        )
    return gap


@direct
def bound_distances(
    tree: Any,
    side: float,
    cage: Array,
    poses: Array,
    wanted: Array,
    placed: Array,
    stack: Array,
    found: Array,
) -> None:
    """For each pose of a cage, find a lower bound on its distance, and the nearest voxel's node.

    A row of `wanted` has two distances. Up to the first, the bound is that of the nearest voxel.
    Beyond the second, any bound will do, and the node may be -1. `placed` is room for the cage.
    """
    for row in range(len(poses)):
        _place(cage, poses, row, placed)
        enough, limit = wanted[row, 0], wanted[row, 1]
        least, nearest, count = math.inf, -1.0, 1
        stack[0, 0], stack[0, 1] = _gap(placed, tree, 0, side, limit), 0
        while count and least > 0:
            count -= 1
            gap, node = stack[count, 0], int(stack[count, 1])
            if gap > limit:
                least = min(least, gap)
            elif 4 * node + 1 >= len(tree):
                least, nearest = min(least, gap), node
                limit = max(_SHARE * gap, min(gap - 1e-12, enough))
            else:
                bottom = count
                for child in range(4 * node + 1, min(4 * node + 5, len(tree))):
                    gap, at = _gap(placed, tree, child, side, limit), count
                    while at > bottom and stack[at - 1, 0] < gap:  # the nearest ends up on top
                        stack[at, 0], stack[at, 1] = stack[at - 1, 0], stack[at - 1, 1]
                        at -= 1
                    stack[at, 0], stack[at, 1] = gap, child
                    count += 1
        found[row, 0], found[row, 1] = max(least, 0.0), nearest


@direct
def list_near(
    tree: Any,
    side: float,
    cage: Array,
    pose: Array,
    reach: float,
    placed: Array,
    stack: Array,
    found: Array,
) -> int:
    """Count the voxels that may be within `reach`. `found` gets the bounds and nodes that fit."""
    _place(cage, pose, 0, placed)
    listed, count, stack[0, 1] = 0, 1, 0
    while count:
        count -= 1
        node = int(stack[count, 1])
        gap = _gap(placed, tree, node, side, reach)
        if gap > reach:
            continue
        if 4 * node + 1 >= len(tree):
            if listed < len(found):
                found[listed, 0], found[listed, 1] = gap, node
            listed += 1
        for child in range(4 * node + 1, min(4 * node + 5, len(tree))):
            stack[count, 1] = child
            count += 1
    return listed


@direct
def drop_caged(points: Array, rows: Any, kept: Any, cage: Array, margin: float) -> int:
    """Unmark those points in `rows` that are within `margin` of a cage, and count them."""
    count = 0
    for row in rows:
        x, y, z = points[row, 0], points[row, 1], points[row, 2]
        square = (x - cage[0, 0]) ** 2 + (y - cage[0, 1]) ** 2 + (z - cage[0, 2]) ** 2
        if kept[row] and square <= (cage[0, 3] + margin) ** 2:
            for plane in range(1, len(cage)):
                height = cage[plane, 0] * x + cage[plane, 1] * y + cage[plane, 2] * z
                if height > cage[plane, 3] + margin:
                    break
            else:
                kept[row] = False
                count += 1
    return count


@direct
def list_within(points: Array, corners: Array, rows: Any) -> int:
    """List the points between a lowest and a highest corner, and count them."""
    count = 0
    for row in range(len(points)):
        inside = True
        for axis in range(3):
            inside &= (corners[0, axis] <= points[row, axis]) & (
                points[row, axis] <= corners[1, axis]
            )
        rows[count] = row
        count += inside
    return count

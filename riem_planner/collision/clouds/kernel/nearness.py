"""Which voxels and points are near a cage. It shares no code with the solver's distances.

A cage (see `clouds.cages`) has a ball in row 0, as centre and radius, and a plane in each other
row, as outward normal and height. A box that is some way outside the ball, or beyond any one of the
planes, is at least that far from what the cage holds.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from riem_planner.arrays import Array
from riem_planner.compiler import borrowing, direct, inline
from riem_planner.lanes import LANES, Pack, formula, in_lane, lanes_below, splat, view, where_less

_STACK = 64
"""Places for the nodes that wait: three for each level of the deepest tree, and some to spare."""
_SHARE = 0.5
"""A bound that is only used to pass over a stretch of time may be this share of the best one."""
_ALL_LANES = 2**LANES - 1


class SearchRoom(NamedTuple):
    """Room to work in.

    Attributes:
        cage: where it is now.
        stack: [place, 2]: the bound and the index of each node that waits.
        boxes: [1, 6, lane]: rows of the tree. A node's four children fill the lanes.
    """

    cage: Array
    stack: Array
    boxes: Array


def room_for(cage: Array) -> SearchRoom:
    """Room for searches with this cage, by one thread at a time."""
    return SearchRoom(np.empty_like(cage), np.empty((_STACK, 2)), np.empty((1, 6, LANES)))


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


@formula
def _in_metres(cells: Pack, side: float) -> Pack:
    """A node's box as its centre and its half sides."""
    low, high = cells[:3] * (side / 2), (cells[3:] + 1) * (side / 2)
    return [*(high + low), *(high - low)]


@formula
def _from_ball(box: Pack, ball: Pack) -> Pack:
    excess = np.array([where_less(one, 0.0, 0.0, one) for one in abs(ball[:3] - box[:3]) - box[3:]])
    return np.sqrt(excess @ excess) - ball[3]


@formula
def _raised(gap: Pack, box: Pack, plane: Pack) -> Pack:
    beyond = plane[:3] @ box[:3] - abs(plane[:3]) @ box[3:] - plane[3]
    return where_less(gap, beyond, beyond, gap)


@inline
def _gaps(room: SearchRoom, tree: Any, first: int, side: float, plenty: float) -> Pack:
    """Lower bounds on the distances of the nodes from `first` on, one to a lane.

    They are not improved once all are beyond `plenty`.
    """
    for lane in range(LANES):
        node = np.uint64(min(first + lane, len(tree) - 1))
        for column in range(6):
            room.boxes[0, column, lane] = tree[node, column]
    box = _in_metres(view(room.boxes, 0, 6)[0], side)
    gaps = _from_ball(box, splat(room.cage, 0, 4))
    for plane in range(1, len(room.cage)):
        if lanes_below(plenty, gaps) == _ALL_LANES:
            break
        gaps = _raised(gaps, box, splat(room.cage, plane, 4))
    return gaps


@direct
def bound_distances(
    tree: Any,
    side: float,
    cage: Array,
    poses: Array,
    wanted: Array,
    room: SearchRoom,
    found: Array,
) -> None:
    """For each pose of a cage, find a lower bound on its distance, and the nearest voxel's node.

    A row of `wanted` has two distances. Up to the first, the bound is that of the nearest voxel.
    Beyond the second, any bound will do, and the node may be -1.
    """
    stack = room.stack
    for row in range(len(poses)):
        _place(cage, poses, row, room.cage)
        enough, limit = wanted[row, 0], wanted[row, 1]
        least, nearest, count = math.inf, -1.0, 1
        stack[0, 0], stack[0, 1] = in_lane(_gaps(room, tree, 0, side, limit), 0), 0
        while count and least > 0:
            count -= 1
            gap, node = stack[count, 0], int(stack[count, 1])
            if gap > limit:
                least = min(least, gap)
            elif 4 * node + 1 >= len(tree):
                least, nearest = min(least, gap), node
                limit = max(_SHARE * gap, min(gap - 1e-12, enough))
            else:
                bottom, gaps = count, _gaps(room, tree, 4 * node + 1, side, limit)
                for child in range(4 * node + 1, min(4 * node + 5, len(tree))):
                    gap, at = in_lane(gaps, child - 4 * node - 1), count
                    if gap > limit:
                        least = min(least, gap)
                        continue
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
    room: SearchRoom,
    found: Array,
) -> int:
    """Count the voxels that may be within `reach`. `found` gets the bounds and nodes that fit."""
    _place(cage, pose, 0, room.cage)
    listed, count, stack = 0, 1, room.stack
    stack[0, 0], stack[0, 1] = in_lane(_gaps(room, tree, 0, side, reach), 0), 0
    while count:
        count -= 1
        gap, node = stack[count, 0], int(stack[count, 1])
        if gap > reach:
            continue
        if 4 * node + 1 >= len(tree):
            if listed < len(found):
                found[listed, 0], found[listed, 1] = gap, node
            listed += 1
            continue
        gaps = _gaps(room, tree, 4 * node + 1, side, reach)
        for child in range(4 * node + 1, min(4 * node + 5, len(tree))):
            stack[count, 0], stack[count, 1] = in_lane(gaps, child - 4 * node - 1), child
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


@inline
def _cell(place: float, last: float) -> Any:
    place = place if place > 0.0 else 0.0  # as it is for NaN
    return np.uint64(np.int64(place if place < last else last))


@direct
def list_within(points: Array, origin: Array, scale: float, marked: Any, rows: Any) -> int:
    """List the points in the marked cells of a grid, and count them.

    `marked` is [x, y, z]. Point p is in the cell `scale * (p - origin)`, rounded down. One that is
    outside the grid, or not finite, counts as in a cell of its border.
    """
    count, (wide, deep, high) = 0, marked.shape
    for row in range(len(points)):
        x = _cell(scale * (points[row, 0] - origin[0]), wide - 1.0)
        y = _cell(scale * (points[row, 1] - origin[1]), deep - 1.0)
        z = _cell(scale * (points[row, 2] - origin[2]), high - 1.0)
        rows[np.uint64(count)] = row
        count += marked[x, y, z]
    return count

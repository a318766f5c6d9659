"""Showing by separating planes that pairs of solids keep their distance along a motion.

For any unit vector n, two solids are at least min n·a − max n·b apart, over their points a and b.
That bound is evaluated here on the true primitives and on every corner of a mesh's hull. The search
for a good n is GJK's, but a poor n can only fail to clear a pair.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from riem_planner.arrays import Array
from riem_planner.collision.kernel.gjk import reduce_simplex
from riem_planner.collision.kernel.polynomials import Polynomials, interval, position_at
from riem_planner.collision.kernel.vectors import (
    ORIGIN,
    Vector,
    add,
    dot,
    load,
    rotate,
    scale,
    store,
    sub,
    unrotate,
)
from riem_planner.compiler import borrowing, direct, inline
from riem_planner.lanes import LANES, Pack, entry_of, formula, in_lane, view, where_less

HALF, PADDING, RADIUS = 12, 15, 16
"""The columns of `TrueShapes.boxes` after the pose."""
BODY, ROUND, FIRST, LAST = range(4)
"""The columns of `TrueShapes.kinds`."""
DEPTH = 20
"""How often the motion's time is halved, at most."""
_ITERATIONS = 12
_GOOD_SHARE = 0.85
"""A bound is not improved once it has this share of the true room."""
_HOPE = 1.5
"""A span is halved unmeasured if it needs over this multiple of the room that its parent had."""
_MOST_WORK = 20_000_000
"""In pairs and corners looked at. It takes about a tenth of a second."""


class TrueShapes(NamedTuple):
    """The solids and the joints that carry them.

    Attributes:
        boxes: [solid]: a box round its core: the pose on its body and the half sides. Then the
            padding round the core, and the radius of a ball round the whole.
        kinds: [solid]: its body; whether the core is the cylinder within the box; and the range of
            its groups of `corners`, which is empty for a primitive.
        corners: [1, group, 3, lane]: of meshes' hulls, each in its box's frame.
        joints: [joint, 4, 12]: a pose in the parent's frame, as factors of 1, q, sin q, 1 − cos q.
        parents, coupling, offset: per joint of the model, as in `Robot`.
    """

    boxes: Array
    kinds: Any
    corners: Array
    joints: Array
    parents: Any
    coupling: Array
    offset: Array


class Claim(NamedTuple):
    """What is to be shown.

    Attributes:
        pairs, levers, required: per pair: its solids, its levers, and the distance to keep.
        cells, travelled: times, and [time, joint] the bound on the travel up to each.
        slack: by how much a pair may fall short of its distance between two checks.
    """

    pairs: Any
    levers: Array
    required: Array
    cells: Array
    travelled: Array
    slack: float


class Desk(NamedTuple):
    """Room to work in.

    Attributes:
        frames, poses: where each body and each solid's box is now.
        rows: [5, joint]: the position, the travel until three times, and the most to either side.
        normals: [pair, 3]: the last good direction, or zero.
        open_pairs, rooms: [depth, pair]: the pairs in doubt in a span, and their last room.
        spans: [depth, 3]: the number of those pairs, and the span's start and end.
    """

    frames: Array
    poses: Array
    rows: Array
    simplex: Array
    normals: Array
    open_pairs: Any
    rooms: Array
    spans: Array


@inline
def _compose(frames: Array, body: int, own: Array, row: int, out: Array, to: int) -> None:
    for at in range(0, ORIGIN, 3):
        store(out, to, at, rotate(frames, body, load(own, row, at)))
    origin = rotate(frames, body, load(own, row, ORIGIN))
    store(out, to, ORIGIN, add(origin, load(frames, body, ORIGIN)))


@borrowing
def _place(shapes: TrueShapes, desk: Desk) -> None:
    """Move the solids to the position in the first of the desk's rows."""
    frames, terms, spare = desk.frames, shapes.joints, len(desk.frames) - 1
    for joint in range(len(terms)):
        q = shapes.offset[joint]
        for planned in range(desk.rows.shape[1]):
            q += shapes.coupling[joint, planned] * desk.rows[0, planned]
        sine, versine = math.sin(q), 1 - math.cos(q)
        for i in range(12):
            frames[spare, i] = terms[joint, 0, i] + q * terms[joint, 1, i]
            frames[spare, i] += sine * terms[joint, 2, i] + versine * terms[joint, 3, i]
        _compose(frames, shapes.parents[joint], frames, spare, frames, joint + 1)
    for solid in range(len(shapes.boxes)):
        if shapes.kinds[solid, BODY]:
            _compose(frames, shapes.kinds[solid, BODY], shapes.boxes, solid, desk.poses, solid)


@formula
def _with_height(corner: Pack, x: float, y: float, z: float) -> Pack:
    return [*corner, corner[0] * x + corner[1] * y + corner[2] * z]


@formula
def _higher(best: Pack, other: Pack) -> Pack:
    return [where_less(best[3], other[3], new, old) for new, old in zip(other, best, strict=True)]


_x, _y, _z, _height = map(entry_of, range(4))


@inline
def _farthest(shapes: TrueShapes, poses: Array, solid: int, direction: Vector) -> Vector:
    """The point of a solid's core that lies farthest in a direction."""
    d, (x, y, z) = unrotate(poses, solid, direction), load(shapes.boxes, solid, HALF)
    point = math.copysign(x, d[0]), math.copysign(y, d[1]), math.copysign(z, d[2])
    if shapes.kinds[solid, ROUND]:
        across = math.sqrt(d[0] * d[0] + d[1] * d[1])
        point = (x * d[0] / across, x * d[1] / across, point[2]) if across else (x, 0.0, point[2])
    first, last = shapes.kinds[solid, FIRST], shapes.kinds[solid, LAST]
    if first < last:
        corners, best = (
            view(shapes.corners, 0, 3),
            _with_height(view(shapes.corners, 0, 3)[first], d[0], d[1], d[2]),
        )
        for group in range(first + 1, last):
            best = _higher(best, _with_height(corners[group], d[0], d[1], d[2]))
        heights, lane = _height(best), 0
        for other in range(1, LANES):
            lane = other if in_lane(heights, other) > in_lane(heights, lane) else lane
        point = in_lane(_x(best), lane), in_lane(_y(best), lane), in_lane(_z(best), lane)
    return add(rotate(poses, solid, point), load(poses, solid, ORIGIN))


@inline
def _ball_to_box(boxes: Array, poses: Array, ball: int, box: int) -> float:
    x, y, z = unrotate(poses, box, sub(load(poses, ball, ORIGIN), load(poses, box, ORIGIN)))
    x, y, z = sub((abs(x), abs(y), abs(z)), load(boxes, box, HALF))
    outside = max(x, 0.0), max(y, 0.0), max(z, 0.0)
    return math.sqrt(dot(outside, outside)) - boxes[ball, RADIUS] - boxes[box, PADDING]


@borrowing
def _room(
    shapes: TrueShapes, desk: Desk, pair: int, sides: tuple[int, int], least: float, needed: float
) -> float:
    """A lower bound on how much farther apart than `least` two solids are.

    It is improved until it is `needed`, or nearly the true room.
    """
    (first, second), poses = sides, desk.poses
    least += shapes.boxes[first, PADDING] + shapes.boxes[second, PADDING]
    v, room, count = load(desk.normals, pair, 0), -math.inf, 0
    if dot(v, v) == 0:
        v = add(sub(load(poses, first, ORIGIN), load(poses, second, ORIGIN)), (1e-9, 0.0, 0.0))
    for _ in range(_ITERATIONS):
        normal = scale(1 / math.sqrt(dot(v, v)), v)
        point = _farthest(shapes, poses, first, scale(-1.0, normal))
        w = sub(point, _farthest(shapes, poses, second, normal))
        if dot(normal, w) - least > room:
            room = dot(normal, w) - least
            store(desk.normals, pair, 0, normal)
        if room >= needed or (count and room >= _GOOD_SHARE * (math.sqrt(dot(v, v)) - least)):
            break
        store(desk.simplex, count, 0, w)
        count, v, _ = reduce_simplex(desk.simplex, count)
        if not dot(v, v) > 1e-18:
            break
    return room


@inline
def _find_steps(claim: Claim, start: float, end: float, rows: Array) -> None:
    """Write into the last row how far each joint can be from where it is in a span's middle."""
    for row in range(1, 4):
        time = start if row == 1 else (start + end) / 2 if row == 2 else end
        cell = interval(claim.cells, time)
        share = (time - claim.cells[cell]) / (claim.cells[cell + 1] - claim.cells[cell])
        for joint in range(rows.shape[1]):
            before, after = claim.travelled[cell, joint], claim.travelled[cell + 1, joint]
            rows[row, joint] = before + share * (after - before)
    for joint in range(rows.shape[1]):
        rows[4, joint] = max(rows[2, joint] - rows[1, joint], rows[3, joint] - rows[2, joint])


@direct
def clear_spans(
    shapes: TrueShapes, claim: Claim, curve: Polynomials, desk: Desk, doubts: Array
) -> int:
    """Halve the motion's time until each pair is shown to keep its distance in each span.

    A span in whose middle no plane shows any room goes into `doubts`, as a row of the pair, the
    start and the end. Returns the number of those, or −1 if there are too many or the work is too
    much. The desk's first span has to list the pairs to look at.
    """
    depth = found = work = 0
    start, end, rows, boxes = desk.spans[0, 1], desk.spans[0, 2], desk.rows, shapes.boxes
    while True:
        _find_steps(claim, start, end, rows)
        placed, left = False, 0
        for index in range(int(desk.spans[depth, 0])):
            pair, room = desk.open_pairs[depth, index], desk.rooms[depth, index]
            needed = -claim.slack
            for joint in range(rows.shape[1]):
                needed += claim.levers[np.uint64(pair), joint] * rows[4, joint]
            if needed > _HOPE * room:
                room = math.inf  # so that it is measured in both halves
            else:
                if not placed:
                    position_at(curve, (start + end) / 2, rows, 0)
                    _place(shapes, desk)
                    placed = True
                needed, small, large = max(needed, 0.0), claim.pairs[pair, 0], claim.pairs[pair, 1]
                if boxes[small, RADIUS] > boxes[large, RADIUS]:
                    small, large = large, small
                room = _ball_to_box(boxes, desk.poses, small, large) - claim.required[pair]
                if not room >= min(needed, boxes[small, RADIUS]):
                    sides, least = (small, large), claim.required[pair]
                    room = _room(shapes, desk, pair, sides, least, needed)
                    for solid in sides:
                        work += 20 + LANES * (
                            shapes.kinds[solid, LAST] - shapes.kinds[solid, FIRST]
                        )
                if room >= needed and room > 0:
                    continue
            if room > 0 and depth < DEPTH:
                desk.open_pairs[depth + 1, left], desk.rooms[depth + 1, left] = pair, room
                left += 1
            elif found == len(doubts):
                return -1
            else:
                doubts[found, 0], doubts[found, 1], doubts[found, 2] = pair, start, end
                found += 1
        work += 40 + int(desk.spans[depth, 0])
        if work > _MOST_WORK:
            return -1
        if left:  # on to the first half
            depth += 1
            desk.spans[depth, 0], desk.spans[depth, 1], desk.spans[depth, 2] = left, start, end
            end = (start + end) / 2
            continue
        while depth and end == desk.spans[depth, 2]:
            depth -= 1
        if not depth:
            return found
        start, end = end, desk.spans[depth, 2]  # on to a second half

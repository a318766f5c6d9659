"""The broad phase: which pairs may be close in a batch of postures, by bounds on SIMD lanes.

A pair is passed over if it cannot have come close since it was last measured, then if a ball round
its smaller piece is far from the box round its larger, and then if their two boxes are. Before
that, the same tests on whole bodies rule out many pairs at once, and so does the least bound of a
body against all that is fixed.
"""

from typing import Any, NamedTuple

import numpy as np

from riem_planner.arrays import Array, Mask
from riem_planner.collision.kernel.gjk import BODY, HALF, PADDING, RADIUS, Shapes, distance
from riem_planner.collision.kernel.placing import Batch, Chain, composed, copy_frame, place_piece
from riem_planner.collision.kernel.vectors import ORIGIN
from riem_planner.compiler import borrowing, inline
from riem_planner.lanes import Pack, Table, entry_of, formula, lanes_below, splat, view, where_less


class Bundles(NamedTuple):
    """The pairs, grouped by what their sides belong to: a moving body, or a fixed piece.

    Attributes:
        sides: [bundle, 2]: a piece; or the number of pieces plus a body.
        starts, members: [bundle + 1]: where its pairs begin in `members`.
        groups: [group + 1]: where its bundles begin. They share their first side, and the body of
            their second.
    """

    sides: Any
    starts: Any
    members: Any
    groups: Any


class Sightings(NamedTuple):
    """What is known of the distances at earlier positions, so that far pairs are passed over.

    It has one or more *slots*, each lane of which follows its own sequence of positions.

    Attributes:
        bounds: [slot, pair + bundle + group, lane]: its last gap, plus its bodies' `moved` then.
        moved: [slot, body, lane]: a bound on the jumps of any point of its pieces, summed.
        frames: [slot, body, 12, lane]: where it was last.
        used: [slot]. One that has not been begins with what an earlier one knows.
        precision: the fraction to which distances are wanted.
        enough_to_stop: a search ends at the first pair that is no farther apart than this.
    """

    bounds: Array
    moved: Array
    frames: Array
    used: Mask
    precision: float
    enough_to_stop: float


def _length(vector: Pack) -> Pack:
    return np.sqrt(vector @ vector)


def _outside(excesses: Pack) -> Pack:
    return _length(np.array([where_less(one, 0.0, 0.0, one) for one in excesses]))


@formula
def _jump(change: Pack, box: Pack) -> Pack:
    """The most that a body's pieces move when its frame changes by so much."""
    axes = change[:ORIGIN]
    shift = box[ORIGIN:HALF] @ axes.reshape(3, 3) + change[ORIGIN:]
    return _length(shift) + _length(axes) * (box[RADIUS] * 0.5**0.5)


@formula
def _seen_from(other: Pack, frame: Pack, own: Pack) -> Pack:
    """The centre of a box that `frame` carries, in the frame `other`."""
    centre = own[ORIGIN:HALF] @ frame[:ORIGIN].reshape(3, 3) + frame[ORIGIN:]
    return other[:ORIGIN].reshape(3, 3) @ (centre - other[ORIGIN:])


@formula
def _ball_gap(centre: Pack, radius: Pack, box_pose: Pack, box: Pack) -> Pack:
    """`box` is a row of `Shapes.poses`, of which only the sizes count."""
    centre = box_pose[:ORIGIN].reshape(3, 3) @ (centre - box_pose[ORIGIN:])
    return _outside(abs(centre) - box[HALF:PADDING]) - (radius + box[PADDING])


@formula
def _box_gap(pose: Pack, own: Pack, box_pose: Pack, box: Pack) -> Pack:
    """The same from the extents of the first piece's box along the second one's axes."""
    axes = box_pose[:ORIGIN].reshape(3, 3)
    centre = axes @ (pose[ORIGIN:] - box_pose[ORIGIN:])
    extents = abs(axes @ pose[:ORIGIN].reshape(3, 3).T) @ own[HALF:PADDING]
    return _outside(abs(centre) - extents - box[HALF:PADDING]) - (own[PADDING] + box[PADDING])


@formula
def _pose(box: Pack) -> Pack:
    return box[:HALF]


@formula
def _origin(pose: Pack) -> Pack:
    return pose[ORIGIN:]


_radius = entry_of(RADIUS)


@formula
def _larger(left: Pack, right: Pack) -> Pack:
    return where_less(left, right, right, left)


@formula
def _smaller(left: Pack, right: Pack) -> Pack:
    return where_less(left, right, left, right)


@borrowing
def note_movement(chain: Chain, batch: Batch, memory: Sightings, slot: int) -> None:
    """Add to a slot's `moved` how far the batch's bodies are from where that slot saw them last."""
    known = slot
    while known >= 0 and not memory.used[known]:
        known -= 1
    bounds, moved = view(memory.bounds, slot, 1), view(memory.moved, slot, 1)
    now = view(batch.frames, 0, 12)
    if known < 0:
        for entry in range(memory.bounds.shape[1]):
            bounds[entry] = -np.inf
    elif known < slot:
        for entry in range(memory.bounds.shape[1]):
            bounds[entry] = view(memory.bounds, known, 1)[entry]
    for body in range(len(chain.frames)):
        if known < 0 or body == 0:
            moved[body] = 0.0
        else:
            jump = _jump(
                now[body] - view(memory.frames, known, 12)[body], splat(chain.boxes, body, 17)
            )
            moved[body] = view(memory.moved, known, 1)[body] + jump
        view(memory.frames, slot, 12)[body] = now[body]
    memory.used[slot] = True


@inline
def _body_of(shapes: Shapes, side: int) -> int:
    pieces = len(shapes.kinds)
    return int(side - pieces if side >= pieces else shapes.kinds[np.uint64(side), BODY])


@inline
def _box_of(chain: Chain, side: int) -> Pack:
    if side >= len(chain.mounts):
        return splat(chain.boxes, side - len(chain.mounts), 17)
    return splat(chain.mounts, side, 17)


@inline
def _gap(chain: Chain, shapes: Shapes, batch: Batch, first: int, second: int, reach: float) -> Pack:
    """A lower bound on the distance of two sides, as in `Bundles`. It is rough beyond `reach`."""
    if lanes_below(_radius(_box_of(chain, second)), _radius(_box_of(chain, first))):
        first, second = second, first
    frames, own, box = view(batch.frames, 0, 12), _box_of(chain, first), _box_of(chain, second)
    pose, box_pose = composed(frames[_body_of(shapes, first)], _pose(own)), _pose(box)
    if _body_of(shapes, second):
        box_pose = composed(frames[_body_of(shapes, second)], box_pose)
    gap = _ball_gap(_origin(pose), _radius(own), box_pose, box)
    if lanes_below(gap, reach):
        return _larger(gap, _box_gap(pose, own, box_pose, box))
    return gap


@borrowing
def list_nearby(
    chain: Chain,
    shapes: Shapes,
    batch: Batch,
    pairs: Any,
    bundles: Bundles,
    memory: Sightings,
    slot: int,
    reach: float,
) -> int:
    """Fill `batch.listed` with the pairs that may be within `reach`, in order, and count them."""
    bounds, moved, count = view(memory.bounds, slot, 1), view(memory.moved, slot, 1), 0
    frames, sides = view(batch.frames, 0, 12), bundles.sides
    for group in range(len(bundles.groups) - 1):
        begin, end = bundles.groups[group], bundles.groups[group + 1]
        first, entry = sides[np.uint64(begin), 0], len(pairs) + len(sides) + group
        ours, theirs = _body_of(shapes, first), _body_of(shapes, sides[np.uint64(begin), 1])
        travel = moved[ours] + moved[theirs]
        limit, least = travel + reach, travel + np.inf
        if not lanes_below(bounds[entry], limit):
            continue
        own = _box_of(chain, first)
        centre = _seen_from(frames[theirs], frames[ours], own)
        for bundle in range(begin, end):
            bound = bounds[len(pairs) + bundle]
            if lanes_below(bound, limit):
                box = _box_of(chain, sides[np.uint64(bundle), 1])
                bound = _larger(bound, _ball_gap(centre, _radius(own), _pose(box), box) + travel)
                if lanes_below(bound, limit):
                    known = bounds, travel, reach
                    gap, count = _open(chain, shapes, batch, pairs, bundles, bundle, known, count)
                    bound = _larger(bound, gap)
                bounds[len(pairs) + bundle] = bound
            least = _smaller(least, bound)
        bounds[entry] = least
    return count


@inline
def _open(
    chain: Chain,
    shapes: Shapes,
    batch: Batch,
    pairs: Any,
    bundles: Bundles,
    bundle: int,
    known: tuple[Table, Pack, float],
    count: int,
) -> tuple[Pack, int]:
    """List a bundle's close pairs after `count` others. Returns its bound, and the new count.

    `known` has the slot's bounds, the travel of the bundle's bodies, and the reach.
    """
    (bounds, travel, reach), at = known, np.uint64(bundle)
    begin, end = bundles.starts[at], bundles.starts[np.uint64(bundle + 1)]
    limit, least, doubts = travel + reach, travel + np.inf, 0
    for member in range(begin, end):
        doubts += lanes_below(bounds[bundles.members[np.uint64(member)]], limit) > 0
    if doubts > 1:
        whole = _gap(chain, shapes, batch, bundles.sides[at, 0], bundles.sides[at, 1], reach)
        if not lanes_below(whole, reach):
            return whole + travel, count
    for member in range(begin, end):
        entry = bundles.members[np.uint64(member)]
        if lanes_below(bounds[entry], limit):
            pair = np.uint64(entry)
            gap = _gap(chain, shapes, batch, pairs[pair, 0], pairs[pair, 1], reach)
            bounds[entry] = _larger(bounds[entry], gap + travel)
            lanes = lanes_below(bounds[entry], limit)
            if lanes:
                _insert(batch.listed, count, entry, lanes)
                count += 1
        least = _smaller(least, bounds[entry])
    return least, count


@inline
def _insert(listed: Any, count: int, pair: int, lanes: int) -> None:
    while count and listed[count - 1, 0] > pair:
        listed[count, 0], listed[count, 1] = listed[count - 1, 0], listed[count - 1, 1]
        count -= 1
    listed[count, 0], listed[count, 1] = pair, lanes


@inline
def known_gap(shapes: Shapes, pairs: Any, pair: int, memory: Sightings, lane: int) -> float:
    """The bound that the first slot has on a pair's distance in one lane."""
    first, second = shapes.kinds[pairs[pair, 0], BODY], shapes.kinds[pairs[pair, 1], BODY]
    travel = memory.moved[0, first, lane] + memory.moved[0, second, lane]
    return float(memory.bounds[0, pair, lane] - travel)


@inline
def measure_lane(
    chain: Chain,
    shapes: Shapes,
    batch: Batch,
    pairs: Any,
    pair: int,
    memory: Sightings,
    where: tuple[int, int, int],
    reach: float,
) -> float:
    """A pair's distance, as `gjk.distance` gives it. `where` is the slot, the lane and the row.

    The pair's bodies and pieces are left where that lane has them.
    """
    sides, (slot, lane, row) = (pairs[np.uint64(pair), 0], pairs[np.uint64(pair), 1]), where
    travel = 0.0
    for piece in sides:
        body = shapes.kinds[np.uint64(piece), BODY]
        if body:
            copy_frame(chain, batch, body, lane)
            place_piece(chain, shapes, piece)
            travel += memory.moved[np.uint64(slot), np.uint64(body), np.uint64(lane)]
    gap = distance(shapes, pair, sides, row, reach, 0.0, memory.precision)
    memory.bounds[np.uint64(slot), np.uint64(pair), np.uint64(lane)] = gap + travel
    return gap

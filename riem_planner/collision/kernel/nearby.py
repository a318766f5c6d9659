"""The broad phase: which pairs may be close in a batch of postures, by bounds on SIMD lanes.

A pair is passed over if it cannot have come close since it was last measured, then if a ball round
its smaller piece is far from the box round its larger, and then if their two boxes are. Before
that, the same tests on the boxes round whole bodies rule out many pairs at once.
"""

from typing import Any, NamedTuple

import numpy as np

from riem_planner.arrays import Array, Mask
from riem_planner.collision.kernel.gjk import BODY, HALF, PADDING, RADIUS, Shapes, distance
from riem_planner.collision.kernel.placing import Batch, Chain, composed, copy_frame, place_piece
from riem_planner.collision.kernel.vectors import ORIGIN
from riem_planner.compiler import borrowing, inline
from riem_planner.lanes import Pack, entry_of, formula, lanes_below, splat, view, where_less


class Bundles(NamedTuple):
    """The pairs, grouped by what their sides belong to: a moving body, or a fixed piece.

    Attributes:
        sides: [bundle, 2]: a piece; or the number of pieces plus a body.
        starts, members: [bundle + 1]: where its pairs begin in `members`.
    """

    sides: Any
    starts: Any
    members: Any


class Sightings(NamedTuple):
    """What is known of the distances at earlier positions, so that far pairs are passed over.

    It has one or more *slots*, each lane of which follows its own sequence of positions.

    Attributes:
        bounds: [slot, pair + bundle, lane]: its last distance, plus how far its bodies had moved.
        moved: [slot, body, lane]: a bound on the jumps of any point of its pieces, summed.
        frames: [slot, body, 12, lane]: where it was last.
        used: [slot]. One that has not been begins with what the one before it knows.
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
def _ball_gap(pose: Pack, own: Pack, box_pose: Pack, box: Pack) -> Pack:
    """`own` and `box` are rows of `Shapes.poses`, of which only the sizes count."""
    centre = box_pose[:ORIGIN].reshape(3, 3) @ (pose[ORIGIN:] - box_pose[ORIGIN:])
    return _outside(abs(centre) - box[HALF:PADDING]) - (own[RADIUS] + box[PADDING])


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


_radius = entry_of(RADIUS)


@formula
def _larger(left: Pack, right: Pack) -> Pack:
    return where_less(left, right, right, left)


@borrowing
def note_movement(chain: Chain, batch: Batch, memory: Sightings, slot: int) -> None:
    """Add to a slot's `moved` how far the batch's bodies are from where that slot saw them last."""
    known = slot if memory.used[slot] else slot - 1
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
    gap = _ball_gap(pose, own, box_pose, box)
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
    for bundle in range(len(bundles.sides)):
        first, second = bundles.sides[bundle, 0], bundles.sides[bundle, 1]
        travel = moved[_body_of(shapes, first)] + moved[_body_of(shapes, second)]
        begin, end = bundles.starts[bundle], bundles.starts[bundle + 1]
        if end - begin > 1:
            entry = len(pairs) + bundle
            if lanes_below(bounds[entry] - travel, reach):
                bounds[entry] = _gap(chain, shapes, batch, first, second, reach) + travel
            if not lanes_below(bounds[entry] - travel, reach):
                continue
        for member in range(begin, end):
            entry = bundles.members[np.uint64(member)]
            pair = np.uint64(entry)
            if lanes_below(bounds[entry] - travel, reach):
                gap = _gap(chain, shapes, batch, pairs[pair, 0], pairs[pair, 1], reach)
                bounds[entry] = _larger(bounds[entry], gap + travel)
                lanes = lanes_below(bounds[entry] - travel, reach)
                if lanes:
                    _insert(batch.listed, count, entry, lanes)
                    count += 1
    return count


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

"""The broad phase: which pairs may be close in a batch of postures, by bounds on SIMD lanes.

A pair is passed over if it cannot have come close since it was last measured, then if a ball round
its smaller piece is far from the box round its larger, and then if their two boxes are.
"""

from typing import Any, NamedTuple

import numpy as np

from riem_planner.arrays import Array, Mask
from riem_planner.collision.kernel.gjk import BODY, HALF, PADDING, RADIUS, Shapes, distance
from riem_planner.collision.kernel.placing import Batch, Chain, copy_lane
from riem_planner.collision.kernel.vectors import ORIGIN
from riem_planner.compiler import borrowing, inline
from riem_planner.lanes import Pack, formula, lanes_below, splat, view, where_less


class Sightings(NamedTuple):
    """What is known of the distances at earlier positions, so that far pairs are passed over.

    It has one or more *slots*, each lane of which follows its own sequence of positions.

    Attributes:
        bounds: [slot, pair, lane]: its last distance, plus how far its pieces had moved by then.
        moved: [slot, piece, lane]: a bound on the jumps of any of its points, summed.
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
def _jump(change: Pack, mount: Pack, radius: Pack) -> Pack:
    """The most that a piece's points move when its body's frame changes by so much."""
    axes = change[:ORIGIN]
    shift = mount[ORIGIN:] @ axes.reshape(3, 3) + change[ORIGIN:]
    return _length(shift) + _length(axes) * (radius * 0.5**0.5)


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
def _larger(left: Pack, right: Pack) -> Pack:
    return where_less(left, right, right, left)


@inline
def _begin_slot(memory: Sightings, slot: int) -> None:
    for pair in range(memory.bounds.shape[1]):
        view(memory.bounds, slot, 1)[pair] = view(memory.bounds, slot - 1, 1)[pair]
    for piece in range(memory.moved.shape[1]):
        view(memory.moved, slot, 1)[piece] = view(memory.moved, slot - 1, 1)[piece]
    for body in range(memory.frames.shape[1]):
        view(memory.frames, slot, 12)[body] = view(memory.frames, slot - 1, 12)[body]


@borrowing
def note_movement(chain: Chain, shapes: Shapes, batch: Batch, memory: Sightings, slot: int) -> None:
    """Add to a slot's `moved` how far the batch's pieces are from where that slot saw them last."""
    moved, now = view(memory.moved, slot, 1), view(batch.frames, 0, 12)
    before = view(memory.frames, slot, 12)
    if not memory.used[slot] and slot == 0:
        for pair in range(memory.bounds.shape[1]):
            view(memory.bounds, 0, 1)[pair] = -np.inf
        for piece in range(memory.moved.shape[1]):
            moved[piece] = 0.0
    else:
        if not memory.used[slot]:
            _begin_slot(memory, slot)
        for index in range(len(chain.moving)):
            piece = chain.moving[index]
            body, mount = shapes.kinds[piece, BODY], splat(chain.mounts, piece, 12)
            moved[piece] += _jump(now[body] - before[body], mount, shapes.poses[piece, RADIUS])
    for body in range(len(chain.frames)):
        before[body] = now[body]
    memory.used[slot] = True


@inline
def _pose(shapes: Shapes, batch: Batch, piece: int) -> Pack:
    if shapes.kinds[np.uint64(piece), BODY]:
        return view(batch.poses, 0, 12)[piece]
    return splat(shapes.poses, piece, 12)


@borrowing
def list_nearby(
    shapes: Shapes, batch: Batch, pairs: Any, memory: Sightings, slot: int, reach: float
) -> int:
    """Fill `batch.listed` with the pairs that may be within `reach`, and count them."""
    bounds, moved, count = view(memory.bounds, slot, 1), view(memory.moved, slot, 1), 0
    for pair in range(len(pairs)):
        small, large = pairs[pair, 0], pairs[pair, 1]
        travel = moved[small] + moved[large]
        if not lanes_below(bounds[pair] - travel, reach):
            continue
        if shapes.poses[np.uint64(small), RADIUS] > shapes.poses[np.uint64(large), RADIUS]:
            small, large = large, small
        pose, own = _pose(shapes, batch, small), splat(shapes.poses, small, 17)
        box_pose, box = _pose(shapes, batch, large), splat(shapes.poses, large, 17)
        gap = _larger(bounds[pair] - travel, _ball_gap(pose, own, box_pose, box))
        if lanes_below(gap, reach):
            gap = _larger(gap, _box_gap(pose, own, box_pose, box))
            batch.listed[count, 0], batch.listed[count, 1] = pair, lanes_below(gap, reach)
            count += lanes_below(gap, reach) != 0
        bounds[pair] = gap + travel
    return count


@inline
def measure_lane(
    shapes: Shapes,
    batch: Batch,
    pairs: Any,
    pair: int,
    memory: Sightings,
    where: tuple[int, int, int],
    reach: float,
) -> float:
    """A pair's distance, as `gjk.distance` gives it. `where` is the slot, the lane and the row."""
    sides, (slot, lane, row) = (pairs[np.uint64(pair), 0], pairs[np.uint64(pair), 1]), where
    travel = 0.0
    for piece in sides:
        if shapes.kinds[np.uint64(piece), BODY]:
            copy_lane(batch.poses, piece, lane, shapes.poses)
            travel += memory.moved[slot, piece, lane]
    gap = distance(shapes, pair, sides, row, reach, 0.0, memory.precision)
    memory.bounds[slot, pair, lane] = gap + travel
    return gap

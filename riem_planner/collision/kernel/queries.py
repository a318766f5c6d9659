"""Placing the pieces for given joint positions, and measuring pairs of them."""

import math
from typing import Any, NamedTuple

import numpy as np

from riem_planner.arrays import Array
from riem_planner.collision.kernel.gjk import (
    BODY,
    RADIUS,
    WITNESS,
    Shapes,
    distance,
    rough_distance,
)
from riem_planner.collision.kernel.vectors import (
    ORIGIN,
    add,
    cross,
    dot,
    load,
    mix,
    rotate,
    scale,
    store,
    sub,
)
from riem_planner.compiler import borrowing, direct, inline

AXIS, MULTIPLIER, OFFSET = 12, 15, 16
PARENT, LEADER, TURNS = range(3)
_STRIDE = 101
_TURNED = 9
"""The column of `Sightings.places` for how far a body's turn has moved a point 1 m out."""


class Chain(NamedTuple):
    """The joints, one row for each body; row 0 is the fixed base."""

    joints: Array
    """The pose in the parent's frame, the axis, and how the joint follows a planned one."""
    topology: Any
    """The parent, the planned joint, and whether it turns."""
    mounts: Array
    """[piece]: the pose on its body."""
    frames: Array
    """[body]: where it is now."""


class Sightings(NamedTuple):
    """What is known of the distances at earlier positions, so that far pairs are passed over.

    It has one or more *slots*, each of which follows its own sequence of positions.
    """

    bounds: Array
    """[slot, pair]: its last distance, plus how far its pieces had moved by then."""
    moved: Array
    """[slot, piece]: a bound on how far any of its points has jumped, summed over all placings."""
    places: Array
    """[slot × (body + piece)]: the bodies' last frames, and then the pieces' last origins."""
    normals: Array
    """[2ᵏ, 4]: a pair's last normal in a slot, and 1 + the pair, by a hash of pair and slot."""
    precision: float
    """The fraction to which distances are wanted."""
    enough_to_stop: float
    """A search ends at the first pair that is no farther apart than this."""


@borrowing
def place(chain: Chain, shapes: Shapes, positions: Array, row: int) -> None:
    """Move the bodies and their pieces to one row of joint positions."""
    joints, frames, poses = chain.joints, chain.frames, shapes.poses
    for body in range(1, len(joints)):
        parent, axis = chain.topology[body, PARENT], load(joints, body, AXIS)
        q = positions[row, chain.topology[body, LEADER]] * joints[body, MULTIPLIER]
        q += joints[body, OFFSET]
        origin, sine, cosine = load(joints, body, ORIGIN), 0.0, 1.0
        if chain.topology[body, TURNS]:
            sine, cosine = math.sin(q), math.cos(q)
        else:
            origin = add(origin, scale(q, axis))
        for at in range(0, ORIGIN, 3):
            v = load(joints, body, at)
            v = mix((cosine, sine, (1 - cosine) * dot(axis, v)), v, cross(axis, v), axis)
            store(frames, body, at, rotate(frames, parent, v))
        origin = add(rotate(frames, parent, origin), load(frames, parent, ORIGIN))
        store(frames, body, ORIGIN, origin)
    for piece in range(len(chain.mounts)):
        body = shapes.kinds[piece, BODY]
        if body:
            for at in range(0, ORIGIN, 3):
                store(poses, piece, at, rotate(frames, body, load(chain.mounts, piece, at)))
            origin = rotate(frames, body, load(chain.mounts, piece, ORIGIN))
            store(poses, piece, ORIGIN, add(origin, load(frames, body, ORIGIN)))


@borrowing
def note_movement(chain: Chain, shapes: Shapes, memory: Sightings, slot: int) -> None:
    """Add to a slot's `moved` how far the pieces are from where that slot saw them last."""
    places, bodies = memory.places, len(chain.frames)
    first = slot * (bodies + len(chain.mounts))
    for body in range(1, bodies):
        squares = 0.0
        for at in range(0, ORIGIN, 3):
            axis = load(chain.frames, body, at)
            change = sub(axis, load(places, first + body, at))
            squares += dot(change, change)
            store(places, first + body, at, axis)
        places[first + body, _TURNED] = math.sqrt(squares / 2)
    for piece in range(len(chain.mounts)):
        body = shapes.kinds[piece, BODY]
        if body:
            origin = load(shapes.poses, piece, ORIGIN)
            change = sub(origin, load(places, first + bodies + piece, 0))
            store(places, first + bodies + piece, 0, origin)
            turning = places[first + body, _TURNED] * shapes.poses[piece, RADIUS]
            memory.moved[slot, piece] += math.sqrt(dot(change, change)) + turning


@inline
def _inherit(memory: Sightings, slot: int) -> None:
    """Begin a slot with what the one before it knows."""
    for pair in range(memory.bounds.shape[1]):
        memory.bounds[slot, pair] = memory.bounds[slot - 1, pair]
    for piece in range(memory.moved.shape[1]):
        memory.moved[slot, piece] = memory.moved[slot - 1, piece]
    rows = len(memory.places) // len(memory.moved)
    for row in range(slot * rows, (slot + 1) * rows):
        for at in range(0, ORIGIN, 3):
            store(memory.places, row, at, load(memory.places, row - rows, at))


@inline
def _write_gradient(
    chain: Chain, shapes: Shapes, pair: int, first: int, second: int, out: Array, row: int
) -> None:
    normal, point = load(shapes.normals, pair, 0), load(shapes.simplex, WITNESS, 0)
    ours, theirs = shapes.kinds[first, BODY], shapes.kinds[second, BODY]
    while ours != theirs:  # a parent has a lower index than its children
        body, sign = (ours, 1.0) if ours > theirs else (theirs, -1.0)
        parent = chain.topology[body, PARENT]
        velocity = rotate(chain.frames, parent, load(chain.joints, body, AXIS))
        if chain.topology[body, TURNS]:
            velocity = cross(velocity, sub(point, load(chain.frames, body, ORIGIN)))
        rate = sign * chain.joints[body, MULTIPLIER] * dot(normal, velocity)
        out[row, chain.topology[body, LEADER]] += rate
        ours, theirs = (parent, theirs) if ours > theirs else (ours, parent)


@direct
def find_contacts(
    chain: Chain,
    shapes: Shapes,
    pairs: Any,
    positions: Array,
    only: Any,
    reach: float,
    memory: Sightings,
    found: Any,
    values: Array,
) -> int:
    """List the pairs within `reach` at each row of positions, and return how many there are.

    `only` is empty, or names one pair for each row. `found` gets the row and the pair, and
    `values` the gradient and then the distance, as far as they have room. The rows are shared out
    evenly among the memory's slots. A slot that has not been used has a negative `moved`.
    """
    count, moved, bounds = 0, memory.moved, memory.bounds
    for row in range(len(positions)):
        place(chain, shapes, positions, row)
        slot = row * len(moved) // len(positions)
        if moved[slot, 0] < 0:
            _inherit(memory, slot)
        note_movement(chain, shapes, memory, slot)
        begin, end = (only[row], only[row] + 1) if len(only) else (0, len(pairs))
        for pair in range(begin, end):
            first, second = pairs[np.uint64(pair), 0], pairs[np.uint64(pair), 1]
            here = np.uint64(slot)
            travel = moved[here, np.uint64(first)] + moved[here, np.uint64(second)]
            if bounds[here, np.uint64(pair)] - travel > reach:
                continue
            gap = rough_distance(shapes.poses, first, second)
            if gap < reach:
                kept = (slot * _STRIDE + pair) & (len(memory.normals) - 1)
                if len(moved) > 1 and memory.normals[kept, 3] == pair + 1:
                    store(shapes.normals, pair, 0, load(memory.normals, kept, 0))
                gap = distance(shapes, pair, first, second, reach, 0.0, memory.precision)
                store(memory.normals, kept, 0, load(shapes.normals, pair, 0))
                memory.normals[kept, 3] = pair + 1
            bounds[slot, pair] = gap + travel
            if gap < reach:
                if count < len(found):
                    found[count, 0], found[count, 1] = row, pair
                    for column in range(positions.shape[1]):
                        values[count, column] = 0.0
                    values[count, positions.shape[1]] = gap
                    if gap > 0:
                        _write_gradient(chain, shapes, pair, first, second, values, count)
                count += 1
                if gap <= memory.enough_to_stop:
                    return count
    return count

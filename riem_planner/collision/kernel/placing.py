"""Placing the pieces for given joint positions: one posture, or one in each SIMD lane."""

import math
from typing import Any, NamedTuple

import numpy as np

from riem_planner.arrays import Array
from riem_planner.collision.kernel.gjk import BODY, HALF, PADDING, RADIUS, Shapes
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
    to_root,
)
from riem_planner.compiler import borrowing, direct, inline
from riem_planner.lanes import LANES, Pack, cos_sin, formula, splat, view

AXIS, MULTIPLIER, OFFSET = 12, 15, 16
PARENT, LEADER, TURNS = range(3)


class Chain(NamedTuple):
    """The joints, one row for each body; row 0 is the fixed base."""

    joints: Array
    """The pose in the parent's frame, the axis, and how the joint follows a planned one."""
    topology: Any
    """The parent, the planned joint, and whether it turns."""
    mounts: Array
    """[piece]: its row of `Shapes.poses`, in its body's frame."""
    boxes: Array
    """[body]: a box round all its pieces, as a row of `Shapes.poses`, in its own frame."""
    frames: Array
    """[body]: where it is now."""
    moving: Any
    """The pieces that are not on the base."""


class Batch(NamedTuple):
    """`LANES` postures at once. All but `listed` have a leading axis of 1, and a last of lanes.

    Attributes:
        positions, frames: per planned joint, and per body.
        listed: [entry, 2]: a pair that may be close, and a bit for each lane in which it may.
    """

    positions: Array
    frames: Array
    listed: Any


@inline
def place_piece(chain: Chain, shapes: Shapes, piece: int) -> None:
    """Move a piece to where the chain has its body."""
    body, frames = shapes.kinds[np.uint64(piece), BODY], chain.frames
    for at in range(0, ORIGIN, 3):
        store(shapes.poses, piece, at, rotate(frames, body, load(chain.mounts, piece, at)))
    store(shapes.poses, piece, ORIGIN, to_root(frames, body, load(chain.mounts, piece, ORIGIN)))


@borrowing
def place_bodies(chain: Chain, positions: Array, row: int) -> None:
    """Move the bodies, but not yet their pieces, to one row of joint positions."""
    joints, frames = chain.joints, chain.frames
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


@inline
def place(chain: Chain, shapes: Shapes, positions: Array, row: int) -> None:
    """Move the bodies and their pieces to one row of joint positions."""
    place_bodies(chain, positions, row)
    for index in range(len(chain.moving)):
        place_piece(chain, shapes, chain.moving[index])


@formula
def composed(parent: Pack, child: Pack) -> Pack:
    turned = child.reshape(4, 3) @ parent[:ORIGIN].reshape(3, 3)
    return [*turned[:3].flat, *(turned[3] + parent[ORIGIN:])]


@formula
def _turned(joint: Pack, position: Pack) -> Pack:
    """A turning joint's pose in its parent's frame, by Rodrigues's formula."""
    cos, sin = cos_sin(position * joint[MULTIPLIER] + joint[OFFSET])
    x, y, z = axis = joint[AXIS:MULTIPLIER]
    turn = np.outer(axis * (1 - cos), axis)
    turn += np.array([[cos, sin * z, -sin * y], [-sin * z, cos, sin * x], [sin * y, -sin * x, cos]])
    return [*(joint[:ORIGIN].reshape(3, 3) @ turn).flat, *joint[ORIGIN:AXIS]]


@formula
def _slid(joint: Pack, position: Pack) -> Pack:
    shift = joint[AXIS:MULTIPLIER] * (position * joint[MULTIPLIER] + joint[OFFSET])
    return [*joint[:ORIGIN], *(joint[ORIGIN:AXIS] + shift)]


@borrowing
def place_batch(chain: Chain, batch: Batch, positions: Array, first: int) -> None:
    """Move the batch to the rows of positions from `first` on. Spare lanes get the last row."""
    for lane in range(LANES):
        row = np.uint64(min(first + lane, len(positions) - 1))
        for joint in range(positions.shape[1]):
            batch.positions[0, joint, lane] = positions[row, joint]
    frames = view(batch.frames, 0, 12)
    frames[0] = splat(chain.frames, 0, 12)
    for body in range(1, len(chain.joints)):
        position = view(batch.positions, 0, 1)[chain.topology[body, LEADER]]
        if chain.topology[body, TURNS]:
            local = _turned(splat(chain.joints, body, 17), position)
        else:
            local = _slid(splat(chain.joints, body, 17), position)
        frames[body] = composed(frames[chain.topology[body, PARENT]], local)


@inline
def copy_frame(chain: Chain, batch: Batch, body: int, lane: int) -> None:
    """Move one of the chain's bodies to where it is in one lane of a batch."""
    for at in range(12):
        chain.frames[np.uint64(body), at] = batch.frames[0, np.uint64(body), at, np.uint64(lane)]


@direct
def enclose(mounts: Array, kinds: Any, boxes: Array) -> None:
    """Fill `Chain.boxes`, which holds zeros, from the pieces as rows of `Shapes.poses`."""
    for body in range(1, len(boxes)):
        for axis in range(3):
            low, high = math.inf, -math.inf
            for piece in range(len(mounts)):
                if kinds[piece, BODY] == body:
                    extent = mounts[piece, PADDING]
                    for own in range(3):
                        extent += abs(mounts[piece, 3 * own + axis]) * mounts[piece, HALF + own]
                    extent, centre = (
                        min(extent, mounts[piece, RADIUS]),
                        mounts[piece, ORIGIN + axis],
                    )
                    low, high = min(low, centre - extent), max(high, centre + extent)
            boxes[body, 4 * axis] = 1.0
            if low <= high:
                boxes[body, ORIGIN + axis], boxes[body, HALF + axis] = (
                    (low + high) / 2,
                    (high - low) / 2,
                )
        for piece in range(len(mounts)):
            if kinds[piece, BODY] == body:
                apart = sub(load(mounts, piece, ORIGIN), load(boxes, body, ORIGIN))
                radius = math.sqrt(dot(apart, apart)) + mounts[piece, RADIUS]
                boxes[body, RADIUS] = max(boxes[body, RADIUS], radius)

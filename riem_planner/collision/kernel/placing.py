"""Placing the pieces for given joint positions: one posture, or one in each SIMD lane."""

import math
from typing import Any, NamedTuple

import numpy as np

from riem_planner.arrays import Array
from riem_planner.collision.kernel.gjk import BODY, Shapes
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
    to_root,
)
from riem_planner.compiler import borrowing, inline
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
    """[piece]: the pose on its body."""
    frames: Array
    """[body]: where it is now."""
    moving: Any
    """The pieces that are not on the base."""


class Batch(NamedTuple):
    """`LANES` postures at once. All but `listed` have a leading axis of 1, and a last of lanes.

    Attributes:
        positions, frames, poses: per planned joint, per body and per moving piece.
        listed: [entry, 2]: a pair that may be close, and a bit for each lane in which it may.
    """

    positions: Array
    frames: Array
    poses: Array
    listed: Any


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
    for index in range(len(chain.moving)):
        piece = chain.moving[index]
        body = shapes.kinds[np.uint64(piece), BODY]
        for at in range(0, ORIGIN, 3):
            store(poses, piece, at, rotate(frames, body, load(chain.mounts, piece, at)))
        store(poses, piece, ORIGIN, to_root(frames, body, load(chain.mounts, piece, ORIGIN)))


@formula
def _composed(parent: Pack, child: Pack) -> Pack:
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
def place_batch(chain: Chain, kinds: Any, batch: Batch, positions: Array, first: int) -> None:
    """Move the batch to the rows of positions from `first` on. Spare lanes get the last row."""
    for lane in range(LANES):
        row = np.uint64(min(first + lane, len(positions) - 1))
        for joint in range(positions.shape[1]):
            batch.positions[0, joint, lane] = positions[row, joint]
    frames, poses = view(batch.frames, 0, 12), view(batch.poses, 0, 12)
    frames[0] = splat(chain.frames, 0, 12)
    for body in range(1, len(chain.joints)):
        position = view(batch.positions, 0, 1)[chain.topology[body, LEADER]]
        if chain.topology[body, TURNS]:
            local = _turned(splat(chain.joints, body, 17), position)
        else:
            local = _slid(splat(chain.joints, body, 17), position)
        frames[body] = _composed(frames[chain.topology[body, PARENT]], local)
    for index in range(len(chain.moving)):
        piece = chain.moving[index]
        poses[piece] = _composed(frames[kinds[piece, BODY]], splat(chain.mounts, piece, 12))


@inline
def copy_lane(lanes: Array, row: int, lane: int, poses: Array) -> None:
    """Copy one lane of one of a batch's frames or poses into the same row of plain ones."""
    for at in range(12):
        poses[np.uint64(row), at] = lanes[0, np.uint64(row), at, np.uint64(lane)]

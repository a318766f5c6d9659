"""The clearance barrier: its value, and its share of the elements' gradients and Hessians."""

from typing import NamedTuple

import numpy as np

from riem_planner.arrays import Array
from riem_planner.compiler import direct
from riem_planner.lanes import LANES, lanes_below, view
from riem_planner.solver.kernel.elements import Indices


class BarrierSamples(NamedTuple):
    """The instants at which the barrier looks at a motion.

    Attributes:
        segment, basis: per sample, its segment, and the six factors of y that give its position.
        weights: per sample, its weight in the barrier.
        waypoint, widening: per sample, the nearest waypoint, and by how much a pair's reach
            exceeds its room there.
        rooms: [waypoint, pair], up to `reach`.
    """

    segment: Indices
    basis: Array
    weights: Array
    waypoint: Indices
    widening: Array
    rooms: Array
    reach: float


@direct
def locate(samples: BarrierSamples, channels: Array, positions: Array) -> None:
    """Fill [sample, joint] with the positions that the elements' `channels` give."""
    for at in range(len(positions)):
        block, lane = divmod(samples.segment[at], LANES)
        for joint in range(positions.shape[1]):
            total = 0.0
            for i in range(6):
                total += samples.basis[at, i] * channels[block, joint, i, lane]
            positions[at, joint] = total


@direct
def weigh(
    samples: BarrierSamples, sample: Indices, pair: Indices, room: Array, slopes: Array
) -> float:
    """The barrier of some contacts, which is infinite if one has no room.

    `slopes` [contact, 2] gets its first and second derivative by each one's room.
    """
    total = 0.0
    for contact in range(len(sample)):
        at = sample[contact]
        reach = samples.rooms[samples.waypoint[at], pair[contact]] + samples.widening[at]
        reach = min(reach, samples.reach)
        if not (room[contact] > 0 and reach > 0):
            return np.inf
        r, weight = min(room[contact] / reach, 1.0), samples.weights[at]
        total += weight * (1 - r) ** 3 / r
        slopes[contact, 0] = weight * (3 - 2 * r - 1 / (r * r)) / reach
        slopes[contact, 1] = weight * 2 * (1 / (r * r * r) - 1) / (reach * reach)
    return total


@direct
def add_contacts(
    samples: BarrierSamples,
    sample: Indices,
    normals: Array,
    slopes: Array,
    scratch: Array,
    sums: tuple[Array, Array, Array],
) -> None:
    """Add the barrier's gradient, and its Hessian without the distances' curvature.

    `sums` holds the elements' `push`, `push_bend` and `contacts`. The second need not be cleared.

    Contacts come by sample, and `normals` are their rooms' gradients by q. `scratch` is
    [joint + 1, max(joint, 36), lane], and holds zeros.
    """
    joints, (push, push_bend, touched) = normals.shape[1], sums
    for contact in range(len(sample)):
        at = sample[contact]
        for i in range(joints if slopes[contact, 1] > 0 else 0):
            scratch[i, i, 1] += slopes[contact, 0] * normals[contact, i]
            for j in range(i + 1):
                scratch[i, j, 0] += slopes[contact, 1] * normals[contact, i] * normals[contact, j]
        if contact + 1 < len(sample) and sample[contact + 1] == at:
            continue
        # The products of the basis fill the sample's own lane, and the others stay 0.
        block, lane = divmod(samples.segment[at], LANES)
        for i in range(0 if lanes_below(0.0, view(touched, block, 1)[0]) else joints):
            for j in range(i + 1):
                view(push_bend, block, 36)[i, j] = 0.0
        touched[block, 0, lane] = 1.0
        for a in range(6):
            for b in range(6):
                scratch[joints, 6 * a + b, lane] = samples.basis[at, a] * samples.basis[at, b]
        for i in range(joints):
            for a in range(6):
                push[block, i, a, lane] += scratch[i, i, 1] * samples.basis[at, a]
            for j in range(i + 1):
                if scratch[i, j, 0] != 0:
                    view(push_bend, block, 36)[i, j] += (
                        view(scratch, joints, 36)[0] * scratch[i, j, 0]
                    )
                scratch[i, j, 0] = scratch[i, j, 1] = 0.0
        view(scratch, joints, 36)[0] = 0.0

"""Edges in joint space: looked along at samples, or certified by conservative advancement."""

import math
from typing import Any, NamedTuple

import numpy as np

from riem_planner.arrays import Array
from riem_planner.collision.kernel.gjk import BODY, HALF, Shapes, distance, rough_distance
from riem_planner.collision.kernel.nearby import (
    Bundles,
    Sightings,
    list_nearby,
    measure_lane,
    note_movement,
)
from riem_planner.collision.kernel.placing import (
    AXIS,
    LEADER,
    MULTIPLIER,
    PARENT,
    TURNS,
    Batch,
    Chain,
    copy_frame,
    place,
    place_batch,
)
from riem_planner.collision.kernel.vectors import (
    ORIGIN,
    add,
    cross,
    dot,
    load,
    rotate,
    scale,
    store,
    sub,
    unrotate,
)
from riem_planner.compiler import borrowing, inline
from riem_planner.lanes import LANES

REQUIRED, NEAR, FAR = range(3)
SLOPE = 0.5
"""How fast a lowered distance grows outside its zone, in metres per metre."""
_WIDENING = 0.015
"""How fast the margin grows with the distance from the nearest end, in metres per radian."""
_LEAST_SHARE = 0.75
"""Of its margin, what a pair has to have wherever it is measured."""
_MOST_STEPS = 20_000
_ROUGH_ROOM = 0.08
"""With less room by the rough bound, in metres, a pair is measured."""
_PRECISION = 0.02
_SPIN, _DRIFT, _TURNING = 0, 3, 6
"""The columns of `Space.twists`."""


class Zones(NamedTuple):
    """Where required distances are lowered: see `collision.spacing`."""

    shapes: Array
    """[zone]: the point, the anchor, the radius and the distance."""
    owners: Any
    """[zone]: the bodies of the point and the anchor, and the group."""
    groups: Any
    """[pair]"""
    allowances: Array
    """[group]: room for them at the present position."""


class Space(NamedTuple):
    """What an edge has to keep to, and room to work in."""

    pairs: Any
    levers: Array
    """[pair, joint]: a bound on |∂ distance / ∂ joint|."""
    margins: Array
    """[pair]: the required distance, and the margin above it at the ends and far from them."""
    ends: Array
    weights: Array
    """[joint]: the metric's."""
    edge: Array
    """3 × n: from where, to where, and the point reached."""
    schedule: Array
    """For each pair that is not yet certified: up to what fraction it is, its rate, and which."""
    zones: Zones
    twists: Array
    """[body]: along the edge, its angular velocity, the velocity of the root's origin if that were
    fixed to it, and the sum of the rates of the turning joints that carry it."""
    bends: Array
    """[joint]: the most that a point accelerates along the edge, per unit of this joint's lever."""


class EdgeProbe(NamedTuple):
    """What `look_along` works with.

    Attributes:
        postures: [lane, joint]: scratch.
        levers: [joint]: about how far the arm moves for one unit of it, in metres.
        reach: the most that any pair has to keep, with its margin.
    """

    batch: Batch
    bundles: Bundles
    memory: Sightings
    postures: Array
    levers: Array
    reach: float


@inline
def _required(space: Space, pair: int) -> float:
    """The distance that a pair has to keep, as of the last `_find_allowances`."""
    allowance = space.zones.allowances[np.uint64(space.zones.groups[np.uint64(pair)])]
    return float(min(space.margins[np.uint64(pair), REQUIRED], allowance))


@inline
def move_along(space: Space, fraction: float) -> None:
    edge = space.edge
    for joint in range(edge.shape[1]):
        edge[2, joint] = edge[0, joint] + fraction * (edge[1, joint] - edge[0, joint])


@inline
def _find_allowances(frames: Array, zones: Zones) -> None:
    for group in range(len(zones.allowances)):
        zones.allowances[group] = math.inf
    for zone in range(len(zones.shapes)):
        first, second, group = zones.owners[zone, 0], zones.owners[zone, 1], zones.owners[zone, 2]
        point = add(rotate(frames, first, load(zones.shapes, zone, 0)), load(frames, first, ORIGIN))
        anchor = rotate(frames, second, load(zones.shapes, zone, 3))
        apart = sub(point, add(anchor, load(frames, second, ORIGIN)))
        beyond = max(math.sqrt(dot(apart, apart)) - zones.shapes[zone, 6], 0.0)
        asked = zones.shapes[zone, 7] + SLOPE * beyond
        zones.allowances[group] = min(zones.allowances[group], asked)


@inline
def _find_bends(chain: Chain, space: Space) -> None:
    """A second derivative by two joints is at most the outer one's lever, if the inner turns."""
    for joint in range(len(space.bends)):
        space.bends[joint] = 0.0
    for body in range(1, len(chain.joints)):
        joint, before = (
            chain.topology[body, LEADER],
            space.twists[chain.topology[body, PARENT], _TURNING],
        )
        rate = abs(space.edge[1, joint] - space.edge[0, joint])
        own = rate * abs(chain.joints[body, MULTIPLIER]) if chain.topology[body, TURNS] else 0.0
        space.twists[body, _TURNING] = before + own
        space.bends[joint] = max(space.bends[joint], rate * (2 * before + own))


@inline
def _find_twists(chain: Chain, space: Space) -> None:
    twists = space.twists
    for body in range(1, len(chain.joints)):
        parent, joint = chain.topology[body, PARENT], chain.topology[body, LEADER]
        rate = chain.joints[body, MULTIPLIER] * (space.edge[1, joint] - space.edge[0, joint])
        axis = scale(rate, rotate(chain.frames, parent, load(chain.joints, body, AXIS)))
        spin, drift = load(twists, parent, _SPIN), load(twists, parent, _DRIFT)
        if chain.topology[body, TURNS]:
            spin, axis = add(spin, axis), cross(load(chain.frames, body, ORIGIN), axis)
        store(twists, body, _SPIN, spin)
        store(twists, body, _DRIFT, add(drift, axis))


@inline
def _until_the_plane(shapes: Shapes, space: Space, pair: int, spare: float) -> float:
    """How much of the edge a piece needs, at least, to come `spare` nearer to a fixed one's plane.

    Only its speed toward the plane counts, so a piece that slides along an obstacle gets far. The
    result is 0 if neither piece is fixed, or if the required distance varies.
    """
    piece, other, normal = space.pairs[pair, 0], space.pairs[pair, 1], load(shapes.normals, pair, 0)
    if shapes.kinds[other, BODY]:
        piece, other, normal = other, piece, scale(-1.0, normal)
    if shapes.kinds[other, BODY] or space.zones.groups[pair]:
        return 0.0
    body, poses = shapes.kinds[piece, BODY], shapes.poses
    spin, drift = load(space.twists, body, _SPIN), load(space.twists, body, _DRIFT)
    x, y, z = unrotate(poses, piece, cross(normal, spin))
    closing = dot((abs(x), abs(y), abs(z)), load(poses, piece, HALF))
    closing -= dot(normal, add(drift, cross(spin, load(poses, piece, ORIGIN))))
    bend = 1e-9
    for joint in range(len(space.bends)):
        bend += space.levers[pair, joint] * space.bends[joint]
    root = math.sqrt(closing * closing + 2 * bend * spare)
    return 2 * spare / (root + closing) if closing > 0 else (root - closing) / bend


@inline
def _distance_to_an_end(space: Space) -> float:
    """From the point reached, by the joint that is farthest."""
    away = math.inf
    for end in range(len(space.ends)):
        farthest = 0.0
        for joint in range(space.edge.shape[1]):
            farthest = max(farthest, abs(space.edge[2, joint] - space.ends[end, joint]))
        away = min(away, farthest)
    return away


@borrowing
def advance(chain: Chain, shapes: Shapes, space: Space) -> float:
    """The fraction of the edge along which every pair is certain to keep some margin."""
    edge, schedule, margins = space.edge, space.schedule, space.margins
    for pair in range(len(schedule)):
        rate = 1e-12
        for joint in range(edge.shape[1]):
            rate += space.levers[pair, joint] * abs(edge[1, joint] - edge[0, joint])
        store(schedule, pair, 0, (0.0, rate, float(pair)))
    _find_bends(chain, space)
    now, before, count = 0.0, 0.0, len(schedule)
    for _ in range(_MOST_STEPS):
        move_along(space, now)
        place(chain, shapes, edge, 2)
        _find_twists(chain, space)
        _find_allowances(chain.frames, space.zones)
        widening = _WIDENING * _distance_to_an_end(space)
        # Pairs that are due soon are measured now, which saves placing the arm for each.
        soon, following, index = now + (now - before), 1.0, 0
        while index < count:
            certified = schedule[np.uint64(index), 0]
            if certified <= soon:
                rate, pair = schedule[index, 1], int(schedule[index, 2])
                first, second = space.pairs[pair, 0], space.pairs[pair, 1]
                margin = min(margins[pair, FAR], margins[pair, NEAR] + widening)
                wanted = _required(space, pair) + margin
                gap, ahead = rough_distance(shapes.poses, first, second), 0.0
                if gap < wanted + min(_ROUGH_ROOM, rate * (1 - now)):
                    gap = distance(
                        shapes, pair, (first, second), 0, wanted, 0.5, _PRECISION * margin
                    )
                    # An edge may start at any point of another, which has half the margin.
                    if not gap >= wanted - (0.6 if now == 0 else 1 - _LEAST_SHARE) * margin:
                        return before
                    ahead = _until_the_plane(
                        shapes, space, pair, max(gap - wanted + 0.5 * margin, 0)
                    )
                spare = max(gap - wanted + 0.5 * margin, 0.2 * margin)
                schedule[index, 0] = certified = max(now + max(spare / rate, ahead), certified)
                if certified >= 1:
                    count -= 1
                    store(schedule, index, 0, load(schedule, count, 0))
                    continue
            following, index = min(following, certified), index + 1
        if following >= 1:
            return 1.0
        now, before = following, now
    return before


@borrowing
def _first_blocked(
    chain: Chain, shapes: Shapes, space: Space, probe: EdgeProbe, count: int, end: float
) -> int:
    """Of `count` even steps up to the fraction `end`, how many in a row keep their margins."""
    (batch, bundles, memory, postures, _, reach), margins = probe, space.margins
    for first in range(0, count, LANES):
        for lane in range(LANES):
            move_along(space, end * (first + lane + 1) / count)
            for joint in range(postures.shape[1]):
                postures[lane, joint] = space.edge[2, joint]
        place_batch(chain, batch, postures, 0)
        note_movement(chain, batch, memory, 0)
        listed = list_nearby(chain, shapes, batch, space.pairs, bundles, memory, 0, reach)
        for lane in range(LANES if listed else 0):
            move_along(space, end * (first + lane + 1) / count)
            widening = _WIDENING * _distance_to_an_end(space)
            for body in range(len(chain.frames) if len(space.zones.shapes) else 0):
                copy_frame(chain, batch, body, lane)
            _find_allowances(chain.frames, space.zones)
            for entry in range(listed):
                if batch.listed[entry, 1] >> lane & 1:
                    pair, where = batch.listed[entry, 0], (0, lane, 0)
                    margin = min(margins[pair, FAR], margins[pair, NEAR] + widening)
                    wanted = _required(space, pair) + _LEAST_SHARE * margin
                    gap = measure_lane(
                        chain, shapes, batch, space.pairs, pair, memory, where, wanted
                    )
                    if gap < wanted:
                        return first + lane
    return count


@borrowing
def look_along(
    chain: Chain, shapes: Shapes, space: Space, probe: EdgeProbe, spacing: float
) -> float:
    """The fraction of the edge up to which samples `spacing` metres apart keep their margins.

    That is several times quicker than `advance`, and proves nothing of what lies between them.
    """
    squares = 0.0
    for joint in range(len(probe.levers)):
        squares += (probe.levers[joint] * (space.edge[1, joint] - space.edge[0, joint])) ** 2
    count = LANES * (1 + int(min(math.sqrt(squares) / (LANES * spacing), _MOST_STEPS)))
    blocked, end = _first_blocked(chain, shapes, space, probe, count, 1.0), 1.0
    if blocked == 0:  # a tight place is left by short edges
        end, count = 0.8 / count, min(count, LANES)
        blocked = _first_blocked(chain, shapes, space, probe, count, end)
    return end * blocked / count

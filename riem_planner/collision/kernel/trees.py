"""Straight edges in joint space, certified by conservative advancement, and trees of them."""

import math
from typing import Any, NamedTuple

import numpy as np

from riem_planner.arrays import Array
from riem_planner.collision.kernel.gjk import BODY, HALF, Shapes, distance, rough_distance
from riem_planner.collision.kernel.placing import (
    AXIS,
    LEADER,
    MULTIPLIER,
    PARENT,
    TURNS,
    Chain,
    place,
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
from riem_planner.compiler import borrowing, direct, inline

REQUIRED, NEAR, FAR = range(3)
SLOPE = 0.5
"""How fast a lowered distance grows outside its zone, in metres per metre."""
_WIDENING = 0.015
"""How fast the margin grows with the distance from the nearest end, in metres per radian."""
_MOST_STEPS = 20_000
_BACK_OFF = 0.7
_SHORTEST = 0.02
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


class Forest(NamedTuple):
    """Two trees, from the start and from the goals."""

    nodes: Array
    """[tree, joint, node]"""
    parents: Any
    """[tree, node]: -1 for a root."""
    radii: Array
    """[tree, node]: samples farther than this are passed over, once the node has been blocked."""
    sizes: Any
    squares: Array
    """[node]: room for distances."""


@inline
def _move(space: Space, fraction: float) -> None:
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
def _advance(chain: Chain, shapes: Shapes, space: Space) -> float:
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
        _move(space, now)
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
                allowance = space.zones.allowances[space.zones.groups[pair]]
                wanted = min(margins[pair, REQUIRED], allowance) + margin
                gap, ahead = rough_distance(shapes.poses, first, second), 0.0
                if gap < wanted + min(_ROUGH_ROOM, rate * (1 - now)):
                    gap = distance(
                        shapes, pair, (first, second), 0, wanted, 0.5, _PRECISION * margin
                    )
                    # An edge may start at any point of another, which has half the margin.
                    if not gap >= wanted - (0.6 if now == 0 else 0.25) * margin:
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


@inline
def _nearest(space: Space, forest: Forest, tree: int) -> tuple[int, float]:
    """Start the edge at the node that is nearest its end."""
    squares, size = forest.squares, forest.sizes[tree]
    for node in range(size):
        squares[node] = 0.0
    for joint in range(len(space.weights)):
        weight, target = space.weights[joint], space.edge[1, joint]
        for node in range(size):
            squares[node] += (weight * (forest.nodes[tree, joint, node] - target)) ** 2
    best, least = 0, math.inf
    for node in range(size):
        if squares[node] < least:
            best, least = node, squares[node]
    for joint in range(len(space.weights)):
        space.edge[0, joint] = forest.nodes[tree, joint, best]
    return best, math.sqrt(least)


@inline
def _add(space: Space, forest: Forest, tree: int, parent: int, fraction: float) -> None:
    _move(space, fraction)
    node = forest.sizes[tree]
    for joint in range(len(space.weights)):
        forest.nodes[tree, joint, node] = space.edge[2, joint]
    forest.parents[tree, node], forest.radii[tree, node] = parent, math.inf
    forest.sizes[tree] += 1


@direct
def grow(
    chain: Chain, shapes: Shapes, space: Space, forest: Forest, samples: Array, step: float
) -> float:
    """RRT-Connect on some samples. Returns 1 once the trees' newest nodes are the same point.

    The smaller tree takes a step, and the other heads straight for the new node. With no samples,
    this certifies the space's own edge instead, and returns the fraction that is free.
    """
    edge = space.edge
    if len(samples) == 0:
        return _advance(chain, shapes, space)
    for sample in range(len(samples)):
        tree = int(forest.sizes[1] <= forest.sizes[0])
        if sample % 8 == 7:
            tree = 1 - tree
        for joint in range(edge.shape[1]):
            edge[1, joint] = samples[sample, joint]
        for connecting in range(2):
            node, length = _nearest(space, forest, tree)
            if not connecting and length > step:
                if length > forest.radii[tree, node]:
                    break
                _move(space, step / length)
                for joint in range(edge.shape[1]):
                    edge[1, joint] = edge[2, joint]
                length = step
            free = _advance(chain, shapes, space)
            if free < 1:
                free *= _BACK_OFF
                if free * length < (0.5 if connecting else _SHORTEST) * step:
                    if not connecting:
                        radius = min(0.95 * forest.radii[tree, node], 4 * step)
                        forest.radii[tree, node] = max(radius, step)
                    break
            _add(space, forest, tree, node, free)
            if connecting and free == 1:
                return 1.0
            for joint in range(edge.shape[1]):
                edge[1, joint] = edge[2, joint]
            tree = 1 - tree
    return 0.0

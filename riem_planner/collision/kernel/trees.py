"""Straight edges in joint space, certified by conservative advancement, and trees of them."""

import math
from typing import Any, NamedTuple

from riem_planner.arrays import Array
from riem_planner.collision.kernel.gjk import Shapes, distance, rough_distance
from riem_planner.collision.kernel.queries import Chain, place
from riem_planner.collision.kernel.vectors import ORIGIN, add, dot, load, rotate, sub
from riem_planner.compiler import borrowing, compiled, inline

REQUIRED, NEAR, FAR = range(3)
SLOPE = 0.5
"""How fast a lowered distance grows outside its zone, in metres per metre."""
_WIDENING = 0.015
"""How fast the margin grows with the distance from the nearest end, in metres per radian."""
_MOST_STEPS = 20_000
_BACK_OFF = 0.7
_SHORTEST = 0.02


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
    """[pair]: the fraction of the edge up to which it is certified, and its rate."""
    zones: Zones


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


@borrowing
def _advance(chain: Chain, shapes: Shapes, space: Space) -> float:
    """The fraction of the edge along which every pair is certain to keep some margin."""
    edge, schedule, margins = space.edge, space.schedule, space.margins
    for pair in range(len(schedule)):
        rate = 1e-12
        for joint in range(edge.shape[1]):
            rate += space.levers[pair, joint] * abs(edge[1, joint] - edge[0, joint])
        schedule[pair, 0], schedule[pair, 1] = 0.0, rate
    now, before = 0.0, 0.0
    for _ in range(_MOST_STEPS):
        _move(space, now)
        place(chain, shapes, edge, 2)
        _find_allowances(chain.frames, space.zones)
        away = math.inf
        for end in range(len(space.ends)):
            farthest = 0.0
            for joint in range(edge.shape[1]):
                farthest = max(farthest, abs(edge[2, joint] - space.ends[end, joint]))
            away = min(away, farthest)
        # Pairs that are due soon are measured now, which saves placing the arm for each.
        soon, following = now + 2 * (now - before), 1.0
        for pair in range(len(schedule)):
            if schedule[pair, 0] <= soon and schedule[pair, 0] < 1:
                first, second, rate = space.pairs[pair, 0], space.pairs[pair, 1], schedule[pair, 1]
                margin = min(margins[pair, FAR], margins[pair, NEAR] + _WIDENING * away)
                allowance = space.zones.allowances[space.zones.groups[pair]]
                wanted = min(margins[pair, REQUIRED], allowance) + margin
                gap = rough_distance(shapes.poses, first, second)
                if gap < wanted + min(0.05, rate * (1 - now)):
                    gap = distance(shapes, pair, first, second, wanted, 0.5)
                    # An edge may start at any point of another, which has half the margin.
                    if not gap >= wanted - (0.6 if now == 0 else 0.25) * margin:
                        return before
                spare = gap - wanted + 0.5 * margin
                schedule[pair, 0] = now + max(spare, 0.2 * margin) / rate
            following = min(following, schedule[pair, 0])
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


@compiled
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

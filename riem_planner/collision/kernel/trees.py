"""Two trees of straight edges in joint space, which grow toward each other: RRT-Connect."""

import math
from typing import Any, NamedTuple

from riem_planner.arrays import Array
from riem_planner.collision.kernel.edges import EdgeProbe, Space, advance, look_along, move_along
from riem_planner.collision.kernel.gjk import Shapes
from riem_planner.collision.kernel.placing import Chain
from riem_planner.compiler import direct, inline

_BACK_OFF = 0.7
_SHORTEST = 0.02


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
    move_along(space, fraction)
    node = forest.sizes[tree]
    for joint in range(len(space.weights)):
        forest.nodes[tree, joint, node] = space.edge[2, joint]
    forest.parents[tree, node], forest.radii[tree, node] = parent, math.inf
    forest.sizes[tree] += 1


@inline
def _free_share(
    chain: Chain, shapes: Shapes, space: Space, probe: EdgeProbe, corners: Array, spacing: float
) -> float:
    """The free fraction of the first edge between corners that is found blocked, or else 1.

    All are looked along before any is certified, unless `spacing` is 0.
    """
    for certifying in range(0 if spacing else 1, 2):
        for corner in range(len(corners) - 1):
            for joint in range(corners.shape[1]):
                space.edge[0, joint] = corners[corner, joint]
                space.edge[1, joint] = corners[corner + 1, joint]
            if certifying:
                free = advance(chain, shapes, space)
            else:
                free = look_along(chain, shapes, space, probe, spacing)
            if free < 1:
                return free
    return 1.0


@direct
def grow(
    chain: Chain,
    shapes: Shapes,
    space: Space,
    probe: EdgeProbe,
    forest: Forest,
    samples: Array,
    step: float,
    spacing: float,
) -> float:
    """RRT-Connect on some samples. Returns 1 once the trees' newest nodes are the same point.

    The smaller tree takes a step, and the other heads straight for the new node. Edges are only
    looked along, with this `spacing`, or certified if that is 0.

    With a `step` of 0 the samples are the corners of a path, and the result is `_free_share`. A
    kernel of its own would compile the distances once more.
    """
    if step == 0:
        return _free_share(chain, shapes, space, probe, samples, spacing)
    edge = space.edge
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
                move_along(space, step / length)
                for joint in range(edge.shape[1]):
                    edge[1, joint] = edge[2, joint]
                length = step
            if spacing:
                free = look_along(chain, shapes, space, probe, spacing)
            else:
                free = advance(chain, shapes, space)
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

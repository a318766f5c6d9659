"""The distance between two convex pieces, by Gilbert, Johnson and Keerthi's algorithm.

A piece is a row of `poses`: its pose, the half sides of a box round its core, the padding round
that core, and the radius of a ball round the whole. Its row of `kinds` holds the kind of core, its
body, and where its hull starts in `vertices` and in `graph`. A hull's graph lists a good first
vertex for each cell of a cube of directions, where each vertex's neighbours start, and those.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from riem_planner.arrays import Array
from riem_planner.collision.kernel.vectors import (
    ORIGIN,
    Vector,
    add,
    cross,
    dot,
    from_root,
    load,
    mix,
    nearest_on_segment,
    nearest_on_triangle,
    scale,
    store,
    sub,
    to_root,
    unrotate,
)
from riem_planner.compiler import borrowing, inline

BOX, CYLINDER, HULL = range(3)
HALF, PADDING, RADIUS = 12, 15, 16
KIND, BODY, VERTICES, GRAPH = range(4)
CELLS = 6
"""Along each side of the cube of directions."""
TABLE = 6 * CELLS**2
WITNESS = 4
"""The row of the simplex in which a query leaves the nearest point of the first core."""
SEED_COLUMNS = 20
"""Of `Shapes.seeds`: 1 + the pair, the number of corners, and each one's point on either core."""
_STRIDE = 101
_TOLERANCE = 1e-11
_ITERATIONS = 100


class Shapes(NamedTuple):
    """The pieces where they are now, and room to work in."""

    poses: Array
    kinds: Any
    vertices: Array
    graph: Any
    simplex: Array
    """5 × 6: points of the difference of the cores, each with its point of the first core."""
    normals: Array
    """[pair]: the last unit vector from the second piece to the first, or zero."""
    seeds: Array
    """[2ᵏ]: the simplices at which queries have ended, by a hash of the pair and the sample."""


@inline
def _cell(d: Vector) -> int:
    x, y, z = abs(d[0]), abs(d[1]), abs(d[2])
    if x >= y and x >= z:
        face, size, u, v = int(d[0] < 0), x, d[1], d[2]
    elif y >= z:
        face, size, u, v = 2 + int(d[1] < 0), y, d[2], d[0]
    else:
        face, size, u, v = 4 + int(d[2] < 0), z, d[0], d[1]
    if not x + y + z < math.inf or size == 0:
        return 0
    factor = 0.4999 * CELLS / size
    return (face * CELLS + int(u * factor + CELLS / 2)) * CELLS + int(v * factor + CELLS / 2)


@inline
def _support(shapes: Shapes, piece: int, direction: Vector) -> Vector:
    """The point of a core that lies farthest in a direction."""
    poses, kind = shapes.poses, shapes.kinds[piece, KIND]
    d, half = unrotate(poses, piece, direction), load(poses, piece, HALF)
    if kind == HULL:
        graph, vertices = shapes.graph, shapes.vertices
        first, base = shapes.kinds[piece, VERTICES], shapes.kinds[piece, GRAPH]
        best, here = graph[base + _cell(d)], -1
        height = dot(load(vertices, first + best, 0), d)
        while best != here:
            here = best
            at = base + TABLE + here
            for edge in range(graph[np.uint64(at)], graph[np.uint64(at + 1)]):
                other = graph[np.uint64(base + edge)]
                value = dot(load(vertices, first + other, 0), d)
                if value > height:
                    best, height = other, value
        point = load(vertices, first + best, 0)
    elif kind == CYLINDER:
        across = math.sqrt(d[0] * d[0] + d[1] * d[1])
        factor = half[0] / across if across > 0 else 0.0
        point = factor * d[0], factor * d[1], math.copysign(half[2], d[2])
    else:
        point = (
            math.copysign(half[0], d[0]),
            math.copysign(half[1], d[1]),
            math.copysign(half[2], d[2]),
        )
    return to_root(poses, piece, point)


@inline
def _ball_to_box(poses: Array, ball: int, box: int) -> float:
    at = from_root(poses, box, load(poses, ball, ORIGIN))
    out = sub((abs(at[0]), abs(at[1]), abs(at[2])), load(poses, box, HALF))
    out = max(out[0], 0.0), max(out[1], 0.0), max(out[2], 0.0)
    return math.sqrt(dot(out, out)) - poses[ball, RADIUS] - poses[box, PADDING]


@inline
def rough_distance(poses: Array, first: int, second: int) -> float:
    """A lower bound, from the ball round the smaller piece and the box round the larger."""
    if poses[first, RADIUS] > poses[second, RADIUS]:
        first, second = second, first
    return _ball_to_box(poses, first, second)


@inline
def _encloses_origin(simplex: Array) -> bool:
    a, b, c, d = load(simplex, 0, 0), load(simplex, 1, 0), load(simplex, 2, 0), load(simplex, 3, 0)
    ab, cd = cross(a, b), cross(c, d)
    p, q, r, s = dot(b, cd), -dot(a, cd), dot(d, ab), -dot(c, ab)
    return min(p, q, r, s) > 0 or max(p, q, r, s) < 0


@inline
def reduce_simplex(simplex: Array, last: int) -> tuple[int, Vector, Vector]:
    """Keep the face with the newest point that is nearest the origin.

    Returns the number of its corners, its nearest point, and that point of the first core.
    """
    newest = load(simplex, last, 0)
    i, j, weights, point = 0, 0, (0.0, 0.0, 1.0), newest
    if last == 1:
        s = nearest_on_segment(load(simplex, 0, 0), newest)[0]
        weights = (1 - s, 0.0, s)
        point = mix(weights, load(simplex, 0, 0), newest, newest)
    elif last > 1:
        least = math.inf
        for face in range(1 if last == 2 else 3):
            m, n = face // 2, min(face + 1, 2)
            trial, at = nearest_on_triangle(load(simplex, m, 0), load(simplex, n, 0), newest)
            if dot(at, at) < least:
                i, j, weights, point, least = m, n, trial, at, dot(at, at)
    witness = mix(weights, load(simplex, i, 3), load(simplex, j, 3), load(simplex, last, 3))
    count = 0
    for corner in range(3):
        if weights[corner] > 0:
            source = i if corner == 0 else j if corner == 1 else last
            for column in range(6):
                simplex[np.uint64(count), column] = simplex[np.uint64(source), column]
            count += 1
    return count, point, witness


@inline
def _seed_row(shapes: Shapes, pair: int, sample: int) -> int:
    return (sample * _STRIDE + pair) & (len(shapes.seeds) - 1)


@inline
def _recall(shapes: Shapes, pair: int, sides: tuple[int, int], sample: int) -> int:
    """Set up the pair's last simplex at this sample or the one before, and count its corners.

    Its points lie on the cores wherever those have moved to, so any such simplex is a valid start.
    """
    seeds, poses, row = shapes.seeds, shapes.poses, _seed_row(shapes, pair, sample)
    if seeds[row, 0] != pair + 1:
        row = _seed_row(shapes, pair, sample - 1)
    count = int(seeds[row, 1]) if seeds[row, 0] == pair + 1 else 0
    for corner in range(count):
        point = to_root(poses, sides[0], load(seeds, row, 2 + 6 * corner))
        other = to_root(poses, sides[1], load(seeds, row, 5 + 6 * corner))
        store(shapes.simplex, corner, 0, sub(point, other))
        store(shapes.simplex, corner, 3, point)
    return count


@inline
def _remember(shapes: Shapes, pair: int, sides: tuple[int, int], sample: int, count: int) -> None:
    seeds, poses, row = shapes.seeds, shapes.poses, _seed_row(shapes, pair, sample)
    seeds[row, 0], seeds[row, 1] = pair + 1, count
    for corner in range(count):
        point = load(shapes.simplex, corner, 3)
        other = sub(point, load(shapes.simplex, corner, 0))
        store(seeds, row, 2 + 6 * corner, from_root(poses, sides[0], point))
        store(seeds, row, 5 + 6 * corner, from_root(poses, sides[1], other))


@borrowing
def distance(
    shapes: Shapes,
    pair: int,
    sides: tuple[int, int],
    sample: int,
    enough: float,
    slack: float,
    precision: float,
) -> float:
    """A lower bound on the distance, from a plane between the pieces; at most 0 if they overlap.

    Unless it exceeds `enough`, it is exact to the fraction `precision`. With some `slack`, the
    search also goes on above `enough`, until the error is that fraction of the excess. It starts
    where it ended for the same `sample`, which is any number that stands for similar positions.
    """
    poses, simplex, (first, second) = shapes.poses, shapes.simplex, sides
    padding = poses[first, PADDING] + poses[second, PADDING]
    enough += padding
    lower, upper, stalls = 0.0, math.inf, 0
    v, count = load(shapes.normals, pair, 0), _recall(shapes, pair, sides, sample)
    if count:
        count, v, witness = reduce_simplex(simplex, count - 1)
        store(simplex, WITNESS, 0, witness)
        upper = math.sqrt(dot(v, v))
        if not upper > _TOLERANCE:
            return float(-padding)
    elif dot(v, v) == 0:
        v = add(sub(load(poses, first, ORIGIN), load(poses, second, ORIGIN)), (1e-9, 0.0, 0.0))
    for _ in range(_ITERATIONS):
        normal = scale(1 / math.sqrt(dot(v, v)), v)
        point = _support(shapes, first, scale(-1.0, normal))
        w = sub(point, _support(shapes, second, normal))
        if dot(normal, w) > lower:
            lower = dot(normal, w)
            store(shapes.normals, pair, 0, normal)
        if upper - lower <= _TOLERANCE + precision * lower:
            break
        if lower > enough and (slack == 0 or upper - lower <= slack * (lower - enough)):
            break
        store(simplex, count, 0, w)
        store(simplex, count, 3, point)
        if count == 3 and lower == 0 and _encloses_origin(simplex):
            break
        count, v, witness = reduce_simplex(simplex, count)
        length = math.sqrt(dot(v, v))
        stalls += length >= upper
        if stalls > 3 or not length > _TOLERANCE:
            break
        upper = min(upper, length)
        store(simplex, WITNESS, 0, witness)
        if upper - lower <= precision * lower:
            break
    if slack or lower <= enough:  # otherwise the normal alone is the quicker start
        _remember(shapes, pair, sides, sample, min(count, 3))
    else:
        _remember(shapes, pair, sides, sample, 0)
    return lower - padding

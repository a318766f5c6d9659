"""Vectors as tuples, which stay in registers, and poses as rows of an array.

A pose fills twelve columns: its x, y and z axes, then its origin.
"""

import numpy as np

from riem_planner.arrays import Array
from riem_planner.compiler import inline

Vector = tuple[float, float, float]
ORIGIN = 9


@inline
def load(rows: Array, row: int, at: int) -> Vector:
    i = np.uint64(row)  # unsigned, which spares a check of the sign
    return rows[i, np.uint64(at)], rows[i, np.uint64(at + 1)], rows[i, np.uint64(at + 2)]


@inline
def store(rows: Array, row: int, at: int, v: Vector) -> None:
    i = np.uint64(row)
    rows[i, np.uint64(at)], rows[i, np.uint64(at + 1)], rows[i, np.uint64(at + 2)] = v


@inline
def add(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@inline
def sub(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inline
def scale(factor: float, a: Vector) -> Vector:
    return factor * a[0], factor * a[1], factor * a[2]


@inline
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline
def mix(weights: Vector, a: Vector, b: Vector, c: Vector) -> Vector:
    return add(add(scale(weights[0], a), scale(weights[1], b)), scale(weights[2], c))


@inline
def rotate(poses: Array, row: int, v: Vector) -> Vector:
    return mix(v, load(poses, row, 0), load(poses, row, 3), load(poses, row, 6))


@inline
def unrotate(poses: Array, row: int, v: Vector) -> Vector:
    return dot(load(poses, row, 0), v), dot(load(poses, row, 3), v), dot(load(poses, row, 6), v)


@inline
def to_root(poses: Array, row: int, point: Vector) -> Vector:
    return add(rotate(poses, row, point), load(poses, row, ORIGIN))


@inline
def from_root(poses: Array, row: int, point: Vector) -> Vector:
    return unrotate(poses, row, sub(point, load(poses, row, ORIGIN)))


@inline
def nearest_on_segment(a: Vector, b: Vector) -> tuple[float, float]:
    """The weight of b in the point nearest the origin, and that point's squared length."""
    edge = sub(b, a)
    along, length = -dot(a, edge), dot(edge, edge)
    weight = 0.0 if along <= 0 else 1.0 if along >= length else along / length
    point = add(a, scale(weight, edge))
    return weight, dot(point, point)


@inline
def nearest_on_triangle(a: Vector, b: Vector, c: Vector) -> tuple[Vector, Vector]:
    """The corners' weights in the point nearest the origin, and that point."""
    ab, ac = sub(b, a), sub(c, a)
    normal = cross(ab, ac)
    area = dot(normal, normal)
    v, w = dot(cross(ac, a), normal), dot(cross(a, ab), normal)
    if v > 0 and w > 0 and v + w < area and area > 1e-24 * dot(ab, ab) * dot(ac, ac):
        return (1 - (v + w) / area, v / area, w / area), scale(dot(a, normal) / area, normal)
    s, least = nearest_on_segment(a, b)
    weights = (1 - s, s, 0.0)
    s, square = nearest_on_segment(a, c)
    if square < least:
        weights, least = (1 - s, 0.0, s), square
    s, square = nearest_on_segment(b, c)
    if square < least:
        weights = (0.0, 1 - s, s)
    return weights, mix(weights, a, b, c)

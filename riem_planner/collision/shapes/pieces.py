"""Convex pieces that enclose a shape's surface: the proxies that the kernels measure."""

import itertools
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from riem_planner.arrays import Array
from riem_planner.budget import checkpoint, off_the_clock
from riem_planner.collision.kernel.gjk import BOX, CELLS, CYLINDER, HULL, TABLE

if TYPE_CHECKING:
    from scipy.spatial import ConvexHull

CORNERS = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))
_VERTICES_PER_BLOCK = 5000
"""A larger hull is searched for a few directions at a time, which bounds the memory."""
NO_VERTICES, NO_GRAPH = np.zeros((0, 3)), np.zeros(0, np.int64)


@dataclass(frozen=True, eq=False)
class Piece:
    """One convex shape as the kernels read it: see `kernel.gjk`. It is in its solid's frame."""

    kind: int
    row: Array
    vertices: Array
    graph: NDArray[np.int64]


@lru_cache(maxsize=4096)
def primitive_piece(kind: str, size: tuple[float, ...]) -> Piece:
    """The piece that is exactly a box, sphere, cylinder or capsule. Sizes are as in a URDF."""
    radius, length = (*size, 0.0)[:2]
    if kind == "box":
        half, padding = np.array(size) / 2, 0.0
    elif kind == "cylinder":
        half, padding = np.array([radius, radius, length / 2]), 0.0
    else:
        half, padding = np.array([0.0, 0.0, length / 2]), radius
    ball = np.linalg.norm(half[1:] if kind == "cylinder" else half) + padding
    row = np.array([*np.eye(4, 3).flat, *half, padding, ball])
    return Piece(CYLINDER if kind == "cylinder" else BOX, row, NO_VERTICES, NO_GRAPH)


def convex_hull(points: Array) -> "ConvexHull":
    """Qhull's hull. Flat points get a little thickness."""
    with off_the_clock():
        from scipy.spatial import ConvexHull, QhullError  # slow to import, and only meshes need it
    try:
        return ConvexHull(points)
    except QhullError:
        thickness = 1e-6 * max(1.0, abs(points).max())
        return ConvexHull((points[:, None] + thickness * CORNERS).reshape(-1, 3))


class Patch:
    """Some of a mesh's surface, as [triangle, corner, coordinate], with its convex hull."""

    def __init__(self, triangles: Array) -> None:
        checkpoint()
        self.triangles = triangles
        corners = triangles.reshape(-1, 3)
        hull = convex_hull(corners[_distinct(corners)])
        checkpoint()
        used, faces = np.unique(hull.simplices.ravel(), return_inverse=True)
        self.points: Array = hull.points[used]
        self.faces = faces.reshape(-1, 3)
        self.hollow: tuple[float, Array, Array] | None = None
        """What its mesh has found: how far the hull stands out, where, and the point below."""
        self.halves: list[Patch] = []
        """What its mesh has cut it into, if a request needed it finer."""

    @cached_property
    def axes(self) -> Array:
        """The axes of a box round it, as rows: the mesh's own or the principal ones, if tighter."""
        principal = np.linalg.eigh(np.cov(self.points.T))[1].T
        principal[2] = np.cross(principal[0], principal[1])
        return min(np.eye(3), principal, key=lambda a: np.ptp(self.points @ a.T, axis=0).prod())

    @cached_property
    def piece(self) -> Piece:
        """Its convex hull, in the form that the kernels read."""
        checkpoint()
        local = self.points @ self.axes.T
        centre = (local.min(axis=0) + local.max(axis=0)) / 2
        local -= centre
        count, sides = len(local), (self.faces.ravel(), np.roll(self.faces, 1, axis=1).ravel())
        edges = np.unique(np.r_[sides[0] * count + sides[1], sides[1] * count + sides[0]])
        starts = np.searchsorted(edges, np.arange(count + 1) * count) + TABLE + count + 1
        blocks = np.array_split(_DIRECTIONS, 1 + count // _VERTICES_PER_BLOCK)
        farthest = [(directions @ local.T).argmax(axis=1) for directions in blocks]
        graph = np.concatenate([*farthest, starts, edges % count])
        ball = np.linalg.norm(local, axis=1).max()
        row = np.array([*self.axes.flat, *centre @ self.axes, *local.max(axis=0), 0.0, ball])
        return Piece(HULL, row, local, graph.astype(np.int64))


def _distinct(points: Array) -> NDArray[np.bool_]:
    """A mask that leaves out nearly all repeats of points. It is quicker than sorting rows."""
    order = np.argsort(points @ [1.0, np.e, np.pi])
    kept = np.ones(len(points), bool)
    kept[order[1:]] = (points[order[1:]] != points[order[:-1]]).any(axis=1)
    return kept


def _directions() -> Array:
    """The middle of each cell of the cube, in the order of `kernel.gjk`."""
    across = (np.arange(CELLS) + 0.5) * 2 / CELLS - 1
    cells = itertools.product(range(3), (1.0, -1.0), across, across)
    return np.array([np.roll(direction, axis) for axis, *direction in cells])


_DIRECTIONS = _directions()

"""Cutting polygons into triangles.

trimesh and pycollada draw a fan from the first corner. That roofs over the hollow of a concave
polygon, such as the top of a U-shaped wall, so those are cut here.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from riem_planner.arrays import Array
from riem_planner.budget import checkpoint
from riem_planner.collision.shapes.mesh_files.surface import Surface, cut_short, joined, require_few


def from_polygons(vertices: Array, polygons: Iterable[Sequence[int]]) -> Surface:
    """The surface of polygons that list their corners' indices. Two make a line, one a point."""
    by_size = defaultdict(list)
    for polygon in polygons:
        by_size[len(polygon)].append(polygon)
    by_size.pop(0, None)
    require_few(sum(max(size - 2, 0) * len(alike) for size, alike in by_size.items()))
    parts = []
    for size, alike in by_size.items():
        indices = np.array(alike, np.int64)
        if indices.min() < 0 or indices.max() >= len(vertices):
            raise cut_short(f"a face names a vertex that is not among its {len(vertices)}")
        corners = np.asarray(vertices, float)[indices]
        if size < 3:
            parts.append(Surface(strays=np.vstack([*corners.swapaxes(0, 1), corners.mean(axis=1)])))
        else:
            parts.append(Surface(corners if size == 3 else _triangulated(corners)))
    return joined(parts)


def _triangulated(polygons: Array) -> Array:
    """The triangles of [polygon, corner, coordinate]."""
    fans = _fans(polygons)
    normals = np.cross(fans[:, :, 1] - fans[:, :, 0], fans[:, :, 2] - fans[:, :, 0])
    facing = normals.sum(axis=1)
    folded = (np.einsum("ptc,pc->pt", normals, facing) < 0).any(axis=1)
    clipped = map(_clip_ears, polygons[folded], facing[folded])
    return np.concatenate([fans[~folded].reshape(-1, 3, 3), *clipped])


def _fans(polygons: Array) -> Array:
    """[polygon, triangle, corner, coordinate]: the triangles round each polygon's first corner."""
    return polygons[:, [(0, index, index + 1) for index in range(1, polygons.shape[1] - 1)]]


def _clip_ears(polygon: Array, normal: Array) -> Array:
    """Cut off one convex corner after another, wherever that covers no other corner.

    A polygon that crosses itself may have no such corner left. The rest then becomes a fan, which
    covers too much and never too little.
    """
    triangles, at, tried = [], 0, 0
    while len(polygon) > 3 and tried < len(polygon):
        checkpoint()
        at %= len(polygon)
        ear = polygon[[at - 1, at, (at + 1) % len(polygon)]]
        if _is_ear(ear, polygon, normal):
            triangles.append(ear)
            polygon, tried = np.delete(polygon, at, axis=0), 0
        else:
            tried += 1
        at += 1
    return np.array([*triangles, *_fans(polygon[None])[0]])


def _is_ear(ear: Array, polygon: Array, normal: Array) -> bool:
    inward = np.cross(normal, np.roll(ear, -1, axis=0) - ear)
    if (ear[2] - ear[0]) @ inward[0] <= 0:
        return False
    others = polygon[(polygon[:, None] != ear).any(axis=2).all(axis=1)]
    depths = np.einsum("pec,ec->pe", others[:, None] - ear, inward)
    rounding = 1e-9 * (ear[2] - ear[0]) @ inward[0]
    return not (depths >= -rounding).all(axis=1).any()

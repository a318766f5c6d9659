"""The outer faces of a cloud's cubes, few enough for a page to draw."""

import itertools

import numpy as np

from riem_planner.arrays import Array
from riem_planner.collision.clouds.voxels import Voxels

MAX_CUBES = 60_000
"""A cloud with more is drawn with cubes of twice the side, or four times, and so on."""
_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 0], [1, 1], [0, 1]])


def voxel_triangles(voxels: Voxels) -> Array:
    """[triangle, corner, coordinate], about the middle of the cloud's box.

    A face between two cubes is left out, and those in a row are joined into one.
    """
    cells, side = voxels.coarser(MAX_CUBES)
    solid, corners = set(map(tuple, cells.tolist())), []
    for axis, outward in itertools.product(range(3), (0, 1)):
        beyond = cells + (2 * outward - 1) * np.eye(3, dtype=int)[axis]
        bare = [cell not in solid for cell in map(tuple, beyond.tolist())]
        faces = np.roll(cells[bare], -axis, axis=1)  # the axis across them comes first
        faces = faces[np.lexsort(faces.T[::-1])]
        firsts = np.flatnonzero(np.r_[True, (np.diff(faces, axis=0) != (0, 0, 1)).any(axis=1)])
        rows = np.repeat(faces[firsts, None], len(_SQUARE), axis=1)
        rows[..., 0] += outward
        rows[..., 1] += _SQUARE[:, 0]
        rows[..., 2] += _SQUARE[:, 1] * np.diff(firsts, append=len(faces))[:, None]
        corners.append(np.roll(rows, axis, axis=2).reshape(-1, 3, 3))
    return np.asarray(side * np.concatenate(corners) - voxels.middle)

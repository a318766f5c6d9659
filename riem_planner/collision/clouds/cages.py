"""Cages: a ball and some planes round a convex shape, by which voxels are ruled out quickly.

A cage is an array [row, 4]. Row 0 has the ball's centre and radius, and each other row a plane's
outward normal and its height. Every plane touches the shape, so the cage holds all of it.
"""

import itertools
from functools import lru_cache
from weakref import WeakKeyDictionary

import numpy as np
import pinocchio as pin

from riem_planner.arrays import Array
from riem_planner.collision.shapes.pieces import Patch
from riem_planner.collision.shapes.solids import Solid

_STEPS = sorted(itertools.product((-1, 0, 1), repeat=3), key=np.count_nonzero)[1:]
_LATTICE = _STEPS / np.linalg.norm(_STEPS, axis=1, keepdims=True)
"""Toward a cube's faces, edges and corners, in that order."""
_AROUND = np.pi * np.array([step / 12 for step in range(24) if step % 3])
_ROUND = np.vstack([_LATTICE, np.column_stack([np.cos(_AROUND), np.sin(_AROUND), 0 * _AROUND])])
_MOST_FACES = 24
_ALIKE = np.cos(0.1)
_CAGES: WeakKeyDictionary[Patch, Array] = WeakKeyDictionary()


def cage_of(solid: Solid) -> Array:
    """The cage round a whole solid, in the solid's own frame."""
    return patch_cage(solid.mesh.whole) if solid.mesh else _primitive_cage(solid.kind, solid.size)


def patch_cage(patch: Patch) -> Array:
    """The cage round a patch's convex hull, with the planes of its largest faces."""
    if patch not in _CAGES:
        points, directions = patch.points, list(_LATTICE @ patch.axes)
        corners = points[patch.faces]
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        areas = np.linalg.norm(normals, axis=1)
        outward = np.sign(np.einsum("fi,fi->f", normals, corners[:, 0] - points.mean(axis=0)))
        normals *= (outward / np.maximum(areas, 1e-300))[:, None]
        areas *= abs(outward)
        for _ in range(_MOST_FACES):
            if areas.max() > 1e-12:
                directions.append(normals[areas.argmax()])
                areas[normals @ directions[-1] > _ALIKE] = 0.0
        centre = (points.min(axis=0) + points.max(axis=0)) / 2
        ball = [*centre, np.linalg.norm(points - centre, axis=1).max()]
        heights = (np.array(directions) @ points.T).max(axis=1)
        _CAGES[patch] = np.vstack([ball, np.column_stack([directions, heights])])
    return _CAGES[patch]


def moved_cage(cage: Array, pose: pin.SE3) -> Array:
    """The same cage, from a frame with this pose into that frame's parent."""
    moved = np.column_stack([cage[:, :3] @ pose.rotation.T, cage[:, 3]])
    moved[1:, 3] += moved[1:, :3] @ pose.translation
    moved[0, :3] += pose.translation
    return moved


@lru_cache(maxsize=256)
def _primitive_cage(kind: str, size: tuple[float, ...]) -> Array:
    if kind == "sphere":
        return np.array([[0.0, 0.0, 0.0, size[0]]])
    if kind == "box":
        directions, radius = _LATTICE, np.linalg.norm(size) / 2
        heights = abs(directions) @ size / 2
    else:
        directions, radius = _ROUND, size[0] + size[1] / 2
        across = np.hypot(*directions.T[:2]) if kind == "cylinder" else 1.0
        heights = size[0] * across + size[1] / 2 * abs(directions[:, 2])
    return np.vstack([[0.0, 0.0, 0.0, radius], np.column_stack([directions, heights])])

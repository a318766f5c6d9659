"""Shapes as triangles."""

from functools import lru_cache
from itertools import combinations
from typing import Any

import numpy as np
import trimesh
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from riem_planner.arrays import Array
from riem_planner.collision.shapes.pieces import CORNERS
from riem_planner.collision.shapes.solids import Solid
from riem_planner.pages.scenery.drawing import Colour, Skin, Wire, moved, pointing, shifts
from riem_planner.pages.scenery.voxel_faces import voxel_triangles

PRIMITIVES = ("box", "sphere", "cylinder", "capsule")
_CREASE = np.radians(35)
"""Faces that meet at a larger angle have a sharp edge between them."""
_BOX_EDGES = np.array([ends for ends in combinations(CORNERS, 2) if sum(ends[0] != ends[1]) == 1])


def smoothed(triangles: Array) -> tuple[Array, Any]:
    """The vertices and faces of some triangles, which share vertices except across a crease."""
    mesh = trimesh.Trimesh(**trimesh.triangles.to_kwargs(triangles))
    smooth, count = mesh.face_adjacency[mesh.face_adjacency_angles < _CREASE], len(mesh.faces)
    graph = coo_array((np.ones(len(smooth)), tuple(smooth.T)), shape=(count, count))
    patches = connected_components(graph, directed=False)[1].astype(np.int64)
    keys, faces = np.unique(patches[:, None] * len(mesh.vertices) + mesh.faces, return_inverse=True)
    return np.array(mesh.vertices[keys % len(mesh.vertices)]), faces.reshape(-1, 3)


def solid_skin(solid: Solid, colour: Colour) -> Skin:
    """A solid's true shape, in its own frame."""
    if solid.voxels is not None:
        corners = voxel_triangles(solid.voxels).reshape(-1, 3)
        return Skin(corners, np.arange(len(corners)).reshape(-1, 3), colour)
    if solid.mesh is not None:
        return Skin(*_of_mesh(solid.mesh), colour)
    return primitive(solid.kind, solid.size, colour)


def primitive(kind: str, size: tuple[float, ...], colour: Colour) -> Skin:
    """One of PRIMITIVES about the origin, with its `size` as in a URDF."""
    return Skin(*_of_primitive(kind, size), colour)


def ball(centre: Array, radius: float, colour: Colour) -> Skin:
    return primitive("sphere", (radius,), colour).placed(shifts(centre))


def rod(start: Array, end: Array, radius: float, colour: Colour) -> Skin:
    """A bar with round ends."""
    size = radius, float(np.linalg.norm(end - start))
    return primitive("capsule", size, colour).placed(pointing((start + end) / 2, end - start))


def box_edges(sides: Array, pose: Array, colour: Colour) -> Wire:
    return Wire(moved(pose, _BOX_EDGES * sides), colour, 1.2)


@lru_cache(maxsize=128)
def _of_mesh(mesh: Any) -> tuple[Array, Any]:
    return smoothed(mesh.triangles)


@lru_cache(maxsize=512)
def _of_primitive(kind: str, size: tuple[float, ...]) -> tuple[Array, Any]:
    sizes = np.maximum(np.abs(size), 1e-6)
    if kind == "box":
        return smoothed(trimesh.creation.box().triangles * sizes)
    if kind == "cylinder":
        return smoothed(trimesh.creation.cylinder(1, 1, sections=40).triangles * sizes[[0, 0, 1]])
    # A sphere is a capsule of no length. Both are made at unit radius, where no face is too small.
    length = sizes[1] / sizes[0] if kind == "capsule" else 0.0
    angles = np.linspace(-np.pi / 2, np.pi / 2, 16)
    outline = np.column_stack([np.cos(angles), np.sin(angles) + np.sign(angles) * length / 2])
    return smoothed(trimesh.creation.revolve(outline, sections=24).triangles * sizes[0])

"""Reading one of MoveIt's collision objects into solids, and spreading a mass over them."""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pinocchio as pin

from riem_planner.arrays import Array
from riem_planner.budget import checkpoint
from riem_planner.collision.shapes.meshes import Mesh, listed_mesh
from riem_planner.collision.shapes.solids import Solid, cloud_solid, load_mesh
from riem_planner.collision.shapes.tally import Tally
from riem_planner.errors import PlannerError
from riem_planner.inputs.schema import check_keys, keys_of, read_fields, read_record
from riem_planner.inputs.values import (
    blaming,
    choice,
    components,
    mapping,
    numbers,
    positive,
    quote,
    record,
)
from riem_planner.model.shape_inertia import hull_inertia
from riem_planner.request.scene.clouds import read_voxels
from riem_planner.request.scene.messages import (
    FARTHEST,
    CollisionObject,
    ListedMesh,
    MeshFile,
    MeshResource,
    Placement,
    Primitive,
    check_size,
    object_name,
)

_ROWS_PER_CHECKPOINT = 2000
_DIMENSIONS = {"box": ("x", "y", "z"), "sphere": ("radius",), "cylinder": ("height", "radius")}
_CODES = {"1": "box", "2": "sphere", "3": "cylinder", "4": "cone", "5": "prism"}
_ADD = ("0", "add", "\0", "\\0", "aa==", "b'\\x00'")
"""The operation ADD, as people and ROS's tools write that byte."""

Locator = Callable[[str], tuple[int, pin.SE3]]
"""Takes a frame's name, or "" for the default, and gives its body and its place on that body."""


def read_object(
    value: object, locate: Locator, folder: Path | None, degrees: bool, tally: Tally
) -> tuple[str, list[Solid]]:
    """Read a collision object, and give its name and its shapes, of which there may be none.

    Paths of meshes start from `folder`. `degrees` is whether the request has `units: degrees`.
    `tally` counts the shapes of the whole scene.
    """
    given = check_keys(CollisionObject, value, "collision object")
    name = object_name(given["id"])
    with blaming(f"object {quote(name)}"):
        item = read_fields(CollisionObject, given, degrees)
        if str(item.operation).lower() not in _ADD:
            raise PlannerError(
                f"its operation is {quote(item.operation)}, but a scene lists what is there. "
                "Give 0 (ADD), or leave the object out."
            )
        if item.planes or item.plane_poses:
            raise PlannerError("planes are not supported. Give a large box.")
        body, frame = locate(item.header.frame_id)
        origin, solids = frame * item.pose.matrix, []
        for shape, pose in _placed(item, "primitives", "primitive_poses"):
            tally.add()
            solids.append(Solid(name, body, origin * pose, *_primitive(shape)))
        for shape, pose in _placed(item, "meshes", "mesh_poses"):
            solids.append(Solid(name, body, origin * pose, "mesh", mesh=_mesh(shape, folder)))
            tally.add(solids[-1].mesh)
        if (voxels := read_voxels(item, folder)) is not None:
            tally.add()
            solids.append(cloud_solid(name, origin, voxels))
    return name, [replace(one, colour=item.color) for one in solids] if item.color else solids


def read_pose(value: object) -> pin.SE3:
    """Read the `pose` of a collision object."""
    return read_record(Placement, value, "pose").matrix


def uniform_inertia(solids: list[Solid], mass: float) -> pin.Inertia:
    """Compute the inertia of solids that share `mass` (kg) at one density, in their body's frame.

    A mesh counts as its convex hull.
    """
    parts = [solid.placement.act(_unit_density(solid)) for solid in solids]
    total = sum(parts[1:], parts[0])
    return pin.Inertia(mass, total.lever, total.inertia * mass / total.mass)


def _unit_density(solid: Solid) -> pin.Inertia:
    if solid.mesh is None:
        shape = getattr(pin.Inertia, f"From{solid.kind.title()}")
        return shape(solid.exact.computeVolume(), *solid.size)
    return hull_inertia(solid.mesh.whole.points, solid.mesh.whole.faces)


def _placed(item: CollisionObject, key: str, poses_key: str) -> list[tuple[Any, pin.SE3]]:
    """Pair an object's primitives, or its meshes, with their poses."""
    shapes, poses = getattr(item, key), getattr(item, poses_key)
    if not poses and len(shapes) == 1:
        poses = [Placement()]
    if len(poses) != len(shapes):
        raise PlannerError(
            f"it has {len(shapes)} {key} and {len(poses)} {poses_key}. Give one pose for each."
        )
    return [(shape, pose.matrix) for shape, pose in zip(shapes, poses, strict=True)]


def _primitive(primitive: Primitive) -> tuple[str, tuple[float, ...]]:
    text = str(primitive.type).strip().lower()
    kind = choice(_CODES.get(text, text), _DIMENSIONS, "primitive type")
    names = _DIMENSIONS[kind]
    sizes = numbers(primitive.dimensions, f"a {kind}'s dimensions [{', '.join(names)}]", len(names))
    for name, size in zip(names, sizes.tolist(), strict=True):
        if positive(size, f"the {kind}'s {name}", FARTHEST) < 1e-9:
            raise PlannerError(f"the {kind}'s {name} must be at least 1e-09, not {size:g}.")
    return kind, tuple((sizes[::-1] if kind == "cylinder" else sizes).tolist())


def _mesh(value: object, folder: Path | None) -> Mesh:
    given = mapping(value, "a mesh")
    if "resource" in given:
        named = read_record(MeshResource, given, "mesh")
        given = {"filename": named.resource, "scale": named.dimensions}
    if "filename" in given:
        file = read_record(MeshFile, given, "mesh")
        mesh = load_mesh(file.filename, file.scale, folder)
        check_size(mesh.bounds, "the mesh")
        return mesh
    record(given, "mesh", (), (*keys_of(ListedMesh).all, "filename"))  # offers 'filename' too
    listed = read_record(ListedMesh, given, "mesh")
    vertices = _triples(listed.vertices, lambda vertex: components(vertex, "a vertex"))
    faces = _triples(listed.triangles, _face)
    if not len(faces):
        raise PlannerError("a mesh has no triangles.")
    if (wrong := (faces % 1 != 0) | (faces < 0) | (faces >= len(vertices))).any():
        raise PlannerError(
            f"a triangle names the vertex {faces[wrong][0]:g}, but the mesh's {len(vertices)} "
            "vertices are numbered from 0."
        )
    check_size(vertices, "the mesh")
    return listed_mesh(vertices, faces.astype(np.int64))


def _triples(rows: list[Any], read: Callable[[Any], Array]) -> Array:
    """[row, 3]. Lists of three plain numbers are taken at once, and anything else by `read`."""
    if all(type(row) is list and len(row) == 3 for row in rows):
        values = list(itertools.chain.from_iterable(rows))
        if set(map(type, values)) <= {float, int} and all(abs(value) < 1e9 for value in values):
            return np.array(rows, float)
    triples = []
    for count, row in enumerate(rows, 1):
        if count % _ROWS_PER_CHECKPOINT == 0:
            checkpoint()
        triples.append(read(row))
    return np.array(triples)


def _face(value: object) -> Array:
    if isinstance(value, Mapping):
        value = record(value, "triangle", ("vertex_indices",))["vertex_indices"]
    return numbers(value, "a triangle", 3)

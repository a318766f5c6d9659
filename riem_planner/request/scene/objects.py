"""One of MoveIt's collision objects → solids, and their mass."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pinocchio as pin

from riem_planner.arrays import Array
from riem_planner.collision.shapes.meshes import Mesh, listed_mesh
from riem_planner.collision.shapes.solids import Solid, load_mesh
from riem_planner.errors import PlannerError
from riem_planner.inputs.values import (
    blaming,
    choice,
    components,
    mapping,
    number,
    numbers,
    positive,
    quote,
    record,
    sequence,
)
from riem_planner.request.targets import read_rotation

MAX_SHAPES = 2000
MAX_TRIANGLES = 200_000
_FARTHEST = 1e4
_KEYS = (
    *("header", "pose", "type", "primitives", "primitive_poses", "meshes", "mesh_poses"),
    *("planes", "plane_poses", "subframe_names", "subframe_poses", "operation"),
)
_DIMENSIONS = {"box": ("x", "y", "z"), "sphere": ("radius",), "cylinder": ("height", "radius")}
_CODES = {"1": "box", "2": "sphere", "3": "cylinder", "4": "cone", "5": "prism"}
_ADD = ("0", "add", "\0", "\\0", "aa==", "b'\\x00'")
"""The operation ADD, as people and ROS's tools write that byte."""

Locator = Callable[[str], tuple[int, pin.SE3]]
"""From a frame's name, or "" for the default, to a body and the frame's place on it."""


def object_name(value: object) -> str:
    """An object's `id`. YAML reads a name such as 12 as a number."""
    if isinstance(value, bool) or not isinstance(value, (str, int)) or not str(value).strip():
        raise PlannerError(f"an object's id must be a name, not {quote(value)}.")
    return str(value)


def read_object(value: object, locate: Locator, folder: Path | None) -> tuple[str, list[Solid]]:
    """The object's name and its shapes, of which there may be none."""
    given = record(value, "collision object", ("id",), _KEYS)
    name = object_name(given["id"])
    with blaming(f"object {quote(name)}"):
        if str(given.get("operation", 0)).lower() not in _ADD:
            raise PlannerError(
                f"its operation is {quote(given['operation'])}, but a scene lists what is there. "
                "Give 0 (ADD), or leave the object out."
            )
        if any(sequence(given.get(key, ()), key) for key in ("planes", "plane_poses")):
            raise PlannerError("planes are not supported. Give a large box.")
        header = record(given.get("header", {}), "header", (), ("frame_id", "stamp", "seq"))
        body, frame = locate(header.get("frame_id", ""))
        origin, solids = frame * read_pose(given.get("pose", {})), []
        for shape, pose in _placed(given, "primitives", "primitive_poses"):
            solids.append(Solid(name, body, origin * pose, *_primitive(shape)))
        for shape, pose in _placed(given, "meshes", "mesh_poses"):
            solids.append(Solid(name, body, origin * pose, "mesh", mesh=_mesh(shape, folder)))
    return name, solids


def read_pose(value: object, keys: tuple[str, str] = ("position", "orientation")) -> pin.SE3:
    """A position and a quaternion. As in MoveIt, a quaternion of zeros is one left unset."""
    given = record(value, "pose", (), keys)
    position = components(given.get(keys[0], (0.0, 0.0, 0.0)), keys[0])
    quaternion = components(given.get(keys[1], (0.0, 0.0, 0.0, 1.0)), keys[1], "xyzw")
    _check_size(position, keys[0])
    return pin.SE3(read_rotation(quaternion) if quaternion.any() else np.eye(3), position)


def uniform_inertia(solids: list[Solid], mass: float) -> pin.Inertia:
    """Of shapes of one density, in their body's frame. A mesh counts as its convex hull."""
    parts = [solid.placement.act(_unit_density(solid)) for solid in solids]
    total = sum(parts[1:], parts[0])
    return pin.Inertia(mass, total.lever, total.inertia * mass / total.mass)


def _unit_density(solid: Solid) -> pin.Inertia:
    if solid.mesh is None:
        shape = getattr(pin.Inertia, f"From{solid.kind.title()}")
        return shape(solid.exact.computeVolume(), *solid.size)
    hull = solid.mesh.whole
    inside = hull.points.mean(axis=0)
    cones = hull.points[hull.faces] - inside
    volumes, sums = abs(np.linalg.det(cones)) / 6, cones.sum(axis=1)
    centre = volumes @ sums / 4 / volumes.sum()
    corners = np.concatenate([cones, sums[:, None]], axis=1)
    spread = np.einsum("t,tci,tcj->ij", volumes / 20, corners, corners)
    spread = (spread + spread.T) / 2 - volumes.sum() * np.outer(centre, centre)
    return pin.Inertia(volumes.sum(), inside + centre, np.trace(spread) * np.eye(3) - spread)


def _placed(given: Mapping[str, Any], key: str, poses_key: str) -> list[tuple[Any, pin.SE3]]:
    shapes = sequence(given.get(key, ()), key, MAX_SHAPES)
    poses = sequence(given.get(poses_key, ()), poses_key, MAX_SHAPES)
    if not poses and len(shapes) == 1:
        poses = [{}]
    if len(poses) != len(shapes):
        raise PlannerError(
            f"it has {len(shapes)} {key} and {len(poses)} {poses_key}. Give one pose for each."
        )
    return [(shape, read_pose(pose)) for shape, pose in zip(shapes, poses, strict=True)]


def _primitive(value: object) -> tuple[str, tuple[float, ...]]:
    given = record(value, "primitive", ("type", "dimensions"), ("polygon",))
    text = str(given["type"]).strip().lower()
    kind = choice(_CODES.get(text, text), _DIMENSIONS, "primitive type")
    names = _DIMENSIONS[kind]
    sizes = numbers(given["dimensions"], f"a {kind}'s dimensions [{', '.join(names)}]", len(names))
    for name, size in zip(names, sizes.tolist(), strict=True):
        if positive(size, f"the {kind}'s {name}", _FARTHEST) < 1e-9:
            raise PlannerError(f"the {kind}'s {name} must be at least 1e-09, not {size:g}.")
    return kind, tuple((sizes[::-1] if kind == "cylinder" else sizes).tolist())


def _mesh(value: object, folder: Path | None) -> Mesh:
    if "filename" in mapping(value, "a mesh"):
        given = record(value, "mesh", ("filename",), ("scale",))
        scale = given.get("scale", 1.0)
        if isinstance(scale, (str, int, float)):
            scale = [number(scale, "scale")] * 3
        mesh = load_mesh(given["filename"], tuple(components(scale, "scale").tolist()), folder)
        _check_size(mesh.whole.points, "the mesh")
        return mesh
    given = record(value, "mesh", ("vertices", "triangles"), ("filename",))
    listed = sequence(given["vertices"], "vertices", 3 * MAX_TRIANGLES)
    vertices = np.array([components(vertex, "a vertex") for vertex in listed])
    faces = np.array([_face(f) for f in sequence(given["triangles"], "triangles", MAX_TRIANGLES)])
    if not len(faces):
        raise PlannerError("a mesh has no triangles.")
    if (wrong := (faces % 1 != 0) | (faces < 0) | (faces >= len(vertices))).any():
        raise PlannerError(
            f"a triangle names the vertex {faces[wrong][0]:g}, but the mesh's {len(vertices)} "
            "vertices are numbered from 0."
        )
    _check_size(vertices, "the mesh")
    return listed_mesh(vertices, faces.astype(np.int64))


def _face(value: object) -> Array:
    if isinstance(value, Mapping):
        value = record(value, "triangle", ("vertex_indices",))["vertex_indices"]
    return numbers(value, "a triangle", 3)


def _check_size(points: Array, what: str) -> None:
    if abs(points).max() > _FARTHEST:
        raise PlannerError(f"{what} reaches {abs(points).max():g} m out. Give lengths in metres.")

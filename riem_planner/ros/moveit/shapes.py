"""Between MoveIt's CollisionObject message and an object in a request's terms."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pinocchio as pin
from geometry_msgs.msg import Point
from moveit_msgs.msg import AttachedCollisionObject, CollisionObject
from shape_msgs.msg import Mesh, MeshTriangle, SolidPrimitive

from riem_planner.collision.shapes.tally import Tally
from riem_planner.errors import PlannerError
from riem_planner.inputs.values import numbers, positive
from riem_planner.request.scene.frames import pose_keys
from riem_planner.request.scene.messages import MAX_SHAPES
from riem_planner.request.scene.objects import read_object, read_pose
from riem_planner.ros.moveit.poses import placement_of, to_pose

PLANE_SIZE = (200.0, 200.0, 1e-3)
"""The box that stands for a plane, in m. As in MoveIt, both of its sides are free."""
CONE_SIDES = 32
_TYPES = {
    "box": SolidPrimitive.BOX,
    "sphere": SolidPrimitive.SPHERE,
    "cylinder": SolidPrimitive.CYLINDER,
}
Item = Mapping[str, Any]


def has_shapes(message: Any) -> bool:
    return bool(message.primitives or message.meshes or message.planes)


def as_item(message: Any, link: str, header: pin.SE3) -> dict[str, Any]:
    """The object, stated in a link's frame. `header` is the pose of its header's frame there."""
    if not message.id.strip():
        raise PlannerError("an object needs an id.")
    primitives, meshes = [], []
    for shape, pose in _with_poses(message.primitives, message.primitive_poses, "primitive"):
        if shape.type == SolidPrimitive.CONE:
            meshes.append((_pyramid(shape), pose))
        else:
            primitives.append(({"type": shape.type, "dimensions": list(shape.dimensions)}, pose))
    for shape, pose in _with_poses(message.meshes, message.mesh_poses, "mesh"):
        vertices = [[point.x, point.y, point.z] for point in shape.vertices]
        triangles = [[int(index) for index in face.vertex_indices] for face in shape.triangles]
        meshes.append(({"vertices": vertices, "triangles": triangles}, pose))
    for shape, pose in _with_poses(message.planes, message.plane_poses, "plane"):
        box = {"type": SolidPrimitive.BOX, "dimensions": list(PLANE_SIZE)}
        primitives.append((box, pose * _on_plane(shape)))
    if len(message.subframe_names) != len(message.subframe_poses):
        raise PlannerError("give one of subframe_poses for each of subframe_names.")
    origin = placement_of(message.pose)
    if len(primitives) + len(meshes) == 1 and origin.isIdentity(0):  # MoveIt's rule
        (only,) = (listed for listed in (primitives, meshes) if listed)
        origin, only[0] = only[0][1], (only[0][0], origin)
    return {
        "id": message.id,
        "header": {"frame_id": link},
        "pose": pose_keys(header * origin),
        "primitives": [shape for shape, _ in primitives],
        "primitive_poses": [pose_keys(pose) for _, pose in primitives],
        "meshes": [shape for shape, _ in meshes],
        "mesh_poses": [pose_keys(pose) for _, pose in meshes],
        "subframe_names": list(message.subframe_names),
        "subframe_poses": [pose_keys(placement_of(pose)) for pose in message.subframe_poses],
    }


def joined(old: Item, new: Item) -> dict[str, Any]:
    """One object with the shapes and the subframes of two, which `as_item` gave for one link."""
    shift = read_pose(old["pose"]).actInv(read_pose(new["pose"]))
    both = {key: [*old[key], *new[key]] for key in ("primitives", "meshes", "subframe_names")}
    for key in ("primitive_poses", "mesh_poses", "subframe_poses"):
        both[key] = [*old[key], *(pose_keys(shift * read_pose(pose)) for pose in new[key])]
    subframes = dict(zip(both["subframe_names"], both["subframe_poses"], strict=True))
    both |= {"subframe_names": list(subframes), "subframe_poses": list(subframes.values())}
    return {**old, **both}


def frame_name(item: Item) -> str:
    """The frame that an object is stated in; empty for the default."""
    return str((item.get("header") or {}).get("frame_id") or "")


def is_sensed(item: Item) -> bool:
    """Whether it is a cloud, which no CollisionObject can describe."""
    return item.get("points") is not None


def mass_of(entry: Item) -> float | None:
    """That of a carried object in kg, if it is known."""
    mass = entry.get("weight") or entry.get("mass")
    return None if mass is None else float(mass)


class Exports:
    """Gives objects as messages. A mesh's is slow to make, so the latest of each id is kept."""

    def __init__(self) -> None:
        self._kept: dict[str, tuple[Item, Any]] = {}

    def standing(self, item: Item, root: str) -> Any:
        """A CollisionObject, which must not be changed."""
        name = str(item["id"])
        if (kept := self._kept.get(name)) is None or kept[0] is not item:
            if len(self._kept) > 2 * MAX_SHAPES:
                self._kept.clear()
            kept = self._kept[name] = item, _as_message(item, frame_name(item) or root)
        return kept[1]

    def carried(self, entry: Item) -> Any:
        """An AttachedCollisionObject."""
        return AttachedCollisionObject(
            link_name=entry["link_name"],
            object=self.standing(entry["object"], entry["link_name"]),
            touch_links=list(entry.get("touch_links") or ()),
            weight=mass_of(entry) or 0.0,
        )


def _as_message(item: Item, frame: str) -> Any:
    tally, pose = Tally("the scene", MAX_SHAPES), read_pose(item.get("pose") or {})
    name, solids = read_object(item, lambda _: (0, pose.inverse()), None, False, tally)
    message = CollisionObject(id=name, pose=to_pose(pose), operation=CollisionObject.ADD)
    message.header.frame_id = frame
    for solid in solids:
        if solid.mesh:
            corners, faces = np.unique(
                solid.mesh.triangles.reshape(-1, 3), axis=0, return_inverse=True
            )
            vertices = [Point(x=x, y=y, z=z) for x, y, z in corners.tolist()]
            triangles = [MeshTriangle(vertex_indices=row) for row in faces.reshape(-1, 3).tolist()]
            message.meshes.append(Mesh(vertices=vertices, triangles=triangles))
            message.mesh_poses.append(to_pose(solid.placement))
        elif not solid.voxels:
            size = solid.size[::-1] if solid.kind == "cylinder" else solid.size
            message.primitives.append(SolidPrimitive(type=_TYPES[solid.kind], dimensions=size))
            message.primitive_poses.append(to_pose(solid.placement))
    message.subframe_names = [str(one) for one in item.get("subframe_names") or ()]
    message.subframe_poses = [to_pose(read_pose(one)) for one in item.get("subframe_poses") or ()]
    return message


def _with_poses(shapes: Any, poses: Any, kind: str) -> list[tuple[Any, pin.SE3]]:
    """As in MoveIt, a shape with no pose is at the object's."""
    if len(poses) > len(shapes):
        raise PlannerError(f"it has {len(poses)} {kind}_poses for {len(shapes)} shapes.")
    placements = [*map(placement_of, poses), *[pin.SE3.Identity()] * (len(shapes) - len(poses))]
    return list(zip(shapes, placements, strict=True))


def _pyramid(cone: Any) -> dict[str, Any]:
    """The mesh that just encloses a cone, whose tip points along z."""
    sizes = numbers(list(cone.dimensions), "a cone's dimensions [height, radius]", 2)
    height, radius = (positive(size, "a cone's height and radius") for size in sizes.tolist())
    angles, reach = np.arange(CONE_SIDES) * 2 * np.pi / CONE_SIDES, math.cos(np.pi / CONE_SIDES)
    rim = np.c_[np.cos(angles), np.sin(angles)] * radius / reach
    vertices = [[x, y, -height / 2] for x, y in rim.tolist()] + [[0.0, 0.0, height / 2]]
    sides = [[index, (index + 1) % CONE_SIDES, CONE_SIDES] for index in range(CONE_SIDES)]
    base = [[0, index + 1, index] for index in range(1, CONE_SIDES - 1)]
    return {"vertices": vertices, "triangles": sides + base}


def _on_plane(plane: Any) -> pin.SE3:
    """A frame on the plane ax + by + cz + d = 0, whose z axis is its normal."""
    coef = numbers(list(plane.coef), "a plane's coef", 4)
    length = positive(float(np.linalg.norm(coef[:3])), "the length of a plane's normal")
    normal, offset = coef[:3] / length, coef[3]
    turn = pin.Quaternion.FromTwoVectors(np.array([0.0, 0.0, 1.0]), normal)
    return pin.SE3(turn.matrix(), -normal * offset / length)

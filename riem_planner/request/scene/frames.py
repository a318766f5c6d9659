"""The frames that a scene adds to the robot's: fixed transforms, objects, and their subframes."""

from collections.abc import Iterator, Mapping
from typing import Any

import pinocchio as pin

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError
from riem_planner.inputs.schema import read_record
from riem_planner.inputs.values import blaming, choice, quote, sequence
from riem_planner.model.description import NamedFrame
from riem_planner.model.robot import Robot
from riem_planner.request.scene.fixed_frames import FixedFrames
from riem_planner.request.scene.joint_state import planned_positions
from riem_planner.request.scene.messages import MAX_SHAPES, Header, Placement
from riem_planner.request.scene.planning_scene import PlanningScene

_MAX_NESTING = 100
_Item = Mapping[str, Any]


class SceneFrames:
    """Places a frame's name on one of the robot's frames, as things are at the start.

    The robot's own names come first, then the objects', then the fixed transforms'. Only what is
    asked for is read, and an object that is malformed is refused where its shapes are read.

    Args:
        attached: The request's key of that name, not yet checked.
        start: The planned joints' positions, shape (n,), at which those objects are gripped.

    Attributes:
        warnings: About the transforms, and the frames that have been asked for.
    """

    def __init__(self, robot: Robot, stated: PlanningScene, attached: object, start: Array) -> None:
        self._robot, self._stated, self._start = robot, stated, start
        self.fixed = FixedFrames(robot, stated.transforms)
        self.warnings = list(self.fixed.warnings)
        self._standing = {str(item.get("id")): item for item in _mappings(stated.objects)}
        self._carried = {
            str(entry["object"].get("id")): entry
            for entry in _mappings([*stated.attached, *sequence(attached, "attached", MAX_SHAPES)])
            if isinstance(entry.get("object"), Mapping)
        }
        self._found: dict[str, NamedFrame] = {}
        self._open: list[str] = []

    def find(self, name: object) -> NamedFrame:
        """Give the robot's frame to which a name is fixed, and its pose there."""
        frames = self._robot.tree.frames
        if not isinstance(name, str) or name in frames:
            return NamedFrame(choice(name, frames, "frame"))
        if (name := name.removeprefix("/")) in frames:
            return NamedFrame(name)
        if (owner := self.owner(name)) is not None:
            return self._of_object(name, owner)
        if name in self.fixed.placed:
            self.warnings += [one for one in self.fixed.doubts(name) if one not in self.warnings]
            return self.fixed.placed[name]
        others = [*self._standing, *self._carried, *self.fixed.placed]
        return NamedFrame(choice(name, [*frames, *others], "frame"))

    def owner(self, name: str) -> str | None:
        """Give the id of the object whose frame or subframe this is, if any."""
        ids = (name, name.rpartition("/")[0])
        return next((one for one in ids if one in self._standing or one in self._carried), None)

    def restated(self, item: _Item) -> _Item:
        """Give the same object with its own frame as its `pose`, in a frame of the URDF.

        It then stays in place whatever becomes of the object or the transform that it was given in.
        """
        header, own = _frame_id(item), _own_offset(item)
        parent = self.find(header) if header else NamedFrame("")
        if named := self._robot.description.frames.get(parent.link):
            parent = NamedFrame(named.link, named.placement * parent.placement)
        if parent.link == header and own.isIdentity(0):
            return item
        pose = parent.placement * _pose(item.get("pose")) * own
        changed: dict[str, Any] = {"header": {"frame_id": parent.link}, "pose": pose_keys(pose)}
        for key in ("primitive_poses", "mesh_poses", "subframe_poses"):
            if (poses := _listed(item, key)) and not own.isIdentity(0):
                changed[key] = [pose_keys(own.actInv(_pose(one))) for one in poses]
        return {**item, **changed}

    def _of_object(self, name: str, owner: str) -> NamedFrame:
        if name not in self._found:
            if owner in self._open or len(self._open) > _MAX_NESTING:
                raise PlannerError(
                    f"the frames of {' → '.join(map(repr, [*self._open[-10:], owner]))} form a "
                    "circle, or too long a chain. Place one of these objects in a link's frame."
                )
            self._open.append(owner)
            try:
                self._found[name] = self._placed(name, owner)
            finally:
                self._open.pop()
        return self._found[name]

    def _placed(self, name: str, owner: str) -> NamedFrame:
        robot, entry = self._robot, self._carried.get(owner)
        item, default = self._standing.get(owner, {}), robot.description.root
        if entry is not None and (not item or _shape_count(entry["object"])):
            item, default = entry["object"], str(entry.get("link_name"))
        with blaming(f"the frame of {quote(owner)}"):
            pose, offset = _pose(item.get("pose")), self._offset(item, name, owner)
            header = _frame_id(item)
        parent = self.find(header or default)
        placement = parent.placement * pose * offset
        if entry is None:
            return NamedFrame(parent.link, placement)
        holder, q = choice(entry.get("link_name"), robot.tree.frames, "link_name"), self._start
        if any(entry is other for other in self._stated.attached):
            q = planned_positions(robot, self._stated, q)
        grasp = robot.frame_pose(q, holder).actInv(robot.frame_pose(q, parent.link))
        return NamedFrame(holder, grasp * placement)

    def _offset(self, item: _Item, name: str, owner: str) -> pin.SE3:
        """Where an object's own frame or a subframe is, relative to its `pose`."""
        if name == owner:
            return _own_offset(item)
        names = [str(one) for one in _listed(item, "subframe_names")]
        poses = _listed(item, "subframe_poses")
        if len(poses) != len(names) or len(set(names)) < len(names):
            raise PlannerError("give one of subframe_poses for each of subframe_names, once each.")
        subframe = choice(name.rpartition("/")[2], names, "subframe")
        if not _own_offset(item).isIdentity(1e-9):
            self.warnings.append(
                f"{owner!r} has no 'pose', so its subframe {subframe!r} is taken in the frame of "
                "its header. MoveIt takes it from the one shape. Give a 'pose' to settle this."
            )
        return _pose(poses[names.index(subframe)])


def _mappings(items: list[Any]) -> Iterator[_Item]:
    return (item for item in items if isinstance(item, Mapping))


def _frame_id(item: _Item) -> str:
    return read_record(Header, item.get("header") or {}, "header").frame_id


def _pose(value: object) -> pin.SE3:
    return read_record(Placement, value or {}, "pose").matrix


def pose_keys(pose: pin.SE3) -> dict[str, list[float]]:
    """Write a pose as a collision object states it."""
    numbers = pin.SE3ToXYZQUAT(pose).tolist()
    return {"position": numbers[:3], "orientation": numbers[3:]}


def _listed(item: _Item, *keys: str) -> list[Any]:
    return [one for key in keys if item.get(key) is not None for one in sequence(item[key], key)]


def _shape_count(item: _Item) -> int:
    return len(_listed(item, "primitives", "meshes"))


def _own_offset(item: _Item) -> pin.SE3:
    """As in MoveIt, an object with one shape and no pose has the frame of that shape."""
    poses = _listed(item, "primitive_poses", "mesh_poses")
    sensed = any(item.get(key) is not None for key in ("points", "octomap"))
    if (
        not sensed
        and _shape_count(item) == len(poses) == 1
        and _pose(item.get("pose")).isIdentity(0)
    ):
        return _pose(poses[0])
    return pin.SE3.Identity()

"""What MoveIt's scene messages do to the node's objects."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from moveit_msgs.msg import CollisionObject

from riem_planner.control.objects import Objects
from riem_planner.errors import PlannerError
from riem_planner.inputs.values import blaming, choice
from riem_planner.model.robot import Robot
from riem_planner.request.scene.clouds import with_clouds_read
from riem_planner.request.scene.frames import pose_keys
from riem_planner.request.scene.keys import read_clearance
from riem_planner.request.scene.objects import read_pose
from riem_planner.request.scene.planning_scene import OCTOMAP, PlanningScene
from riem_planner.ros.moveit.codes import Codes, refusing
from riem_planner.ros.moveit.matrix import allowed_pairs, read_matrix, without_name
from riem_planner.ros.moveit.poses import placement_of
from riem_planner.ros.moveit.shapes import (
    Exports,
    Item,
    as_item,
    frame_name,
    has_shapes,
    is_sensed,
    joined,
    mass_of,
)
from riem_planner.ros.moveit.stance import Stance, Tie, stated_joints

ADD, REMOVE = CollisionObject.ADD, CollisionObject.REMOVE
APPEND, MOVE = CollisionObject.APPEND, CollisionObject.MOVE


@dataclass(frozen=True, eq=False)
class Extras:
    """What MoveIt's scene holds beyond the node's objects.

    Attributes:
        matrix: the latest allowed collision matrix; see `read_matrix`.
        transforms: frame → its message among `fixed_frame_transforms`.
        colours: id → its ObjectColor.
        octomap: the message from which the object `<octomap>` was read.
        followed: the ids of the objects that came from a move_group's scene.
    """

    name: str = ""
    matrix: PlanningScene = field(default_factory=PlanningScene)
    transforms: Mapping[str, Any] = field(default_factory=dict)
    colours: Mapping[str, Any] = field(default_factory=dict)
    octomap: Any = None
    followed: frozenset[str] = frozenset()


@dataclass(frozen=True, eq=False)
class Snapshot:
    """All that is known at one moment. It may be used in a thread.

    Attributes:
        positions: of the joints, but for planned ones that have no recent measurement.
        foreign: the names on joint_states, which may be those of other robots' joints.
        static: the transforms on tf_static.
    """

    robot: Robot
    positions: Mapping[str, float]
    foreign: Collection[str]
    objects: Objects
    extras: Extras
    static: tuple[Tie, ...]
    exports: Exports

    @property
    def stance(self) -> Stance:
        return Stance(self.robot, self.positions, self.objects, (self.static, self._ties()))

    def posed(self, state: Any) -> "Snapshot":
        """A copy with the joints where a RobotState has them, but for the parameter `locked`."""
        stated, locked = (
            stated_joints(state, self.robot, self.foreign)[0],
            self.robot.tree.selection,
        )
        free = {name: position for name, position in stated.items() if name not in locked.given}
        return replace(self, positions={**self.positions, **free})

    def _ties(self) -> list[Tie]:
        """MoveIt writes the pose of the header's frame in its planning frame, the child."""
        return [
            (one.child_frame_id.removeprefix("/"), name, placement_of(one.transform))
            for name, one in self.extras.transforms.items()
        ]


class SceneEditor:
    """Takes in messages one after the other. After a refusal it is of no further use.

    Args:
        following: whether they tell what has become of a move_group's scene. A whole one then
            replaces only what came that way.
    """

    def __init__(self, before: Snapshot, following: bool = False) -> None:
        self._before, self._posed, self._following = before, before, following
        self._robot, self._root = before.robot, before.robot.description.root
        self._standing, self._carried = dict(before.objects.standing), dict(before.objects.carried)
        self._paddings, self._allowed = dict(before.objects.paddings), before.objects.allowed
        self._extras, self._fixed = before.extras, before.objects.fixed

    def result(self) -> Snapshot:
        """The checked outcome. Its objects are the very same if nothing about them has changed."""
        old, robot, extras = self._before.objects, self._robot, self._extras
        names = {*self._fixed.objects, *self._standing, *self._carried}
        allowed = allowed_pairs(
            robot, names, self._allowed, self._before.extras.matrix, extras.matrix
        )
        parts = {"standing": self._standing, "carried": self._carried, "paddings": self._paddings}
        parts |= {"allowed": allowed - self._fixed.allowed}  # type: ignore[dict-item]
        objects = old
        if any(part != getattr(old, key) for key, part in parts.items()):
            q = np.array([self._posed.positions.get(name, 0.0) for name in robot.joint_names])
            objects = replace(old, **parts).changed(robot, q, (), (), {})  # type: ignore[arg-type]
            if picked := self._carried.keys() - old.carried.keys():
                objects = objects.without_points_on(sorted(picked), robot, q)
        colours = {name: colour for name, colour in extras.colours.items() if name in names}
        extras = replace(extras, colours=colours, followed=extras.followed & names)
        return replace(self._posed, objects=objects, extras=extras)

    def take_scene(self, scene: Any, whole: bool) -> None:
        """A PlanningScene, as a diff or as the `whole` of a scene."""
        name, extras = self._robot.description.name, self._extras
        if self._following and scene.robot_model_name not in ("", name):
            raise PlannerError(f"it is of the robot {scene.robot_model_name!r}, and not {name!r}.")
        if any(link.scale != 1 for link in scene.link_scale):
            raise PlannerError("link_scale is not supported. Give link_padding instead.")
        for link in scene.link_padding:
            if read_clearance(link.padding, f"the padding of {link.link_name!r}"):
                choice(link.link_name, self._robot.description.links, "padded link")
                self._paddings[link.link_name] = link.padding
            else:
                self._paddings.pop(link.link_name, None)
        matrix, stated = extras.matrix, scene.allowed_collision_matrix
        if whole or stated.entry_names or stated.default_entry_names:
            matrix = read_matrix(stated, self._robot, self._before.objects)
        transforms = {t.header.frame_id.removeprefix("/"): t for t in scene.fixed_frame_transforms}
        for one in transforms.values():
            placement_of(one.transform)
        self._extras = replace(
            extras,
            name=scene.name or extras.name,
            matrix=matrix,
            transforms={**extras.transforms, **transforms},
            colours={**extras.colours, **{colour.id: colour for colour in scene.object_colors}},
        )
        state = scene.robot_state
        if state.joint_state.name and not state.is_diff:
            self._clear(self._carried)
        if whole:
            self._clear(self._standing)
        self.take_state(state)
        for item in scene.world.collision_objects:
            self.take_object(item)
        if whole or scene.world.octomap.octomap.id or scene.world.octomap.octomap.data:
            self.take_octomap(scene.world.octomap)

    def take_state(self, state: Any) -> None:
        """A RobotState's joints and attached objects. Other carried objects stay."""
        self._posed = self._posed.posed(state)
        for entry in state.attached_collision_objects:
            self.take_attached(entry)

    def take_object(self, message: Any) -> None:
        """A CollisionObject."""
        name, operation = message.id, message.operation
        with refusing(Codes.FAILURE, f"object {name!r}"):
            if name in self._fixed.objects and self._is_as(message, self._fixed.objects[name]):
                return
            self._fixed.check_kept([name], "changed")
            if operation == REMOVE:
                self._remove(name)
            elif operation == MOVE:
                self._move(message)
            elif name in self._carried:
                raise PlannerError("it is attached. Detach it first.")
            else:
                self._standing[name] = self._added(message, self._root, self._standing.get(name))
                self._note(name)

    def take_attached(self, entry: Any) -> None:
        """An AttachedCollisionObject."""
        message, name, links = entry.object, entry.object.id, self._robot.description.links
        with refusing(Codes.FAILURE, f"attached object {name!r}"):
            if message.operation == REMOVE:
                return self._detach(name, entry.link_name)
            self._fixed.check_kept([name], "picked up")
            with refusing(Codes.INVALID_LINK_NAME):
                link = choice(entry.link_name, links, "link_name")
            held = self._carried.get(name, {})
            known = held or self._before.objects.carried.get(name, {})
            if known and entry == self._before.exports.carried(known):
                self._carried[name] = known
                return self._note(name)
            touching = [one for one in entry.touch_links if one in links]
            if message.operation == APPEND:
                touching = [*held.get("touch_links", ()), *touching]
            if has_shapes(message) and not message.header.frame_id:
                raise PlannerError(f"it has no frame_id. Give one, such as {link!r}.")
            if has_shapes(message) or message.operation != ADD:
                item = self._added(message, link, held.get("object"))
            else:
                with refusing(Codes.INVALID_OBJECT_NAME):
                    choice(name, [*self._standing, *self._carried], "object")
                item = self._restated(held.get("object") or self._standing[name], link)
            self._standing.pop(name, None)
            self._carried[name] = {"link_name": link, "object": item, "touch_links": touching}
            if (mass := entry.weight or mass_of(known)) is not None:  # MoveIt forgets weights
                self._carried[name]["mass"] = mass
            self._note(name)

    def take_octomap(self, message: Any) -> None:
        """An OctomapWithPose. One with no data clears the map."""
        tree, objects = message.octomap, self._before.objects
        self._standing.pop(OCTOMAP, None)
        if tree.data and message == self._before.extras.octomap and OCTOMAP in objects.standing:
            self._standing[OCTOMAP] = objects.standing[OCTOMAP]
        elif tree.data:
            with blaming("the octomap"):
                frame = self._stance().pose(message.header.frame_id or tree.header.frame_id)
                pose = pose_keys(frame * placement_of(message.origin))
            keys = {"resolution": tree.resolution, "binary": tree.binary, "id": tree.id}
            item = {"id": OCTOMAP, "pose": pose, "octomap": {**keys, "data": bytes(tree.data)}}
            self._standing[OCTOMAP] = with_clouds_read(PlanningScene(objects=[item])).objects[0]
        self._extras = replace(self._extras, octomap=message if tree.data else None)

    def _added(self, message: Any, link: str, old: Item | None) -> Item:
        """An ADD's or an APPEND's object, in a link's frame."""
        if message.operation not in (ADD, APPEND):
            raise PlannerError(f"the operation {ord(message.operation)} does not apply to it.")
        if message.id == OCTOMAP:
            raise PlannerError("that id is the octomap's. Choose another.")
        if not has_shapes(message):
            raise PlannerError("it has no primitives, meshes or planes.")
        stance = self._stance()
        item = as_item(message, link, stance.pose_in(link, message.header.frame_id))
        if message.operation == ADD or old is None:
            return item
        if is_sensed(old):
            raise PlannerError("it is a cloud, to which no shape can be appended.")
        before = self._before.exports.standing(old, self._root)
        return joined(as_item(before, link, stance.pose_in(link, before.header.frame_id)), item)

    def _move(self, message: Any) -> None:
        with refusing(Codes.INVALID_OBJECT_NAME):
            old = self._standing[choice(message.id, self._standing, "object")]
        if has_shapes(message):
            raise PlannerError("MOVE takes no shapes. Leave them out, or use ADD.")
        pose = self._stance().pose(message.header.frame_id) * placement_of(message.pose)
        item = {**old, "header": {"frame_id": self._root}, "pose": pose_keys(pose)}
        if message.primitive_poses or message.mesh_poses or message.plane_poses:
            for shapes, key in (("primitives", "primitive_poses"), ("meshes", "mesh_poses")):
                item[key] = [pose_keys(placement_of(one)) for one in getattr(message, key)]
                if len(item[key]) != len(old.get(shapes) or ()) or message.plane_poses:
                    raise PlannerError(
                        "MOVE needs a pose for each primitive and mesh, or for none. To move a "
                        "cone or a plane within its object, use ADD."
                    )
        self._standing[message.id] = item

    def _remove(self, name: str) -> None:
        """Forget one object, or all. One that is not there needs no removing."""
        if name in self._carried and not self._following:
            raise PlannerError("it is attached. Detach it first.")
        visible = [one for one, item in self._standing.items() if not is_sensed(item)]
        for one in [name] if name else visible:
            self._standing.pop(one, None)
            self._allowed = frozenset(pair for pair in self._allowed if one not in pair)
            self._extras = replace(self._extras, matrix=without_name(self._extras.matrix, one))

    def _detach(self, name: str, link: str) -> None:
        """Put down one object, all on a link, or all."""
        on_link = [n for n, entry in self._carried.items() if link in ("", entry["link_name"])]
        if name in self._carried and name not in on_link:
            raise PlannerError(f"it is not attached to {link!r}. Leave link_name empty.")
        for one in on_link:
            if name in ("", one):
                self._standing[one] = self._restated(self._carried[one]["object"], self._root)
                del self._carried[one]

    def _clear(self, items: dict[str, Any]) -> None:
        """Forget what a whole scene replaces. No message can restate a cloud, so those stay."""
        for name, item in list(items.items()):
            if name in self._extras.followed if self._following else not is_sensed(item):
                del items[name]

    def _restated(self, item: Item, link: str) -> Item:
        frame = self._stance().pose_in(link, frame_name(item) or self._root)
        pose = pose_keys(frame * read_pose(item.get("pose") or {}))
        return {**item, "header": {"frame_id": link}, "pose": pose}

    def _is_as(self, message: Any, item: Item) -> bool:
        """Whether a message only hands back what get_planning_scene gave."""
        return not is_sensed(item) and message == self._before.exports.standing(item, self._root)

    def _note(self, name: str) -> None:
        if self._following:
            self._extras = replace(self._extras, followed=self._extras.followed | {name})

    def _stance(self) -> Stance:
        objects = replace(self._before.objects, standing=self._standing, carried=self._carried)
        return replace(self._posed, objects=objects, extras=self._extras).stance

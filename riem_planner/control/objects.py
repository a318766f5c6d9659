"""The objects that the planner node keeps for all plans, and changes to them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from riem_planner.arrays import Array
from riem_planner.collision.shapes.solids import Solid
from riem_planner.control.fixed_scene import FixedScene, object_id
from riem_planner.control.sensing import without_objects
from riem_planner.errors import PlannerError
from riem_planner.inputs.values import blaming, choice, mapping, non_negative, record, sequence
from riem_planner.model.robot import Robot
from riem_planner.request.scene.clouds import with_clouds_read
from riem_planner.request.scene.frames import SceneFrames, pose_keys
from riem_planner.request.scene.messages import object_name
from riem_planner.request.scene.objects import read_pose
from riem_planner.request.scene.planning_scene import read_planning_scene
from riem_planner.request.scene.reading import read_scene, whole_scene
from riem_planner.request.steps import unread_steps
from riem_planner.task import Task

_KEYS = ("scene", "attached", "allowed_contacts")


@dataclass(frozen=True, eq=False)
class Objects:
    """One state of the scene, in a request's own terms. A change makes another.

    Attributes:
        standing: id → collision object.
        carried: id → attached object, placed in the frame of the link that holds it.
        solids: their shapes, and those of the fixed scene.
        fixed: the part that no goal and no change can take away.
        blind: why a sensor's part of the scene is not known; empty if it is, or there is no sensor.
        outdated: why a change that came on a topic is missing here; empty if none is.
        paddings: link → the clearance that it keeps, in m.
    """

    standing: Mapping[str, Any] = field(default_factory=dict)
    carried: Mapping[str, Any] = field(default_factory=dict)
    allowed: frozenset[tuple[str, ...]] = frozenset()
    solids: tuple[Solid, ...] = ()
    warnings: tuple[str, ...] = ()
    fixed: FixedScene = field(default_factory=FixedScene)
    blind: str = ""
    outdated: str = ""
    paddings: Mapping[str, float] = field(default_factory=dict)

    @property
    def unknown(self) -> str:
        """Why these may not be all that is round the robot; empty if they are."""
        return self.blind or self.outdated

    def around(self, robot: Robot) -> "Objects":
        """A copy with the fixed scene placed for a robot that has just been loaded."""
        placed = replace(self, fixed=self.fixed.placed(robot))
        if not placed.fixed.objects:
            return placed
        with suppress(PlannerError):  # then each plan is refused, until the other objects fit
            return placed.changed(robot, np.zeros(len(robot.joint_names)), (), (), {})
        return placed

    def newer_than(self, other: "Objects") -> dict[str, Any]:
        """The standing objects that the other lacks, has elsewhere, or lets more things touch."""
        stricter = {name for pair in other.allowed - self.allowed for name in pair}
        return {
            name: item
            for name, item in self.standing.items()
            if name in stricter or item != other.standing.get(name)
        }

    def beside(self, robot: Robot, keywords: Mapping[str, Any]) -> dict[str, Any]:
        """A request's keywords, with these objects added to its own.

        Refuses a request that would get round the fixed scene.
        """
        fixed = self.fixed
        if self.unknown:
            raise PlannerError(self.unknown)
        if not (self.standing or self.carried or self.paddings or fixed.objects or fixed.clearance):
            return dict(keywords)
        keywords = {key: value for key, value in keywords.items() if value is not None}
        own = whole_scene(keywords.get("scene", ()))
        if own.entries or own.defaults or own.transforms:
            raise PlannerError(
                "a planning scene with a collision matrix or frames of its own cannot be joined to "
                "the node's objects. List its objects, and give allowed_contacts."
            )
        attached, allowed = (sequence(keywords.get(key, ()), key) for key in _KEYS[1:])
        fixed.check_kept(map(object_id, own.objects), "replaced")
        fixed.check_kept(_ids_of([*own.attached, *attached]), "picked up")
        fixed.check_contacts(robot, allowed)
        clearance = non_negative(keywords.get("clearance", own.padding), "clearance")
        objects = [*fixed.objects.values(), *self.standing.values(), *own.objects]
        scene, least = replace(own, objects=objects, measured_elsewhere=True), self._least_clearance
        if isinstance(steps := keywords.get("steps"), list) and least:
            keywords["steps"] = [
                {**step, "clearance": least} if self._asks_too_little(step) else step
                for step in steps
            ]
        if self.paddings and not (clearance or fixed.clearance or "clearance" in keywords):
            scene = replace(scene, paddings=dict(self.paddings), padding=least)
        else:
            keywords["clearance"] = max(clearance, least)
        return {
            **keywords,
            "scene": scene,
            "attached": [*self.carried.values(), *attached],
            "allowed_contacts": [*map(list, sorted(self.allowed | fixed.allowed)), *allowed],
        }

    def check_heeded(self, task: Task) -> None:
        """Refuse a task that ignores collisions, if there is a fixed scene."""
        if self.fixed.objects and not task.check_collisions:
            raise PlannerError(
                "the node has a fixed scene, so collisions cannot be ignored. Remove them from "
                "'ignore'; allowed_contacts can excuse a single pair."
            )

    def cautions(self, keywords: Mapping[str, Any], task: Task) -> list[str]:
        """Warnings about what a request asks for and does not get, or gives up."""
        if not task.check_collisions:
            return ["collisions are ignored, also with objects that are added during the motion."]
        if any(map(self._asks_too_little, (keywords, *unread_steps(keywords.get("steps"))))):
            least = self._least_clearance
            whose = (
                "the fixed scene's" if least == self.fixed.clearance else "the links' padding of"
            )
            return [f"clearance is raised to {whose} {least:g} m."]
        return []

    @property
    def _least_clearance(self) -> float:
        return max([self.fixed.clearance, *self.paddings.values()])

    def _asks_too_little(self, keys: object) -> bool:
        """Whether a request or a step has a clearance of its own, below the node's."""
        asked = keys.get("clearance") if isinstance(keys, Mapping) else None
        return asked is not None and non_negative(asked, "clearance") < self._least_clearance

    def changed(
        self, robot: Robot, q: Array, remove: Sequence[str], detach: Sequence[str], add: object
    ) -> "Objects":
        """A copy with objects removed, put down and added.

        The robot is at `q`, which matters only for what is picked up or put down. It may have
        frames that only one request names, so the objects are kept in the frames of its links.
        """
        standing, carried, root = dict(self.standing), dict(self.carried), robot.description.root
        self.fixed.check_kept(remove, "removed")
        for name in dict.fromkeys(remove):
            choice(name, [*standing, *carried], "object")
            (standing if name in standing else carried).pop(name)
        for name in dict.fromkeys(detach):
            held = carried.pop(choice(name, carried, "carried object"))
            standing[name] = _placed_in(root, held["object"], root, robot, q)
        given = record(add, "add", (), _KEYS)
        stated = read_planning_scene(given.get("scene", ()))
        if stated.entries or stated.defaults or stated.transforms or stated.padding:
            raise PlannerError("give the scene's objects alone: no matrix, frames or padding.")
        stated = with_clouds_read(stated)
        attached = [*stated.attached, *sequence(given.get("attached", ()), "attached")]
        fresh, picked = [object_id(item) for item in stated.objects], _ids_of(attached)
        self.fixed.check_kept(fresh, "replaced")
        self.fixed.check_kept(picked, "picked up")
        if both := sorted(set(fresh) & carried.keys()):
            raise PlannerError(f"{both[0]!r} is carried. Detach or remove it first.")
        for name in fresh:
            standing.pop(name, None)
        kept = [pair for pair in self.allowed if not set(pair) & set(remove)]
        allowed = [*kept, *sequence(given.get("allowed_contacts", ()), "allowed_contacts")]
        self.fixed.check_contacts(robot, allowed)
        everything = [*self.fixed.objects.values(), *standing.values(), *stated.objects]
        request: dict[str, Any] = {
            "scene": replace(stated, objects=everything, attached=[], is_diff=False),
            "attached": [*(item for n, item in carried.items() if n not in picked), *attached],
            "allowed_contacts": allowed,
        }
        _, scene, warnings = read_scene(robot, q, request)
        if stated.positions:
            warnings.append("the scene's joint_state is not used: the robot's own comes first.")
        frames = SceneFrames(robot, request["scene"], request["attached"], q)
        standing |= zip(fresh, map(frames.restated, stated.objects), strict=True)
        for name, item in zip(picked, attached, strict=True):
            holder, shape, stood = item["link_name"], item["object"], standing.pop(name, None)
            link = robot.description.link_of(holder).link
            if shape.get("primitives") or shape.get("meshes"):
                shape = frames.restated(shape)
                held = _placed_in(link, shape, holder, robot, q)
            else:
                held = _placed_in(link, stood, root, robot, q)
            carried[name] = {**item, "link_name": link, "object": held}
        pairs = frozenset(tuple(map(object_name, pair)) for pair in allowed)
        after = replace(self, standing=standing, carried=carried, allowed=pairs)
        after = replace(after, solids=scene.solids, warnings=tuple(warnings))
        return after.without_points_on(picked, robot, q)

    def without_points_on(self, names: Sequence[str], robot: Robot, q: Array) -> "Objects":
        """A copy whose clouds lack the points on these objects, with the robot at `q`."""
        if not (names and any(solid.voxels for solid in self.solids)):
            return self
        standing = without_objects(self.standing, self.solids, names, robot, q)
        return replace(self, standing=standing).changed(robot, q, (), (), {})


def moves_load(
    objects: Objects, remove: Sequence[str], detach: Sequence[str], add: Mapping[str, Any]
) -> bool:
    """Whether a change bears on what the robot carries."""
    picks = add.get("attached") or read_planning_scene(add.get("scene", ())).attached
    return bool(picks or objects.carried.keys() & {*remove, *detach})


def _ids_of(attached: Sequence[object]) -> list[str]:
    return [object_id(mapping(item, "an attached object").get("object")) for item in attached]


def _placed_in(frame: str, item: Any, default: str, robot: Robot, q: Array) -> dict[str, Any]:
    """The same object in the same place, stated in another frame."""
    old = (item.get("header") or {}).get("frame_id") or default
    with blaming(f"object {item['id']!r}"):
        old = old if old in robot.tree.frames else old.removeprefix("/")
        pose = robot.frame_pose(q, old) * read_pose(item.get("pose") or {})
    placed = pose_keys(robot.frame_pose(q, frame).actInv(pose))
    return {**item, "header": {"frame_id": frame}, "pose": placed}

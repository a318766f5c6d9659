"""Reading the keys `scene`, `attached`, `allowed_contacts` and `clearance` into a Scene."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pinocchio as pin

from riem_planner.arrays import Array
from riem_planner.collision.distances import Posture
from riem_planner.collision.scene import Scene
from riem_planner.collision.shapes.solids import Solid, size_warnings
from riem_planner.collision.shapes.tally import Tally
from riem_planner.errors import PlannerError
from riem_planner.inputs.schema import check_keys, read_fields
from riem_planner.inputs.values import blaming, choice, in_degrees, quote, sequence
from riem_planner.model.description import Link
from riem_planner.model.robot import Robot
from riem_planner.request.keys import SettingKeys
from riem_planner.request.scene.clouds import cloud_warnings, placed_robot, without_known
from riem_planner.request.scene.frames import SceneFrames
from riem_planner.request.scene.joint_state import planned_positions
from riem_planner.request.scene.keys import SceneKeys, read_clearance
from riem_planner.request.scene.messages import (
    MAX_SHAPES,
    AttachedObject,
    CollisionObject,
    object_name,
)
from riem_planner.request.scene.objects import read_object, read_pose, uniform_inertia
from riem_planner.request.scene.planning_scene import PlanningScene, read_planning_scene
from riem_planner.request.scene.warnings import unused_parts

PoseOf = Callable[[str], pin.SE3]
"""Gives a frame's pose in the root frame, at the moment when an object is gripped or let go."""


def whole_scene(value: object) -> PlanningScene:
    """Read a request's `scene`, and refuse one that lists only the changes to another."""
    scene = read_planning_scene(value)
    if scene.is_diff:
        raise PlannerError(
            f"{scene.source}: is_diff is true, so it lists only the changes to another scene, "
            "whose objects would be missed. Save the whole scene, as /get_planning_scene gives it. "
            "If this is all there is, set is_diff: false."
        )
    return scene


def read_scene(
    robot: Robot, start: Array, given: Mapping[str, Any]
) -> tuple[Robot, Scene, list[str]]:
    """Read the scene keys in `given`. Gives the robot with its load, the scene, and warnings.

    The robot's unplanned joints are taken as they are: see `posed_by_scene`.
    """
    reader = read_objects(robot, start, given)
    return reader.robot, reader.scene(), reader.warnings


def attached_name(entry: object) -> str:
    """Read the id of the object in an entry of `attached`."""
    given = check_keys(AttachedObject, entry, "attached object")
    return object_name(check_keys(CollisionObject, given["object"], "collision object")["id"])


def read_objects(
    robot: Robot, start: Array, given: Mapping[str, Any], later: Sequence[str] = ()
) -> "SceneReader":
    """The same, as a reader that can go on. `later` names the objects that steps will pick."""
    stated = whole_scene(given.get("scene", ()))
    keys: Mapping[str, Any] = read_fields(SceneKeys, given)
    frames = SceneFrames(robot, stated, given.get("attached", ()), start)
    reader = SceneReader(robot, frames, in_degrees(given.get("units")))
    with blaming(stated.source):
        for item in stated.objects:
            reader.add(
                *read_object(item, reader.fixed_frame, stated.folder, reader.degrees, reader.tally)
            )
        for item in stated.attached:
            then = planned_positions(robot, stated, start)
            reader.attach(item, stated.folder, partial(robot.frame_pose, then))
    with blaming("attached"):
        for item in sequence(given.get("attached", ()), "attached", MAX_SHAPES):
            reader.attach(item, None, partial(robot.frame_pose, start))
    if reader.has_clouds and "collisions" not in (
        read_fields(SettingKeys, given).get("ignore") or ()
    ):
        reader.clear_clouds(start, later)
    names = [*reader.objects, *later, *robot.description.links]
    reader.allowed |= stated.allowed(names)
    with blaming("allowed_contacts"):
        for pair in keys.get("allowed_contacts", ()):
            sides = (choice(object_name(side), names, "link or object") for side in pair)
            reader.allowed.add(frozenset(sides))
    reader.clearance = keys["clearance"] if "clearance" in keys else read_clearance(stated.padding)
    reader.paddings = () if "clearance" in keys else tuple(stated.paddings.items())
    reader.warnings += frames.warnings
    reader.tally.keep_meshes()
    reader.warnings += size_warnings(reader.scene().solids)
    reader.warnings += unused_parts(robot, stated, reader.clearance)
    return reader


class Grip(NamedTuple):
    """How an object is held: the links that may touch it, the holder first, and its mass if any."""

    links: tuple[str, ...]
    load: Link | None


class SceneReader:
    """Gathers the objects, standing and carried, and the robot with the mass of the latter."""

    def __init__(self, robot: Robot, frames: SceneFrames, degrees: bool) -> None:
        self.robot, self.frames, self.degrees = robot, frames, degrees
        self.objects: dict[str, list[Solid]] = {}
        self.allowed: set[frozenset[str]] = set()
        self.warnings: list[str] = []
        self.tally = Tally("the scene", MAX_SHAPES)
        self.clearance = 0.0
        self.paddings: tuple[tuple[str, float], ...] = ()
        self.grips: dict[str, Grip] = {}
        self._unloaded = robot

    def scene(self) -> Scene:
        """The objects as they are now."""
        solids = tuple(solid for some in self.objects.values() for solid in some)
        held = {frozenset((name, link)) for name, grip in self.grips.items() for link in grip.links}
        return Scene(solids, frozenset(self.allowed | held), self.clearance, paddings=self.paddings)

    @property
    def has_clouds(self) -> bool:
        """Whether any object is made of points."""
        return any(solid.voxels for solids in self.objects.values() for solid in solids)

    def copy(self) -> "SceneReader":
        """A reader with the same objects and no warnings. Changing it leaves this one as it is."""
        other = copy.copy(self)
        other.objects, other.grips, other.warnings = dict(self.objects), dict(self.grips), []
        return other

    def detach(self, name: str, pose_of: PoseOf) -> None:
        """Let go of a carried object, which stands where it is from then on."""
        grip = self.grips.pop(name)
        body = pose_of(grip.links[0]) * self._frame(grip.links[0]).placement.inverse()
        self.objects[name] = [
            replace(solid, body=0, placement=body * solid.placement) for solid in self.objects[name]
        ]
        if grip.load is not None:
            loads = (other.load for other in self.grips.values() if other.load is not None)
            self.robot = _carrying(self._unloaded, tuple(loads))

    def add(self, name: str, solids: list[Solid]) -> None:
        if name in self.objects or name in self.robot.description.links:
            other = "another object" if name in self.objects else "a link of the robot"
            raise PlannerError(f"the id {quote(name)} is also that of {other}. Rename it.")
        if not solids:
            raise PlannerError(
                f"object {quote(name)} has no 'primitives' and no 'meshes', and no 'points'."
            )
        self.objects[name] = [one for one in solids if not (one.voxels and one.voxels.is_empty)]
        for solid in solids:
            self.warnings += cloud_warnings(name, solid.voxels) if solid.voxels else ()

    def clear_clouds(self, start: Array, picked: Sequence[str]) -> None:
        """Skip the points on the robot and its load at the start, and on the `picked` objects."""
        solids = self.scene().solids
        posture = Posture(self.robot.tree, self.robot.coupling @ start + self.robot.offset)
        load = [(one, posture.pose(one)) for one in solids if one.link in self.grips]
        self.take_out([*placed_robot(self.robot, posture), *load], final_too=False)
        standing = (one for one in solids if one.link in picked and one.link not in self.grips)
        self.take_out([(one, one.placement) for one in standing if not one.voxels])

    def take_out(self, known: list[tuple[Solid, pin.SE3]], final_too: bool = True) -> None:
        """Skip the points on some solids, each with its pose in the root frame."""
        for name, solids in self.objects.items():
            if known and any(
                one.voxels and (final_too or not one.voxels.is_final) for one in solids
            ):
                self.objects[name], warnings = without_known(self.robot, solids, known)
                self.warnings += warnings

    def fixed_frame(self, name: str) -> tuple[int, pin.SE3]:
        if not name:
            return 0, pin.SE3.Identity()
        frame = self._frame(name)
        if frame.parentJoint:
            raise PlannerError(
                f"its frame {name!r} moves with the arm. Name a fixed frame, such as "
                f"{self.robot.description.root!r}, or list the object under 'attached'."
            )
        return 0, frame.placement

    def attach(self, value: object, folder: Path | None, pose_of: PoseOf) -> None:
        """Add a carried object. One in a frame off its link is picked up where it stands."""
        given = check_keys(AttachedObject, value, "attached object")
        links = self.robot.description.links
        link = choice(given["link_name"], [*links, *self.robot.description.frames], "link_name")
        holder = self._frame(link)

        def grasp() -> pin.SE3:
            return holder.placement * pose_of(link).inverse()

        def held_frame(name: str) -> tuple[int, pin.SE3]:
            frame = self._frame(name or link)
            if frame.parentJoint == holder.parentJoint:
                return holder.parentJoint, frame.placement
            return holder.parentJoint, grasp() * pose_of(frame.name) * self.frames.find(
                name or link
            ).placement

        name, solids = read_object(given["object"], held_frame, folder, self.degrees, self.tally)
        stands = name in self.objects and name not in self.grips
        shapes = solids or self.objects.get(name, [])
        if any(solid.voxels for solid in shapes) or (stands and not shapes):
            raise PlannerError(
                f"{name!r} is made of points, which cannot be carried. Give it as primitives or "
                "meshes; the points on those are then skipped."
            )
        if stands:
            standing = self.objects.pop(name)
            if not solids and not read_pose(given["object"].get("pose") or {}).isIdentity(1e-9):
                self.warnings.append(
                    f"the attached object {name!r} has a pose but no shapes, so the pose is not "
                    "used: it is gripped where it stands in the scene."
                )
            solids = solids or [
                replace(solid, body=holder.parentJoint, placement=grasp() * solid.placement)
                for solid in standing
            ]
        self.add(name, solids)
        with blaming(f"object {quote(name)}"):
            held = read_fields(AttachedObject, given)
            touching = self.robot.description.link_of(link).link, *held.touch_links
            grip = Grip(tuple(choice(other, links, "touch link") for other in touching), None)
            if held.mass is not None and held.weight:
                raise PlannerError("'mass' and 'weight' both give its mass in kg. Keep one.")
        mass = held.mass or held.weight
        if mass and holder.parentJoint:
            body = holder.placement.actInv(uniform_inertia(solids, mass))
            self.robot = self.robot.with_payload(
                {"frame": link, "mass": mass, "com": body.lever, "inertia": np.array(body.inertia)}
            )
            grip = grip._replace(load=self.robot.payloads[-1])
        elif holder.parentJoint and held.mass is None:
            self.warnings.append(f"the attached object {name!r} has no 'mass'; it counts as 0.")
        self.grips[name] = grip

    def _frame(self, name: object) -> pin.Frame:
        """A frame of the robot or of the scene. It has the name of the robot's that it is on."""
        found = self.frames.find(name)
        frame = self.robot.model.frames[self.robot.frame_id(found.link)]
        placement = frame.placement * found.placement
        return pin.Frame(frame.name, frame.parentJoint, frame.parentFrame, placement, frame.type)


def _carrying(robot: Robot, loads: tuple[Link, ...]) -> Robot:
    if not loads:
        return robot
    model = robot.model.copy()
    for load in loads:
        frame = model.frames[robot.frame_id(load.name)]
        model.appendBodyToJoint(frame.parentJoint, load.inertia, frame.placement)
    return replace(robot, model=model, payloads=(*robot.payloads, *loads))

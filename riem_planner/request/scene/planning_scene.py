"""Reading MoveIt's PlanningScene message from YAML, inline or in a file."""

import itertools
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from riem_planner.errors import PlannerError
from riem_planner.inputs.files import locate, locate_mesh
from riem_planner.inputs.schema import check_keys, read_fields
from riem_planner.inputs.values import blaming, is_empty, mapping, quote, record, sequence
from riem_planner.request.files import is_name, map_files
from riem_planner.request.scene.colours import with_colours
from riem_planner.request.scene.fixed_frames import StatedTransform
from riem_planner.request.scene.messages import (
    MAX_SHAPES,
    CollisionMatrix,
    JointState,
    Placement,
    SceneMessage,
)
from riem_planner.request.scene.scene_text import read_scene_file

OCTOMAP = "<octomap>"
"""MoveIt's name for a scene's octomap, as in its collision matrix."""


@dataclass
class PlanningScene:
    """The parts of a planning scene that bear on a plan. Its objects are not yet checked."""

    source: str = "scene"
    folder: Path | None = None
    objects: list[Any] = field(default_factory=list)
    attached: list[Any] = field(default_factory=list)
    padding: float = 0.0
    entries: dict[frozenset[str], bool] = field(default_factory=dict)
    defaults: dict[str, bool] = field(default_factory=dict)
    paddings: dict[str, float] = field(default_factory=dict)
    """By link. `padding` is the largest."""
    transforms: list[StatedTransform] = field(default_factory=list)
    names_joints: bool = False
    """Whether it has a joint state at all."""
    positions: dict[str, object] = field(default_factory=dict)
    """By joint, and not yet checked, like `velocities`."""
    velocities: dict[str, object] = field(default_factory=dict)
    measured_elsewhere: bool = False
    """Whether the robot's own positions come before these, as the ROS node's measured ones do."""
    robot_name: str = ""
    is_diff: bool = False
    """Whether it lists only the changes to another scene."""

    def allowed(self, names: list[str]) -> set[frozenset[str]]:
        """List the pairs that may touch: by their entry, or else by all of their defaults."""
        pairs = {pair for pair, enabled in self.entries.items() if enabled}
        for name, other in itertools.product(filter(self.defaults.get, self.defaults), names):
            if self.entries.get(frozenset((name, other)), self.defaults.get(other, True)):
                pairs.add(frozenset((name, other)))
        return pairs


def read_planning_scene(value: object) -> PlanningScene:
    """Read a list of collision objects, a planning scene, its `world`, or a file of any of them.

    A list that is not itself in a file may also name files of objects.
    """
    if isinstance(value, PlanningScene):
        return value
    scene = PlanningScene()
    if is_name(value):
        with blaming("scene"):
            path = locate(value)
        scene.source, scene.folder = str(path), path.parent
        with blaming(path):
            if (value := read_scene_file(path)) is None:
                raise PlannerError("the file is empty. For a scene with no objects, write [].")
    with blaming(scene.source):
        if not isinstance(value, Mapping):
            value = {"collision_objects": _listed(value, in_file=scene.folder is not None)}
        elif "id" in value:
            value = {"collision_objects": [value]}
        _read(scene, {"world": value} if "collision_objects" in value else value)
    return scene


def objects_in_file(path: Path) -> list[Any]:
    """The objects of a file that a scene's list names. Their paths start at its folder."""
    scene = read_planning_scene(path)
    others = {
        "attached objects": scene.attached,
        "a joint_state": scene.names_joints,
        "a collision matrix": scene.entries or scene.defaults,
        "link_padding": scene.padding,
        "fixed_frame_transforms": scene.transforms,
        "is_diff: true": scene.is_diff,
    }
    if found := [part for part, is_there in others.items() if is_there]:
        raise PlannerError(
            f"a file in a list may hold only objects, but {path} has {' and '.join(found)}. "
            "Give it as the whole scene, and add the other objects to it."
        )
    return scene.objects


def _listed(value: object, in_file: bool) -> list[Any]:
    """A list's objects, with those of each file in place of its name."""
    objects: list[Any] = []
    for entry in sequence(value, "a scene", MAX_SHAPES):
        if is_name(entry) and in_file:
            raise PlannerError(
                f"it lists {quote(entry)}, which is not a collision object. Only the request's "
                "own list can name files."
            )
        objects += _located_objects(locate(entry)) if is_name(entry) else [entry]
        if len(objects) > MAX_SHAPES:
            raise PlannerError(f"it has over {MAX_SHAPES} objects, the most that are accepted.")
    return objects


def _located_objects(path: Path) -> list[Any]:
    """A file's objects with absolute paths, so that they can stand beside those of other files."""
    request = {"scene": objects_in_file(path)}
    with blaming(path):
        located = map_files(request, lambda name: str(locate_mesh(name, path.parent).absolute()))
    return list(located["scene"])


def _read(scene: PlanningScene, value: object) -> None:
    message = read_fields(SceneMessage, check_keys(SceneMessage, value, "planning scene"))
    _refuse_unsupported(message)
    scene.objects = [*message.world.collision_objects, *_octomap_objects(message.world.octomap)]
    scene.objects = with_colours(scene.objects, message.object_colors)
    scene.attached = list(message.robot_state.attached_collision_objects)
    scene.is_diff, scene.robot_name = message.is_diff, message.robot_model_name
    scene.padding = max([0.0, *(link.padding for link in message.link_padding)])
    _read_joint_state(scene, message.robot_state.joint_state)
    for fixed in message.fixed_frame_transforms:
        parent = fixed.header.get("frame_id")
        parent = "" if is_empty(parent) else str(parent)
        child = fixed.child_frame_id.removeprefix("/")
        pose = Placement(fixed.transform.translation, fixed.transform.rotation).matrix
        scene.transforms.append((parent.removeprefix("/"), child, pose))
    for link in message.link_padding:
        scene.paddings[link.link_name] = max(link.padding, scene.paddings.get(link.link_name, 0.0))
    with blaming("allowed_collision_matrix"):
        _read_matrix(scene, message.allowed_collision_matrix)


def _octomap_objects(given: Mapping[str, Any]) -> list[dict[str, Any]]:
    """A world's octomap as a collision object, unless it is empty. It may lack its `origin`."""
    if "octomap" not in given:
        given = {"octomap": given}
    given = record(given, "octomap", (), ("header", "origin", "octomap"))
    octomap = given.get("octomap") or {}
    headers = [given.get("header")]
    if not is_name(octomap):
        if is_empty(mapping(octomap, "octomap").get("data")):
            return []
        headers.append(octomap.get("header"))
    named = [one for one in headers if mapping(one or {}, "header").get("frame_id")]
    placed = {"header": named[0] if named else None, "pose": given.get("origin")}
    return [{"id": OCTOMAP, "octomap": octomap, **placed}]


def _refuse_unsupported(message: SceneMessage) -> None:
    if not all(move.is_identity for move in message.robot_state.multi_dof_joint_state.transforms):
        raise PlannerError(
            "multi_dof_joint_state moves the robot's base, which is not supported. "
            "Remove it, and place the objects in the frame of the root link."
        )
    if any(link.scale != 1 for link in message.link_scale):
        raise PlannerError("link_scale is not supported. Remove it, and give a 'clearance'.")


def _read_joint_state(scene: PlanningScene, state: JointState) -> None:
    names = state.name
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise PlannerError(f"joint_state names {quote(twice[0])} twice. Keep one.")
    scene.names_joints = bool(names)
    for key, values in (("position", state.position), ("velocity", state.velocity)):
        if values and len(values) != len(names):
            raise PlannerError(
                f"joint_state has {len(names)} names and {len(values)} values of {key}. "
                "Give one for each name."
            )
    scene.positions = dict(zip(names, state.position, strict=False))
    scene.velocities = dict(zip(names, state.velocity, strict=False))


def _read_matrix(scene: PlanningScene, matrix: CollisionMatrix) -> None:
    names, rows = matrix.entry_names, matrix.entry_values
    others, defaults = matrix.default_entry_names, matrix.default_entry_values
    if {len(rows), *map(len, rows)} != {len(names)} or len(others) != len(defaults):
        raise PlannerError("it needs one row and one column of values for each name.")
    for name, row in zip(names, rows, strict=True):
        for other, enabled in zip(names, row, strict=True):
            if scene.entries.setdefault(frozenset((name, other)), enabled) != enabled:
                raise PlannerError(f"its two entries for {quote(name)} and {quote(other)} differ.")
    scene.defaults = dict(zip(others, defaults, strict=True))

"""MoveIt's PlanningScene message as YAML, inline or in a file."""

import itertools
import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from riem_planner.errors import PlannerError
from riem_planner.inputs.files import locate, read_text
from riem_planner.inputs.values import blaming, flag, mapping, number, quote, record, sequence
from riem_planner.inputs.yaml_text import parse_yaml
from riem_planner.request.scene.objects import read_pose

_KEYS = (
    *("world", "robot_state", "allowed_collision_matrix", "fixed_frame_transforms"),
    *("link_padding", "link_scale", "name", "robot_model_name", "object_colors", "is_diff"),
)
_WORLD_KEYS = ("collision_objects", "octomap")
_STATE_KEYS = ("attached_collision_objects", "joint_state", "multi_dof_joint_state", "is_diff")
_JOINT_KEYS = ("header", "name", "position", "velocity", "effort")
_BASE_KEYS = ("header", "joint_names", "transforms", "twist", "wrench")
_MATRIX_KEYS = ("entry_names", "entry_values", "default_entry_names", "default_entry_values")
_MOST_OBJECTS = 2000


@dataclass
class PlanningScene:
    """The parts that bear on a plan. The objects are not yet checked."""

    source: str = "scene"
    folder: Path | None = None
    objects: list[Any] = field(default_factory=list)
    attached: list[Any] = field(default_factory=list)
    padding: float = 0.0
    entries: dict[frozenset[str], bool] = field(default_factory=dict)
    defaults: dict[str, bool] = field(default_factory=dict)
    aliases: list[tuple[str, str]] = field(default_factory=list)
    """Frames that coincide."""
    offsets: list[tuple[str, str]] = field(default_factory=list)
    """Frames with a transform between them, which is not applied."""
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
        """The pairs that may touch: by their entry, or else by all the defaults that they have."""
        pairs = {pair for pair, enabled in self.entries.items() if enabled}
        for name, other in itertools.product(filter(self.defaults.get, self.defaults), names):
            if self.entries.get(frozenset((name, other)), self.defaults.get(other, True)):
                pairs.add(frozenset((name, other)))
        return pairs

    def same_frames(self, name: str) -> list[str]:
        """The other names of a frame."""
        return [b if a == name else a for a, b in self.aliases if name in (a, b)]


def read_planning_scene(value: object) -> PlanningScene:
    """From a list of collision objects, a planning scene, its `world`, or a file of any of them."""
    if isinstance(value, PlanningScene):
        return value
    scene = PlanningScene()
    if isinstance(value, (str, os.PathLike)):
        with blaming("scene"):
            path = locate(value)
        scene.source, scene.folder = str(path), path.parent
        with blaming(path):
            if (value := parse_yaml(read_text(path))) is None:
                raise PlannerError("the file is empty. For a scene with no objects, write [].")
    with blaming(scene.source):
        if not isinstance(value, Mapping):
            value = {"collision_objects": sequence(value, "a scene", _MOST_OBJECTS)}
        elif "id" in value:
            value = {"collision_objects": [value]}
        _read(scene, {"world": value} if "collision_objects" in value else value)
    return scene


def _read(scene: PlanningScene, value: object) -> None:
    given = record(value, "planning scene", (), _KEYS)
    world = record(given.get("world", {}), "world", (), _WORLD_KEYS)
    state = record(given.get("robot_state", {}), "robot_state", (), _STATE_KEYS)
    scene.objects = sequence(world.get(_WORLD_KEYS[0], ()), _WORLD_KEYS[0], _MOST_OBJECTS)
    scene.attached = sequence(state.get(_STATE_KEYS[0], ()), _STATE_KEYS[0], _MOST_OBJECTS)
    octomap = mapping(world.get("octomap", {}), "octomap")
    if mapping(octomap.get("octomap") or octomap, "octomap").get("data"):
        raise PlannerError("it has an octomap, which is not supported. Give boxes or meshes.")
    scene.is_diff = _is_true(given.get("is_diff", False), "is_diff")
    scene.robot_name = str(given.get("robot_model_name", ""))
    _read_joint_state(scene, state.get("joint_state", {}))
    base = record(state.get("multi_dof_joint_state", {}), "multi_dof_joint_state", (), _BASE_KEYS)
    if not all(map(_is_identity, sequence(base.get("transforms") or (), "transforms"))):
        raise PlannerError(
            "multi_dof_joint_state moves the robot's base, which is not supported. "
            "Remove it, and place the objects in the frame of the root link."
        )
    for item in sequence(given.get("link_scale", ()), "link_scale"):
        if number(record(item, "link_scale", ("link_name", "scale"))["scale"], "scale") != 1:
            raise PlannerError("link_scale is not supported. Remove it, and give a 'clearance'.")
    for item in sequence(given.get("link_padding", ()), "link_padding"):
        padding = record(item, "link_padding", ("link_name", "padding"))["padding"]
        scene.padding = max(scene.padding, number(padding, "padding"))
    for item in sequence(given.get("fixed_frame_transforms", ()), "fixed_frame_transforms"):
        fixed = record(item, "transform", ("child_frame_id", "transform"), ("header",))
        parent = mapping(fixed.get("header", {}), "header").get("frame_id")
        frames = str(parent or ""), str(fixed["child_frame_id"])
        if not _is_identity(fixed["transform"]):
            scene.offsets.append(frames)
        elif parent:
            scene.aliases.append(frames)
    with blaming("allowed_collision_matrix"):
        _read_matrix(scene, given.get("allowed_collision_matrix", {}))


def _read_joint_state(scene: PlanningScene, value: object) -> None:
    given = record(value, "joint_state", (), _JOINT_KEYS)
    names = [str(name) for name in sequence(given.get("name", ()), "joint_state's name")]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise PlannerError(f"joint_state names {quote(twice[0])} twice. Keep one.")
    scene.names_joints = bool(names)
    for key, by_joint in (("position", scene.positions), ("velocity", scene.velocities)):
        values = sequence(given.get(key, ()), f"joint_state's {key}")
        if values and len(values) != len(names):
            raise PlannerError(
                f"joint_state has {len(names)} names and {len(values)} values of {key}. "
                "Give one for each name."
            )
        by_joint.update(zip(names, values, strict=False))


def _is_identity(transform: object) -> bool:
    return bool(read_pose(transform, ("translation", "rotation")).isIdentity(1e-9))


def _read_matrix(scene: PlanningScene, value: object) -> None:
    given = record(value, "the matrix", (), _MATRIX_KEYS)
    names, rows, others, defaults = (sequence(given.get(key, ()), key) for key in _MATRIX_KEYS)
    rows = [
        sequence(record(row, "a row", ("enabled",))["enabled"], "a row")
        if isinstance(row, Mapping)
        else sequence(row, "a row")
        for row in rows
    ]
    if {len(rows), *map(len, rows)} != {len(names)} or len(others) != len(defaults):
        raise PlannerError("it needs one row and one column of values for each name.")
    for name, row in zip(names, rows, strict=True):
        for other, item in zip(names, row, strict=True):
            enabled = _is_true(item)
            if scene.entries.setdefault(frozenset((str(name), str(other))), enabled) != enabled:
                raise PlannerError(f"its two entries for {quote(name)} and {quote(other)} differ.")
    scene.defaults = {str(name): _is_true(v) for name, v in zip(others, defaults, strict=True)}


def _is_true(value: object, what: str = "each value") -> bool:
    return str(value) == "1" or (str(value) != "0" and flag(value, what))

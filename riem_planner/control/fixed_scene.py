"""The node's parameter `scene`: a floor or a cell that no goal can take away."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from riem_planner.errors import PlannerError
from riem_planner.inputs.files import locate
from riem_planner.inputs.values import blaming, mapping, non_negative, record, sequence
from riem_planner.inputs.yaml_text import parse_yaml
from riem_planner.model.robot import Robot
from riem_planner.request.files import map_files
from riem_planner.request.scene.frames import SceneFrames
from riem_planner.request.scene.joint_state import posed_by_scene
from riem_planner.request.scene.messages import object_name
from riem_planner.request.scene.planning_scene import PlanningScene
from riem_planner.request.scene.reading import read_scene, whole_scene
from riem_planner.request.scene.scene_text import read_scene_file

_SUBJECT = "parameter 'scene'"


@dataclass(frozen=True, eq=False)
class FixedScene:
    """What the parameter holds. The fields from `objects` on are filled by `placed`.

    Attributes:
        clearance: the least that any goal keeps.
        objects: id → collision object, in a frame of the robot's.
        allowed: the pairs that may touch.
        positions: where joints that are not planned stand, for as long as they are not measured.
    """

    stated: PlanningScene = field(default_factory=PlanningScene)
    contacts: object = ()
    clearance: float = 0.0
    objects: Mapping[str, Any] = field(default_factory=dict)
    allowed: frozenset[tuple[str, ...]] = frozenset()
    positions: Mapping[str, float] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()

    def placed(self, robot: Robot) -> "FixedScene":
        """The same scene, checked against a robot and stated in its terms."""
        request = {"scene": self.stated, "allowed_contacts": self.contacts}
        with blaming(_SUBJECT):
            posed, warnings = posed_by_scene(robot, self.stated)
            still = np.zeros(len(robot.joint_names))
            _, scene, notes = read_scene(posed, still, {**request, "clearance": self.clearance})
            frames = SceneFrames(posed, self.stated, (), still)
        objects = {object_id(item): frames.restated(item) for item in self.stated.objects}
        known = {*objects, *robot.description.links}
        pairs = (tuple(sorted(pair)) for pair in scene.allowed if len(pair) == 2 and pair <= known)
        before, after = robot.tree.selection.locked, posed.tree.selection.locked
        return replace(
            self,
            objects=objects,
            allowed=frozenset(pairs),
            positions={name: place for name, place in after.items() if place != before[name]},
            warnings=(*warnings, *notes),
        )

    def check_kept(self, names: Iterable[str], change: str) -> None:
        """Refuse a change that names one of the objects."""
        for name in names:
            if name in self.objects:
                raise PlannerError(
                    f"{name!r} belongs to the node's fixed scene, and cannot be {change}. Change "
                    "the parameter 'scene', and start the node again."
                )

    def check_contacts(self, robot: Robot, pairs: Iterable[Any]) -> None:
        """Refuse to let a link touch one of the objects. What the robot carries may touch them."""
        for pair in pairs:
            names = sorted(map(object_name, pair)) if isinstance(pair, (list, tuple)) else []
            links = [name for name in names if name in robot.description.links]
            if links and tuple(names) not in self.allowed:
                self.check_kept(names, f"allowed to touch {links[0]!r}")


def read_fixed_scene(text: str) -> FixedScene:
    """Read the scene from a path, a package:// URI or YAML text. With none, it is empty.

    Either holds what a request's `scene` may, or a mapping of that key with `allowed_contacts` and
    `clearance`.
    """
    text, folder = text.strip(), None
    if not text:
        return FixedScene()
    with blaming(_SUBJECT):
        if text[0] not in "[{" and "\n" not in text:
            path = locate(text)
            value, folder = read_scene_file(path), path.parent
        else:
            value = parse_yaml(text)
        if value is None:
            raise PlannerError("the file is empty. For a scene with no objects, write [].")
        if not isinstance(value, Mapping) or "scene" not in value:
            value = {"scene": value}
        given = record(value, "the scene", ("scene",), ("allowed_contacts", "clearance"))
        stated = whole_scene(_located(given["scene"], folder))
        if stated.attached:
            raise PlannerError(
                "it has attached objects, which are not fixed. Put a tool into the URDF, or "
                "attach it by change_scene."
            )
        stated = replace(stated, objects=_located(stated.objects, stated.folder or folder))
        contacts = sequence(given.get("allowed_contacts", ()), "allowed_contacts")
        clearance = non_negative(given.get("clearance", stated.padding), "clearance")
    return FixedScene(stated, contacts, clearance)


def object_id(item: object) -> str:
    """The id of a collision object."""
    return object_name(mapping(item, "a collision object").get("id"))


def _located(scene: Any, folder: Path | None) -> Any:
    """The scene with absolute paths for its files, which are read again for later plans."""
    return map_files({"scene": scene}, lambda name: str(locate(name, folder).absolute()))["scene"]

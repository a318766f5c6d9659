"""Reading requests from files and from text, and splitting them into a robot and a motion.

request/keys.py is imported late. It loads SciPy and Numba, which a batch's parent never needs.
"""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from riem_planner.errors import PlannerError
from riem_planner.inputs.files import locate, read_text
from riem_planner.inputs.schema import check_keys
from riem_planner.inputs.values import blaming, mapping, quote, record
from riem_planner.inputs.yaml_text import parse_yaml
from riem_planner.model.keys import ROBOT_KEYWORDS
from riem_planner.model.loading.moveit_config import MoveItConfig
from riem_planner.model.robot import Robot

FILE_KEYS = ("urdf", "srdf", "limits", "override_limits")
MAX_OPTIONS_LENGTH = 2**16
_KEPT_ROBOTS = 16


def read_request(path: Path) -> dict[str, Any]:
    """Read a YAML or JSON request file. Its keys are not yet checked."""
    with blaming(path):
        return parse_request(read_text(path))


def parse_request(text: str) -> dict[str, Any]:
    """Parse the text of a YAML or JSON request. Its keys are not yet checked."""
    document = parse_yaml(text)
    if document is None:
        raise PlannerError("the request is empty. It needs at least urdf, start and goal.")
    return dict(mapping(document, "a request"))


def parse_options(text: str) -> dict[str, Any]:
    """Parse YAML from another process into keywords for `plan`, perhaps with start and goal.

    They can neither name a file nor change which joints are planned. Nor can a scene in them move
    the other joints, which the ROS node measures.
    """
    from riem_planner.request.keys import PLAN_KEYWORDS

    with blaming("options"):
        if len(text) > MAX_OPTIONS_LENGTH:
            raise PlannerError(f"the text is longer than {MAX_OPTIONS_LENGTH} characters.")
        document = parse_yaml(text)
        given = mapping({} if document is None else document, "the text")
        for key in ("urdf", *ROBOT_KEYWORDS):
            if key in given:
                raise PlannerError(
                    f"{key!r} cannot be given here: options name no files, and the robot is "
                    "set by the node's parameters."
                )
        map_files(given, _refuse_file)
        keywords = record(given, "request", (), ("start", "goal", *PLAN_KEYWORDS))
        if isinstance(keywords.get("scene"), Mapping) and "robot_state" in keywords["scene"]:
            from riem_planner.request.scene.planning_scene import read_planning_scene

            scene = read_planning_scene(keywords["scene"])
            keywords["scene"] = replace(scene, measured_elsewhere=True)
        return keywords


def is_name(value: object) -> bool:
    """Whether a value that could also be content is the name of a file."""
    return isinstance(value, (str, os.PathLike))


def map_files(keywords: Mapping[str, Any], change: Callable[[Any], Any]) -> dict[str, Any]:
    """Copy a request's keywords, with `change` applied to the name of each file."""

    def visit(value: Any) -> Any:
        if isinstance(value, Mapping) and "resource" in value:
            return {**value, "resource": change(value["resource"])}
        if isinstance(value, list):
            return [visit(item) for item in value]
        if not isinstance(value, Mapping):
            return value
        skipped = ("vertices", "triangles", "primitives", "primitive_poses", "points", "data")
        mapped = dict(value)
        for key, item in value.items():
            is_cloud = key in ("points", "octomap")
            if key == "filename" or (is_cloud and is_name(item)):
                mapped[key] = change(item)
            elif key not in skipped:
                mapped[key] = visit(item)
        return mapped

    def of_keys(keys: Mapping[str, Any]) -> dict[str, Any]:
        """Of a request or of a step."""
        changed = {key: visit(keys[key]) for key in ("scene", "attached", "pick") if key in keys}
        if isinstance(scene := changed.get("scene"), (list, tuple)):
            changed["scene"] = [change(item) if is_name(item) else item for item in scene]
        elif is_name(scene):
            changed["scene"] = change(scene)
        path = keys.get("path")
        if isinstance(path, Mapping) and is_name(path.get("through")):
            changed["path"] = {**path, "through": change(path["through"])}
        return {**keys, **changed}

    mapped = of_keys(keywords)
    if isinstance(steps := keywords.get("steps"), (list, tuple)):
        mapped["steps"] = [of_keys(step) if isinstance(step, Mapping) else step for step in steps]
    return mapped


def _refuse_file(name: object) -> None:
    raise PlannerError(
        f"the file {quote(name)} cannot be named here: options name no files. List the objects, "
        "a mesh by its vertices and triangles, and a path by its points."
    )


class RequestSplitter:
    """Splits requests into a robot and keywords for `plan`.

    A robot is kept for later requests, until one of the files that it was read from changes.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._robots: dict[str, Robot] = {}

    def split(self, request: object) -> tuple[Robot, dict[str, Any]]:
        """Give the robot, and the other keys for `plan(robot, **keys)` with their files found."""
        from riem_planner.request.keys import Request

        given = mapping(request, "request")
        if given.get("urdf") is None and given.get("moveit_config") is not None:
            keywords = check_keys(Request, {**given, "urdf": ""}, "request")
            del keywords["urdf"]  # the configuration names it
        else:
            keywords = check_keys(Request, given, "request")
        own = ("urdf", "frames", *ROBOT_KEYWORDS)
        wanted = {key: keywords.pop(key) for key in own if key in keywords}
        if "locked" in wanted or "frames" in wanted:
            wanted["units"] = keywords.get("units")
        for unused in ("id", "notes"):
            keywords.pop(unused, None)
        key = repr(wanted)
        robot = self._robots.pop(key, None)
        if robot is None or robot.description.sources.changed():
            robot = self._load(wanted)
        self._robots[key] = robot
        if len(self._robots) > _KEPT_ROBOTS:
            del self._robots[next(iter(self._robots))]
        return robot, map_files(keywords, self._find)

    def _find(self, name: object) -> Path:
        with blaming("scene"):
            return locate(name, self._folder)

    def located(self, keys: Mapping[str, Any]) -> dict[str, Any]:
        """Copy the keys that describe a robot, with their files found."""
        wanted = dict(keys)
        for key in FILE_KEYS:
            if key in wanted and not (key.endswith("limits") and isinstance(wanted[key], Mapping)):
                with blaming(key):
                    wanted[key] = locate(wanted[key], self._folder)
        if "moveit_config" in wanted:
            wanted["moveit_config"] = MoveItConfig(wanted["moveit_config"], self._folder).folder
        return wanted

    def _load(self, wanted: dict[str, Any]) -> Robot:
        wanted = self.located(wanted)
        return Robot.from_urdf(**wanted) if "urdf" in wanted else Robot.from_moveit_config(**wanted)

"""Keeping a request's file names valid when its text moves to another folder."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from riem_planner.errors import PlannerError
from riem_planner.inputs.files import locate, locate_folder, locate_mesh
from riem_planner.request.files import FILE_KEYS, map_files
from riem_planner.request.scene.planning_scene import objects_in_file
from riem_planner.request.scene.scene_text import read_scene_file


def rebased(request: Mapping[str, Any], old: Path, new: Path) -> dict[str, Any]:
    """Copy a request from the folder `old`, so that it names the same files from `new`."""

    def renamed(name: Any) -> Any:
        return _from_folder(new, name, locate_mesh(name, old), locate)

    moved = map_files(request, renamed)
    moved |= {key: renamed(moved[key]) for key in FILE_KEYS if isinstance(moved.get(key), str)}
    if isinstance(config := moved.get("moveit_config"), str):
        moved["moveit_config"] = _from_folder(
            new, config, locate_folder(config, old), locate_folder
        )
    return moved


def with_own_object(
    request: Mapping[str, Any], folder: Path, index: int
) -> tuple[dict[str, Any], int]:
    """Copy a request, with the file that holds one of the scene's objects replaced by its content.

    `index` counts all the objects. Also gives the object's place in the list that then holds it.
    """

    def content(name: str, read: Callable[[Path], Any]) -> Any:
        path = locate(name, folder)
        return rebased({"scene": read(path)}, path.parent, folder)["scene"]

    if isinstance(scene := request["scene"], str):
        return {**request, "scene": content(scene, read_scene_file)}, index
    for place, entry in enumerate(scene if isinstance(scene, list) else ()):
        objects = content(entry, objects_in_file) if isinstance(entry, str) else [entry]
        if index < place + len(objects):
            return {**request, "scene": [*scene[:place], *objects, *scene[place + 1 :]]}, index
        index -= len(objects) - 1
    return dict(request), index


def _from_folder(folder: Path, name: str, meant: Path, find: Callable[[str, Path], Path]) -> str:
    """The name as it is, if it finds what is meant from this folder too; else a relative path."""
    with suppress(PlannerError):
        found = find(name, folder)
        if found.samefile(meant) and found.parent.samefile(meant.parent):  # a link may lie anywhere
            return name
    return os.path.join(os.path.relpath(meant.parent.resolve(), folder.resolve()), meant.name)

"""Listing the files that a robot and a request are made from, so that no output replaces one."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from riem_planner.errors import PlannerError
from riem_planner.inputs.files import locate, locate_mesh, read_text
from riem_planner.inputs.sources import version
from riem_planner.inputs.yaml_text import parse_yaml
from riem_planner.request.files import FILE_KEYS, is_name, map_files

if TYPE_CHECKING:
    from riem_planner.model.description import Description


def robot_files(description: "Description") -> Iterator[Path]:
    """Its URDF, SRDF and limit files, what those include, and its collision meshes.

    The meshes are listed even if they have not been read, as when collisions are ignored.
    """
    yield from description.sources.paths
    for link in description.links.values():
        for shape in link.shapes:
            if shape.uri:
                yield from _mesh_files(shape.uri, description.folder)


def request_files(request: Mapping[str, Any], folder: Path) -> Iterator[Path]:
    """The files that a request names, and the meshes that its scene's files name in turn."""
    for key in FILE_KEYS:
        with suppress(PlannerError):
            yield locate(request.get(key), folder)
    for name in _names_in(request):
        yield from _mesh_files(name, folder)
    scene = request.get("scene")
    for entry in filter(is_name, scene if isinstance(scene, (list, tuple)) else [scene]):
        with suppress(PlannerError):
            path = locate(entry, folder)
            for name in _names_in_scene_file(path, version(path)):
                yield from _mesh_files(name, path.parent)


def _names_in(request: Mapping[str, Any]) -> list[object]:
    names: list[object] = []
    map_files(request, names.append)
    return names


@lru_cache(maxsize=16)
def _names_in_scene_file(path: Path, content: bytes | None) -> list[object]:
    """Kept by the file's `content`, since the lines of a batch often share one scene."""
    if content is None:  # a pipe can be read only once
        return []
    return _names_in({"scene": [parse_yaml(read_text(path))]})


def _mesh_files(name: object, folder: Path | None) -> Iterator[Path]:
    from riem_planner.collision.shapes.mesh_files.reading import files_of

    with suppress(PlannerError):
        yield (path := locate_mesh(name, folder))
        yield from files_of(path)

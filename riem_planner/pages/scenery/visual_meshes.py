"""A visual mesh file, with the colours of its parts."""

import logging
from collections import defaultdict
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import trimesh

from riem_planner.arrays import Array
from riem_planner.collision.shapes.mesh_files.reading import files_of, read_surface
from riem_planner.pages.scenery.drawing import Colour, Skin, moved
from riem_planner.pages.scenery.skins import smoothed

_WITH_MATERIALS = (".dae", ".obj", ".glb", ".gltf")

logging.getLogger("trimesh").setLevel(logging.ERROR)  # it reports each texture that is missing


def mesh_skins(path: Path, scale: tuple[float, ...], plain: Colour) -> list[Skin]:
    """One skin for each colour in a file, in metres. What has no colour of its own is `plain`.

    Raises:
        PlannerError: if the file cannot be read.
    """
    files_of(path)  # which refuses one that is too large
    return _skins(path, path.stat().st_mtime_ns, scale, plain)


@lru_cache(maxsize=128)
def _skins(path: Path, _changed: int, scale: tuple[float, ...], plain: Colour) -> list[Skin]:
    parts: dict[Colour, list[Array]] = {}
    if path.suffix.lower() in _WITH_MATERIALS:
        with suppress(Exception):  # the planner's own reader does without materials, or says why
            parts = _by_colour(path, scale, plain)
    parts = parts or {plain: [read_surface(path, scale).triangles]}
    return [Skin(*smoothed(np.concatenate(some)), colour) for colour, some in parts.items()]


def _by_colour(path: Path, scale: tuple[float, ...], plain: Colour) -> dict[Colour, list[Array]]:
    scene, parts = trimesh.load_scene(path, process=False), defaultdict(list)
    for node in scene.graph.nodes_geometry:
        pose, name = scene.graph[node]
        if isinstance(mesh := scene.geometry[name], trimesh.Trimesh) and len(mesh.faces):
            unit = trimesh.units.unit_conversion(mesh.units or "meters", "meters")
            triangles = moved(pose, mesh.vertices)[mesh.faces] * unit * np.array(scale)
            parts[_colour(mesh.visual) or plain].append(triangles)
    return parts


def _colour(visual: Any) -> Colour | None:
    """A part's main colour. A texture counts as its mean."""
    if not visual.defined:
        return None
    if visual.kind != "texture":
        rgb = visual.main_color[:3]
    elif image := getattr(visual.material, "baseColorTexture", None) or getattr(
        visual.material, "image", None
    ):
        rgb = image.convert("RGB").resize((1, 1)).getpixel((0, 0))
    else:  # a material's is in linear light, and a screen's is not
        rgb = 255 * (visual.material.main_color[:3] / 255) ** (1 / 2.2)
    return (*(float(value) / 255 for value in rgb), 1.0)

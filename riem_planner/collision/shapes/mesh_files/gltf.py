"""glTF and GLB, through trimesh, which is given the geometry alone."""

import io
import json
import os
import struct
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from riem_planner.budget import checkpoint
from riem_planner.collision.shapes.mesh_files.scene_graphs import placed_parts
from riem_planner.collision.shapes.mesh_files.surface import (
    Surface,
    as_text,
    cut_short,
    joined,
    read_bytes,
    require_few,
    unsupported,
)
from riem_planner.errors import PlannerError

_POINTS, _TRIANGLES, _FAN = 0, 4, 6
"""Modes of a primitive. Those between the first two are lines."""
_NODE_KEYS = ("children", "mesh", "matrix", "translation", "rotation", "scale")
_APPEARANCE = ("KHR_materials_", "KHR_texture_", "EXT_texture_", "KHR_lights_")
"""How the names of extensions begin that do not bear on the shape."""
_INNER_BUFFER = "the binary chunk"


def buffer_files(path: Path) -> dict[str, Path]:
    """The other files that hold its vertices, by URI. They have to be in or below its folder."""
    files = {}
    for buffer in _split(read_bytes(path))[0].get("buffers", ()):
        uri = buffer.get("uri")
        if uri is None or uri.startswith("data:"):
            continue
        name = Path(os.path.normpath(unquote(uri)))
        if ":" in uri or name.is_absolute() or ".." in name.parts:
            raise PlannerError(
                f"its buffer {uri!r} is outside its folder. Export it as one GLB file."
            )
        files[uri] = path.parent / name
        if not files[uri].is_file():
            raise PlannerError(f"its buffer {files[uri]} is missing. Copy that file too.")
    return files


def read_gltf(path: Path) -> Surface:
    """Every part that the file's scene places. Its axes are taken as they are."""
    import trimesh

    tree, chunk = _split(read_bytes(path))
    _check(tree)
    _keep_geometry(tree)
    require_few(_triangle_count(tree))
    buffers = {uri: read_bytes(file) for uri, file in buffer_files(path).items()}
    buffers[_INNER_BUFFER] = chunk
    for buffer in tree.get("buffers", ()):
        uri = buffer.setdefault("uri", _INNER_BUFFER)
        if uri in buffers and len(buffers[uri]) < buffer["byteLength"]:
            raise cut_short(f"{uri} has {len(buffers[uri])} of its {buffer['byteLength']} bytes")
    stream = io.BytesIO(json.dumps(tree).encode())
    checkpoint()
    scene = trimesh.load_scene(stream, "gltf", resolver=buffers, skip_materials=True, process=False)
    return joined(placed_parts(scene))


def _split(content: bytes) -> tuple[dict[str, Any], bytes]:
    """The file's JSON and, for a GLB, its binary chunk."""
    if not content.startswith(b"glTF"):
        return json.loads(as_text(content)), b""
    length, text_length = struct.unpack_from("<II", content, 8)
    if len(content) < length:
        raise cut_short(f"it has {len(content)} of its {length} bytes")
    text_end = 20 + text_length  # the file's header has 12 bytes, and each chunk's has 8
    return json.loads(as_text(content[20:text_end])), content[text_end + 8 :]


def _check(tree: dict[str, Any]) -> None:
    """Refuse what trimesh would leave out, or read as zeros, without an error."""
    for name in tree.get("extensionsRequired", ()):
        if not name.startswith(_APPEARANCE):
            raise unsupported(f"the extension {name}")
    if len(tree.get("scenes", ())) > 1 and "scene" not in tree:
        raise unsupported("several scenes and no default one")
    nodes, meshes = tree.get("nodes", ()), tree.get("meshes", ())
    placed = [child for node in nodes for child in node.get("children", ())]
    placed += tree.get("scenes", [{}])[tree.get("scene", 0)].get("nodes", ())
    if len(set(placed)) < len(placed):
        raise unsupported("a node with several parents")
    for item in (*nodes, *meshes):
        if "skin" in item or any(item.get("weights", ())):
            raise unsupported("a skinned or morphed part")
        if "EXT_mesh_gpu_instancing" in item.get("extensions", ()):
            raise unsupported("the extension EXT_mesh_gpu_instancing")
    for primitive in (primitive for mesh in meshes for primitive in mesh["primitives"]):
        if primitive.get("mode", _TRIANGLES) >= _FAN:
            raise unsupported("triangle fans")
        positions = primitive["attributes"]["POSITION"]
        for index in (positions, primitive.get("indices", positions)):
            accessor = tree["accessors"][index]
            if "sparse" in accessor or "bufferView" not in accessor or accessor.get("normalized"):
                raise unsupported("compressed or sparse vertices")


def _triangle_count(tree: dict[str, Any]) -> int:
    """How many triangles the file lists, from below. A mesh counts once, however often placed."""
    corners = 0
    for mesh in tree.get("meshes", ()):
        for primitive in mesh["primitives"]:
            if primitive.get("mode", _TRIANGLES) >= _TRIANGLES:
                listed = primitive.get("indices", primitive["attributes"]["POSITION"])
                corners += tree["accessors"][listed]["count"]
    return corners // 3


def _keep_geometry(tree: dict[str, Any]) -> None:
    """Take out cameras, since trimesh drops what their nodes carry, and make lines into points."""
    nodes = tree.get("nodes", ())
    tree["nodes"] = [{key: node[key] for key in _NODE_KEYS if key in node} for node in nodes]
    for mesh in tree.get("meshes", ()):
        for primitive in mesh["primitives"]:
            primitive.pop("extensions", None)
            primitive["attributes"] = {"POSITION": primitive["attributes"]["POSITION"]}
            if primitive.get("mode", _TRIANGLES) < _TRIANGLES:
                primitive["mode"] = _POINTS

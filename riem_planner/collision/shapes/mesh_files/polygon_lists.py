"""OBJ and OFF: a list of vertices, and polygons that index it.

trimesh passes over an OBJ's lines if they are indented or hold tabs, counts negative indices from
the end of the file, and gives no polygons of an OBJ or an OFF. So they are read here.
"""

import itertools
import re
from collections.abc import Iterator

import numpy as np

from riem_planner.budget import checkpoint
from riem_planner.collision.shapes.mesh_files.polygons import from_polygons
from riem_planner.collision.shapes.mesh_files.surface import (
    ROWS_PER_CHECKPOINT,
    Surface,
    as_text,
    cut_short,
    joined,
    require_few,
    unsupported,
)

_COMMENT = re.compile(r"#.*")
_LINE = re.compile(r".+")
_OFF_KEYWORD = re.compile(r"\A\s*(ST)?C?N?OFF")
_OBJ_APPEARANCE = (
    *("vn", "vt", "vp", "vc", "g", "o", "s", "mg", "usemtl", "mtllib", "usemap", "maplib"),
    *("bevel", "c_interp", "d_interp", "lod", "shadow_obj", "trace_obj"),
)
"""Statements that do not bear on the shape."""


def read_obj(content: bytes) -> Surface:
    """All the objects, groups and materials of a Wavefront OBJ."""
    vertices: list[list[str]] = []
    polygons: list[list[int]] = []
    text = as_text(content)
    require_few(text.count("\nf "), text.count("\nv "))  # at once, for a file laid out as usual
    for keyword, *words in _rows(text):
        require_few(len(polygons), len(vertices))
        if keyword in ("v", "f") and len(words) < 3:
            raise cut_short(f"the line {' '.join([keyword, *words])!r} needs three numbers")
        if keyword == "v":
            vertices.append(words[:3])
        elif keyword in ("f", "l", "p"):
            numbers = [int(word.partition("/")[0]) for word in words]
            indices = [len(vertices) + number if number < 0 else number - 1 for number in numbers]
            if keyword == "f":
                polygons.append(indices)
            elif keyword == "l":
                polygons += map(list, itertools.pairwise(indices))
            else:
                polygons += ([index] for index in indices)
        elif keyword not in _OBJ_APPEARANCE:
            raise unsupported(f"the statement {keyword[:20]!r}")
    points = np.array(vertices, float).reshape(-1, 3)
    surface = from_polygons(points, polygons)
    # An OBJ has no count and no end mark. Last vertices that no face uses are the sign of a cut.
    unused = points[1 + max(map(max, polygons), default=-1) :]
    return joined([surface, Surface(strays=unused)]) if len(unused) >= 3 else surface


def read_off(content: bytes) -> Surface:
    """The faces of an OFF file."""
    lines = _rows(_OFF_KEYWORD.sub("", _COMMENT.sub("", as_text(content))))
    counts = next(lines, [])
    vertex_count, face_count = int(counts[0]), int(counts[1])
    require_few(face_count, vertex_count)
    rows = list(itertools.islice(lines, vertex_count + face_count + 1))
    faces = rows[vertex_count:]
    if len(faces) != face_count or any(len(row) <= int(row[0]) for row in faces):
        raise cut_short(f"it does not hold the {face_count} faces that it announces")
    vertices = np.array([row[:3] for row in rows[:vertex_count]], float)
    return from_polygons(vertices, ([*map(int, row[1 : 1 + int(row[0])])] for row in faces))


def _rows(text: str) -> Iterator[list[str]]:
    """The words of each line that has any. A backslash continues a line, but not a comment."""
    lines = _LINE.finditer(_COMMENT.sub("", text).replace("\\\n", " "))
    for count, line in enumerate(lines, 1):
        if count % ROWS_PER_CHECKPOINT == 0:
            checkpoint()
        if words := line[0].split():
            yield words

"""PLY, as text or binary.

It is read here, since trimesh cannot read a binary file that mixes triangles and quadrilaterals,
as Blender's do, and takes a text file that is cut short for a whole one.
"""

import struct
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from riem_planner.budget import checkpoint
from riem_planner.collision.shapes.mesh_files.polygons import from_polygons
from riem_planner.collision.shapes.mesh_files.surface import (
    ROWS_PER_CHECKPOINT,
    Surface,
    cut_short,
    require_few,
    unsupported,
)

_CODES = {
    **dict(zip(("char", "uchar", "short", "ushort", "int", "uint"), "bBhHiI", strict=True)),
    **dict(zip(("int8", "uint8", "int16", "uint16", "int32", "uint32"), "bBhHiI", strict=True)),
    **dict(zip(("float", "double", "float32", "float64"), "fdfd", strict=True)),
}
"""The letter in `struct` for each of PLY's types."""
_BYTE_ORDERS = {"binary_little_endian": "<", "binary_big_endian": ">"}


class _Element(NamedTuple):
    """A table of the file, such as its vertices."""

    name: str
    length: int
    columns: dict[str, list[str]]
    """The letter of each column's type, after that of its count if it holds lists."""


def read_ply(content: bytes) -> Surface:
    """The faces and the edges of a PLY file."""
    header, _, rest = content.partition(b"end_header")
    form, elements = _read_header(header.decode("latin-1"))
    lengths = {element.name: element.length for element in elements}
    require_few(lengths.get("face", 0), max(lengths.values(), default=0))
    body = rest.partition(b"\n")[2]
    rows = _TextRows(body) if form == "ascii" else _BinaryRows(body, _BYTE_ORDERS[form])
    tables = {element.name: _read_table(element, rows) for element in elements}
    if rows.rest().strip(b" \t\r\n\0\x1a"):
        raise cut_short("it holds more than its header announces")
    if "tristrips" in tables:
        raise unsupported("triangle strips")
    vertices = np.column_stack([np.ravel(tables["vertex"][axis]) for axis in "xyz"])
    faces, edges = tables.get("face", {}), tables.get("edge", {})
    polygons = faces.get("vertex_indices", faces.get("vertex_index", []))
    ends = zip(edges.get("vertex1", ()), edges.get("vertex2", ()), strict=True)
    return from_polygons(vertices, polygons + [first + second for first, second in ends])


def _read_header(header: str) -> tuple[str, list[_Element]]:
    form, elements = "", []
    for keyword, *words in filter(None, map(str.split, header.split("\n"))):
        if keyword == "format":
            form = words[0]
        elif keyword == "element":
            elements.append(_Element(words[0], int(words[1]), {}))
        elif keyword == "property":
            types = [_CODES[word] for word in words[:-1] if word != "list"]
            elements[-1].columns[words[-1]] = types
    if form not in ("ascii", *_BYTE_ORDERS):
        raise cut_short("it has no PLY header")
    return form, [element for element in elements if element.columns]


class _TextRows:
    """One row a line. MeshLab may write more numbers on it than it announces."""

    def __init__(self, body: bytes) -> None:
        self._lines = filter(bytes.strip, body.splitlines())
        self._numbers: Iterator[float] = iter(())

    def begin_row(self) -> None:
        self._numbers = map(float, next(self._lines, b"").split())

    def take(self, _code: str, count: int) -> tuple[Any, ...]:
        """The row's next few numbers."""
        if len(numbers := tuple(islice(self._numbers, count))) < count:
            raise cut_short("it holds less than its header announces")
        return numbers

    def rest(self) -> bytes:
        return b"".join(self._lines)


class _BinaryRows:
    def __init__(self, body: bytes, order: str) -> None:
        self._body, self._order, self._end = body, order, 0

    def begin_row(self) -> None:
        """Nothing lies between two rows."""

    def take(self, code: str, count: int) -> tuple[Any, ...]:
        """The next few numbers, from the letter of their type."""
        layout, start = f"{self._order}{count}{code}", self._end
        self._end += struct.calcsize(layout)
        if self._end > len(self._body):
            raise cut_short("it holds less than its header announces")
        return struct.unpack_from(layout, self._body, start)

    def rest(self) -> bytes:
        return self._body[self._end :]


def _read_table(
    element: _Element, rows: _TextRows | _BinaryRows
) -> dict[str, list[tuple[Any, ...]]]:
    """Each column's numbers, row by row."""
    table: dict[str, list[tuple[Any, ...]]] = {name: [] for name in element.columns}
    for row in range(1, element.length + 1):
        if row % ROWS_PER_CHECKPOINT == 0:
            checkpoint()
        rows.begin_row()
        for name, types in element.columns.items():
            count = int(rows.take(types[0], 1)[0]) if len(types) == 2 else 1
            table[name].append(rows.take(types[-1], count))
    return table

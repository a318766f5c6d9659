"""PLY, as text or binary.

It is read here, since trimesh cannot read a binary file that mixes triangles and quadrilaterals,
as Blender's do, and takes a text file that is cut short for a whole one.
"""

import struct
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from riem_planner.collision.mesh_files.polygons import from_polygons
from riem_planner.collision.mesh_files.surface import Surface, cut_short, unsupported

_CODES = {
    **dict(zip(("char", "uchar", "short", "ushort", "int", "uint"), "bBhHiI", strict=True)),
    **dict(zip(("int8", "uint8", "int16", "uint16", "int32", "uint32"), "bBhHiI", strict=True)),
    **dict(zip(("float", "double", "float32", "float64"), "fdfd", strict=True)),
}
"""The letter in `struct` for each of PLY's types."""
_BYTE_ORDERS = {"binary_little_endian": "<", "binary_big_endian": ">"}
_Take = Callable[[str, int], tuple[Any, ...]]
"""Gives the next few numbers of the file, from the letter of their type and their count."""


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
    body = rest.partition(b"\n")[2]
    take = _text_reader(body) if form == "ascii" else _binary_reader(body, _BYTE_ORDERS[form])
    tables = {element.name: _read_table(element, take) for element in elements}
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


def _read_table(element: _Element, take: _Take) -> dict[str, list[tuple[Any, ...]]]:
    """Each column's numbers, row by row."""
    table: dict[str, list[tuple[Any, ...]]] = {name: [] for name in element.columns}
    for _ in range(element.length):
        for name, types in element.columns.items():
            count = int(take(types[0], 1)[0]) if len(types) == 2 else 1
            table[name].append(take(types[-1], count))
    return table


def _text_reader(body: bytes) -> _Take:
    next_numbers = partial(islice, map(float, body.split()))

    def take(_code: str, count: int) -> tuple[float, ...]:
        if len(numbers := tuple(next_numbers(count))) < count:
            raise cut_short("it holds less than its header announces")
        return numbers

    return take


def _binary_reader(body: bytes, order: str) -> _Take:
    end = 0

    def take(code: str, count: int) -> tuple[Any, ...]:
        nonlocal end
        layout = f"{order}{count}{code}"
        start, end = end, end + struct.calcsize(layout)
        if end > len(body):
            raise cut_short("it holds less than its header announces")
        return struct.unpack_from(layout, body, start)

    return take

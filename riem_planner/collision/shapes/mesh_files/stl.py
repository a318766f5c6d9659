"""STL, as text or binary."""

import io
import re

import numpy as np

from riem_planner.budget import checkpoint
from riem_planner.collision.shapes.mesh_files.surface import (
    Surface,
    as_text,
    cut_short,
    joined,
    require_few,
)
from riem_planner.errors import PlannerError

_HEADER_BYTES = 84
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attributes", "<u2")])
_NAMED_SOLID = re.compile(r"^[ \t]*(end)?[ \t]*solid.*", re.M)


def read_stl(content: bytes) -> Surface:
    """All the solids of an STL file. Its length tells a binary one, whatever its header says."""
    announced = int.from_bytes(content[_HEADER_BYTES - 4 : _HEADER_BYTES], "little")
    if len(content) == _HEADER_BYTES + _FACET.itemsize * announced:
        require_few(announced)
        return Surface(
            np.frombuffer(content, _FACET, offset=_HEADER_BYTES)["corners"].astype(float)
        )
    from trimesh.exchange.stl import load_stl_ascii  # slow to import

    require_few(content.count(b"endfacet") + content.count(b"ENDFACET"))
    # trimesh would take a word such as "vertex" in a solid's name for a keyword.
    text = _NAMED_SOLID.sub(r"\1solid", as_text(content).lower()).strip()
    if not text.startswith("solid") or "endfacet" not in text:
        if b"\0" in content:
            raise cut_short(f"it announces {announced} triangles, but has {len(content)} bytes")
        raise PlannerError("it is not an STL with triangles. Copy or export it again.")
    if not text.endswith("endsolid"):
        raise cut_short("it does not end with 'endsolid'")
    checkpoint()
    surface = _surface(load_stl_ascii(io.BytesIO(text.encode())))
    if len(surface.triangles) != (facets := text.count("endfacet")):
        raise cut_short(f"its {facets} facets give {len(surface.triangles)} triangles")
    return surface


def _surface(loaded: dict) -> Surface:
    solids = loaded["geometry"].values() if "geometry" in loaded else [loaded]
    return joined(Surface(np.array(s["vertices"], float).reshape(-1, 3, 3)) for s in solids)

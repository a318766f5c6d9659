"""COLLADA, through pycollada.

trimesh's own call to it ignores every error, and so drops a part whose material is missing. Here
all but the geometry is taken out first, and then no error is ignored.
"""

import io
from collections import Counter
from typing import Any
from xml.etree.ElementTree import Element, ParseError, tostring

import numpy as np
from defusedxml import ElementTree

from riem_planner.budget import checkpoint
from riem_planner.collision.shapes.mesh_files.polygons import from_polygons
from riem_planner.collision.shapes.mesh_files.surface import (
    Surface,
    as_text,
    cut_short,
    joined,
    require_few,
    unsupported,
)
from riem_planner.errors import PlannerError
from riem_planner.inputs.xml_text import attribute, scalar

_NAMESPACE = "http://www.collada.org/2005/11/COLLADASchema"
_METRE = ("meter", "meters", "metre", "metres", "m")
_GEOMETRY = ("library_geometries", "library_nodes", "library_visual_scenes", "scene")
_APPEARANCE = ("asset", "extra", "bind_material", "instance_camera", "instance_light")
_PRIMITIVES = ("triangles", "tristrips", "trifans", "polylist", "polygons", "lines")
_MISREAD = {
    "instance_controller": "a skinned or morphed part",
    "ph": "polygons with holes",
    "lookat": "a <lookat> transform",
    "skew": "a <skew> transform",
}


def read_dae(content: bytes) -> Surface:
    """Every part that the file's scene places. As in ROS, <up_axis> turns nothing."""
    import collada

    root = _parse(content)
    unit = _unit(root)
    _keep_geometry(root)
    faces = (part for part in root.iter() if part.tag in _PRIMITIVES and part.tag != "lines")
    require_few(sum(int(part.get("count", 0)) for part in faces))
    checkpoint()
    _check(root)
    checkpoint()
    root.set("xmlns", _NAMESPACE)
    document = collada.Collada(io.BytesIO(tostring(root)))
    if document.scene is None and len(document.scenes) != 1:
        raise PlannerError("it names no scene to show. Export it again.")
    scene = document.scene or document.scenes[0]
    return joined(
        (
            _surface(primitive).placed(part.matrix)
            for part in scene.objects("geometry")
            for primitive in part.original.primitives
        ),
        unit,
    )


def _parse(content: bytes) -> Element:
    """The root element, with no namespaces."""
    try:
        root: Element = ElementTree.fromstring(as_text(content).lstrip())
    except ParseError as error:
        raise cut_short(f"it is not well-formed XML: {error}") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    return root


def _unit(root: Element) -> float:
    """The length in metres of the file's unit, which all its parts have to share."""
    stated = root.find("asset/unit")
    if stated is not None and stated.get("name", "meter").lower() not in _METRE:
        attribute(stated, "meter")
    unit = scalar(stated, "meter", 1.0)
    if unit <= 0:
        raise PlannerError(f"its <unit> is {unit:g} m. Give the length of one unit in metres.")
    for library in root:
        if library.tag in _GEOMETRY:
            for own in library.iterfind(".//asset/unit"):
                if scalar(own, "meter", 1.0) != unit:
                    raise unsupported("a part with a <unit> of its own")
    return unit


def _keep_geometry(root: Element) -> None:
    root[:] = [library for library in root if library.tag in _GEOMETRY]
    for element in list(root.iter()):
        element[:] = [part for part in element if not _is_idle(part)]


def _is_idle(element: Element) -> bool:
    if element.tag in _PRIMITIVES and element.get("count") == "0":
        return not any((indices.text or "").strip() for indices in element.iter("p"))
    return element.tag in _APPEARANCE


def _check(root: Element) -> None:
    """Refuse what pycollada would misread without an error."""
    for tag, feature in _MISREAD.items():
        if root.find(f".//{tag}") is not None:
            raise unsupported(feature)
    for path in ("library_geometries/geometry", "library_nodes/node"):
        for name, count in Counter(part.get("id") for part in root.iterfind(path)).items():
            if name and count > 1:
                raise unsupported(f"several parts with the id {name!r}")
    for rotation in root.iter("rotate"):
        *axis, angle = map(float, (rotation.text or "").split())
        if angle and abs(np.linalg.norm(axis) - 1) > 1e-3:
            raise unsupported("a <rotate> whose axis is not of unit length")
    for mesh in root.iter("mesh"):
        used = [entry.get("source") for entry in mesh.iterfind(".//input[@semantic='POSITION']")]
        for source in mesh.iterfind("source"):
            if f"#{source.get('id')}" in used:
                _check_positions(source)
        for triangles in mesh.iterfind("triangles"):
            if len(triangles.findall("p")) > 1:
                raise unsupported("<triangles> with several lists of indices")


def _check_positions(source: Element) -> None:
    if not np.isfinite(np.array(source.findtext("float_array", "").split(), float)).all():
        raise cut_short("a vertex is not finite")
    accessor = source.find("technique_common/accessor")
    if scalar(accessor, "stride", 3) != 3 or scalar(accessor, "offset", 0) != 0:
        raise unsupported("vertices that are interleaved with other numbers")


def _surface(primitive: Any) -> Surface:
    """One list of triangles, polygons or lines, in its geometry's own frame."""
    polygons = [] if primitive.vertex is None else primitive.vertex_index
    if hasattr(primitive, "vcounts") and len(polygons):
        if primitive.vcounts.sum() != len(polygons):
            raise cut_short("its polygons do not have the corners that they announce")
        polygons = np.split(polygons, np.cumsum(primitive.vcounts)[:-1])
    if len(polygons) < (announced := int(primitive.xmlnode.get("count", 0))):
        raise cut_short(f"a part announces {announced} faces, and has {len(polygons)}")
    return from_polygons(primitive.vertex, polygons)

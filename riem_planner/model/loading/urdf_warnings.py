"""Warnings about the parts of a URDF that are not read, though they look as if they should be.

Extension tags, such as <gazebo>, get none.
"""

import difflib
import math
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from riem_planner.inputs.xml_text import child, misspellings, scalar
from riem_planner.model.loading.urdf_elements import VOCABULARY

_SHAPES = ("box", "sphere", "cylinder", "capsule", "mesh")
_HOMES = {
    "link": ("robot",),
    "joint": ("robot",),
    "inertial": ("link",),
    "collision": ("link",),
    "geometry": ("collision", "visual"),
    "origin": ("joint", "collision", "inertial", "visual"),
    **dict.fromkeys(("axis", "limit", "mimic", "safety_controller"), ("joint",)),
    **dict.fromkeys(_SHAPES, ("geometry",)),
}
"""The elements in which each standard element is read."""
_ATTRIBUTE_HOMES = {
    "scale": "mesh",
    **dict.fromkeys(("xyz", "rpy"), "origin"),
    **dict.fromkeys(("lower", "upper", "velocity", "effort", "acceleration", "jerk"), "limit"),
    **dict.fromkeys(("soft_lower_limit", "soft_upper_limit"), "safety_controller"),
}
_FULL_TURN = 6.28
"""A whole turn in rad, as files round it."""


def stray_elements(root: Element) -> list[str]:
    """Warnings about what stands directly in <robot>, and is neither a link nor a joint."""
    warnings = []
    for tag in dict.fromkeys(part.tag for part in root if part.tag not in ("link", "joint")):
        if tag in _HOMES:
            warnings.append(_misplaced(tag, "robot"))
        elif tag == "include":
            warnings.append("<include> is ignored. Write <xacro:include>.")
        elif near := difflib.get_close_matches(tag.lower(), ("link", "joint"), 1, cutoff=0.75):
            warnings.append(f"<robot> has {tag!r}, which is ignored. Did you mean {near[0]!r}?")
    return warnings


def unread_parts(element: Element) -> list[str]:
    """Warnings about a <link> or a <joint>."""
    warnings = [*misspellings(element, VOCABULARY), *_out_of_place(element)]
    for collision in element.findall("collision"):
        if collision.find("geometry/*") is None:
            warnings.append("a <collision> has no shape in a <geometry>, so it is not checked.")
        for mesh in collision.findall("geometry/mesh"):
            warnings += misspellings(mesh, VOCABULARY)
    if element.get("type") == "continuous":
        warnings += _unused_range(child(element, "limit"), "lower", "upper")
        soft = child(element, "safety_controller")
        warnings += _unused_range(soft, "soft_lower_limit", "soft_upper_limit")
    return list(dict.fromkeys(warnings))


def _out_of_place(element: Element) -> Iterator[str]:
    """Standard elements and attributes, in a standard element that does not take them."""
    for name in element.attrib:
        home = _ATTRIBUTE_HOMES.get(name, element.tag)
        if home != element.tag and (element.tag, name) != ("axis", "xyz"):
            yield f"<{element.tag}> has {name!r}, which is ignored. It belongs in <{home}>."
    for part in element:
        if part.tag == "visual":
            if part.find(".//collision") is not None:
                yield _misplaced("collision", "visual")
        elif element.tag in _HOMES.get(part.tag, ()):
            yield from _out_of_place(part)
        elif part.tag in _HOMES and not _says_nothing(part):
            yield _misplaced(part.tag, element.tag)


def _says_nothing(element: Element) -> bool:
    """Whether it is an <origin> of zeros, which vendors' files have in odd places."""
    digits = "".join(element.attrib.values())
    return element.tag == "origin" and not digits.strip("0.-+ ")


def _misplaced(tag: str, parent: str) -> str:
    return f"<{parent}> has <{tag}>, which is ignored there. It belongs in <{_HOMES[tag][0]}>."


def _unused_range(element: Element | None, *names: str) -> list[str]:
    """A warning if a continuous joint is given less than a full turn."""
    lower = scalar(element, names[0], -math.inf, infinite=True)
    upper = scalar(element, names[1], math.inf, infinite=True)
    if lower == upper or upper - lower >= _FULL_TURN:
        return []
    return [
        f"it is continuous, so its range [{lower:g}, {upper:g}] does not apply. "
        "To apply it, make the joint revolute."
    ]

"""Reading one <link> or <joint>, refusing what other parsers would read as zero."""

import math
from dataclasses import replace
from xml.etree.ElementTree import Element

import numpy as np
import pinocchio as pin

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError
from riem_planner.inputs.values import choice
from riem_planner.inputs.xml_text import attribute, child, floats, needed_child, scalar
from riem_planner.model.description import Joint, Link, Mimic, Shape
from riem_planner.model.stop_limits import KEYS, TAG, Braking

INERTIA_KEYS = ("ixx", "ixy", "ixz", "iyy", "iyz", "izz")
VOCABULARY = {
    "link": "name inertial visual collision",
    "inertial": "origin mass inertia",
    "collision": "name origin geometry",
    "mesh": "filename scale",
    "joint": "name type parent child origin axis limit dynamics mimic safety_controller " + TAG,
    TAG: " ".join(KEYS),
    "limit": "lower upper effort velocity acceleration deceleration jerk",
    "safety_controller": "soft_lower_limit soft_upper_limit k_position k_velocity",
    "dynamics": "damping friction armature",
    "mimic": "joint multiplier offset",
}
"""The attributes and children of each standard element."""
_KINDS = ("revolute", "continuous", "prismatic", "fixed")
_SIZES = {
    "box": (("size", 3),),
    "sphere": (("radius", 1),),
    "cylinder": (("radius", 1), ("length", 1)),
    "capsule": (("radius", 1), ("length", 1)),
}


def read_link(element: Element, warnings: list[str]) -> Link:
    """Read a <link>. Its warnings are added to the list."""
    name = attribute(element, "name")
    for visual in element.findall("visual"):  # a bad number there is a bad file
        _placement(visual)
        read_shapes(visual)
    shapes = tuple(shape for one in element.findall("collision") for shape in read_shapes(one))
    visible = element.find("visual/geometry") is not None
    if (inertial := child(element, "inertial")) is None:
        return Link(name, shapes=shapes, visible=visible)
    (mass,) = floats(needed_child(inertial, "mass"), "value", 1)
    if mass < 0:
        raise PlannerError(f"its mass is negative: {mass:g}.")
    entries = needed_child(inertial, "inertia")
    tensor = inertia_tensor([floats(entries, key, 1)[0] for key in INERTIA_KEYS])
    least, middle, most = np.linalg.eigvalsh(tensor)
    if least + middle < most * (1 - 1e-3):
        warnings.append(
            f"link {name!r} has principal inertias {least:.3g}, {middle:.3g} and {most:.3g}, "
            "which no real body has: the largest exceeds the sum of the others."
        )
    frame = _placement(inertial)
    turned = frame.rotation @ tensor @ frame.rotation.T
    return Link(name, mass, np.array(frame.translation), turned, shapes, visible)


def read_shapes(element: Element) -> list[Shape]:
    """Read the geometry of a <collision> or a <visual>."""
    return [
        Shape(solid.tag, _placement(element), _size(solid), solid.get("filename", "").strip())
        for solid in element.findall("geometry/*")
    ]


def inertia_tensor(entries: list[float]) -> Array:
    """Build the 3 × 3 tensor from the six INERTIA_KEYS, and refuse a negative moment."""
    xx, xy, xz, yy, yz, zz = entries
    tensor = np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])
    least, _, most = np.linalg.eigvalsh(tensor)
    if least < -1e-6 * most - 1e-7:  # rounding leaves thin rods and tiny parts just below zero
        raise PlannerError(
            f"its inertia has the negative principal moment {least:.6g}. Correct "
            + ", ".join(
                f"{key}={entry:g}" for key, entry in zip(INERTIA_KEYS, entries, strict=True)
            )
            + "."
        )
    return tensor


def read_joint(element: Element, warnings: list[str]) -> Joint:
    """Read a <joint>. Its warnings are added to the list."""
    name, kind = attribute(element, "name"), attribute(element, "type")
    if kind in ("floating", "planar"):
        raise PlannerError(
            f"it is {kind}, and only fixed-base robots are supported. Make it fixed, or write it "
            "as prismatic and revolute joints."
        )
    joint = Joint(
        name=name,
        kind=choice(kind, _KINDS, "joint type"),
        parent=attribute(needed_child(element, "parent"), "link"),
        child=attribute(needed_child(element, "child"), "link"),
        placement=_placement(element),
        axis=_triple(child(element, "axis"), "xyz", (1.0, 0.0, 0.0)),
    )
    for tag in ("limit", "safety_controller", "calibration", "dynamics"):
        _check_numbers(child(element, tag))
    if kind == "fixed":
        return joint
    if (axis := child(element, "axis")) is not None:
        attribute(axis, "xyz")
    length = math.hypot(*joint.axis)
    if length < 1e-9:
        raise PlannerError('its axis is zero. Give a direction, such as <axis xyz="0 0 1"/>.')
    if abs(length - 1) > 1e-3:
        warnings.append(f"joint {name!r} has an axis of length {length:.4g}; it is taken as 1.")
    dynamics = child(element, "dynamics")
    joint = replace(
        joint,
        axis=joint.axis / length,
        damping=_size_of(dynamics, "damping"),
        friction=_size_of(dynamics, "friction"),
        armature=_size_of(dynamics, "armature"),
        mimic=_mimic(child(element, "mimic")),
    )
    return _with_limits(joint, element)


def _with_limits(joint: Joint, element: Element) -> Joint:
    if joint.kind == "continuous" and child(element, "limit") is None:
        return joint
    limit = needed_child(element, "limit")
    for needed in ("effort", "velocity"):
        attribute(limit, needed)
    velocity, acceleration, deceleration, jerk, effort = (
        _rate_limit(limit, name)
        for name in ("velocity", "acceleration", "deceleration", "jerk", "effort")
    )
    acceleration = min(acceleration, deceleration)
    joint = replace(joint, velocity=velocity, acceleration=acceleration, jerk=jerk, effort=effort)
    if joint.kind == "continuous":
        return joint
    lower, upper = (_bound(limit, name, 0.0) for name in ("lower", "upper"))
    if lower > upper or lower == math.inf or upper == -math.inf:
        raise PlannerError(f"its lower limit {lower:g} is not below its upper limit {upper:g}.")
    if (braking := child(element, TAG)) is not None:
        joint = replace(joint, brakings=(Braking(*(floats(braking, k, 1)[0] for k in KEYS)),))
    safety = child(element, "safety_controller")
    soft_lower = _bound(safety, "soft_lower_limit", -math.inf)
    soft_upper = _bound(safety, "soft_upper_limit", math.inf)
    if soft_lower == soft_upper == 0:  # what exporters write when there are none
        return replace(joint, lower=lower, upper=upper)
    if max(lower, soft_lower) > min(upper, soft_upper):
        raise PlannerError(
            f"its soft limits [{soft_lower:g}, {soft_upper:g}] leave nothing of its range "
            f"[{lower:g}, {upper:g}]."
        )
    joint = replace(joint, soft_gain=scalar(safety, "k_position", 0.0, infinite=True))
    return replace(joint, lower=lower, upper=upper, soft_lower=soft_lower, soft_upper=soft_upper)


def _bound(element: Element | None, name: str, default: float) -> float:
    """A position limit. Files write 1e16 and the like for none."""
    value = scalar(element, name, default, infinite=True)
    return math.copysign(math.inf, value) if abs(value) >= 1e15 else value


def _rate_limit(limit: Element, name: str) -> float:
    """Infinite if there is none, for which exporters write 0, and those from SDFormat −1."""
    if scalar(limit, name, 0.0, infinite=True) in (0, -1):
        return math.inf
    return _size_of(limit, name, infinite=True)


def _size_of(element: Element | None, name: str, *, infinite: bool = False) -> float:
    value = scalar(element, name, 0.0, infinite=infinite)
    if value < 0:
        raise PlannerError(f"its {name} is negative: {value:g}. Give its size, or 0 for none.")
    return value


def _check_numbers(element: Element | None) -> None:
    standard = "lower upper effort velocity k_position k_velocity rising falling damping friction"
    for name in standard.split():
        scalar(element, name, 0.0, infinite=True)


def _mimic(element: Element | None) -> Mimic | None:
    if element is None:
        return None
    multiplier, offset = scalar(element, "multiplier", 1.0), scalar(element, "offset", 0.0)
    return Mimic(attribute(element, "joint"), multiplier, offset)


def _triple(element: Element | None, name: str, default: tuple[float, ...]) -> Array:
    if element is None or name not in element.attrib:
        return np.array(default)
    return np.array(floats(element, name, 3))


def _placement(element: Element) -> pin.SE3:
    origin = child(element, "origin")
    for name in () if origin is None else origin.attrib:
        if "{" not in name:  # a namespace marks an extension
            choice(name, ("xyz", "rpy"), "<origin> attribute")
    rotation = pin.rpy.rpyToMatrix(_triple(origin, "rpy", (0.0, 0.0, 0.0)))
    return pin.SE3(rotation, _triple(origin, "xyz", (0.0, 0.0, 0.0)))


def _size(solid: Element) -> tuple[float, ...]:
    if solid.tag == "mesh":
        return tuple(_triple(solid, "scale", (1.0, 1.0, 1.0)).tolist())
    attributes = _SIZES.get(solid.tag, ())
    return tuple(value for name, count in attributes for value in floats(solid, name, count))

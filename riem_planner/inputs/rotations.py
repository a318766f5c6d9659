"""Reading an orientation, from a quaternion or from roll, pitch and yaw."""

import math
from collections.abc import Mapping

import numpy as np
import pinocchio as pin

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError
from riem_planner.inputs.fields import ANGLE_FORM
from riem_planner.inputs.values import components, coordinate, quote, record, sequence

_QUATERNION_SLACK = 0.02
"""How far a quaternion's length may be from 1. It allows for components typed to two decimals."""
_ANGLES = ("roll", "pitch", "yaw")
_MOST_RADIANS = 2 * math.pi + 0.01
"""A larger number with no unit was almost surely meant in degrees."""

RPY_FORM = {
    "type": ["array", "object"],
    "items": ANGLE_FORM,
    "minItems": 3,
    "maxItems": 3,
    "properties": dict.fromkeys(_ANGLES, ANGLE_FORM),
    "required": list(_ANGLES),
    "additionalProperties": False,
}


def read_quaternion(value: object, what: str) -> Array:
    """Read a unit quaternion x, y, z, w, and give its 3 × 3 rotation matrix."""
    quaternion = components(value, f"{what} (a quaternion x, y, z, w)", "xyzw")
    length = math.hypot(*quaternion.tolist())
    if abs(length - 1) > _QUATERNION_SLACK:
        raise PlannerError(
            f"{what} must be a unit quaternion x, y, z, w, and has the length {length:.4g}. "
            "Correct it, or leave it out."
        )
    return np.asarray(pin.Quaternion(quaternion / length).matrix())


def read_rpy(value: object, what: str, degrees: bool = False) -> Array:
    """Read turns about the fixed x, y and z axes, as in a URDF, and give their 3 × 3 matrix.

    With `degrees`, an angle that states no unit is in degrees.
    """
    if isinstance(value, Mapping):
        given = record(value, what, _ANGLES)
        value = [given[name] for name in _ANGLES]
    if len(items := sequence(value, what)) != len(_ANGLES):
        raise PlannerError(f"{what} needs 3 angles (roll, pitch, yaw), and has {len(items)}.")
    return np.array(pin.rpy.rpyToMatrix(*(_angle(item, what, degrees) for item in items)))


def _angle(value: object, what: str, degrees: bool) -> float:
    angle = coordinate(value, what, angular=True, degrees=degrees)
    taken_as_radians = angle != coordinate(value, what, angular=True, degrees=True)
    if taken_as_radians and abs(angle) > _MOST_RADIANS:
        raise PlannerError(
            f"{what} has {quote(value)}, which in radians is more than a whole turn. For degrees, "
            f"write '{angle:g} deg'."
        )
    return angle


def either(orientation: Array | None, rpy: Array | None) -> Array | None:
    """Give the rotation that a pose states in one of the two ways, or None if in neither."""
    if orientation is not None and rpy is not None:
        raise PlannerError("'orientation' and 'rpy' both give its orientation. Keep one.")
    return rpy if orientation is None else orientation

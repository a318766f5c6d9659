"""Field types for costs, constraints and goals: angles, frames and one value for each joint.

A term annotates its fields with these and with those of inputs/fields.py. Each is read in the
context of a `JointReader`, which has the robot, the request's `units` and its warnings.
"""

import math
from collections.abc import Mapping
from functools import partial
from typing import Annotated

import numpy as np
import pinocchio as pin

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError
from riem_planner.inputs.fields import ANGLE_FORM, number_form, vector_form
from riem_planner.inputs.rotations import RPY_FORM, read_quaternion, read_rpy
from riem_planner.inputs.schema import JsonSchema, Read, ReadInContext, Unit
from riem_planner.inputs.values import coordinate, numbers, quote, record, sequence
from riem_planner.model.joint_values import FREE, JointReader

_NAME_FORM = {"type": "string"}
_FREE_FORM = {"const": FREE}


def _per_joint(form: JsonSchema) -> JsonSchema:
    """Write the JSON Schema of one value for each joint, in a list or by name."""
    return {"type": ["array", "object"], "items": form, "additionalProperties": form}


def _angle(reader: JointReader, value: object, what: str) -> float:
    return coordinate(value, what, angular=True, degrees=reader.degrees)


def read_cone_angle(reader: JointReader, value: object, what: str) -> float:
    """Read an angle above 0 and below half a turn. One that looks like degrees gets a warning."""
    angle = _angle(reader, value, what)
    if not 0 < angle < math.pi:
        raise PlannerError(
            f"{what} must be above 0 and below 180 deg, and {quote(value)} is "
            f"{math.degrees(angle):.4g} deg. Give an angle such as '3 deg' or '0.05 rad'."
        )
    states_no_unit = angle != coordinate(value, what, angular=True, degrees=True)
    if angle.is_integer() and states_no_unit and "rad" not in str(value).lower():
        reader.warnings.append(
            f"{what} is {angle:g} rad, which is {math.degrees(angle):.0f}°. If degrees were meant, "
            f"write '{angle:g} deg'."
        )
    return angle


def _rpy(reader: JointReader, value: object, what: str) -> Array:
    return read_rpy(value, what, reader.degrees)


def _moving_frame(reader: JointReader, name: str, _what: str) -> str:
    robot = reader.robot
    if robot.model.frames[robot.frame_id(name)].parentJoint == 0:
        raise PlannerError(f"no planned joint moves the frame {name!r}. Name one on the arm.")
    return name


def _fixed_frame(reader: JointReader, name: str, what: str) -> pin.SE3:
    robot = reader.robot
    frame = robot.model.frames[robot.frame_id(name)]
    if frame.parentJoint != 0:
        raise PlannerError(
            f"{what} names {name!r}, which moves with the arm. "
            f"Name a fixed frame, such as {robot.description.root!r}."
        )
    return frame.placement.copy()


def read_free_vector(value: object, what: str, free: float) -> Array:
    """Read x, y and z, of which any may be the word `free`. That gives the number `free`."""
    if isinstance(value, Mapping):
        given = record(value, what, tuple("xyz"))
        value = [given[axis] for axis in "xyz"]
    items = sequence(value, what)
    open_sides = [isinstance(item, str) and item == FREE for item in items]
    known = [0.0 if is_open else item for item, is_open in zip(items, open_sides, strict=True)]
    return np.where(open_sides, free, numbers(known, what, 3))


_FREE_NUMBER = {"anyOf": [number_form(), _FREE_FORM]}
FREE_VECTOR_FORM = vector_form("xyz") | {
    "items": _FREE_NUMBER,
    "properties": dict.fromkeys("xyz", _FREE_NUMBER),
}
_FREE_VALUES = _per_joint({"anyOf": [ANGLE_FORM, _FREE_FORM]})
POSITIONS = ReadInContext(JointReader.positions, {"anyOf": [_per_joint(ANGLE_FORM), _NAME_FORM]})
"""Joint positions: a list, every joint by name, or an SRDF state's name."""
FREE_POSITIONS_FORM = {"anyOf": [_FREE_VALUES, _NAME_FORM]}
RATES = ReadInContext(JointReader.rates, _per_joint(ANGLE_FORM))
"""Joint velocities or accelerations: a list, or by name with 0 for the other joints."""
FREE_RATES = ReadInContext(
    partial(JointReader.rates, free=True), {"anyOf": [_FREE_VALUES, _FREE_FORM]}
)
"""The same, where the word `free` gives NaN, for all joints or for some."""
WEIGHTS = ReadInContext(
    JointReader.weights, {"anyOf": [number_form(minimum=0), _per_joint(number_form(minimum=0))]}
)

ConeAngle = Annotated[float, ReadInContext(read_cone_angle, ANGLE_FORM), Unit("rad")]
"""An angle by which a direction may stray: above 0, and below half a turn.

It follows the request's `units`, unless it states its own, as "3 deg" does.
"""
MovingFrame = Annotated[str, ReadInContext(_moving_frame, _NAME_FORM)]
"""The name of a link or a joint that some planned joint moves."""
FixedFrame = Annotated[pin.SE3, ReadInContext(_fixed_frame, _NAME_FORM)]
"""The name of a link or a joint that stands still. It is read as its pose in the root frame."""
Quaternion = Annotated[Array, Read(read_quaternion, vector_form("xyzw"))]
"""A unit quaternion x, y, z, w. It is read as a 3 × 3 rotation matrix."""
RollPitchYaw = Annotated[Array, ReadInContext(_rpy, RPY_FORM), Unit("rad")]
"""Three angles, as in a URDF. They are read as a 3 × 3 rotation matrix."""
JointPositions = Annotated[Array, POSITIONS, Unit("rad or m")]
"""One position for each planned joint."""
JointWeights = Annotated[Array, WEIGHTS]
"""One number for all joints, or one each. It is read as an array with one for each joint."""

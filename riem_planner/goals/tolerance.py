"""A pose's `tolerance`, which makes a region of it, and the formulas of tilt and spin."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, NamedTuple

import numpy as np
import pinocchio as pin

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError
from riem_planner.inputs.fields import ANGLE_FORM, number_form
from riem_planner.inputs.schema import Read, ReadInContext, Unit
from riem_planner.inputs.values import coordinate, quote
from riem_planner.model.fields import FREE_VECTOR_FORM, read_cone_angle, read_free_vector
from riem_planner.model.joint_values import FREE, JointReader

_TINY = 1e-12
"""Keeps the formulas finite at a half turn."""
_NARROW_TILT, _TINY_TILT = 0.03, 1e-4


def _half_widths(value: object, what: str) -> Array:
    several = isinstance(value, (Mapping, list, tuple)) or np.ndim(value)  # type: ignore[arg-type]
    widths = read_free_vector(value if several else [value] * 3, what, np.inf)
    if (widths < 0).any():
        raise PlannerError(f"{what} is a half width, which is 0 or more, not {quote(value)}.")
    return widths


class StatedZero(float):
    """An angle of 0 that the request wrote out, unlike the 0 of one that it left out."""


def _angle(reader: JointReader, value: object, what: str) -> float:
    if isinstance(value, str) and value == FREE:
        return math.inf
    angle = coordinate(value, what, angular=True, degrees=reader.degrees)
    if math.isclose(angle, math.pi):
        return math.inf
    return read_cone_angle(reader, value, what) if angle else StatedZero()


_WIDTHS = Read(_half_widths, {"anyOf": [number_form(minimum=0), {"const": FREE}, FREE_VECTOR_FORM]})
_ANGLE = ReadInContext(_angle, {"anyOf": [ANGLE_FORM, {"const": FREE}]})


@dataclass(frozen=True, eq=False)
class PoseTolerance:
    """How far a frame may end from a pose. What is left out is met exactly."""

    position: Annotated[Array, _WIDTHS, Unit("m")] = field(default_factory=lambda: np.zeros(3))
    """The largest offset either way: one number, or one for each of the pose's axes. Any may be
    `free`."""
    tilt: Annotated[float, _ANGLE, Unit("rad")] = 0.0
    """The angle between the frame's z axis and the pose's, or `free`."""
    spin: Annotated[float, _ANGLE, Unit("rad")] = 0.0
    """The remaining turn about z, either way, or `free`."""

    @property
    def values(self) -> Array:
        """[5]: the three half widths, the tilt and the spin. 0 is exact, and infinity free."""
        return np.array([*self.position, self.tilt, self.spin])


class Condition(NamedTuple):
    """One entry of a pose's bound.

    Attributes:
        subject: its name among the sensitivities, or "" if it has none.
        value: the user's number behind it: a target if it is an equation, and else a tolerance.
    """

    formula: Any
    least: float
    most: float
    subject: str = ""
    value: float = 0.0


def turn_conditions(turn: Any, tilt: float, spin: float) -> Iterator[Condition]:
    """The conditions on a frame's axes [3, 3], which are given along those of the pose.

    With that turn as a quaternion, 1 + Rzz is 2 (w² + z²), 1 + the trace is 4 w², and Ryx − Rxy is
    4 z w. Each range is scaled so that at its end the formula changes as fast as the angle. The
    conditions with no subject rule out a half turn, at which the others vanish too.
    """
    upright, level = 1 + _TINY + turn[2, 2], turn[0, 0] + turn[1, 1]
    if tilt < np.inf:
        yield from _tilt_conditions(turn[:, 2], upright, tilt)
    if spin < np.inf:
        chord = (turn[1, 0] - turn[0, 1]) * (0.5 * upright * (upright + level)) ** -0.5
        most = 2 * np.tan(spin / 2)
        yield Condition(chord / np.cos(spin / 2), -most, most, "spin" if spin else "about_z", spin)
        yield Condition(level / upright, np.cos((spin + np.pi) / 2), np.inf)


def _tilt_conditions(axis: Any, upright: Any, tilt: float) -> Iterator[Condition]:
    """The conditions that keep an axis within a cone about z.

    Newton's steps crawl in a narrow cone, whose formula has no slope in its middle. The flat sides
    of a square round the cone guide them. A tiny cone is too curved even so, and gives way to the
    square inside it.
    """
    chord, stretch = 2 * np.sin(tilt / 2), (0.5 * upright) ** -0.5
    sides = {"about_x": -axis[1] * stretch, "about_y": axis[0] * stretch}
    not_reversed = Condition(axis[2], 0.0, np.inf)

    def square(tighter: float) -> list[Condition]:
        return [Condition(side * tighter, -chord, chord, "tilt", tilt) for side in sides.values()]

    if tilt == 0:
        yield from (Condition(side, 0.0, 0.0, name) for name, side in sides.items())
        yield not_reversed
    elif tilt < _TINY_TILT:
        yield from square(np.sqrt(2))
        yield not_reversed
    else:
        # Far outside the cone this grows like the angle. Its square would dwarf all other misses.
        distance = (axis[0] ** 2 + axis[1] ** 2 + (1 - axis[2]) ** 2 + chord**2) ** 0.5
        scale = np.sqrt(2) * chord / np.sin(tilt)
        yield Condition(distance * scale, -np.inf, np.sqrt(2) * chord * scale, "tilt", tilt)
        if tilt < _NARROW_TILT:
            yield from square(1.0)


def tilt_and_spin(turn: Array) -> tuple[float, float]:
    """Measure the two angles of a rotation matrix, by its quaternion."""
    x, y, z, w = abs(pin.Quaternion(turn).coeffs())
    return 2 * math.atan2(math.hypot(x, y), math.hypot(z, w)), 2 * math.atan2(z, w)

"""A goal that is given as the pose of a frame."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import InitVar, dataclass, replace
from functools import cached_property
from typing import Annotated

import numpy as np
import pinocchio as pin

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError
from riem_planner.goals.goal import TOLERANCE, Goal, Price
from riem_planner.goals.tolerance import (
    Condition,
    PoseTolerance,
    StatedZero,
    tilt_and_spin,
    turn_conditions,
)
from riem_planner.inputs.fields import Position, nested
from riem_planner.inputs.rotations import either
from riem_planner.inputs.schema import NotAKey
from riem_planner.model.fields import FixedFrame, MovingFrame, Quaternion, RollPitchYaw
from riem_planner.model.robot import Robot
from riem_planner.signals.bound import Bound
from riem_planner.signals.state import State, cross

ROUNDING = (1e-4, 1e-3)
"""In m and rad: by how much a pose may be missed, if no posture meets it exactly."""
_TINY = 1e-12
"""Keeps the formula finite at a half turn from the orientation."""
_EXACT = PoseTolerance()


@dataclass(frozen=True, eq=False)
class PoseGoal(Goal):
    """A frame is at a position, and has an orientation if one is given.

    Once it is built, `position` and `rotation` are in the root frame. `tolerance` then says what
    is exact (0) and what is free (infinite); with no `rotation`, tilt and spin are free.

    A turn by θ from the orientation is measured as 2 sin(θ/2) times its axis, which is smooth and
    grows with θ. With the frame's axes e and the target's t, ½ Σ t × e is sin θ times the axis,
    and 1 + Σ t · e is 4 cos²(θ/2).
    """

    frame: MovingFrame
    """A frame of the arm."""
    position: Position
    """Where the frame's origin has to be."""
    rotation: Annotated[Array | None, NotAKey()] = None
    orientation: InitVar[Quaternion | None] = None
    """A unit quaternion x, y, z, w. Without it or `rpy`, the planner chooses the orientation."""
    rpy: InitVar[RollPitchYaw | None] = None
    """Roll, pitch and yaw as in a URDF, in place of `orientation`."""
    relative_to: InitVar[FixedFrame | None] = None
    """The fixed frame that the pose is given in. Without it, the root link."""
    tolerance: Annotated[PoseTolerance, nested(PoseTolerance)] = _EXACT
    """Widens the pose to a region, in which the planner chooses."""
    box_axes: Annotated[Array | None, NotAKey()] = None

    name = "pose"

    def __post_init__(
        self, orientation: Array | None, rpy: Array | None, relative_to: pin.SE3 | None
    ) -> None:
        """Turn a request's keys into `position` and `rotation` (3 × 3), both in the root frame."""
        if (rotation := either(orientation, rpy)) is None:
            rotation = self.rotation
        if relative_to is not None:
            object.__setattr__(self, "position", relative_to.act(self.position))
            object.__setattr__(self, "box_axes", relative_to.rotation.copy())
            rotation = None if rotation is None else relative_to.rotation @ rotation
        object.__setattr__(self, "rotation", rotation)
        if rotation is None:
            object.__setattr__(self, "tolerance", _without_orientation(self.tolerance))
        if np.isinf(self.tolerance.values).all():
            raise PlannerError("its tolerance leaves everything free. Write the goal as `free`.")

    @property
    def axes(self) -> Array:
        """[3, 3]: the columns are the directions along which the position's tolerance counts."""
        known = (axes for axes in (self.rotation, self.box_axes) if axes is not None)
        return next(known, np.eye(3))

    @cached_property
    def is_exact(self) -> bool:
        """Whether the position, and the orientation if there is one, have no tolerance."""
        return not self.tolerance.values[: 3 if self.rotation is None else 5].any()

    @cached_property
    def without_tolerance(self) -> Goal | None:  # type: ignore[override]
        values = self.tolerance.values
        if not values[np.isfinite(values)].any():
            return None
        none = np.where(np.isinf(values), np.inf, 0.0)
        return replace(self, tolerance=PoseTolerance(none[:3], *none[3:]))

    def bound(self, state: State) -> Bound:
        formulas, least, most, *_ = zip(*self._conditions(state), strict=True)
        return Bound(list(formulas), least, most)

    def miss(self, robot: Robot, position: Array) -> str | None:
        return self._miss(robot, position, TOLERANCE, TOLERANCE)

    def rounding(self) -> Array | None:
        if not self.is_exact:
            return None
        return np.repeat(ROUNDING[: 1 if self.rotation is None else 2], 3)

    def miss_beyond_rounding(self, robot: Robot, position: Array) -> str | None:
        if not self.is_exact:
            return self.miss(robot, position)
        return self._miss(robot, position, *ROUNDING)

    def shortfall(self, robot: Robot, position: Array) -> tuple[str, str]:
        distance, angle = self._gaps(robot, position)
        gap = f"{self.frame!r} came no closer than {1e3 * distance:.4g} mm"
        if self.rotation is not None:
            gap += f" and {np.degrees(angle):.4g}°"
        if not self.is_exact:
            return f"{gap} to the region", "Move the pose closer, or widen its tolerance."
        if self.rotation is None:
            return gap, "Move the pose closer."
        return gap, "Move the pose closer, or leave out its orientation."

    def prices(self, state: State, slopes: Array) -> Iterator[Price]:
        savings: defaultdict[tuple[str, float], float] = defaultdict(float)
        for condition, slope in zip(self._conditions(state), slopes, strict=True):
            if condition.least == condition.most:
                yield self.name, condition.subject, condition.value, slope
            elif condition.subject:  # several conditions may share a tolerance
                savings[condition.subject, condition.value] += abs(slope)
        for (subject, value), saving in savings.items():
            yield "tolerance", subject, value, -saving

    def distance(self, other: Goal) -> float:
        if not isinstance(other, PoseGoal) or other.frame != self.frame:
            return np.inf
        if not (self.is_exact and other.is_exact):
            return np.inf  # two regions may be met in different places
        shift = float(abs(self.position - other.position).max())
        if self.rotation is None or other.rotation is None:
            return shift if self.rotation is other.rotation else np.inf
        return max(shift, float(abs(self.rotation - other.rotation).max()))

    def _conditions(self, state: State) -> Iterator[Condition]:
        frame, (widths, tilt, spin) = state.frame(self.frame), vars(self.tolerance).values()
        shift = frame.position - self.position
        if not widths.any():
            for entry, axis, value in zip(shift, "xyz", self.position, strict=True):
                yield Condition(entry, 0.0, 0.0, axis, value)
        else:
            for entry, axis, width in zip(shift @ self.axes, "xyz", widths, strict=True):
                if width < np.inf:
                    yield Condition(entry, -width, width, axis if width else f"along_{axis}", width)
        if self.rotation is None:
            return
        if tilt or spin:
            yield from turn_conditions(self.rotation.T @ frame.rotation, tilt, spin)
            return
        actual, wanted = frame.rotation.T, self.rotation.T
        sine = sum(map(cross, wanted, actual))
        turn = sine * ((actual * wanted).sum() + (1 + _TINY)) ** -0.5
        for entry, axis in zip(turn, "xyz", strict=True):
            yield Condition(entry, 0.0, 0.0, f"r{axis}")

    def _miss(self, robot: Robot, position: Array, metres: float, radians: float) -> str | None:
        distance, angle = self._gaps(robot, position)
        if not distance <= metres:
            return f"{1e3 * distance:.4g} mm"
        return None if angle <= radians else f"{np.degrees(angle):.4g}°"

    def _gaps(self, robot: Robot, position: Array) -> tuple[float, float]:
        """The distance and the angle from the pose or its region, by Pinocchio."""
        actual, tolerance = robot.frame_pose(position, self.frame), self.tolerance
        beyond = abs((actual.translation - self.position) @ self.axes) - tolerance.position
        distance = float(np.linalg.norm(np.maximum(beyond, 0.0)))
        if self.rotation is None:
            return distance, 0.0
        angles = np.subtract(tilt_and_spin(self.rotation.T @ actual.rotation), tolerance.values[3:])
        return distance, min(float(np.linalg.norm(np.maximum(angles, 0.0))), np.pi)


def _without_orientation(tolerance: PoseTolerance) -> PoseTolerance:
    angles = (tolerance.tilt, tolerance.spin)
    if any(0 < angle < np.inf or isinstance(angle, StatedZero) for angle in angles):
        raise PlannerError(
            "a tolerance on tilt or spin needs an orientation to be measured from. Give "
            "'orientation' or 'rpy'."
        )
    return PoseTolerance(tolerance.position, np.inf, np.inf)

"""A goal that is given as the pose of a frame."""

from collections.abc import Iterator
from dataclasses import InitVar, dataclass
from typing import Annotated

import numpy as np
import pinocchio as pin

from riem_planner.arrays import Array
from riem_planner.goals.goal import TOLERANCE, Goal
from riem_planner.inputs.fields import Position
from riem_planner.inputs.rotations import either
from riem_planner.inputs.schema import NotAKey
from riem_planner.model.fields import FixedFrame, MovingFrame, Quaternion, RollPitchYaw
from riem_planner.model.robot import Robot
from riem_planner.signals.bound import Bound
from riem_planner.signals.state import State, cross

ROUNDING = (1e-4, 1e-3)
"""In m and rad: by how much a pose may be missed, if no posture meets it exactly."""
_AXES = ("x", "y", "z", "rx", "ry", "rz")
_TINY = 1e-12
"""Keeps the formula finite at a half turn from the orientation."""


@dataclass(frozen=True, eq=False)
class PoseGoal(Goal):
    """A frame is at a position, and has an orientation if one is given.

    A turn by θ from the orientation is measured as 2 sin(θ/2) times its axis, which is smooth and
    grows with θ. With the frame's axes e and the target's t, ½ Σ t × e is sin θ times the axis,
    and 1 + Σ t · e is 4 cos²(θ/2).
    """

    frame: MovingFrame
    """A link or a joint of the arm."""
    position: Position
    """Where the frame's origin has to be."""
    rotation: Annotated[Array | None, NotAKey()] = None
    orientation: InitVar[Quaternion | None] = None
    """A unit quaternion x, y, z, w. Without it or `rpy`, the planner chooses the orientation."""
    rpy: InitVar[RollPitchYaw | None] = None
    """Roll, pitch and yaw as in a URDF, in place of `orientation`."""
    relative_to: InitVar[FixedFrame | None] = None
    """The frame that the pose is given in, which may not move. Without it, the root link."""

    name = "pose"

    def __post_init__(
        self, orientation: Array | None, rpy: Array | None, relative_to: pin.SE3 | None
    ) -> None:
        """Turn a request's keys into `position` and `rotation` (3 × 3), both in the root frame."""
        if (rotation := either(orientation, rpy)) is None:
            rotation = self.rotation
        if relative_to is not None:
            object.__setattr__(self, "position", relative_to.act(self.position))
            rotation = None if rotation is None else relative_to.rotation @ rotation
        object.__setattr__(self, "rotation", rotation)

    def bound(self, state: State) -> Bound:
        frame = state.frame(self.frame)
        shift = frame.position - self.position
        if self.rotation is None:
            return Bound(shift, 0.0, 0.0)
        actual, wanted = frame.rotation.T, self.rotation.T
        sine = sum(map(cross, wanted, actual))
        turn = sine * ((actual * wanted).sum() + (1 + _TINY)) ** -0.5
        return Bound([*shift, *turn], 0.0, 0.0)

    def miss(self, robot: Robot, position: Array) -> str | None:
        return self._miss(robot, position, TOLERANCE, TOLERANCE)

    def rounding(self) -> Array:
        return np.repeat(ROUNDING[: 1 if self.rotation is None else 2], 3)

    def miss_beyond_rounding(self, robot: Robot, position: Array) -> str | None:
        return self._miss(robot, position, *ROUNDING)

    def shortfall(self, robot: Robot, position: Array) -> tuple[str, str]:
        distance, angle = self._gaps(robot, position)
        gap = f"{self.frame!r} came no closer than {1e3 * distance:.4g} mm"
        if self.rotation is None:
            return gap, "Move the pose closer."
        advice = "Move the pose closer, or leave out its orientation."
        return f"{gap} and {np.degrees(angle):.4g}°", advice

    def parameters(self) -> Iterator[tuple[str, float]]:
        turns = () if self.rotation is None else (0.0, 0.0, 0.0)
        return zip(_AXES, (*self.position, *turns), strict=False)

    def distance(self, other: Goal) -> float:
        if not isinstance(other, PoseGoal) or other.frame != self.frame:
            return np.inf
        shift = float(abs(self.position - other.position).max())
        if self.rotation is None or other.rotation is None:
            return shift if self.rotation is other.rotation else np.inf
        return max(shift, float(abs(self.rotation - other.rotation).max()))

    def _miss(self, robot: Robot, position: Array, metres: float, radians: float) -> str | None:
        distance, angle = self._gaps(robot, position)
        if not distance <= metres:
            return f"{1e3 * distance:.4g} mm"
        return None if angle <= radians else f"{np.degrees(angle):.4g}°"

    def _gaps(self, robot: Robot, position: Array) -> tuple[float, float]:
        """The distance and the angle from the pose, by Pinocchio."""
        actual = robot.frame_pose(position, self.frame)
        distance = float(np.linalg.norm(actual.translation - self.position))
        if self.rotation is None:
            return distance, 0.0
        return distance, float(np.linalg.norm(pin.log3(actual.rotation @ self.rotation.T)))

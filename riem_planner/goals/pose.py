"""A goal that is given as the pose of a frame."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pinocchio as pin

from riem_planner.arrays import Array
from riem_planner.goals.goal import TOLERANCE, Goal
from riem_planner.model.robot import Robot
from riem_planner.signals.bound import Bound
from riem_planner.signals.state import State, cross

_AXES = ("x", "y", "z", "rx", "ry", "rz")
_TINY = 1e-12
"""Keeps the formula finite at a half turn from the orientation."""


@dataclass(frozen=True, eq=False)
class PoseGoal(Goal):
    """A frame is at a position, and if `rotation` is given has that orientation, in the root frame.

    A turn by θ from the orientation is measured as 2 sin(θ/2) times its axis, which is smooth and
    grows with θ. With the frame's axes e and the target's t, ½ Σ t × e is sin θ times the axis,
    and 1 + Σ t · e is 4 cos²(θ/2).
    """

    frame: str
    position: Array
    rotation: Array | None = None

    name = "pose"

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
        actual = robot.frame_pose(position, self.frame)
        if (distance := np.linalg.norm(actual.translation - self.position)) > TOLERANCE:
            return f"{1e3 * distance:.4g} mm"
        if self.rotation is None:
            return None
        angle = np.linalg.norm(pin.log3(actual.rotation @ self.rotation.T))
        return f"{np.degrees(angle):.4g}°" if angle > TOLERANCE else None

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

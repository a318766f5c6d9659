"""The limits on each joint's position and torque, and on their rates."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from riem_planner.arrays import Array
from riem_planner.constraints.constraint import Excess, Limit
from riem_planner.inputs.values import frozen
from riem_planner.model.limits import Limits
from riem_planner.model.robot import Robot
from riem_planner.model.units import amount, limit_name
from riem_planner.signals.enclosures import Enclosures


class Kind(NamedTuple):
    """What one kind of joint limit bounds.

    Attributes:
        of_torque: whether that is a derivative of the torque, or else of the position.
        derivative: which one, by time.
        margin: the fraction of the limit that the solver leaves for what happens between its
            nodes. A derivative of the position needs none, since it is bounded exactly.
    """

    of_torque: bool
    derivative: int
    margin: float = 0.0


KINDS = {
    "position": Kind(False, 0),
    "velocity": Kind(False, 1),
    "acceleration": Kind(False, 2),
    "jerk": Kind(False, 3),
    "effort": Kind(True, 0, 2e-4),
    "effort_rate": Kind(True, 1, 1e-3),
}
_ONE = np.ones(1)


@dataclass(frozen=True, eq=False)
class JointLimit(Limit):
    """least ≤ x ≤ most for each joint, where x is one of KINDS. Infinite means no limit.

    Only a range of positions may be lopsided. For the other kinds, `least` is minus `most`.

    Coulomb friction may oppose the motor either way, so all of it is taken off an effort limit.
    """

    kind: str
    least: Array
    most: Array

    @property
    def name(self) -> str:
        return self.kind

    @property
    def family(self) -> Hashable:
        return self.kind

    def usable(self, robot: Robot) -> tuple[Array, Array]:
        """The range that the solver may use."""
        share, friction = 1 - KINDS[self.kind].margin, self._friction(robot)
        return self.least * share + friction, self.most * share - friction

    def measure(self, motion: Enclosures) -> Excess:
        of_torque, derivative, _ = KINDS[self.kind]
        points, spread = (motion.of_torque if of_torque else motion.of_joints)(derivative)
        if self.kind == "position":
            profile = np.maximum(points - self.most, self.least - points)
            return Excess(profile.max(axis=0), _ONE, profile)
        sizes = abs(points)
        peaks = sizes.max(axis=0) + spread if of_torque else sizes.max(axis=0)
        return Excess(peaks - (self.most - self._friction(motion.robot)), self.most, sizes)

    def describe(self, robot: Robot, entry: int) -> str:
        return limit_name(self.kind, robot, entry)

    def amount(self, value: float, robot: Robot, entry: int) -> str:
        return amount(value, self.kind, robot, entry)

    def _friction(self, robot: Robot) -> Array | float:
        return robot.friction if self.kind == "effort" else 0.0


def joint_limit(limits: Limits, kind: str) -> JointLimit:
    """One kind of a robot's limits."""
    if kind == "position":
        return JointLimit(kind, limits.lower, limits.upper)
    return JointLimit(kind, -getattr(limits, kind), getattr(limits, kind))


@lru_cache(maxsize=16)
def joint_limits(limits: Limits) -> tuple[JointLimit, ...]:
    """The range, and each other kind of limit that some joint has."""
    given = (kind for kind in KINDS if kind == "position" or getattr(limits, kind).min() < np.inf)
    return tuple(joint_limit(limits, kind) for kind in given)


@lru_cache(maxsize=16)
def usable_limits(limits: Limits, robot: Robot) -> Limits:
    """What the solver may use of a robot's limits. Its arrays are shared, and read-only."""
    position, *others = (joint_limit(limits, kind).usable(robot) for kind in KINDS)
    return Limits(*map(frozen, (*position, *(most for _, most in others))))

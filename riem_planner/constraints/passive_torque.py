"""The torque that a motion would need at the joints that have no motor."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

import numpy as np

from riem_planner.arrays import Array
from riem_planner.constraints.constraint import Excess, Limit
from riem_planner.model.robot import Robot
from riem_planner.model.units import amount
from riem_planner.signals.enclosures import Enclosures

SHARE = 5e-4
"""A passive joint's torque counts as none up to this share of the torques that are at work."""
_NEGLIGIBLE = 1e-6
"""So does one that would accelerate the joint by less than this, in rad/s² or m/s²."""
_SAMPLES = 64


@dataclass(frozen=True, eq=False)
class PassiveTorque(Limit):
    """No joint without a motor needs more torque than a spline's error accounts for.

    Attributes:
        most: [joint]: that torque, in N·m or N. It is infinite for a joint with a motor.
    """

    most: Array

    name = "passive_torque"

    @classmethod
    def along(cls, motions: Iterable[Enclosures]) -> "PassiveTorque":
        """The limit for a motion, given as its stretches with one load each."""
        stretches = []
        for motion in motions:
            times = (np.arange(_SAMPLES) + 0.5) * (motion.spline.duration / _SAMPLES)
            states = motion.spline.states(times).transpose(2, 0, 1)
            stretches.append(tolerated(motion.robot, *states))
        return cls(np.max(stretches, axis=0))

    @property
    def family(self) -> Hashable:
        return self.name

    def measure(self, motion: Enclosures) -> Excess:
        points, spread = motion.of_torque(0)
        sizes = abs(points)
        return Excess(sizes.max(axis=0) + spread - self.most, self.most, sizes)

    def describe(self, robot: Robot, entry: int) -> str:
        return f"the torque that counts as none at the passive joint {robot.joint_names[entry]!r}"

    def amount(self, value: float, robot: Robot, entry: int) -> str:
        return amount(value, "effort", robot, entry)


def tolerated(robot: Robot, q: Array, v: Array, a: Array, share: float = SHARE) -> Array:
    """[joint]: the torque that counts as none, for a motion's states [sample, joint].

    It is a share of the motors' peak torque, or of the largest inertial term in the joint's own
    equation if that is less. So a strong arm hides no error in a light load that hangs from it.
    """
    masses = np.array([robot.mass_matrix(row) for row in q])
    inertias = masses.diagonal(axis1=1, axis2=2).max(axis=0)
    rates = abs(masses * a[:, None]).max(axis=(0, 2)) / inertias
    own = inertias * rates[robot.passive].max()
    motors = abs(robot.inverse_dynamics(q, v, a))[:, ~robot.passive].max()
    most = np.maximum(share * np.minimum(own, motors), _NEGLIGIBLE * inertias)
    return np.where(robot.passive, most, np.inf)

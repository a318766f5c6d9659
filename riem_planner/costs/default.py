"""The cost of the motion that a request gets when it names none."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from riem_planner.arrays import Array
from riem_planner.costs.cost import Cost
from riem_planner.costs.jerk import Jerk
from riem_planner.costs.time import Time
from riem_planner.model.robot import Robot
from riem_planner.signals.state import State

RAMP_TIME = 0.25
"""About how long the heaviest joint takes to reach its speed limit, in seconds."""
BLEND_TIME = 0.12
"""About how long the acceleration takes to build up, in seconds."""


@dataclass(frozen=True, eq=False)
class FrictionlessAcceleration(Cost):
    """The cost `acceleration`, without the torque of viscous friction.

    On a light wrist, that torque would outweigh all else and make the arm crawl.
    """

    weight: float

    def rate(self, state: State) -> Any:
        return self.weight / 2 * state.frictionless_norm


@dataclass(frozen=True, eq=False)
class JointAcceleration(Cost):
    """½ Σ weight · a², in which a passive joint can have the weight 0."""

    weight: Array

    def rate(self, state: State) -> Any:
        return state.acceleration**2 @ (self.weight / 2)


def passive_default_costs(robot: Robot, speeds: Array, swing: float) -> tuple[Cost, ...]:
    """As `default_costs`, but only the motors are calmed: the other joints have to swing freely.

    To swing a small pendulum up, a motor has to keep pace with it. So its angular frequency `swing`
    raises the acceleration and the jerk that the motion will have.
    """
    rates = np.maximum(speeds / RAMP_TIME, robot.angular * swing**2 / 2)
    blend, motors = BLEND_TIME / max(BLEND_TIME * swing, 1.0), ~robot.passive
    return Time(), JointAcceleration(2 * motors / rates**2), Jerk(motors * (blend / rates) ** 2)


def default_costs(speeds: Array, inertias: Array) -> tuple[Cost, ...]:
    """γ = 1 + e / e₀ + ½ Σ (jerk / j₀)², with e the frictionless acceleration cost.

    With the duration free, H = 0 makes each of the other terms peak near 1, however far the arm
    goes. So e₀ and j₀ are the acceleration and the jerk that the motion will have. They follow
    from each joint's highest speed and its typical inertia.
    """
    rates = speeds / RAMP_TIME
    effort = FrictionlessAcceleration(float(2 / (inertias * rates**2).max()))
    return Time(), effort, Jerk((BLEND_TIME / rates) ** 2)

"""The ranges and rates that an exciting motion may use. They leave room for a wrong model."""

from dataclasses import dataclass

import numpy as np

from riem_planner.arrays import Array
from riem_planner.task import Task

RATE_SHARE, EFFORT_SHARE, RANGE_SHARE = 0.9, 0.8, 0.9
"""The shares of the limits that are used."""
ASSUMED_SPEEDS, ASSUMED_ACCELERATIONS = (np.pi, 1.0), (5.0, 2.0)
"""For a joint that turns and one that slides, where it has no limit on its acceleration."""


@dataclass(frozen=True)
class Envelope:
    """One value for each joint.

    Attributes:
        lower, upper: always finite, and the start lies between them.
        stops: [side, joint]: the joints' own ranges.
        rates: [order − 1, joint]: the largest speed, acceleration and jerk. The last may be
            infinite.
        effort: the largest torque, apart from Coulomb friction.
    """

    lower: Array
    upper: Array
    stops: Array
    rates: Array
    effort: Array

    @classmethod
    def of(cls, task: Task) -> "Envelope":
        robot, limits, start = task.robot, task.limits, task.start
        reach = np.where(robot.angular, np.pi, 0.5)
        lower = np.where(np.isfinite(limits.lower), limits.lower, start - reach)
        upper = np.where(np.isfinite(limits.upper), limits.upper, start + reach)
        spare = (1 - RANGE_SHARE) * (upper - lower) / 2
        lower, upper = np.minimum(lower + spare, start), np.maximum(upper - spare, start)
        # A second turn shows nothing that the first does not, and winds up cables.
        turn = np.where(robot.angular, 2 * np.pi, np.inf)
        lower = np.maximum(lower, np.minimum(start - turn / 2, upper - turn))
        upper = np.minimum(upper, lower + turn)

        # A speed limit alone is often that of the motor, and far more than anyone would use.
        told = np.isfinite(limits.acceleration)
        brisk = np.where(
            told & np.isfinite(limits.velocity), np.inf, _by_kind(task, ASSUMED_SPEEDS)
        )
        speed = np.minimum(limits.velocity, brisk)
        acceleration = np.where(told, limits.acceleration, _by_kind(task, ASSUMED_ACCELERATIONS))
        rates = RATE_SHARE * np.array([speed, acceleration, limits.jerk])

        usable, holding = limits.effort - robot.friction, abs(robot.gravity_torque(start))
        effort = np.maximum(EFFORT_SHARE * usable, (usable + holding) / 2)
        return cls(lower, upper, np.array([limits.lower, limits.upper]), rates, effort)


def _by_kind(task: Task, values: tuple[float, float]) -> Array:
    return np.where(task.robot.angular, *values)

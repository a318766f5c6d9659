"""The speed limits that fall toward a joint's stops. `model/stop_limits.py` has their formula."""

from dataclasses import dataclass

import numpy as np

from riem_planner.constraints.constraint import Excess, Limit
from riem_planner.model.robot import Robot
from riem_planner.model.stop_limits import StopLimit
from riem_planner.model.units import amount
from riem_planner.signals.enclosures import PIECES, Enclosures

_POINTS_OF_PIECES = 5 * np.arange(PIECES)[:, None] + np.arange(6)


@dataclass(frozen=True, eq=False)
class SpeedNearStops(Limit):
    """All such limits of a robot, with one entry for each joint.

    Outside the dead zone the limit is concave in the position, so Bernstein points of the position
    and the velocity may be compared one by one. A piece of the motion that reaches into that zone
    has to move away from the stop all along.
    """

    stops: tuple[StopLimit, ...]

    name = family = "speed_near_stop"

    def measure(self, motion: Enclosures) -> Excess:
        q, v = motion.of_joints(0).points, motion.paired_velocity()
        excess = np.full((PIECES, *q.shape[1:]), -np.inf)
        for stop in self.stops:
            allowed = stop.speed(q[..., stop.joint])[_POINTS_OF_PIECES]
            allowed *= (allowed > 0).all(axis=1, keepdims=True)
            above = (stop.sign * v[..., stop.joint][_POINTS_OF_PIECES] - allowed).max(axis=1)
            excess[..., stop.joint] = np.maximum(excess[..., stop.joint], above)
        return Excess(excess.max(axis=0), np.ones(1), excess)

    def describe(self, robot: Robot, entry: int) -> str:
        return f"the speed limit of {robot.joint_names[entry]!r} near its stop"

    def amount(self, value: float, robot: Robot, entry: int) -> str:
        return amount(value, "velocity", robot, entry)

"""A goal that is given as joint positions."""

from dataclasses import dataclass

import numpy as np

from riem_planner.arrays import Array
from riem_planner.goals.goal import Goal
from riem_planner.model.robot import Robot


@dataclass(frozen=True, eq=False)
class JointGoal(Goal):
    """A position for each joint, in rad or m. NaN leaves a joint free."""

    positions: Array

    def joints(self, count: int) -> Array:
        return self.positions

    def miss(self, robot: Robot, position: Array) -> None:
        return None  # the verifier compares `joints` itself

    def distance(self, other: Goal) -> float:
        if not isinstance(other, JointGoal):
            return np.inf
        return float(np.nan_to_num(abs(self.positions - other.positions).max(), nan=np.inf))

"""The cost `jerk`."""

from dataclasses import dataclass
from typing import Any

from riem_planner.arrays import Array
from riem_planner.costs.cost import Cost
from riem_planner.signals.state import State


@dataclass(frozen=True, eq=False)
class Jerk(Cost):
    """½ Σ weight · jerk²: how abruptly the joints' accelerations change.

    There is one weight for each joint.
    """

    weight: Array

    def rate(self, state: State) -> Any:
        return state.jerk**2 @ (self.weight / 2)

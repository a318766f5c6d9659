"""The cost `jerk`."""

from dataclasses import dataclass
from typing import Any

from riem_planner.costs.cost import Cost
from riem_planner.model.fields import JointWeights
from riem_planner.signals.state import State


@dataclass(frozen=True, eq=False)
class Jerk(Cost):
    """½ Σ weight · jerk²: how abruptly the joints' accelerations change."""

    weight: JointWeights
    """One number, or one for each joint, as a list or by name."""

    def rate(self, state: State) -> Any:
        return state.jerk**2 @ (self.weight / 2)

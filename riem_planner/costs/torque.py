"""The cost `torque`."""

from dataclasses import dataclass
from typing import Any

from riem_planner.costs.cost import Cost
from riem_planner.model.fields import JointWeights
from riem_planner.signals.state import State


@dataclass(frozen=True, eq=False)
class Torque(Cost):
    """½ Σ weight · u²: the squared torques, to which the motors' heat is proportional."""

    weight: JointWeights
    """One number, or one for each joint, as a list or by name."""

    def rate(self, state: State) -> Any:
        return state.torque**2 @ (self.weight / 2)

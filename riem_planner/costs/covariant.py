"""The cost `covariant`."""

from dataclasses import dataclass
from typing import Any

from riem_planner.costs.cost import Cost
from riem_planner.inputs.fields import Weight
from riem_planner.signals.state import State


@dataclass(frozen=True, eq=False)
class Covariant(Cost):
    """½ uᵀM⁻¹u: the motors' whole torque, measured by the mass matrix.

    It does not depend on the joints' units or coordinates. It counts the torque that holds the
    arm up, so it favours letting the arm swing.
    """

    weight: Weight = 1.0

    def rate(self, state: State) -> Any:
        return self.weight / 2 * state.covariant_norm

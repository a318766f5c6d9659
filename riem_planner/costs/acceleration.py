"""The cost `acceleration`."""

from dataclasses import dataclass
from typing import Any

from riem_planner.costs.cost import Cost
from riem_planner.inputs.fields import Weight
from riem_planner.signals.state import State


@dataclass(frozen=True, eq=False)
class Acceleration(Cost):
    """½ (u − g)ᵀM⁻¹(u − g): the torque beyond that which holds the arm up.

    Without friction this is the squared covariant acceleration, whose minima are Riemannian cubics.
    """

    weight: Weight = 1.0

    def rate(self, state: State) -> Any:
        return self.weight / 2 * state.acceleration_norm

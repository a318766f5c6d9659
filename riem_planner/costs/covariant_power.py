"""The cost `covariant_power`."""

from dataclasses import dataclass
from typing import Annotated, Any

from riem_planner.costs.cost import Cost
from riem_planner.inputs.fields import Weight, between
from riem_planner.signals.state import State

_TINY = 1e-30
"""Keeps the derivatives of the power finite where the torque vanishes."""


@dataclass(frozen=True, eq=False)
class CovariantPower(Cost):
    """weight · (uᵀM⁻¹u)^exponent: a power of the covariant cost.

    A higher exponent flattens the peaks of the torque.
    """

    exponent: Annotated[float, between(1, 8)]
    """From 1 to 8."""
    weight: Weight = 1.0

    def rate(self, state: State) -> Any:
        return self.weight * (state.covariant_norm + _TINY) ** self.exponent

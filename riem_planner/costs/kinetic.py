"""The cost `kinetic`."""

from dataclasses import dataclass
from typing import Any

from riem_planner.costs.cost import Cost
from riem_planner.inputs.fields import Weight
from riem_planner.signals.state import State


@dataclass(frozen=True, eq=False)
class Kinetic(Cost):
    """½ vᵀMv: the kinetic energy.

    Its minima are geodesics. It does not bound the acceleration, so limits or another term must.
    """

    weight: Weight = 1.0

    def rate(self, state: State) -> Any:
        return self.weight / 2 * state.kinetic_norm

"""The cost `time`."""

from dataclasses import dataclass
from typing import Any

from riem_planner.costs.cost import Cost
from riem_planner.inputs.fields import Weight
from riem_planner.signals.state import State


@dataclass(frozen=True, eq=False)
class Time(Cost):
    """The duration: a constant cost per second.

    With this term and no given duration, the planner chooses the duration.
    """

    weight: Weight = 1.0

    def rate(self, state: State) -> Any:
        return self.weight

"""The cost of the final state, as a request's `terminal_cost` gives it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from riem_planner.arrays import Array
from riem_planner.signals.state import State


class Attraction(NamedTuple):
    """A target and a weight for each joint."""

    target: Array
    weight: Array


@dataclass(frozen=True, eq=False)
class QuadraticTerminalCost:
    """½ Σ weight · (x − target)², for the final position and the final velocity."""

    position: Attraction | None = None
    velocity: Attraction | None = None

    def __call__(self, state: State) -> Any:
        """The cost of ending in this state."""
        pairs = (state.position, self.position), (state.velocity, self.velocity)
        return sum((x - spring.target) ** 2 @ (spring.weight / 2) for x, spring in pairs if spring)

"""Costs that a user writes as Python functions."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from riem_planner.costs.cost import Cost
from riem_planner.errors import PlannerError
from riem_planner.signals.state import State
from riem_planner.signals.users import call, takes


@dataclass(frozen=True, eq=False)
class UserCost(Cost):
    """weight · function(state), or weight · function(q, v, u)."""

    function: Callable[..., Any]
    weight: float = 1.0

    def __post_init__(self) -> None:
        _check_arguments(self.function, "cost", ("q", "v", "u"))

    def rate(self, state: State) -> Any:
        arguments: tuple[Any, ...] = (state,)
        if not _takes_state(self.function, 3):
            arguments = state.position, state.velocity, state.torque
        return self.weight * call(self.function, arguments, "cost", single=True)[0]


@dataclass(frozen=True, eq=False)
class UserTerminalCost:
    """The cost of the final state, as function(state) or function(q, v)."""

    function: Callable[..., Any]

    def __post_init__(self) -> None:
        _check_arguments(self.function, "terminal_cost", ("q", "v"))

    def __call__(self, state: State) -> Any:
        """The cost of ending in this state."""
        arguments: tuple[Any, ...] = (state,)
        if not _takes_state(self.function, 2):
            arguments = state.position, state.velocity
        return call(self.function, arguments, "cost", single=True)[0]


def _takes_state(function: Callable[..., Any], vectors: int) -> bool:
    """Whether it is a function of the state, and not of this many vectors.

    With default values, as in `lambda state, target=target: ...`, it may take either. Then the
    name of its first argument decides.
    """
    if not takes(function, vectors):
        return True
    try:
        first = next(iter(inspect.signature(function).parameters))
    except ValueError:  # compiled functions may have no signature
        return False
    return first in ("state", "s") and takes(function, 1)


def _check_arguments(function: Callable[..., Any], what: str, names: tuple[str, ...]) -> None:
    if not (takes(function, len(names)) or takes(function, 1)):
        raise PlannerError(
            f"a function given as {what} must take the arguments ({', '.join(names)}), or (state)."
        )

"""All the costs of a task together, and what the planner needs to know about them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from riem_planner.arrays import Array, Mask
from riem_planner.costs.cost import Cost
from riem_planner.costs.time import Time
from riem_planner.costs.users import UserCost
from riem_planner.errors import PlannerError
from riem_planner.model.robot import Robot
from riem_planner.signals.state import Signal, State
from riem_planner.signals.symbols import (
    Symbol,
    as_square,
    signals_in,
    summands,
    symbol,
    symbolic_state,
)

_NORMS_OF_TORQUE = {"covariant_norm", "acceleration_norm", "frictionless_norm"}


@dataclass(frozen=True, eq=False)
class Objective:
    """J = ∫ Σ costs dt + terminal(final state).

    Its properties are read off the recorded formula, so a new cost declares none of them.
    """

    robot: Robot
    costs: tuple[Cost, ...]
    terminal: Callable[[State], Any] | None = None

    def rate(self, state: State) -> Any:
        """γ: the sum of the costs per second in this state."""
        return sum(cost.rate(state) for cost in self.costs)

    @cached_property
    def time(self) -> float:
        """The weight of the cost `time`."""
        return sum(cost.weight for cost in self.costs if isinstance(cost, Time))

    @cached_property
    def custom(self) -> bool:
        """Whether a user wrote one of the costs."""
        return any(isinstance(cost, UserCost) for cost in self.costs)

    @cached_property
    def only_time(self) -> bool:
        """Whether J is just `time` times the duration."""
        return self.terminal is None and all(isinstance(cost, Time) for cost in self.costs)

    @property
    def formula(self) -> Symbol:
        """γ without its jerk term, recorded."""
        return self._recorded[0]

    @property
    def jerk(self) -> Array | None:
        """[joint]: w of the term ½ Σ w · jerk² in γ, or None if it has none."""
        return self._recorded[1]

    @cached_property
    def signals(self) -> set[Signal]:
        """Those on which `formula` depends."""
        return signals_in([self.formula])

    @cached_property
    def swinging(self) -> bool:
        """Whether it counts gravity's torque, and so may favour letting the arm fall and swing."""
        return any(signal.kind in ("torque", "covariant_norm") for signal in self.signals)

    @cached_property
    def bounds_acceleration(self) -> Mask:
        """[joint]: whether the cost itself keeps the acceleration finite."""
        bounded = np.zeros(len(self.robot.angular), bool) if self.jerk is None else self.jerk > 0
        for signal in self.signals:
            if signal.kind in _NORMS_OF_TORQUE:
                bounded[:] = True
            elif signal.kind in ("torque", "acceleration") and signal.probe is None:
                bounded[signal.index] = True
        return bounded | self.robot.passive  # those follow from the other joints' accelerations

    @cached_property
    def bounded(self) -> bool:
        """Whether it does so for all joints, and so has a minimum without limits."""
        return bool(self.bounds_acceleration.all())

    @cached_property
    def _recorded(self) -> tuple[Symbol, Array | None]:
        """The solver integrates squared jerk exactly, and the rest at nodes, so they are parted."""
        rest, jerk = symbol(0.0), np.zeros(len(self.robot.angular))
        for factor, part in summands(symbol(self.rate(symbolic_state(self.robot)))):
            square = as_square(part)
            if square is not None and square[1].kind == "jerk":
                jerk[square[1].index] += 2 * factor * square[0]
            else:
                rest = rest.plus(part.times(factor))
        if jerk.min() < 0 or any(signal.kind == "jerk" for signal in signals_in([rest])):
            raise PlannerError(
                "a cost may hold the jerk only as a sum of its squares with weights of 0 or more, "
                "such as weights @ state.jerk**2."
            )
        return rest, jerk if jerk.any() else None

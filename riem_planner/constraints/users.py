"""A constraint that a user writes as a Python function."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from riem_planner.arrays import Array
from riem_planner.constraints.constraint import Constraint
from riem_planner.constraints.joint_limits import KINDS
from riem_planner.constraints.speed_near_stop import SpeedNearStops
from riem_planner.errors import PlannerError
from riem_planner.inputs.values import number, quote
from riem_planner.model.robot import Robot
from riem_planner.signals.bound import Bound
from riem_planner.signals.state import State
from riem_planner.signals.users import call, name_of, takes

_TAKEN_NAMES = (*KINDS, "lower", "upper", SpeedNearStops.name)
"""The joints' limits have these among the margins and the sensitivities."""


class Keep(Constraint):
    """Your own constraint, for the list `keep`. It holds a function's value within a range.

    Args:
        function: Takes a `State`, and returns a number or a vector. It is bounded at every instant.
        least: The lower bound, in the function's units: one number, or one for each entry.
        most: The upper bound, in the same form. Give at least one of the two bounds.
        name: Its name in messages and in the certificate. The default is the function's name.
    """

    def __init__(
        self,
        function: Callable[[State], Any],
        *,
        least: ArrayLike | None = None,
        most: ArrayLike | None = None,
        name: str | None = None,
    ) -> None:
        if not (callable(function) and takes(function, 1)):
            raise PlannerError(
                f"Keep needs a function of one argument, the state, and not {quote(function)}."
            )
        self._function, self._name = function, name_of(function) if name is None else str(name)
        if self._name in _TAKEN_NAMES:
            raise PlannerError(
                f"a constraint cannot be called {self._name!r}, as a limit of the joints is. "
                "Give Keep another 'name'."
            )
        self._least, self._most = _ends(least, "least", -math.inf), _ends(most, "most", math.inf)
        if np.isinf(self._least).all() and np.isinf(self._most).all():
            raise PlannerError(f"the constraint {self._name!r} needs 'least', 'most' or both.")

    @property
    def name(self) -> str:
        return self._name

    def bound(self, state: State) -> Bound:
        values = call(self._function, (state,), "constraint", single=False)
        for what, ends in (("least", self._least), ("most", self._most)):
            if len(ends) not in (1, len(values)):
                raise PlannerError(
                    f"the constraint {self._name!r} gives {len(values)} values, and its {what!r} "
                    f"has {len(ends)}. Give one number, or one for each value."
                )
        if not (self._least < self._most).all():
            raise PlannerError(
                f"the constraint {self._name!r} needs 'least' below 'most'. A motion cannot hold "
                "a value exactly at every instant, so give it a narrow range."
            )
        return Bound(values, self._least, self._most)

    def describe(self, robot: Robot, entry: int) -> str:
        return f"the constraint {self._name!r}" + (f", entry {entry}," if entry else "")


def _ends(given: ArrayLike | None, what: str, none: float) -> Array:
    """[entry]. `none` is the infinity that stands for no limit."""
    items = np.asarray(none if given is None else given, object).ravel()
    return np.array([none if item == none else number(item, what) for item in items])

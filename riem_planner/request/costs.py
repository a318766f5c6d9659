"""Reading `cost` and `terminal_cost`: the terms in COSTS, or users' own functions."""

import pickle
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Annotated, Any, Literal, Required

import numpy as np
from pydantic import Field
from typing_extensions import TypedDict

from riem_planner.costs import COSTS
from riem_planner.costs.cost import Cost
from riem_planner.costs.objective import Objective
from riem_planner.costs.terminal import Attraction, QuadraticTerminalCost
from riem_planner.costs.users import UserCost, UserTerminalCost
from riem_planner.errors import PlannerError
from riem_planner.inputs.fields import nested
from riem_planner.inputs.schema import ReadInContext, Unit, keys_of, named_terms, read_record
from riem_planner.inputs.values import choice, non_negative, quote
from riem_planner.model.fields import RATES, JointPositions, JointWeights
from riem_planner.model.joint_values import JointReader
from riem_planner.model.robot import Robot

_Weights = Annotated[JointWeights, Field(default=1.0, validate_default=True)]


class FinalPosition(TypedDict, total=False):
    """The cost ½ Σ weight · (position − target)² at the end."""

    target: Required[JointPositions]
    """Joint positions, in any of their forms."""
    weight: _Weights
    """One number, or one for each joint."""


class FinalVelocity(TypedDict, total=False):
    """The cost ½ Σ weight · (velocity − target)² at the end."""

    target: Annotated[Any, RATES, Unit("rad/s or m/s"), Field(default=None, validate_default=True)]
    """Joint velocities. Without it, rest."""
    weight: _Weights
    """One number, or one for each joint."""


class TerminalCost(TypedDict, total=False):
    """A cost on the final state. It needs one of its two keys, or both."""

    position: Annotated[Any, nested(FinalPosition)]
    """`{target, weight}`, for ½ Σ weight · (position − target)². `weight` is 1 unless given."""
    velocity: Annotated[Any, nested(FinalVelocity)]
    """The same for the velocity, whose `target` is rest unless given."""


def read_costs(reader: JointReader, value: object, what: str = "cost") -> tuple[Cost, ...]:
    """Read a request's `cost`. Terms of weight 0 are left out."""
    if isinstance(value, str) or callable(value):
        value = {value: 1.0}
    if not isinstance(value, Mapping):
        raise PlannerError(
            f"{what} must be a name, or a mapping such as {{torque: 1, time: 10}}, "
            f"not {quote(value)}."
        )
    terms = [_term(reader, name, given) for name, given in value.items()]
    if not (terms := [term for term in terms if np.count_nonzero(term.weight)]):
        raise PlannerError(f"{what} needs a weight above 0. Leave it out for the default motion.")
    return tuple(terms)


def make_objective(
    robot: Robot, costs: tuple[Cost, ...] | None, terminal: Callable[..., Any] | None = None
) -> Objective | None:
    """Join the values of `cost` and `terminal_cost`. None asks for the default motion."""
    if costs is None and terminal is not None:
        raise PlannerError("terminal_cost needs a 'cost' to be weighed against. Name one.")
    if costs is None:
        return None
    if terminal is not None or any(isinstance(cost, UserCost) for cost in costs):
        return Objective(robot, costs, terminal)  # a function may give other values each time
    return _shared_objective(robot, _ByValue(costs))


class _ByValue:
    """Named costs as a key, which equals another if their kinds and their fields do."""

    def __init__(self, costs: tuple[Cost, ...]) -> None:
        self.costs = costs
        self._key = pickle.dumps([[*vars(cost).values()] for cost in costs]), *map(type, costs)

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ByValue) and self._key == other._key


@lru_cache(maxsize=16)
def _shared_objective(robot: Robot, key: _ByValue) -> Objective:
    """One objective for all the plans that have these costs, so that it is recorded only once."""
    return Objective(robot, key.costs)


def read_objective(robot: Robot, cost: object) -> Objective | None:
    """Read a `cost` that stands alone, outside a request. None asks for the default motion."""
    if cost is None:
        return None
    return Objective(robot, read_costs(JointReader(robot, degrees=False), cost))


def _term(reader: JointReader, name: object, given: object) -> Any:
    """Read one entry of `cost`. Its value is the weight, or a mapping if the cost has more keys."""
    if callable(name):
        return UserCost(name, non_negative(given, "the weight of a cost function"))
    name = choice(name, COSTS, "cost")
    kind: Any = COSTS[name]
    keys = keys_of(kind)
    if isinstance(given, Mapping) and len(keys.all) > 1:
        return read_record(kind, given, name, reader)
    if needed := [key for key in keys.required if key != "weight"]:
        more = "".join(f", {key}: ..." for key in needed)
        raise PlannerError(
            f"the cost {name!r} needs {needed[0]!r}. Write it as {{{name}: {{weight: 1{more}}}}}."
        )
    return kind(weight=keys.all["weight"](given, f"the {name} weight", reader))


def _terminal_cost(reader: JointReader, value: object, what: str) -> Callable[..., Any]:
    if callable(value):
        return UserTerminalCost(value)
    given: Mapping[str, Any] = read_record(TerminalCost, value, what, reader)
    if not given:
        raise PlannerError(f"{what} needs 'position' or 'velocity', with target and weight.")
    return QuadraticTerminalCost(**{key: Attraction(**spring) for key, spring in given.items()})


def _form() -> Any:
    forms: dict[str, Any] = {}
    names = []
    for name, kind in COSTS.items():
        keys = keys_of(kind)
        weight = Annotated[Any, keys.all["weight"]]  # type: ignore[valid-type]
        if keys.required.keys() - {"weight"}:
            forms[name] = kind
        else:
            forms[name] = kind | weight if len(keys.all) > 1 else weight
            names.append(name)
    return Literal[*names] | named_terms("Costs", COSTS, forms)


COST = ReadInContext(read_costs, _form)
TERMINAL_COST = ReadInContext(_terminal_cost, TerminalCost)

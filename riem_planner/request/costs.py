"""A request's `cost` and `terminal_cost` → an Objective."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from riem_planner.costs import COSTS
from riem_planner.costs.cost import Cost
from riem_planner.costs.covariant_power import CovariantPower
from riem_planner.costs.objective import Objective
from riem_planner.costs.terminal import QuadraticTerminalCost, Spring
from riem_planner.costs.users import UserCost, UserTerminalCost
from riem_planner.errors import PlannerError
from riem_planner.inputs.values import choice, non_negative, number, quote, record
from riem_planner.request.joint_values import JointReader

MAX_EXPONENT = 8.0


def read_objective(reader: JointReader, cost: object, terminal: object) -> Objective | None:
    """None asks for the default motion."""
    if cost is None:
        if terminal is not None:
            raise PlannerError("terminal_cost needs a 'cost' to be weighed against. Name one.")
        return None
    if isinstance(cost, str) or callable(cost):
        cost = {cost: 1.0}
    if not isinstance(cost, Mapping):
        raise PlannerError(
            f"cost must be a name, or a mapping such as {{torque: 1, time: 10}}, not {quote(cost)}."
        )
    terms: list[Any] = [_cost(reader, name, given) for name, given in cost.items()]
    if not (terms := [term for term in terms if np.any(term.weight)]):
        raise PlannerError("cost needs a weight above 0. Leave it out for the default motion.")
    return Objective(reader.robot, tuple(terms), _terminal(reader, terminal))


def _cost(reader: JointReader, name: Any, given: object) -> Cost:
    if callable(name):
        return UserCost(name, non_negative(given, "the weight of a cost function"))
    kind: Any = COSTS[choice(name, COSTS, "cost")]
    if kind is CovariantPower:
        return _power(given)
    read = reader.weights if name in ("torque", "jerk") else non_negative
    return kind(read(given, f"the {name} weight"))


def _power(value: object) -> CovariantPower:
    if not isinstance(value, Mapping):
        raise PlannerError("write this cost as {covariant_power: {weight: 1, exponent: 2}}.")
    given = record(value, "covariant_power", ("exponent",), ("weight",))
    exponent = number(given["exponent"], "the exponent of covariant_power")
    if not 1 <= exponent <= MAX_EXPONENT:
        raise PlannerError(
            f"the exponent of covariant_power must be from 1 to {MAX_EXPONENT:g}, not {exponent:g}."
        )
    weight = non_negative(given.get("weight", 1.0), "the covariant_power weight")
    return CovariantPower(exponent, weight)


def _terminal(reader: JointReader, value: object) -> Callable[..., Any] | None:
    if value is None:
        return None
    if callable(value):
        return UserTerminalCost(value)
    given = record(value, "terminal_cost", (), ("position", "velocity"))
    if not given:
        raise PlannerError("terminal_cost needs 'position' or 'velocity', with target and weight.")
    terms = {}
    for kind, entry in given.items():
        what = f"terminal_cost {kind}"
        if kind == "position":
            term = record(entry, what, ("target",), ("weight",))
            targets = reader.positions(term["target"], f"{what} target")
        else:
            term = record(entry, what, (), ("target", "weight"))
            targets = reader.rates(term.get("target"), f"{what} target")
        weights = reader.weights(term.get("weight", 1.0), f"{what} weight")
        terms[kind] = Spring(targets, weights)
    return QuadraticTerminalCost(**terms)

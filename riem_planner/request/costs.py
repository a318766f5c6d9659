"""A request's `cost` and `terminal_cost` → an Objective."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from riem_planner.errors import PlannerError
from riem_planner.inputs.values import choice, non_negative, number, quote, record
from riem_planner.request.joint_values import JointReader
from riem_planner.task import Objective

COSTS = ("covariant", "acceleration", "kinetic", "torque", "time", "jerk", "covariant_power")
MAX_EXPONENT = 8.0
_Terms = tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class QuadraticTerminalCost:
    """φ(q, v) = ½ Σ w (x − target)², in plain arithmetic so that it can be differentiated."""

    position: _Terms
    """Each joint's weight and target; empty if there is no such term."""
    velocity: _Terms

    def __call__(self, q: Any, v: Any) -> Any:
        """The cost of a final state. `q` and `v` are indexed by joint first."""
        return sum(
            0.5 * weight * (values[joint] - target) * (values[joint] - target)
            for values, terms in ((q, self.position), (v, self.velocity))
            for joint, (weight, target) in enumerate(terms)
        )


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
    terms: dict[str, Any] = {}
    custom = []
    for name, given in cost.items():
        if callable(name):
            function = _function(name, "cost", ("q", "v", "u"))
            if weight := non_negative(given, "the weight of a cost function"):
                custom.append((weight, function))
        elif choice(name, COSTS, "cost") == "covariant_power":
            if (power := _power(given))[0]:
                terms[name] = power
        elif name in ("torque", "jerk"):
            if (weights := reader.weights(given, f"the {name} weight")).any():
                terms[name] = weights
        elif weight := non_negative(given, f"the {name} weight"):
            terms[name] = weight
    if not terms and not custom:
        raise PlannerError("cost needs a weight above 0. Leave it out for the default motion.")
    return Objective(**terms, custom=tuple(custom), terminal=_terminal(reader, terminal))


def _power(value: object) -> tuple[float, float]:
    if not isinstance(value, Mapping):
        raise PlannerError("write this cost as {covariant_power: {weight: 1, exponent: 2}}.")
    given = record(value, "covariant_power", ("exponent",), ("weight",))
    exponent = number(given["exponent"], "the exponent of covariant_power")
    if not 1 <= exponent <= MAX_EXPONENT:
        raise PlannerError(
            f"the exponent of covariant_power must be from 1 to {MAX_EXPONENT:g}, not {exponent:g}."
        )
    return non_negative(given.get("weight", 1.0), "the covariant_power weight"), exponent


def _terminal(reader: JointReader, value: object) -> Callable[..., Any] | None:
    if value is None:
        return None
    if callable(value):
        return _function(value, "terminal_cost", ("q", "v"))
    given = record(value, "terminal_cost", (), ("position", "velocity"))
    if not given:
        raise PlannerError("terminal_cost needs 'position' or 'velocity', with target and weight.")
    terms: dict[str, _Terms] = {"position": (), "velocity": ()}
    for kind, entry in given.items():
        what = f"terminal_cost {kind}"
        if kind == "position":
            term = record(entry, what, ("target",), ("weight",))
            targets = reader.positions(term["target"], f"{what} target")
        else:
            term = record(entry, what, (), ("target", "weight"))
            targets = reader.rates(term.get("target"), f"{what} target")
        weights = reader.weights(term.get("weight", 1.0), f"{what} weight")
        terms[kind] = tuple(zip(weights.tolist(), targets.tolist(), strict=True))
    return QuadraticTerminalCost(**terms)


def _function(
    function: Callable[..., Any], what: str, arguments: tuple[str, ...]
) -> Callable[..., Any]:
    try:
        inspect.signature(function).bind(*arguments)
    except TypeError:
        raise PlannerError(
            f"a function given as {what} must take the arguments ({', '.join(arguments)})."
        ) from None
    except ValueError:  # compiled functions may have no signature to check
        pass
    return function

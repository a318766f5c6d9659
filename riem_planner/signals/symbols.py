"""Recording a formula: its numbers are symbols, each of which remembers how it was made."""

from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any

import numpy as np

from riem_planner.model.robot import Robot
from riem_planner.signals.numbers import Number
from riem_planner.signals.state import Signal, State, Vector

_SERIALS = count()


class Symbol(Number):
    """One step of a recorded formula.

    Attributes:
        operation: "signal", "constant", "parameter", "add", "multiply", "power", or one of
            FUNCTIONS.
        operands: the symbols that it is made of.
        datum: the Signal, the constant, the parameter's index or the exponent.
        serial: larger than those of its operands.
    """

    __slots__ = ("datum", "operands", "operation", "serial")

    def __init__(self, operation: str, operands: tuple["Symbol", ...], datum: Any = 0.0) -> None:
        self.operation, self.operands, self.datum = operation, operands, datum
        self.serial = next(_SERIALS)

    def plus(self, other: Any) -> "Symbol":
        other = symbol(other)
        if other._equals(0.0):
            return self
        return other if self._equals(0.0) else Symbol("add", (self, other))

    def times(self, other: Any) -> "Symbol":
        other = symbol(other)
        if other._equals(1.0) or self._equals(0.0):
            return self
        return other if other._equals(0.0) else Symbol("multiply", (self, other))

    def power(self, exponent: float) -> "Symbol":
        if exponent == 2:
            return self.times(self)
        if exponent in (0, 1):
            return self if exponent else symbol(1.0)
        return Symbol("power", (self,), exponent)

    def apply(self, function: str) -> "Symbol":
        return Symbol(function, (self,))

    def _equals(self, constant: float) -> bool:
        return self.operation == "constant" and self.datum == constant


def symbol(value: Any) -> Symbol:
    """A formula's result as a symbol. It is a plain number if it does not depend on the state."""
    return value if type(value) is Symbol else Symbol("constant", (), float(value))


def symbolic_state(robot: Robot) -> State:
    """A state on which formulas are recorded."""
    return State(robot, lambda signal: Symbol("signal", (), signal))


def symbolic_parameters(indices: slice) -> Vector:
    """Numbers of a formula that are constant in each phase, and are given when it is run."""
    return np.array([Symbol("parameter", (), i) for i in range(indices.start, indices.stop)])


def steps(results: Iterable[Symbol]) -> list[Symbol]:
    """All the symbols that go into these results, each after its operands."""
    found: dict[int, Symbol] = {}
    waiting = list(results)
    while waiting:
        step = waiting.pop()
        if step.serial not in found:
            found[step.serial] = step
            waiting += step.operands
    return [found[serial] for serial in sorted(found)]


def signals_in(results: Iterable[Symbol]) -> set[Signal]:
    """The signals on which these results depend."""
    return {step.datum for step in steps(results) if step.operation == "signal"}


def summands(total: Symbol) -> Iterator[tuple[float, Symbol]]:
    """A formula as a sum of (factor, symbol), taken apart as far as sums and constants go.

    A symbol that is used many times comes once, with the sum of its factors.
    """
    factors = {total.serial: 1.0}
    for part in reversed(steps([total])):
        if (factor := factors.pop(part.serial, None)) is None:
            continue
        if part.operation == "add":
            shares = [(factor, operand) for operand in part.operands]
        elif _is_scaled(part):
            shares = [(factor * part.operands[1].datum, part.operands[0])]
        else:
            yield factor, part
            continue
        for share, operand in shares:
            factors[operand.serial] = factors.get(operand.serial, 0.0) + share


def as_square(part: Symbol) -> tuple[float, Signal] | None:
    """(factor, signal) if a symbol is factor · signal², or else None."""
    if part.operation != "multiply":
        return None
    (first, left), (second, right) = map(_without_factor, part.operands)
    if left.operation == right.operation == "signal" and left.datum == right.datum:
        return first * second, left.datum
    return None


def _is_scaled(part: Symbol) -> bool:
    return part.operation == "multiply" and part.operands[1].operation == "constant"


def _without_factor(part: Symbol) -> tuple[float, Symbol]:
    factor = 1.0
    while _is_scaled(part):
        factor, part = factor * part.operands[1].datum, part.operands[0]
    return factor, part

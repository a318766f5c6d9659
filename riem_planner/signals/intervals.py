"""Interval arithmetic: numbers of a formula that each stand for a whole range of values."""

from collections.abc import Callable
from typing import Any

import numpy as np

from riem_planner.arrays import Array, Mask
from riem_planner.signals.numbers import Number


class Interval(Number):
    """Many ranges low ≤ x ≤ high. The result of an operation holds all that it can give on them.

    Rounding is not accounted for. It is far below the verifier's tolerance.
    """

    __slots__ = ("high", "low")

    def __init__(self, low: Array, high: Array) -> None:
        self.low, self.high = low, high

    def plus(self, other: Any) -> "Interval":
        other = interval(other)
        return Interval(self.low + other.low, self.high + other.high)

    def times(self, other: Any) -> "Interval":
        if other is self:
            return self.power(2.0)
        other = interval(other)
        products = [a * b for a in (self.low, self.high) for b in (other.low, other.high)]
        return Interval(np.fmin.reduce(products), np.fmax.reduce(products))  # 0 · ∞ counts as 0

    def power(self, exponent: float) -> "Interval":
        if exponent % 2 == 0:
            return self._sizes()._mapped(lambda x: x**exponent)
        if exponent % 1:  # a root is defined from 0 on
            low = np.where(self.high < 0, np.nan, np.maximum(self.low, 0.0))
            return Interval(low, self.high)._mapped(lambda x: x**exponent)
        pole = (self.low <= 0) & (self.high >= 0) & (exponent < 0)
        return self._mapped(lambda x: x**exponent)._unbounded_where(pole)

    def apply(self, function: str) -> "Interval":
        if function == "cosh":
            return self._sizes()._mapped(np.cosh)
        if function == "sin":
            return self.plus(-np.pi / 2).apply("cos")
        ends = self._mapped(getattr(np, function))
        if function == "tan":
            return ends._unbounded_where(self._holds(np.pi / 2, np.pi))
        if function == "cos":
            low = np.where(self._holds(np.pi, 2 * np.pi), -1.0, ends.low)
            return Interval(low, np.where(self._holds(0.0, 2 * np.pi), 1.0, ends.high))
        return ends

    def _mapped(self, monotone: Callable[[Array], Array]) -> "Interval":
        ends = monotone(self.low), monotone(self.high)
        return Interval(np.minimum(*ends), np.maximum(*ends))

    def _sizes(self) -> "Interval":
        least = np.maximum(np.maximum(self.low, -self.high), 0.0)
        return Interval(least, np.maximum(-self.low, self.high))

    def _holds(self, point: float, period: float) -> Mask:
        """Whether it holds the point, give or take whole periods."""
        return np.ceil((self.low - point) / period) <= (self.high - point) / period

    def _unbounded_where(self, unknown: Mask) -> "Interval":
        return Interval(np.where(unknown, -np.inf, self.low), np.where(unknown, np.inf, self.high))


def interval(value: Any) -> Interval:
    """A formula's number as an interval. It is a plain number if it is a constant."""
    return value if isinstance(value, Interval) else Interval(value, value)


_SLOPES: dict[str, Callable[[Interval], Any]] = {
    "exp": lambda x: x.apply("exp"),
    "log": lambda x: 1 / x,
    "log1p": lambda x: 1 / (1 + x),
    "sin": lambda x: x.apply("cos"),
    "cos": lambda x: -x.apply("sin"),
    "tan": lambda x: x.apply("cos") ** -2,
    "sinh": lambda x: x.apply("cosh"),
    "cosh": lambda x: x.apply("sinh"),
    "tanh": lambda x: x.apply("cosh") ** -2,
    "arctan": lambda x: 1 / (1 + x**2),
}


class Trend(Number):
    """The range of a quantity over a stretch of time, and the range of its rate."""

    __slots__ = ("rate", "value")

    def __init__(self, value: Interval, rate: Interval) -> None:
        self.value, self.rate = value, rate

    def plus(self, other: Any) -> "Trend":
        if isinstance(other, Trend):
            return Trend(self.value + other.value, self.rate + other.rate)
        return Trend(self.value + other, self.rate)

    def times(self, other: Any) -> "Trend":
        if isinstance(other, Trend):
            rate = self.rate * other.value + self.value * other.rate
            return Trend(self.value * other.value, rate)
        return Trend(self.value * other, self.rate * other)

    def power(self, exponent: float) -> "Trend":
        return Trend(self.value**exponent, self.value ** (exponent - 1) * exponent * self.rate)

    def apply(self, function: str) -> "Trend":
        return Trend(self.value.apply(function), _SLOPES[function](self.value) * self.rate)

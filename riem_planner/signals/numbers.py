"""What the numbers of a formula can do: arithmetic, and NumPy's smooth functions."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np

FUNCTIONS = ("exp", "log", "log1p", "sin", "cos", "tan", "sinh", "cosh", "tanh", "arctan")


def _method(name: str) -> Callable[["Number"], Any]:
    return lambda number: number.apply(name)


def _is_scalar(value: object) -> bool:
    return isinstance(value, (float, int, Number, Real)) or getattr(value, "shape", None) == ()


def _operand(scalar: Any) -> Any:
    """A Number or a float. NumPy may hand either over inside an array with no axes."""
    if isinstance(scalar, np.ndarray):
        scalar = scalar.item()
    return scalar if isinstance(scalar, Number) else float(scalar)


class Number(ABC):
    """A stand-in for a float, so that one formula can be recorded, sampled or bounded.

    NumPy calls the method `sin` for `np.sin`, and so on, also on the entries of an array. So a
    formula reads as if it were for one state. A subclass gives four operations; the operand
    `other` is a float or a number of the same class.
    """

    __slots__ = ()

    @abstractmethod
    def plus(self, other: Any) -> Any:
        """The sum."""

    @abstractmethod
    def times(self, other: Any) -> Any:
        """The product."""

    @abstractmethod
    def power(self, exponent: float) -> Any:
        """This number to a constant power."""

    @abstractmethod
    def apply(self, function: str) -> Any:
        """One of FUNCTIONS, of this number."""

    def __add__(self, other: Any) -> Any:
        if not _is_scalar(other):
            return NotImplemented
        return self.plus(_operand(other))

    def __mul__(self, other: Any) -> Any:
        if not _is_scalar(other):
            return NotImplemented
        return self.times(_operand(other))

    def __pow__(self, exponent: Any) -> Any:
        if isinstance(exponent, Number):
            return (exponent * self.apply("log")).apply("exp")
        return self.power(float(exponent)) if _is_scalar(exponent) else NotImplemented

    def __rpow__(self, base: Any) -> Any:
        return np.exp(self * np.log(base))

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __neg__(self) -> Any:
        return self.times(-1.0)

    def __pos__(self) -> "Number":
        return self

    def __truediv__(self, other: Any) -> Any:
        return self * other**-1.0

    def __rtruediv__(self, other: Any) -> Any:
        return self.power(-1.0) * other

    def __bool__(self) -> bool:
        raise TypeError("it branches on the state")

    def __abs__(self) -> "Number":
        raise TypeError("|x| has a kink; write np.sqrt(x**2 + 1e-2) or the like")

    def __eq__(self, other: object) -> bool:
        return bool(self)

    def sqrt(self) -> Any:
        """The square root."""
        return self.power(0.5)

    __radd__, __rmul__ = __add__, __mul__
    __lt__ = __le__ = __gt__ = __ge__ = __eq__
    conjugate = __pos__
    exp, log, log1p, sin, cos, tan, sinh, cosh, tanh, arctan = map(_method, FUNCTIONS)

"""Numbers in a mechanism file, which may be formulas in its parameters.

Each is read as a *dual*: an array whose last axis holds the value, then its derivative with
respect to each parameter.
"""

import ast
import keyword
import math
import unicodedata
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError
from riem_planner.inputs import values
from riem_planner.inputs.values import blaming, quote

LONGEST = 200
_FUNCTIONS: dict[str, Callable[[float], tuple[float, float]]] = {
    "sqrt": lambda x: (math.sqrt(x), 0.5 / math.sqrt(x)),
    "sin": lambda x: (math.sin(x), math.cos(x)),
    "cos": lambda x: (math.cos(x), -math.sin(x)),
}
_TYPESET = str.maketrans({"−": "-", "×": "*", "·": "*", "^": "**"})
_GRAMMAR = "Use numbers with a decimal point, parameters, pi, + - * / ^, sqrt, sin and cos."


def check_name(name: object) -> str:
    """A parameter's name, which a formula must be able to spell."""
    if (
        not isinstance(name, str)
        or not name.isidentifier()
        or name != unicodedata.normalize("NFKC", name)
        or keyword.iskeyword(name)
        or name in ("pi", *_FUNCTIONS)
    ):
        raise PlannerError(
            f"{quote(name)} cannot name a parameter. Use letters, digits and _, starting with a "
            "letter, and no reserved word such as pi or lambda."
        )
    return name


class DualReader:
    """Reads duals at given values of the parameters, and notes which of those it met."""

    def __init__(self, parameters: Mapping[str, float]) -> None:
        self.width = 1 + len(parameters)
        self._duals = dict(zip(parameters, np.eye(self.width)[1:], strict=True))
        for name, value in parameters.items():
            self._duals[name][0] = value
        self.used: set[str] = set()

    def constant(self, value: Any) -> Array:
        """The dual of a number or an array that depends on no parameter."""
        dual = np.zeros((*np.shape(value), self.width))
        dual[..., 0] = value
        return dual

    def scalar(self, value: object, what: str, *, angular: bool = False) -> Array:
        """A number or a formula. An angle may also state its unit."""
        if isinstance(value, str) and (formula := _parse(value)) is not None:
            with blaming(f"{what} {quote(value)}"), np.errstate(all="raise", under="ignore"):
                try:
                    dual = self._evaluate(formula)
                except (ArithmeticError, ValueError):
                    raise PlannerError("it has no finite value and derivative here.") from None
            values.number(float(dual[0]), what)
            return dual
        try:
            if angular:
                return self.constant(values.coordinate(value, what, angular=True))
            return self.constant(values.number(value, what))
        except PlannerError as error:
            if isinstance(value, str) and any(name in value for name in self._duals):
                raise PlannerError(f"{what} {quote(value)} is no formula. {_GRAMMAR}") from error
            raise

    def non_negative(self, value: object, what: str) -> Array:
        dual = self.scalar(value, what)
        values.non_negative(float(dual[0]), what)
        return dual

    def vector(self, value: object, what: str, count: int = 3, *, angular: bool = False) -> Array:
        """Exactly `count` scalars."""
        items = values.sequence(value, what)
        if len(items) != count:
            raise PlannerError(f"{what} needs {count} numbers, and has {len(items)}.")
        return np.array([self.scalar(item, what, angular=angular) for item in items])

    def _evaluate(self, node: ast.expr) -> Array:
        match node:
            case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
                return self.constant(values.number(number, "a number"))
            case ast.Name(id="pi"):
                return self.constant(math.pi)
            case ast.Name(id=name):
                self.used.add(values.choice(name, self._duals, "parameter"))
                return self._duals[name].copy()
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
                return self._evaluate(operand) * (-1 if isinstance(sign, ast.USub) else 1)
            case ast.Call(func=ast.Name(id=name), args=[argument], keywords=[]):
                function = _FUNCTIONS[values.choice(name, _FUNCTIONS, "function")]
                inner = self._evaluate(argument)
                return _chain(inner, *function(inner[0]))
            case ast.BinOp(left=left, op=operator, right=right):
                return _combine(self._evaluate(left), operator, self._evaluate(right))
        raise PlannerError(f"it is neither a number nor a formula. {_GRAMMAR}")


def _parse(text: str) -> ast.expr | None:
    """A formula's syntax tree; None for a plain number, and for text that is no formula."""
    text = " ".join(text.split()).translate(_TYPESET)
    if len(text) > LONGEST or values.DECIMAL.fullmatch(text) or "#" in text:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text, mode="eval").body
    except (SyntaxError, ValueError, MemoryError):
        return None


def _chain(inner: Array, value: float, slope: float) -> Array:
    return np.concatenate([[value], slope * inner[1:]])


def _combine(a: Array, operator: ast.operator, b: Array) -> Array:
    match operator:
        case ast.Add():
            return a + b
        case ast.Sub():
            return a - b
        case ast.Mult():
            return np.concatenate([[a[0] * b[0]], a[0] * b[1:] + b[0] * a[1:]])
        case ast.Div():
            return _combine(a, ast.Mult(), _chain(b, 1 / b[0], -1 / b[0] ** 2))
        case ast.Pow() if not b[1:].any():
            return _chain(a, math.pow(a[0], b[0]), b[0] * math.pow(a[0], b[0] - 1))
    raise PlannerError(f"it has an unknown operator, or a parameter in an exponent. {_GRAMMAR}")

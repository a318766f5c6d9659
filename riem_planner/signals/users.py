"""Calling a user's function on a state, and explaining it if the function is no formula."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from riem_planner.errors import PlannerError
from riem_planner.signals.numbers import Number
from riem_planner.signals.state import Vector


def name_of(function: Callable[..., Any]) -> str:
    """What a function is called in messages."""
    return str(getattr(function, "__name__", type(function).__name__))


def takes(function: Callable[..., Any], count: int) -> bool:
    """Whether a function can be called with this many arguments."""
    try:
        inspect.signature(function).bind(*range(count))
    except TypeError:
        return False
    except ValueError:  # compiled functions may have no signature to check
        pass
    return True


def call(
    function: Callable[..., Any], arguments: tuple[Any, ...], what: str, *, single: bool
) -> Vector:
    """The function's result as a flat vector, which has one entry if `single`.

    Raises:
        PlannerError: if the function fails on the numbers of a formula, or returns something else.
    """
    try:
        with np.errstate(all="ignore"):
            result = np.asarray(function(*arguments), object).ravel()
        if not result.size or (single and result.size > 1):
            raise ValueError(f"it returns {result.size} values")
        return np.array([x if isinstance(x, Number) else _constant(x) for x in result], object)
    except PlannerError as error:
        raise PlannerError(f"the {what} function {name_of(function)!r}: {error}") from None
    except Exception as error:
        raise PlannerError(
            f"the {what} function {name_of(function)!r} cannot be differentiated: "
            f"{type(error).__name__}: {error}. It must return one number"
            f"{'' if single else ' or a vector'}, using arithmetic and smooth functions of NumPy "
            "(np.sin, not math.sin), with no branch on its arguments."
        ) from error


def _constant(value: Any) -> float:
    if isinstance(value, (bool, np.bool_, str)):
        raise TypeError(f"it returns {value!r}")
    return float(value)

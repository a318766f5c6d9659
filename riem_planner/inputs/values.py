"""Readers of numbers, angles, flags and names, as people type them.

Each gives the checked value, or raises a PlannerError. `what` is the value's name in that message.
"""

import difflib
import math
import re
import reprlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from numbers import Real
from typing import Any

import numpy as np

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError

LARGEST = 1e9
"""No quantity in a request is larger than this in size."""

DECIMAL = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_ANGLE = re.compile(
    rf"({DECIMAL.pattern})\s*(?:(deg|degrees?|°)|rad|radians?)(?:/s(?:\^?[23]|[²³])?)?", re.I
)
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 100
_SHORT.maxlevel = 2


def quote(value: object) -> str:
    """Write a value for a message, shortened if it is long."""
    try:
        return _SHORT.repr(value.item() if isinstance(value, np.generic) else value)
    except ValueError:  # Python refuses to print integers of thousands of digits
        return "a huge integer"


@contextmanager
def blaming(subject: object) -> Iterator[None]:
    """Put `subject`, such as a file's name, before the message of an error raised inside."""
    try:
        yield
    except PlannerError as error:
        raise PlannerError(f"{subject}: {error}", error.status, error.exhibit) from None


def suggestion(name: object, choices: Collection[str]) -> str:
    """Write the sentence that offers the nearest of `choices` to a wrong name, or lists them."""
    lowered = {choice.lower(): choice for choice in choices}
    if nearest := difflib.get_close_matches(str(name)[:100].lower(), lowered, n=1):
        return f"Did you mean {lowered[nearest[0]]!r}?"
    if not choices:
        return "There are none to choose from."
    listed = list(choices)
    return f"Choose from: {', '.join(listed[:40])}{', ...' if listed[40:] else '.'}"


def choice(value: object, choices: Collection[str], what: str) -> str:
    """Check that `value` is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise PlannerError(f"unknown {what} {quote(value)}. {suggestion(value, choices)}")
    return value


def is_empty(value: object) -> bool:
    """Whether a value is None or holds nothing. Unlike `not`, this takes NumPy's arrays too."""
    return not (value.size if isinstance(value, np.ndarray) else value)


def mapping(value: object, what: str) -> Mapping[Any, Any]:
    """Check that `value` is a mapping."""
    if type(value) is not dict and not isinstance(value, Mapping):
        raise PlannerError(f"{what} must be a mapping of names to values, not {quote(value)}.")
    return value


def record(
    value: object, what: str, required: Collection[str], optional: Collection[str] = ()
) -> dict[str, Any]:
    """Check the keys of a mapping, and give it without those whose value is None."""
    given = mapping(value, what)
    for key in given:
        if key not in required and key not in optional:
            choice(key, [*required, *optional], f"{what} key")
    for key in required:
        if given.get(key) is None:
            raise PlannerError(f"{what} needs {key!r}.")
    return {key: item for key, item in given.items() if item is not None}


def sequence(value: object, what: str, most: int = 10_000) -> list[Any]:
    """Read a list, a tuple or an array as a list, of at most `most` items."""
    if isinstance(value, (str, bytes, bytearray, Mapping, set, frozenset)):
        raise PlannerError(f"{what} must be a list, not {quote(value)}.")
    items: Any = value
    try:
        count = len(items)
    except TypeError:
        raise PlannerError(f"{what} must be a list, not {quote(value)}.") from None
    if count > most:
        raise PlannerError(f"{what} has {count} entries; at most {most} are accepted.")
    return list(items.tolist() if isinstance(items, np.ndarray) else items)


def number(value: object, what: str) -> float:
    """Read a finite number, from a number or its text. True and False are not numbers."""
    given = value
    if type(value) is not float:
        if isinstance(value, np.ndarray) and value.ndim == 0:
            value = value.item()
        if isinstance(value, str):
            text = value.strip().replace("\N{MINUS SIGN}", "-")
            if not DECIMAL.fullmatch(text):
                hint = " Write a decimal point, and no comma." if "," in text else ""
                raise PlannerError(f"{what} must be a finite number, not {quote(given)}.{hint}")
            value = float(text)
        elif isinstance(value, bool) or not isinstance(value, (int, Real)):
            raise PlannerError(f"{what} must be a number, not {quote(given)}.")
    real: Any = value
    if not abs(real) <= LARGEST:
        raise PlannerError(
            f"{what} must be a finite number, at most {LARGEST:g} in size, not {quote(given)}."
        )
    return float(real)


def positive(value: object, what: str, most: float = LARGEST) -> float:
    """Read a number above 0, and at most `most`."""
    result = number(value, what)
    if not 0 < result <= most:
        bound = f" and at most {most:g}" if most < LARGEST else ""
        raise PlannerError(f"{what} must be above 0{bound}, not {quote(value)}.")
    return result


def non_negative(value: object, what: str) -> float:
    """Read a number that is 0 or more."""
    result = number(value, what)
    if result < 0:
        raise PlannerError(f"{what} must be 0 or more, not {quote(value)}.")
    return result


def coordinate(value: object, what: str, *, angular: bool, degrees: bool = False) -> float:
    """Read a joint's position, velocity or acceleration, and give it in SI units.

    Text such as "90 deg" or "1.5 rad" states its own unit. A bare number is in degrees if `degrees`
    is set and the joint is `angular`.
    """
    if isinstance(value, str) and (stated := _ANGLE.fullmatch(value.strip())):
        if not angular:
            raise PlannerError(
                f"{what} is {quote(value)}, an angle, but the joint is prismatic. Give metres."
            )
        value, degrees = stated[1], bool(stated[2])
    result = number(value, what)
    return math.radians(result) if degrees and angular else result


def in_degrees(units: object) -> bool:
    """Tell whether a request's `units` asks for degrees."""
    return units is not None and choice(units, ("radians", "degrees"), "units") == "degrees"


def numbers(value: object, what: str, count: int) -> Array:
    """Read a list of exactly `count` finite numbers."""
    items = value if type(value) is list and len(value) == count else sequence(value, what)
    if len(items) != count:
        raise PlannerError(f"{what} needs {count} numbers, and has {len(items)}.")
    return np.array([number(item, what) for item in items])


def components(value: object, what: str, names: str = "xyz") -> Array:
    """Read a vector from a list or, as ROS messages print it, from {x, y, z}."""
    if isinstance(value, Mapping):
        fields = record(value, what, tuple(names))
        value = [fields[name] for name in names]
    return numbers(value, what, len(names))


def flag(value: object, what: str) -> bool:
    """Read true or false, which may also be spelt yes, no, on or off."""
    if isinstance(value, (bool, np.bool_)):
        return bool(value)
    if isinstance(value, str) and value.lower() in _FLAGS:
        return _FLAGS[value.lower()]
    raise PlannerError(f"{what} must be true or false, not {quote(value)}.")


def frozen(values: Any, dtype: type = float) -> Any:
    """Copy values into an array that cannot be changed."""
    array: Any = np.array(values, dtype=dtype)
    array.flags.writeable = False
    return array

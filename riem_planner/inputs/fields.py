"""Readers for the fields of records: numbers, flags, names, vectors, lists and nested records.

Each also knows its JSON Schema. Those that need a robot are in model/fields.py.
"""

from collections.abc import Collection
from functools import partial
from typing import Annotated, Any

import numpy as np

from riem_planner.errors import PlannerError
from riem_planner.inputs import values
from riem_planner.inputs.schema import JsonSchema, Read, ReadInContext, Unit, read_record
from riem_planner.inputs.values import DECIMAL, LARGEST, quote

_NUMBER_TEXT = DECIMAL.pattern.replace("[-+]", "[-+\N{MINUS SIGN}]")


def number_form(**bounds: float) -> JsonSchema:
    """Write the JSON Schema of a number, which may be in quotes."""
    return {"type": ["number", "string"], "pattern": rf"^\s*{_NUMBER_TEXT}\s*$", **bounds}


def vector_form(names: str) -> JsonSchema:
    """Write the JSON Schema of a vector: a list, or a mapping such as {x, y, z}."""
    return {
        "type": ["array", "object"],
        "items": number_form(),
        "minItems": len(names),
        "maxItems": len(names),
        "properties": {name: number_form() for name in names},
        "required": list(names),
        "additionalProperties": False,
    }


ANGLE_FORM = {
    "type": ["number", "string"],
    "pattern": rf"^\s*{_NUMBER_TEXT}\s*(([dD][eE][gG]|[rR][aA][dD]|°).*)?$",
}
"""The JSON Schema of a number that may state an angle's unit."""


def as_given(form: Any) -> Read:
    """Make a reader that checks nothing, for a value that is read later, or never."""
    return Read(lambda value, _: value, form)


def positive(most: float = LARGEST) -> Read:
    """Make the reader of a number above 0, and at most `most`."""
    return Read(partial(values.positive, most=most), number_form(exclusiveMinimum=0, maximum=most))


def between(least: float, most: float) -> Read:
    """Make the reader of a number from `least` to `most`."""

    def read(value: object, what: str) -> float:
        if not least <= (result := values.number(value, what)) <= most:
            raise PlannerError(f"{what} must be from {least:g} to {most:g}, not {quote(value)}.")
        return result

    return Read(read, number_form(minimum=least, maximum=most))


def count(most: int) -> Read:
    """Make the reader of a whole number from 1 to `most`."""

    def read(value: object, what: str) -> int:
        if not (result := values.positive(value, what, most)).is_integer():
            raise PlannerError(f"{what} must be a whole number, not {quote(value)}.")
        return int(result)

    return Read(read, number_form(minimum=1, maximum=most, multipleOf=1))


def one_of(names: Collection[str]) -> Read:
    """Make the reader of one of these names."""
    return Read(lambda value, what: values.choice(value, names, what), {"enum": list(names)})


def nested(kind: type) -> Read:
    """Make the reader of a record inside another."""
    return ReadInContext(lambda context, value, what: read_record(kind, value, what, context), kind)


def list_of(item: Read, name: str, most: int = 10_000) -> Read:
    """Make the reader of a list. `name` is an item's in messages, where {} is its number from 1."""

    def read(context: Any, value: object, what: str) -> tuple[Any, ...]:
        items = enumerate(values.sequence(value, what, most), 1)
        return tuple(item(given, name.format(number), context) for number, given in items)

    return ReadInContext(read, list[Annotated[Any, item]])


def unchecked_list(form: Any, most: int = 10_000) -> Read:
    """Make the reader of a list whose items, of this form, are read later."""
    return Read(partial(values.sequence, most=most), list[Annotated[Any, as_given(form)]])


def _direction(value: object, what: str) -> tuple[float, ...]:
    vector = values.components(value, what)
    if (length := np.linalg.norm(vector)) < 1e-9:
        raise PlannerError(f"{what} has no length. Give a direction, such as [0, 0, 1].")
    return tuple((vector / length).tolist())


NUMBER = Read(values.number, number_form())
POSITIVE = positive()
NON_NEGATIVE = Read(values.non_negative, number_form(minimum=0))
FLAG = Read(
    values.flag,
    {"anyOf": [{"type": "boolean"}, {"enum": ["true", "false", "yes", "no", "on", "off"]}]},
)
VECTOR = Read(values.components, vector_form("xyz"))
TEXT = as_given({"type": "string"})
"""A name that is checked later, against what it names."""

Number = Annotated[float, NUMBER]
"""Any finite number, or its text."""
Positive = Annotated[float, POSITIVE]
"""A number above 0."""
Weight = Annotated[float, NON_NEGATIVE]
"""A number that is 0 or more. Every cost has a field `weight`, of this type or JointWeights."""
Flag = Annotated[bool, FLAG]
"""True or false."""
Position = Annotated[np.ndarray, VECTOR, Unit("m")]
"""A point x, y, z, from a list or a mapping."""
Direction = Annotated[tuple[float, float, float], Read(_direction, vector_form("xyz"))]
"""Any vector but zero. It is scaled to length 1."""
Unread = Annotated[Any, as_given({})]
"""A key that is accepted with any value, and has no effect."""

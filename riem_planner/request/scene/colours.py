"""The colours of a scene's objects. Only pictures use them."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from riem_planner.errors import PlannerError
from riem_planner.inputs.schema import Read
from riem_planner.inputs.values import number, quote, record

_HEX = re.compile(r"#(?:[0-9a-fA-F]{2}){3,4}")


def read_colour(value: Any, what: str) -> tuple[float, ...]:
    """Read red, green, blue and opacity, each from 0 to 1. The opacity may be left out."""
    parts: list[float] = []
    if isinstance(value, str) and _HEX.fullmatch(value):
        parts = [byte / 255 for byte in bytes.fromhex(value[1:])]
    elif isinstance(value, Mapping):
        given = record(value, what, ("r", "g", "b"), ("a",))
        parts = [number(given[key], what) for key in "rgba" if key in given]
    elif isinstance(value, (list, tuple)):
        parts = [number(part, what) for part in value]
    if len(parts) not in (3, 4) or not 0 <= min(parts) <= max(parts) <= 1:
        raise PlannerError(
            f"{what} must be [red, green, blue] from 0 to 1, perhaps with an opacity, or text "
            f"such as '#c8a165', not {quote(value)}."
        )
    return (*parts, 1.0)[:4]


COLOUR = Read(read_colour, {"type": ["array", "object", "string"]})


def with_colours(objects: list[Any], object_colors: object) -> list[Any]:
    """Give collision objects the colours of a planning scene's `object_colors`.

    MoveIt wrote those, and no plan depends on them, so one that cannot be read is passed over.
    """
    colours = {}
    for entry in object_colors if isinstance(object_colors, list) else ():
        with suppress(PlannerError, LookupError, TypeError):
            colours[str(entry["id"])] = read_colour(entry["color"], "color")
    return [
        {"color": colours[str(item.get("id"))], **item}
        if isinstance(item, Mapping) and str(item.get("id")) in colours
        else item
        for item in objects
    ]

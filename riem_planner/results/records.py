"""A request → the record that a plan file holds for it."""

import json
import math
from collections.abc import Mapping
from typing import Any

from riem_planner.errors import PlannerError

FORMAT = 1


def identifier(request: Mapping[str, Any]) -> str | float | None:
    """The request's `id`, which is echoed."""
    value = request.get("id")
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    raise PlannerError("id must be text or a number.")


def success(name: object, plan: Mapping[str, Any], **more: str) -> str:
    """The JSON line of a plan."""
    return json.dumps({"format": FORMAT, "id": name, **more, **plan}, allow_nan=False) + "\n"


def failure(name: object, error: PlannerError, **more: str) -> str:
    """The JSON line of a request that has no plan."""
    record = {"format": FORMAT, "id": name, "status": error.status.value, "message": str(error)}
    return json.dumps(record | more) + "\n"

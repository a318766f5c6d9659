"""The JSON Schema of a request file, with which editors complete and check its keys."""

from typing import Any

from riem_planner.inputs.fields import ANGLE_FORM, number_form
from riem_planner.inputs.schema import JsonSchema, json_schema, parts_of
from riem_planner.request.keys import Request

_SHARED = {"Number": number_form(), "Angle": ANGLE_FORM}
"""Forms that occur so often that the schema lists them once."""


def request_schema() -> JsonSchema:
    """Write the schema. It checks a request's form, and nothing that depends on the robot."""
    parts = parts_of(Request)
    records = json_schema(tuple[*parts])["$defs"]  # type: ignore[valid-type]
    for record in records.values():
        _finish(record)
    own = [records.pop(part.__name__) for part in parts]
    keys = {key: form for part in own for key, form in part["properties"].items()}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A request for riem-planner",
        "type": "object",
        "properties": _shorten(keys),
        "required": [key for part in own for key in part.get("required", ()) if key != "urdf"],
        "allOf": [_either("urdf", "moveit_config"), _either("goal", "steps")],
        "additionalProperties": False,
        "$defs": _shorten(records) | _SHARED,
    }


def _either(*keys: str) -> JsonSchema:
    """Require one of the keys to have a value."""
    given = [{"required": [key], "properties": {key: {"not": {"type": "null"}}}} for key in keys]
    return {"anyOf": given}


def _finish(record: JsonSchema) -> None:
    """Forbid unknown keys, let optional ones be null, and put units where editors show them."""
    record["additionalProperties"] = False
    for key, form in record["properties"].items():
        notes = {note: form.pop(note) for note in ("description", "default") if note in form}
        if "description" in notes:
            notes["description"] = " ".join(notes["description"].split())
        if unit := form.pop("x-unit", None):
            notes["description"] = f"{notes.get('description', '')} Unit: {unit}.".strip()
        forms = form["anyOf"] if form.keys() == {"anyOf"} else [form]
        if key not in record.get("required", ()):
            forms = [*forms, {"type": "null"}]
        record["properties"][key] = notes | {"anyOf": forms}


def _shorten(part: Any) -> Any:
    """Replace each of the shared forms by a reference to it."""
    if isinstance(part, list):
        return [_shorten(item) for item in part]
    if not isinstance(part, dict):
        return part
    for name, form in _SHARED.items():
        if part == form:
            return {"$ref": f"#/$defs/{name}"}
    return {key: _shorten(item) for key, item in part.items()}

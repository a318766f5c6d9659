"""The manual's tables of keys, written from their declarations.

A page marks a table's place with `<!-- table: NAME -->` and `<!-- end of table -->`. To write the
tables anew, run `python -m riem_planner.request.manual docs/*.md`.
"""

import json
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from riem_planner.constraints import CONSTRAINTS
from riem_planner.constraints.tool_speed import ToolSpeed
from riem_planner.costs import COSTS
from riem_planner.goals import GOALS
from riem_planner.goals.tolerance import PoseTolerance
from riem_planner.inputs.schema import json_schema, keys_of, parts_of, summary
from riem_planner.model.keys import RobotKeywords
from riem_planner.model.payload import Payload
from riem_planner.request.costs import TerminalCost
from riem_planner.request.keys import Request, StepKeys
from riem_planner.request.paths import PathKeys, PathPose, PathToleranceKeys

_TABLE = re.compile(r"(<!-- table: (\w+) -->\n).*?(<!-- end of table -->)", re.DOTALL)
_COLUMNS = ["Key", "Meaning", "Unit", "Default"]
_Row = list[str]


def with_tables(page: str) -> str:
    """Give a page's text with each of its marked tables written anew."""
    return _TABLE.sub(lambda found: f"{found[1]}{_table(found[2])}{found[3]}", page)


def _table(name: str) -> str:
    records = {"request": Request, "step": StepKeys, "robot": RobotKeywords}
    groups: dict[str, Mapping[str, type]] = {
        "records": {
            "payload": Payload,
            "tool_speed": ToolSpeed,
            "terminal_cost": TerminalCost,
            "tolerance": PoseTolerance,
        },
        "costs": COSTS,
        "constraints": CONSTRAINTS,
        "goals": GOALS,
        "paths": {"path": PathKeys, "tolerance": PathToleranceKeys, "a pose": PathPose},
    }
    if name in records:
        header = _COLUMNS
        rows = [row for part in parts_of(records[name]) for row in _key_rows(part)]
    else:
        header, rows = ["Name", *_COLUMNS], list(_term_rows(groups[name]))
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"|{'|'.join(map(_cell, line))}|\n" for line in lines)


def _term_rows(terms: Mapping[str, type]) -> Iterator[_Row]:
    for name, kind in terms.items():
        yield [f"`{name}`", "", summary(kind), "", ""]
        for key, meaning, unit, default in _key_rows(kind):
            if key != "`weight`":
                yield ["", key, meaning, unit, default]
            elif meaning:  # every cost has a weight, which is 1 if the cost is only named
                yield ["", key, meaning, unit, "`1`"]


def _key_rows(kind: type) -> Iterator[_Row]:
    described, keys = json_schema(kind)["properties"], keys_of(kind)
    for key, form in described.items():
        default = "Required" if key in keys.required else _literal(form.get("default"))
        yield [f"`{key}`", form.get("description", ""), form.get("x-unit", ""), default]


def _literal(value: object) -> str:
    """Write a default as it would be typed in YAML."""
    if value is None:
        return ""
    text = value if isinstance(value, str) else re.sub(r"\.0\b", "", json.dumps(value))
    return f"`{text}`"


def _cell(text: str) -> str:
    words = text.removesuffix(".").replace("|", r"\|").split()
    return " " + "".join(f"{word} " for word in words)


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]):
        path.write_text(with_tables(path.read_text("utf-8")), "utf-8")

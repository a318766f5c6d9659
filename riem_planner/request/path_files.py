"""Reading a path's points from a CSV file, into the form in which a request would list them."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError
from riem_planner.inputs.files import FileName, locate
from riem_planner.inputs.tables import Table, read_table
from riem_planner.inputs.values import blaming, quote, suggestion
from riem_planner.model.joint_values import JointReader

_POSITION, _RPY, _QUATERNION = ("x", "y", "z"), ("roll", "pitch", "yaw"), ("qx", "qy", "qz", "qw")
_BY_WIDTH = {3: _POSITION, 6: (*_POSITION, *_RPY), 7: (*_POSITION, *_QUATERNION)}
_SKIPPED = ("", "t", "time", "time_from_start", "index", "id", "point", "n", "#")
"""Columns that say nothing about where a point is."""


def read_points(reader: JointReader, name: FileName, joints: bool) -> list[Any]:
    """Rows of joint positions, or poses. Their angles are in the request's units."""
    path = locate(name, Path.cwd())
    table = read_table(path)
    with blaming(path):
        return _joint_rows(reader, table) if joints else _poses(reader, table)


def _joint_rows(reader: JointReader, table: Table) -> list[Any]:
    names = reader.robot.joint_names
    found = _columns(table, names, names)
    if missing := [name for name in names if name not in found]:
        raise PlannerError(f"it has no column for {', '.join(missing)}. Give one for each joint.")
    columns = [
        _angles(reader, table, found[name]) if angular else _scaled(table, found[name], "m", 1.0)
        for name, angular in zip(names, reader.robot.angular, strict=True)
    ]
    return list(np.column_stack(columns).tolist())


def _poses(reader: JointReader, table: Table) -> list[Any]:
    found = _columns(table, [*_POSITION, *_RPY, *_QUATERNION], _BY_WIDTH.get(table.width, ()))
    if set(found) not in map(set, _BY_WIDTH.values()):
        raise PlannerError(
            "it needs the columns x, y, z, and for orientations either qx, qy, qz, qw or roll, "
            f"pitch, yaw. It has {', '.join(found) or 'none of them'}."
        )
    keys = {"position": [_scaled(table, found[name], "m", 1.0) for name in _POSITION]}
    if "qw" in found:
        keys["orientation"] = [table.column(found[name]) for name in _QUATERNION]
    if "yaw" in found:
        keys["rpy"] = [_angles(reader, table, found[name]) for name in _RPY]
    rows = zip(*(np.column_stack(columns).tolist() for columns in keys.values()), strict=True)
    return [dict(zip(keys, row, strict=True)) for row in rows]


def _columns(table: Table, known: list[str], unnamed: Any) -> dict[str, int]:
    """Name → column. With no header, the columns are `unnamed`, in that order."""
    if not table.headings:
        if table.width != len(unnamed):
            raise PlannerError(
                f"it has {table.width} columns and no header. Name them in a first row, from: "
                f"{', '.join(known)}."
            )
        return {name: index for index, name in enumerate(unnamed)}
    found, by_lower = {}, {name.lower(): name for name in known}
    for index, heading in enumerate(table.headings):
        name = heading.name if heading.name in known else by_lower.get(heading.name.lower())
        if name is None and heading.name.lower() not in _SKIPPED:
            raise PlannerError(
                f"the column {quote(heading.text)} is unknown. {suggestion(heading.name, known)}"
            )
        if name in found:
            raise PlannerError(f"it has two columns for {name!r}. Keep one.")
        if name is not None:
            found[name] = index
    return found


def _angles(reader: JointReader, table: Table, index: int) -> Array:
    own = math.radians(1) if reader.degrees else 1.0
    return _scaled(table, index, "rad", own) / own


def _scaled(table: Table, index: int, unit: str, default: float) -> Array:
    factor = table.headings[index].factor(unit, default) if table.headings else default
    return factor * table.column(index)

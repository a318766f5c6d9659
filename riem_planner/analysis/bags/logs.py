"""A CSV log → the same stream of joint states that a bag gives."""

import re
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from riem_planner.analysis.bags.decoding import CONTROLLER_STATE, FIELDS, MessageRows, Nanoseconds
from riem_planner.analysis.bags.log_columns import (
    LogColumn,
    LogColumns,
    joint_columns,
    stamp_columns,
    time_column,
)
from riem_planner.analysis.bags.storage import Topic
from riem_planner.analysis.bags.streams import Stream
from riem_planner.arrays import Array
from riem_planner.errors import PlannerError
from riem_planner.inputs.files import read_text
from riem_planner.inputs.tables import MAX_TABLE_BYTES, Table, parse_table
from riem_planner.inputs.values import LARGEST, quote
from riem_planner.model.robot import Robot

SLOWEST_PERIOD = 0.9
"""Seconds. Rows that are further apart than this cannot show a motion."""
DOUBTFUL_PERIOD = 0.21
"""Rows that are further apart than this, in no stated unit, may be milliseconds apart."""
TURN = 2 * np.pi
_EPOCHS = ((1e17, 1e-9), (1e14, 1e-6), (1e11, 1e-3))
"""Times since 1970 show their unit by their size."""
_EFFORT_UNITS = {"": 1.0, "nm": 1.0, "mnm": 1e-3, "nmm": 1e-3, "ncm": 1e-2, "knm": 1e3}
_EFFORT_UNITS |= {"n": 1.0, "kn": 1e3}
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}[T ]")


def read_log(path: Path, robot: Robot, warnings: list[str]) -> Stream:
    """Read a table with a time and the joints' positions, and perhaps velocities and efforts."""
    table = parse_table(text := read_text(path, MAX_TABLE_BYTES))
    if (
        len(table.cells) > 1
        and not text[-1].isspace()
        and table.cells[-2][-1]
        and not table.cells[-1][-1]
    ):
        warnings.append(f"line {table.lines[-1]} is cut off, and is left out.")
        table = replace(table, lines=table.lines[:-1], cells=table.cells[:-1])
    clock, nanoseconds = stamp_columns(table) or (time_column(table), None)
    columns = joint_columns(table, robot, warnings)
    names = tuple(name for name in robot.description.movable if (name, "position") in columns)
    if clock is None or not names:
        first = robot.joint_names[0]
        has = quote([one.text for one in table.headings]) if table.headings else "none"
        raise PlannerError(
            f"a log needs a header that names the time and the joints, such as: time, position "
            f"{first}, effort {first}, … It has {has}."
        )
    _refuse_mixed_units(robot, columns)
    stream = Stream(Topic(path.name, CONTROLLER_STATE, ""), decoded=True)
    fields = list(FIELDS[CONTROLLER_STATE])
    values = np.full((len(table.cells), len(fields), len(names)), np.nan)
    for (name, quantity), column in columns.items():
        if name not in names or (quantity == "current" and (name, "effort") in columns):
            continue
        field = "effort" if quantity == "current" else quantity
        factor = _factor(robot, name, field, column)
        if field == "effort" and (factor is None or quantity == "current"):
            stream.not_torque.add(name)
        numbers = table.column(column.place, gaps=True) * (factor or 1.0)
        if (huge := abs(numbers) > LARGEST).any():
            line = table.lines[huge.argmax()]
            raise PlannerError(f"line {line}: {quote(column.heading.text)} is over {LARGEST:g}.")
        if field in ("position", "reference"):
            _refuse_other_units(robot, name, column, numbers)
        values[:, fields.index(field), names.index(name)] = numbers
    stamps = _stamps(table, clock, nanoseconds, warnings)
    order = np.arange(len(stamps))
    stream.add_rows(MessageRows(order, names, stamps, values), stamps[0] + order)
    return stream


def _factor(robot: Robot, joint: str, field: str, column: LogColumn) -> float | None:
    """What turns a column into SI units. None for an effort that is no torque or force."""
    if field in ("effort", "command"):
        return _EFFORT_UNITS.get(
            re.sub(r"[\W_]", "", column.heading.unit.lower().replace("%", "p"))
        )
    unit = "rad" if robot.description.joints[joint].angular else "m"
    return column.heading.factor(f"{unit}/s" if field == "velocity" else unit)


def _refuse_mixed_units(robot: Robot, columns: LogColumns) -> None:
    """Beside a position in degrees or millimetres, one with no unit is not likely to be in SI."""
    for unit, angular in (("rad", True), ("m", False)):
        headings = [
            column.heading
            for (name, quantity), column in columns.items()
            if quantity in ("position", "reference")
            and robot.description.joints[name].angular == angular
        ]
        other = next((one for one in headings if one.factor(unit) != 1), None)
        if other and (bare := [one.text for one in headings if not one.unit]):
            raise PlannerError(
                f"{quote(other.text)} is in {other.unit}, and {quote(bare)} state no unit. State "
                f"it, as in {bare[0]} [{other.unit}] or [{unit}]."
            )


def _refuse_other_units(robot: Robot, name: str, column: LogColumn, positions: Array) -> None:
    """Refuse degrees or millimetres that the heading does not state. Whole turns are forgiven."""
    joint, known = robot.description.joints[name], positions[~np.isnan(positions)]
    if column.heading.unit or not len(known):
        return
    reach = max(abs(joint.lower), abs(joint.upper)) + (TURN if joint.angular else 0.1)
    if joint.angular and np.isinf(reach) and abs(known).max() > 2 * TURN:
        text = column.heading.text
        raise PlannerError(
            f"the column {quote(text)} reaches {abs(known).max():g}, which may be degrees or many "
            f"turns. State its unit: {text} [deg] or {text} [rad]."
        )
    if abs(known).max() > reach:
        unit, other = ("rad", "deg") if joint.angular else ("m", "mm")
        raise PlannerError(
            f"the column {quote(column.heading.text)} reaches {abs(known).max():g}, which in "
            f"{unit} is far outside the joint's range. State its unit: {column.heading.text} "
            f"[{other}]."
        )


def _stamps(
    table: Table, clock: LogColumn, nanoseconds: LogColumn | None, warnings: list[str]
) -> Nanoseconds:
    """Each row's time in nanoseconds. None is 0, which in a message means that it has no stamp."""
    heading, slowest = clock.heading, SLOWEST_PERIOD
    if nanoseconds is not None:
        whole = table.column(clock.place)
        seconds = whole - whole[0] + 1e-9 * table.column(nanoseconds.place)
    elif _DATE.match(table.cells[0][clock.place]):
        seconds = _dates(table, clock)
    else:
        raw = table.column(clock.place)
        by_size = next((factor for size, factor in _EPOCHS if abs(raw[0]) > size), 1.0)
        seconds = (raw - raw[0]) * heading.factor("s", by_size)
        if not heading.unit and by_size == 1:
            slowest = DOUBTFUL_PERIOD
    steps = np.diff(seconds)
    if not steps.any() or abs(seconds).max() > 1e8:
        raise PlannerError(f"the column {quote(heading.text)} holds no times of a recording.")
    if (period := float(np.median(abs(steps[steps != 0])))) > slowest:
        raise PlannerError(
            f"the times in {quote(heading.text)} are {period:g} s apart, which is too coarse for a "
            f"motion. Write more digits, or state their unit, as in {heading.name} [ms]."
        )
    if (repeated := np.count_nonzero(steps == 0)) > 0.05 * len(steps):
        warnings.append(
            f"{repeated} rows have the time of the row before, and only the last of each counts. "
            "Write the times with more digits."
        )
    if np.median(steps) < 0:
        raise PlannerError(f"the times in {quote(heading.text)} fall. Put the oldest row first.")
    return np.asarray(np.round((seconds - seconds.min()) * 1e9).astype(np.int64) + 10**18)


def _dates(table: Table, clock: LogColumn) -> Array:
    moments = []
    for line, row in zip(table.lines, table.cells, strict=True):
        try:
            moment = datetime.fromisoformat(row[clock.place])
        except ValueError:
            raise PlannerError(
                f"line {line}: {quote(row[clock.place])} is no time, such as 2024-05-17 09:30:00."
            ) from None
        moments.append(moment if moment.tzinfo else moment.replace(tzinfo=UTC))
    return np.array([(moment - moments[0]).total_seconds() for moment in moments])

"""Which column of a CSV log holds what, by the headings."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from riem_planner.errors import PlannerError
from riem_planner.inputs import joint_columns as words
from riem_planner.inputs.joint_columns import joint_headings, look_up, plain_heading
from riem_planner.inputs.tables import Heading, Table
from riem_planner.inputs.values import quote
from riem_planner.model.robot import Robot

_QUANTITIES = {
    "position": words.POSITION,
    "velocity": words.VELOCITY,
    "effort": f"{words.EFFORT} moment",
    "current": "current currents cur",
    "acceleration": words.ACCELERATION,
}
_TIMES = ("header stamp", *words.TIMES, "date time", "datetime", "elapsed time", "elapsed")
"""Of several, the first in this order is taken: a stamp is better than a time of receipt."""
_MEASURED = {"actual", "measured", "meas", "feedback", "field"}
_COMMANDED = {"target", "desired", "des", "reference", "ref", "command", "commanded", "cmd"}
_COMMANDED |= {"setpoint"}
_AS_COMMANDED = {"position": "reference", "effort": "command"}
_NUMBERED = re.compile(r"(?:([a-z]+) ?)??(?:(?:joint|j|axis) ?)?([0-9]+)(?: ([a-z]+))?")
_EFFORT_WORDS = {*_QUANTITIES["effort"].split(), *_QUANTITIES["current"].split()}
_EFFORT_SUFFIX = re.compile(r"(.+?)(?: in |[ _/]+)([mk]?n[ _]?m|k?n|m?a|amps?|pct|percent|%)", re.I)


class LogColumn(NamedTuple):
    place: int
    heading: Heading


LogColumns = dict[tuple[str, str], LogColumn]
"""(joint, quantity) → its column."""


def time_column(table: Table) -> LogColumn | None:
    """The column of the times, if there is one."""
    ranks = {name: rank for rank, name in enumerate(_TIMES)}
    ranks |= {
        name: 0
        for one in table.headings
        if (name := plain_heading(one.name)).endswith("header stamp")
    }
    looked_up = (look_up(heading, ranks) for heading in table.headings)
    found = [(rank, i, heading) for i, (rank, heading) in enumerate(looked_up) if rank is not None]
    return LogColumn(*min(found)[1:]) if found else None


def stamp_columns(table: Table) -> tuple[LogColumn, LogColumn] | None:
    """The whole seconds and the nanoseconds of a stamp that is written in two columns."""
    columns = {plain_heading(one.text): LogColumn(i, one) for i, one in enumerate(table.headings)}
    for name, fraction in columns.items():
        whole = re.sub(r"\bn(?:ano)?(secs?)$", r"\1", name)
        if whole != name and whole in columns and table.column(fraction.place).any():
            return columns[whole], fraction
    return None


def joint_columns(table: Table, robot: Robot, warnings: list[str]) -> LogColumns:
    """Find the joints' columns by their names, or else by their numbers.

    Quantities are those of `_QUANTITIES`, and "reference" and "command" for the position and the
    effort that were asked for.
    """
    movable, kinds = list(robot.description.movable), list(_QUANTITIES)
    meanings = joint_headings(movable, _QUANTITIES.values())
    named: list[tuple[str, str, LogColumn]] = []
    numbered: list[tuple[int, str, LogColumn]] = []
    unread: list[Heading] = []
    for index, given in enumerate(table.headings):
        meaning, heading = look_up(_with_effort_unit(given), meanings)
        commanded, column = False, LogColumn(index, heading)
        if meaning is None:
            name, commanded = _bare(heading.name, meanings)
            meaning = meanings.get(name)
        if meaning is not None:
            if quantity := _role(kinds[meaning[1]], commanded):
                named.append((meaning[0], quantity, column))
        elif match := _NUMBERED.fullmatch(name):
            word = match[1] if match[1] not in ("joint", "j", "axis", None) else match[3] or "q"
            kind = next((k for k, known in _QUANTITIES.items() if word in known.split()), "")
            if quantity := _role(kind, commanded):
                numbered.append((int(match[2]), quantity, column))
        else:
            unread.append(heading)
    if not any(quantity == "position" for _, quantity, _ in named):
        joints = _numbering(table, robot, numbered, warnings)
        named += [(joints[n], quantity, column) for n, quantity, column in numbered if n in joints]
    else:
        _check_numbered_among_named(robot, named, numbered, warnings)
    found: LogColumns = {}
    for joint, quantity, column in named:
        if (twin := found.setdefault((joint, quantity), column)) is not column:
            raise PlannerError(
                f"the columns {quote(twin.heading.text)} and {quote(column.heading.text)} mean the "
                "same. Keep one."
            )
    _check_unread(robot, found, unread, warnings)
    return found


def _with_effort_unit(heading: Heading) -> Heading:
    """Find the unit in a heading such as elbow_torque_Nm."""
    found = None if heading.unit else _EFFORT_SUFFIX.fullmatch(heading.text)
    if found and _EFFORT_WORDS & {*re.findall(r"[a-z]+", found[1].casefold())}:
        return Heading(heading.text, found[1], found[2])
    return heading


def _check_numbered_among_named(
    robot: Robot,
    named: Sequence[tuple[str, str, LogColumn]],
    numbered: Sequence[tuple[int, str, LogColumn]],
    warnings: list[str],
) -> None:
    """A log that counts from joint_0 would be off by one on a robot that counts from joint_1."""
    placed = {joint for joint, quantity, _ in named if quantity == "position"}
    lacking = [joint for joint in robot.joint_names if joint not in placed]
    spare = [one.heading.text for _, kind, one in numbered if kind == "position"]
    if lacking and spare:
        raise PlannerError(
            f"{quote(spare)} name no joint, and there is no position for {', '.join(lacking)}. "
            f"Name the columns after the robot's joints: {', '.join(robot.joint_names)}."
        )
    if ignored := [one.heading.text for _, kind, one in numbered if kind == "effort"]:
        warnings.append(f"{quote(ignored)} name no joint, and are left out.")


def _check_unread(
    robot: Robot, found: LogColumns, unread: Sequence[Heading], warnings: list[str]
) -> None:
    """Object to a column that names a joint and is not understood, if it may be what is lacking."""
    perhaps_effort = []
    for joint in robot.joint_names:
        name = f" {plain_heading(joint)} "
        own = [one.text for one in unread if name in f" {plain_heading(one.text)} "]
        if own and (joint, "position") not in found:
            raise PlannerError(
                f"{joint} has no position, and {quote(own)} cannot be understood. Name its column "
                f"'position {joint}', or leave the joint out with --joints."
            )
        if found.keys().isdisjoint({(joint, "effort"), (joint, "current")}):
            perhaps_effort += own
    if perhaps_effort:
        warnings.append(
            f"{quote(perhaps_effort)} cannot be understood, and are left out. A torque's column "
            f"is named like 'effort {robot.joint_names[0]}'."
        )


def _bare(name: str, meanings: dict[str, tuple[str, int]]) -> tuple[str, bool]:
    """A heading without its topic and its words such as "actual"; and whether it is a command."""
    parts, every = name.split("/"), re.findall(r"[a-z]+", name.casefold())
    commanded = any(word.removesuffix("s") in _COMMANDED for word in every)
    qualifier = rf"\b(?:{'|'.join(_MEASURED | _COMMANDED)})(?=\b|[0-9])"
    tails = (plain_heading(" ".join(parts[first:])) for first in range(len(parts)))
    options = [" ".join(re.sub(qualifier, "", tail).split()) for tail in tails]
    known = (one for one in options if one in meanings or _NUMBERED.fullmatch(one))
    return next(known, options[0]), commanded


def _role(kind: str, commanded: bool) -> str:
    """The quantity that a column is read as; empty if it is of no use."""
    return _AS_COMMANDED.get(kind, "") if commanded else "" if kind == "acceleration" else kind


def _numbering(
    table: Table, robot: Robot, numbered: Sequence[tuple[int, str, LogColumn]], warnings: list[str]
) -> dict[int, str]:
    """Number → joint: by the names that `rostopic echo -p` writes, or else in the robot's order."""
    names = {}
    for index, heading in enumerate(table.headings):
        if match := re.fullmatch(r"(?:field )?name ?([0-9]+)", plain_heading(heading.text)):
            cells = {row[index] for row in table.cells}
            if len(cells) > 1:
                raise PlannerError(
                    f"the column {quote(heading.text)} names several joints, "
                    f"{quote(sorted(cells))}. Give the bag itself, or one joint in each column."
                )
            names[int(match[1])] = cells.pop()
    if names:
        return {number: name for number, name in names.items() if name in robot.description.movable}
    positions = sorted((n, one) for n, kind, one in numbered if kind == "position")
    numbers = sorted({number for number, _ in positions})
    if not numbers:
        return {}
    if len(numbers) != len(robot.joint_names):
        raise PlannerError(
            f"it has positions for {len(numbers)} numbered joints, and the robot has "
            f"{', '.join(robot.joint_names)}. Name them in order with --joints, or in the header."
        )
    if early := [one.heading.text for number, _, one in numbered if number < numbers[0]]:
        raise PlannerError(
            f"the positions are counted from {numbers[0]}, and {quote(early)} from less. Give "
            "each joint one number in all its columns."
        )
    pairs = zip(positions, robot.joint_names, strict=False)
    taken = ", ".join(f"{column.heading.text} as {joint}" for (_, column), joint in pairs)
    warnings.append(f"the columns are taken in order: {taken}. --joints gives another order.")
    return dict(zip(numbers, robot.joint_names, strict=True))

"""Finding a trajectory's times and joints among the columns of a table, by their headings."""

import numpy as np

from riem_planner.arrays import Array
from riem_planner.checking.rounding import rounding_of
from riem_planner.errors import PlannerError
from riem_planner.inputs import joint_columns as words
from riem_planner.inputs.tables import Heading, Table
from riem_planner.inputs.values import LARGEST, quote
from riem_planner.model.robot import Robot
from riem_planner.request.keys import MAX_STEPS
from riem_planner.results.points import TimedPoints

_WORDS = (words.POSITION, words.VELOCITY, words.ACCELERATION, f"{words.EFFORT} jerk")
"""For each derivative of the position; and then for what the check works out by itself."""
_KINDS = ("position", "velocity", "acceleration")
_PER_SECOND = ("", "/s", "/s²")
_STEP, _STEP_END = ("", 1), ("", 2)
_Columns = dict[tuple[str, int], tuple[int, Heading]]
"""(joint, derivative) → its column's index and heading. The time is that of the joint ""."""


def read_columns(robot: Robot, table: Table) -> tuple[TimedPoints, Array, Array, list[str]]:
    """Give the points, the rounding of their states and times, and the headings not understood."""
    found, unread = _match(robot, table)
    example = f"time, position {', position '.join(robot.joint_names[:2])}, …"
    if ("", 0) not in found or not any((name, 0) in found for name in robot.joint_names):
        has = quote([one.text for one in table.headings]) if table.headings else "none"
        raise PlannerError(
            f"it needs a header that names the time and the joints, such as: {example} "
            f"It has {has}."
        )
    index, heading = found["", 0]
    raw, factor = table.column(index), heading.factor("s")
    times, time_errors = raw * factor, rounding_of(raw[:, None], factor)[:, 0]
    if (stuck := np.flatnonzero(np.diff(times) <= 0)).size:
        row = stuck[0] + 1
        raise PlannerError(
            f"line {table.lines[row]}: the time {raw[row]:.12g} follows {raw[row - 1]:.12g}. Times "
            "have to increase, so write them with enough digits, and each row once."
        )
    names = [name for name in robot.description.movable if (name, 0) in found]
    shape = len(times), len(names), _derivatives(robot, found)
    values, factors = np.zeros(shape), np.ones(shape[1:])
    for (name, order), (index, heading) in found.items():
        if name in names and order < shape[2]:
            unit = "rad" if robot.description.joints[name].angular else "m"
            raw, factor = table.column(index), heading.factor(unit + _PER_SECOND[order])
            if abs(raw).max() > LARGEST:
                line = table.lines[abs(raw).argmax()]
                raise PlannerError(f"line {line}: {quote(heading.text)} is over {LARGEST:g}.")
            values[:, names.index(name), order], factors[names.index(name), order] = raw, factor
    errors = np.stack([rounding_of(values[..., k], factors[:, k]) for k in range(shape[2])], axis=2)
    index, heading = found.get(_STEP_END, found["", 0])
    told = table.column(index) * heading.factor("s")
    ends = _step_ends(times, table.column(found[_STEP][0]), told) if _STEP in found else ()
    return (
        TimedPoints("table", names, times, values * factors, None, ends),
        errors,
        time_errors,
        unread,
    )


def _step_ends(times: Array, steps: Array, told: Array) -> tuple[float, ...]:
    """When each step ends; nothing if the column does not count steps from 1.

    That is the time of its last row, or the one `told` in that row if it comes before the next.
    """
    counts = (np.diff(steps) >= 0).all() and 1 <= steps[0] <= steps[-1] <= MAX_STEPS
    if not counts or (steps % 1).any():
        return ()
    rows = (steps.searchsorted(np.arange(1, steps[-1] + 1), "right") - 1).clip(0)
    fits = (times <= told) & (told < np.r_[times[1:], times[-1]])
    return tuple(np.where(fits, told, times)[rows].tolist())


def _match(robot: Robot, table: Table) -> tuple[_Columns, list[str]]:
    meanings = dict.fromkeys(words.TIMES, ("", 0)) | {"step": _STEP, "step end": _STEP_END}
    meanings |= words.joint_headings(robot.description.movable, _WORDS)
    found: _Columns = {}
    unread = []
    for index, given in enumerate(table.headings):
        meaning, heading = words.look_up(given, meanings)
        if meaning is None:
            unread += [heading.text] if heading.text else []
        elif meaning[1] < len(_KINDS):
            if meaning in found:
                raise PlannerError(
                    f"the columns {quote(found[meaning][1].text)} and {quote(heading.text)} mean "
                    "the same. Keep one."
                )
            found[meaning] = index, heading
    return found, unread


def _derivatives(robot: Robot, found: _Columns) -> int:
    """How many of position, velocity and acceleration are given. All planned joints need each."""
    names = [name for name in robot.joint_names if (name, 0) in found]
    count = 1 + max(order for name, order in found if name in names)
    for order in range(1, count):
        if missing := [name for name in names if (name, order) not in found]:
            raise PlannerError(
                f"it has no {_KINDS[order]} for {', '.join(missing)}. Give positions alone, or "
                "with all the velocities, or with all the accelerations too."
            )
    return count

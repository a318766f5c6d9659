"""Reading a goal or a via point: joint positions, or one of the kinds in GOALS."""

from collections.abc import Mapping
from functools import partial, reduce
from operator import or_
from typing import Annotated, Any

from riem_planner.errors import PlannerError
from riem_planner.goals import GOALS
from riem_planner.goals.any_of import AnyOf
from riem_planner.goals.goal import Goal
from riem_planner.goals.joints import JointGoal
from riem_planner.inputs.fields import as_given
from riem_planner.inputs.schema import ReadInContext, check_keys, keys_of, read_fields
from riem_planner.inputs.values import blaming
from riem_planner.model.fields import FREE_POSITIONS_FORM, POSITIONS
from riem_planner.model.joint_values import JointReader


def read_goal(reader: JointReader, value: object, what: str, *, free: bool = False) -> Goal:
    """Read a goal or a via point. With `free`, that word may stand for joint positions."""
    if isinstance(value, Goal):
        return value
    if isinstance(value, Mapping) and (name := _kind_of(value, reader)):
        with blaming(what):
            goal = read_fields(GOALS[name], check_keys(GOALS[name], value, name), reader)
            return _with_entries(reader, goal, free) if isinstance(goal, AnyOf) else goal
    return JointGoal(reader.positions(value, what, free=free, others=reader.start))


def _with_entries(reader: JointReader, listed: AnyOf, free: bool) -> AnyOf:
    """Read the entries of `any_of`, each of which is a goal in its turn."""
    entries = []
    for index, value in enumerate(listed.any_of):
        what = f"any_of[{index}]"
        if isinstance(value, Mapping) and (wrong := {"any_of", "by"} & value.keys()):
            raise PlannerError(f"{what} cannot have {min(wrong)!r}. List each pose itself.")
        entries.append(read_goal(reader, value, what, free=free))
    return AnyOf(tuple(entries))


def _kind_of(value: Mapping[Any, Any], reader: JointReader) -> str | None:
    """Name the kind of goal that has most of a mapping's keys; None if they name only joints.

    Between kinds that have as many, one that misses fewer required keys wins, and then the first.
    """
    given = value.keys() - reader.robot.description.joints.keys()

    def fit(name: str) -> tuple[int, int]:
        kind: Any = GOALS[name]
        keys = keys_of(kind)
        return len(given & keys.all.keys()), -len(keys.required.keys() - given)

    best = max(GOALS, key=fit)
    return best if fit(best)[0] else None


def _form(positions: Any) -> Any:
    return reduce(or_, GOALS.values(), Annotated[Any, as_given(positions)])


GOAL = ReadInContext(partial(read_goal, free=True), lambda: _form(FREE_POSITIONS_FORM))
VIA_POINT = ReadInContext(read_goal, lambda: _form(POSITIONS.form))

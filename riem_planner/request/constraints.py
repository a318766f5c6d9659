"""Reading `keep`: a list of the constraints in CONSTRAINTS, or of users' own objects."""

from collections.abc import Mapping
from copy import copy
from types import GenericAlias

from riem_planner.constraints import CONSTRAINTS
from riem_planner.constraints.constraint import Constraint
from riem_planner.errors import PlannerError
from riem_planner.inputs.schema import ReadInContext, named_terms, read_record
from riem_planner.inputs.values import blaming, choice, quote, sequence
from riem_planner.model.joint_values import JointReader

MAX_CONSTRAINTS = 100
_EXAMPLE = "{upright: {frame: tool0, within: 3 deg}}"


def read_keep(reader: JointReader, value: object, what: str) -> tuple[Constraint, ...]:
    """Read the list of constraints that hold at every instant."""
    constraints = []
    for number, entry in enumerate(sequence(value, what, MAX_CONSTRAINTS), 1):
        with blaming(f"{what} entry {number}"):
            constraints.append(_constraint(reader, entry))
    return tuple(constraints)


def _constraint(reader: JointReader, entry: object) -> Constraint:
    if isinstance(entry, Constraint):
        return copy(entry)  # its formula is recorded once per object, and may have changed since
    if callable(entry):
        raise PlannerError("a function needs a range. Give Keep(function, least=..., most=...).")
    if not isinstance(entry, Mapping) or len(entry) != 1:
        raise PlannerError(
            f"give one constraint's name with its keys inside, such as {_EXAMPLE}, not "
            f"{quote(entry)}."
        )
    ((name, keys),) = entry.items()
    return read_record(CONSTRAINTS[choice(name, CONSTRAINTS, "constraint")], keys, name, reader)


KEEP = ReadInContext(read_keep, lambda: GenericAlias(list, named_terms("Constraint", CONSTRAINTS)))

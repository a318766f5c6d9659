"""Which joints are planned, which follow them, and where the others are locked."""

from dataclasses import dataclass

from riem_planner.errors import PlannerError
from riem_planner.inputs.values import choice, coordinate, mapping, sequence
from riem_planner.model.description import Description, Mimic
from riem_planner.model.loading.limit_rules import Bounds
from riem_planner.model.loading.srdf import Semantics
from riem_planner.model.passive import passive_joints

MAX_PLANNED = 32
MAX_MOVING = 64
LOCK_MARGIN = 0.01
"""How far outside its range a locked joint may be, in rad or m: measured positions can be."""


@dataclass(frozen=True)
class Selection:
    """The role of each joint that is not fixed: it moves with the planned joints, or is locked."""

    planned: tuple[str, ...]
    moving: dict[str, Mimic]
    """How each follows a planned joint, perhaps itself. In the tree's order."""
    locked: dict[str, float]
    warnings: tuple[str, ...]
    given: frozenset[str] = frozenset()
    """The locked joints whose positions the user gave."""
    passive: frozenset[str] = frozenset()
    """The planned joints that have no motor."""


def select_joints(
    description: Description,
    semantics: Semantics,
    bounds: dict[str, Bounds],
    *,
    joints: object,
    group: object,
    locked: object,
    degrees: bool,
    passive: object = None,
) -> Selection:
    """Check a request's `joints`, `group`, `locked` and `passive` against the robot."""
    given = _given_locks(description, bounds, locked, degrees)
    planned = _planned(description, semantics, joints, group, given)
    motorless = passive_joints(passive, description, planned)
    movable = description.movable
    resting = {name: min(max(0.0, b["lower"]), b["upper"]) for name, b in bounds.items()}
    for name, value in given.items():  # locking a follower alone locks its leader to match
        if (mimic := movable[name].mimic) and mimic.multiplier and mimic.leader in movable:
            resting[mimic.leader] = (value - mimic.offset) / mimic.multiplier
    resting |= given
    moving, locks, warnings = {}, {}, []
    for name, joint in movable.items():
        rule = joint.mimic or Mimic(name, 1.0, 0.0)
        if rule.leader not in planned:
            follows = rule.multiplier * resting.get(rule.leader, 0.0) + rule.offset
            locks[name] = given.get(name, follows)
            if abs(locks[name] - follows) > LOCK_MARGIN:
                warnings.append(
                    f"joint {name!r} is locked at {locks[name]:g}, although mimicking "
                    f"{rule.leader!r} would put it at {follows:g}."
                )
        elif name in given:
            why = f"mimics the planned joint {rule.leader!r}" if joint.mimic else "is planned"
            raise PlannerError(f"joint {name!r} {why}, so it cannot be in 'locked' as well.")
        else:
            moving[name] = rule
    warnings += [
        f"the SRDF calls joint {name!r} passive, but it is planned as if it had a motor. To "
        f"plan it without one, give passive: [{name}]."
        for name in planned
        if name in semantics.passive - motorless
    ]
    if isinstance(group, str) and group in semantics.mobile:
        warnings.append(
            f"the group {group!r} holds the virtual joint {semantics.mobile[group]!r}, which is "
            "not planned: the base stays where it is."
        )
    if len(planned) > MAX_PLANNED or len(moving) > MAX_MOVING:
        raise PlannerError(
            f"{len(planned)} joints would be planned and {len(moving)} move; the limits are "
            f"{MAX_PLANNED} and {MAX_MOVING}. Choose fewer with 'joints' or 'group'."
        )
    return Selection(planned, moving, locks, tuple(warnings), frozenset(given), motorless)


def _planned(
    description: Description,
    semantics: Semantics,
    joints: object,
    group: object,
    locked: dict[str, float],
) -> tuple[str, ...]:
    movable = description.movable
    if joints is not None and group is not None:
        raise PlannerError("give either 'joints' or 'group', not both.")
    if joints is not None:
        names = [_plannable(name, description) for name in sequence(joints, "joints")]
        if repeated := next((name for name in names if names.count(name) > 1), None):
            raise PlannerError(f"'joints' names {repeated!r} twice.")
    else:
        names = [name for name, joint in movable.items() if joint.mimic is None]
        if group is not None:
            names = list(_group(semantics, group))
        names = [name for name in names if name not in locked]
    if not names:
        raise PlannerError(
            "there is no joint to plan: at least one revolute, continuous or prismatic joint "
            "must be chosen and not locked."
        )
    return tuple(names)


def _plannable(name: object, description: Description) -> str:
    joint = description.joints.get(name) if isinstance(name, str) else None
    if joint is not None and joint.kind == "fixed":
        raise PlannerError(f"joint {name!r} is fixed. Take it out of 'joints'.")
    if joint is not None and joint.mimic is not None:
        raise PlannerError(
            f"joint {name!r} mimics {joint.mimic.leader!r}. In 'joints', name only that one."
        )
    return joint.name if joint else choice(name, description.movable, "joint")


def _group(semantics: Semantics, group: object) -> tuple[str, ...]:
    if not semantics.groups and not semantics.faults:
        raise PlannerError("'group' needs an SRDF that defines groups. Give it as 'srdf'.")
    name = choice(group, [*semantics.groups, *semantics.faults], "group")
    if name in semantics.faults:
        raise PlannerError(semantics.faults[name])
    return semantics.groups[name]


def _given_locks(
    description: Description, bounds: dict[str, Bounds], locked: object, degrees: bool
) -> dict[str, float]:
    movable, values = description.movable, {}
    for name, given in mapping({} if locked is None else locked, "locked").items():
        joint = movable[choice(name, movable, "locked joint")]
        value = coordinate(given, f"locked {name!r}", angular=joint.angular, degrees=degrees)
        lower = min(joint.lower, bounds[name]["lower"])
        upper = max(joint.upper, bounds[name]["upper"])
        if joint.mimic is None and not lower - LOCK_MARGIN <= value <= upper + LOCK_MARGIN:
            raise PlannerError(
                f"joint {name!r} is locked at {value:g}, outside its range [{lower:g}, {upper:g}]."
            )
        values[name] = value
    return values

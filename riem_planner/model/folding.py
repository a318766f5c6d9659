"""Folding the limits and the rotor inertia of mimic joints onto the joints that they follow."""

import math
from dataclasses import fields
from itertools import compress

from riem_planner.arrays import Mask
from riem_planner.errors import PlannerError
from riem_planner.inputs.values import choice, frozen, mapping, non_negative
from riem_planner.model.description import Description
from riem_planner.model.limits import Limits
from riem_planner.model.loading.limit_rules import Bounds
from riem_planner.model.selection import Selection
from riem_planner.model.stop_limits import StopLimit


def fold_limits(
    description: Description, selection: Selection, bounds: dict[str, Bounds], estimated: Mask
) -> tuple[Limits, list[str]]:
    """Give the limits of the planned joints, narrowed by those of their mimics, and warnings.

    A joint that mimics another has no motor, so its effort limit does not count. Nor does
    that of a planned joint whose inertia is `estimated`. A passive joint has none, and needs no
    limit on its speed.
    """
    folded = {name: dict(bounds[name]) for name in selection.planned}
    for name, rule in selection.moving.items():
        if name == rule.leader or rule.multiplier == 0:
            continue
        own, leader = bounds[name], folded[rule.leader]
        for field in ("velocity", "acceleration", "jerk"):
            leader[field] = min(leader[field], own[field] / abs(rule.multiplier))
        if own["lower"] == own["upper"] == 0:  # no range was given
            continue
        low, high = sorted((own[end] - rule.offset) / rule.multiplier for end in ("lower", "upper"))
        leader["lower"], leader["upper"] = max(leader["lower"], low), min(leader["upper"], high)
        if leader["lower"] > leader["upper"]:
            raise PlannerError(
                f"joint {name!r} is within its range only when {rule.leader!r}, which it mimics, "
                f"is in [{low:g}, {high:g}], and that is outside the range of {rule.leader!r}."
            )
    waived = {name: description.joints[name].overridden for name in folded}
    for name in compress(selection.planned, estimated):
        folded[name] |= {"effort": math.inf, "effort_rate": math.inf}
        waived[name] |= {"effort"}
    for name in selection.passive:
        folded[name] |= {"effort": math.inf, "effort_rate": math.inf}
        waived[name] |= {"effort", "velocity"}
    warnings = []
    for field in ("velocity", "effort"):
        unlimited = (name for name, joint in folded.items() if math.isinf(joint[field]))
        if missing := [name for name in unlimited if field not in waived[name]]:
            warnings.append(
                f"no {field} limit is given for {', '.join(map(repr, missing))}. "
                "Give one in the URDF or in a limits file."
            )
    warnings += [
        f"joint {name!r} cannot move: its range is [{joint['lower']:g}, {joint['upper']:g}]."
        for name, joint in folded.items()
        if joint["lower"] == joint["upper"]
    ]
    columns = (frozen([joint[field.name] for joint in folded.values()]) for field in fields(Limits))
    return Limits(*columns), warnings


def fold_stop_limits(
    description: Description, selection: Selection, bounds: dict[str, Bounds]
) -> tuple[StopLimit, ...]:
    """The speed limits near stops, in the coordinates of the planned joints.

    The stops are the ends of the URDF's range, however much a limits file narrows it.
    """
    limits = []
    for name, rule in selection.moving.items():
        joint, scale = description.joints[name], abs(rule.multiplier)
        stops = (joint.lower, joint.upper)
        if joint.lower == joint.upper == 0:  # the URDF gave no range
            stops = (bounds[name]["lower"], bounds[name]["upper"])
        limits += [
            StopLimit(
                joint=selection.planned.index(rule.leader),
                sign=math.copysign(1.0, side * rule.multiplier),
                stop=(stop - rule.offset) / rule.multiplier,
                offset=braking.offset / scale,
                deceleration=braking.deceleration / scale,
            )
            for braking in dict.fromkeys(bounds[name]["brakings"])
            for side, stop in zip((-1, 1), stops, strict=True)
            if scale and math.isfinite(stop) and stops[0] < stops[1]
        ]
    return tuple(limits)


def rotor_inertias(description: Description, selection: Selection, armature: object) -> list[float]:
    """Give each moving joint's rotor inertia: the request's `armature`, or else the URDF's."""
    given = {
        choice(name, description.movable, "armature joint"): non_negative(
            value, f"armature {name!r}"
        )
        for name, value in mapping({} if armature is None else armature, "armature").items()
    }
    return [given.get(name, description.joints[name].armature) for name in selection.moving]


def repeats_every_turn(name: str, description: Description, selection: Selection) -> bool:
    """Whether a whole turn of a planned joint brings the robot back to the same pose."""
    return description.joints[name].kind == "continuous" and all(
        description.joints[follower].angular and rule.multiplier == round(rule.multiplier)
        for follower, rule in selection.moving.items()
        if rule.leader == name
    )

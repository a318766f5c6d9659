"""Each joint's limits: the URDF's, tightened by a MoveIt joint_limits.yaml."""

import difflib
import math
from collections.abc import Mapping
from typing import Any

from riem_planner.errors import PlannerError
from riem_planner.inputs.files import locate, read_text
from riem_planner.inputs.values import (
    LARGEST,
    blaming,
    coordinate,
    flag,
    is_empty,
    mapping,
    number,
    record,
    suggestion,
)
from riem_planner.inputs.yaml_text import parse_yaml
from riem_planner.model.description import Description, Joint
from riem_planner.model.stop_limits import KEYS, TAG, Braking

Bounds = dict[str, Any]
"""One joint's value for each field of Limits, and under "brakings" its limits near its stops."""

_RATES = ("velocity", "acceleration", "deceleration", "jerk", "effort", "effort_rate")
_KEYS = (
    *(f"has_{kind}_limits" for kind in ("position", "soft", *_RATES)),
    *(f"max_{kind}" for kind in ("position", *_RATES)),
    *("min_position", "soft_lower_limit", "soft_upper_limit", TAG),
    *("angle_wraparound", "k_position", "k_velocity"),  # for ros2_control's own use
)
_FACTORS = ("default_velocity_scaling_factor", "default_acceleration_scaling_factor")
_READ_KEYS = ("joint_limits", *_FACTORS, *_KEYS)


def joint_bounds(description: Description, source: object) -> tuple[dict[str, Bounds], list[str]]:
    """The bounds of every movable joint, and warnings. `source` is a file, a mapping or None."""
    bounds = {name: _from_urdf(joint) for name, joint in description.movable.items()}
    if source is None:
        return bounds, []
    if isinstance(source, Mapping):
        with blaming("limits"):
            return bounds, _tighten(bounds, source, description)
    path = locate(source)
    description.sources.add(path)
    with blaming(path):
        if (document := parse_yaml(read_text(path))) is None:
            raise PlannerError("it is empty, where 'joint_limits' is expected.")
        return bounds, _tighten(bounds, mapping(document, "a limits file"), description)


def _from_urdf(joint: Joint) -> Bounds:
    return {
        "lower": max(joint.lower, joint.soft_lower),
        "upper": min(joint.upper, joint.soft_upper),
        "velocity": joint.velocity,
        "acceleration": joint.acceleration,
        "jerk": joint.jerk,
        "effort": joint.effort,
        "effort_rate": math.inf,
        "brakings": joint.brakings,
    }


def _tighten(
    bounds: dict[str, Bounds], document: Mapping[Any, Any], description: Description
) -> list[str]:
    section = _section(document) or {"joint_limits": document}
    if stray := [name for name in section if name in description.joints]:
        raise PlannerError(f"{stray[0]!r} is beside 'joint_limits'. Indent it, to put it inside.")
    listed = section["joint_limits"]
    entries = {} if is_empty(listed) else mapping(listed, "joint_limits")
    if entries and not any(name in description.joints for name in entries):
        raise PlannerError(
            f"none of {', '.join(map(str, list(entries)[:10]))} is a joint of the robot. Under "
            f"'joint_limits', name some of: {', '.join(bounds)}."
        )
    warnings = [] if entries is document else _outside(document, section, description)
    for kind in ("velocity", "acceleration"):
        key = f"default_{kind}_scaling_factor"
        if section.get(key) is not None and (factor := number(section[key], key)) != 1:
            warnings.append(
                f"the limits' {key} of {factor:g} does not apply. "
                f"To apply it, put {kind}_scaling: {factor:g} in the request."
            )
    for name, entry in entries.items():
        if name in bounds:
            with blaming(f"joint {name!r}"):
                given = record({} if entry is None else entry, "limit", (), _KEYS)
                joint = description.joints[name]
                notes = _tighten_range(bounds[name], given, joint)
                notes += _tighten_rates(bounds[name], given, joint)
                if TAG in given:
                    bounds[name]["brakings"] += (_braking(given[TAG], joint),)
            warnings += [f"limits of joint {name!r}: {note}" for note in notes]
        elif name not in description.joints:
            warnings.append(
                f"the limits name the joint {name!r}, which the URDF lacks. "
                + suggestion(name, bounds)
            )
    return warnings


def _section(document: Mapping[Any, Any], depth: int = 4) -> Mapping[Any, Any] | None:
    """The mapping that holds `joint_limits`, which a ROS parameter file nests under a node."""
    if "joint_limits" in document:
        return document
    inner = (_section(v, depth - 1) for v in document.values() if depth and isinstance(v, Mapping))
    return next(filter(None, inner), None)


def _outside(
    document: Mapping[Any, Any],
    section: Mapping[Any, Any],
    description: Description,
    depth: int = 6,
) -> list[str]:
    """Warnings about limits outside the `joint_limits` of `section`, which alone is read."""
    warnings = []
    for key, value in document.items():
        if document is section and key in ("joint_limits", *_FACTORS):
            continue
        is_joint = key in description.joints and isinstance(value, Mapping)
        if key == "cartesian_limits":
            warnings.append(
                "the limits' cartesian_limits do not apply. To bound a frame's speed, put "
                "tool_speed in the request."
            )
        elif is_joint or difflib.get_close_matches(str(key), _READ_KEYS, cutoff=0.9):
            warnings.append(
                f"the limits' {key!r} does not apply where it stands. Check its spelling and its "
                "indentation: only one 'joint_limits' is read."
            )
        elif depth and isinstance(value, Mapping):
            warnings += _outside(value, section, description, depth - 1)
    return warnings


def _unbounded(value: object) -> bool:
    """Whether a file says "no limit" by an infinite or an enormous number."""
    return isinstance(value, (int, float)) and abs(value) > LARGEST


def _tighten_range(bounds: Bounds, given: dict[str, Any], joint: Joint) -> list[str]:
    def stated(switch: str, lower: str, upper: str) -> tuple[float, float]:
        applies = flag(given.get(switch, True), switch)
        low, high = (
            coordinate(given[key], key, angular=joint.angular)
            if applies and key in given and not _unbounded(given[key])
            else none
            for key, none in ((lower, -math.inf), (upper, math.inf))
        )
        return low, high

    lower, upper = stated("has_position_limits", "min_position", "max_position")
    soft_lower, soft_upper = stated("has_soft_limits", "soft_lower_limit", "soft_upper_limit")
    notes = []
    if joint.lower == joint.upper == 0 and math.isfinite(upper - lower):  # the URDF gave no range
        bounds["lower"], bounds["upper"] = joint.soft_lower, joint.soft_upper
    elif -math.inf < lower < joint.lower - 1e-3 or joint.upper + 1e-3 < upper < math.inf:
        notes.append(f"the URDF's tighter range [{joint.lower:g}, {joint.upper:g}] still applies.")
    bounds["lower"] = max(bounds["lower"], lower, soft_lower)
    bounds["upper"] = min(bounds["upper"], upper, soft_upper)
    if bounds["lower"] > bounds["upper"]:
        raise PlannerError(
            f"no position is left: it must be at least {bounds['lower']:g} "
            f"and at most {bounds['upper']:g}."
        )
    return notes


def _braking(value: object, joint: Joint) -> Braking:
    given = record(value, TAG, KEYS)
    return Braking(*(coordinate(given[key], key, angular=joint.angular) for key in KEYS))


def _tighten_rates(bounds: Bounds, given: dict[str, Any], joint: Joint) -> list[str]:
    notes = []
    for kind in _RATES:
        key, switch = f"max_{kind}", f"has_{kind}_limits"
        if switch not in given and key in given:
            notes.append(f"{key} does not count without {switch}: true.")
        if not flag(given.get(switch, False), switch):
            continue
        field = "acceleration" if kind == "deceleration" else kind
        if key not in given:
            if math.isinf(bounds[field]):
                raise PlannerError(f"{switch} is true, but {key} is missing.")
            continue
        if _unbounded(given[key]):
            continue
        if kind.startswith("effort"):
            value = number(given[key], key)
        else:
            value = coordinate(given[key], key, angular=joint.angular)
        if kind == "deceleration":  # Pilz writes it negative, and ros2_control positive
            value = abs(value)
        if value < 0:
            raise PlannerError(f"{key} must be above 0, not {value:g}.")
        if value == 0:
            notes.append(f"{key} is 0, which counts as not given.")
        elif value > bounds[field] * (1 + 1e-3) and kind != "deceleration":
            notes.append(f"{key} is {value:g}, but the URDF's {bounds[field]:g} still applies.")
        bounds[field] = min(bounds[field], value or math.inf)
    return notes

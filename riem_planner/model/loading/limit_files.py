"""Reading a MoveIt joint_limits.yaml, in the dialects that vendors write, into values by joint."""

import difflib
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from riem_planner.errors import PlannerError
from riem_planner.inputs.files import locate, read_text
from riem_planner.inputs.values import (
    LARGEST,
    blaming,
    choice,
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
from riem_planner.model.loading.substitutions import substituted, variables_in
from riem_planner.model.stop_limits import KEYS, TAG, Braking

_RATES = ("velocity", "acceleration", "deceleration", "jerk", "effort", "effort_rate")
_RANGES = {
    "position": ("min_position", "max_position"),
    "soft": ("soft_lower_limit", "soft_upper_limit"),
}
_KEYS = (
    *(f"has_{kind}_limits" for kind in (*_RANGES, *_RATES)),
    *(f"max_{kind}" for kind in _RATES),
    *(*_RANGES["position"], *_RANGES["soft"], TAG),
    *("angle_wraparound", "k_position", "k_velocity"),  # for ros2_control's own use
)
_SHORT_FLAGS = {
    f"has_{kind}{ending}": f"has_{kind}_limits"
    for kind in (*_RANGES, *_RATES)
    for ending in ("", "_limit")
}
_LIMIT_WORD = re.compile(
    "has_|max|min|lim|lower|upper|range|pos|vel|speed|acc|dec|jerk|effort|torq"
)
_FACTORS = ("default_velocity_scaling_factor", "default_acceleration_scaling_factor")
_READ_KEYS = ("joint_limits", *_FACTORS, *_KEYS)


@dataclass
class StatedLimits:
    """What a limits file says of one joint, in SI units.

    Attributes:
        ranges: "position" or "soft" → its two ends. An end that is not stated is None.
        rates: a kind, such as "velocity" → its greatest size, which may be infinite.
        wanted: the kinds whose flag is true, but that have no value.
        off: the kinds whose flag is false.
        notes: what it says in vain.
    """

    ranges: dict[str, tuple[float | None, ...]] = field(default_factory=dict)
    rates: dict[str, float] = field(default_factory=dict)
    wanted: list[str] = field(default_factory=list)
    off: list[str] = field(default_factory=list)
    braking: Braking | None = None
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class LimitsFile:
    """A limits file, or a mapping in its form."""

    source: str = ""
    """Its name in messages."""
    joints: dict[str, StatedLimits] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    variables: frozenset[str] | None = None
    """The launch variables in its names. None if there are none."""


def read_limits(
    source: object, key: str, description: Description, xacro_args: object
) -> LimitsFile:
    """Read the value of the request's `key`: a file, a mapping or None."""
    if source is None:
        return LimitsFile()
    if isinstance(source, Mapping):
        with blaming(key):
            return replace(_read(source, description, xacro_args), source=key)
    path = locate(source)
    description.sources.add(path)
    with blaming(path):
        if (document := parse_yaml(read_text(path))) is None:
            raise PlannerError("it is empty, where 'joint_limits' is expected.")
        found = _read(mapping(document, "a limits file"), description, xacro_args)
    return replace(found, source=str(path))


def nested_section(document: Mapping[Any, Any], key: str, depth: int = 4) -> Any:
    """Find the mapping that holds `key`, which a ROS parameter file nests under a node; or None."""
    if key in document:
        return document
    inner = (value for value in document.values() if depth and isinstance(value, Mapping))
    return next(filter(None, (nested_section(value, key, depth - 1) for value in inner)), None)


def _read(document: Mapping[Any, Any], description: Description, xacro_args: object) -> LimitsFile:
    section = nested_section(document, "joint_limits") or {"joint_limits": document}
    if stray := [name for name in section if name in description.joints]:
        raise PlannerError(f"{stray[0]!r} is beside 'joint_limits'. Indent it, to put it inside.")
    listed = section["joint_limits"]
    entries = {} if is_empty(listed) else mapping(listed, "joint_limits")
    written, movable = [str(name) for name in entries], description.movable
    names = substituted(written, xacro_args, description.joints)
    if names and not any(name in description.joints for name in names):
        raise PlannerError(
            f"none of {', '.join(names[:10])} is a joint of the robot. Under "
            f"'joint_limits', name some of: {', '.join(movable)}."
        )
    warnings = [] if entries is document else _outside(document, section, description)
    for kind in ("velocity", "acceleration"):
        key = f"default_{kind}_scaling_factor"
        if section.get(key) is not None and (factor := number(section[key], key)) != 1:
            warnings.append(
                f"the limits' {key} of {factor:g} does not apply. "
                f"To apply it, put {kind}_scaling: {factor:g} in the request."
            )
    joints: dict[str, StatedLimits] = {}
    for name, entry in zip(names, entries.values(), strict=True):
        if name in joints:
            raise PlannerError(f"the joint {name!r} appears twice. Keep one.")
        if name in movable:
            with blaming(f"joint {name!r}"):
                given = _standard_keys({} if entry is None else entry, warnings)
                joints[name] = _stated(given, movable[name])
        elif name not in description.joints:
            warnings.append(
                f"the limits name the joint {name!r}, which the URDF lacks. "
                + suggestion(name, movable)
            )
    return LimitsFile("", joints, tuple(dict.fromkeys(warnings)), variables_in(written) or None)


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


def _standard_keys(entry: object, warnings: list[str]) -> dict[str, Any]:
    """A joint's entry with only MoveIt's keys. An unknown one that may hold a limit is refused."""
    given, known = mapping(entry, "limit"), {}
    for key, value in given.items():
        if key in _KEYS:
            known[key] = value
        elif key in _SHORT_FLAGS and _SHORT_FLAGS[key] not in given:
            known[_SHORT_FLAGS[key]] = value
            warnings.append(f"the limits' key {key!r} is read as {_SHORT_FLAGS[key]!r}.")
        elif value is not False and (
            isinstance(value, Mapping)
            or _LIMIT_WORD.search(str(key).lower())
            or difflib.get_close_matches(str(key), _KEYS, cutoff=0.8)
        ):
            choice(key, _KEYS, "limit key")
        else:
            warnings.append(f"the limits' key {key!r} is unknown, and has no effect.")
    return {key: value for key, value in known.items() if value is not None}


def _stated(given: dict[str, Any], joint: Joint) -> StatedLimits:
    stated = StatedLimits()
    for kind, keys in _RANGES.items():
        if flag(given.get(switch := f"has_{kind}_limits", True), switch):
            ends = zip(keys, (-math.inf, math.inf), strict=True)
            stated.ranges[kind] = tuple(_end(given, key, none, joint) for key, none in ends)
        else:
            stated.off.append(kind)
    for kind in _RATES:
        key, switch = f"max_{kind}", f"has_{kind}_limits"
        if switch not in given:
            if key in given:
                stated.notes.append(f"{key} does not count without {switch}: true.")
        elif not flag(given[switch], switch):
            stated.off.append(kind)
        elif key not in given:
            stated.wanted.append(kind)
        elif value := _rate(given[key], kind, joint):
            stated.rates[kind] = value
        else:
            stated.notes.append(f"{key} is 0, which counts as not given.")
    if TAG in given:
        numbers = record(given[TAG], TAG, KEYS)
        stated.braking = Braking(*(coordinate(numbers[k], k, angular=joint.angular) for k in KEYS))
    return stated


def _unbounded(value: object) -> bool:
    """Whether a file says "no limit" by an infinite or an enormous number."""
    return isinstance(value, (int, float)) and abs(value) > LARGEST


def _end(given: dict[str, Any], key: str, none: float, joint: Joint) -> float | None:
    if key not in given:
        return None
    return none if _unbounded(given[key]) else coordinate(given[key], key, angular=joint.angular)


def _rate(given: object, kind: str, joint: Joint) -> float:
    key = f"max_{kind}"
    if _unbounded(given):
        return math.inf
    if kind.startswith("effort"):
        value = number(given, key)
    else:
        value = coordinate(given, key, angular=joint.angular)
    if kind == "deceleration":  # Pilz writes it negative, and ros2_control positive
        value = abs(value)
    if value < 0:
        raise PlannerError(f"{key} must be above 0, not {value:g}.")
    return value

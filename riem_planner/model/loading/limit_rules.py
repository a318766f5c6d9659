"""Each joint's limits: the URDF's, replaced by `override_limits`, then tightened by `limits`."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from riem_planner.errors import PlannerError
from riem_planner.inputs.values import blaming
from riem_planner.model.description import Description, Joint
from riem_planner.model.loading.limit_files import LimitsFile, StatedLimits

Bounds = dict[str, Any]
"""One joint's value for each field of Limits, and under "brakings" its limits near its stops."""

_RATES = ("velocity", "acceleration", "jerk", "effort", "effort_rate")
_ROUNDING = 1e-3


def overridden(description: Description, file: LimitsFile, warnings: list[str]) -> Description:
    """Give the description as if its URDF had the limits of `file`. Adds to `warnings`."""
    joints = dict(description.joints)
    warnings += file.warnings
    for name, stated in file.joints.items():
        with blaming(f"{file.source}: joint {name!r}"):
            joints[name] = _replaced(joints[name], stated)
        warnings += [f"override_limits of joint {name!r}: {note}" for note in stated.notes]
        if looser := _loosened(_from_urdf(description.joints[name]), _from_urdf(joints[name])):
            warnings.append(f"override_limits loosens the URDF's limits of {name!r}: {looser}.")
    return replace(description, joints=joints)


def joint_bounds(
    description: Description, file: LimitsFile, warnings: list[str]
) -> dict[str, Bounds]:
    """Give the bounds of every movable joint, tightened by `file`. Adds to `warnings`."""
    bounds = {name: _from_urdf(joint) for name, joint in description.movable.items()}
    warnings += file.warnings
    for name, stated in file.joints.items():
        joint, own = description.joints[name], bounds[name]
        with blaming(f"{file.source}: joint {name!r}"):
            notes = _tighten_range(own, stated, joint) + _tighten_rates(own, stated, joint)
        if stated.braking is not None:
            own["brakings"] += (stated.braking,)
        warnings += [f"limits of joint {name!r}: {note}" for note in (*stated.notes, *notes)]
    return bounds


def _from_urdf(joint: Joint) -> Bounds:
    return {
        "lower": max(joint.lower, joint.soft_lower),
        "upper": min(joint.upper, joint.soft_upper),
        **{kind: getattr(joint, kind) for kind in _RATES},
        "brakings": joint.brakings,
    }


def _replaced(joint: Joint, stated: StatedLimits) -> Joint:
    new: dict[str, Any] = {}
    for kind, prefixes in (("position", ("", "soft_")), ("soft", ("soft_",))):
        ends = (-math.inf, math.inf) if kind in stated.off else stated.ranges[kind]
        for side, end in zip(("lower", "upper"), ends, strict=True):
            if end is not None:
                new |= {prefix + side: end for prefix in prefixes}
    new |= {kind: math.inf for kind in _RATES if kind in stated.off}
    new |= {kind: value for kind, value in stated.rates.items() if kind in _RATES}
    if "deceleration" in stated.rates:
        speeding_up = new.get("acceleration", joint.acceleration)
        new["acceleration"] = min(speeding_up, stated.rates["deceleration"])
    if stated.braking is not None:
        new["brakings"] = (stated.braking,)
    joint = replace(joint, **new, overridden=frozenset(new))
    _check_range(bounds := _from_urdf(joint))
    _check_wanted(bounds, stated)
    return joint


def _loosened(before: Bounds, after: Bounds) -> str:
    """Say which limits are looser than they were."""

    def size(value: float) -> str:
        return f"{value:g}" if math.isfinite(value) else "none"

    return ", ".join(
        f"{kind} from {size(before[kind])} to {size(after[kind])}"
        for kind in ("lower", "upper", *_RATES)
        if (after[kind] < before[kind] if kind == "lower" else after[kind] > before[kind])
    )


def _tighten_range(bounds: Bounds, stated: StatedLimits, joint: Joint) -> list[str]:
    def ends(kind: str) -> tuple[float, float]:
        low, high = stated.ranges.get(kind, (None, None))
        return -math.inf if low is None else low, math.inf if high is None else high

    (lower, upper), (soft_lower, soft_upper) = ends("position"), ends("soft")
    notes = []
    if joint.lower == joint.upper == 0 and math.isfinite(upper - lower):  # the URDF gave no range
        bounds["lower"], bounds["upper"] = joint.soft_lower, joint.soft_upper
    elif -math.inf < lower < joint.lower - _ROUNDING or joint.upper + _ROUNDING < upper < math.inf:
        owner = _owner(joint, "lower", "upper")
        notes.append(f"{owner} tighter range [{joint.lower:g}, {joint.upper:g}] still applies.")
    before = dict(bounds)
    bounds["lower"] = max(bounds["lower"], lower, soft_lower)
    bounds["upper"] = min(bounds["upper"], upper, soft_upper)
    _check_range(bounds)
    return notes + _undone(joint, before, bounds)


def _tighten_rates(bounds: Bounds, stated: StatedLimits, joint: Joint) -> list[str]:
    notes, before = [], dict(bounds)
    for kind, value in stated.rates.items():
        field = "acceleration" if kind == "deceleration" else kind
        if bounds[field] * (1 + _ROUNDING) < value < math.inf and kind != "deceleration":
            owner = _owner(joint, field)
            notes.append(f"max_{kind} is {value:g}, but {owner} {bounds[field]:g} still applies.")
        bounds[field] = min(bounds[field], value)
    _check_wanted(bounds, stated)
    return notes + _undone(joint, before, bounds)


def _owner(joint: Joint, *fields: str) -> str:
    return "the URDF's" if joint.overridden.isdisjoint(fields) else "override_limits'"


def _undone(joint: Joint, before: Bounds, after: Bounds) -> list[str]:
    """Notes on the overridden limits that the limits file has tightened again."""
    return [
        f"its {kind} limit of {after[kind]:g} applies in spite of override_limits, which replaces "
        "only the URDF's."
        for kind in ("lower", "upper", *_RATES)
        if kind in joint.overridden and after[kind] != before[kind]
    ]


def _check_range(bounds: Mapping[str, float]) -> None:
    if bounds["lower"] > bounds["upper"]:
        raise PlannerError(
            f"no position is left: it must be at least {bounds['lower']:g} "
            f"and at most {bounds['upper']:g}."
        )


def _check_wanted(bounds: Mapping[str, float], stated: StatedLimits) -> None:
    """Refuse a true flag for which nothing gives a value."""
    for kind in stated.wanted:
        if math.isinf(bounds["acceleration" if kind == "deceleration" else kind]):
            raise PlannerError(f"has_{kind}_limits is true, but max_{kind} is missing.")

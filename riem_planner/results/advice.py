"""Sensitivities in words: what a tenth more of each thing would do."""

import math
from collections.abc import Iterable

from riem_planner.constraints.constraint import Constraint
from riem_planner.results.sensitivities import Sensitivity

_THINGS = {
    "duration": "time",
    "effort_limit": "{} torque",
    "effort_rate_limit": "{} torque rate",
    "velocity_limit": "{} speed",
    "acceleration_limit": "{} acceleration",
    "jerk_limit": "{} jerk",
    "payload_mass": "payload",
    "mass": "mass in {}",
    "damping": "viscous friction in {}",
    "friction": "Coulomb friction in {}",
    "armature": "rotor inertia in {}",
}
_RANGES = {"upper_limit": 0.1, "lower_limit": -0.1}
_WIDENINGS = ((0.01, "10 mm"), (math.radians(1), "1°"))
_NEGLIGIBLE = 1e-4
_NOTHING = 1e-10
_MOST = 10


def advise(
    found: list[Sensitivity],
    constraints: Iterable[Constraint],
    cost: float,
    seconds_per_cost: float | None,
) -> list[str]:
    """The largest first-order effects: in time if the cost is time alone, else in percent of it."""
    if abs(cost) < _NOTHING:
        return []
    effects = []
    ends: dict[str, tuple[Constraint, int]] = {}
    for one in constraints:
        ends |= {f"{one.name}_limit": (one, 1), f"{one.name}_least": (one, -1)}
    for item in found:
        if item.parameter in _THINGS:
            step, what = (
                0.1 * item.value,
                f"10% more {_THINGS[item.parameter].format(item.subject)}",
            )
        elif item.parameter in _RANGES:
            step, what = _RANGES[item.parameter], f"0.1 more range for {item.subject} (rad or m)"
        elif item.parameter.endswith("_tolerance"):
            step, amount = _WIDENINGS[item.subject.endswith(("tilt", "spin"))]
            place = item.parameter.removesuffix("_tolerance").replace("via_", "via point ")
            what = f"{amount} more {item.subject} tolerance at {place.replace('goal', 'the goal')}"
        elif item.parameter in ends:
            constraint, sign = ends[item.parameter]
            step, what = constraint.loosened(item.subject, item.value)
            if sign < 0:
                step, what = -step, what.replace("10% more", "10% less")
        else:
            continue
        if abs(step * item.derivative) > _NEGLIGIBLE * abs(cost):
            effects.append((step * item.derivative, abs(step) * item.error, what))
    effects.sort(key=lambda effect: -abs(effect[0]))
    scale, unit = (
        (1e3 * seconds_per_cost, " ms") if seconds_per_cost else (100 / abs(cost), "% of the cost")
    )
    return [
        f"{what} {'saves' if change < 0 else 'adds'} {_rounded(abs(change) * scale)}{unit}"
        + f" (± {_rounded(error * scale)})" * (error > 0.1 * abs(change))
        for change, error, what in effects[:_MOST]
    ]


def _rounded(value: float) -> str:
    return f"{float(f'{value:.2g}'):g}"

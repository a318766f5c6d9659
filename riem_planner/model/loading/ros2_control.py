"""The `min` and `max` of a URDF's <ros2_control> command interfaces.

ros2_control can clamp commands to them, which would take the arm off a path that exceeds them.
"""

import math
from dataclasses import replace
from xml.etree.ElementTree import Element

from riem_planner.errors import PlannerError
from riem_planner.inputs.values import DECIMAL, LARGEST
from riem_planner.model.description import Joint

_RATES = ("velocity", "acceleration", "jerk", "effort")
_NOTICEABLE = 0.01
"""A limit that narrows the URDF's by less, in rad, m or as a share, is only rounded differently."""


def within_commands(
    root: Element, joints: dict[str, Joint], warnings: list[str]
) -> dict[str, Joint]:
    """The joints, with their limits narrowed to what may be commanded. Adds to `warnings`."""
    joints, unread = dict(joints), dict[str, None]()
    for element in filter(_is_enabled, root.iterfind("ros2_control/joint")):
        name = element.get("name", "")
        if name not in joints or joints[name].kind == "fixed":
            continue
        for interface in filter(_is_enabled, element.iterfind("command_interface")):
            kind = interface.get("name", "")
            if kind not in ("position", *_RATES):
                continue
            notes: list[str] = []
            low, high = _bound(interface, "min", unread), _bound(interface, "max", unread)
            if kind == "position":
                joints[name] = _with_range(joints[name], low, high, notes)
            else:
                joints[name] = _with_rate(joints[name], kind, low, high, notes)
            warnings += [f"joint {name!r}: <ros2_control> {note}" for note in notes]
    if unread:
        warnings.append(
            f"<ros2_control> gives {', '.join(list(unread)[:10])} as a min or a max. What is not a "
            "number does not apply."
        )
    return joints


def _is_enabled(element: Element) -> bool:
    return all(switch.get("enable", "").lower() != "false" for switch in element.iterfind("limits"))


def _bound(interface: Element, end: str, unread: dict[str, None]) -> float:
    """The interface's `min` or `max`; infinite if there is none. Other text goes to `unread`."""
    text = interface.findtext(f"param[@name='{end}']", "").strip()
    if DECIMAL.fullmatch(text):
        if abs(float(text)) <= LARGEST:
            return float(text)
    elif text and not text.lower().lstrip("+-").startswith("inf"):
        unread[repr(text[:40])] = None
    return -math.inf if end == "min" else math.inf


def _with_range(joint: Joint, low: float, high: float, notes: list[str]) -> Joint:
    if low == high == 0:  # what exporters write when there is none
        return joint
    lower, upper = max(joint.lower, joint.soft_lower), min(joint.upper, joint.soft_upper)
    if max(lower, low) > min(upper, high):
        raise PlannerError(
            f"joint {joint.name!r}: <ros2_control> allows positions in [{low:g}, {high:g}], which "
            f"leaves nothing of its range [{lower:g}, {upper:g}]. Correct one of them."
        )
    if low > lower + _NOTICEABLE or high < upper - _NOTICEABLE:
        notes.append(f"narrows its range to [{max(lower, low):g}, {min(upper, high):g}].")
    soft_lower, soft_upper = max(joint.soft_lower, low), min(joint.soft_upper, high)
    return replace(joint, soft_lower=soft_lower, soft_upper=soft_upper)


def _with_rate(joint: Joint, kind: str, low: float, high: float, notes: list[str]) -> Joint:
    """As in <limit>, 0 counts as not given, and the smaller size bounds both directions."""
    most, stated = min(abs(low) or math.inf, abs(high) or math.inf), getattr(joint, kind)
    if most < (1 - _NOTICEABLE) * stated < math.inf:
        notes.append(f"lowers its {kind} limit from {stated:g} to {most:g}.")
    return replace(joint, **{kind: min(most, stated)})

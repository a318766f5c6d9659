"""The limits and the constraints that a request or a step asks for, from its keys once read."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from riem_planner.errors import PlannerError
from riem_planner.model.joint_values import JointReader
from riem_planner.model.limits import Limits

SCALINGS = {f"{kind}_scaling": kind for kind in ("velocity", "acceleration", "jerk", "effort")}


def constraints_of(motion: Mapping[str, Any], limits_ignored: bool) -> tuple[Any, ...]:
    """Those under `keep` and `configuration`, and the limit on the tool's speed."""
    kept = *motion.get("keep", ()), *motion.get("configuration", ())
    if "tool_speed" not in motion:
        return kept
    if limits_ignored:
        raise PlannerError("tool_speed is a limit, and limits are ignored. Remove one of the two.")
    return *kept, motion["tool_speed"]


def scaled_limits(reader: JointReader, motion: Mapping[str, Any], ignored: bool) -> Limits:
    """The robot's limits times the scaling factors."""
    robot = reader.robot
    limits = Limits.unbounded(len(robot.angular)) if ignored else robot.limits
    for key, kind in SCALINGS.items():
        if (factor := motion[key]) == 1:
            continue
        values = getattr(limits, kind)
        limits = replace(limits, **{kind: factor * values})
        if unlimited := np.array(robot.joint_names)[np.isinf(values) & ~robot.passive].tolist():
            cause = f"there is no {kind} limit to scale"
            if kind == "effort" and robot.estimated.any():
                cause = "torque is unchecked without the arm's real masses"
            reader.warnings.append(f"{key} has no effect on {', '.join(unlimited)}: {cause}.")
    return limits

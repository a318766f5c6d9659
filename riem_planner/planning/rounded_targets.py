"""Joint targets that were written with too few digits."""

from dataclasses import replace

import numpy as np

from riem_planner.arrays import Array, Mask
from riem_planner.curves.spline import Spline
from riem_planner.goals.joints import JointGoal
from riem_planner.model.units import amount
from riem_planner.task import Task

_ROUNDING_ERRORS = (1e-3, 1e-4)
"""The most that a target may lie outside its range, in rad for a hinge and in m for a slide."""
_NOT_WORTH_A_WORD = 1e-9
_LEAST_VIA_POINTS = 8
_DECIMALS = range(1, 8)
_LEAST_QUANTA_PER_STEP = 3
"""Points that are fewer units of their last digit apart are round on purpose, as in a raster."""
_NOTICEABLE = 0.25
"""Rounding matters if it explains this share of a motion's accelerations."""


def admit_targets(task: Task) -> Task:
    """Move a goal or a via point that is out of range by a rounding error to the end of the range.

    180° is outside a range that ends at 3.14159, for example. Each such target gets a warning.
    """
    limits, robot = task.limits, task.robot
    if not np.count_nonzero((task.waypoints < limits.lower) | (task.waypoints > limits.upper)):
        return task
    inside = task.waypoints.clip(limits.lower, limits.upper)
    excess = np.nan_to_num(abs(task.waypoints - inside))
    moved = (excess > _NOT_WORTH_A_WORD) & (excess <= np.where(robot.angular, *_ROUNDING_ERRORS))
    phases, warnings = list(task.phases), list(task.warnings)
    for index, phase in enumerate(task.phases, 1):
        if not (moved[index].any() and isinstance(phase.goal, JointGoal)):
            continue
        positions = np.where(moved[index], inside[index], task.waypoints[index])
        phases[index - 1] = replace(phase, goal=replace(phase.goal, positions=positions))
        warnings += [
            f"{task.waypoint_name(index)} has {robot.joint_names[joint]!r} "
            f"{amount(excess[index, joint], 'position', robot, joint)} outside its range. That "
            f"looks like rounding, so the plan goes to the range's end, {positions[joint]:.9g}."
            for joint in np.flatnonzero(moved[index]).tolist()
        ]
    return replace(task, phases=tuple(phases), warnings=tuple(warnings))


def rounding_warnings(task: Task, spline: Spline) -> list[str]:
    """A warning if the via points are so close together that their rounding shapes the motion.

    Rounding to a unit u puts an error of u/√12 into each point. Between points that are t seconds
    apart, that takes accelerations of about u/(√2 t²), which are compared with the motion's own.
    """
    if len(task.phases) <= _LEAST_VIA_POINTS or np.isnan(via := task.waypoints[1:-1]).any():
        return []
    moving = np.ptp(via, axis=0) > 0
    found = _last_digit(via[:, moving], task.robot.angular[moving])
    if found is None:
        return []
    unit, words = found
    if np.median(abs(np.diff(via, axis=0)).max(axis=1)) < _LEAST_QUANTA_PER_STEP * unit:
        return []
    apart = np.median(np.diff(spline.times[spline.waypoints]))
    squares = spline.knots[:-1, :, 2] ** 2
    own = np.sqrt(np.average(squares, axis=0, weights=spline.lengths).max())
    if unit / (np.sqrt(2) * apart**2) < _NOTICEABLE * own:
        return []
    return [
        f"the {len(via)} via points seem to be rounded to {words}, and they are so close together "
        "that following the rounding errors makes the motion slow and uneven. Give them with more "
        "digits, or give fewer of them."
    ]


def _last_digit(positions: Array, angular: Mask) -> tuple[float, str] | None:
    """The unit of the last decimal that all positions have, in SI units and in words."""
    for decimals in _DECIMALS:
        for size, name in ((1.0, ""), (np.pi / 180, " of a degree")):
            counts = positions / np.where(angular, size, 1.0) * 10**decimals
            if abs(counts - counts.round()).max(initial=0.0) < 1e-6:
                plural = "s" if decimals > 1 else ""
                return size / 10**decimals, f"{decimals} decimal{plural}{name}"
    return None

"""A plan's limited quantities over time, and which of their limits hold it back."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from riem_planner.arrays import Array
from riem_planner.constraints.acceleration import ToolAcceleration
from riem_planner.constraints.tool_speed import SteadySpeed, ToolSpeed
from riem_planner.constraints.upright import Upright
from riem_planner.model.units import limit_name
from riem_planner.pages.timeline import phases_at
from riem_planner.results.trajectory import Trajectory
from riem_planner.signals.measured import Measurements

AT_THE_LIMIT = 0.98
"""The share of a limit from which on it counts as reached."""
_JOINT_KINDS = {
    "position": ("Position", "rad", "m"),
    "velocity": ("Velocity", "rad/s", "m/s"),
    "acceleration": ("Acceleration", "rad/s²", "m/s²"),
    "effort": ("Effort", "N·m", "N"),
    "jerk": ("Jerk", "rad/s³", "m/s³"),
    "effort_rate": ("Effort rate", "N·m/s", "N/s"),
}
_TOOL_KINDS = {
    "tool_speed": ("Tool speed (m/s)", 1.0),
    "tool_acceleration": ("Tool acceleration (m/s²)", 1.0),
    "upright": ("Tilt (°)", 180 / np.pi),
    "no_spill": ("Tilt from the felt vertical (°)", 180 / np.pi),
}
_ToolLimit = ToolSpeed | ToolAcceleration | Upright


class Limited(NamedTuple):
    """One kind of quantity, with an entry for each joint or frame.

    Attributes:
        kind: the limit's name, such as "velocity" or "tool_speed".
        labels, limit_names: for each entry, its joint or frame, and its limit in words.
        values, least, most: [time, entry]. A limit is infinite where there is none.
    """

    kind: str
    title: str
    labels: list[str]
    limit_names: list[str]
    values: Array
    least: Array
    most: Array

    @property
    def of_joints(self) -> bool:
        return self.kind in _JOINT_KINDS


def limited_quantities(trajectory: Trajectory, times: Array) -> list[Limited]:
    """The tool's speed, acceleration and tilt where they are constrained, and then the joints'."""
    return [*_of_tools(trajectory, times), *_of_joints(trajectory, times)]


def limits_reached(quantities: list[Limited]) -> list[tuple[str, float]]:
    """Each limit that the motion reaches, and for what share of the time; the longest first.

    A range or a tilt bends the way and does not set the pace, so those are left out.
    """
    shares: list[tuple[str, float]] = []
    for one in quantities:
        if one.kind not in ("position", "upright"):
            reached = (one.values >= AT_THE_LIMIT * one.most) & (one.most > 0)
            reached |= (one.values <= AT_THE_LIMIT * one.least) & (one.least < 0)
            shares += zip(one.limit_names, reached.mean(axis=0).tolist(), strict=True)
    return sorted((entry for entry in shares if entry[1]), key=lambda entry: -entry[1])


def _of_joints(trajectory: Trajectory, times: Array) -> Iterator[Limited]:
    task, robot, motion = trajectory._task, trajectory._task.robot, trajectory.sample(times)
    jerk = trajectory._spline.states(times, 4)[..., 3]
    rows = *motion, jerk, np.gradient(motion.effort, times, axis=0)
    phases, places = np.unique(phases_at(trajectory, times), return_inverse=True)
    for (kind, (title, *units)), values in zip(_JOINT_KINDS.items(), rows, strict=True):
        if kind == "position":
            ends = task.limits.lower, task.limits.upper
            least, most = (np.tile(end, (len(times), 1)) for end in ends)
        else:
            most = np.array([task.limit_of(phase, kind) for phase in phases])[places]
            least = -most
        for stop in task.stops if kind == "velocity" else ():
            speed, j = stop.speed(motion.positions[:, stop.joint]), stop.joint
            side = most if stop.sign > 0 else least
            side[:, j] = stop.sign * np.minimum(abs(side[:, j]), speed)
        if kind not in ("jerk", "effort_rate") or np.isfinite(most).any():
            unit = ", ".join(dict.fromkeys(units[not turns] for turns in robot.angular))
            names = [limit_name(kind, robot, joint) for joint in range(len(robot.joint_names))]
            yield Limited(kind, f"{title} ({unit})", robot.joint_names, names, values, least, most)


def _of_tools(trajectory: Trajectory, times: Array) -> Iterator[Limited]:
    """Each quantity is measured all along, and has a limit in the phases that constrain it."""
    task, phases = trajectory._task, phases_at(trajectory, times)
    measured = Measurements(task.robot, *trajectory.sample(times)[:3])
    found: dict[str, dict[tuple[object, ...], tuple[str, str, Array, Array]]] = {}
    for index, phase in enumerate(task.phases):
        for rule in phase.constraints:
            if not isinstance(rule, _ToolLimit) or isinstance(rule, SteadySpeed):
                continue
            entries, scale = found.setdefault(rule.name, {}), _TOOL_KINDS[rule.name][1]
            key = rule.frame, *getattr(rule, "axis", ())
            if key not in entries:
                formula = measured.values(rule.plain.bound(measured.state).entries)[:, 0]
                values, most = scale * rule.plain.reading(formula), np.full(len(times), np.inf)
                entries[key] = rule.frame, rule.describe(task.robot, 0), values, most
            limit = scale * (rule.within if isinstance(rule, Upright) else rule.limit)
            most = entries[key][3]
            most[phases == index] = np.minimum(most[phases == index], limit)
    for kind, entries in found.items():
        labels, names, curves, limits = map(list, zip(*entries.values(), strict=True))
        values, most = np.column_stack(curves), np.column_stack(limits)
        least = np.full(most.shape, -np.inf)
        yield Limited(kind, _TOOL_KINDS[kind][0], labels, names, values, least, most)

"""Whether a motion keeps its limits and constraints at every instant."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from riem_planner.arrays import Array, Mask
from riem_planner.constraints.constraint import Excess, Limit
from riem_planner.constraints.passive_torque import PassiveTorque
from riem_planner.curves.spline import Spline
from riem_planner.model.robot import Robot
from riem_planner.signals.enclosures import Enclosures
from riem_planner.task import Task

TOLERANCE = 1e-8
"""For rounding, as a fraction of the limit (of 1 rad or m for a position)."""


class Breach(NamedTuple):
    """The worst excess over a limit: for which of its entries, when, and by how much."""

    limit: Limit
    entry: int
    time: float
    excess: float

    def describe(self, robot: Robot) -> str:
        """What the motion does, for a message."""
        what = self.limit.describe(robot, self.entry)
        if not np.isfinite(self.excess):
            return f"cannot be shown to keep {what}, which is not finite near t = {self.time:.4g} s"
        amount = self.limit.amount(self.excess, robot, self.entry)
        return f"exceeds {what} by {amount} at t = {self.time:.4g} s"


class LimitCheck(NamedTuple):
    """How a motion stands to its limits.

    Attributes:
        margins: a limit's name → per entry, the least distance to it; infinite with no limit.
            The entries of several constraints of one name follow one another.
        unsafe: per segment, whether it may break a limit.
    """

    margins: dict[str, Array]
    unsafe: Mask
    breach: Breach | None


def check_limits(task: Task, spline: Spline) -> LimitCheck:
    """Bound every limited quantity on every segment."""
    least: dict[tuple[str, object], Array] = {}
    unsafe, worst, breach = np.zeros(len(spline.lengths), bool), TOLERANCE, None
    for limit, first, (amounts, sizes, profile) in _measured(task, spline):
        margin = 0.0 - amounts.max(axis=0)
        key = limit.name, limit.family
        least[key] = np.minimum(least[key], margin) if key in least else margin
        if margin.min() >= 0:
            continue
        relative = amounts / np.where(np.isfinite(sizes) & (sizes > 0), sizes, 1.0)
        relative[np.isnan(relative)] = np.inf
        unsafe[first : first + len(relative)] |= (relative > TOLERANCE).any(axis=1)
        if relative.max() > worst:
            worst = relative.max()
            segment, entry = np.unravel_index(relative.argmax(), relative.shape)
            along = profile[:, segment, entry].argmax() / (len(profile) - 1)
            time = spline.times[first + segment] + along * spline.lengths[first + segment]
            breach = Breach(limit, int(entry), float(time), float(amounts[segment, entry]))
    margins: dict[str, Array] = {}
    for (name, _), margin in least.items():
        margins[name] = np.concatenate([margins[name], margin]) if name in margins else margin
    return LimitCheck(margins, unsafe, breach)


def _measured(task: Task, spline: Spline) -> Iterator[tuple[Limit, int, Excess]]:
    """Each limit of each run of like phases, with the run's first segment.

    The passive joints' torque is among them even if limits are ignored.
    """
    motions, passive = {}, task.robot.has_passive
    for run in task.runs(lambda phase: (phase.robot, phase.constraints)):
        phase, first = task.phases[run.start], int(spline.waypoints[run.start])
        if (limits := task.limits_in(phase)) or passive:
            motion = Enclosures(phase.robot, spline.part(run))
            yield from ((limit, first, limit.measure(motion)) for limit in limits)
            if passive:
                motions[first] = motion
    if passive:
        none = PassiveTorque.along(motions.values())
        yield from ((none, first, none.measure(motion)) for first, motion in motions.items())

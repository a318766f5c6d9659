"""Which step a robot is in: by the time while it follows a plan, and by its place in a stop."""

from dataclasses import dataclass

import numpy as np

from riem_planner.arrays import Array
from riem_planner.control.reference import Reference
from riem_planner.ros.planner.plans import Planned
from riem_planner.ros.planner.rules import Rules

_STOP_SAMPLES, _PATH_SAMPLES = 200, 64
_NEARER = 1e-3
"""By how much a later step's path has to be nearer to count, in rad or m."""


@dataclass(frozen=True, eq=False)
class RuledCourse:
    """A plan, or a stop that has left it, with its steps' rules. Its times are the motion's."""

    planned: Planned
    reference: Reference
    rules: tuple[Rules, ...]

    @classmethod
    def of(cls, planned: Planned, begins: float = 0.0) -> "RuledCourse":
        """A plan that begins at a time of the motion."""
        own = planned.rules or (Rules(planned.reference.end, planned.task.phases[0]),)
        rules = tuple(one._replace(end=one.end + begins) for one in own)
        return cls(planned, planned.reference.shifted(begins), rules)

    @property
    def begins(self) -> float:
        return float(self.reference.times[0])

    def ahead(self, time: float) -> tuple[Rules, ...]:
        """The rules of the step that is under way at a time, and then those of the later ones."""
        return tuple(one for one in self.rules if one.end > time) or self.rules[-1:]

    def portions(self, stop: Reference) -> list[tuple[Rules, Reference]]:
        """The steps that a stop is in, each with that part of the stop. The parts overlap a little.

        Off the path, the robot is in the step whose remaining path is nearest to its motors'
        positions. It gets there only through the steps between, and a tie goes to the earlier.
        """
        begin, motors = float(stop.times[0]), ~self.planned.robot.passive
        times = np.linspace(begin, stop.end, _STOP_SAMPLES)
        places, ahead = stop.at(times)[:, motors], self.ahead(begin)
        nearest, owners = np.full(len(times), np.inf), np.zeros(len(times), int)
        for index, rules in enumerate(ahead):
            path = self.reference.at(np.linspace(begin, rules.end, _PATH_SAMPLES))[:, motors]
            distances, begin = _distances(places, path), rules.end
            nearer = distances < nearest - _NEARER
            if not nearer.any() and np.ptp(path, axis=0).max() > 2 * _NEARER:
                break
            nearest[nearer], owners[nearer] = distances[nearer], index
        owners[0], found = 0, []
        for index in np.unique(owners):
            first, last = np.flatnonzero(owners == index)[[0, -1]]
            part = stop.between(times[max(first - 1, 0)], times[min(last + 1, len(times) - 1)])
            found.append((ahead[index], part or stop))
        return found

    def leaving_by(self, stop: Reference) -> "RuledCourse":
        """The course of a stop from this one."""
        rules = tuple(one._replace(end=part.end) for one, part in self.portions(stop))
        return RuledCourse(self.planned, stop, rules)


def _distances(points: Array, corners: Array) -> Array:
    """[point]: how far each is from the line through some corners."""
    edges, offsets = np.diff(corners, axis=0), points[:, None] - corners[:-1]
    along = (offsets * edges).sum(axis=2) / np.maximum((edges**2).sum(axis=1), 1e-30)
    misses = offsets - along.clip(0, 1)[..., None] * edges
    return np.asarray(np.linalg.norm(misses, axis=2).min(axis=1))

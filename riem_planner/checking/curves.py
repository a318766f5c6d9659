"""What lies between a trajectory's points: a controller's splines, or nothing, for set points."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.interpolate import PPoly

from riem_planner.checking import splines
from riem_planner.checking.differences import Series, difference
from riem_planner.checking.ends import end_faults, sudden_ends
from riem_planner.checking.reading import Readout
from riem_planner.checking.report import Fault
from riem_planner.checking.rounding import even_times
from riem_planner.checking.set_points import Sight, set_point_faults
from riem_planner.constraints.constraint import Limit
from riem_planner.constraints.joint_limits import KINDS, joint_limits
from riem_planner.errors import PlannerError
from riem_planner.inputs.values import choice
from riem_planner.model.robot import Robot
from riem_planner.results.points import TimedPoints
from riem_planner.task import Task

DENSE = 0.05
"""Points that are at most so many seconds apart may be set points."""
_FEWEST_SET_POINTS = 5
_BLIND = 0.25
"""If an excess of this share of a limit may go unseen, that gets a warning too."""
_DISAGREEMENT = 0.02
"""In rad/s or m/s: by how much given velocities may differ from those of the positions."""


class Interpretation(ABC):
    """One way to take a trajectory's points.

    Attributes:
        unchecked, warnings: as in a report. `limit_faults` adds to them.
    """

    description: str

    def __init__(self, points: TimedPoints) -> None:
        self.points = points
        self.unchecked: list[str] = []
        self.warnings: list[str] = []

    @abstractmethod
    def limit_faults(self, task: Task, stops: list[int]) -> list[Fault]:
        """The faults other than collisions. `stops` holds the point of each waypoint."""

    @abstractmethod
    def path(self, first: int, last: int) -> PPoly:
        """The joints' positions from one point to another, with the times from 0."""

    def _stretches(
        self, task: Task, stops: list[int]
    ) -> Iterator[tuple[Robot, list[Limit], int, int]]:
        """Each load with its limits, and the points from which and to which they apply."""
        motion = [kind for kind, one in KINDS.items() if not one.of_torque]
        own = joint_limits(task.limits) if task.check_limits else []
        yield task.robot, [limit for limit in own if limit.kind in motion], stops[0], stops[-1]
        for run in task.runs(lambda phase: (phase.robot, phase.constraints)):
            phase, first, last = task.phases[run.start], stops[run.start], stops[run.stop]
            others = [
                limit
                for limit in task.limits_in(phase)
                if limit in phase.constraints or limit.name not in motion
            ]
            if first < last:
                yield phase.robot, others, first, last


class SplineCurve(Interpretation):
    """What joint_trajectory_controller runs through the points, with their digits as they are."""

    def __init__(self, points: TimedPoints) -> None:
        super().__init__(points)
        self.description = (
            f"{splines.NAMES[points.states.shape[2] - 1]} through {len(points.times)} points, as "
            "joint_trajectory_controller joins them"
        )

    def limit_faults(self, task: Task, stops: list[int]) -> list[Fault]:
        points = self.points
        faults = [*splines.jump_faults(task.robot, task.limits, points)]
        faults += end_faults(task, Series(points.times, points.states, 0 * points.states), False)
        for robot, limits, first, last in self._stretches(task, stops):
            faults += splines.spline_faults(robot, limits, points.rows(first, last))
        curve = splines.polynomial(points)
        self.unchecked += sudden_ends(task, curve(curve.x[[0, -1]], 2))
        return faults

    def path(self, first: int, last: int) -> PPoly:
        return splines.polynomial(self.points.rows(first, last))


class SetPointCurve(Interpretation):
    """Samples that a controller takes one by one."""

    def __init__(self, read: Readout) -> None:
        times, time_errors = even_times(read.points.times, read.time_errors)
        super().__init__(replace(read.points, times=times))
        states = read.points.states
        slopes = abs(np.gradient(states, times, axis=0))
        self._samples = Series(times, states, read.errors + slopes * time_errors[:, None, None])
        self.description = (
            f"{len(times)} set points, about {1e3 * np.median(np.diff(times)):.3g} ms apart"
        )

    def limit_faults(self, task: Task, stops: list[int]) -> list[Fault]:
        faults = [*end_faults(task, self._samples, True)]
        sights: dict[str, Sight] = {}
        for robot, limits, first, last in self._stretches(task, stops):
            # The last point of a step comes before the next one's limits begin.
            samples = self._samples.rows(slice(first + (first > 0), last + 1))
            for limit in limits:
                found, sight = set_point_faults(robot, limit, samples)
                faults += found
                name = limit.name.replace("_", " ")
                if sight is None:
                    self.unchecked.append(
                        f"{name} from t = {samples.times[0]:g} s: too few points."
                    )
                elif name != "position":
                    sights[name] = max(sight, sights.get(name, sight))
        self._own_up(sights)
        self._compare_velocities(task.robot)
        if self.points.states.shape[2] == 3:
            self.unchecked += sudden_ends(task, self.points.states[[0, -1], :, 2])
        return faults

    def path(self, first: int, last: int) -> PPoly:
        """Cubics, with the slopes that the positions imply."""
        q = self.points.states[..., 0]
        states = np.stack([q, np.gradient(q, self.points.times, axis=0)], axis=2)
        return splines.polynomial(replace(self.points, states=states).rows(first, last))

    def _own_up(self, sights: dict[str, Sight]) -> None:
        if blind := [name for name, sight in sights.items() if sight.share > _BLIND]:
            self.warnings.append(
                f"the points are too coarse for a useful check of {', '.join(blind)}. Give more "
                "digits or a higher rate."
            )
        by_share = defaultdict(list)
        for name, (share, seconds) in sights.items():
            by_share[np.ceil(100 * share - 1e-9)].append(f"{1e3 * seconds:.3g} ms ({name})")
        self.unchecked += [
            f"what the points' rate and digits may hide: an excess of under {percent:.0f}% of a "
            f"limit, or shorter than {', '.join(entries)}."
            for percent, entries in sorted(by_share.items())
        ]

    def _compare_velocities(self, robot: Robot) -> None:
        times, states, errors = self._samples
        if states.shape[2] == 1:
            return
        slopes, v = difference(Series(times, states[..., 0], errors[..., 0]), 1), states[..., 1]
        off = abs(slopes.values - (v[1:] + v[:-1]) / 2) - abs(np.diff(v, axis=0)) - slopes.errors
        if off.max() > _DISAGREEMENT:
            row, joint = np.unravel_index(off.argmax(), off.shape)
            self.warnings.append(
                f"the velocities of {robot.joint_names[joint]!r} are not those of its positions, "
                f"at t = {times[row]:.3f} s. Both are checked."
            )


def choose_curve(read: Readout, wanted: str | None) -> Interpretation:
    """Dense points are set points, if they are in a table or have only positions."""
    points = read.points
    dense = len(points.times) >= _FEWEST_SET_POINTS and np.diff(points.times).max() <= 1.02 * DENSE
    if wanted is None:
        bare = points.source == "table" or points.states.shape[2] == 1
        wanted = "set-points" if dense and bare else "splines"
    if choice(wanted, ("splines", "set-points"), "curve") == "splines":
        return SplineCurve(points)
    if not dense:
        raise PlannerError(
            f"set points have to be at least {_FEWEST_SET_POINTS}, and at most {1e3 * DENSE:g} ms "
            "apart. Sample the motion faster, or use the curve 'splines'."
        )
    return SetPointCurve(read)

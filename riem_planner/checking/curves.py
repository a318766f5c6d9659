"""What lies between a trajectory's points, and the first way to take them: as splines."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from riem_planner.arrays import Array
from riem_planner.checking import splines
from riem_planner.checking.differences import Series
from riem_planner.checking.ends import end_faults, sudden_ends
from riem_planner.checking.report import Fault
from riem_planner.constraints.constraint import Limit
from riem_planner.constraints.joint_limits import KINDS, joint_limits
from riem_planner.goals.goal import Goal
from riem_planner.model.robot import Robot
from riem_planner.results.points import TimedPoints
from riem_planner.task import Task

SAME_TIME = 1e-6
_SAMPLE_TRAVEL, _LEAST_SAMPLES, _MOST_SAMPLES = 0.002, 8, 200_000
"""In rad or m from one sample to the next; and their number in a segment, and in all."""
_SHORTEST = 1e-4
"""In seconds. The jerk of a shorter segment would be lost in rounding."""


class Passage(NamedTuple):
    """A motion at one of a request's waypoints.

    Attributes:
        goal: what it should meet there. Of `any_of`, it is the nearest entry.
        errors: [joint]: by how much rounding may have changed the posture.
        doubt: [joint]: by how much more it may be off, since it lies between two set points.
        leeway: the seconds by which `time` is uncertain.
        slack: how far the goal itself may be off, in m or rad, if it builds on a doubtful posture.
    """

    time: float
    posture: Array
    goal: Goal
    errors: Array
    doubt: Array
    leeway: float
    slack: float = 0.0


class Interpretation(ABC):
    """One way to take a trajectory's points. All times are on the trajectory's own clock.

    Args:
        knots: the same points, with the derivatives that the curve through them has.

    Attributes:
        undecided, unchecked, warnings: as in a report. The checks add to them.
    """

    description: str

    def __init__(self, points: TimedPoints, knots: TimedPoints) -> None:
        self.points, self._knots, self._curve = points, knots, splines.polynomial(knots)
        self.undecided: list[str] = []
        self.unchecked: list[str] = []
        self.warnings: list[str] = []

    @abstractmethod
    def end_faults(self, task: Task) -> list[Fault]:
        """The joints whose speed jumps, at the two ends or between the points."""

    @abstractmethod
    def judge(self, robot: Robot, limits: list[Limit], begin: float, end: float) -> list[Fault]:
        """The faults of some limits from one time to another."""

    @abstractmethod
    def passage(self, time: float, goal: Goal, rest: bool = False) -> Passage:
        """The motion at one time. `rest` says that it should rest there."""

    @abstractmethod
    def sample_times(self, begin: float, end: float) -> Array:
        """The times, in a span, at which the postures are known and tell its shape."""

    @abstractmethod
    def least_speeds(self, time: float, most_acceleration: Array) -> Array:
        """[joint]: the speed that is certain at a time at which the arm should rest."""

    def limit_faults(self, task: Task, passages: list[Passage]) -> list[Fault]:
        """The faults of the joints' limits and of the things to keep, each with its own load."""
        motion = [kind for kind, one in KINDS.items() if not one.of_torque]
        own = joint_limits(task.limits) if task.check_limits else []
        everywhere: list[Limit] = [limit for limit in own if limit.kind in motion]
        faults = self.judge(task.robot, everywhere, passages[0].time, passages[-1].time)
        for run in task.runs(lambda phase: (phase.robot, phase.constraints)):
            phase, begin, end = task.phases[run.start], passages[run.start], passages[run.stop]
            others = [
                limit
                for limit in task.limits_in(phase)
                if limit in phase.constraints or limit.name not in motion
            ]
            still = task.steps and all(task.steps[index].stands_still for index in run)
            if still and len(self.sample_times(begin.time, end.time)) < _LEAST_SAMPLES:
                standing = self.between(begin.time, begin.time)
                faults += splines.spline_faults(phase.robot, others, standing)
            else:
                faults += self.judge(phase.robot, others, begin.time, end.time)
        return faults

    def too_coarse_for(self, name: str) -> None:
        """Note that the points neither show a fault in something, nor rule one out."""
        self.undecided.append(
            f"{name}: the points are too coarse to vouch for it. Give more digits, a higher rate, "
            "or velocities and accelerations too."
        )

    def at(self, times: Array, derivative: int = 0) -> Array:
        """[time, joint]: the curve through the points."""
        return np.asarray(self._curve(times - self.points.times[0], derivative))

    def between(self, begin: float, end: float) -> TimedPoints:
        """The knots of that curve from one time to another. In no time, it stands still."""
        knots, rest = self._knots, np.array([1.0, 0.0, 0.0])
        ends = np.array([self._snapped(time, _SHORTEST) for time in (begin, end)])
        states = np.stack([self.at(ends, k) for k in range(knots.states.shape[2])], axis=2)
        if ends[1] - ends[0] < SAME_TIME:
            return replace(
                knots, times=ends[0] + np.r_[0, _SHORTEST], states=states[[0, 0], :, :1] * rest
            )
        first, last = knots.times.searchsorted(ends[0], "right"), knots.times.searchsorted(ends[1])
        return replace(
            knots,
            times=np.r_[ends[0], knots.times[first:last], ends[1]],
            states=np.vstack([states[:1], knots.states[first:last], states[1:]]),
        )

    def dense_times(self, begin: float, end: float, least: int = 1) -> Array:
        """Times in a span, so close that no joint moves far, and `least` or more to a segment."""
        times = self.points.times
        knots = np.r_[begin, times[(times > begin) & (times < end)], end]
        coarse = np.linspace(knots[:-1], knots[1:], 5)
        travel = abs(np.diff(self.at(coarse), axis=0)).sum(axis=0).max(axis=1)
        counts = np.maximum(travel / _SAMPLE_TRAVEL, least)
        counts = np.ceil(counts * min(_MOST_SAMPLES / counts.sum(), 1))
        marks = np.r_[0, np.cumsum(counts)]
        return np.asarray(np.interp(np.arange(marks[-1] + 1), marks, knots))

    def _snapped(self, time: float, within: float = SAME_TIME) -> float:
        """The time of a point that is very near, or else the time as it is."""
        nearest = self.points.times[abs(self.points.times - time).argmin()]
        return float(nearest if abs(nearest - time) <= within else time)


class SplineCurve(Interpretation):
    """What joint_trajectory_controller runs through the points, with their digits as they are."""

    def __init__(self, points: TimedPoints) -> None:
        super().__init__(points, points)
        self.description = (
            f"{splines.NAMES[points.states.shape[2] - 1]} through {len(points.times)} points, as "
            "joint_trajectory_controller joins them"
        )

    def end_faults(self, task: Task) -> list[Fault]:
        points = self.points
        self.unchecked += sudden_ends(task, self.at(points.times[[0, -1]], 2))
        return [
            *splines.jump_faults(task.robot, task.limits, points),
            *end_faults(task, Series(points.times, points.states, 0 * points.states), False),
        ]

    def judge(self, robot: Robot, limits: list[Limit], begin: float, end: float) -> list[Fault]:
        return splines.spline_faults(robot, limits, self.between(begin, end))

    def passage(self, time: float, goal: Goal, rest: bool = False) -> Passage:
        time = self._snapped(time)
        posture = self.at(np.array([time]))[0]
        return Passage(time, posture, goal, 0 * posture, 0 * posture, 0.0)

    def sample_times(self, begin: float, end: float) -> Array:
        return self.dense_times(begin, end, _LEAST_SAMPLES) if begin <= end else np.empty(0)

    def least_speeds(self, time: float, most_acceleration: Array) -> Array:
        """Where straight lines meet, that is the speed on the slower one."""
        sides = abs(self.at(time + SAME_TIME * np.array([-1, 1]), 1))
        return np.asarray(sides[sides.max(axis=1).argmin()])

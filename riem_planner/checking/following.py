"""Whether a motion keeps to its paths: within their tubes, past every point, and steadily."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from riem_planner.arrays import Array
from riem_planner.checking.centre_lines import CentreLine, JointLine, ToolLine
from riem_planner.checking.curves import Interpretation, Passage
from riem_planner.checking.report import TOLERANCE, UNSEEN, Fault
from riem_planner.checking.targets import frame_poses, nearest_in
from riem_planner.constraints.tool_speed import SteadySpeed
from riem_planner.goals.all_of import AllOf
from riem_planner.goals.pose import ROUNDING, PoseGoal
from riem_planner.inputs.values import blaming
from riem_planner.planning.following.courses import RUN_UP_METRES, RUN_UP_SECONDS, steady_speed
from riem_planner.planning.turns import wrapped
from riem_planner.task import Task

_VISIT = 4.0
"""How near the motion has to come to each point of its path, in tolerances. Corners are cut."""
_ROWS_FOR_DOUBT = 16
_SPARE_RUN_UP = 1.05


def path_faults(task: Task, motion: Interpretation, passages: list[Passage]) -> Iterator[Fault]:
    """The faults of all paths. Those that the points cannot decide go to `motion.undecided`."""
    for index, phase in enumerate(task.phases):
        if phase.path is not None:
            name = f"the path of step {index + 1}" if task.steps else "the path"
            with blaming(name):
                stretch = _Stretch(task, index, motion, *passages[index : index + 2])
            off = stretch.outside_tube(name) or stretch.short_cut(name)
            yield from [off] if off else stretch.unsteady()


class _Stretch:
    """The part of a motion that has to follow one path."""

    def __init__(
        self, task: Task, index: int, motion: Interpretation, begin: Passage, end: Passage
    ) -> None:
        self._task, self._index, self._motion, self._ends = task, index, motion, (begin, end)
        self._robot, path = task.phases[index].robot, task.phases[index].path
        assert path is not None
        self._path, self._subjects = path, (f"step {index + 1}",) if task.steps else ()
        self._times = motion.sample_times(begin.time, end.time)
        self._postures = np.vstack([begin.posture, motion.at(self._times), end.posture])
        self._states = self._states_of(self._postures)
        start = self._start(begin.posture[None])[0]
        kind = JointLine if path.kind == "joints" else ToolLine
        self._line: CentreLine = kind(path, start, self._end(end.posture[None], start)[0])
        some = self._postures[:: len(self._postures) // _ROWS_FOR_DOUBT + 1]
        changes = [self._change(self._states_of(_shaken(q, begin.errors))) for q in some]
        self._rounding = np.max(changes, axis=0)
        self._doubt_of_ends = max(begin.slack, end.slack) + np.maximum(
            self._change(self._start(_shaken(begin.posture, begin.errors + begin.doubt))),
            self._change(self._end(_shaken(end.posture, end.errors + end.doubt), start)),
        )

    def outside_tube(self, name: str) -> Fault | None:
        """The worst place at which the motion is further from the path than its tolerance."""
        line, states = self._line, self._states[1:-1]
        if not len(states):
            return None
        allowed = line.tolerances * (1 + TOLERANCE) + self._rounding + self._doubt_of_ends
        row, errors = line.worst_error(states, allowed)
        if (errors <= allowed).all():
            certain = line.tolerances * (1 + UNSEEN) - self._rounding
            if (certain <= 0).any() or (line.worst_error(states, certain)[1] > certain).any():
                self._motion.too_coarse_for(name)
            return None
        entry, time = int((errors / allowed).argmax()), float(self._times[row])
        error, most, unit = errors[entry], line.tolerances[entry], line.units[entry]
        message = (
            f"{name} is left by {error:.3g} {unit} at t = {time:.3f} s, where its "
            f"{line.names[entry]} tolerance is {most:g}"
        )
        subjects = (*self._subjects, line.names[entry])
        return Fault("path", subjects, time, float(error - most), message)

    def short_cut(self, name: str) -> Fault | None:
        """The first part of the path that the motion does not pass in its turn.

        A motion can stay in the tube of a path that is closed or crosses itself, and yet leave
        some of it out, or run through it backwards.
        """
        line = self._line
        places = np.union1d(line.corners, np.linspace(0, line.corners[-1], 17))[1:-1]
        points = line.features(self._states)
        steps = np.diff(points, axis=0)
        # Between two samples, a motion may bulge by half of the change in its steps.
        bends = np.pad(np.linalg.norm(np.diff(steps, axis=0), axis=1), 1, constant_values=0.0)
        doubt = np.linalg.norm((self._rounding + self._doubt_of_ends) / line.tolerances)
        reach, row = _VISIT + doubt + np.maximum(bends[1:], bends[:-1]) / 2, 0
        for place, wanted in zip(places, line.features(line.at(places)), strict=True):
            if (found := _first_near(points, steps, reach, wanted, row)) is None:
                time = float(np.r_[self._ends[0].time, self._times][row])
                point = min(int(line.corners.searchsorted(place)), len(line.corners) - 2)
                message = (
                    f"{name} is not followed from t = {time:.3f} s on: the motion does not get "
                    f"to the place {place / line.corners[-1]:.0%} along it"
                ) + (f", near point {point}" if point else "")
                return Fault("path", self._subjects, time, None, message)
            row = found
        return None

    def unsteady(self) -> list[Fault]:
        """Where a steady speed falls below its band, apart from the run-up and the run-out."""
        task, index, line = self._task, self._index, self._line
        if (speed := steady_speed(task.phases[index])) is None:
            return []
        assert isinstance(line, ToolLine)
        length, (begin, end) = line.distances[-1], (one.time for one in self._ends)
        run_up = _SPARE_RUN_UP * min(max(RUN_UP_METRES, RUN_UP_SECONDS * speed.limit), length / 3)
        near = 2 * line.tolerances[0] + self._rounding[0]
        times, positions = np.r_[begin, self._times, end], self._states[:, :3]
        places = np.interp([run_up + near, length - run_up - near], line.distances, line.corners)
        first, last = line.at(places)[:, :3]
        if index == 0 or task.phases[index - 1].rest:
            begin = times[_arrival(positions, first, near)]
        if index + 1 == len(task.phases) or task.phases[index].rest:
            end = times[-1 - _arrival(positions[::-1], last, near)]
        if begin >= end:
            return []
        return self._motion.judge(self._robot, [SteadySpeed(speed.frame, speed.limit)], begin, end)

    def _states_of(self, postures: Array) -> Array:
        if self._path.kind == "joints":
            return postures
        positions, rotations = frame_poses(self._robot, self._path.frame, postures)
        return np.hstack([positions, rotations.as_quat()])

    def _change(self, states: Array) -> Array:
        """[tolerance]: how far the other states are from the first, all added up."""
        first = np.repeat(states[:1], len(states) - 1, axis=0)
        return np.asarray(self._line.errors(first, states[1:]).sum(axis=0))

    def _start(self, postures: Array) -> Array:
        """Where the path begins: at the goal before it, or where a rounding of that is met."""
        begin, actual = self._ends[0], self._states_of(postures)
        if self._index == 0:
            return actual
        asked = self._at_goal(begin, postures)
        if begin.doubt.any() or self._path.kind == "joints":
            return asked
        distance = np.linalg.norm(actual[0, :3] - asked[0, :3])
        turn = Rotation.from_quat(actual[0, 3:]).inv() * Rotation.from_quat(asked[0, 3:])
        return actual if (np.array([distance, turn.magnitude()]) <= ROUNDING).all() else asked

    def _end(self, postures: Array, start: Array) -> Array:
        """Where the path ends. A goal with no orientation keeps the last that the path has."""
        path, end = self._path, self._ends[1]
        if isinstance(goal := end.goal, PoseGoal) and goal.frame == path.frame:
            if goal.rotation is None:
                kept = Rotation.from_quat(start[3:]).as_matrix()
                rotation = kept if path.rotations is None else path.rotations[-1]
                places = self._at_goal(end, postures)[:, :3]
                quaternion = Rotation.from_matrix(rotation).as_quat()
                return np.hstack([places, np.tile(quaternion, (len(places), 1))])
            if path.tolerance.spin == np.inf:  # so that the motion's own spin bends no path
                end = end._replace(goal=replace(goal, tolerance=replace(goal.tolerance, spin=0.0)))
        return self._at_goal(end, postures)

    def _at_goal(self, passage: Passage, postures: Array) -> Array:
        """States that meet a passage's goal. What that leaves open is as in the postures."""
        robot, goal, frame = self._robot, passage.goal, self._path.frame
        off = wrapped(goal.joints(postures.shape[1]) - postures, robot.continuous)
        postures = postures + np.nan_to_num(off)
        states, frames = self._states_of(postures), robot.model.frames
        for pose in goal.all_of if isinstance(goal, AllOf) else [goal]:
            if not (frame and isinstance(pose, PoseGoal)):
                continue
            own, path = (frames[robot.frame_id(name)] for name in (pose.frame, frame))
            if own.parentJoint == path.parentJoint:
                positions, rotations = nearest_in(pose, frame_poses(robot, pose.frame, postures))
                offset = own.placement.actInv(path.placement)
                turned = rotations * Rotation.from_matrix(offset.rotation)
                return np.hstack(
                    [positions + rotations.apply(offset.translation), turned.as_quat()]
                )
        return states


def _shaken(posture: Array, errors: Array) -> Array:
    """A posture, and then that posture with each joint in turn off by its error."""
    return np.vstack([posture, posture + np.diag(errors)])


def _first_near(points: Array, steps: Array, reach: Array, wanted: Array, row: int) -> int | None:
    """The first step of a polyline, from a row on, that comes within its reach of a point."""
    count = 8
    while row < len(steps):
        rows = slice(row, min(row + count, len(steps)))
        offsets, ahead = wanted - points[rows], steps[rows]
        shares = ((offsets * ahead).sum(axis=1) / ((ahead**2).sum(axis=1) + 1e-300)).clip(0, 1)
        near = np.linalg.norm(offsets - shares[:, None] * ahead, axis=1) <= reach[rows]
        if near.any():
            return row + int(near.argmax())
        row, count = rows.stop, 4 * count
    return None


def _arrival(positions: Array, point: Array, near: float) -> int:
    """The first row at which a polyline has come near a point."""
    steps = np.diff(positions, axis=0)
    reach = near + np.linalg.norm(steps, axis=1) / 2
    found = _first_near(positions, steps, reach, point, 0)
    return len(steps) if found is None else min(found + 2, len(steps))

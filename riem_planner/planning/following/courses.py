"""The ways in which the arm can follow each path, from the postures in which it may begin."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np
import pinocchio as pin
from numpy.typing import NDArray

from riem_planner.arrays import Array
from riem_planner.collision.world import World
from riem_planner.constraints.tool_speed import ToolSpeed
from riem_planner.errors import Exhibit, PlannerError, Status
from riem_planner.goals.pose import PoseGoal
from riem_planner.inputs.values import blaming
from riem_planner.paths.pieces import PathPiece, cut, turn_between
from riem_planner.paths.tracks import POSITION, JointTrack, ToolTrack, Track, tool_track
from riem_planner.planning.following.bending import Settle, bent
from riem_planner.planning.following.steering import steered
from riem_planner.planning.following.tracing import Trace, Tracer, centres
from riem_planner.planning.ranking import Options
from riem_planner.planning.turns import nearest_turn
from riem_planner.task import Phase, Task

SHARP = 2.1
"""A corner that turns by more radians is visited, and a seed stops there."""
_STATION_METRES, _STATION_RADIANS = 0.03, 0.12
_LEAST_STATIONS = 4
_GROWTH = 1.8
"""Stations crowd toward a corner, so that a curve through them keeps close to it."""
RUN_UP_METRES, RUN_UP_SECONDS = 0.019, 0.06
"""A steady speed is reached within the first distance, or that which it covers in the second."""
_DIGITS = 7


@dataclass(frozen=True, eq=False)
class Survey:
    """A track and its pieces.

    Attributes:
        steady: the stations between which a steady speed holds; None if none is asked.
    """

    track: Track
    pieces: list[PathPiece]
    steady: tuple[float, float] | None

    @cached_property
    def turns(self) -> list[float]:
        """The angle at each join of two pieces."""
        return [turn_between(self.track, *pair) for pair in pairwise(self.pieces)]

    @cached_property
    def places(self) -> Array:
        """Where to find postures. A place is the index of a piece plus the progress on it."""
        turns, places = [0.0, *self.turns, 0.0], [np.zeros(1)]
        for index, piece in enumerate(self.pieces):
            places.append(index + self._progresses(piece, turns[index : index + 2]))
        return np.concatenate(places)

    def station(self, place: float) -> float:
        """About where a place is on the track."""
        piece = self.pieces[index := min(int(place), len(self.pieces) - 1)]
        return piece.first + (place - index) * (piece.last - piece.first)

    def _progresses(self, piece: PathPiece, turns: list[float]) -> Array:
        """Those of one piece, without 0."""
        spacing = np.full(len(piece.direction), _STATION_RADIANS)
        if isinstance(self.track, ToolTrack):
            spacing[POSITION] = _STATION_METRES
        travel = abs(np.diff(piece.centre(np.linspace(0, 1, 5)), axis=0)).sum(axis=0)
        usual = 1 / max(_LEAST_STATIONS, np.ceil((travel / spacing).max()))
        sides = []
        for turn in turns:
            step, near = 2 / (max(turn, 1e-9) * piece.length) if turn < SHARP else usual, [0.0]
            while step < usual / _GROWTH and near[-1] + step < 0.4:
                near.append(near[-1] + step)
                step *= _GROWTH
            sides.append(np.array(near))
        low, high = sides[0][-1], 1 - sides[1][-1]
        middle = np.linspace(low, high, int(np.ceil((high - low) / usual - 1e-9)) + 1)
        return np.concatenate([sides[0], middle[1:-1], 1 - sides[1][::-1]])[1:]


@dataclass(frozen=True, eq=False)
class Course:
    """Postures [row, joint] along the whole of a path, and the place of each."""

    survey: Survey
    places: Array
    postures: Array


class Courses:
    """Follows a task's paths from given postures, and remembers how."""

    def __init__(self, task: Task, watch: Callable[[], None]) -> None:
        self._task, self._watch = task, watch
        self._surveys: dict[tuple[int, bytes], Survey] = {}
        self._tracers: dict[str, Tracer] = {}
        self._known: dict[tuple[int, bytes], Course] = {}

    def of(self, phase: int, start: Array) -> Course:
        """The course from a posture that `follow` has taken to the end."""
        return self._known[phase, start.tobytes()]

    def steer(self, phase: int, start: Array, world: World) -> bool:
        """Make that course avoid a world's obstacles. True if it has changed for that."""
        course = self.of(phase, start)
        if not (isinstance(course.survey.track, ToolTrack) and world.pair_count):
            return False
        world.fit_clouds_along(course.postures)
        postures = steered(course.postures, self._settle(course.survey, course.places), world)
        if postures is None or postures is course.postures:
            return False
        self._known[phase, start.tobytes()] = replace(course, postures=postures)
        return True

    def follow(
        self, phase: int, starts: Array, options: Options
    ) -> tuple[NDArray[np.intp], NDArray[np.intp], Array]:
        """Which starts get to the end of a phase's path, the option nearest each end, and the ends.

        Raises:
            PlannerError: if none does. It tells of the one that got furthest.
        """
        groups: dict[Survey, list[Array]] = {}
        for start in np.unique(starts, axis=0):
            groups.setdefault(self._survey(phase, start, options), []).append(start)
        failures = []
        for survey, rows in groups.items():
            for start, trace in zip(rows, self._traces(phase, survey, np.array(rows)), strict=True):
                trace.failure = trace.failure or self._finish(phase, survey, trace, options)
                if trace.failure:
                    failures.append((survey.station(trace.places[-1]), survey.track, trace))
                else:
                    course = Course(survey, np.array(trace.places), np.array(trace.postures))
                    self._known[phase, start.tobytes()] = course
        parents = np.flatnonzero([(phase, start.tobytes()) in self._known for start in starts])
        if not len(parents):
            station, track, trace = max(failures, key=lambda failure: failure[0])
            raise PlannerError(
                f"on the way to {self._task.waypoint_name(phase + 1)}, {track.describe(station)}, "
                f"the arm {trace.failure}.",
                Status.GOAL_OUT_OF_REACH,
                Exhibit(trace.postures[-1], self._task.phases[phase].scene),
            )
        ends = np.array([self.of(phase, starts[row]).postures[-1] for row in parents])
        return parents, np.array([self._nearest(end, options)[0] for end in ends]), ends

    def _survey(self, index: int, start: Array, options: Options) -> Survey:
        phase = self._task.phases[index]
        path = phase.path
        assert path is not None
        ends: tuple[Any, Any]
        if path.kind == "joints":
            ends = start, self._nearest(np.vstack([start, *path.points])[-1], options)[1]
            numbers = np.array(ends)
        else:
            first = phase.robot.frame_pose(start, path.frame)
            ends = first, self._last_pose(phase, first, start, options)
            numbers = np.array([pose.homogeneous for pose in ends])
        if (key := (index, (numbers.round(_DIGITS) + 0.0).tobytes())) not in self._surveys:
            with blaming(f"on the way to {self._task.waypoint_name(index + 1)}"):
                track = (JointTrack if path.kind == "joints" else tool_track)(path, *ends)
                steady = self._steady_stretch(index, track)
                breaks = tuple(station for station in steady or () if 0 < station < track.edges)
                self._surveys[key] = Survey(track, cut(track, breaks), steady)
        return self._surveys[key]

    def _last_pose(self, phase: Phase, first: pin.SE3, start: Array, options: Options) -> pin.SE3:
        """A goal with no orientation keeps the last that the path gives."""
        goal, path = phase.goal, phase.path
        assert path is not None
        if not (isinstance(goal, PoseGoal) and goal.frame == path.frame):
            return phase.robot.frame_pose(self._nearest(start, options)[1], path.frame)
        kept = first.rotation if path.rotations is None else path.rotations[-1]
        return pin.SE3(np.array(kept if goal.rotation is None else goal.rotation), goal.position)

    def _steady_stretch(self, index: int, track: Track) -> tuple[float, float] | None:
        task, speed = self._task, steady_speed(self._task.phases[index])
        if speed is None:
            return None
        run_up = min(max(RUN_UP_METRES, RUN_UP_SECONDS * speed.limit), track.length / 3)
        from_rest = task.phases[index - 1].rest if index else True
        to_rest = task.phases[index].rest or index + 1 == len(task.phases)
        return (
            track.station_at(run_up) if from_rest else 0.0,
            track.station_at(track.length - run_up) if to_rest else track.edges,
        )

    def _traces(self, phase: int, survey: Survey, starts: Array) -> list[Trace]:
        track, limits = survey.track, self._task.limits
        if isinstance(track, ToolTrack):
            return self._tracer(track).trace(track, survey.pieces, survey.places, starts)
        given = np.arange(track.edges + 1.0)
        outside = (track.at(given) < limits.lower - 1e-9) | (track.at(given) > limits.upper + 1e-9)
        if outside.any():
            point, joint = np.argwhere(outside)[0]
            raise PlannerError(
                f"on the way to {self._task.waypoint_name(phase + 1)}, {track.describe(point)}, "
                f"{self._task.robot.joint_names[joint]!r} is out of its range. Bring it inside.",
                Status.GOAL_OUT_OF_RANGE,
            )
        postures = centres(survey.pieces, survey.places)
        return [Trace([start, *postures[1:]], [*survey.places]) for start in starts]

    def _finish(self, index: int, survey: Survey, trace: Trace, options: Options) -> str | None:
        """Bend a trace to a posture of the goal, if it does not end in one. Returns why it cannot.

        That is needed where the goal asks more than the path: a spin, or the very joint positions.
        """
        phase, given, end = (
            self._task.phases[index],
            self._task.waypoints[index + 1],
            trace.postures[-1],
        )
        if np.isnan(given).all() and phase.goal.miss(phase.robot, end) is None:
            return None
        target = self._nearest(end, options)[1]
        if isinstance(survey.track, ToolTrack):
            settle = self._settle(survey, np.array(trace.places))
            postures = bent(np.array(trace.postures), settle, target)
            if postures is None:
                return "ends in another configuration than its goal asks. Give the goal as a pose"
            trace.postures = list(postures)
        trace.postures[-1] = target
        return None

    def _settle(self, survey: Survey, places: Array) -> Settle:
        track = survey.track
        assert isinstance(track, ToolTrack)
        return partial(self._tracer(track).settle, track, wanted=centres(survey.pieces, places))

    def _nearest(self, posture: Array, options: Options) -> tuple[int, Array]:
        """The index of the option that is nearest a posture, and that option, turned toward it."""
        turned = nearest_turn(self._task, options.postures, posture, options.turning)
        index = int(np.linalg.norm(turned - posture, axis=1).argmin())
        return index, turned[index]

    def _tracer(self, track: ToolTrack) -> Tracer:
        if track.frame not in self._tracers:
            self._tracers[track.frame] = Tracer(self._task, track.frame, self._watch)
        return self._tracers[track.frame]


def steady_speed(phase: Phase) -> ToolSpeed | None:
    """The limit on a frame's speed that a phase has to hold steadily, if it has one."""
    speeds = (one for one in phase.constraints if isinstance(one, ToolSpeed) and one.steady)
    return next(speeds, None)

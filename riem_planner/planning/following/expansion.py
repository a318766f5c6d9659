"""One branch of a task with paths, as a task that the solver takes: a phase for each piece."""

from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from riem_planner.arrays import Array
from riem_planner.constraints.constraint import Constraint
from riem_planner.constraints.tool_speed import SteadySpeed
from riem_planner.constraints.tubes import tube
from riem_planner.goals.goal import Goal
from riem_planner.goals.joints import JointGoal
from riem_planner.goals.pose import PoseGoal
from riem_planner.paths.pieces import PathPiece
from riem_planner.paths.tracks import ToolTrack, Track
from riem_planner.planning.branch import Branch
from riem_planner.planning.following.courses import SHARP, Course, Courses, steady_speed
from riem_planner.signals.bound import Bound
from riem_planner.signals.state import State
from riem_planner.solver.conditions import goal_formulas
from riem_planner.task import Phase, Task
from riem_planner.worlds import Worlds

_POSE_EQUATIONS = 6
_VISIT = 0.5
"""How near a sharp corner the motion has to come, in tolerances."""


class Leg(NamedTuple):
    """The postures [row, joint] along one phase that follows a piece of a path.

    Attributes:
        stations: where each is on the track.
        flows: whether a seed may go on into the next phase without stopping.
    """

    postures: Array
    track: Track
    stations: Array
    flows: bool


class Expansion(NamedTuple):
    """A task with no `path` left in it, a posture for each waypoint, and the legs by phase."""

    task: Task
    branch: Branch
    legs: dict[int, Leg]


@dataclass(frozen=True, eq=False)
class Corner(Goal):
    """Being near the end of a piece. Where a path doubles back, its tubes allow a short cut."""

    track: Track
    piece: PathPiece

    def bound(self, state: State) -> Bound:
        features = state.position
        if isinstance(self.track, ToolTrack):
            frame = state.frame(self.track.frame)
            features = np.concatenate([frame.position, *frame.rotation.T])
        piece, tolerance = self.piece, 1 / self.track.weights.max()
        short = (piece.coefficients.sum(axis=0) - features) @ piece.direction * piece.length
        return Bound(short * tolerance, most=_VISIT * tolerance)


def expanded(task: Task, postures: Array, courses: Courses) -> Expansion:
    """The expansion for one posture [waypoint, joint] at each of the task's own waypoints."""
    phases: list[Phase] = []
    stops, legs, chosen = [postures[0]], {}, []
    steady = cache(lambda speed: SteadySpeed(speed.frame, speed.limit))
    for index, phase in enumerate(task.phases):
        phase = replace(phase, pinned=phase.pinned or _must_stay(task, index))
        if phase.path is None:
            phases.append(phase)
            stops.append(postures[index + 1])
        else:
            speed = steady_speed(phase)
            course = courses.of(index, postures[index])
            for part, leg in _parts(phase, course, steady(speed) if speed else None):
                legs[len(phases)] = leg
                phases.append(part)
                stops.append(leg.postures[-1])
        if np.isnan(task.waypoints[index + 1]).any():
            chosen.append((len(phases), stops[-1]))
    task = replace(task, phases=tuple(phases))
    branch = Branch(
        np.array(stops), lambda: Worlds(task, chosen) if task.check_collisions else None
    )
    return Expansion(task, branch, legs)


def _parts(phase: Phase, course: Course, steady: Constraint | None) -> list[tuple[Phase, Leg]]:
    survey, parts = course.survey, []
    anywhere = JointGoal(np.full(course.postures.shape[1], np.nan))
    for index, piece in enumerate(survey.pieces):
        constraints = (*phase.constraints, tube(survey.track, piece))
        if steady and survey.steady and survey.steady[0] <= piece.first < survey.steady[1]:
            constraints += (steady,)
        part, flows = replace(phase, constraints=constraints, path=None), False
        if index < len(survey.turns):
            flows = survey.turns[index] < SHARP
            goal = anywhere if flows else Corner(survey.track, piece)
            part = replace(part, goal=goal, rest=False, pinned=False)
        rows = (index <= course.places) & (course.places <= index + 1)
        stations = piece.first + (course.places[rows] - index) * (piece.last - piece.first)
        parts.append((part, Leg(course.postures[rows], survey.track, stations, flows)))
    return parts


def _must_stay(task: Task, index: int) -> bool:
    """Whether a path begins or ends at a phase's goal, and that goal alone does not say where."""
    paths = [phase.path for phase in task.phases[index : index + 2] if phase.path is not None]
    robot, goal = task.phases[index].robot, task.phases[index].goal
    if not paths:
        return False
    if not isinstance(goal, PoseGoal) or any(path.frame != goal.frame for path in paths):
        return True
    recorded = goal_formulas(robot, goal)
    assert recorded is not None
    spins = all(path.tolerance.spin == np.inf for path in paths)
    return bool(recorded.exact.sum() < _POSE_EQUATIONS - spins)

"""Building each phase on the one before: its load, its scene, and a goal that is given as a shift.

All three follow from the pose at the waypoint before. Where the goal there leaves that pose open,
the staging halts until planning/settling.py has chosen a posture.
"""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pinocchio as pin

from riem_planner.arrays import Array
from riem_planner.goals.goal import Goal
from riem_planner.goals.joints import JointGoal
from riem_planner.goals.pose import PoseGoal
from riem_planner.goals.rounded import RoundedGoal
from riem_planner.goals.shift import ShiftGoal
from riem_planner.inputs.values import blaming
from riem_planner.model.robot import Robot
from riem_planner.request.path_goals import lacks_orientation, oriented
from riem_planner.task import Phase, Step, Task

if TYPE_CHECKING:
    from riem_planner.request.scene.handling import Cell, Touches

STANDSTILL = 0.01
"""The seconds that a step takes if it ends where it begins, and has no `duration`."""
_SAME = 1e-9


class _PoseIsOpen(Exception):
    """The goal does not say where a frame is."""


class _Poses:
    """Gives the poses of frames at a waypoint, and notes which moving ones were asked for."""

    def __init__(self, robot: Robot, goal: Goal, posture: Array | None) -> None:
        self._robot, self._goal, self._posture = robot, goal, posture
        self.asked: dict[str, pin.SE3] = {}

    def __call__(self, name: str) -> pin.SE3:
        robot, goal = self._robot, self._goal
        frame = _frame(robot, name)
        if not frame.parentJoint:
            return frame.placement.copy()
        if self._posture is not None:
            pose = robot.frame_pose(self._posture, name)
        elif isinstance(goal, PoseGoal) and _fixes(goal, robot, frame.parentJoint):
            offset = _frame(robot, goal.frame).placement.actInv(frame.placement)
            pose = pin.SE3(goal.rotation, goal.position) * offset
        else:
            raise _PoseIsOpen
        self.asked[name] = pose
        return pose


@dataclass(frozen=True)
class Staging:
    """A task whose first phases are built. Each step is still one phase.

    Attributes:
        index: of the first phase that is not finished. Its own goal is no shift any more.
        cell: the load and the objects in that phase; None if no step changes the scene.
        released: the links that still touch an object which the step before has placed.
    """

    task: Task
    index: int
    cell: "Cell | None"
    released: "Touches | None" = None

    @classmethod
    def first(cls, task: Task, cell: "Cell | None") -> "Staging":
        """The stage at the start."""
        start = JointGoal(task.start)
        return cls(_aimed(task, 0, start, _Poses(task.robot, start, task.start)), 0, cell)

    def as_far_as_known(self) -> Task:
        """The whole task; or, if a pose has to be chosen first, one whose `pending` says where."""
        stage = self
        try:
            while stage.index < len(stage.task.phases):
                stage = stage._next(None)
        except _PoseIsOpen:
            return replace(stage.task, pending=stage)
        return stage.task

    def with_choice(self, posture: Array, rounded: bool) -> "Staging":
        """The next stage, with the pose that this phase's goal leaves open as in a posture.

        `rounded` says that the posture meets that goal only to within its rounding.
        """
        following = self._next(posture)
        if not (rounded and self.task.steps):
            return following
        step = following.task.steps[self.index]
        step = replace(step, goal=RoundedGoal(step.goal))
        return replace(following, task=_with_step(following.task, self.index, step))

    def open_phase(self) -> Phase:
        """This phase as far as it is known before its pose is chosen.

        Until then, the links that will hold an object may be anywhere in it.
        """
        phase, cell = self.task.phases[self.index], self.cell
        if cell is None:
            return phase
        step, touches = self.task.steps[self.index], self.released
        if step.pick is not None and self.task.check_collisions:
            with blaming(f"step {self.index + 1}: pick"):
                grip = cell.any_touches(step.pick)
            touches = grip | touches if touches else grip
        return self._in_cell(phase, touches)

    def _next(self, choice: Array | None) -> "Staging":
        task, index, cell, released = self.task, self.index, self.cell, None
        phase = task.phases[index]
        asked, joints = phase.goal, phase.goal.joints(len(task.start))
        joints = joints.clip(task.limits.lower, task.limits.upper)  # as a rounded target will be
        poses = _Poses(phase.robot, asked, choice if np.isnan(joints).any() else joints)
        if cell is not None:
            cell, gripped, released, warnings = self._handled(cell, poses)
            touches = gripped | self.released if gripped and self.released else gripped
            phase = self._in_cell(phase, touches or self.released)
            task = replace(task, warnings=(*task.warnings, *warnings))
        task = _with_phase(task, index, phase)
        if index + 1 < len(task.phases):
            task = _aimed(task, index + 1, asked, poses)
        if choice is not None:
            fixed = _as_chosen(phase.robot, asked, choice, list(poses.asked))
            task = _with_phase(task, index, replace(task.phases[index], goal=fixed))
        if task.steps:
            after = phase.robot if cell is None else cell.robot
            step = replace(task.steps[index], goal=asked, assumed=poses.asked, robot_after=after)
            task = _with_step(task, index, step)
            if step.stands_still and released is None:
                released = self.released
        return Staging(task, index + 1, cell, released)

    def _handled(
        self, cell: "Cell", poses: _Poses
    ) -> tuple["Cell", "Touches | None", "Touches | None", list[str]]:
        """The cell after this step, the links that touch what it picks and places, and warnings."""
        step, touching = self.task.steps[self.index], self.task.check_collisions
        gripped = released = None
        warnings: list[str] = []
        if step.place is not None:
            with blaming(f"step {self.index + 1}: place"):
                before, cell = cell, cell.placed(step.place, poses)
                released = before.touches(step.place) if touching else None
        if step.pick is not None:
            with blaming(f"step {self.index + 1}: pick"):
                cell = cell.picked(step.pick, poses, by_shapes=touching)
                gripped = cell.touches(cell.newest) if touching else None
                warnings = [f"step {self.index + 1}: {text}" for text in cell.warnings]
        return cell, gripped, released, warnings

    def _in_cell(self, phase: Phase, touches: "Touches | None") -> Phase:
        assert self.cell is not None
        if self.task.check_collisions:
            clearance = self.task.steps[self.index].clearance
            phase = replace(phase, scene=self.cell.scene(clearance, touches))
        return replace(phase, robot=self.cell.robot)


def _aimed(task: Task, index: int, previous: Goal, poses: _Poses) -> Task:
    """The task with one phase's goal made definite, given the waypoint before it."""
    phase = task.phases[index]
    if isinstance(phase.goal, ShiftGoal):
        with _blaming(task, index):
            phase = replace(phase, goal=phase.goal.after(poses))
        task = _with_phase(task, index, phase)
    if task.steps and _stays(task, index, previous):
        return _standing_still(task, index)
    if _needs_orientation(task, index):
        assert phase.path is not None
        goal = oriented(phase.robot, phase.goal, phase.path, poses)
        return _with_phase(task, index, replace(phase, goal=goal))
    return task


def _needs_orientation(task: Task, index: int) -> bool:
    """Whether the orientation that a path keeps has to be written into its goal.

    Otherwise inverse kinematics would choose one. It is spared only a plain pose of the path's own
    frame on which nothing is built, since following the path then gives the posture.
    """
    for here in range(index, len(task.phases)):
        phase = task.phases[here]
        if phase.path is not None and lacks_orientation(phase.robot, phase.goal, phase.path):
            if not (isinstance(phase.goal, PoseGoal) and phase.goal.frame == phase.path.frame):
                return True
        elif here == index:
            return False
        elif not _stays(task, here, task.phases[here - 1].goal):
            return isinstance(phase.goal, ShiftGoal)
        if task.steps and (task.steps[here].pick, task.steps[here].place) != (None, None):
            return True
    return False


def _blaming(task: Task, index: int) -> AbstractContextManager[None]:
    return blaming(task.waypoint_name(index + 1)) if len(task.phases) > 1 else nullcontext()


def _stays(task: Task, index: int, previous: Goal) -> bool:
    """Whether a step has nowhere to go."""
    phase = task.phases[index]
    moving = index == 0 and task.start_velocity.any()
    if moving or (index + 1 == len(task.phases) and task.goal_velocity.any()):
        return False
    if phase.path is not None and len(phase.path.points):
        return False
    before = previous.joints(len(task.start))
    if isinstance(phase.goal, PoseGoal) and not np.isnan(before).any():
        return phase.goal.miss(phase.robot, before) is None
    if isinstance(phase.goal, PoseGoal) and phase.goal.rotation is None:
        previous = _position_of(previous)
    return phase.goal.distance(previous) < _SAME


def _position_of(goal: Goal) -> Goal:
    """A pose without its orientation, if its position is exact. Any other goal as it is."""
    if isinstance(goal, PoseGoal) and not goal.tolerance.position.any():
        return PoseGoal(goal.frame, goal.position)
    return goal


def _standing_still(task: Task, index: int) -> Task:
    """The shortest such step would take no time at all, which no spline can do."""
    for one in range(max(index - 1, 0), index + 1):
        task = _with_phase(task, one, replace(task.phases[one], rest=True))
    task = _with_phase(task, index, replace(task.phases[index], path=None))
    step = task.steps[index]
    seconds = min(step.duration or STANDSTILL, STANDSTILL)
    step = replace(step, duration=seconds, stands_still=True, stands_for=step.duration)
    # As a wait it is exactly still. A solver would move the arm to wherever it costs least.
    return _with_step(task, index, replace(step, wait=step.wait + step.dwell))


def _as_chosen(robot: Robot, goal: Goal, posture: Array, frames: list[str]) -> Goal:
    """A goal that leaves these frames where a posture has them, and is met as it is there.

    A pose still lets the planner choose the arm's branch, so it is preferred to joint positions.
    """
    goal = goal.met_by(robot, posture)
    goal = goal.goal if isinstance(goal, RoundedGoal) else goal
    bodies = {_frame(robot, name).parentJoint for name in frames}
    if isinstance(goal, PoseGoal) and bodies == {_frame(robot, goal.frame).parentJoint}:
        pose = robot.frame_pose(posture, goal.frame)
        return PoseGoal(goal.frame, pose.translation.copy(), pose.rotation.copy())
    return JointGoal(posture)


def _fixes(goal: PoseGoal, robot: Robot, body: int) -> bool:
    """Whether a goal leaves a body just one pose."""
    whole = goal.rotation is not None and goal.is_exact
    return whole and _frame(robot, goal.frame).parentJoint == body


def _frame(robot: Robot, name: str) -> pin.Frame:
    return robot.model.frames[robot.frame_id(name)]


def _with_phase(task: Task, index: int, phase: Phase) -> Task:
    return replace(task, phases=(*task.phases[:index], phase, *task.phases[index + 1 :]))


def _with_step(task: Task, index: int, step: Step) -> Task:
    return replace(task, steps=(*task.steps[:index], step, *task.steps[index + 1 :]))

"""What is asked, once it has been checked: SI units, and vectors in the robot's joint order."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal

import numpy as np
import pinocchio as pin

from riem_planner.arrays import Array, Mask
from riem_planner.collision.scene import Scene
from riem_planner.constraints.constraint import Constraint, Limit
from riem_planner.constraints.joint_limits import JointLimit, joint_limit, joint_limits
from riem_planner.constraints.speed_near_stop import SpeedNearStops
from riem_planner.costs.objective import Objective
from riem_planner.goals.goal import Goal
from riem_planner.model.limits import Limits
from riem_planner.model.robot import Robot
from riem_planner.model.stop_limits import StopLimit
from riem_planner.paths.path import GivenPath


@dataclass(frozen=True, eq=False)
class Phase:
    """The stretch of a motion from one waypoint to the next.

    Attributes:
        robot: with the masses that it carries in this phase. All phases have the same joints.
        goal: where the phase ends.
        scene: the obstacles and the carried shapes; empty if collisions are ignored.
        constraints: what holds all along this phase, beside the task's limits.
        step: the index of the request's step that it belongs to; None if the request has no steps.
            A step may be several phases in a row, of which the last ends at the step's goal.
        rest: whether the arm rests at its end, with no velocity and no acceleration.
        path: what it has to follow. planning/following/ makes phases of it that the solver takes.
        pinned: whether the posture that was chosen for its goal has to stay as it is.
    """

    robot: Robot
    goal: Goal
    scene: Scene = field(default_factory=Scene)
    constraints: tuple[Constraint | JointLimit, ...] = ()
    step: int | None = None
    rest: bool = False
    path: GivenPath | None = None
    pinned: bool = False


@dataclass(frozen=True, eq=False)
class Step:
    """What one of a request's steps asks for, beside what its phases hold.

    Attributes:
        goal: as it was asked. Its last phase's goal is narrower if a choice had to be fixed.
        duration: of its motion, in seconds; None if the planner chooses.
        wait: the seconds for which the arm then stays, at the end of the step's last phase.
        pick, place, clearance: as the request gives them.
        stands_still: whether it ends where it begins.
        stands_for: the seconds that the request gives such a step, if any. See `dwell`.
        assumed: frame → the pose at this step's end on which later loads, scenes or goals rest.
        robot_after: with the load that it holds once the step is done.
    """

    goal: Goal
    duration: float | None = None
    wait: float = 0.0
    pick: Mapping[str, Any] | None = None
    place: str | None = None
    clearance: float | None = None
    stands_still: bool = False
    stands_for: float | None = None
    assumed: Mapping[str, pin.SE3] = field(default_factory=dict)
    robot_after: Robot | None = None

    @property
    def dwell(self) -> float:
        """The seconds of `stands_for` that were moved into `wait`. The gripper acts after them."""
        return self.stands_for - self.duration if self.stands_for and self.duration else 0.0


@dataclass(frozen=True)
class Task:
    """One motion to plan: from a start, through the goal of each phase in turn.

    The *waypoints* are the start and the ends of the phases, so waypoint k ends phase k − 1.

    Attributes:
        limits: the joints' limits in all phases, after scaling; infinite if limits are ignored.
        start_acceleration: None when the request does not give it.
        goal_velocity: at the end of the last phase. NaN leaves a joint's velocity free.
        settle: whether the final acceleration has to be zero, whatever the cost.
        objective: None asks for the default motion.
        stops: the robot's speed limits near its stops; none if limits are ignored.
        steps: the request's, which `Phase.step` counts. A part of a job, planned alone, has none.
        waited: the seconds of waiting that were taken out of `steps` and `duration`.
        pending: the `Staging` at which a pose is still to be chosen, or None. The phases from there
            on are only drafts, so no motion passes the verifier until it is `settled`.
    """

    phases: tuple[Phase, ...]
    limits: Limits
    start: Array
    start_velocity: Array
    start_acceleration: Array | None
    goal_velocity: Array
    settle: bool = False
    duration: float | None = None
    objective: Objective | None = None
    stops: tuple[StopLimit, ...] = ()
    shortest_way: bool = True
    check_limits: bool = True
    check_collisions: bool = True
    method: Literal["weak", "strong"] = "weak"
    starts: int = 1
    time_budget: float = 60.0
    warnings: tuple[str, ...] = ()
    steps: tuple[Step, ...] = ()
    waited: float = 0.0
    pending: Any = None

    @property
    def robot(self) -> Robot:
        """The robot as it is at the start."""
        return self.phases[0].robot

    @property
    def scene(self) -> Scene:
        """The scene as it is at the start."""
        return self.phases[0].scene

    @property
    def goal(self) -> Goal:
        """The goal of the last phase."""
        return self.phases[-1].goal

    @cached_property
    def waypoints(self) -> Array:
        """[waypoint, joint]: the positions that are given, and NaN where the planner chooses."""
        count = len(self.start)
        return np.array([self.start, *(phase.goal.joints(count) for phase in self.phases)])

    @cached_property
    def chosen(self) -> Mask:
        """[waypoint]: whether the planner has some of its posture to choose."""
        return np.asarray(np.isnan(self.waypoints).any(axis=1))

    @property
    def known_postures(self) -> list[tuple[str, Array]]:
        """The name and the posture of each waypoint whose joints are all given."""
        return self.known_postures_of(range(len(self.phases)))

    def known_postures_of(self, phases: range) -> list[tuple[str, Array]]:
        """The same for a run of phases: first its two ends, and then the waypoints between."""
        indices = (phases.start, phases.stop, *phases[1:])
        known = (index for index in indices if not self.chosen[index])
        return [(self.waypoint_name(index), self.waypoints[index]) for index in known]

    def waypoint_name(self, index: int) -> str:
        """What a waypoint is called in messages."""
        if index == 0:
            return "the start"
        if (step := self.phases[index - 1].step) is not None:
            ends_step = index == len(self.phases) or self.phases[index].step != step
            return f"{'the goal of' if ends_step else 'a point along'} step {step + 1}"
        return "the goal" if index == len(self.phases) else f"via point {index}"

    def goal_name(self, phase: int) -> str:
        """What the goal is called toward which a piece of a path leads."""
        step = self.phases[phase].step
        return "the goal" if step is None else f"the goal of step {step + 1}"

    def limits_in(self, phase: Phase) -> list[Limit]:
        """Everything that has to hold all along a phase."""
        limits: list[Limit] = [*joint_limits(self.limits)] if self.check_limits else []
        if self.stops:
            limits.append(SpeedNearStops(self.stops))
        return [*limits, *phase.constraints]

    def limit_of(self, phase: int, kind: str) -> Array:
        """[joint]: the limit on a rate or on effort in a phase, whose step may have lowered it."""
        limits = (joint_limit(self.limits, kind), *self.phases[phase].constraints)
        own = [one.most for one in limits if isinstance(one, JointLimit) and one.kind == kind]
        return np.asarray(np.min(own, axis=0))

    def runs(self, key: Callable[[Phase], Hashable]) -> list[range]:
        """The phases' indices, in runs of neighbours that have the same key."""
        if len(self.phases) == 1:
            return [range(1)]
        keys = [key(phase) for phase in self.phases]
        changes = (index for index in range(1, len(keys)) if keys[index] != keys[index - 1])
        return [range(*ends) for ends in pairwise([0, *changes, len(keys)])]

    def step_phases(self) -> list[tuple[Step, range]]:
        """Each step with the indices of its phases."""
        runs = self.runs(lambda phase: phase.step) if self.steps else []
        return list(zip(self.steps, runs, strict=True))

    def with_scene(self, scene: Scene) -> "Task":
        """The same task, with this scene in every phase."""
        return replace(self, phases=tuple(replace(phase, scene=scene) for phase in self.phases))

"""MoveIt's constraints as our goals, and as constraints to keep on the way."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pinocchio as pin

from riem_planner.arrays import Array
from riem_planner.constraints.constraint import Constraint
from riem_planner.goals.goal import TOLERANCE, Goal
from riem_planner.goals.joints import JointGoal
from riem_planner.goals.pose import PoseGoal
from riem_planner.model.robot import Robot
from riem_planner.ros.moveit.conditions import (
    TIGHT,
    Bounded,
    JointRange,
    Placed,
    PointInside,
    PostureCondition,
    TurnWithin,
)
from riem_planner.signals.bound import Bound
from riem_planner.signals.state import State
from riem_planner.signals.symbols import symbolic_state

PATH_CONSTRAINT = "the path constraint"
_LEAST_SLACK = 1e-4
"""Keeps the weights finite with which inverse kinematics trades one miss against another."""


def _as_bound(entries: Sequence[Bounded]) -> Bound:
    formulas, least, most, *_ = zip(*entries, strict=True)
    return Bound(list(formulas), least, most)


@dataclass(frozen=True, eq=False)
class AlongThePath(Constraint):
    """A condition that holds at every instant."""

    condition: PostureCondition

    name = "path_constraint"

    def bound(self, state: State) -> Bound:
        return _as_bound(list(self.condition.entries(state, goal=False)))

    def describe(self, robot: Robot, entry: int) -> str:
        return f"{PATH_CONSTRAINT} on {self.condition.subject}"

    def amount(self, value: float, robot: Robot, entry: int) -> str:
        entries = list(self.condition.entries(symbolic_state(robot), goal=False))
        return f"about {entries[entry].beyond(value):.3g}"


@dataclass(frozen=True, eq=False)
class ConstrainedGoal(Goal):
    """The postures that meet some conditions. A tight one is met at its middle, if it can be.

    Attributes:
        fixed: [joint]: the positions of the joints whose ranges are tight; NaN for the others.
        others: the remaining conditions.
        slacks: [entry]: those of their formulas.
    """

    fixed: Array
    others: tuple[PostureCondition, ...]
    slacks: Array

    def joints(self, count: int) -> Array:
        return self.fixed

    def bound(self, state: State) -> Bound:
        return _as_bound([entry for one in self.others for entry in one.entries(state, goal=True)])

    def rounding(self) -> Array | None:
        return np.maximum(self.slacks, _LEAST_SLACK) if self.slacks.any() else None

    def miss_beyond_rounding(self, robot: Robot, position: Array) -> str | None:
        excess, subject = self._worst(robot, position)
        return None if excess <= TOLERANCE else f"{excess:.4g} in {subject}"

    def shortfall(self, robot: Robot, position: Array) -> tuple[str, str]:
        excess, subject = self._worst(robot, position)
        gap = f"{subject} stayed {excess:.4g} beyond its tolerance"
        within = "it is met only to within its tolerance"
        return (
            gap if excess > TOLERANCE else within,
            "Move the goal closer, or widen its tolerance.",
        )

    def _worst(self, robot: Robot, position: Array) -> tuple[float, str]:
        joints = dict(zip(robot.joint_names, position.tolist(), strict=True))
        placed = Placed(partial(robot.frame_pose, position), joints.__getitem__)
        return max((one.excess(placed), one.subject) for one in self.others)


@dataclass(frozen=True, eq=False)
class TightPose(PoseGoal):
    """The usual goal: one link's pose. If it cannot be met exactly, `region` says what will do."""

    region: Any = None

    def rounding(self) -> Array | None:
        return self._slacks

    def miss_beyond_rounding(self, robot: Robot, position: Array) -> str | None:
        return self.region.miss_beyond_rounding(robot, position)  # type: ignore[no-any-return]

    @cached_property
    def _slacks(self) -> Array:
        least = (getattr(one, "tolerances", getattr(one, "sizes", 0)) for one in self.region.others)
        return np.repeat([max(np.min(sizes), TOLERANCE) for sizes in least], 3)


def as_goal(robot: Robot, conditions: Sequence[PostureCondition]) -> Goal:
    """The simplest of our goals that means these conditions."""
    fixed, others = np.full(len(robot.joint_names), np.nan), []
    state = symbolic_state(robot)
    for one in conditions:
        if isinstance(one, JointRange) and one.half <= TIGHT:
            joint = robot.joint_names.index(one.joint)
            allowed = np.clip(one.middle, robot.limits.lower[joint], robot.limits.upper[joint])
            fixed[joint] = allowed if abs(allowed - one.middle) <= one.half else one.middle
        elif list(one.entries(state, goal=True)):
            others.append(one)
    if not others:
        return JointGoal(fixed)
    slacks = np.array([entry.slack for one in others for entry in one.entries(state, goal=True)])
    region = ConstrainedGoal(fixed, tuple(others), slacks)
    if np.isnan(fixed).all() and (found := _tight_pose(others)) is not None:
        link, pose = found
        return TightPose(link, pose.translation.copy(), pose.rotation.copy(), region=region)
    return region


def as_constraints(robot: Robot, conditions: Sequence[PostureCondition]) -> list[Constraint]:
    """The constraints for conditions on the path, less those that leave everything free."""
    state = symbolic_state(robot)
    return [AlongThePath(one) for one in conditions if list(one.entries(state, goal=False))]


def _tight_pose(conditions: Sequence[PostureCondition]) -> tuple[str, pin.SE3] | None:
    """The link and its pose, if they are a tight position and a tight orientation of one link."""
    match conditions:
        case [PointInside() as point, TurnWithin() as turn] if (
            point.is_tight
            and turn.is_tight
            and point.frame.link == turn.frame.link
            and not (point.target.link or turn.target.link)
        ):
            rotation = turn.target.placement.rotation @ turn.frame.placement.rotation.T
            lever = rotation @ point.frame.placement.translation
            return point.frame.link, pin.SE3(rotation, point.target.placement.translation - lever)
    return None

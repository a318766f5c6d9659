"""The goal `any_of`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError
from riem_planner.goals.goal import TOLERANCE, Goal
from riem_planner.goals.pose import PoseGoal
from riem_planner.goals.rounded import RoundedGoal
from riem_planner.inputs.fields import unchecked_list
from riem_planner.model.robot import Robot

MAX_ENTRIES = 5000


@dataclass(frozen=True, eq=False)
class AnyOf(Goal):
    """The best of several goals. Those out of reach or in collision are skipped.

    It has no formula of its own. Each posture that is found for it stands for the entry that it
    meets, and the solver is given that entry.
    """

    any_of: Annotated[tuple[Goal, ...], unchecked_list({}, MAX_ENTRIES)]
    """A list of up to 5,000 poses, `all_of` or joint positions. The plan's `chosen` is the index of
    the one that it reaches, from 0."""

    def chosen(self, robot: Robot, position: Array) -> int | None:
        order = self._nearest_first(robot, position)
        for exactly in (True, False):
            for index in order:
                if _meets(self.any_of[index], robot, position, exactly):
                    return index
        return None

    def met_by(self, robot: Robot, position: Array) -> Goal:
        if (index := self.chosen(robot, position)) is None:
            return self
        entry = self.any_of[index]
        return RoundedGoal(entry) if entry.miss(robot, position) else entry

    def miss(self, robot: Robot, position: Array) -> str | None:
        if self.chosen(robot, position) is not None:
            return None
        index = self._nearest_first(robot, position)[0]
        miss = self.any_of[index].miss(robot, position) or f"more than {TOLERANCE:g}"
        return f"{miss} at any_of[{index}]"

    def __post_init__(self) -> None:
        if not self.any_of:
            raise PlannerError("any_of is empty. List at least one goal.")

    def _nearest_first(self, robot: Robot, position: Array) -> list[int]:
        """The entries' indices. That order spares `chosen` a look at hundreds of them."""
        gaps = np.zeros(len(self.any_of))
        for frame, (indices, targets) in self._poses.items():
            actual = robot.frame_pose(position, frame).homogeneous[:3]
            gaps[indices] = np.nansum(abs(targets - actual), axis=(1, 2))
        return [int(index) for index in gaps.argsort(kind="stable")]

    @cached_property
    def _poses(self) -> dict[str, tuple[Any, Array]]:
        """By frame: the indices of the poses, and their matrices [pose, 3, 4], NaN where open."""
        found: dict[str, dict[int, Array]] = {}
        for index, entry in enumerate(self.any_of):
            if isinstance(entry, PoseGoal):
                rotation = np.full((3, 3), np.nan) if entry.rotation is None else entry.rotation
                found.setdefault(entry.frame, {})[index] = np.c_[rotation, entry.position]
        return {frame: (list(rows), np.array([*rows.values()])) for frame, rows in found.items()}


def _meets(goal: Goal, robot: Robot, position: Array, exactly: bool) -> bool:
    errors = position - goal.joints(len(position))
    errors = np.where(robot.continuous, (errors + np.pi) % (2 * np.pi) - np.pi, errors)
    miss = goal.miss if exactly else goal.miss_beyond_rounding
    return not (abs(errors) > TOLERANCE).any() and miss(robot, position) is None

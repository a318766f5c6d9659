"""The goal `all_of`."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError
from riem_planner.goals.goal import Goal, Price
from riem_planner.goals.pose import PoseGoal
from riem_planner.inputs.fields import list_of, nested
from riem_planner.model.robot import Robot
from riem_planner.signals.bound import Bound
from riem_planner.signals.state import State


@dataclass(frozen=True, eq=False)
class AllOf(Goal):
    """Several frames are each at a pose at once, as for two arms."""

    all_of: Annotated[tuple[PoseGoal, ...], list_of(nested(PoseGoal), "all_of entry {}", most=32)]
    """A list of up to 32 poses."""

    name = "pose"

    def __post_init__(self) -> None:
        if not self.all_of:
            raise PlannerError("all_of is empty. List at least one pose.")

    @cached_property
    def without_tolerance(self) -> Goal | None:  # type: ignore[override]
        centres = tuple(pose.without_tolerance or pose for pose in self.all_of)
        return None if centres == self.all_of else AllOf(centres)  # type: ignore[arg-type]

    def bound(self, state: State) -> Bound:
        bounds = [pose.bound(state) for pose in self.all_of]
        least, most = np.hstack([bound.range for bound in bounds])
        return Bound([entry for bound in bounds for entry in bound.entries], least, most)

    def miss(self, robot: Robot, position: Array) -> str | None:
        return self._first([pose.miss(robot, position) for pose in self.all_of])

    def rounding(self) -> Array | None:
        each = [found for pose in self.all_of if (found := pose.rounding()) is not None]
        return np.concatenate(each) if len(each) == len(self.all_of) else None

    def miss_beyond_rounding(self, robot: Robot, position: Array) -> str | None:
        return self._first([pose.miss_beyond_rounding(robot, position) for pose in self.all_of])

    def shortfall(self, robot: Robot, position: Array) -> tuple[str, str]:
        missed = [pose for pose in self.all_of if pose.miss(robot, position)] or self.all_of
        gaps = ", and ".join(pose.shortfall(robot, position)[0] for pose in missed)
        return gaps, "Move the poses closer, or give them a tolerance."

    def prices(self, state: State, slopes: Array) -> Iterator[Price]:
        for pose in self.all_of:
            own, slopes = np.split(slopes, [len(pose.bound(state).entries)])
            for parameter, subject, value, slope in pose.prices(state, own):
                yield parameter, f"{pose.frame} {subject}", value, slope

    def _first(self, misses: list[str | None]) -> str | None:
        named = zip(misses, self.all_of, strict=True)
        return next((f"{miss} at {pose.frame!r}" for miss, pose in named if miss), None)

"""A goal that no posture meets exactly, but some do to within what people round off."""

from collections.abc import Iterator
from dataclasses import dataclass

from riem_planner.arrays import Array
from riem_planner.goals.goal import Goal, Price
from riem_planner.model.robot import Robot
from riem_planner.signals.bound import Bound
from riem_planner.signals.state import State


@dataclass(frozen=True, eq=False)
class RoundedGoal(Goal):
    """Stands in for a goal, and lets the verifier pass a miss that is within its rounding.

    The solver keeps the posture that inverse kinematics found, since it could not meet the bound.
    """

    goal: Goal

    movable = False

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.goal.name

    def joints(self, count: int) -> Array:
        return self.goal.joints(count)

    def bound(self, state: State) -> Bound | None:
        return self.goal.bound(state)

    def miss(self, robot: Robot, position: Array) -> str | None:
        return self.goal.miss_beyond_rounding(robot, position)

    def prices(self, state: State, slopes: Array) -> Iterator[Price]:
        return self.goal.prices(state, slopes)

    def chosen(self, robot: Robot, position: Array) -> int | None:
        return self.goal.chosen(robot, position)

"""A goal with further bounds on its posture, which the planner adds for its own ends."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from riem_planner.arrays import Array
from riem_planner.goals.goal import Goal
from riem_planner.signals.bound import Bound
from riem_planner.signals.state import State


@dataclass(frozen=True, eq=False)
class NarrowedGoal(Goal):
    """The postures that meet a goal and some other bounds. The goal's entries come first."""

    goal: Goal
    others: tuple[Callable[[State], Bound], ...]

    def joints(self, count: int) -> Array:
        return self.goal.joints(count)

    def bound(self, state: State) -> Bound:
        every = (self.goal.bound(state), *(other(state) for other in self.others))
        bounds = [bound for bound in every if bound is not None]
        least, most = np.hstack([bound.range for bound in bounds])
        return Bound([entry for bound in bounds for entry in bound.entries], least, most)

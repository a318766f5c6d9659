"""What every goal is."""

from collections.abc import Iterator

import numpy as np

from riem_planner.arrays import Array
from riem_planner.model.robot import Robot
from riem_planner.signals.bound import Bound
from riem_planner.signals.measured import Measurements
from riem_planner.signals.state import State

TOLERANCE = 1e-6
"""By how much a goal may be missed, in metres or radians."""
Price = tuple[str, str, float, float]
"""A sensitivity of a goal: its parameter, subject, value and derivative."""


class Goal:
    """A condition on the posture at the end of a phase. A subclass gives `bound`, or `joints`.

    The planner finds postures that meet the bound by itself, and then lets the solver choose.
    """

    name = "target"
    """Its sensitivities are called `goal_<name>`, `via_1_<name>` and so on."""
    movable = True
    """Whether the solver may move the posture within the bound."""
    without_tolerance: "Goal | None" = None
    """For a region, the goal of its middle: a place to look if its rim is in collision."""

    def joints(self, count: int) -> Array:
        """[joint]: the positions that it fixes outright, and NaN for the other joints."""
        return np.full(count, np.nan)

    def bound(self, state: State) -> Bound | None:
        """A smooth formula of the posture, in m or rad, and its range; None if `joints` is all.

        An entry whose `least` and `most` are the same is met exactly.
        """
        return None

    def miss(self, robot: Robot, position: Array) -> str | None:
        """By how much a posture misses the bound, in words, by Pinocchio alone; or None."""
        measured = Measurements(robot, position[None])
        if (bound := self.bound(measured.state)) is None:
            return None
        values = measured.values(bound.entries)[0]
        excess = np.maximum(bound.range[0] - values, values - bound.range[1]).max()
        return None if excess <= TOLERANCE else f"{excess:.4g}"

    def rounding(self) -> Array | None:
        """[entry]: about how far each entry may be off, if no posture meets the goal exactly.

        None if it has to be exact. Otherwise `miss_beyond_rounding` has the last word.
        """
        return None

    def miss_beyond_rounding(self, robot: Robot, position: Array) -> str | None:
        """As `miss`, but it forgives what people round off when they write the goal down."""
        return self.miss(robot, position)

    def shortfall(self, robot: Robot, position: Array) -> tuple[str, str]:
        """For messages: how near the nearest posture came, and what to do about it."""
        miss = self.miss(robot, position) or f"less than {TOLERANCE:g}"
        return f"the arm came no closer than {miss}", "Choose another."

    def parameters(self) -> Iterator[tuple[str, float]]:
        """For its sensitivities: the name and the value of what shifts each entry of the bound."""
        return iter(())

    def prices(self, state: State, slopes: Array) -> Iterator[Price]:
        """Its sensitivities, from the cost's derivatives by a shift of each entry's range."""
        for (subject, value), slope in zip(self.parameters(), slopes, strict=False):
            yield self.name, subject, value, slope

    def chosen(self, robot: Robot, position: Array) -> int | None:
        """If it lists alternatives, the index of the one that a posture meets."""
        return None

    def met_by(self, robot: Robot, position: Array) -> "Goal":
        """If it lists alternatives, the one that a posture meets; otherwise itself."""
        return self

    def distance(self, other: "Goal") -> float:
        """How far another goal is from this one, in m or rad; infinite if that cannot be said."""
        return np.inf

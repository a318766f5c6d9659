"""What every constraint is."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np

from riem_planner.arrays import Array
from riem_planner.model.robot import Robot
from riem_planner.signals.bound import Bound, sizes_of
from riem_planner.signals.enclosures import Enclosure, Enclosures
from riem_planner.signals.state import State
from riem_planner.signals.subdivision import enclose

_SMOOTH_DEGREE = 2
"""Up to this degree a formula is as smooth as its signals, and hides no peak between samples."""


class Excess(NamedTuple):
    """How far a motion may go beyond a limit, in the user's units. It is negative within it.

    Attributes:
        amounts: [segment, entry]: a bound that holds all along each segment.
        sizes: [entry]: the scale against which an excess counts as a rounding error.
        profile: [point, segment, entry]: is largest where in its segment the excess is.
    """

    amounts: Array
    sizes: Array
    profile: Array


class Limit(ABC):
    """Something that holds at every instant, as the verifier and people see it.

    It may have several entries, such as one for each joint.
    """

    @property
    @abstractmethod
    def name(self) -> str:
        """Its key among the certificate's margins. Its sensitivity is called `<name>_limit`."""

    @property
    def family(self) -> Hashable:
        """Limits of one family stand for one thing in different phases, and share their margins."""
        return self

    @abstractmethod
    def measure(self, motion: Enclosures) -> Excess:
        """How a motion stands to it, by Pinocchio alone."""

    @abstractmethod
    def describe(self, robot: Robot, entry: int) -> str:
        """What to call it in a message, such as "the velocity limit of 'elbow'"."""

    @abstractmethod
    def amount(self, value: float, robot: Robot, entry: int) -> str:
        """A value of the limited quantity with its unit, for a message."""


class Constraint(Limit):
    """A limit that is a formula of the state. A subclass gives `name` and `bound`.

    The rest has defaults. `unit`, `subject`, `quantity` and `reading` make its messages better.
    """

    unit = ""
    """Of its readings, for messages."""

    @abstractmethod
    def bound(self, state: State) -> Bound:
        """A smooth formula of the state, and its range."""

    @property
    def subject(self) -> str:
        """The frame or joint that it is about, if any."""
        return ""

    @property
    def quantity(self) -> str:
        """What it limits, as in the advice "10% more tool speed saves 40 ms"."""
        return self.name.replace("_", " ")

    @property
    def at_rest(self) -> "Constraint | None":
        """What it asks of a posture in which the arm stands still, if that does not follow from it.

        A motion may begin and end with an acceleration, which the arm no longer has as it waits.
        """
        return None

    @property
    def plain(self) -> "Constraint":
        """The same constraint, with a formula whose `reading` is exact away from the limit too.

        It differs only where the solver is better served by another formula for the same states.
        """
        return self

    def entry_name(self, entry: int) -> str:
        """The subject of one entry's sensitivity, if it has several."""
        return str(entry)

    def loosened(self, subject: str, value: float) -> tuple[float, str]:
        """For advice: a step by which to widen an end of its range, and that step in words."""
        return 0.1 * abs(value), f"10% more {self.quantity}"

    def reading(self, values: Array) -> Array:
        """From values of the formula to the user's own quantity, in SI units. It has to increase.

        A speed, say, has a kink at rest. So its square is bounded, and the reading is the root.
        """
        return values

    def measure(self, motion: Enclosures) -> Excess:
        with np.errstate(all="ignore"):
            bound = self.bound(motion.measurements.state)
            if all(getattr(entry, "degree", 0) <= _SMOOTH_DEGREE for entry in bound.entries):
                return self.excess(motion.of_formula(bound.entries), bound.range)
            return self.excess(enclose(motion, self.bound), bound.range)

    def excess(self, enclosure: Enclosure, ends: Array) -> Excess:
        """By how much an enclosure of the formula leaves its range [2, entry]."""
        (points, spread), (least, most) = enclosure, self.readings(ends)
        above = self.reading(points.max(axis=0) + spread) - most
        below = least - self.reading(points.min(axis=0) - spread)
        above[:, np.isinf(most)] = below[:, np.isinf(least)] = -np.inf
        profile = np.fmax(points - ends[1], ends[0] - points)
        return Excess(np.maximum(above, below), sizes_of(np.array([least, most])), profile)

    def readings(self, ends: Array) -> Array:
        """The ends of a range in the user's units. An infinite end stays so."""
        finite = np.isfinite(ends)
        return np.where(finite, self.reading(np.where(finite, ends, 0.0)), ends)

    def describe(self, robot: Robot, entry: int) -> str:
        limit = f"the {self.name.replace('_', ' ')} limit"
        return f"{limit} of {self.subject!r}" if self.subject else limit

    def amount(self, value: float, robot: Robot, entry: int) -> str:
        return f"{value:.5g} {self.unit}".strip()


class ParametricConstraint(Constraint):
    """One of a family that has a single formula, in which each member has numbers of its own.

    The solver runs each constraint's formula in all phases. So where hundreds of phases each have
    their own constraint, as the pieces of a path do, they have to share it. A phase has at most
    one member of a family.
    """

    parameters: Array

    @abstractmethod
    def formula(self, state: State, parameters: Any) -> Bound:
        """The family's bound for a vector of parameters. Its range must not depend on them."""

    @abstractmethod
    def prices(self, slopes: Array) -> Iterator[tuple[str, float, float]]:
        """The name and the value of each of the user's numbers, and the cost's derivative by it.

        `slopes` [entry] are the derivatives by a widening of each entry's range, in all members.
        """

    def bound(self, state: State) -> Bound:
        return self.formula(state, self.parameters)

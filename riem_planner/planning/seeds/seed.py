"""What every seed is."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

from riem_planner.curves.spline import Spline
from riem_planner.planning.seeding import Seeding
from riem_planner.solver.weak_form import Solution


class Seed(ABC):
    """A way to guess a motion. A subclass gives `name`, `applies` and `splines`."""

    name: str
    """What a plan's certificate calls it."""
    rescues = 1
    """How many of its splines are tried, over all branches, when the first seeds have failed."""

    @abstractmethod
    def applies(self, seeding: Seeding) -> bool:
        """Whether it is worth trying on this problem. It has to be quick."""

    @abstractmethod
    def splines(self, seeding: Seeding) -> Iterator[Spline]:
        """Motions through the waypoints, the most promising first. There may be no end of them.

        They may break limits. But where the way is blocked, they have to be clear of obstacles.

        Raises:
            PlannerError: if it finds that the branch has no plan.
        """

    def may_beat(self, seeding: Seeding) -> bool:
        """As a rival: whether it may lead to a lower minimum than `seeding.best`."""
        return True

    def solve(self, seeding: Seeding, spline: Spline) -> Solution:
        """The optimum next to one of its splines."""
        return seeding.solve(seeding.problem, spline)

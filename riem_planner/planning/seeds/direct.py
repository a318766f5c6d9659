"""The seed `direct`."""

from collections.abc import Iterator

from riem_planner.curves.spline import Spline
from riem_planner.planning.seeding import Seeding
from riem_planner.planning.seeds.cruise import can_cruise, cruise
from riem_planner.planning.seeds.seed import Seed
from riem_planner.solver.weak_form import Solution


class Direct(Seed):
    """Straight from posture to posture, solved without regard to obstacles.

    If that optimum is clear, it is the plan. If not, its cost is still a lower bound for the
    branch, since obstacles can only add to it.
    """

    name = "direct"

    def applies(self, seeding: Seeding) -> bool:
        return not (seeding.too_hurried or seeding.blocked)

    def splines(self, seeding: Seeding) -> Iterator[Spline]:
        yield cruise(seeding) if can_cruise(seeding) else seeding.quintics(seeding.grid())

    def solve(self, seeding: Seeding, spline: Spline) -> Solution:
        return seeding.solve_screened(spline)

"""The seed `coarse`."""

from collections.abc import Iterator

from riem_planner.curves.spline import Spline
from riem_planner.planning.grids import grid
from riem_planner.planning.refinement import solve_first
from riem_planner.planning.seeding import Seeding
from riem_planner.planning.seeds.seed import Seed
from riem_planner.solver.screening import SCREENED, relaxed
from riem_planner.solver.weak_form import Solution

_SEGMENTS = 2
_ITERATIONS = 30


class Coarse(Seed):
    """Quintics on two segments, solved without limits.

    A gentle motion of a given duration is so smooth that this is nearly the optimum, and it is the
    quickest way to one.
    """

    name = "coarse"

    def applies(self, seeding: Seeding) -> bool:
        if not seeding.tame or seeding.duration is None or seeding.task.starts > 1:
            return False
        return not (seeding.too_hurried or seeding.blocked)

    def splines(self, seeding: Seeding) -> Iterator[Spline]:
        yield seeding.quintics(grid(_SEGMENTS))

    def solve(self, seeding: Seeding, spline: Spline) -> Solution:
        return solve_first(relaxed(seeding.problem, SCREENED), spline, seeding.watch, _ITERATIONS)

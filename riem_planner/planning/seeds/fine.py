"""The seed `fine`."""

from collections.abc import Iterator

from riem_planner.curves.spline import Spline
from riem_planner.planning.grids import MANY_PHASES, grid
from riem_planner.planning.seeding import STRONG_BARRIER, Seeding
from riem_planner.planning.seeds.seed import Seed
from riem_planner.solver.weak_form import Solution

_SEGMENTS = 24
_SEGMENTS_AMONG_MANY = 6
_GRADING = 0.95


class Fine(Seed):
    """Quintics on a fine grid, solved with fixed postures and all limits in force.

    A coarse grid may hold no motion at all that keeps the limits, as after a start next to one.
    """

    name = "fine"
    rescues = 2

    def applies(self, seeding: Seeding) -> bool:
        return not (seeding.too_hurried or seeding.blocked)

    def splines(self, seeding: Seeding) -> Iterator[Spline]:
        many = len(seeding.postures) > MANY_PHASES
        yield seeding.quintics(grid(_SEGMENTS_AMONG_MANY if many else _SEGMENTS, _GRADING))

    def solve(self, seeding: Seeding, spline: Spline) -> Solution:
        return seeding.solve(seeding.pinned, spline, STRONG_BARRIER)

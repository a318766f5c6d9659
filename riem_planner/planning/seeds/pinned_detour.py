"""The seed `pinned_detour`."""

from collections.abc import Iterator
from itertools import count

from riem_planner.curves.spline import Spline
from riem_planner.planning.seeding import Seeding
from riem_planner.planning.seeds.detour import Detour, along, find_routes, screened
from riem_planner.solver.weak_form import Solution

_FIRST_ATTEMPT = 1000
"""Its routes are numbered from here, so that they differ from those of `detour`."""


class PinnedDetour(Detour):
    """A route from a long search, solved with the chosen postures fixed."""

    name = "pinned_detour"
    rescues = 2

    def splines(self, seeding: Seeding) -> Iterator[Spline]:
        for attempt in count(_FIRST_ATTEMPT):
            yield along(seeding, find_routes(seeding, attempt, quick=False))

    def solve(self, seeding: Seeding, spline: Spline) -> Solution:
        return seeding.unpinned(seeding.solve(screened(seeding, seeding.pinned), spline))

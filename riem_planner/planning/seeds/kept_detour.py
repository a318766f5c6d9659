"""The seed `kept_detour`."""

from collections.abc import Iterator
from itertools import count

from riem_planner.arrays import Array
from riem_planner.curves.spline import Spline
from riem_planner.errors import PlannerError, Status
from riem_planner.planning.kept_routes import KeptPathSearch
from riem_planner.planning.posture_rules import posture_constraints
from riem_planner.planning.seeding import Seeding
from riem_planner.planning.seeds.detour import Detour, along, find_routes


class KeptDetour(Detour):
    """A route round the obstacles that also keeps the constraints on the posture.

    The solver bends a route until it keeps them, but cannot take it to another side of an obstacle.
    """

    name = "kept_detour"

    def applies(self, seeding: Seeding) -> bool:
        return super().applies(seeding) and any(map(posture_constraints, seeding.task.phases))

    def splines(self, seeding: Seeding) -> Iterator[Spline]:
        for attempt in count():
            try:
                plain = enumerate(find_routes(seeding, 0, quick=True))
                routes = [_kept(seeding, phase, route, attempt) for phase, route in plain]
            except PlannerError as error:
                if error.status != Status.NO_ROUTE or seeding.watch.stopped:
                    raise
                return
            yield along(seeding, routes)


def _kept(seeding: Seeding, index: int, route: Array, attempt: int) -> Array:
    """A phase's route, or one with the same ends that keeps its constraints."""
    task, worlds, phase = seeding.task, seeding.branch.worlds, seeding.task.phases[index]
    if worlds is None or not posture_constraints(phase):
        return route
    search = KeptPathSearch(task, phase, worlds.of(index), route[[0, -1]], seeding.watch, attempt)
    if search.keeps(route) or not all(search.keeps([end, end]) for end in route[[0, -1]]):
        return route
    seeding.watch.stage = "searching for a route"
    return search.shorten(search.connect(), quick=True)

"""The seed `kept_detour`."""

from collections.abc import Iterator
from itertools import count

from riem_planner.curves.spline import Spline
from riem_planner.errors import PlannerError, Status
from riem_planner.planning.kept_routes import kept_route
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
        task, branch, watch = seeding.task, seeding.branch, seeding.watch
        for attempt in count():
            try:
                plain = enumerate(find_routes(seeding, 0, quick=True))
                routes = [kept_route(task, branch, i, route, watch, attempt) for i, route in plain]
            except PlannerError as error:
                if error.status != Status.NO_ROUTE or watch.stopped:
                    raise
                return
            yield along(seeding, routes)

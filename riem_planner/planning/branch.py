"""One choice of a posture for every waypoint, and what is known of the obstacles on its way."""

from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np

from riem_planner.arrays import Array
from riem_planner.collision.paths import find_path
from riem_planner.curves.spline import Spline
from riem_planner.errors import PlannerError, Status
from riem_planner.planning.watch import Watch
from riem_planner.solver.clearance import Clearance
from riem_planner.worlds import Worlds

_ALONG_LINES, _ALONG_CURVES = np.linspace(0, 1, 40)[:, None], np.linspace(0, 1, 60)
"""The shares of each phase at which a quick look is taken."""


class Branch:
    """A posture for every waypoint. The searches for all costs and durations share it.

    Each branch has worlds of its own, made when they are first needed. So a posture that is too
    tight, or that needs a lower clearance, does not bear on the other branches.

    Attributes:
        postures: [waypoint, joint].
        awkward: whether the arm flips its shoulder, elbow or wrist more often than on some other
            branch, or comes to a stop's very edge where that one does not.
    """

    def __init__(
        self, postures: Array, make_worlds: Callable[[], Worlds | None], awkward: bool = False
    ) -> None:
        self.postures, self.awkward, self._make_worlds = postures, awkward, make_worlds
        self._routes: dict[tuple[int, bytes, int], Array] = {}
        self._dead_ends: dict[tuple[int, bytes, bool], PlannerError] = {}

    @property
    def lines(self) -> list[Array]:
        """[2, joint] for each phase: the straight line between its postures."""
        return [self.postures[phase : phase + 2] for phase in range(len(self.postures) - 1)]

    @cached_property
    def worlds(self) -> Worlds | None:
        """None if collisions are ignored."""
        return self._make_worlds()

    @cached_property
    def clearance(self) -> Clearance | None:
        """None if there is nothing to keep clear of."""
        worlds = self.worlds
        return Clearance(worlds, 0.0) if worlds is not None and worlds.pair_count else None

    @cached_property
    def line_is_blocked(self) -> bool:
        """Whether something is in the way of the straight lines from posture to posture."""
        if self.clearance is None:
            return False
        starts, ends = self.postures[:-1, None], self.postures[1:, None]
        lines = starts + _ALONG_LINES * (ends - starts)
        return not self.has_room_at(enumerate(lines))

    @cached_property
    def least_room(self) -> float:
        """The least room above the required distance at a waypoint after the start, in metres."""
        return self.least_room_at(enumerate(self.postures[1:, None]))

    @property
    def is_hard(self) -> bool:
        """Whether a search for a route has failed. A longer one would take seconds."""
        return bool(self._dead_ends)

    def looks_clear(self, spline: Spline) -> bool:
        """A quick look along a motion of all the phases, which proves nothing."""
        stops = spline.times[spline.waypoints]
        times = stops[:-1, None] + _ALONG_CURVES * (stops[1:] - stops[:-1])[:, None]
        return self.has_room_at(enumerate(map(spline, times)))

    def has_room_at(self, postures: Iterable[tuple[int, Array]]) -> bool:
        """Whether `least_room_at` is above 0, which is quicker to tell."""
        clearance = self.clearance
        return clearance is None or all(clearance.has_room(rows, phase) for phase, rows in postures)

    def least_room_at(self, postures: Iterable[tuple[int, Array]]) -> float:
        """The least room for pairs of a phase and postures [row, joint] in it."""
        if (clearance := self.clearance) is None:
            return np.inf
        return float(min(clearance.rooms(rows, phase).min() for phase, rows in postures))

    def route(self, phase: int, ends: Array, watch: Watch, attempt: int, quick: bool) -> Array:
        """[corner, joint]: a path round the obstacles between two postures of a phase.

        Each `attempt` gives another. A search that has failed is not repeated.

        Raises:
            PlannerError: NO_ROUTE.
        """
        assert self.worlds is not None
        key = ends.tobytes()
        if (phase, key, attempt) not in self._routes:
            if error := self._dead_ends.get((phase, key, quick)):
                raise error
            watch.stage = "searching for a route"
            try:
                path = find_path(self.worlds.of(phase), ends[0], ends[1:], watch, attempt, quick)
            except PlannerError as error:
                if error.status != Status.NO_ROUTE:
                    raise
                if (step := self.worlds.step_of(phase)) is not None:
                    error = PlannerError(f"step {step + 1}: {error}", error.status)
                if not (quick and attempt):
                    self._dead_ends[phase, key, quick] = error
                raise error from None
            self._routes[phase, key, attempt] = path
        return self._routes[phase, key, attempt]

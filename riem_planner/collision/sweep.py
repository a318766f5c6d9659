"""The solver's own quick look along a whole motion, by the compiled distances of the proxies.

It tells the solver whether a motion has slipped between the barrier's samples. The verdict on a
plan does not rest on it: see `proof`.
"""

from collections.abc import Callable

import numpy as np

from riem_planner.arrays import Array
from riem_planner.collision.distances import SLACK
from riem_planner.collision.proxies import Indices
from riem_planner.collision.travel import Curve, Travel
from riem_planner.collision.world import World

MAX_PROXY_CHECKS = 3_000_000
MAX_TRUE_CHECKS = 50_000
_STEP = 0.03
"""How much a distance may change between the first checks, in metres."""
_MOST_STEPS = 4096


class Sweep:
    """One motion in one world.

    The levers bound how much a pair's room can change between two times. If what the pair has to
    spare at those times adds up to more than that, it cannot have come too close in between. If
    not, the interval is halved. The proxies enclose the true surfaces, so their distance is a lower
    bound; where it is too small, that of the true shapes is taken.
    """

    def __init__(
        self, world: World, curve: Curve, duration: float, watch: Callable[[], None]
    ) -> None:
        self._world, self._curve, self._watch = world, curve, watch
        self._travel = Travel(curve, duration)
        self._levers = world.levers(*self._travel.corners)
        self._true: dict[tuple[float, int], float] = {}

    def is_clear(self) -> bool:
        """Whether every pair keeps its required distance at every instant."""
        world, count, fastest = self._world, self._world.pair_count, self._levers.max(axis=0)
        times = self._travel.even_times(fastest, _STEP, _MOST_STEPS)
        reach = np.diff(self._travel.until(times) @ fastest).max() / 2 + SLACK
        near = world.rooms(self._curve(times), reach)
        if not self._settle(times[near.sample], near.pair, near.distance):
            return False
        keys, rooms = near.sample * count + near.pair, np.r_[near.distance, reach]

        def room_at(wanted: Indices) -> Array:
            at = np.searchsorted(keys, wanted)
            return rooms[np.where(np.r_[keys, -1][at] == wanted, at, -1)]

        opening = np.union1d(keys[near.sample < len(times) - 1], keys[near.sample > 0] - count)
        sample, pairs = np.divmod(opening, count)
        spans = np.column_stack(
            [times[sample], times[sample + 1], room_at(opening), room_at(opening + count)]
        )
        checks = 0
        while (doubtful := self._doubtful(spans, pairs)).any():
            self._watch()
            pairs, (start, end, before, after) = pairs[doubtful], spans[doubtful].T
            middle, checks = (start + end) / 2, checks + len(pairs)
            if checks > MAX_PROXY_CHECKS or not ((start < middle) & (middle < end)).all():
                raise world.too_close_to_tell(world.names(pairs[0]), start[0])
            positions = self._curve(middle)
            room = world.proxies.distances(positions, pairs) - world.required_at(positions, pairs)
            if not self._settle(middle, pairs, room):
                return False
            halves = [[start, middle, before, room], [middle, end, room, after]]
            spans, pairs = np.hstack(halves).T, np.tile(pairs, 2)
        return True

    def _doubtful(self, spans: Array, pairs: Indices) -> np.ndarray:
        """For rows of two times and the rooms then, whether the pair may be too close."""
        steps = self._travel.until(spans[:, 1]) - self._travel.until(spans[:, 0])
        spare = spans[:, 2] + spans[:, 3] + 2 * SLACK
        return np.asarray(~(spare >= (self._levers[pairs] * steps).sum(axis=1)))

    def _settle(self, times: Array, pairs: Indices, rooms: Array) -> bool:
        """Where proxies have no room, put in that of the true shapes. False if they have none."""
        world, close = self._world, np.flatnonzero(~(rooms >= 0))
        for index in close[np.argsort(rooms[close], kind="stable")]:
            key = float(times[index]), int(world.proxies.parents[pairs[index]])
            if key not in self._true:
                if len(self._true) % 16 == 15:
                    self._watch()
                if len(self._true) > MAX_TRUE_CHECKS:
                    raise world.too_close_to_tell(world.names(pairs[index]), key[0])
                position, pair = self._curve(times[index : index + 1]), pairs[index : index + 1]
                distance = world.posture(position[0]).distance(*world.solids(pair[0]))
                self._true[key] = distance - world.required_at(position, pair)[0]
            rooms[index] = self._true[key]
            if not rooms[index] >= -SLACK / 2:
                return False
        return True

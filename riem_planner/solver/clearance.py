"""Clearance as a constraint of the problem: an interior barrier on the distances along the motion.

Which pairs of shapes are near changes with every step, so they get no slacks and multipliers as the
limits do. Each near pair adds weight · ∫ (1 − r)³/r dτ, with r its room over `REACH`, and τ
normalised time. That is smooth where a pair comes into reach, and infinite for a motion that
touches even for an instant, so a solve that starts clear of everything stays so at its samples.
"""

from collections.abc import Callable
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from riem_planner.arrays import Array
from riem_planner.collision.kernel.nearby import Sightings
from riem_planner.collision.planes import doubtful_spans, travel_of
from riem_planner.collision.sweep import Sweep
from riem_planner.collision.world import World
from riem_planner.curves.spline import HERMITE, Spline
from riem_planner.lanes import LANES
from riem_planner.solver.kernel import contacts
from riem_planner.solver.kernel.elements import Elements
from riem_planner.worlds import Stretch, Worlds

REACH = 0.025
"""How far above its required distance a pair begins to feel the barrier, in metres."""
_SPACING = 0.045
"""The most that a link moves between samples, roughly, in metres."""
_FINEST_SPACING = 2e-3
_LEAST_SAMPLES = 64
_MOST_SAMPLES = 20_000
_PRECISION, _ROUGH_PRECISION = 3e-4, 1e-2
"""Of the barrier's distances, and of those by which its samples are spaced, as fractions."""
_PROBES = np.linspace(0, 1, 33)
"""The shares of a motion at which its room is measured, to space the samples."""
_ROOM_SPACING = 2.0
"""Near an obstacle, a link moves this multiple of its room between samples."""
_TAPER = 0.1
"""The share of the motion over which a pair's reach shrinks to its room at a waypoint."""
_POWERS = np.arange(6.0)
_LEVERS: WeakKeyDictionary[World, Array] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Clearance:
    """What to keep clear of, and the barrier's weight, in units of the cost.

    Attributes:
        density: of the samples, as a multiple of the usual.
    """

    worlds: Worlds
    weight: float
    density: float = 1.0

    def rooms(self, positions: Array, phase: int) -> Array:
        """Per row, how far the nearest pair of a phase is above its distance, up to REACH."""
        return least_rooms(self.worlds.of(phase), positions)

    def has_room(self, positions: Array, phase: int) -> bool:
        """Whether every pair of a phase is above its distance, at every row."""
        world = self.worlds.of(phase)
        memory = world.proxies.memory(stop=0.0)
        return bool((world.rooms(positions, 0.0, memory).distance > 0).all())

    def keeps(self, spline: Spline, watch: Callable[[], None]) -> bool:
        """Whether a motion keeps the clearance at every instant."""
        for world, part, _ in self.worlds.along(spline):
            if world.pair_count:
                watch()
                doubts = doubtful_spans(world, travel_of(world, part, part.duration))
                proven = doubts is not None and not len(doubts.pairs)
                if not (proven or Sweep(world, part, part.duration, watch).is_clear()):
                    return False
        return True

    def sample_times(self, world: World, spline: Spline) -> Array:
        """The times at which the barrier looks at a motion.

        They are close enough for no link to pass through anything, and closer where there is little
        room.
        """
        middles = spline.times[:-1] + spline.lengths / 2
        times = np.concatenate([spline.duration * _PROBES[1:-1], spline.times, middles])
        times.sort()
        positions = spline(times)
        rooms = least_rooms(
            world, positions, world.proxies.memory(1, _precision(world, _ROUGH_PRECISION))
        )
        spacing = (_ROOM_SPACING * np.minimum(rooms[1:], rooms[:-1])).clip(_FINEST_SPACING)
        spacing[rooms[1:] + rooms[:-1] == 2 * REACH] = _SPACING
        moves = (positions[1:] - positions[:-1]) * _levers(world)
        counts = np.sqrt((moves * moves).sum(axis=1)) / spacing
        counts = np.maximum(counts, (times[1:] - times[:-1]) * (_LEAST_SAMPLES / spline.duration))
        along = np.concatenate([[0.0], self.density * counts.cumsum()])
        count = min(int(along[-1]), _MOST_SAMPLES)
        return np.asarray(np.interp(np.arange(count) * (along[-1] / (count - 1)), along, times))


def _precision(world: World, fraction: float) -> float:
    """That of distances, for this one of rooms. A clearance makes a distance far larger."""
    return fraction * _FINEST_SPACING / (_FINEST_SPACING + world.spacing.largest)


def least_rooms(world: World, positions: Array, memory: Sightings | None = None) -> Array:
    """Per row, how far the nearest pair is above its required distance, up to REACH."""
    near, least = world.rooms(positions, REACH, memory), np.full(len(positions), REACH)
    np.minimum.at(least, near.sample, near.distance)
    return least


def _levers(world: World) -> Array:
    """Per joint, about how far the arm moves for one unit of it."""
    if world not in _LEVERS:
        lowest, highest = world.ends.min(axis=0), world.ends.max(axis=0)
        _LEVERS[world] = 0.6 * world.levers(lowest, highest).max(axis=0)
    return _LEVERS[world]


class Barrier:
    """The barrier on one grid, with samples that suit the seed."""

    def __init__(self, clearance: Clearance, seed: Spline) -> None:
        stretches = (one for one in clearance.worlds.along(seed) if one.world.pair_count)
        self._parts = [_BarrierPart(clearance, stretch, seed.duration) for stretch in stretches]
        self.sample_count = sum(part.sample_count for part in self._parts)

    def evaluate(self, elements: Elements) -> float:
        """Its value for the elements' present y."""
        total = 0.0
        for part in self._parts:
            total += part.evaluate(elements)
        return total

    def linearise(self, elements: Elements) -> None:
        """Its gradient, and its Hessian without the distances' own curvature."""
        elements.push.fill(0.0)
        elements.contacts.fill(0.0)
        for part in self._parts:
            part.add_derivatives(elements)


class _BarrierPart:
    """The barrier's share in one world. `duration` is that of the whole motion."""

    def __init__(self, clearance: Clearance, stretch: Stretch, duration: float) -> None:
        self._world, self._stretch = stretch.world, stretch
        self._weight, self._fresh = clearance.weight / duration, True
        self._scratch = _scratch(stretch.spline.knots.shape[1])
        self._look_at(clearance.sample_times(stretch.world, stretch.spline))

    def _look_at(self, times: Array) -> None:
        world, seed, first = self._stretch
        self._times, self.sample_count, stops = times, len(times), seed.times[seed.waypoints]
        self._memory = world.proxies.memory(len(times), _precision(world, _PRECISION), stop=0.0)
        self._positions = np.empty((len(times), seed.knots.shape[1]))
        # A goal close to an obstacle would be worth fleeing from until the last moment.
        rooms = np.full((len(stops), world.pair_count), REACH)
        near = world.rooms(seed.knots[seed.waypoints, :, 0], REACH)
        rooms[near.sample, near.pair] = near.distance
        away = abs(times[:, None] - stops) * ((len(stops) - 1) / seed.duration)
        segment, along = seed.locate(times)
        self._samples = contacts.BarrierSamples(
            segment=first + segment,
            basis=along[:, None] ** _POWERS @ HERMITE,
            weights=self._weight * _widths(times),
            waypoint=away.argmin(axis=1),
            widening=REACH * (away.min(axis=1) / _TAPER) ** 2,
            rooms=rooms,
            reach=REACH,
        )

    def evaluate(self, elements: Elements) -> float:
        """The first call, which is for the seed, drops the samples at which that has no room.

        There the proxies are too close, but the true shapes are not.
        """
        contacts.locate(self._samples, elements.channels, self._positions)
        near = self._near = self._world.rooms(self._positions, REACH, self._memory)
        self._slopes = np.zeros((len(near.pair), 2))
        total = contacts.weigh(self._samples, near.sample, near.pair, near.distance, self._slopes)
        is_seed, self._fresh = self._fresh, False
        if is_seed and total == np.inf:
            memory = self._world.proxies.memory(1, self._memory.precision)
            if (roomy := least_rooms(self._world, self._positions, memory) > 0).sum() > 1:
                self._look_at(self._times[roomy])
                return self.evaluate(elements)
        return total

    def add_derivatives(self, elements: Elements) -> None:
        found = self._near.sample, self._near.gradient, self._slopes
        sums = elements.push, elements.push_bend, elements.contacts
        contacts.add_contacts(self._samples, *found, self._scratch, sums)


def _widths(times: Array) -> Array:
    """The time that each sample stands for."""
    gaps = times[1:] - times[:-1]
    return np.concatenate([gaps[:1], (gaps[1:] + gaps[:-1]) / 2, gaps[-1:]])


def _scratch(joints: int) -> Array:
    return np.zeros((joints + 1, max(joints, 36), LANES))


def run_barrier_kernels(elements: Elements) -> None:
    """Run the barrier's kernels on no samples, so that they are compiled."""
    none, empty, rows = np.zeros(0, np.int64), np.zeros(0), np.zeros((0, 2))
    samples = contacts.BarrierSamples(none, rows, empty, none, empty, rows, REACH)
    contacts.locate(samples, elements.channels, rows)
    contacts.weigh(samples, none, none, empty, rows)
    sums = elements.push, elements.push_bend, elements.contacts
    contacts.add_contacts(samples, none, rows, rows, _scratch(1), sums)

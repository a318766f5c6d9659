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
from riem_planner.collision.sweep import Sweep
from riem_planner.collision.world import World
from riem_planner.curves.spline import Spline, basis
from riem_planner.solver.kernel.contacts import add_contacts
from riem_planner.solver.kernel.elements import Elements
from riem_planner.solver.kernel.lanes import LANES
from riem_planner.worlds import Stretch, Worlds

REACH = 0.05
"""How far above its required distance a pair begins to feel the barrier, in metres."""
SHARES = (3e-2, 3e-3)
"""The barrier's weight as a share of the cost: while a seed slides along obstacles, and after."""
_SPACING = 0.03
"""The most that a link moves between samples, roughly, in metres."""
_FINEST_SPACING = 2e-3
_LEAST_SAMPLES = 120
_MOST_SAMPLES = 20_000
_TAPER = 0.1
"""The share of the motion over which a pair's reach shrinks to its room at a waypoint."""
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

    def keeps(self, spline: Spline, watch: Callable[[], None]) -> bool:
        """Whether a motion keeps the clearance at every instant."""
        return all(
            Sweep(world, part.polynomial(), part.duration, watch).is_clear()
            for world, part, _ in self.worlds.along(spline)
            if world.pair_count
        )

    def sample_times(self, world: World, spline: Spline) -> Array:
        """The times at which the barrier looks at a motion.

        They are close enough for no link to pass through anything, and closer where there is little
        room. Left out are those at which the proxies are too close, but the true shapes are not.
        """
        times = np.linspace(0, spline.duration, 2 * _LEAST_SAMPLES + 1)
        times = np.union1d(times, spline.divided(np.linspace(0, 1, 3)).times)
        positions = spline(times)
        rooms = least_rooms(world, positions)
        spacing = np.clip(2 * np.minimum(rooms[1:], rooms[:-1]), _FINEST_SPACING, _SPACING)
        counts = np.linalg.norm(np.diff(positions, axis=0) * _levers(world), axis=1) / spacing
        counts = np.maximum(counts, _LEAST_SAMPLES * np.diff(times) / spline.duration)
        along = np.r_[0, self.density * np.cumsum(counts)]
        chosen = np.interp(
            np.linspace(0, along[-1], min(int(along[-1]), _MOST_SAMPLES)), along, times
        )
        return np.asarray(chosen[least_rooms(world, spline(chosen)) > 0])


def least_rooms(world: World, positions: Array) -> Array:
    """Per row, how far the nearest pair is above its required distance, up to REACH."""
    near, least = world.rooms(positions, REACH), np.full(len(positions), REACH)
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
        return sum(part.evaluate(elements) for part in self._parts)

    def linearise(self, elements: Elements) -> None:
        """Its gradient, and its Hessian without the distances' own curvature."""
        elements.push[...] = elements.push_bend[...] = 0.0
        for part in self._parts:
            part.add_derivatives(elements)


class _BarrierPart:
    """The barrier's share in one world. `duration` is that of the whole motion."""

    def __init__(self, clearance: Clearance, stretch: Stretch, duration: float) -> None:
        world, seed, first = stretch
        times, stops = clearance.sample_times(world, seed), seed.times[seed.waypoints]
        segment, along = seed.locate(times)
        self._world, self._segment = world, (first + segment).astype(np.int64)
        self._basis = np.ascontiguousarray(basis(along, 0))
        self.sample_count = len(times)
        self._weights = clearance.weight * np.gradient(times) / duration
        # A goal close to an obstacle would be worth fleeing from until the last moment.
        self._rooms = np.full((len(stops), world.pair_count), REACH)
        near = world.rooms(seed.knots[seed.waypoints, :, 0], REACH)
        self._rooms[near.sample, near.pair] = near.distance
        away = abs(times[:, None] - stops) * (len(stops) - 1) / seed.duration
        self._nearest, self._widening = (
            away.argmin(axis=1),
            REACH * (away.min(axis=1) / _TAPER) ** 2,
        )

    def evaluate(self, elements: Elements) -> float:
        block, lane = np.divmod(self._segment, LANES)
        y = elements.channels[block, : elements.gradient.shape[1], :, lane]
        near = self._world.rooms((y @ self._basis[..., None])[..., 0], REACH)
        reach = self._rooms[self._nearest[near.sample], near.pair] + self._widening[near.sample]
        reach = np.minimum(reach, REACH)
        room = np.minimum(near.distance / reach, 1.0)
        if not room.min(initial=1.0) > 0:
            return np.inf
        self._last = near, room, reach, self._weights[near.sample]
        return float(self._weights[near.sample] @ ((1 - room) ** 3 / room))

    def add_derivatives(self, elements: Elements) -> None:
        near, room, reach, weights = self._last
        slopes = weights * (3 - 2 * room - room**-2.0) / reach
        bends = weights * 2 * (room**-3.0 - 1) / reach**2
        sample, normals = np.array(near.sample, np.int64), np.array(near.gradient, order="C")
        add_contacts(self._segment, self._basis, sample, normals, slopes, bends, elements)

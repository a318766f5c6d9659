"""Proving on the true shapes that every pair keeps its distance along a motion.

Separating planes clear the spans of time that they can, and Coal measures the rest. Nothing here
uses the proxies or the distances that the solver steers by, so a fault in those cannot make a
colliding motion pass.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from riem_planner.arrays import Array, Mask
from riem_planner.collision.distances import SLACK
from riem_planner.collision.planes import Spans, doubtful_spans, travel_of
from riem_planner.collision.travel import Curve
from riem_planner.collision.world import World
from riem_planner.verification.collisions.gauge import Gauge, Indices, body_poses

MAX_CHECKS = 3_000_000
"""By Coal. A motion that needs more is refused."""
_STEP = 0.4
"""Metres that the fastest pair may move within one of the first spans."""
_MOST_SPANS = 256
_CHUNK = 50_000
_ROUGH_ROOM = 0.02
"""A pair that has less room by the rough bound is measured by Coal."""
_HULL_ROOM = 2e-3
"""One that has less by its meshes' hulls is measured triangle by triangle."""
_MOST_PARTS = 32
_TIME_RESOLUTION = 5e-4


class Encounter(NamedTuple):
    """When a pair of solids is too close, and the distance that it has to keep then."""

    time: float
    pair: int
    required: float


class Proof:
    """Proves that one motion keeps every distance in one world, or finds where it does not.

    A pair is measured in the middle of a span. The levers bound how much of its room the joints
    can use up from there to either end of the span. If that may be all of it, the span is divided.
    """

    def __init__(
        self, world: World, curve: Curve, duration: float, watch: Callable[[], None]
    ) -> None:
        self._world, self._curve, self._watch = world, curve, watch
        self._travel = travel_of(world, curve, duration)
        self._levers = world.solid_levers(*self._travel.corners)
        self._breach: Encounter | None = None
        self._checks = 0

    @cached_property
    def _gauge(self) -> Gauge:
        return Gauge(self._world.pairing.solids, self._world.pairing.pairs, self._watch)

    def nested_at_start(self) -> int | None:
        """A pair of which one starts within the other's closed mesh, where distances cannot tell.

        A shape that starts outside cannot get inside without meeting the surface.
        """
        pairing, doubts = self._world.pairing, self._doubts
        # Solids that a plane parts at the start are not one within the other.
        if not (len(doubts.pairs) and len(pairs := doubts.pairs[doubts.starts == 0])):
            return None
        start = self._curve(np.zeros(1))
        poses = body_poses(self._world.robot, start)
        pairs = np.sort(pairs[self._gauge.rough(poses, 0 * pairs, pairs) <= 0])
        pairs = pairs[self._gauge.distances(poses, 0 * pairs, pairs, np.array(-np.inf)) <= SLACK]
        for pair in pairs.tolist():
            if self._world.posture(start[0]).nested(*pairing.solids_of(pair)):
                return int(pair)
        return None

    def first_breach(self, among: Mask | None = None) -> Encounter | None:
        """The earliest time at which a pair is too close; None if it is certain that none is.

        `among` [pair] says which pairs of solids to look at, if not all.
        """
        doubts = self._doubts
        waiting = [doubts if among is None else doubts.only(among[doubts.pairs])]
        while waiting:
            self._watch()
            spans = waiting.pop()
            if self._breach is not None:
                spans = spans.only(spans.starts < self._breach.time - _TIME_RESOLUTION)
            if len(spans.pairs) > _CHUNK:
                waiting += [spans.only(slice(_CHUNK, None)), spans.only(slice(_CHUNK))]
            elif len(spans.pairs):
                waiting.append(self._doubtful_parts(spans))
        return self._breach

    def even_times(self, step: float, most: int) -> Array:
        """Times between which no distance changes by much more than `step`."""
        return self._travel.even_times(self._levers.max(axis=0), step, most)

    @cached_property
    def _doubts(self) -> Spans:
        """The spans that planes do not clear, or else all of them."""
        self._watch()
        if (doubts := doubtful_spans(self._world, self._travel)) is not None:
            return doubts
        times = self.even_times(_STEP, _MOST_SPANS)
        span, pairs = np.divmod(np.arange((len(times) - 1) * len(self._levers)), len(self._levers))
        return Spans(pairs, times[span], times[span + 1])

    def _doubtful_parts(self, spans: Spans) -> Spans:
        """Measure each span, note a breach, and divide those that are not shown to be clear."""
        pairs, starts, ends = spans
        middles = (starts + ends) / 2
        # Many pairs share a span, and so its travel and its posture.
        one, rows = _shared(starts, ends)
        bounds = np.concatenate([starts[one], middles[one], ends[one]])
        before, middle, after = self._travel.until(bounds).reshape(3, len(one), -1)
        steps = np.maximum(middle - before, after - middle)
        needed = np.einsum("kj,kj->k", self._levers.take(pairs, 0), steps.take(rows, 0))
        needed -= SLACK
        poses = body_poses(self._world.robot, self._curve(middles[one]))
        required = self._required(poses, rows, pairs)
        gaps = self._gauge.rough(poses, rows, pairs)
        close = np.flatnonzero(~(gaps - required > np.clip(needed, 0.0, _ROUGH_ROOM)))
        enough = required[close] + np.clip(needed[close], 0.0, _HULL_ROOM)
        plenty = (required + needed)[close]
        gaps[close] = self._gauge.distances(poses, rows[close], pairs[close], enough, plenty)
        self._checks += len(close)
        rooms = gaps - required
        if (broken := np.flatnonzero(~(rooms >= -SLACK / 2))).size:
            first = broken[middles[broken].argmin()]
            if self._breach is None or middles[first] < self._breach.time:
                self._breach = Encounter(float(middles[first]), int(pairs[first]), required[first])
        doubtful = np.flatnonzero(~(rooms >= needed) | ~(rooms >= -SLACK / 2))
        if len(doubtful) and self._checks > MAX_CHECKS and self._breach is None:
            worst = doubtful[rooms[doubtful].argmin()]
            first, second = self._world.pairing.solids_of(pairs[worst])
            raise self._world.too_close_to_tell((first.link, second.link), middles[worst])
        shortfall = (needed[doubtful] + SLACK) / np.fmax(rooms[doubtful] + SLACK, SLACK / 2)
        return _divided(spans.only(doubtful), shortfall)

    def _required(self, poses: Array, rows: Indices, pairs: Indices) -> Array:
        spacing = self._world.spacing
        if not spacing.zones:
            return np.asarray(spacing.most[pairs])
        specks = [(zone.point, zone.anchor) for zone in spacing.zones]
        bodies = np.array([[speck.body for speck in both] for both in specks])
        centres = np.array([[(*speck.ball[0], 1.0) for speck in both] for both in specks])

        def separations(rows: Indices, zones: Indices) -> Array:
            frames = poses[rows[:, None], bodies[zones]]
            places = np.einsum("ksij,ksj->ksi", frames, centres[zones])
            return np.asarray(np.linalg.norm(places[:, 0] - places[:, 1], axis=1))

        return spacing.required(separations, rows, pairs)[0]


def _shared(starts: Array, ends: Array) -> tuple[Indices, Indices]:
    """One index for each distinct span, and for every span the place of its like among those."""
    order = np.argsort(starts + ends)
    starts, ends = starts[order], ends[order]
    fresh = np.ones(len(order), bool)
    fresh[1:] = (starts[1:] != starts[:-1]) | (ends[1:] != ends[:-1])
    rows = np.empty(len(order), np.int64)
    rows[order] = np.cumsum(fresh) - 1
    return order[fresh], rows


def _divided(spans: Spans, shortfall: Array) -> Spans:
    """Each span in equal parts. Their number is a power of two, so that pairs share their times."""
    counts = 2 ** np.ceil(np.log2(np.clip(1.2 * shortfall, 2, _MOST_PARTS))).astype(np.int64)
    pairs, starts, ends = spans.only(np.repeat(np.arange(len(counts)), counts))
    part = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    widths = (ends - starts) / np.repeat(counts, counts)
    return Spans(pairs, starts + part * widths, starts + (part + 1) * widths)

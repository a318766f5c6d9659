"""A carried object and something that it may touch: they may meet, but not go into each other.

Distances say nothing once two shapes overlap. So such a pair is replaced by *stand-ins* that are
apart where the true shapes touch: the object a little smaller, or one of the two shifted. Keeping
the stand-ins apart bounds how deep the true shapes can overlap, however thin they are.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pinocchio as pin

from riem_planner.arrays import Array
from riem_planner.collision.distances import CONTACT, Posture
from riem_planner.collision.solids import Solid

GRAZE = 1e-3
"""Metres. Shapes that only touch at the ends of a motion never overlap by more than this."""
_ROOM = 2e-4
"""What stand-ins have to spare where the true shapes touch. So deep may a flat face sink in."""
_SKINS = (7e-4, 1.5e-3, 3e-3, 6e-3, 9e-3)
"""By how much the object is shrunk. All but the first are for one that is wedged between walls."""
_GROWTH = 1.6
"""From one length of a trial shift to the next."""
_RESOLUTION = 2e-5
_LATTICE = np.array([step for step in itertools.product((-1.0, 0.0, 1.0), repeat=3) if any(step)])
_LATTICE /= np.linalg.norm(_LATTICE, axis=1, keepdims=True)


class StandIns(NamedTuple):
    """Two solids to keep apart in place of a carried object and its support."""

    carried: Solid
    support: Solid
    distance: float
    """What they have to keep, in metres."""
    depth: float
    """A bound on how deep the true shapes can then overlap."""


def stand_ins(carried: Solid, support: Solid, ends: list[Posture], most: float) -> StandIns | None:
    """Stand-ins that are apart at all the ends, and let the true shapes overlap little.

    There are none if that overlap would exceed `most`.
    """
    if _apart(smaller := _shrunk(carried, support, _SKINS[0]), ends):
        return smaller
    best, plain = None, StandIns(carried, support, CONTACT, -CONTACT)
    wedged = (_shrunk(carried, support, skin) for skin in _SKINS[1:])
    for pair in itertools.chain([plain, smaller], wedged):
        if pair.depth >= most:
            break
        if found := pair if _apart(pair, ends) else _least_shift(pair, ends, most - pair.depth):
            best, most = found, found.depth
    return best


def _shrunk(carried: Solid, support: Solid, skin: float) -> StandIns:
    """No point of the true object is farther from the smaller one than its corners are."""
    distance = max(float(carried.skins(_SKINS[0]).min()) - _ROOM, CONTACT)
    depth = math.hypot(*carried.skins(skin)) - distance
    return StandIns(carried.shrunk(skin), support, distance, depth)


def _apart(pair: StandIns, ends: list[Posture]) -> bool:
    enough, solids = pair.distance + 0.75 * _ROOM, (pair.carried, pair.support)
    return all(end.distance(*solids) > enough and not end.nested(*solids) for end in ends)


def _least_shift(pair: StandIns, ends: list[Posture], most: float) -> StandIns | None:
    """The pair with one solid shifted clear of the other, by the least that is found."""
    meeting = next(end for end in ends if not _apart(pair, [end]))
    ways, short, long = list(_ways(pair, meeting)), 0.0, 2 * _ROOM
    ends = [meeting, *(end for end in ends if end is not meeting)]
    while short < most:
        long = min(long, most)
        if clear := [way for way in ways if _apart(_shifted(pair, way, long), ends)]:
            best = clear[0]
            for way in clear:  # a later way wins only if it is clearly shorter
                if way is best or _apart(_shifted(pair, way, long - 2 * _RESOLUTION), ends):
                    best, long = way, _shortest(pair, way, ends, short, long)
            return _shifted(pair, best, long)
        short, long = long, _GROWTH * long
    return None


class _Way(NamedTuple):
    """Which solid to shift, and in what direction of its body's frame."""

    side: str
    direction: Array


def _ways(pair: StandIns, end: Posture) -> Iterator[_Way]:
    """The ways to try, with those first that take the object up, or toward the joint that holds it.

    The order decides which side of each other two coincident sheets are taken to be on.
    """
    frames = [end.pose(solid) for solid in (pair.carried, pair.support)]
    directions = [*(_LATTICE @ frames[1].rotation.T), *frames[0].rotation.T, *-frames[0].rotation.T]
    directions += end.ways_out(pair.carried, pair.support)
    holder = end.bodies[pair.carried.body]
    inward = -holder.rotation @ pair.carried.ball[0]
    likely = inward / (np.linalg.norm(inward) + GRAZE) + [0.0, 0.0, 0.5]
    directions.sort(key=lambda direction: -direction @ likely)
    for direction in directions:
        yield _Way("support", -direction @ end.bodies[pair.support.body].rotation)
    for direction in directions:
        yield _Way("carried", direction @ holder.rotation)


def _shortest(pair: StandIns, way: _Way, ends: list[Posture], short: float, long: float) -> float:
    """Bisect between a shift that is too short and one that is long enough."""
    while long - short > _RESOLUTION:
        middle = (short + long) / 2
        if _apart(_shifted(pair, way, middle), ends):
            long = middle
        else:
            short = middle
    return long


def _shifted(pair: StandIns, way: _Way, length: float) -> StandIns:
    solid = getattr(pair, way.side)
    placement = pin.SE3(np.eye(3), length * way.direction) * solid.placement
    moved = {way.side: replace(solid, placement=placement)}
    return pair._replace(**moved, depth=pair.depth + length)

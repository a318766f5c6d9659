"""A carried object and something that it may touch: they may meet, but not go into each other.

Distances say nothing once two shapes overlap. So such a pair is replaced by *stand-ins* that are
apart where the true shapes touch: one of the two a little smaller, or shifted. Keeping
the stand-ins apart bounds how deep the true shapes can overlap, however thin they are.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pinocchio as pin

from riem_planner.arrays import Array
from riem_planner.budget import checkpoint
from riem_planner.collision.distances import CONTACT, Posture
from riem_planner.collision.shapes.solids import Solid

GRAZE = 1e-3
"""Metres. Shapes that only touch at the ends of a motion never overlap by more than this."""
_ROOM = 2e-4
"""What stand-ins have to spare where the true shapes touch. So deep may a flat face sink in."""
_SKIN = 7e-4
"""By how much a solid is shrunk, so that it may touch on every side."""
_THICKEST_MESH_SKIN = 0.01
_GROWTH = 1.6
"""From one length of a trial change to the next."""
_RESOLUTION = 2e-5
_LATTICE = np.array([step for step in itertools.product((-1.0, 0.0, 1.0), repeat=3) if any(step)])
_LATTICE /= np.linalg.norm(_LATTICE, axis=1, keepdims=True)
_SQUEEZES = _LATTICE[(_LATTICE >= 0).all(axis=1)]
"""Along one, two or all three of a solid's axes."""
_SKINNED: WeakKeyDictionary[Solid, Solid] = WeakKeyDictionary()


class StandIns(NamedTuple):
    """Two solids to keep apart in place of a carried object and its support."""

    carried: Solid
    support: Solid
    distance: float
    """What they have to keep, in metres."""
    depth: float
    """A bound on how deep the true shapes can then overlap."""


_Change = Callable[[StandIns, float], StandIns]
"""Shifts or shrinks one of two stand-ins, so that no point of it moves by more than a length."""


def stand_ins(carried: Solid, support: Solid, ends: list[Posture], most: float) -> StandIns | None:
    """Stand-ins that are apart at all the ends, and let the true shapes overlap little.

    There are none if that overlap would exceed `most`, or the deepest at an end by over `GRAZE`.
    """
    plain = StandIns(carried, support, CONTACT, -CONTACT)
    for pair in _grazing(plain):
        if _apart(pair, ends):
            return pair
    if not (meeting := [end for end in ends if not _apart(plain, [end])]):
        return plain
    if len(ends) > 1:
        deepest = 0.0
        for end in meeting:
            if (alone := _least_change(plain, [end], most)) is None:
                return None
            deepest = max(deepest, alone.depth)
        most = min(most, deepest + GRAZE - _ROOM)
    return _least_change(plain, [*meeting, *(end for end in ends if end not in meeting)], most)


def _grazing(plain: StandIns) -> Iterator[StandIns]:
    """Stand-ins of which one is a little smaller than its true shape.

    Shrinking a primitive is tried first, since a mesh's holes would shrink too.
    """
    for side in sorted(("carried", "support"), key=lambda s: getattr(plain, s).mesh is not None):
        solid: Solid = getattr(plain, side)
        distance = max(float(solid.skins(_SKIN).min()) - _ROOM, CONTACT)
        depth = math.hypot(*solid.skins(_SKIN)) - distance
        if not (solid.mesh or solid.voxels) or side == "carried":
            yield _with(plain, side, _skinned(solid), depth)._replace(distance=distance)


def _skinned(solid: Solid) -> Solid:
    """The solid less `_SKIN`. Every world of a request gets the same one, and so its caches."""
    if solid not in _SKINNED:
        _SKINNED[solid] = solid.shrunk(_SKIN)
    return _SKINNED[solid]


def _apart(pair: StandIns, ends: list[Posture]) -> bool:
    enough, solids = pair.distance + 0.75 * _ROOM, (pair.carried, pair.support)
    return all(end.gap(*solids, enough) > enough and not end.nested(*solids) for end in ends)


def _least_change(pair: StandIns, ends: list[Posture], most: float) -> StandIns | None:
    """The pair after the least change that is found to part it at all the ends."""
    shifts, squeezes = list(_shifts(pair, ends[0])), list(_squeezes(pair))
    short, long, longest = 0.0, 2 * _ROOM, most - pair.depth
    while short < longest:
        long = min(long, longest)
        for changes in (shifts, squeezes):
            checkpoint()
            if clear := [change for change in changes if _apart(change(pair, long), ends)]:
                best = clear[0]
                for change in clear:  # a later one wins only if it is clearly shorter
                    if change is best or _apart(change(pair, long - 2 * _RESOLUTION), ends):
                        best, long = change, _shortest(pair, change, ends, short, long)
                return best(pair, long)
        short, long = long, _GROWTH * long
    return None


def _shortest(
    pair: StandIns, change: _Change, ends: list[Posture], short: float, long: float
) -> float:
    """Bisect between a length that is too short and one that is long enough."""
    while long - short > _RESOLUTION:
        checkpoint()
        middle = (short + long) / 2
        if _apart(change(pair, middle), ends):
            long = middle
        else:
            short = middle
    return long


def _shifts(pair: StandIns, end: Posture) -> Iterator[_Change]:
    """The ways to shift either stand-in, first those that lift the object toward its holder.

    That order decides which side of each other two coincident sheets are taken to be on.
    """
    frames = [end.pose(solid) for solid in (pair.carried, pair.support)]
    directions = [*(_LATTICE @ frames[1].rotation.T), *frames[0].rotation.T, *-frames[0].rotation.T]
    directions += end.ways_out(pair.carried, pair.support)
    holder = end.bodies[pair.carried.body]
    inward = -holder.rotation @ pair.carried.ball[0]
    likely = inward / (np.linalg.norm(inward) + GRAZE) + [0.0, 0.0, 0.5]
    directions.sort(key=lambda direction: -direction @ likely)
    for direction in directions:
        yield partial(_shifted, "support", -direction @ end.bodies[pair.support.body].rotation)
    for direction in directions:
        yield partial(_shifted, "carried", direction @ holder.rotation)


def _squeezes(pair: StandIns) -> Iterator[_Change]:
    """The ways to shrink either stand-in, for an object that overlaps on opposite sides.

    A support that is a mesh is left out, since it takes too long to remake, and so is a cloud.
    """
    is_primitive = not (pair.support.mesh or pair.support.voxels)
    for side in ("carried", "support") if is_primitive else ("carried",):
        for shares in _SQUEEZES:
            yield partial(_squeezed, side, shares)


def _shifted(side: str, direction: Array, pair: StandIns, length: float) -> StandIns:
    solid: Solid = getattr(pair, side)
    placement = pin.SE3(np.eye(3), length * direction) * solid.placement
    return _with(pair, side, replace(solid, placement=placement), pair.depth + length)


def _squeezed(side: str, shares: Array, pair: StandIns, length: float) -> StandIns:
    solid: Solid = getattr(pair, side)
    if solid.mesh is not None and length > _THICKEST_MESH_SKIN:
        return pair
    skins = solid.skins(length * shares)
    if solid.kind not in ("box", "mesh"):  # a radius counts once
        skins[1 : 2 if solid.kind == "cylinder" else 3] = 0.0
    return _with(pair, side, solid.shrunk(length * shares), pair.depth + math.hypot(*skins))


def _with(pair: StandIns, side: str, solid: Solid, depth: float) -> StandIns:
    if side == "carried":
        return pair._replace(carried=solid, depth=depth)
    return pair._replace(support=solid, depth=depth)

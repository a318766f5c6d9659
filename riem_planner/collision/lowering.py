"""Lowering the clearance for bodies that are within it at an end of the motion, near that end."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from riem_planner.arrays import Array, Mask
from riem_planner.collision.distances import CONTACT, Posture
from riem_planner.collision.escapes import Tight, escape_radii
from riem_planner.collision.fitting import LOWERED
from riem_planner.collision.kernel.edges import SLOPE
from riem_planner.collision.pairing import Pairing, listing
from riem_planner.collision.proxies import Contacts, Proxies
from riem_planner.collision.spacing import Spacing, Zone
from riem_planner.model.limits import Limits
from riem_planner.model.robot import Robot

_TRIFLE = 1e-3
"""Metres. A pair that is to keep less than this has its distance lowered everywhere."""
_SPARE = 1.1
"""A pair has got away once it has this share of its distance, so that a path has some room."""


class Lowering:
    """Makes the zones of one request. `wanted` is the distance for each pair of solids."""

    def __init__(self, robot: Robot, limits: Limits, pairing: Pairing, wanted: Array) -> None:
        self._robot, self._limits, self._pairing, self._wanted = robot, limits, pairing, wanted

    def zones(self, proxies: Proxies, ends: Array, near: Contacts) -> list[Zone]:
        """Make a zone for any two links or objects that are too close at an end, for each end."""
        pairs = proxies.parents[near.pair]
        close = np.flatnonzero(near.distance < self._wanted[pairs] + CONTACT)
        close = close[np.argsort(near.distance[close], kind="stable")]
        zones: list[Zone] = []
        for end in np.unique(near.sample[close]):
            posture = Posture(
                self._robot.tree, self._robot.coupling @ ends[end] + self._robot.offset
            )
            stuck = {zone.names for zone in zones if np.isinf(zone.radius)}
            found: dict[frozenset[str], Zone] = {}
            escaping = []
            for index in close[near.sample[close] == end]:
                first, second = proxies.solids(pairs[index])
                if (names := frozenset((first.link, second.link))) in found:
                    continue
                if first.body < second.body:
                    first, second = second, first
                place = posture.bodies[second.body].actInv(posture.bodies[first.body])
                specks = first.speck(first.ball[0]), second.speck(place.act(first.ball[0]))
                found[names] = Zone(*specks, LOWERED * float(near.distance[index]), np.inf)
                if self._wanted[pairs[index]] > _TRIFLE and names not in stuck:
                    escaping.append(found[names])
            if escaping:
                radii = self._radii(proxies, ends[end], escaping, [*zones, *found.values()])
                for zone, radius in zip(escaping, radii, strict=True):
                    found[zone.names] = replace(zone, radius=float(radius))
            zones += found.values()
        return zones

    def _radii(
        self, proxies: Proxies, end: Array, escaping: list[Zone], zones: list[Zone]
    ) -> Array:
        """The radius of each zone: the length of its way out, plus the clearance.

        The addition leaves the motion room to round the way out off.
        """
        pairing, wanted = self._pairing, self._wanted
        given = self._robot.tree, pairing.solids, pairing.pairs, wanted
        least = Spacing(*given, [replace(zone, radius=np.inf) for zone in zones]).least
        groups = Spacing(*given, [replace(zone, radius=0.0) for zone in escaping]).groups

        def judge(positions: Array) -> tuple[Mask, Mask]:
            near = proxies.contacts(positions, _SPARE * wanted.max())
            pairs = proxies.parents[near.pair]
            allowed = np.ones(len(positions), bool)
            allowed[near.sample[near.distance < least[pairs]]] = False
            clear = np.ones((len(positions), 1 + len(escaping)), bool)
            within = near.distance < _SPARE * wanted[pairs]
            clear[near.sample[within], groups[pairs[within]]] = False
            return allowed, clear[:, 1:]

        tight = [Tight(zone.point, zone.anchor) for zone in escaping]
        return escape_radii(self._robot, self._limits, end, tight, judge) + float(wanted.max())


def lowered_warnings(pairing: Pairing, spacing: Spacing, asked: Array) -> list[str]:
    """Say for which bodies the clearance, `asked` for each pair, is lowered, to what, and where."""
    least: dict[tuple[str, str], float] = {}
    reaches: dict[tuple[str, str], float] = {}
    lowered = (spacing.least < asked) & (pairing.skins == 0)
    for pair in np.flatnonzero(lowered).tolist():
        clearance = asked[pair]
        first, second = (pairing.solids[index].link for index in pairing.pairs[pair])
        names = first, second
        least[names] = min(least.get(names, clearance), spacing.least[pair])
        if spacing.most[pair] < clearance:
            reaches[names] = np.inf
        elif names not in reaches:
            reaches[names] = _farthest(spacing.zones, frozenset(names), clearance)
    near, throughout = [], []
    for names in sorted(least, key=least.__getitem__):
        entry = f"{' and '.join(names)} ({1e3 * least[names]:.3g} mm"
        if np.isinf(reaches[names]):
            throughout.append(f"{entry})")
        else:
            near.append(f"{entry}, within {1e3 * reaches[names]:.0f} mm of the end)")
    opening = f"the clearance of {1e3 * asked[lowered].max(initial=0):g} mm is lowered"
    warnings = []
    if throughout:
        warnings.append(
            f"{opening} for the whole motion for bodies that are built close together, or have no "
            f"way found to get that far apart: {listing(throughout)}."
        )
    if near:
        warnings.append(
            f"{opening} near an end of the motion for bodies that are within it there: "
            f"{listing(near)}."
        )
    return warnings


def _farthest(zones: Sequence[Zone], names: frozenset[str], clearance: float) -> float:
    return max(z.radius + (clearance - z.distance) / SLOPE for z in zones if z.names == names)

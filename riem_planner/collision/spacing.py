"""The distance that each pair has to keep, which is lowered near an end that has less."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from riem_planner.arrays import Array
from riem_planner.collision.distances import reach
from riem_planner.collision.kernel.edges import SLOPE, Zones
from riem_planner.collision.proxies import Indices, Proxies
from riem_planner.collision.shapes.solids import Solid
from riem_planner.model.tree import Tree

Separations = Callable[[Indices, Indices], Array]
"""From rows of positions, and a zone for each, to how far that zone's specks are apart there."""


@dataclass(frozen=True)
class Zone:
    """Where two links or objects may be closer than the clearance.

    Attributes:
        point, anchor: a speck on each of them. The two coincide at the end that made the zone.
        distance: what the pair has to keep while the specks are within `radius`. Farther apart,
            it grows by `SLOPE` times the excess, up to the clearance.
        radius: infinite if the pair cannot gain the clearance.
    """

    point: Solid
    anchor: Solid
    distance: float
    radius: float

    @property
    def names(self) -> frozenset[str]:
        return frozenset((self.point.link, self.anchor.link))


class Spacing:
    """The required distances of some pairs of solids.

    The zones of the same two names form a *group*, whose *allowance* at a position is the least
    that any of them asks for. Group 0 has no zones.

    Attributes:
        least, most: [pair]: the required distance in the zones, and far from them.
        groups: [pair].
        zones: those with a finite radius. The others have been applied to `most`.
    """

    def __init__(
        self, tree: Tree, solids: list[Solid], pairs: Indices, wanted: Array, zones: list[Zone]
    ) -> None:
        self._tree, self.least, self.most = tree, wanted.copy(), wanted.copy()
        self.groups = np.zeros(len(pairs), np.int64)
        self.zones = [zone for zone in zones if np.isfinite(zone.radius)]
        numbers = {names: at for at, names in enumerate(dict.fromkeys(z.names for z in self.zones))}
        self._zone_groups = np.array([1 + numbers[zone.names] for zone in self.zones], np.int64)
        self._radii = np.array([zone.radius for zone in self.zones])
        self._floors = np.array([zone.distance for zone in self.zones])
        self._count = 1 + len(numbers)
        links = np.array([solid.link for solid in solids] if zones else [], object)
        for names in {zone.names for zone in zones}:
            first, second = (np.asarray(links == name)[pairs] for name in names)
            members = np.flatnonzero(first.any(axis=1) & second.any(axis=1))
            self.groups[members] = 1 + numbers.get(names, -1)
            for zone in (zone for zone in zones if zone.names == names):
                self.least[members] = np.minimum(self.least[members], zone.distance)
                if np.isinf(zone.radius):
                    self.most[members] = np.minimum(self.most[members], zone.distance)

    @cached_property
    def largest(self) -> float:
        """The most that any pair has to keep, in metres."""
        return float(self.most.max(initial=0.0))

    @cached_property
    def uniform(self) -> float | None:
        """What every pair has to keep outside the zones, if that is the same for all."""
        return self.largest if self.most.min(initial=np.inf) == self.largest else None

    def required(
        self, separations: Separations, rows: Indices, pairs: Indices
    ) -> tuple[Array, Indices]:
        """What each pair has to keep at its row, in metres, and on which zone's slope it lies.

        The zone is −1 for a pair on no slope. `separations` is asked only about the zones of these
        pairs, at their rows.
        """
        required, sloping = self.most[pairs], np.full(len(pairs), -1)
        grouped = np.flatnonzero(self.groups[pairs])
        if not len(grouped):
            return required, sloping
        # Many pairs of pieces share a row and a group.
        keys = rows[grouped] * self._count + self.groups[pairs[grouped]]
        keys, shared = np.unique(keys, return_inverse=True)
        zones = self._zones_of_groups[keys % self._count - 1]
        apart = separations(np.repeat(keys // self._count, zones.shape[1]), zones.ravel())
        beyond = np.maximum(apart.reshape(zones.shape) - self._radii[zones], 0.0)
        asked = self._floors[zones] + SLOPE * beyond
        deciding = shared, asked.argmin(axis=1)[shared]
        on_slope = (asked[deciding] < required[grouped]) & (beyond[deciding] > 0)
        required[grouped] = np.minimum(required[grouped], asked[deciding])
        sloping[grouped[on_slope]] = zones[deciding][on_slope]
        return required, sloping

    @cached_property
    def _zones_of_groups(self) -> Indices:
        """[group − 1, k]: its zones. A group with fewer than the others repeats some."""
        own = [np.flatnonzero(self._zone_groups == group) for group in range(1, self._count)]
        return np.array([np.resize(zones, max(map(len, own))) for zones in own])

    @cached_property
    def levers(self) -> Array:
        """[pair, coordinate]: a bound on how fast its specks part, as in `distances.reach`."""
        levers = np.zeros((self._count, self._tree.model.nv))
        for zone, group in zip(self.zones, self._zone_groups, strict=True):
            own = reach(self._tree, zone.point, zone.anchor.body)
            levers[group] = np.maximum(levers[group], own)
        return np.asarray(levers[self.groups])

    @cached_property
    def specks(self) -> Proxies:
        """The zones' specks as proxies, one pair for each zone, for the kernels to measure."""
        solids = [speck for zone in self.zones for speck in (zone.point, zone.anchor)]
        return Proxies(self._tree, solids, {}, np.arange(len(solids)).reshape(-1, 2))

    def packed(self, parents: Indices) -> Zones:
        """The zones as arrays for the path search. `parents` maps pairs of pieces to solids'."""
        shapes = [
            [*z.point.placement.translation, *z.anchor.placement.translation, z.radius, z.distance]
            for z in self.zones
        ]
        bodies = [(zone.point.body, zone.anchor.body) for zone in self.zones]
        owners = np.column_stack([np.array(bodies, np.int64).reshape(-1, 2), self._zone_groups])
        return Zones(
            np.array(shapes, float).reshape(-1, 8),
            np.ascontiguousarray(owners),
            self.groups[parents],
            np.zeros(self._count),
        )

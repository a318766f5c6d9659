"""The convex pieces of a set of solids, packed for the kernels."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from riem_planner.arrays import Array, Mask
from riem_planner.budget import checkpoint
from riem_planner.collision.clouds.covers import Block
from riem_planner.collision.kernel.approaches import GAP, PRECISION, TIME, closest_approaches
from riem_planner.collision.kernel.nearby import Sightings
from riem_planner.collision.kernel.polynomials import Polynomials
from riem_planner.collision.kernel.queries import find_contacts
from riem_planner.collision.packing import Bench, PackedPieces, joints_of
from riem_planner.collision.shapes.pieces import Patch, primitive_piece
from riem_planner.collision.shapes.solids import Solid
from riem_planner.errors import PlannerError
from riem_planner.lanes import LANES
from riem_planner.model.tree import Tree

Indices = NDArray[np.int64]
Covers = dict[Solid, list[Any]]
"""The patches of each mesh, and the blocks of each cloud."""
MAX_PAIRS = 200_000
_TESTS_PER_CHECKPOINT = 5_000_000
"""Of one pair at one position."""
_MOST_REMEMBERED = 500_000
"""Distances in all slots of one memory."""
_ALL = np.zeros(0, np.int64)


class Contacts(NamedTuple):
    """Pairs of pieces that are close, ordered by sample and then by pair."""

    sample: Indices
    pair: Indices
    distance: Array
    """At most 0 if they overlap."""
    gradient: Array
    """[contact, planned joint]; 0 if they overlap."""


class Proxies:
    """Pieces, and every pair of them whose solids are a pair. For one thread at a time.

    Attributes:
        owners: [piece]: its solid.
        patches: [piece]: the part of a mesh or a cloud that it encloses; None for a primitive.
        pairs: [pair, side]: pieces.
        parents: [pair]: the pair of solids.
    """

    def __init__(self, tree: Tree, solids: list[Solid], covers: Covers, paired: Indices) -> None:
        # It keeps no reference to the tree, so that it can be remembered for it.
        self._joints, self._solids, self._room = joints_of(tree), solids, 256
        self._pair(covers, paired)

    def _pair(self, covers: Covers, paired: Indices) -> None:
        solids, self._paired, self.covers = self._solids, paired, covers
        listed: list[list[Patch | Block | None]] = [covers.get(one) or [None] for one in solids]
        counts = np.array([len(patches) for patches in listed], np.int64)
        self.patches = [patch for patches in listed for patch in patches]
        self.owners = np.repeat(np.arange(len(solids)), counts)
        sizes = counts[paired].prod(axis=1)
        if sizes.sum() > MAX_PAIRS:
            raise PlannerError(
                f"the robot and the scene make more than {MAX_PAIRS} pairs of convex pieces. "
                "Cover several shapes by one, or replace meshes by boxes."
            )
        self.parents = np.repeat(np.arange(len(paired)), sizes)
        self.pairs: Indices = np.array(paired, np.int64, order="C")
        if len(self.patches) == len(solids):
            return
        rank = np.arange(sizes.sum()) - (np.cumsum(sizes) - sizes)[self.parents]
        sides = paired[self.parents]
        within = np.column_stack(np.divmod(rank, counts[sides[:, 1]]))
        self.pairs = np.ascontiguousarray((np.cumsum(counts) - counts)[sides] + within)

    def solids(self, index: int) -> tuple[Solid, Solid]:
        """The two solids of the pair of solids with this index."""
        first, second = self._paired[index]
        return self._solids[first], self._solids[second]

    def among(self, chosen: Mask) -> "Proxies":
        """The same pieces, in only some of the pairs of solids."""
        return self.rearranged(self.covers, self._paired[chosen])

    def cut(self, pieces: set[int]) -> "Proxies":
        """These proxies, with some pieces of meshes cut in two."""
        finer: Covers = {solid: [] for solid in self.covers}
        for piece, patch in enumerate(self.patches):
            solid = self._solids[self.owners[piece]]
            if isinstance(patch, Block):
                finer[solid] += patch.halves() if piece in pieces else [patch]
            elif patch and solid.mesh:
                finer[solid] += solid.mesh.split(patch) if piece in pieces else [patch]
        return self.rearranged(finer, self._paired)

    def rearranged(self, covers: Covers, paired: Indices) -> "Proxies":
        """The proxies of the same solids, with other covers or in other pairs."""
        other = self._without("_packed", "bench")
        other._pair(covers, paired)
        return other

    def twin(self) -> "Proxies":
        """The same pieces and pairs with room of their own to work in, as for another thread."""
        twin = self._without("bench")
        if len(self.pairs):
            twin._packed = self._packed
        return twin

    def _without(self, *cached: str) -> "Proxies":
        other = object.__new__(Proxies)
        vars(other).update(vars(self))
        for name in cached:
            vars(other).pop(name, None)
        return other

    def forget(self) -> None:
        """Drop what earlier queries have left to start from, so that no result depends on it."""
        shapes = self.bench.shapes
        shapes.normals[:] = shapes.seeds[:, 0] = 0.0

    def memory(self, rows: int = 1, precision: float = 0.0, stop: float = -np.inf) -> Sightings:
        """For repeated calls of `contacts` with this many rows, each of which moves only a little.

        `precision` is the fraction by which their distances may be too small. A call ends at the
        first pair that is no farther apart than `stop`.
        """
        if entries := len(self.pairs):
            entries += len(self.bench.bundles.sides) + len(self.bench.bundles.groups)
        slots = min(-(-rows // LANES), 1 + _MOST_REMEMBERED // (LANES * (1 + entries)))
        bodies = len(self._joints.rows)
        bounds, moved = np.empty((slots, entries, LANES)), np.empty((slots, bodies, LANES))
        frames = np.empty((slots, bodies, 12, LANES))
        return Sightings(bounds, moved, frames, np.zeros(slots, bool), precision, stop)

    def contacts(self, positions: Array, reach: float, memory: Sightings | None = None) -> Contacts:
        """Every pair that is closer than `reach`, at each row of positions."""
        rows = 1 + _TESTS_PER_CHECKPOINT // (1 + len(self.pairs))
        if len(positions) <= rows or np.ndim(positions) < 2:
            return self._find(positions, _ALL, reach, memory)
        parts = []
        for first in range(0, len(positions), rows):
            checkpoint()
            found = self._find(positions[first : first + rows], _ALL, reach)
            parts.append(found._replace(sample=found.sample + first))
        return Contacts(*map(np.concatenate, zip(*parts, strict=True)))

    def distances(self, positions: Array, pairs: Indices) -> Array:
        """The distance of one pair for each row of positions."""
        return self.measure(positions, pairs).distance

    def measure(self, positions: Array, pairs: Indices) -> Contacts:
        """The distance and its gradient, of one pair for each row of positions."""
        return self._find(positions, np.array(pairs, np.int64), np.inf)

    def closest_approaches(
        self, curve: Polynomials, grid: Array, counted: Mask, window: float
    ) -> tuple[Array, Array]:
        """[pair]: the least distance along a curve, and its time, searched for round `grid`.

        The distance is infinite for a pair that is not `counted`, or that stays `window` farther
        apart than the closest.
        """
        here, out = np.empty((LANES, self._joints.planned)), np.zeros((len(self.pairs), 3))
        memory = self.memory(1, PRECISION)
        closest_approaches(*self.bench, counted, curve, grid, window, memory, here, out)
        return out[:, GAP], out[:, TIME]

    @cached_property
    def bench(self) -> Bench:
        """The first arguments of the kernels."""
        return self._packed.bench()

    @cached_property
    def _packed(self) -> PackedPieces:
        solids = (self._solids[owner] for owner in self.owners.tolist())
        pieces = [
            patch.piece if patch else primitive_piece(solid.kind, solid.size)
            for solid, patch in zip(solids, self.patches, strict=True)
        ]
        return PackedPieces(self._joints, self._solids, pieces, self.owners, self.pairs)

    def _find(
        self, positions: Array, only: Indices, reach: float, memory: Sightings | None = None
    ) -> Contacts:
        positions = np.array(positions, float, order="C", ndmin=2)
        rows, joints = positions.shape
        if joints != self._joints.planned or len(only) not in (0, rows):
            raise ValueError(f"positions of the shape {positions.shape} do not fit")
        if not len(self.pairs) or not rows:
            return Contacts(_ALL, _ALL, np.zeros(0), np.zeros((0, joints)))
        memory = memory or self.memory()
        while True:
            room = len(only) or self._room
            sample, pair = np.empty(room, np.int64), np.empty(room, np.int64)
            gaps, slopes = np.empty(room), np.empty((room, joints))
            found = sample, pair, gaps, slopes
            count = find_contacts(*self.bench, positions, only, float(reach), memory, found)
            if count < 0:  # what is nowhere is not free
                first = np.zeros(rows, np.int64)
                return Contacts(np.arange(rows), first, np.zeros(rows), np.zeros((rows, joints)))
            if count <= room:
                return Contacts(sample[:count], pair[:count], gaps[:count], slopes[:count])
            self._room = 2 * count

"""The convex pieces of a set of solids, packed for the kernels."""

import math
from functools import cached_property
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pinocchio as pin
from numpy.typing import NDArray

from riem_planner.arrays import Array, Mask
from riem_planner.budget import checkpoint
from riem_planner.collision.clouds.covers import Block
from riem_planner.collision.kernel.approaches import GAP, TIME, closest_approaches
from riem_planner.collision.kernel.gjk import Shapes
from riem_planner.collision.kernel.polynomials import Polynomials
from riem_planner.collision.kernel.queries import Chain, Sightings, find_contacts
from riem_planner.collision.shapes.pieces import Patch, primitive_piece
from riem_planner.collision.shapes.solids import Solid
from riem_planner.errors import PlannerError
from riem_planner.model.tree import Tree

Indices = NDArray[np.int64]
Covers = dict[Solid, list[Any]]
"""The patches of each mesh, and the blocks of each cloud."""
MAX_PAIRS = 200_000
_TESTS_PER_CHECKPOINT = 5_000_000
"""Of one pair at one position."""
_MOST_REMEMBERED = 500_000
"""Distances in all slots of one memory."""
_KEPT_NORMALS = 2**11
_ALL = np.zeros(0, np.int64)
_JOINTS: WeakKeyDictionary[Tree, tuple[Array, Indices]] = WeakKeyDictionary()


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
        self._tree, self._solids, self._paired, self.covers = tree, solids, paired, covers
        self._room = 1024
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
        rank = np.arange(sizes.sum()) - (np.cumsum(sizes) - sizes)[self.parents]
        sides = paired[self.parents]
        within = np.column_stack(np.divmod(rank, counts[sides[:, 1]]))
        self.pairs: Indices = np.ascontiguousarray((np.cumsum(counts) - counts)[sides] + within)

    def solids(self, index: int) -> tuple[Solid, Solid]:
        """The two solids of the pair of solids with this index."""
        first, second = self._paired[index]
        return self._solids[first], self._solids[second]

    def among(self, chosen: Mask) -> "Proxies":
        """The same pieces, in only some of the pairs of solids."""
        return Proxies(self._tree, self._solids, self.covers, self._paired[chosen])

    def cut(self, pieces: set[int]) -> "Proxies":
        """These proxies, with some pieces of meshes cut in two."""
        finer: Covers = {solid: [] for solid in self.covers}
        for piece, patch in enumerate(self.patches):
            solid = self._solids[self.owners[piece]]
            if isinstance(patch, Block):
                finer[solid] += patch.halves() if piece in pieces else [patch]
            elif patch and solid.mesh:
                finer[solid] += solid.mesh.split(patch) if piece in pieces else [patch]
        return Proxies(self._tree, self._solids, finer, self._paired)

    def memory(self, rows: int = 1, precision: float = 0.0) -> Sightings:
        """For repeated calls of `contacts` with this many rows, each of which moves only a little.

        `precision` is the fraction by which their distances may be too small.
        """
        pairs, pieces = len(self.pairs), len(self.patches)
        slots = min(rows, 1 + _MOST_REMEMBERED // (pairs + 10 * pieces))
        bounds, moved = np.empty((slots, pairs)), np.empty((slots, pieces))
        places = np.zeros((slots * (len(self._tree.offset) + 1 + pieces), 10))
        bounds[0], moved[0], moved[1:, 0] = -np.inf, 0.0, -1.0
        normals = np.zeros((1 if slots == 1 else _KEPT_NORMALS, 4))
        return Sightings(bounds, moved, places, normals, precision, -np.inf)

    def contacts(self, positions: Array, reach: float, memory: Sightings | None = None) -> Contacts:
        """Every pair that is closer than `reach`, at each row of positions."""
        rows = 1 + _TESTS_PER_CHECKPOINT // (1 + len(self.pairs))
        if np.ndim(positions) < 2 or len(positions) <= rows:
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
        here, out = np.empty((1, self._tree.coupling.shape[1])), np.zeros((len(self.pairs), 3))
        closest_approaches(
            *self.packed, self.pairs, counted, curve, grid, window, self.memory(), here, out
        )
        return out[:, GAP], out[:, TIME]

    @cached_property
    def packed(self) -> tuple[Chain, Shapes]:
        """The joints and the pieces as arrays: the first two arguments of the kernels."""
        solids = [self._solids[owner] for owner in self.owners]
        pieces = [
            patch.piece if patch else primitive_piece(solid.kind, solid.size)
            for solid, patch in zip(solids, self.patches, strict=True)
        ]
        poses = np.array([piece.row for piece in pieces])
        placements = np.array([solid.frame for solid in self._solids])[self.owners]
        mounts = poses[:, :12].reshape(-1, 4, 3) @ placements[:, :3]
        mounts[:, 3] += placements[:, 3]
        poses[:, :12] = mounts.reshape(-1, 12)
        sizes = np.array([(len(piece.vertices), len(piece.graph)) for piece in pieces])
        kinds = [(piece.kind, solid.body) for piece, solid in zip(pieces, solids, strict=True)]
        joints, topology = _joints(self._tree)
        frames = np.zeros((len(joints), 12))
        frames[0, :9:4] = 1.0
        return Chain(joints, topology, poses[:, :12].copy(), frames), Shapes(
            poses,
            np.hstack([kinds, np.cumsum(sizes, axis=0) - sizes]).astype(np.int64, order="C"),
            np.ascontiguousarray(np.concatenate([piece.vertices for piece in pieces])),
            np.concatenate([piece.graph for piece in pieces]),
            np.zeros((5, 6)),
            np.zeros((len(self.pairs), 3)),
        )

    def _find(
        self, positions: Array, only: Indices, reach: float, memory: Sightings | None = None
    ) -> Contacts:
        positions = np.array(positions, float, order="C", ndmin=2)
        rows, joints = positions.shape
        if joints != self._tree.coupling.shape[1] or len(only) not in (0, rows):
            raise ValueError(f"positions of the shape {positions.shape} do not fit")
        if not len(self.pairs) or not rows:
            return Contacts(_ALL, _ALL, np.zeros(0), np.zeros((0, joints)))
        if not math.isfinite(positions.sum()):
            first = np.zeros(rows, np.int64)
            return Contacts(np.arange(rows), first, np.zeros(rows), np.zeros((rows, joints)))
        (chain, shapes), memory = self.packed, memory or self.memory()
        while True:
            room = len(only) or self._room
            found, values = np.empty((room, 2), np.int64), np.empty((room, joints + 1))
            count = find_contacts(
                chain, shapes, self.pairs, positions, only, float(reach), memory, found, values
            )
            if count <= room:
                found, values = found[:count], values[:count]
                sample, pair = found[:, 0].copy(), found[:, 1].copy()
                return Contacts(sample, pair, values[:, -1].copy(), values[:, :-1].copy())
            self._room = 2 * count


def _joints(tree: Tree) -> tuple[Array, Indices]:
    if tree not in _JOINTS:
        rows, topology = [np.zeros(17)], [(0, 0, 0)]
        for body, (name, rule) in enumerate(tree.selection.moving.items(), 1):
            joint = tree.description.joints[name]
            placement: pin.SE3 = tree.model.jointPlacements[body]
            axis = placement.rotation @ joint.axis
            pose = placement.homogeneous[:3].T.flat
            rows.append(np.array([*pose, *axis, rule.multiplier, rule.offset]))
            leader = tree.selection.planned.index(rule.leader)
            topology.append((tree.model.parents[body], leader, joint.angular))
        _JOINTS[tree] = np.array(rows), np.array(topology, np.int64)
    return _JOINTS[tree]

"""Convex pieces, their joints and their pairs, as the arrays that the kernels read."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pinocchio as pin
from numpy.typing import NDArray

from riem_planner.arrays import Array
from riem_planner.collision.kernel.gjk import BODY, SEED_COLUMNS, Shapes
from riem_planner.collision.kernel.nearby import Bundles
from riem_planner.collision.kernel.placing import Batch, Chain, enclose
from riem_planner.collision.shapes.pieces import Piece
from riem_planner.collision.shapes.solids import Solid
from riem_planner.lanes import LANES
from riem_planner.model.tree import Tree

Indices = NDArray[np.int64]
_SEEDS = 2**10


class Joints(NamedTuple):
    """A robot's `Chain.joints` and `Chain.topology`, and the number of its planned joints."""

    rows: Array
    topology: Indices
    planned: int


class Bench(NamedTuple):
    """The first arguments of the kernels, with room to work in. For one thread at a time."""

    chain: Chain
    shapes: Shapes
    batch: Batch
    pairs: Indices
    bundles: Bundles


_JOINTS: WeakKeyDictionary[Tree, Joints] = WeakKeyDictionary()


def joints_of(tree: Tree) -> Joints:
    """A robot's joints. They are packed once."""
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
        _JOINTS[tree] = Joints(np.array(rows), np.array(topology, np.int64), tree.coupling.shape[1])
    return _JOINTS[tree]


class PackedPieces:
    """All that the kernels only read, so that threads can share it.

    Args:
        pieces, owners: the pieces, and for each one its index in `solids`.
        pairs: [pair, side]: pieces.
    """

    def __init__(
        self,
        joints: Joints,
        solids: list[Solid],
        pieces: list[Piece],
        owners: Indices,
        pairs: Indices,
    ) -> None:
        self._joints, self._pairs = joints, pairs
        self._mounts = np.array([piece.row for piece in pieces])
        placements = np.array([solid.frame for solid in solids])[owners]
        poses = self._mounts[:, :12].reshape(-1, 4, 3) @ placements[:, :3]
        poses[:, 3] += placements[:, 3]
        self._mounts[:, :12] = poses.reshape(-1, 12)
        kinds, vertices, links = [], 0, 0
        for piece, owner in zip(pieces, owners.tolist(), strict=True):
            kinds.append((piece.kind, solids[owner].body, vertices, links))
            vertices, links = vertices + len(piece.vertices), links + len(piece.graph)
        self._kinds = np.array(kinds, np.int64)
        self._vertices = np.ascontiguousarray(np.concatenate([one.vertices for one in pieces]))
        self._graph = np.concatenate([piece.graph for piece in pieces])
        self._moving = self._kinds[:, BODY].nonzero()[0].copy()
        self._boxes = np.zeros((len(joints.rows), self._mounts.shape[1]))
        enclose(self._mounts, self._kinds, self._boxes)
        self._bundles = _bundled(pairs, self._kinds[:, BODY])

    def bench(self) -> Bench:
        """These pieces with new room to work in."""
        (rows, topology, planned), count = self._joints, len(self._pairs)
        frames, seeds = np.zeros((len(rows), 12)), np.empty((_SEEDS, SEED_COLUMNS))
        frames[0, :9:4], seeds[:, 0] = 1.0, 0.0
        hulls = self._kinds, self._vertices, self._graph
        lanes = np.empty((1, planned, LANES)), np.empty((1, len(rows), 12, LANES))
        return Bench(
            Chain(rows, topology, self._mounts, self._boxes, frames, self._moving),
            Shapes(self._mounts.copy(), *hulls, np.zeros((5, 6)), np.zeros((count, 3)), seeds),
            Batch(*lanes, np.empty((count, 2), np.int64)),
            self._pairs,
            self._bundles,
        )


def _bundled(pairs: Indices, bodies: Indices) -> Bundles:
    """`bodies` has that of each piece."""
    sides = np.where(bodies > 0, len(bodies) + bodies, np.arange(len(bodies)))[pairs]
    sides.sort(axis=1)
    sides = sides[:, ::-1]  # the fixed piece, if there is one, comes second
    keys = sides[:, 0] << 32 | sides[:, 1]
    members = keys.argsort(kind="stable")
    starts = _runs(keys[members])
    sides = sides[members[starts[:-1]]]
    groups = _runs(sides[:, 0] << 32 | np.maximum(sides[:, 1], len(bodies)))
    return Bundles(np.ascontiguousarray(sides), starts, members, groups)


def _runs(keys: Indices) -> Indices:
    """Where each run of equal keys begins, and then their number."""
    begins = np.empty(len(keys) + 1, bool)
    begins[0] = begins[-1] = True
    np.not_equal(keys[1:], keys[:-1], out=begins[1:-1])
    return begins.nonzero()[0].copy()

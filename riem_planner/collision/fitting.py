"""How finely meshes are cut into convex pieces: by their shape, then where pieces meet wrongly."""

from collections import Counter
from collections.abc import Iterable
from weakref import WeakKeyDictionary

import numpy as np

from riem_planner.arrays import Array
from riem_planner.budget import checkpoint
from riem_planner.collision.clouds.covers import Block
from riem_planner.collision.distances import Posture
from riem_planner.collision.pairs import checked_pairs, sample_positions
from riem_planner.collision.proxies import Contacts, Covers, Proxies
from riem_planner.collision.shapes.pieces import Patch
from riem_planner.collision.shapes.solids import Solid
from riem_planner.model.robot import Robot
from riem_planner.model.tree import Tree

LINK_FIT = 1e-2, 6
"""How far a mesh's pieces may stand out from it, in metres, and how many there may be."""
OBJECT_FIT = 3e-3, 48
LOWERED = 0.9
"""The share of its distance at an end that a pair keeps, if it is too close there."""
_ROOM = 5e-3
"""Pieces are cut until they leave this much room, or half of what their solids have."""
_ROUNDING = 1e-6
_END_ROUNDS = 60
_END_CUTS = 1000
_LINK_CUTS = 24
_LINK_ROOM = 2e-3
_OFTEN = 2
_LINKS: WeakKeyDictionary[Tree, Covers] = WeakKeyDictionary()


def fitted(solids: Iterable[Solid], fit: tuple[float, int]) -> Covers:
    """For each solid that is a mesh, the patches that cover it. `fit` is as `LINK_FIT`."""
    return {solid: solid.mesh.patches(*fit) for solid in solids if solid.mesh}


def link_covers(robot: Robot) -> Covers:
    """The links' patches, finer where they would often keep a wrist from folding."""
    if robot.tree not in _LINKS:
        _LINKS.setdefault(robot.tree, _fit_links(robot))
    return _LINKS[robot.tree]


def _fit_links(robot: Robot) -> Covers:
    own, positions = checked_pairs(robot), sample_positions(robot)
    if not (covers := fitted(own.solids, LINK_FIT)):
        return covers
    proxies = Proxies(robot.tree, own.solids, covers, own.indices)
    blame = _Blame(robot, positions, np.zeros(len(own.indices)), _LINK_ROOM)
    for _ in range(_LINK_CUTS):
        worst = blame.coarse(proxies, proxies.contacts(positions, _LINK_ROOM)).most_common(1)
        if not worst or worst[0][1] < _OFTEN:
            break
        proxies = proxies.cut({worst[0][0]})
    return proxies.covers


def reach_at_ends(wanted: Array) -> float:
    """The distance within which pieces matter at an end, from what each pair is to keep."""
    return float(wanted.max(initial=0.0)) + _ROOM


def fit_ends(
    robot: Robot, proxies: Proxies, ends: Array, wanted: Array, near: Contacts
) -> tuple[Proxies, Contacts]:
    """Cut the pieces that are much closer at an end than their true shapes are.

    `wanted` is the distance that each pair of solids is to keep, and `near` the contacts within
    `reach_at_ends`. Returns the finer proxies, and those contacts of theirs.
    """
    blame, reach = _Blame(robot, ends, wanted, 0.0), reach_at_ends(wanted)
    most = len(proxies.patches) + _END_CUTS
    for _ in range(_END_ROUNDS):
        if len(proxies.patches) > most or not (coarse := blame.coarse(proxies, near)):
            break
        proxies = proxies.cut(set(coarse))
        near = proxies.contacts(ends, reach)
    return proxies, near


class _Blame:
    """Finds the pieces that are much closer at some positions than their true shapes are.

    Pairs whose true shapes are within `least` metres are passed over: no cut would part them.
    """

    def __init__(self, robot: Robot, positions: Array, wanted: Array, least: float) -> None:
        self._robot, self._positions, self._wanted, self._least = robot, positions, wanted, least
        self._true: dict[tuple[int, int], float] = {}

    def coarse(self, proxies: Proxies, near: Contacts) -> Counter[int]:
        """For each piece, in how many of these contacts it is the one that is too coarse."""
        blamed, robot = Counter[int](), self._robot
        for row, pair, gap in zip(near.sample, near.pair, near.distance, strict=True):
            index = proxies.parents[pair]
            wanted, solids = self._wanted[index], proxies.solids(index)
            if gap >= wanted + _ROOM or not any(one.mesh or one.voxels for one in solids):
                continue
            if (row, index) not in self._true:
                checkpoint()
                posture = Posture(robot.tree, robot.coupling @ self._positions[row] + robot.offset)
                self._true[row, index] = (
                    0.0 if posture.nested(*solids) else posture.distance(*solids)
                )
            true = self._true[row, index]
            enough = (wanted + true) / 2 if true > wanted else LOWERED * true
            if true > self._least and gap < enough - _ROUNDING:
                pieces = zip(solids, proxies.pairs[pair].tolist(), strict=True)
                loose = [(_looseness(solid, proxies.patches[at]), at) for solid, at in pieces]
                if max(loose)[0] > 0:
                    blamed[max(loose)[1]] += 1
        return blamed


def _looseness(solid: Solid, patch: Patch | Block | None) -> float:
    """How far a piece may stand out from its solid, in metres; 0 for one that is exact."""
    if isinstance(patch, Block):
        return patch.looseness
    if solid.mesh is None or patch is None or len(patch.triangles) == 1:
        return 0.0
    return solid.mesh.looseness(patch)

"""The part of a world that does not depend on its ends: its solids, their pairs and pieces."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from riem_planner.arrays import Array, Mask
from riem_planner.collision.clouds.covers import cloud_covers, cover_warnings
from riem_planner.collision.distances import CONTACT, Posture
from riem_planner.collision.fitting import OBJECT_FIT, fitted, link_covers
from riem_planner.collision.out_of_reach import OutOfReach, out_of_reach
from riem_planner.collision.padding import pair_clearances
from riem_planner.collision.pairing import Pairing, pair_up
from riem_planner.collision.pairs import checked_pairs, sample_positions
from riem_planner.collision.proxies import Indices, Proxies
from riem_planner.collision.recent import remembered
from riem_planner.collision.scene import Scene
from riem_planner.model.limits import Limits
from riem_planner.model.robot import Robot


@dataclass(frozen=True, eq=False)
class Arrangement:
    """A robot in a scene. Worlds share it, so each of them works in a `twin` of its proxies.

    Attributes:
        distant: the obstacles that nothing can come near. They are in no pair.
        own: [pair of solids]: whether both are links or carried objects.
        asked, wanted: [pair of solids]: its clearance; and the distance that it is to keep, unless
            an end has less.
        turns: [coordinate of the model]: whether it is an angle.
        warnings: what is not checked.
        cloud_warnings: where the pieces of clouds are loose.
    """

    distant: OutOfReach
    pairing: Pairing
    proxies: Proxies
    own: Mask
    asked: Array
    wanted: Array
    turns: Mask
    warnings: tuple[str, ...]
    cloud_warnings: tuple[str, ...]

    @cached_property
    def hollow(self) -> Indices:
        """The pairs of solids of which one may be inside the other, though no pieces meet.

        Pieces cover a surface, so this takes a mesh or a cloud of several.
        """
        counts = np.bincount(self.proxies.owners, minlength=len(self.pairing.solids))
        return np.flatnonzero((counts[self.pairing.pairs] > 1).any(axis=1))

    @cached_property
    def hulls(self) -> Proxies:
        """The `hollow` pairs with one piece to a solid: a mesh's hull, or the box round a cloud."""
        whole = {solid: [solid.mesh.whole] for solid in self.pairing.solids if solid.mesh}
        return self.proxies.rearranged(whole, self.pairing.pairs[self.hollow])


def arrange(
    robot: Robot, limits: Limits, scene: Scene, ends: Array, decisive: Array
) -> Arrangement:
    """Pair and cover a robot and a scene. For a robot on its own, that is done once.

    Args:
        ends: [row, joint]: positions that have to be allowed for, even outside `limits`.
        decisive: the positions that decide how deep a carried object may be in its support.
    """
    if scene.solids:
        return _arranged(robot, limits, scene, ends, decisive)
    return remembered(robot.tree, scene, lambda: _arranged(robot, limits, scene, ends, decisive))


def depends_on(ends: Array, limits: Limits, scene: Scene) -> bool:
    """Whether the arrangement for these ends may differ from that for others within the limits."""
    return bool(scene.allowed or ((ends < limits.lower) | (ends > limits.upper)).any())


def _arranged(
    robot: Robot, limits: Limits, scene: Scene, ends: Array, decisive: Array
) -> Arrangement:
    links, joints = checked_pairs(robot), robot.description.joints
    postures = []
    if scene.allowed:
        postures = [Posture(robot.tree, robot.coupling @ q + robot.offset) for q in decisive]
    distant = out_of_reach(robot, limits, ends, links.solids, scene)
    far = set(distant.solids)
    within_reach = tuple(solid for solid in scene.solids if solid not in far)
    pairing = pair_up(robot, replace(scene, solids=within_reach), postures)
    objects = pairing.solids[len(links.solids) :]
    clouds = cloud_covers(objects, distant.reach)
    covers = link_covers(robot) | fitted(objects, OBJECT_FIT) | clouds
    proxies = Proxies(robot.tree, pairing.solids, covers, pairing.pairs)
    of_the_arm = np.ones(len(pairing.solids), bool)
    of_the_arm[len(links.solids) :] = [solid.body > 0 for solid in objects]
    own, asked = of_the_arm[pairing.pairs].all(axis=1), pair_clearances(robot, scene, pairing)
    wanted = asked.copy()
    if scene.clearance and (among := own & (pairing.skins == 0)).any():
        pairs = pairing.pairs[among]
        solids = [pairing.solids[index] for index in np.unique(pairs)]
        key = "own clearances", scene.clearance, pairs.tobytes(), *solids
        room = remembered(
            robot.tree, key, lambda: _own_clearances(robot, proxies.among(among), scene.clearance)
        )
        wanted[among] = np.minimum(wanted[among], room)
    return Arrangement(
        distant,
        pairing,
        proxies,
        np.asarray(own),
        asked,
        wanted=np.where(pairing.skins > 0, pairing.skins, wanted + CONTACT),
        turns=np.array([joints[name].angular for name in robot.tree.selection.moving]),
        warnings=(*links.warnings, *pairing.warnings),
        cloud_warnings=tuple(cover_warnings(clouds)),
    )


def _own_clearances(robot: Robot, own: Proxies, clearance: float) -> Array:
    """For these pairs of the arm's own solids: the clearance, or half their median distance.

    Links that are built close together cannot keep the whole clearance.
    """
    positions = sample_positions(robot)
    found = own.contacts(positions, 2 * clearance)
    close, rows = np.unique(own.parents[found.pair], return_inverse=True)
    gaps = np.full((len(close), len(positions)), 2 * clearance)
    np.minimum.at(gaps, (rows, found.sample), found.distance)
    clearances = np.full(own.parents[-1] + 1, clearance)
    clearances[close] = np.median(gaps, axis=1).clip(0) / 2
    return clearances

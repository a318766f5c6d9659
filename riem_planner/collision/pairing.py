"""Which solids of a robot and a scene have to be kept apart."""

from dataclasses import dataclass, field

import numpy as np

from riem_planner.arrays import Array
from riem_planner.budget import checkpoint
from riem_planner.collision.distances import Posture, joints_between, reach
from riem_planner.collision.pairs import checked_pairs
from riem_planner.collision.proxies import Indices
from riem_planner.collision.recent import remembered
from riem_planner.collision.scene import Scene
from riem_planner.collision.shapes.solids import Solid
from riem_planner.collision.supports import GRAZE, stand_ins
from riem_planner.errors import PlannerError
from riem_planner.model.robot import Robot

DEEPEST = 0.1
"""Metres. An end at which a carried object is deeper in something fixed is in collision."""
DEEPEST_GRIP = 8e-3
"""Deeper in a link of its own hand, it is taken to be held by fingers modelled as shut."""
_SLIDING = 5e-3
"""An overlap at an end of up to this may last the whole motion; a deeper one only near that end."""
_NEAR = 0.05
Names = tuple[str, str]


@dataclass
class Pairing:
    """Solids, and the pairs of them to keep apart.

    Attributes:
        solids: the robot's, then the scene's, then the stand-ins of `supports`.
        pairs: [pair, side]: into `solids`. The first is the carried object, if there is one.
        levers: [pair, coordinate]: see `distances.reach`.
        skins: [pair]: the distance that two stand-ins have to keep; 0 for true shapes.
        supported: each carried solid and one that it may touch, as they truly are.
        sunk: for those that overlap at an end, how deep they may overlap during the motion.
        skipped: the links and objects that can move against each other, but are not kept apart.
    """

    solids: list[Solid]
    pairs: Indices
    levers: Array
    skins: Array
    supported: list[tuple[Solid, Solid]] = field(default_factory=list)
    sunk: dict[Names, float] = field(default_factory=dict)
    skipped: set[Names] = field(default_factory=set)

    def solids_of(self, pair: int) -> tuple[Solid, Solid]:
        """The two solids of a pair."""
        first, second = self.pairs[pair]
        return self.solids[first], self.solids[second]

    @property
    def warnings(self) -> list[str]:
        """What the allowed contacts leave unchecked."""
        warnings = [
            f"{carried!r} and {support!r} overlap at an end of the motion, so they may overlap by "
            f"up to {1e3 * depth:.1f} mm during it. Place the object on the surface."
            for (carried, support), depth in sorted(self.sunk.items())
        ]
        if self.skipped:
            listed = listing([" and ".join(names) for names in sorted(self.skipped)])
            warnings.append(
                f"nothing keeps these allowed contacts from passing through each other: {listed}."
            )
        return warnings


def listing(entries: list[str]) -> str:
    """The first entries of a list, and how many follow."""
    listed, rest = entries[:12], entries[12:]
    return ", ".join(listed) + (f" and {len(rest)} more" if rest else "")


def pair_up(robot: Robot, scene: Scene, ends: list[Posture]) -> Pairing:
    """Pair all that can move against each other.

    A link is not paired with what it is allowed to touch. A carried object is, through stand-ins.
    """
    every = _all_pairs(robot, scene)
    if not scene.allowed:
        return every
    solids, links = every.solids, len(checked_pairs(robot).solids)
    kept = np.ones(len(every.pairs), bool)
    added: list[tuple[Solid, Solid, Array, float]] = []
    for index, (first, second) in enumerate(every.pairs.tolist()):
        carried, support = solids[first], solids[second]
        names = carried.link, support.link
        if frozenset(names) not in scene.allowed:
            continue
        if first < links and frozenset(names) not in scene.grips:
            kept[index] = False
            if second >= links:  # two links that may touch are as an SRDF's disabled pair
                every.skipped.add(names)
            continue
        checkpoint()
        gripping = second < links and _in_one_hand(robot, carried, support)
        found = stand_ins(carried, support, ends, DEEPEST_GRIP if gripping else DEEPEST)
        if found is None:
            if gripping:
                kept[index] = False
                every.skipped.add(names)
            continue  # the true pair stays, and its collision at an end is refused
        kept[index] = False
        every.supported.append((carried, support))
        if found.depth > GRAZE:
            every.sunk[names] = max(found.depth, every.sunk.get(names, 0.0))
        parts = [found.carried]
        if any(end.hull_distance(carried, support) < _NEAR for end in ends):
            parts += found.carried.corners  # the distance of two flat faces shows no tilt
        levers = _reach(robot, found.carried, support.body)
        # So much apart, the true shapes do not overlap. Near the ends a zone lowers it.
        distance = found.distance + (found.depth if found.depth > _SLIDING else 0.0)
        added += [(part, found.support, levers, distance) for part in parts]
    numbers = {solid: number for number, solid in enumerate(solids)}
    pairs = [[numbers.setdefault(solid, len(numbers)) for solid in row[:2]] for row in added]
    every.solids = list(numbers)
    every.pairs = np.vstack([every.pairs[kept], *pairs])
    every.levers = np.vstack([every.levers[kept], *(row[2] for row in added)])
    every.skins = np.concatenate([every.skins[kept], [row[3] for row in added]])
    return every


def _reach(robot: Robot, carried: Solid, body: int) -> Array:
    key = "reach", carried, body
    return remembered(robot.tree, key, lambda: reach(robot.tree, carried, body))


def _in_one_hand(robot: Robot, carried: Solid, link: Solid) -> bool:
    """Whether the link moves, and hangs from the object's holder or from the body before that."""
    rising, _ = joints_between(robot.tree, carried.body, link.body)
    return not rising or (len(rising) == 1 and robot.model.parents[carried.body] > 0)


def _all_pairs(robot: Robot, scene: Scene) -> Pairing:
    own = checked_pairs(robot)
    solids, links = [*own.solids, *scene.solids], len(own.solids)
    bodies = np.array([solid.body for solid in solids], np.int64)
    if scene.solids and not bodies.any():
        raise PlannerError(
            "no moving link of the robot has collision geometry, so it cannot be kept off the "
            "obstacles. Add <collision> elements to the URDF, or give ignore: [collisions]."
        )
    earlier = np.arange(len(solids))[:, None] < np.arange(links, len(solids))
    added = np.argwhere(earlier & (bodies[:, None] != bodies[links:])) + np.array([0, links])
    added = np.where(bodies[added[:, 1:]] > 0, added[:, ::-1], added)
    levers = np.zeros((len(added), robot.model.nv))
    linked = added[:, 0] < links
    levers[linked] = own.reaches[added[linked, 0]]
    if not linked.all():
        keys = added[~linked, 0] * robot.model.njoints + bodies[added[~linked, 1]]
        kinds, kind = np.unique(keys, return_inverse=True)
        carried = zip(*np.divmod(kinds, robot.model.njoints), strict=True)
        reaches = []
        for index, body in carried:
            checkpoint()
            reaches.append(_reach(robot, solids[index], int(body)))
        levers[~linked] = np.array(reaches)[kind]
    pairs = np.vstack([own.indices, added])
    return Pairing(solids, pairs, np.vstack([own.levers, levers]), np.zeros(len(pairs)))

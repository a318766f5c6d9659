"""Which pairs of a robot's solids have to be kept apart."""

import itertools
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from riem_planner.arrays import Array
from riem_planner.budget import checkpoint
from riem_planner.collision.distances import CONTACT, Posture, joints_between, reach
from riem_planner.collision.shapes.solids import Solid, load_solids, size_warnings
from riem_planner.errors import PlannerError
from riem_planner.model.robot import Robot
from riem_planner.model.tree import Tree

_SAMPLES = 100
_ALWAYS_WITHIN = 1e-3
_TOKEN_MASS = 0.01
_LONGEST_STROKE = 0.5
"""Metres, of both jaws together. Longer slides are axes of the machine."""
_Pairs = NDArray[np.int64]
"""[pair, side]: into a list of solids."""
_LOADED: WeakKeyDictionary[Tree, "CheckedPairs"] = WeakKeyDictionary()


@dataclass(frozen=True)
class CheckedPairs:
    """A robot's solids, the pairs of them to keep apart, and how fast joints can move those."""

    solids: list[Solid]
    indices: NDArray[np.int64]
    """[pair, side]: into `solids`."""
    levers: Array
    """[pair, coordinate]: a bound on |∂ distance / ∂ coordinate|. See `distances.reach`."""
    reaches: Array
    """[solid, coordinate]: the same against anything fixed."""
    warnings: tuple[str, ...]

    @property
    def pairs(self) -> list[tuple[Solid, Solid]]:
        """The two solids of each pair."""
        return [(self.solids[first], self.solids[second]) for first, second in self.indices]


def checked_pairs(robot: Robot) -> CheckedPairs:
    """Load the robot's collision geometry, once for it and its copies with other payloads."""
    if robot.tree not in _LOADED:
        try:
            # Two threads may both get here. A lock would hold one of them beyond its budget.
            _LOADED.setdefault(robot.tree, _find_pairs(robot))
        except PlannerError as error:
            raise PlannerError(
                f"{robot.description.source}: collisions cannot be checked: {error} "
                "`ignore: [collisions]` skips the check."
            ) from None
    return _LOADED[robot.tree]


def _find_pairs(robot: Robot) -> CheckedPairs:
    """Load the geometry, and pair the solids that can move against each other."""
    solids = load_solids(robot.tree)
    by_links = _pairs_by_links(solids)
    warnings = _uncovered(robot, solids) + size_warnings(solids)
    skipped = robot.semantics.skipped_pairs
    if skipped is None:
        reasons = _meant_to_touch(robot, solids, by_links)
        skipped = frozenset(itertools.chain(*reasons.values()))
        warnings += [
            f"no SRDF says which links may touch, so these are not checked, as they {reason}: "
            + ", ".join(" and ".join(sorted(links)) for links in listed)
            + "."
            for reason, listed in reasons.items()
        ]
    kept = [pairs for links, pairs in by_links.items() if links not in skipped]
    indices = np.vstack([np.zeros((0, 2), np.int64), *kept])
    bodies = np.array([solid.body for solid in solids], np.int64)
    reaches = np.zeros((len(solids), robot.model.njoints, robot.model.nv))
    for index, solid in enumerate(solids):
        checkpoint()
        for body in {0, *bodies.tolist()}:
            reaches[index, body] = reach(robot.tree, solid, body)
    # A joint moves either solid, as seen from the other, so the smaller reach counts.
    first, second = indices.T
    levers = np.minimum(reaches[first, bodies[second]], reaches[second, bodies[first]])
    return CheckedPairs(solids, indices, levers, reaches[:, 0].copy(), tuple(warnings))


def _pairs_by_links(solids: list[Solid]) -> dict[frozenset[str], _Pairs]:
    """For any two links that can move against each other, all pairs of their solids."""
    of_link = defaultdict(list)
    for index, solid in enumerate(solids):
        of_link[solid.link].append(index)
    by_links = {}
    for (link, ours), (other, theirs) in itertools.combinations(of_link.items(), 2):
        if solids[ours[0]].body != solids[theirs[0]].body:
            by_links[frozenset((link, other))] = np.array([*itertools.product(ours, theirs)])
    return by_links


def _uncovered(robot: Robot, solids: list[Solid]) -> list[str]:
    if not solids:
        return ["the robot has no collision geometry, so self-collision is unchecked."]
    description, covered = robot.description, {solid.body for solid in solids}
    bare = {
        description.joints[name].child
        for body, name in enumerate(robot.tree.selection.moving, 1)
        if body not in covered
    }
    for link in description.links.values():
        # A mere frame has nothing to show, and at most a token mass.
        heavy = link.mass > _TOKEN_MASS and robot.tree.body_of(link.name) > 0
        if (link.visible or heavy) and not link.shapes:
            bare.add(link.name)
    if not bare:
        return []
    names = ", ".join(name for name in description.links if name in bare)
    return [
        f"with no collision geometry, these links are unchecked: {names}. They may pass through "
        "anything. Give each a <collision>, unless another link's covers it."
    ]


def _meant_to_touch(
    robot: Robot, solids: list[Solid], by_links: dict[frozenset[str], _Pairs]
) -> dict[str, list[frozenset[str]]]:
    """Find the pairs of links to skip when there is no SRDF, grouped by the reason."""
    adjacent, postures = _adjacent(robot), _sample_postures(robot)
    radii = np.array([solid.ball[1] for solid in solids])

    @cache
    def centres(posture: Posture) -> Array:
        return np.array([posture.bodies[solid.body].act(solid.ball[0]) for solid in solids])

    def within(distance: float, pairs: _Pairs, posture: Posture) -> bool:
        """Whether any pair is that close. Only those whose bounding balls are get measured."""
        first, second = centres(posture)[pairs.T]
        bounds = np.linalg.norm(first - second, axis=1) - radii[pairs].sum(axis=1)
        for one, other in pairs[np.argsort(bounds)[: np.count_nonzero(bounds <= distance)]]:
            checkpoint()
            if posture.gap(solids[one], solids[other], distance) <= distance:
                return True
        return False

    def close_on_each_other(pairs: _Pairs) -> bool:
        first, second = (solids[index] for index in pairs[0])
        if _are_jaws(robot, first, second):
            return any(within(CONTACT, pairs, posture) for posture in postures[:2])
        return any(
            within(CONTACT, pairs, shut) and not any(within(CONTACT, pairs, one) for one in opened)
            for shut, *opened in _strokes(robot, first, second)
        )

    reasons = defaultdict(list)
    for links, pairs in by_links.items():
        if links in adjacent:
            reasons["are adjacent"].append(links)
        elif all(within(_ALWAYS_WITHIN, pairs, posture) for posture in postures):
            reasons["always touch"].append(links)
        elif close_on_each_other(pairs):
            reasons["are jaws that close on each other"].append(links)
    return reasons


def _adjacent(robot: Robot) -> set[frozenset[str]]:
    """The pairs of neighbouring links.

    A link's neighbour is the nearest link above it that has geometry, if at most one joint away.
    """
    description = robot.description
    carrier = {joint.child: joint for joint in description.joints.values()}
    adjacent = set()
    for link in description.links:
        above, joints = link, 0
        while above in carrier and (above == link or not description.links[above].shapes):
            joints += carrier[above].kind != "fixed"
            above = carrier[above].parent
        if joints <= 1:
            adjacent.add(frozenset((link, above)))
    return adjacent


def _are_jaws(robot: Robot, first: Solid, second: Solid) -> bool:
    """Whether the solids are on two branches that one planned joint drives."""
    rising, falling = joints_between(robot.tree, first.body, second.body)
    drivers = robot.coupling[[joint - 1 for joint in (*rising, *falling)]].any(axis=0)
    return bool(rising and falling and drivers.sum() == 1)


def _strokes(robot: Robot, first: Solid, second: Solid) -> list[list[Posture]]:
    """For jaws that each have a slide of their own, along one line: their stroke from either end.

    Jaws that touch at one end, and nowhere from 1 mm on, cannot be driven into each other.
    """
    rising, falling = joints_between(robot.tree, first.body, second.body)
    if len(rising) != 1 or len(falling) != 1:
        return []
    names = [robot.model.names[int(body)] for body in (*rising, *falling)]
    joints = [robot.description.joints[name] for name in names]
    if any(joint.angular or joint.mimic for joint in joints):
        return []
    axes = [
        robot.model.jointPlacements[int(body)].rotation @ joint.axis
        for body, joint in zip((*rising, *falling), joints, strict=True)
    ]
    slides = [robot.joint_names.index(name) for name in names]
    ends = np.array([robot.limits.lower[slides], robot.limits.upper[slides]])
    length = np.ptp(ends, axis=0).sum()
    if not _ALWAYS_WITHIN < length <= _LONGEST_STROKE or abs(axes[0] @ axes[1]) < 1 - 1e-6:
        return []
    if axes[0] @ axes[1] > 0:
        ends[:, 1] = ends[::-1, 1].copy()
    shares = np.r_[np.arange(0, 1, _ALWAYS_WITHIN / length), 1]
    q = np.zeros((2, len(shares), len(robot.joint_names)))
    q[..., slides] = ends[:, None] + shares[:, None] * (ends[::-1] - ends)[:, None]
    return [[Posture(robot.tree, robot.coupling @ at + robot.offset) for at in way] for way in q]


def _sample_postures(robot: Robot) -> list[Posture]:
    return [Posture(robot.tree, robot.coupling @ q + robot.offset) for q in sample_positions(robot)]


def sample_positions(robot: Robot) -> Array:
    """The lowest and the highest position of all joints, then seeded random ones."""
    lower, upper = robot.limits.lower, robot.limits.upper
    ranged = np.isfinite(upper - lower) & (lower < upper)
    span = np.where(robot.angular, np.pi, 1.0)
    lower, upper = np.where(ranged, lower, -span), np.where(ranged, upper, span)
    drawn = np.random.default_rng(0).uniform(lower, upper, (_SAMPLES, len(span)))
    return np.vstack([lower, upper, drawn])

"""Which pairs of a robot's solids have to be kept apart."""

import itertools
import threading
from collections import defaultdict
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from riem_planner.arrays import Array
from riem_planner.collision.distances import CONTACT, Posture, joints_between, levers, reach
from riem_planner.collision.shapes.solids import Solid, load_solids, size_warnings
from riem_planner.errors import PlannerError
from riem_planner.model.robot import Robot
from riem_planner.model.tree import Tree

MAX_SOLIDS = 500
_SAMPLES = 100
_ALWAYS_WITHIN = 1e-3
_TOKEN_MASS = 0.01
_Pairs = list[tuple[Solid, Solid]]
_LOADED: WeakKeyDictionary[Tree, "CheckedPairs"] = WeakKeyDictionary()
_LOADING = threading.Lock()


@dataclass(frozen=True)
class CheckedPairs:
    """The pairs, with what is needed to bound their distances."""

    solids: list[Solid]
    pairs: _Pairs
    indices: NDArray[np.int64]
    """[pair, side]: into `solids`."""
    levers: Array
    """[pair, coordinate]: see `distances.levers`."""
    reaches: Array
    """[solid, coordinate]: the same against anything fixed."""
    warnings: tuple[str, ...]


def checked_pairs(robot: Robot) -> CheckedPairs:
    """Load the robot's collision geometry, once for it and its copies with other payloads."""
    with _LOADING:
        if robot.tree not in _LOADED:
            try:
                _LOADED[robot.tree] = _find_pairs(robot)
            except PlannerError as error:
                raise PlannerError(
                    f"{robot.description.source}: collisions cannot be checked: {error} "
                    "`ignore: [collisions]` skips the check."
                ) from None
        return _LOADED[robot.tree]


def _find_pairs(robot: Robot) -> CheckedPairs:
    """Load the geometry, and pair the solids that can move against each other."""
    if sum(len(link.shapes) for link in robot.description.links.values()) > MAX_SOLIDS:
        raise PlannerError(f"there are more than {MAX_SOLIDS} collision shapes.")
    solids = load_solids(robot.tree)
    by_links: dict[frozenset[str], _Pairs] = defaultdict(list)
    for first, second in itertools.combinations(solids, 2):
        if first.body != second.body:
            by_links[frozenset((first.link, second.link))].append((first, second))
    warnings = _uncovered(robot, solids) + size_warnings(solids)
    skipped = robot.semantics.skipped_pairs
    if skipped is None:
        reasons = _meant_to_touch(robot, by_links)
        skipped = frozenset(itertools.chain(*reasons.values()))
        warnings += [
            f"no SRDF says which links may touch, so these are not checked, as they {reason}: "
            + ", ".join(" and ".join(sorted(links)) for links in listed)
            + "."
            for reason, listed in reasons.items()
        ]
    pairs = [pair for links, some in by_links.items() if links not in skipped for pair in some]
    indices = [[solids.index(solid) for solid in pair] for pair in pairs]
    size = robot.model.nv
    return CheckedPairs(
        solids=solids,
        pairs=pairs,
        indices=np.array(indices, np.int64).reshape(-1, 2),
        levers=np.array([levers(robot.tree, *pair) for pair in pairs]).reshape(-1, size),
        reaches=np.array([reach(robot.tree, solid, 0) for solid in solids]).reshape(-1, size),
        warnings=tuple(warnings),
    )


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
    robot: Robot, by_links: dict[frozenset[str], _Pairs]
) -> dict[str, list[frozenset[str]]]:
    """Pairs of links to skip, by reason."""
    adjacent, postures = _adjacent(robot), _sample_postures(robot)
    reasons = defaultdict(list)
    for links, pairs in by_links.items():
        if links in adjacent:
            reasons["are adjacent"].append(links)
        elif all(_within(_ALWAYS_WITHIN, pairs, posture) for posture in postures):
            reasons["always touch"].append(links)
        elif _are_jaws(robot, *pairs[0]) and any(_within(CONTACT, pairs, p) for p in postures[:2]):
            reasons["are jaws that close on each other"].append(links)
    return reasons


def _within(distance: float, pairs: _Pairs, posture: Posture) -> bool:
    return any(posture.gap(*pair, distance) <= distance for pair in pairs)


def _adjacent(robot: Robot) -> set[frozenset[str]]:
    """Each link and the nearest one above it that has geometry, if at most one joint away."""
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

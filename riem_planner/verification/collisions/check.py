"""Checking a whole motion for collisions, and measuring its clearance."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from riem_planner.arrays import Array
from riem_planner.collision.distances import CONTACT
from riem_planner.collision.travel import Curve
from riem_planner.collision.world import World
from riem_planner.errors import PlannerError, Status
from riem_planner.verification.collisions.closest import least_distance
from riem_planner.verification.collisions.closest_cubes import least_cube_distance
from riem_planner.verification.collisions.distant import nearest_distant, require_out_of_reach
from riem_planner.verification.collisions.proof import Encounter, Proof

_STEP, _MOST_STEPS = 0.04, 4096
"""Metres between the samples that look for the closest approach, and their greatest number."""
_FAR_SAMPLES = 129


class Separation(NamedTuple):
    """What is known of a motion in which every pair keeps its distance."""

    clearance: float | None
    """The least distance found between checked bodies, in metres; None if there is no pair."""
    warnings: tuple[str, ...]
    """What was not checked."""


class TooClose(PlannerError):
    """A motion on which a pair does not keep its required distance.

    Attributes:
        time, names: when that first happens, and to which links or objects.
    """

    def __init__(self, world: World, breach: Encounter) -> None:
        first, second = world.pairing.solids_of(breach.pair)
        self.time, self.names = breach.time, (first.link, second.link)
        what, cure = "collide", world.cure(self.names)
        if world.pairing.skins[breach.pair]:
            cure = "They may touch, but not go into each other."
        elif breach.required > 2 * CONTACT:
            what = f"come within {1e3 * breach.required:.3g} mm"
        super().__init__(
            f"{first.link!r} and {second.link!r} {what} at t = {self.time:.3f} s. Choose another "
            f"goal, or lead round by 'via' points. {cure}",
            Status.COLLISION,
        )

    def __reduce__(self) -> tuple[type[PlannerError], tuple[str, Status]]:
        return PlannerError, (str(self), self.status)


def check_motion(
    world: World,
    curve: Curve,
    duration: float,
    watch: Callable[[], None] = lambda: None,
    began: float = 0.0,
) -> Separation:
    """Prove that every pair keeps its distance along a continuous curve of the planned joints.

    The curve runs from 0. If it is a part of a motion, `began` is the time to add in messages.

    Raises:
        TooClose: if one does not.
    """
    require_out_of_reach(world, curve, duration)
    if not world.pair_count:
        return _separation(world, curve, np.array([0.0, duration]), None)
    if not abs((start := curve(np.zeros(1))[0]) - world.ends[0]).max() <= 1e-9:
        world.require_free(start, "the start")
    proof = Proof(world, curve, duration, watch)
    if (pair := proof.nested_at_start()) is not None:
        raise TooClose(world, Encounter(began, pair, 0.0))
    if breach := proof.first_breach():
        raise TooClose(world, breach._replace(time=began + breach.time))
    grid = proof.even_times(_STEP, _MOST_STEPS)
    return _separation(world, curve, grid, least_distance(world, curve, grid))


def _separation(world: World, curve: Curve, grid: Array, least: float | None) -> Separation:
    """The result, from the least distance within the pairs. Obstacles out of reach count too."""
    if least is not None:
        least = least_cube_distance(world, curve, grid, least)
    if world.distant.solids:
        grid = np.union1d(grid, np.linspace(0, grid[-1], _FAR_SAMPLES))
        least = nearest_distant(world, curve(grid), np.inf if least is None else least)
    return Separation(least, world.warnings)


def clearances(world: World, positions: Array, counted: NDArray[np.bool_]) -> Array:
    """The least true distance at each row of positions, in metres, as a plan's page plots it.

    `counted` is a mask of the pairs of pieces to look at. It has to hold at least one.
    """
    least, obstacles = np.full(len(positions), np.inf), (counted & ~world.internal).any()
    for row, q in enumerate(positions):
        posture, done, reach = world.posture(q), set[int](), 0.025
        while least[row] > reach:
            reach *= 2
            near = world.contacts(q, reach)
            for index in np.argsort(near.distance):
                pair = near.pair[index]
                if near.distance[index] >= least[row]:
                    break
                if counted[pair] and world.proxies.parents[pair] not in done:
                    done.add(world.proxies.parents[pair])
                    least[row] = min(least[row], posture.distance(*world.solids(pair)))
        if obstacles:
            least[row] = nearest_distant(world, q[None], least[row])
    return least

"""The seed `random_swing`."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from riem_planner.curves.spline import Spline
from riem_planner.planning.grids import grid
from riem_planner.planning.seeding import Seeding
from riem_planner.planning.seeds.seed import Seed
from riem_planner.solver.problem import Problem
from riem_planner.solver.weak_form import Solution

_BUMP = Polynomial.fromroots([0, 0, 0, 1, 1, 1]) * -64
_SWINGS = [_BUMP * Chebyshev.basis(k, [0, 1]).convert(kind=Polynomial) for k in range(3)]
_GRADING = 0.5
_SIZES = (1.0, 0.2)
"""Of a typical swing, in rad and in m."""
_SCALES = (0.3, 2.0)
_ROOM_SHARE = 0.25
"""A swing takes at most this share of a joint's range, or of the way that its speed allows."""


class RandomSwing(Seed):
    """The quintics plus a random smooth swing, which leads to other minima."""

    name = "random_swing"
    rescues = 3

    def applies(self, seeding: Seeding) -> bool:
        return not (seeding.too_hurried or seeding.blocked)

    def splines(self, seeding: Seeding) -> Iterator[Spline]:
        random, seed = np.random.default_rng(0), swing_base(seeding)
        while True:
            yield _swung(seeding.problem, seed, random)

    def solve(self, seeding: Seeding, spline: Spline) -> Solution:
        if seeding.best is None:  # as a rescue
            return seeding.solve(seeding.problem, spline)
        return seeding.solve_screened(spline)


def swing_base(seeding: Seeding) -> Spline:
    """The quintics, on a grid that is fine enough for a swing."""
    return seeding.quintics(grid(2 * (len(seeding.grid(coarse=False)) - 1), _GRADING))


def _swung(problem: Problem, seed: Spline, random: np.random.Generator) -> Spline:
    """The seed plus a random smooth swing, which leaves every waypoint as it is."""
    stops = seed.times[seed.waypoints]
    size = np.where(problem.robot.angular, *_SIZES) * random.uniform(*_SCALES)
    if (limits := problem.limits) is not None:
        room = np.minimum(limits.upper - limits.lower, limits.velocity * np.diff(stops).mean())
        size = np.minimum(size, _ROOM_SHARE * room)
    phase = np.clip(np.searchsorted(stops, seed.times, "right") - 1, 0, len(stops) - 2)
    duration = np.diff(stops)[phase, None]
    along, knots = (seed.times - stops[phase])[:, None] / duration, seed.knots.copy()
    for shape in _SWINGS:
        weights = (random.normal(size=(len(stops), len(size))) * size)[phase]
        for order in range(3):
            knots[..., order] += weights * shape.deriv(order)(along) / duration**order
    return replace(seed, knots=knots)

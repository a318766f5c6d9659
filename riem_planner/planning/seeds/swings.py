"""Seeds away from the quintic, which lead to other minima."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from riem_planner.arrays import Array
from riem_planner.curves.spline import Spline
from riem_planner.solver.problem import Problem

_BUMP = Polynomial.fromroots([0, 0, 0, 1, 1, 1]) * -64
_SWINGS = [_BUMP * Chebyshev.basis(k, [0, 1]).convert(kind=Polynomial) for k in range(3)]
_STEPS = 240


def swung(problem: Problem, seed: Spline, random: np.random.Generator) -> Spline:
    """The seed plus a random smooth swing, which leaves every waypoint as it is."""
    stops = seed.times[seed.waypoints]
    size = np.where(problem.robot.angular, 1.0, 0.2) * random.uniform(0.3, 2.0)
    if (limits := problem.limits) is not None:
        room = np.minimum(limits.upper - limits.lower, limits.velocity * np.diff(stops).mean())
        size = np.minimum(size, room / 4)
    phase = np.clip(np.searchsorted(stops, seed.times, "right") - 1, 0, len(stops) - 2)
    duration = np.diff(stops)[phase, None]
    along, knots = (seed.times - stops[phase])[:, None] / duration, seed.knots.copy()
    for shape in _SWINGS:
        weights = (random.normal(size=(len(stops), len(size))) * size)[phase]
        for order in range(3):
            knots[..., order] += weights * shape.deriv(order)(along) / duration**order
    return replace(seed, knots=knots)


class FreeSwings:
    """The arm let go at the start, and at the goal with time reversed.

    Where torque costs, the lowest minima are those in which gravity does nearly all the work.
    They swing in a way that no smooth random guess comes near.
    """

    def __init__(self, problem: Problem, seed: Spline) -> None:
        self._problem, self._seed = problem, seed
        self._times = np.linspace(0, seed.duration, _STEPS + 1)

    def blend(self, switch: float) -> Spline:
        """The first swing, fading into the second around a share `switch` of the duration."""
        seed, times = self._seed, self._times
        forward, backward = self._swings
        width = min(0.15, switch, 1 - switch)
        fade = np.clip((times / seed.duration - switch + width) / (2 * width), 0, 1)[:, None]
        path = forward + fade**2 * (3 - 2 * fade) * (backward - forward)
        knots = seed.knots.copy()
        for order in range(3):
            for joint, column in enumerate(path.T):
                knots[1:-1, joint, order] = np.interp(seed.times[1:-1], times, column)
            path = np.gradient(path, times, axis=0)
        return replace(seed, knots=knots)

    @cached_property
    def _swings(self) -> tuple[Array, Array]:
        first, last = self._seed.knots[[0, -1]]
        return self._let_go(first[:, 0], first[:, 1]), self._let_go(last[:, 0], -last[:, 1])[::-1]

    def _let_go(self, q: Array, v: Array) -> Array:
        """Semi-implicit Euler steps, lightly damped and stopped by the limits."""
        robot, limits = self._problem.robot.without_friction(), self._problem.limits
        step, path = self._times[1], [q]
        fastest = np.minimum(0.3 / step, np.inf if limits is None else 0.8 * limits.velocity)
        for _ in range(_STEPS):
            falling = np.linalg.solve(robot.mass_matrix(q), robot.inverse_dynamics(q, v, 0 * v))
            v = np.clip(v * (1 - 1 / _STEPS) - step * falling, -fastest, fastest)
            moved = q + step * v
            if limits is not None:
                moved = np.clip(moved, limits.lower, limits.upper)
            q, v = moved, (moved - q) / step
            path.append(q)
        return np.array(path)

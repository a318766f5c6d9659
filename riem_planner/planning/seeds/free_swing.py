"""The seed `free_swing`."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from riem_planner.arrays import Array
from riem_planner.curves.spline import Spline
from riem_planner.planning.seeding import Seeding
from riem_planner.planning.seeds.random_swing import RandomSwing, swing_base
from riem_planner.solver.problem import Problem

_SWITCHES = (0.5, 0.85, 0.15, 0.7, 0.3)
"""The shares of the duration at which one swing gives way to the other."""
_FADE = 0.15
"""Half the share of the duration that this takes."""
_STEPS = 240
_LONGEST_STEP = 0.3
"""Of a joint in one step of the fall, in rad or m."""
_SPEED_SHARE = 0.8


class FreeSwing(RandomSwing):
    """The arm let go at the start, fading into the arm let go at the goal with time reversed.

    Where torque costs, the lowest minima are those in which gravity does nearly all the work.
    They swing in a way that no smooth random guess comes near.
    """

    name = "free_swing"

    def applies(self, seeding: Seeding) -> bool:
        return seeding.swinging and len(seeding.postures) == 2 and super().applies(seeding)

    def splines(self, seeding: Seeding) -> Iterator[Spline]:
        seed = swing_base(seeding)
        times, (first, last) = np.linspace(0, seed.duration, _STEPS + 1), seed.knots[[0, -1]]
        forward = _let_go(seeding.problem, first[:, 0], first[:, 1], times[1])
        backward = _let_go(seeding.problem, last[:, 0], -last[:, 1], times[1])[::-1]
        for switch in _SWITCHES:
            width = min(_FADE, switch, 1 - switch)
            fade = np.clip((times / seed.duration - switch + width) / (2 * width), 0, 1)[:, None]
            yield _following(seed, times, forward + fade**2 * (3 - 2 * fade) * (backward - forward))


def _following(seed: Spline, times: Array, path: Array) -> Spline:
    """The seed with its inner knots on a sampled motion [time, joint]."""
    knots = seed.knots.copy()
    for order in range(3):
        for joint, column in enumerate(path.T):
            knots[1:-1, joint, order] = np.interp(seed.times[1:-1], times, column)
        path = np.gradient(path, times, axis=0)
    return replace(seed, knots=knots)


def _let_go(problem: Problem, q: Array, v: Array, step: float) -> Array:
    """[time, joint]: semi-implicit Euler steps, lightly damped and stopped by the limits."""
    robot, limits, path = problem.robot.without_friction(), problem.limits, [q]
    fastest = np.minimum(
        _LONGEST_STEP / step, np.inf if limits is None else _SPEED_SHARE * limits.velocity
    )
    for _ in range(_STEPS):
        falling = np.linalg.solve(robot.mass_matrix(q), robot.inverse_dynamics(q, v, 0 * v))
        v = np.clip(v * (1 - 1 / _STEPS) - step * falling, -fastest, fastest)
        moved = q + step * v
        if limits is not None:
            moved = np.clip(moved, limits.lower, limits.upper)
        q, v = moved, (moved - q) / step
        path.append(q)
    return np.array(path)

"""Where a recorded motion breaks the conditions of optimality."""

from typing import Any

import numpy as np
from scipy.interpolate import make_interp_spline

from riem_planner.analysis.motions.figures import Curve
from riem_planner.arrays import Array
from riem_planner.model.robot import Robot
from riem_planner.results.evaluate import running_cost

BUMPS, PHASES, NODES = 5, 3, 36
"""The test functions: how many fit side by side, how many overlap, and the nodes in each."""


def cost_rate(robot: Robot, cost: Any, q: Array, v: Array, a: Array) -> Array:
    """The running cost γ at each row, by the model."""
    torques = robot.inverse_dynamics(q, v, a) - robot.friction * np.sign(v)
    return running_cost(robot, cost, q, v, torques)


def costate_residuals(robot: Robot, cost: Any, t: Array, state: tuple[Array, ...]) -> Curve:
    """The costate equation in weak form, for each joint, at the middles of short bumps φ.

    The strong form needs a fourth derivative of measured positions. Tested against φ it is
    g = dJ(q + εφ)/dε, which needs only two. The result is |g| / √(2hJ), with h the second
    derivative: its square is the share of J that adding this one bump would save.
    """
    count = BUMPS * NODES
    edges, half = np.linspace(0, t[-1], count + 1), t[-1] / BUMPS / 2
    # The mean over each node's cell has less noise than a sample in it.
    curves = make_interp_spline(t, np.stack(state, axis=1), k=1).antiderivative()
    base = np.diff(curves(edges), axis=0).swapaxes(0, 1) / edges[1]
    bump = np.polynomial.Polynomial([1, 0, -1]) ** 4
    along = (np.arange(NODES) + 0.5) * 2 / NODES - 1
    shape = 1e-4 * np.array([bump.deriv(order)(along) / half**order for order in range(3)])

    plain = cost_rate(robot, cost, *base)
    found: dict[float, Array] = {}
    for shift in range(0, NODES, NODES // PHASES):  # bumps side by side do not interact
        bumps = BUMPS - (shift > 0)
        rows, columns = slice(shift, shift + bumps * NODES), []
        for axis in np.eye(base.shape[2]):
            change = np.tile(shape, bumps)[:, :, None] * axis
            up, down = (
                (cost_rate(robot, cost, *(base[:, rows] + sign * change)) - plain[rows])
                .reshape(bumps, NODES)
                .sum(axis=1)
                for sign in (1, -1)
            )
            scale = np.sqrt(2 * np.maximum(abs(up + down) * plain.sum(), 1e-300))
            columns.append(np.minimum(abs(up - down) / 2 / scale, 1.0))
        middles = edges[shift + NODES // 2 :: NODES][:bumps]
        found |= dict(zip(middles, np.transpose(columns), strict=True))
    return np.array(sorted(found)), np.array([found[time] for time in sorted(found)])

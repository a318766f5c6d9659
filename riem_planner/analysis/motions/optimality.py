"""How far a recorded motion is from the best one between the same states."""

from typing import Any

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import make_interp_spline

from riem_planner.analysis.motions.figures import Curve, RecordedMotion
from riem_planner.arrays import Array
from riem_planner.control.reference import Reference
from riem_planner.errors import PlannerError, Status
from riem_planner.model.robot import Robot
from riem_planner.planner import plan
from riem_planner.results.evaluate import running_cost
from riem_planner.results.trajectory import Trajectory

AT_REST = 0.05
"""An end that is slower than this share of the peak speed is planned as a rest."""
BLURRED = 1.03
"""By this factor, a motion at the limits may seem too fast, since its ends are only estimated."""
TIME_BUDGET = 10.0
BUMPS, PHASES, NODES = 5, 3, 36
"""The test functions: how many fit side by side, how many overlap, and the nodes in each."""


def add_gap(robot: Robot, cost: Any, motion: RecordedMotion) -> list[str]:
    """Plan the move again, add the comparison to `motion`, and return warnings.

    Both sides are costed by the model, so that its errors are no part of the gap.
    """
    estimate, figures, warnings = motion.estimate, motion.figures, list[str]()
    t, duration = estimate.times - estimate.times[0], figures["duration"]
    q, v = estimate.positions[[0, -1]], estimate.velocities[[0, -1]]
    q = q.clip(robot.limits.lower, robot.limits.upper)
    speeds = np.linalg.norm(estimate.velocities, axis=1)
    v[speeds[[0, -1]] < AT_REST * speeds.max()] = 0.0

    quintic = Reference(np.array([0.0, duration]), q, v, 0 * q)
    costs = motion.costs = {
        "quintic": cost_along(robot, cost, quintic),
        "recorded": _so_far(robot, cost, t, *estimate.state[:2], motion.model),
    }
    if not np.isnan(estimate.effort).any():
        costs["measured"] = _so_far(robot, cost, t, *estimate.state[:2], estimate.effort)
    try:
        shortest = _replan(robot, q, v, cost="time").duration
    except PlannerError as error:
        shortest = None
        warnings.append(f"the shortest duration is unknown: {error}")
    try:
        best = _optimum(robot, q, v, cost, duration, shortest, warnings)
    except PlannerError as error:
        warnings.append(f"the motion at {figures['start']:.2f} s has no optimum: {error}")
    else:
        costs["optimal"], motion.other = cost_along(robot, cost, best), (t, best.at(t))
    for name in ("recorded", "measured", "optimal", "quintic"):
        figures[f"{name}_cost"] = float(costs[name][1][-1]) if name in costs else None
    figures["cost_gap"] = _saving(figures["optimal_cost"], figures["recorded_cost"])
    figures |= {"shortest_duration": shortest, "time_gap": _saving(shortest, duration)}

    times, residuals = motion.residual = _residuals(robot, cost, t, estimate.state)
    when, joint = np.unravel_index(residuals.argmax(), residuals.shape)
    figures["residual"] = float(residuals.max())
    figures["residual_time"] = figures["start"] + float(times[when])
    figures["residual_joint"] = robot.joint_names[joint]
    return warnings


def cost_along(robot: Robot, cost: Any, reference: Reference) -> Curve:
    """Times, and the cost up to each, by the midpoint rule on 1,000 intervals."""
    edges, step = np.linspace(0, reference.end, 1001, retstep=True)
    return edges[1:], step * np.cumsum(_gamma(robot, cost, *reference.state(edges[1:] - step / 2)))


def _optimum(
    robot: Robot,
    q: Array,
    v: Array,
    cost: Any,
    duration: float,
    shortest: float | None,
    warnings: list[str],
) -> Reference:
    """Plan the best motion between the recording's first and last states.

    It keeps the limits, unless the URDF does not give them or the recording was too fast for them.

    If the recording seems only a little too fast, the plan takes the shortest time, and is sped up.
    """
    if shortest is not None and shortest > BLURRED * duration:
        best = _replan(robot, q, v, "limits", cost=cost, duration=duration)
        warnings.append("where the arm was faster than its limits allow, the optimum ignores them.")
    else:
        try:
            best = _replan(robot, q, v, cost=cost, duration=max(duration, shortest or 0.0))
        except PlannerError as error:
            if error.status is not Status.INVALID_INPUT:
                raise
            best = _replan(robot, q, v, "limits", cost=cost, duration=duration)
            warnings.append(f"the optimum ignores the limits: {error}")
    pace, points = best.duration / duration, best.sample(best.times)
    return Reference(best.times / pace, *(points[order] * pace**order for order in range(3)))


def _replan(robot: Robot, q: Array, v: Array, *ignore: str, **request: Any) -> Trajectory:
    request |= {"start_velocity": v[0], "goal_velocity": v[1], "time_budget": TIME_BUDGET}
    return plan(robot, q[0], q[1], shortest_way=False, ignore=["collisions", *ignore], **request)


def _saving(best: float | None, actual: float) -> float | None:
    """The share of the recorded cost that the plan saves.

    It is 0 if the recording beats the plan, by noise or in another local minimum.
    """
    return None if best is None else max(0.0, 1 - best / actual) if actual > 0 else 0.0


def _gamma(robot: Robot, cost: Any, q: Array, v: Array, a: Array) -> Array:
    torques = robot.inverse_dynamics(q, v, a) - robot.friction * np.sign(v)
    return running_cost(robot, cost, q, v, torques)


def _so_far(robot: Robot, cost: Any, t: Array, q: Array, v: Array, torques: Array) -> Curve:
    rate = running_cost(robot, cost, q, v, torques - robot.friction * np.sign(v))
    return t, cumulative_trapezoid(rate, t, initial=0)


def _residuals(robot: Robot, cost: Any, t: Array, state: tuple[Array, ...]) -> Curve:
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

    plain = _gamma(robot, cost, *base)
    found: dict[float, Array] = {}
    for shift in range(0, NODES, NODES // PHASES):  # bumps side by side do not interact
        bumps = BUMPS - (shift > 0)
        rows, columns = slice(shift, shift + bumps * NODES), []
        for axis in np.eye(base.shape[2]):
            change = np.tile(shape, bumps)[:, :, None] * axis
            up, down = (
                (_gamma(robot, cost, *(base[:, rows] + sign * change)) - plain[rows])
                .reshape(bumps, NODES)
                .sum(axis=1)
                for sign in (1, -1)
            )
            scale = np.sqrt(2 * np.maximum(abs(up + down) * plain.sum(), 1e-300))
            columns.append(np.minimum(abs(up - down) / 2 / scale, 1.0))
        middles = edges[shift + NODES // 2 :: NODES][:bumps]
        found |= dict(zip(middles, np.transpose(columns), strict=True))
    return np.array(sorted(found)), np.array([found[time] for time in sorted(found)])

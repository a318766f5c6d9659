"""How far a recorded motion is from the best one that does the same job.

That one joins the same states, passes the same turning points, and keeps the same conditions. Both
sides are costed by the model, so that its errors are no part of the gap.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.integrate import cumulative_trapezoid

from riem_planner.analysis.motions.conditions import JobConditions
from riem_planner.analysis.motions.estimation import FEWEST, RateFilter
from riem_planner.analysis.motions.figures import NEAR_OPTIMAL, Curve, RecordedMotion
from riem_planner.analysis.motions.residuals import cost_rate, costate_residuals
from riem_planner.analysis.motions.routes import recorded_path, turning_points
from riem_planner.arrays import Array
from riem_planner.control.reference import Reference
from riem_planner.errors import PlannerError, Status
from riem_planner.model.robot import Robot
from riem_planner.results.evaluate import running_cost
from riem_planner.results.trajectory import Trajectory

AT_REST = 0.05
"""An end that is slower than this share of the peak speed is planned as a rest."""
BLURRED = 1.03
"""By this factor, a motion at the limits may seem too fast, since its ends are only estimated."""
FEWEST_SAMPLES = 1.5 * FEWEST
BEATEN = 1.05
"""A plan that costs this many times as much as the recording is in a poor local minimum."""
_SAME_DURATION = 0.998
"""Minimum times agree to about this ratio, since each has a grid error of up to 0.1%."""
KEYS = (
    *("recorded_cost", "measured_cost", "optimal_cost", "quintic_cost", "cost_gap"),
    *("shortest_duration", "time_gap", "residual", "residual_time", "residual_joint"),
    *("retimed_duration", "retiming_gap", "turning_points"),
)


class _Move(NamedTuple):
    """What a recorded motion did, as a plan has to do it too.

    Attributes:
        postures: its ends, and its turning points between them.
        velocities: at its ends.
        path, tolerance: as `recorded_path` gives them.
    """

    postures: Array
    velocities: Array
    duration: float
    path: Array
    tolerance: float

    @property
    def time_budget(self) -> float:
        """For each plan, in seconds."""
        return max(10.0, 4 * self.duration)


def add_gap(
    conditions: JobConditions, cost: Any, estimator: RateFilter, motion: RecordedMotion
) -> list[str]:
    """Plan the move again, add the comparison to `motion`, and return warnings."""
    estimate, figures, robot = motion.estimate, motion.figures, conditions.loaded
    figures |= dict.fromkeys(KEYS)
    name, warnings = f"the motion at {figures['start']:.2f} s", list[str]()
    if figures["duration"] < FEWEST_SAMPLES * estimator.step:
        return [f"{name} has too few samples to be compared with an optimum. Record more often."]
    t, move = estimate.times - estimate.times[0], _move(conditions, motion)
    ends = move.postures[[0, -1]]
    quintic = Reference(np.array([0.0, move.duration]), ends, move.velocities, 0 * ends)
    costs = motion.costs = {
        "quintic": cost_along(robot, cost, quintic),
        "recorded": _so_far(robot, cost, t, *estimate.state[:2], motion.model),
    }
    if estimator.is_torque.all() and not np.isnan(estimate.effort).any():
        costs["measured"] = _so_far(robot, cost, t, *estimate.state[:2], estimate.effort)

    shortest, retimed = _durations(conditions, move, name, warnings)
    try:
        best = _optimum(conditions, move, cost, shortest, costs["recorded"][1][-1], warnings)
    except PlannerError as error:
        warnings.append(f"{name} has no optimum: {error}")
    else:
        costs["optimal"], motion.other = cost_along(robot, cost, best), (t, best.at(t))
    figures |= {f"{kind}_cost": float(curve[1][-1]) for kind, curve in costs.items()}
    times, residuals = motion.residual = costate_residuals(robot, cost, t, estimate.state)
    when, joint = np.unravel_index(residuals.argmax(), residuals.shape)
    figures |= {
        "cost_gap": _saving(figures["optimal_cost"], figures["recorded_cost"]),
        "shortest_duration": shortest,
        "time_gap": _saving(shortest, move.duration),
        "retimed_duration": retimed,
        "retiming_gap": _saving(retimed, move.duration),
        "turning_points": len(move.postures) - 2,
        "residual": float(residuals.max()),
        "residual_time": figures["start"] + float(times[when]),
        "residual_joint": robot.joint_names[joint],
    }
    return warnings


def cost_along(robot: Robot, cost: Any, reference: Reference) -> Curve:
    """Times, and the cost up to each, by the midpoint rule on 1,000 intervals."""
    edges, step = np.linspace(0, reference.end, 1001, retstep=True)
    rates = cost_rate(robot, cost, *reference.state(edges[1:] - step / 2))
    return edges[1:], step * np.cumsum(rates)


def _move(conditions: JobConditions, motion: RecordedMotion) -> _Move:
    estimate, limits = motion.estimate, conditions.robot.limits
    turns = [] if conditions.prescribes_path else turning_points(estimate.positions)
    velocities, speeds = estimate.velocities[[0, -1]], np.linalg.norm(estimate.velocities, axis=1)
    velocities[speeds[[0, -1]] < AT_REST * speeds.max()] = 0.0
    path, tolerance = recorded_path(estimate)
    postures, path = (
        rows.clip(limits.lower, limits.upper)
        for rows in (estimate.positions[[0, *turns, -1]], path)
    )
    return _Move(postures, velocities, motion.figures["duration"], path, tolerance)


def _durations(
    conditions: JobConditions, move: _Move, name: str, warnings: list[str]
) -> tuple[float | None, float | None]:
    """The shortest duration on any path, and that on the recorded one."""
    shortest = retimed = None
    request: dict[str, Any] = {"cost": "time", "time_budget": move.time_budget}
    try:
        if not conditions.robot.has_passive:  # whose path depends on its timing
            along = conditions.retime(move.path, move.velocities, move.tolerance, **request)
            retimed = along.duration
    except PlannerError as error:
        warnings.append(f"{name} cannot be retimed: {error}")
    try:
        fastest = conditions.plan(move.postures, move.velocities, **request)
    except PlannerError as error:
        warnings.append(f"the shortest duration of {name} is unknown: {error}")
    else:
        shortest = fastest.duration
        # The search may end in a local minimum. But if the two durations agree, its own is the
        # one in which it can plan again.
        beaten = retimed is not None and retimed < _SAME_DURATION * shortest
        if beaten and "scene" not in conditions.names and not conditions.prescribes_path:
            shortest = retimed
    return shortest, retimed


def _optimum(
    conditions: JobConditions,
    move: _Move,
    cost: Any,
    shortest: float | None,
    recorded: float,
    warnings: list[str],
) -> Reference:
    """Plan the best motion in the recording's time, and refuse one that cannot be believed.

    It keeps the limits, unless the URDF does not give them or the recording was too fast for them.
    If the recording seems only a little too fast, the plan takes the shortest time, and is sped up.
    """

    def planned(duration: float, limits: bool) -> Trajectory:
        # In the shortest time there is little to choose, and random seeds do not fit into it.
        starts = 1 if limits and duration < BLURRED * (shortest or 0.0) else conditions.starts
        request = {"cost": cost, "duration": duration, "starts": starts}
        request["time_budget"] = move.time_budget
        return conditions.plan(move.postures, move.velocities, limits=limits, **request)

    best = _within_limits(planned, move.duration, shortest, warnings)
    pace, points = best.duration / move.duration, best.sample(best.times)
    curve = Reference(best.times / pace, *(points[order] * pace**order for order in range(3)))
    least = cost_along(conditions.loaded, cost, curve)[1][-1]
    rough = best.certificate["cost_error"] > NEAR_OPTIMAL * abs(best.cost)
    # Any plan that is cheaper proves a saving. Only a good one shows that there is none.
    if least > BEATEN * recorded + 1e-12 or (rough and least > (1 - NEAR_OPTIMAL) * recorded > 0):
        cause = "the search ended in a poor local minimum"
        if conditions.names:
            cause += f", or the recording does not keep to {', '.join(conditions.names)}"
        raise PlannerError(
            f"the best plan found costs {least:.4g}, and the recording {recorded:.4g}: {cause}. "
            "Try --set starts=50, or --cost acceleration."
        )
    return curve


def _within_limits(
    planned: Callable[[float, bool], Trajectory],
    duration: float,
    shortest: float | None,
    warnings: list[str],
) -> Trajectory:
    if shortest is not None and shortest > BLURRED * duration:
        best = planned(duration, False)
        warnings.append("where the arm was faster than its limits allow, the optimum ignores them.")
        return best
    try:
        return planned(max(duration, shortest or 0.0), True)
    except PlannerError as error:
        if error.status is not Status.INVALID_INPUT:
            raise
        best = planned(duration, False)
        warnings.append(f"the optimum ignores the limits: {error}")
        return best


def _saving(best: float | None, actual: float) -> float | None:
    """The share of the recorded cost that the plan saves; 0 if the recording is a little better."""
    return None if best is None else max(0.0, 1 - best / actual) if actual > 0 else 0.0


def _so_far(robot: Robot, cost: Any, t: Array, q: Array, v: Array, torques: Array) -> Curve:
    rate = running_cost(robot, cost, q, v, torques - robot.friction * np.sign(v))
    return t, cumulative_trapezoid(rate, t, initial=0)

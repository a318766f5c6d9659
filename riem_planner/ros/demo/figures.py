"""The demo's summary, from its bag's samples as they are: a simulator's need no smoothing."""

import numpy as np

from riem_planner.analysis.bags.recording import Recording
from riem_planner.analysis.motions.optimality import cost_along
from riem_planner.control.reference import Reference
from riem_planner.errors import PlannerError
from riem_planner.results.evaluate import running_cost


def demo_figures(
    recording: Recording, cost: str, planned_cost: float, motion: int = 0
) -> dict[str, float]:
    """The figures of summary.json, for one of the recording's trajectories, until the next."""
    if recording.plan is None:
        raise PlannerError(f"the bag {recording.path} has no trajectory.")
    (start, end), *later = recording.plan.spans[motion:]
    if not any(first <= start and end <= last for first, last in recording.stretches):
        raise PlannerError("the recorded joint states do not cover the whole motion.")
    series = recording.positions(
        start - 1e-6, (later[0][0] if later else recording.duration) + 1e-6
    )
    times, positions = series[0][0], np.column_stack([q for _, q in series])
    errors = positions - recording.plan.at(np.maximum(times, start))

    torques = recording.at("effort", times[1:])  # what the motors held since the sample before
    if np.isnan(torques).any():
        raise PlannerError("the torque was not measured during the whole motion.")
    q, v = (positions[1:] + positions[:-1]) / 2, recording.at("velocity", times[1:])
    rates = running_cost(recording.robot, cost, q, v, torques)
    ends = recording.plan.at(np.array([start, end]))
    quintic = Reference(np.array([0.0, end - start]), ends, 0 * ends, 0 * ends)
    return {
        "rms_tracking_error": float(np.sqrt(np.mean(errors[times <= end + 1e-9] ** 2))),
        "final_error": float(abs(errors[times >= end - 1e-9]).max()),
        "planned_cost": planned_cost,
        "measured_cost": float(np.diff(times.clip(start, end)) @ rates),
        "quintic_cost": float(cost_along(recording.robot, cost, quintic)[1][-1]),
    }

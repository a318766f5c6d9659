"""What one motion did: tracking, margins, effort and energy."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.integrate import trapezoid

from riem_planner.analysis.bags.references import Span
from riem_planner.analysis.motions.estimation import Estimate, RateFilter
from riem_planner.arrays import Array

Curve = tuple[Array, Array]
"""Times, and a row or a value for each."""
EXCEEDED = 1.005
"""The share of a limit from which it counts as exceeded."""
NEAR_OPTIMAL = 0.02


@dataclass
class RecordedMotion:
    """One motion's curves, and its `figures` as they go into the JSON.

    Attributes:
        model: the model's torque along the estimated motion.
        other: the positions of what it is compared with: the optimum, or Gazebo's replay.
        costs: the cost so far, of the recording and of what it is compared with.
    """

    estimate: Estimate
    reference: Array | None
    model: Array
    figures: dict[str, Any]
    other: Curve | None = None
    costs: dict[str, Curve] = field(default_factory=dict)
    residual: Curve | None = None


def measure(estimator: RateFilter, span: Span) -> RecordedMotion:
    """Work out the figures of the motion in a span.

    Lists have a value per joint, which is None where there is no limit or no measurement.
    """
    recording, estimate = estimator.recording, estimator(*span, alone=True)
    limits, reference = recording.robot.limits, estimator.reference(estimate)
    model = recording.robot.inverse_dynamics(*estimate.state)
    error = estimate.recorded - (np.nan if reference is None else reference)
    # Peaks come from the samples themselves. Rates come from fits that see both sides.
    samples = recording.states.between("effort", recording.joints, *span)
    peak = np.array([abs(values).max() if len(values) else np.nan for _, values in samples])
    peak = np.where(recording.measured, peak * abs(estimator.constants), np.nan)
    edge = min(round(estimator.window / estimator.step / 2), len(model) // 4)
    inner = estimate[edge : len(model) - edge]
    room = np.minimum(estimate.recorded - limits.lower, limits.upper - estimate.recorded)

    torques = np.where(estimator.is_torque, estimate.effort, np.nan)
    # An effort of doubtful unit proves no overload. `study` warns of it instead.
    spare = limits.effort - peak
    spare[~(estimator.is_certain | (estimator.is_torque & (spare >= 0)))] = np.nan

    def margin(limit: Array, derivative: int) -> Array:
        found = limit - abs(inner.state[derivative]).max(axis=0)
        if (found >= 0).all():
            return np.asarray(found)
        exceeded = estimator.least_peak(estimate, derivative) > EXCEEDED * limit
        return np.where(exceeded, found, np.maximum(found, 0.0))

    def energy(torques: Array) -> Array:
        power = np.maximum(torques * estimate.velocities, 0).sum(axis=1)
        return np.asarray(trapezoid(power, estimate.times))

    figures = {
        "start": span[0],
        "duration": span[1] - span[0],
        "start_position": estimate.positions[0],
        "end_position": estimate.positions[-1],
        "rms_tracking_error": rms(error),
        "max_tracking_error": np.fmax.reduce(abs(error)),
        "final_tracking_error": abs(error[-1]),
        "position_margin": room.min(axis=0),
        "velocity_margin": margin(limits.velocity, 1),
        "acceleration_margin": margin(limits.acceleration, 2),
        "effort_margin": spare,
        "peak_effort": peak,
        "rms_effort": rms(estimate.effort),
        "energy": energy(torques),
        "model_rms_effort": rms(model),
        "model_energy": energy(model),
        "rms_model_error": rms((torques - model)[edge : len(model) - edge]),
    }
    return RecordedMotion(estimate, reference, model, {k: plain(v) for k, v in figures.items()})


def rms(rows: Array) -> Array:
    """The root mean square of each column's known values; NaN if it has none."""
    count = np.count_nonzero(~np.isnan(rows), axis=0)
    return np.asarray(np.sqrt(np.nansum(rows**2, axis=0) / np.where(count, count, np.nan)))


def plain(values: Any) -> Any:
    """A number or a list for JSON, with None for what is not finite."""
    array = np.asarray(values, float)
    return np.where(np.isfinite(array), array.astype(object), None).tolist()  # type: ignore[call-overload]

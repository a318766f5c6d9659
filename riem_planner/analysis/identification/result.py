"""From recordings to a fitted model and its score, as the result of `identify`."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from riem_planner.analysis.bags.recording import Recording
from riem_planner.analysis.identification.excerpts import LEAST_WINDOW, Excerpts, split
from riem_planner.analysis.identification.fitted_urdf import fitted_urdf
from riem_planner.analysis.identification.fitting import CONSTANT, Fit, identify
from riem_planner.analysis.motions import efforts
from riem_planner.analysis.motions.estimation import RateFilter
from riem_planner.analysis.motions.figures import plain, rms
from riem_planner.arrays import Array, Mask
from riem_planner.errors import PlannerError
from riem_planner.model.robot import Robot

FORMAT = 1
FAINTLY_EXPLAINED = 0.2
"""The share of a joint's effort that the model must explain for a first guess of its constant."""
NEGLIGIBLE = 0.002
"""Of a joint's torque."""
VAGUE = 0.6
"""A torque constant whose deviation is more than this share of it is not found."""


def identification(
    recordings: Sequence[Recording],
    checks: Sequence[Recording],
    parts: Collection[str],
    frame: str | None = None,
    *,
    smoothing: float | None = None,
    torque_constants: efforts.Constants = None,
) -> tuple[Fit, dict[str, Any]]:
    """Fit some `parts` of the robot, and a payload at `frame`. Give the fit, and the JSON.

    The score comes from the `checks`, or else from a fit that leaves out a quarter of the data.
    """
    first, robot, with_gains = recordings[0], recordings[0].robot, torque_constants == "fit"
    estimators = [_estimator(one, first, smoothing) for one in (*recordings, *checks)]
    if with_gains:
        constants = _first_guesses(estimators[: len(recordings)])
    else:
        constants, *_ = (_stated(estimator, torque_constants) for estimator in estimators)
    fitted, left_out = split(estimators[: len(recordings)], estimators[len(recordings) :])
    everything = fitted if checks else Excerpts(fitted.pieces + left_out.pieces)

    while True:
        if np.isnan(constants[first.measured]).all():
            raise PlannerError(
                "no torque constant can be fitted: in this motion the model's torque explains too "
                "little of the effort, or looks like a rotor's. Give --torque-constants VALUES."
            )
        fit = identify(robot, everything.scaled(constants), parts, frame, with_gains)
        if not (vague := _vague_constants(robot, fit)).any():
            break
        constants[vague] = np.nan
    scored = fit if checks else identify(robot, fitted.scaled(constants), parts, frame, with_gains)
    keywords = {key: first.keywords.get(key) for key in ("locked", "gravity", "payload", "frames")}
    model = Robot.from_description(
        fitted_urdf(first, scored, Path()), joints=robot.joint_names, **keywords
    )
    left_out = left_out.scaled(constants * scored.gains)
    before, after = left_out.errors(robot), left_out.errors(model)

    warnings = [*robot.warnings, *(w for one in (*recordings, *checks) for w in one.warnings)]
    worse = after > 1.1 * before + NEGLIGIBLE * rms(left_out.rows.effort)
    warnings += _warnings(first, fit, np.isnan(constants), worse)
    return fit, {
        "format": FORMAT,
        "joint_names": robot.joint_names,
        "fitted_seconds": everything.seconds,
        "checked_seconds": left_out.seconds,
        "rms_error_before": plain(before),
        "rms_error_after": plain(after),
        "torque_constants": plain(constants * fit.gains),
        "payload": fit.payload
        and {
            "frame": fit.payload[0],
            "mass": fit.payload[1].mass,
            "com": fit.payload[1].centre.tolist(),
            "inertia": fit.payload[1].tensor.tolist(),
        },
        "parameters": [_per_unit_of_effort(robot, one, constants) for one in fit.parameters],
        "warnings": list(dict.fromkeys(warnings)),
    }


def _estimator(recording: Recording, first: Recording, smoothing: float | None) -> RateFilter:
    name = recording.path
    if recording.joints != first.joints:
        raise PlannerError(f"{name} has other joints than {first.path}. Choose some with --joints.")
    if not recording.measured.any():
        raise PlannerError(f"effort is not measured in {name}, so it cannot serve a fit.")
    if recording.states.mixed:
        raise PlannerError(f"{name} cannot serve a fit: " + " ".join(recording.warnings))
    if not recording.measured.all():
        names = ", ".join(np.array(recording.joints)[~recording.measured])
        recording.warnings.append(f"{names}: effort is not measured (absent, or always 0).")
    return RateFilter(recording, smoothing, LEAST_WINDOW)


def _first_guesses(estimators: Sequence[RateFilter]) -> Array:
    """Each joint's constant, from the first bag that shows it; NaN if none does."""
    guesses = np.full(len(estimators[0].constants), np.nan)
    for estimator in estimators:
        found = efforts.effort_ratios(estimator, FAINTLY_EXPLAINED).values
        guesses = np.where(np.isnan(guesses), found, guesses)
    return guesses


def _stated(estimator: RateFilter, constants: efforts.Constants) -> Array:
    """The constants that are given, or 1. Refuses an effort that has none, and is no torque."""
    recording = estimator.recording
    ratios = efforts.effort_ratios(estimator).values
    stated = efforts.state_constants(estimator, constants)
    given, estimator.constants = estimator.constants, np.ones(len(stated))
    spans = estimator.spread(40, 3.0)
    rows = [estimator.effort(np.linspace(*span, 50)) for span in spans] or [np.nan * given[None]]
    used = rms(np.concatenate(rows)) / recording.robot.limits.effort
    for name, ratio, share, own in zip(recording.joints, ratios / given, used, stated, strict=True):
        cause = ""
        if ratio < efforts.LEAST_CONSTANT or ratio > efforts.PLAUSIBLE[1]:
            cause = (
                f"the model's torque at {name!r} is {ratio:.3g} times the effort, which looks like "
                "motor current or a wrong sign"
            )
        elif not own and name in recording.states.not_torque:
            cause = f"the effort of {name!r} is a current or in another unit"
        elif not own and share > 1 and np.isnan(ratio):
            cause = f"the effort of {name!r} is on average {share:.3g} times its limit"
        if cause and own:
            recording.warnings.append(f"with the constants that are given, {cause}.")
        elif cause:
            raise PlannerError(
                f"in {recording.path}, {cause}. Give --torque-constants: the motors' own, 'fit', "
                "or 1 if the effort is right and the URDF is wrong."
            )
    return given


def _vague_constants(robot: Robot, fit: Fit) -> Mask:
    vague = [
        one["of"]
        for one in fit.parameters
        if one["name"] == CONSTANT and not one["deviation"] < VAGUE * one["fitted"]
    ]
    return np.isin(robot.joint_names, vague)


def _per_unit_of_effort(robot: Robot, entry: dict[str, Any], constants: Array) -> dict[str, Any]:
    """The fit knows a torque constant only as a factor on its first guess."""
    if entry["name"] != CONSTANT:
        return entry
    guess = float(constants[robot.joint_names.index(entry["of"])])
    return entry | {"fitted": guess * entry["fitted"], "deviation": abs(guess) * entry["deviation"]}


def _warnings(recording: Recording, fit: Fit, dropped: Mask, worse: Mask) -> list[str]:
    joints, warnings = np.array(recording.joints), []
    if names := ", ".join(joints[dropped & recording.measured]):
        warnings.append(
            f"{names}: no torque constant can be fitted, since the model's torque explains too "
            "little of the effort. It is left out of the fit, and keeps the URDF's friction."
        )
    if fit.unasked:
        wrong = ", ".join(f"the {name} of {owner}" for owner, name in fit.unasked)
        warnings.append(
            f"the data contradict the URDF in {wrong}. The fit allows for that, but the model and "
            "its score have the URDF's values. Add friction or armature to --fit."
        )
    if worse.any():
        warnings.append(
            f"{', '.join(joints[worse])}: the fit is worse than the URDF on the data left out. "
            "Record longer and more varied motion, as riem-planner excite plans it, or add to "
            "--fit what the URDF lacks, such as friction."
        )
    return warnings

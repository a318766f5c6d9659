"""Whether a bag's effort is torque, and the constants that make it so."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from riem_planner.analysis.motions.estimation import RateFilter
from riem_planner.arrays import Array
from riem_planner.errors import PlannerError
from riem_planner.inputs.values import choice, number

TORQUE, NOT_MEASURED, WRONG_SIGN, NOT_TORQUE = "torque", "not measured", "wrong sign", "not torque"
PLAUSIBLE = (0.5, 2.0)
"""The range of the model's torque over the effort in which the effort passes for torque."""
EXPLAINED = 0.7
"""The share of a joint's effort, beyond friction, that the model must explain to be compared."""

Constants = Mapping[str, Any] | str | None


def calibrate(estimator: RateFilter, constants: Constants) -> list[dict[str, Any]]:
    """Set the estimator's torque constants, and judge each joint's effort after them.

    `constants` is joint → value, one value for all, or "fit".
    """
    recording = estimator.recording
    joints, warnings = recording.joints, recording.warnings
    ratios = _ratios(estimator)
    if constants == "fit":
        estimator.constants = np.nan_to_num(ratios, nan=1.0)
        if left := np.array(joints)[np.isnan(ratios) & recording.measured].tolist():
            warnings.append(
                f"{', '.join(left)}: no torque constant can be fitted, since the model's torque "
                "explains too little of the effort. It is taken as 1."
            )
    elif constants is not None:
        given = constants if isinstance(constants, Mapping) else dict.fromkeys(joints, constants)
        for name, value in given.items():
            index = joints.index(choice(name, joints, "joint"))
            estimator.constants[index] = number(value, f"the torque constant of {name!r}")
            if not estimator.constants[index]:
                raise PlannerError(f"the torque constant of {name!r} must not be 0.")
    if unmeasured := np.array(joints)[~recording.measured].tolist():
        warnings.append(f"{', '.join(unmeasured)}: effort is not measured (absent, or always 0).")
    verdicts = []
    for index, name in enumerate(joints):
        constant, fitted = float(estimator.constants[index]), float(ratios[index])
        ratio, status = fitted / constant, TORQUE if recording.measured[index] else NOT_MEASURED
        cure = f"Give --torque-constants {name}={fitted:.3g}, or --torque-constants fit."
        if ratio < 0:
            status = WRONG_SIGN
            warnings.append(f"{name}: the effort has the wrong sign. {cure}")
        elif ratio < PLAUSIBLE[0] or ratio > PLAUSIBLE[1]:
            status = NOT_TORQUE
            warnings.append(
                f"{name}: the model's torque is {ratio:.3g} times the effort, which looks like "
                f"motor current, unless the model or its payload is far off. {cure}"
            )
        best = None if np.isnan(fitted) else fitted
        verdicts.append({"status": status, "torque_constant": constant, "fitted_constant": best})
    return verdicts


def _ratios(estimator: RateFilter) -> Array:
    """The frictionless model's torque per unit of effort; NaN where the two are unrelated."""
    robot = estimator.recording.robot.without_friction()
    ratios = np.full(len(robot.joint_names), np.nan)
    if not estimator.recording.measured.any() or not estimator.stretches:
        return ratios
    parts = [estimator(*span)[::5] for span in estimator.spread(40, 3.0)]
    model = np.concatenate([robot.inverse_dynamics(*part.state) for part in parts])
    speeds = np.concatenate([part.velocities for part in parts])
    efforts = np.concatenate([part.effort for part in parts])
    for joint, (torque, v, effort) in enumerate(zip(model.T, speeds.T, efforts.T, strict=True)):
        if (known := ~np.isnan(effort)).sum() < 10:
            continue
        friction = np.column_stack([v, np.sign(v)])[known]
        both = np.column_stack([torque, effort])[known]
        x, y = (both - friction @ np.linalg.lstsq(friction, both, rcond=None)[0]).T
        loaded = x @ x > max(0.02 * both[:, 0] @ both[:, 0], 1e-8 * (model**2).sum())
        if loaded and (x @ y) ** 2 > EXPLAINED * (x @ x) * (y @ y):
            ratios[joint] = x @ x / (x @ y)
    return ratios

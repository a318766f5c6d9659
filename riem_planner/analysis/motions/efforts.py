"""Whether a bag's effort is torque, and the constants that make it so."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from riem_planner.analysis.motions.estimation import RateFilter
from riem_planner.arrays import Array, Mask
from riem_planner.errors import PlannerError
from riem_planner.inputs.values import choice, number

TORQUE, NOT_MEASURED, WRONG_SIGN, NOT_TORQUE = "torque", "not measured", "wrong sign", "not torque"
UNKNOWN_UNITS = "unknown units"
PLAUSIBLE = (0.5, 2.0)
"""The range of the model's torque over the effort in which the effort passes for torque."""
EXPLAINED = 0.7
"""The share of a joint's effort, beyond friction, that the model must explain to be compared."""
LEAST_CONSTANT = 0.05
"""A heavy payload or rotor can make effort many times the model's torque, but not this many."""

Constants = Mapping[str, Any] | str | None


class Ratios(NamedTuple):
    """Per joint, the rigid-body torque per unit of effort.

    Attributes:
        values: NaN where the two are unrelated.
        apart_from_rotor: whether it was found together with a rotor inertia. If not, the motion
            does not tell the two apart, and a small ratio may be a large rotor.
        alike: whether the two are at least of one size and go together, if not closely.
    """

    values: Array
    apart_from_rotor: Mask
    alike: Mask


def calibrate(estimator: RateFilter, constants: Constants) -> list[dict[str, Any]]:
    """Set the estimator's torque constants, and judge each joint's effort after them.

    `constants` is joint → value, one value for all, or "fit".
    """
    recording = estimator.recording
    joints, warnings = np.array(recording.joints), recording.warnings
    fitted, apart, alike = effort_ratios(estimator)
    if constants == "fit":
        estimator.constants, stated = np.nan_to_num(fitted, nan=1.0), ~np.isnan(fitted)
    else:
        stated = state_constants(estimator, constants)
    ratios = fitted / estimator.constants
    ratios[~apart & (ratios > LEAST_CONSTANT) & (ratios < PLAUSIBLE[0])] = np.nan
    currents = np.isin(joints, [*recording.states.not_torque]) & ~stated
    plausible = (PLAUSIBLE[0] <= ratios) & (ratios <= PLAUSIBLE[1]) & ~currents
    unjudged = np.isnan(ratios) & ~stated & ~currents & recording.measured
    statuses = np.select(
        [~recording.measured, ratios < 0, plausible | (np.isnan(ratios) & ~currents)],
        [NOT_MEASURED, WRONG_SIGN, TORQUE],
        NOT_TORQUE,
    ).astype(object)
    # One driver gives all joints in one unit, so those that can be judged speak for the others.
    as_recorded = fitted[~np.isnan(ratios)]
    sound = (PLAUSIBLE[0] <= as_recorded) & (as_recorded <= PLAUSIBLE[1])
    if not ((sound.size or alike.any()) and sound.all()) or currents.any():
        statuses[unjudged] = UNKNOWN_UNITS
        if unjudged.any():
            warnings.append(
                f"{', '.join(joints[unjudged])}: the model's torque explains too little of the "
                "effort to tell its unit, so it is not held against a limit. Give "
                "--torque-constants JOINT=VALUE, which is 1 if it is torque."
            )
    if not recording.measured.all():
        names = ", ".join(joints[~recording.measured])
        warnings.append(f"{names}: effort is not measured (absent, or always 0).")
    for index in np.flatnonzero(np.isin(statuses, [WRONG_SIGN, NOT_TORQUE])):
        warnings.append(_complaint(joints[index], ratios[index], fitted[index], currents[index]))
    sized = (PLAUSIBLE[0] <= abs(ratios)) & (abs(ratios) <= PLAUSIBLE[1]) & ~currents
    estimator.is_torque, estimator.is_certain = statuses == TORQUE, stated | sized
    return [
        {"status": status, "torque_constant": used, "fitted_constant": None if np.isnan(k) else k}
        for status, used, k in zip(
            statuses.tolist(), estimator.constants.tolist(), fitted.tolist(), strict=True
        )
    ]


def state_constants(estimator: RateFilter, constants: Constants) -> Mask:
    """Set the torque constants that the user gives, and tell for which joints there is one."""
    joints = estimator.recording.joints
    stated = np.zeros(len(joints), bool)
    if constants is not None:
        given = constants if isinstance(constants, Mapping) else dict.fromkeys(joints, constants)
        for name, value in given.items():
            stated[index := joints.index(choice(name, joints, "joint"))] = True
            estimator.constants[index] = number(value, f"the torque constant of {name!r}")
            if not estimator.constants[index]:
                raise PlannerError(f"the torque constant of {name!r} must not be 0.")
    return stated


def effort_ratios(estimator: RateFilter, explained: float = EXPLAINED) -> Ratios:
    """Fit each joint's effort, as it was recorded, by the model's torque, friction and a rotor."""
    robot = estimator.recording.robot.without_friction()
    count = len(robot.joint_names)
    found = Ratios(np.full(count, np.nan), *np.zeros((2, count), bool))
    if not estimator.recording.measured.any() or not estimator.stretches:
        return found
    parts = [estimator(*span)[::5] for span in estimator.spread(40, 3.0)]
    q, v, a = (np.concatenate(rows) for rows in zip(*(part.state for part in parts), strict=True))
    efforts = np.concatenate([part.effort for part in parts]) / estimator.constants
    model = robot.inverse_dynamics(q, v, a)
    for joint in range(count):
        if (known := ~np.isnan(efforts[:, joint])).sum() < 10:
            continue
        both = np.column_stack([model[:, joint], efforts[:, joint]])[known]
        others = np.column_stack([v[:, joint], np.sign(v[:, joint]), a[:, joint]])[known]
        least = max(0.02 * both[:, 0] @ both[:, 0], 1e-8 * (model**2).sum())
        (own, shared), (_, measured) = both.T @ both
        found.alike[joint] = own / 4 < measured < 4 * own and shared > np.sqrt(own * measured) / 2
        for width in (3, 2):
            shares = np.linalg.lstsq(others[:, :width], both, rcond=None)[0]
            x, y = (both - others[:, :width] @ shares).T
            if x @ x > least and (x @ y) ** 2 > explained * (x @ x) * (y @ y):
                found.values[joint], found.apart_from_rotor[joint] = x @ x / (x @ y), width == 3
                break
    return found


def _complaint(name: str, ratio: float, fitted: float, is_current: bool) -> str:
    value = "VALUE" if np.isnan(fitted) else f"{fitted:.3g}"
    cure = f"Give --torque-constants {name}={value}, or --torque-constants fit."
    if is_current:
        return f"{name}: the log gives a current or another unit, and no torque. {cure}"
    if ratio < 0:
        return f"{name}: the effort has the wrong sign. {cure}"
    return (
        f"{name}: the model's torque is {ratio:.3g} times the effort, which looks like motor "
        f"current, unless the model or its payload is far off. {cure}"
    )

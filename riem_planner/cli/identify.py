"""riem-planner identify"""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from riem_planner.cli.recordings import Session, answer, recording_flags
from riem_planner.cli.terminal import table
from riem_planner.errors import PlannerError

if TYPE_CHECKING:
    from riem_planner.analysis.motions.estimation import RateFilter

RESULT_FORMAT = 1
LEAST_CONSTANT = 0.05
"""A heavy payload can make effort many times the model's torque, but not this many."""


@click.command(no_args_is_help=True)
@click.argument("bags", metavar="BAG...", nargs=-1, required=True)
@click.option("-o", "--output", metavar="URDF", help="Write the fitted model.")
@click.option("--fit", metavar="A,B,...", help="Of inertia, friction, armature. Default: all.")
@click.option("--payload", metavar="FRAME", help="Fit a load at this link; alone, unless --fit.")
@click.option("--check", metavar="BAG", multiple=True, help="Score on this bag. Repeatable.")
@recording_flags
def identify(bags: tuple[str, ...], check: tuple[str, ...], **flags: Any) -> None:
    """Fit inertias, friction, rotor inertia or a payload to the torques in bags.

    The score comes from the --check bags, or else from a fit that leaves out a quarter of the data.
    """
    from riem_planner.analysis.identification import fitting as identification
    from riem_planner.analysis.identification.fitted_urdf import fitted_urdf
    from riem_planner.analysis.motions.figures import plain
    from riem_planner.inputs.values import choice
    from riem_planner.model.robot import Robot

    parts: tuple[str, ...] = () if flags["payload"] else identification.PARTS
    if flags["fit"] is not None:
        words = flags["fit"].split(",")
        parts = tuple(choice(word.strip(), identification.PARTS, "--fit part") for word in words)
    if twice := {*map(os.path.realpath, bags)} & {*map(os.path.realpath, check)}:
        raise PlannerError(f"{twice.pop()} is fitted, so it cannot be the check. Name another.")
    with Session([*bags, *check], flags) as session:
        stream = session.output(flags["output"])
        estimators = _estimators(session, [*bags, *check])
        first, robot = estimators[0].recording, estimators[0].recording.robot
        fitted, left_out = identification.split(estimators[: len(bags)], estimators[len(bags) :])
        fit = identification.identify(robot, fitted, parts, flags["payload"])
        keywords: dict[str, Any] = {
            "joints": robot.joint_names,
            "locked": first.keywords.get("locked"),
        }
        model = Robot.from_description(fitted_urdf(first, fit, Path()), **keywords)
        if not check:  # the score is settled, so the result may learn from everything
            fitted = identification.Excerpts(fitted.pieces + left_out.pieces)
            fit = identification.identify(robot, fitted, parts, flags["payload"])
        if stream is not None:
            stream.write(fitted_urdf(first, fit, Path(flags["output"]).absolute().parent))
    before, after = left_out.errors(robot), left_out.errors(model)
    warnings = [*robot.warnings, *(w for each in estimators for w in each.recording.warnings)]
    if worse := [
        n for n, a, b in zip(robot.joint_names, after, before, strict=True) if a > 1.1 * b
    ]:
        warnings.append(
            f"{', '.join(worse)}: the fit is worse than the URDF on the data left out. Record "
            "longer and more varied motion, or add to --fit what the URDF lacks, such as friction."
        )
    payload = fit.payload and {
        "frame": fit.payload[0],
        "mass": fit.payload[1].mass,
        "com": fit.payload[1].centre.tolist(),
        "inertia": fit.payload[1].tensor.tolist(),
    }
    result = {
        "format": RESULT_FORMAT,
        "joint_names": robot.joint_names,
        "fitted_seconds": fitted.seconds,
        "checked_seconds": left_out.seconds,
        "rms_error_before": plain(before),
        "rms_error_after": plain(after),
        "torque_constants": estimators[0].constants.tolist(),
        "payload": payload,
        "parameters": fit.parameters,
        "warnings": list(dict.fromkeys(warnings)),
    }
    answer(result, _summary(result), flags["as_json"])


def _estimators(session: Session, bags: list[str]) -> list["RateFilter"]:
    """One for each bag. Torque constants that are fitted come from the first."""
    from riem_planner.analysis.identification.fitting import LEAST_WINDOW
    from riem_planner.analysis.motions.efforts import PLAUSIBLE, calibrate
    from riem_planner.analysis.motions.estimation import RateFilter

    estimators: list[RateFilter] = []
    constants = session.constants
    for bag in bags:
        estimator = RateFilter(session.read(bag), session.smoothing, LEAST_WINDOW)
        estimators.append(estimator)
        joints = estimator.recording.joints
        if joints != estimators[0].recording.joints:
            raise PlannerError(f"{bag} has other joints than {bags[0]}. Choose some with --joints.")
        if not estimator.recording.measured.any():
            raise PlannerError(f"effort is not measured in {bag}, so it cannot serve a fit.")
        for name, verdict in zip(joints, calibrate(estimator, constants), strict=True):
            ratio = verdict["fitted_constant"] or 1.0
            if constants is None and not LEAST_CONSTANT <= ratio <= PLAUSIBLE[1]:
                raise PlannerError(
                    f"in {bag}, the model's torque at {name!r} is {ratio:.3g} times the effort, "
                    "which looks like motor current or a wrong sign. Give --torque-constants: "
                    "the motors' own, 'fit', or 1 if the effort is right and the URDF is wrong."
                )
        if constants == "fit":
            constants = dict(zip(joints, estimator.constants.tolist(), strict=True))
    return estimators


def _summary(result: dict[str, Any]) -> list[str]:
    errors = zip(
        result["joint_names"], result["rms_error_before"], result["rms_error_after"], strict=True
    )
    lines = [
        f"RMS torque error on {result['checked_seconds']:.3g} s left out of the fit:",
        *table([{"joint": n, "before": a, "after": b} for n, a, b in errors]).split("\n"),
    ]
    if payload := result["payload"]:
        centre = ", ".join(f"{x:.3f}" for x in payload["com"])
        lines.append(f"Payload: {payload['mass']:.4g} kg at ({centre}) m in {payload['frame']}")
    unknown: dict[str, list[str]] = {}
    known = []
    for entry in result["parameters"]:
        if entry["identified"]:
            known.append({key: value for key, value in entry.items() if key != "identified"})
        else:
            unknown.setdefault(entry["of"], []).append(entry["name"])
    if known:
        lines += ["Identified:", *table(known).split("\n")]
    if unknown:
        lines.append("Not identified, or only in combination; kept as near the URDF as fits:")
        lines += [f"  {owner}: {', '.join(names)}" for owner, names in unknown.items()]
    return lines

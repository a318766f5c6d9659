"""riem-planner identify"""

import os
from pathlib import Path
from typing import Any

import click

from riem_planner.cli.recordings import Session, answer, recording_flags
from riem_planner.cli.terminal import table
from riem_planner.errors import PlannerError


@click.command(no_args_is_help=True)
@click.argument("bags", metavar="BAG...", nargs=-1, required=True)
@click.option("-o", "--output", metavar="URDF", help="Write the fitted model.")
@click.option("--fit", metavar="A,B,...", help="Of inertia, friction, armature. Default: all.")
@click.option("--payload", metavar="FRAME", help="Fit a load at this link; alone, unless --fit.")
@click.option("--check", metavar="BAG", multiple=True, help="Score on this bag. Repeatable.")
@recording_flags
def identify(bags: tuple[str, ...], check: tuple[str, ...], **flags: Any) -> None:
    """Fit inertias, friction, rotor inertia or a payload to the torques in bags or CSV logs.

    The score comes from the --check bags, or else from a fit that leaves out a quarter of the data.
    """
    from riem_planner.analysis.identification.fitted_urdf import fitted_urdf
    from riem_planner.analysis.identification.fitting import PARTS
    from riem_planner.analysis.identification.result import identification
    from riem_planner.inputs.values import choice

    parts: tuple[str, ...] = () if flags["payload"] else PARTS
    if flags["fit"] is not None:
        parts = tuple(choice(word.strip(), PARTS, "--fit part") for word in flags["fit"].split(","))
    if twice := {*map(os.path.realpath, bags)} & {*map(os.path.realpath, check)}:
        raise PlannerError(f"{twice.pop()} is fitted, so it cannot be the check. Name another.")
    with Session([*bags, *check], flags) as session:
        stream = session.output(flags["output"])
        fitted, checks = ([session.read(name) for name in names] for names in (bags, check))
        fit, result = identification(
            fitted,
            checks,
            parts,
            flags["payload"],
            smoothing=session.smoothing,
            torque_constants=session.constants,
        )
        if stream is not None:
            stream.write(fitted_urdf(fitted[0], fit, Path(flags["output"]).absolute().parent))
    answer(result, _summary(result), flags["as_json"])


def _summary(result: dict[str, Any]) -> list[str]:
    errors = zip(
        result["joint_names"], result["rms_error_before"], result["rms_error_after"], strict=True
    )
    lines = [
        f"RMS torque error on {result['checked_seconds']:.3g} s left out of the fit:",
        *table([{"joint": n, "before": a, "after": b} for n, a, b in errors]).split("\n"),
    ]
    if result["payload"]:
        lines.append(_payload(result))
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


def _payload(result: dict[str, Any]) -> str:
    payload = result["payload"]
    mass = next(e for e in result["parameters"] if e["name"] == "mass" and e["given"] is None)
    amount = f"{mass['fitted']:.3f} ± {mass['deviation']:.3f} kg"
    if not mass["identified"]:
        return f"Payload: none is identified ({amount})"
    centre = ", ".join(f"{x:.3f}" for x in payload["com"])
    return f"Payload: {amount} at ({centre}) m in {payload['frame']}"

"""A study in a sentence and a few figures, for the terminal and the page; and as a table."""

import csv
from typing import Any, NamedTuple, TextIO

import numpy as np

from riem_planner.analysis.motions.efforts import NOT_MEASURED, TORQUE, UNKNOWN_UNITS
from riem_planner.analysis.motions.figures import EXCEEDED, NEAR_OPTIMAL
from riem_planner.analysis.motions.study import Study

CLOSE_TO_LIMIT, POOR_MODEL = 0.95, 0.2
GOOD, FAIR, BAD, PLAIN = "good", "fair", "bad", ""


class Finding(NamedTuple):
    label: str
    value: str
    note: str = ""
    grade: str = PLAIN


def verdict(study: Study) -> tuple[str, list[Finding]]:
    """Sum a study up in one sentence, and give the findings behind it."""
    motions = study.result["motions"]
    if study.mixed:
        return "the joint states mix two sources, so nothing can be said", []
    if not motions:
        return "the arm does not move", []
    replayed = "replay_rms_error" in motions[0]
    sentence, findings = _replay(study) if replayed else _gaps(study)
    limits, model = _limits(study), _model(study)
    if model.label == "Effort" and model.grade:
        sentence += "; the measured effort is not known to be torque"
    elif model.grade in (FAIR, BAD):
        sentence += ", but the model does not match the measured effort"
    if limits.grade == BAD:
        sentence = f"a limit is exceeded; {sentence}"
    return sentence, [*findings, _tracking(study), limits, model]


def write_table(study: Study, stream: TextIO) -> None:
    """Write a CSV table with a row per motion.

    No cell starts with a name, which a spreadsheet could read as a formula.
    """
    joints, motions = study.result["joint_names"], study.result["motions"]
    listed = {key for motion in motions for key, value in motion.items() if isinstance(value, list)}

    def cells(motion: dict[str, Any]) -> dict[str, Any]:
        row: dict[str, Any] = {}
        for key, value in motion.items():
            if key in listed:
                values = value or [None] * len(joints)
                row |= {f"{key} {name}": x for name, x in zip(joints, values, strict=True)}
            else:
                row[key] = f"joint {value}" if isinstance(value, str) else value
        return row

    rows = [cells(motion) for motion in motions]
    writer = csv.DictWriter(stream, rows[0] if rows else ["start", "duration"], lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)


def _column(study: Study, key: str) -> Any:
    """One figure of all motions, as [motion] or [motion, joint], with NaN for None."""
    values = [motion.get(key) for motion in study.result["motions"]]
    blank = next(([None] * len(value) for value in values if isinstance(value, list)), None)
    return np.array([blank if value is None else value for value in values], float)


def _worst(study: Study, table: Any) -> tuple[float, int, str]:
    """The largest of [motion, joint], its joint, and where it is in words."""
    motion, joint = np.unravel_index(np.nanargmax(table), table.shape)
    where = study.result["joint_names"][joint]
    if len(table) > 1:
        where += f", motion {motion + 1}"
    return float(table[motion, joint]), int(joint), where


def _distance(study: Study, label: str, key: str) -> Finding:
    value, joint, where = _worst(study, _column(study, key))
    unit = "mrad" if study.robot.angular[joint] else "mm"
    return Finding(label, f"{float(f'{1e3 * value:.2g}'):g} {unit}", f"RMS; worst: {where}")


def _gaps(study: Study) -> tuple[str, list[Finding]]:
    count, cost = len(study.result["motions"]), study.result["cost"]
    name = f"{cost} cost" if isinstance(cost, str) else "cost"

    def overall(gap: str, weight: str) -> tuple[float, float, str]:
        gaps, weights = _column(study, gap), _column(study, weight)
        known = ~np.isnan(gaps)
        total = weights[known].sum()
        share = gaps[known] @ weights[known] / (total or 1.0) if known.any() else np.nan
        return share, total, "" if known.all() else f" ({known.sum()} of {count} motions)"

    labels = "Effort to save", "Time to save", "By retiming alone"
    findings = [Finding(label, "unknown") for label in labels]
    sentence = f"{count} {'motions' if count > 1 else 'motion'}, not compared with an optimum"
    in_scene = "scene" in study.result["conditions"]
    share, total, scope = overall("cost_gap", "recorded_cost")
    if not np.isnan(share):
        near = share < NEAR_OPTIMAL
        note = f"{name} {total:.4g} → {total * (1 - share):.4g}{scope}"
        findings[0] = Finding(labels[0], f"{share:.1%}", note, GOOD if near else FAIR)
        sentence = f"within {NEAR_OPTIMAL:.0%} of the least effort found"
        if not near:
            sentence = f"{share:.0%} of the effort could be saved in the same time"
            sentence += "" if in_scene else ", if nothing is in the way"
        sentence += scope
    bound = "at the limits"
    if np.isinf(study.robot.limits.acceleration).any():
        bound += ", with none on acceleration"
    for index, gap, key, where in (
        (1, "time_gap", "shortest_duration", bound + ("" if in_scene else ", and no obstacle")),
        (2, "retiming_gap", "retimed_duration", "on the recorded path"),
    ):
        share, total, scope = overall(gap, "duration")
        if not np.isnan(share):
            note = f"{total:.3g} s → {np.nansum(_column(study, key)):.3g} s {where}{scope}"
            findings[index] = Finding(labels[index], f"{share:.0%}", note)
    return sentence, findings


def _replay(study: Study) -> tuple[str, list[Finding]]:
    if np.isnan(_column(study, "replay_rms_error")).all():
        return "nothing could be replayed", []
    apart = _distance(study, "Replay error", "replay_rms_error")
    return f"Gazebo's replay differs from the recording by {apart.value} RMS", [apart]


def _tracking(study: Study) -> Finding:
    if np.isnan(_column(study, "rms_tracking_error")).all():
        return Finding("Tracking error", "unknown", "the bag has no reference for these motions")
    return _distance(study, "Tracking error", "rms_tracking_error")


def _limits(study: Study) -> Finding:
    limits, label = study.robot.limits, "Nearest limit"
    sizes = {kind: getattr(limits, kind) for kind in ("velocity", "acceleration", "effort")}
    sizes["position"] = np.maximum(limits.upper - limits.lower, 1e-9) / 2
    used = {kind: 1 - _column(study, f"{kind}_margin") / size for kind, size in sizes.items()}
    # A joint that stays at an end of its range, like an open gripper, would hide all the others.
    start, end = (_column(study, f"{key}_position") for key in ("start", "end"))
    gone = abs(
        np.minimum(start - limits.lower, limits.upper - start) - _column(study, "position_margin")
    )
    parked = np.maximum(abs(end - start), gone) < (EXCEEDED - 1) * sizes["position"]
    used["position"][parked & (used["position"] < EXCEEDED)] = np.nan
    worst = [(*_worst(study, u), kind) for kind, u in used.items() if not np.isnan(u).all()]
    if not worst:
        return Finding(label, "none", "no joint that moves has a limit")
    share, _, where, kind = max(worst)
    grade = BAD if share >= EXCEEDED else FAIR if share > CLOSE_TO_LIMIT else GOOD
    return Finding(label, f"{share:.0%}", f"{kind} of {where}", grade)


def _model(study: Study) -> Finding:
    label, statuses = "Model's torque error", {joint["status"] for joint in study.result["effort"]}
    if flagged := sorted(statuses - {TORQUE, NOT_MEASURED}):
        grade = FAIR if flagged == [UNKNOWN_UNITS] else BAD
        return Finding("Effort", flagged[0], "see the warnings", grade)
    errors, efforts = (_column(study, key) ** 2 for key in ("rms_model_error", "rms_effort"))
    weights = _column(study, "duration")[:, None]
    if not (total := np.nansum(weights * efforts)):
        return Finding("Effort", NOT_MEASURED, "costs are the model's")
    share = np.sqrt(np.nansum(weights * errors) / total)
    if share > POOR_MODEL:
        return Finding(label, f"{share:.0%}", "of the measured RMS; identify may lower it", FAIR)
    return Finding(label, f"{share:.1%}", "of the measured RMS", GOOD)

"""The demo's loop: three nodes swing the double pendulum up, and a fourth asks and records."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from riem_planner.analysis.bags.recording import open_recording
from riem_planner.analysis.motions.study import analyze
from riem_planner.analysis.motions.summary import Finding
from riem_planner.inputs.files import locate
from riem_planner.pages.report import report_html
from riem_planner.ros.demo.figures import demo_figures
from riem_planner.ros.demo.run import recorded_run

URDF = "package://riem_planner/urdf/double_pendulum.urdf"
PARAMETER_FILE = "package://riem_planner/config/double_pendulum.yaml"
GOAL, COST = [math.pi, 0.0], "covariant"
HOLD = 1.0
"""Seconds recorded after the pendulum has arrived."""


def swing_up(
    folder: Path, overrides: Mapping[str, Mapping[str, Any]] | None = None, duration: float = 3.0
) -> dict[str, float]:
    """Write bag/, report.html and summary.json into an empty folder, and return the summary.

    `overrides` maps an executable to parameters that replace those of the parameter file.
    """
    with recorded_run(folder / "bag", PARAMETER_FILE, locate(URDF).read_text(), overrides) as run:
        planned_cost = run.move(goal=GOAL, duration=duration, cost=COST).cost
        run.simulate(HOLD)

    with open_recording(folder / "bag") as recording:
        summary = demo_figures(recording, COST, planned_cost)
        study = analyze(recording, COST)
    share = summary["measured_cost"] / summary["quintic_cost"]
    costs = "planned {planned_cost:.2f}, measured {measured_cost:.2f}, quintic {quintic_cost:.2f}"
    comparison = Finding("Cost against a quintic", f"{share:.0%}", costs.format(**summary))
    (folder / "report.html").write_text(report_html(study, [comparison]), encoding="utf-8")
    (folder / "summary.json").write_text(json.dumps(summary, indent=2) + "\n")
    return summary

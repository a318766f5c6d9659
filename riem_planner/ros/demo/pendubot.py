"""The demo of passive joints: the double pendulum swings up with no motor on its elbow."""

import json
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
from riem_planner.ros.demo.swing_up import COST, GOAL, HOLD, URDF

PARAMETER_FILE = "package://riem_planner/config/pendubot.yaml"
REQUEST = {"duration": 4.0, "effort_scaling": 0.75, "velocity_scaling": 0.3}
"""A quarter of the motor's torque is left for feedback, and the lower rod is not whipped round."""


def swing_pendubot(
    folder: Path, overrides: Mapping[str, Mapping[str, Any]] | None = None
) -> dict[str, float]:
    """As `swing_up`. The summary also has the largest torque that Gazebo's elbow was given."""
    with recorded_run(folder / "bag", PARAMETER_FILE, locate(URDF).read_text(), overrides) as run:
        result = run.move(goal=GOAL, cost=COST, **REQUEST)
        run.simulate(HOLD)

    with open_recording(folder / "bag", keywords={"passive": ["elbow"]}) as recording:
        ((_, torques),) = recording.states.between("effort", ["elbow"], 0, recording.duration)
        peak = float(abs(torques).max())
        summary = demo_figures(recording, COST, result.cost) | {"peak_elbow_torque": peak}
        finding = Finding("Torque on the elbow", f"{peak:g} N·m", "the largest, balancing included")
        page = report_html(analyze(recording, COST, most=0), [finding])
    (folder / "report.html").write_text(page, encoding="utf-8")
    (folder / "summary.json").write_text(json.dumps(summary, indent=2) + "\n")
    return summary

"""The example cells, planned by the command line and judged from their plan files."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.interpolate import BPoly

from riem_planner import Robot

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    ("name", "rests"),
    [
        (
            "palletising",
            {
                2: (0.57, -0.3, 0.18),
                5: (0.48, 0.33, 0.11),
                8: (0.45, -0.3, 0.18),
                11: (0.36, 0.33, 0.11),
                14: (0.33, -0.3, 0.18),
                17: (0.48, 0.33, 0.19),
            },
        ),
        (
            "machine_tending",
            {
                2: (0.74, 0, 0.45),
                5: (0.33, -0.45, 0.16),
                8: (0.17, -0.45, 0.16),
                11: (0.74, 0, 0.45),
            },
        ),
    ],
)
def test_a_cell_is_planned_and_drawn(tmp_path, name, rests):
    output, page = tmp_path / "plan.json", tmp_path / "plan.html"
    request = ROOT / "examples" / f"{name}.yaml"
    command = ["-m", "riem_planner.cli", "plan", request, "-o", output, "--html", page]
    subprocess.run([sys.executable, *command], check=True)
    plan, arm = json.loads(output.read_text()), Robot.from_urdf(ROOT / "urdf" / "arm.urdf.xacro")
    states = [
        [point["positions"], point["velocities"], point["accelerations"]]
        for point in plan["points"]
    ]
    curve = BPoly.from_derivatives([point["time_from_start"] for point in plan["points"]], states)
    for number, step in enumerate(plan["steps"][:-1], 1):
        assert (abs(curve(step["end_time"], 1)).max() < 1e-6) == (number in rests)
    for number, position in rests.items():
        for q in curve(plan["steps"][number - 1]["end_time"] - np.array([0, 0.1, 0.2])):
            assert arm.frame_pose(q, "tool").translation == pytest.approx(position, abs=1e-6)
    assert not any("passing through" in warning for warning in plan["warnings"])

    drawn = json.loads(re.search(r"shown \} = (.*);\n", page.read_text())[1])
    objects = [np.array(rows) for name, rows in drawn["poses"].items() if "objects" in name]
    moving = [np.flatnonzero(np.diff(rows[:, :3], axis=0).any(axis=1)) for rows in objects]
    shown = sorted(drawn["times"][frames[end]] for frames in moving for end in (0, -1))
    # An object moves from its pick until it is put down, which is before the wait there.
    ends = [plan["steps"][number - 1]["end_time"] for number in rests]
    assert shown[::2] == pytest.approx(ends[::2], abs=0.06)
    assert all(-0.6 < seen - end < -0.15 for seen, end in zip(shown[1::2], ends[1::2], strict=True))

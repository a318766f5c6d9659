"""The commands for other planners' output and for controllers that take set points."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from recordings import command
from refusals import refused
from robots import two_link
from scipy.interpolate import BPoly

from riem_planner import Robot, Trajectory, plan

RELEASED = Path(__file__).parents[1] / "released" / "every_key.plan.json"
ECHO = """header:
  stamp:
    sec: 0
    nanosec: 0
  frame_id: ''
joint_names:
- elbow
- shoulder
points:
- positions:
  - 0.0
  - 0.0
  velocities:
  - 0.0
  - 0.0
  accelerations: []
  effort: []
  time_from_start:
    sec: 0
    nanosec: 0
- positions:
  - 0.0
  - 1.0
  velocities:
  - 0.0
  - 0.0
  accelerations: []
  effort: []
  time_from_start:
    sec: 1
    nanosec: 500000000
---
"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("arm.urdf").write_text(two_link())
    Path("move.yaml").write_text("urdf: arm.urdf\nstart: [0, 0]\ngoal: [0.7, -0.3]\ncost: time")


def test_exit_statuses_and_report(capsys):
    Path("echo.yaml").write_text(ECHO)
    Path("cell.yaml").write_text("urdf: arm.urdf")
    status, out, _ = command(capsys, "check", "echo.yaml", "cell.yaml")
    assert (status, out.splitlines()[0]) == (0, "safe")
    assert "cubics" in out
    Path("cell.yaml").write_text("urdf: arm.urdf\nvelocity_scaling: 0.25")
    status, out, _ = command(capsys, "check", "echo.yaml", "cell.yaml")
    assert status == 1
    assert "velocity limit of 'shoulder' is exceeded by 0.25 rad/s at t = 0.7" in out
    report = json.loads(command(capsys, "check", "echo.yaml", "cell.yaml", "--json")[1])
    assert (report["safe"], report["faults"][0]["subjects"]) == (False, ["shoulder"])
    assert command(capsys, "check", "cell.yaml", "echo.yaml")[0] == 2


def test_a_file_that_is_too_coarse_is_not_called_safe(capsys):
    times = np.arange(101) / 100
    rise = 0.5 * np.polynomial.Polynomial([0, 0, 0, 10, -15, 6])(times)
    Path("line.yaml").write_text("urdf: arm.urdf\npath: {type: joints, tolerance: {joints: 2e-4}}")
    for digits, status, word in (("%.6f", 0, "safe"), ("%.3f", 3, "undecided")):
        rows = np.c_[times, rise, rise / 3]
        np.savetxt("motion.csv", rows, digits, header="t shoulder elbow")
        found, out, _ = command(capsys, "check", "motion.csv", "line.yaml")
        assert (found, out.startswith(word)) == (status, True)
    assert "the path: the points are too coarse" in out


def test_samples_lie_on_the_plan_and_end_at_the_goal(capsys):
    assert command(capsys, "plan", "move.yaml", "-o", "plan.json")[0] == 0
    assert command(capsys, "plan", "move.yaml", "-o", "motion.csv", "--rate", "5000")[0] == 0
    points = json.loads(Path("plan.json").read_text())["points"]
    states = [[p[key] for key in ("positions", "velocities", "accelerations")] for p in points]
    curve = BPoly.from_derivatives([p["time_from_start"] for p in points], states)
    rows = np.loadtxt("motion.csv", delimiter=",", skiprows=1)
    assert rows[:, 0].tolist() == (np.arange(len(rows)) / 5000).tolist()
    assert rows[-2, 0] < curve.x[-1] <= rows[-1, 0]
    assert rows[:-1, 1:3] == pytest.approx(curve(rows[:-1, 0]), abs=1e-12)
    assert rows[:-1, 3:5] == pytest.approx(curve(rows[:-1, 0], 1), abs=1e-9)
    assert rows[-1, 1:7].tolist() == [0.7, -0.3, 0, 0, 0, 0]
    for name in ("plan.json", "motion.csv"):
        assert command(capsys, "check", name, "move.yaml")[0] == 0


def test_a_name_never_starts_a_cell(capsys):
    Path("arm.urdf").write_text(two_link().replace('"elbow"', '"=1+1,x"'))
    command(capsys, "plan", "move.yaml", "-o", "motion.csv", "--rate", "100")
    header = next(csv.reader(Path("motion.csv").read_text().splitlines()))
    assert header[:3] == ["time", "position shoulder", "position =1+1,x"]
    assert command(capsys, "check", "motion.csv", "move.yaml")[0] == 0


@pytest.mark.parametrize(
    ("flags", "status", "word"),
    [
        (["--rate", "0"], 2, "above 0"),
        (["--rate", "1e5", "--duration", "11", "--cost", "acceleration"], 2, "1,000,000"),
        (["--rate", "500", "--duration", "0.01"], 1, "no plan"),
    ],
)
def test_a_failure_leaves_the_older_file(capsys, flags, status, word):
    Path("motion.csv").write_text("older")
    found, _, errors = command(capsys, "plan", "move.yaml", "-o", "motion.csv", *flags)
    assert (found, word in errors) == (status, True)
    assert [path.read_text() for path in Path().glob("motion*")] == ["older"]


def test_without_a_rate_the_output_is_json_whatever_its_name(capsys):
    status, _, errors = command(capsys, "plan", "move.yaml", "-o", "motion.csv")
    assert (status, "--rate 500" in errors) == (0, True)
    assert json.loads(Path("motion.csv").read_text())["status"] == "ok"


def test_a_plan_is_read_back():
    robot = Robot.from_urdf("arm.urdf")
    planned = plan(robot, [0, 0], {"any_of": [[2, 2], [0.7, -0.3]]})
    Path("plan.json").write_text(json.dumps(planned.to_dict()))
    loaded, times = Trajectory.load("plan.json"), np.linspace(0, planned.duration, 37)
    assert np.array_equal(loaded.sample(times)[:3], planned.sample(times)[:3])
    assert np.array_equal(loaded.sample(loaded.times), planned.sample(planned.times))
    assert (loaded.cost, loaded.certificate) == (planned.cost, planned.certificate)
    assert loaded.chosen == 1
    with refused("only the motion"):
        loaded.advice()
    with refused("only the motion"):
        plan(robot, [0, 0], [0.7, -0.3], warm_start=loaded)
    Path("echo.yaml").write_text(ECHO)
    with refused("echo.yaml", "not a plan file"):
        Trajectory.load("echo.yaml")


def test_a_released_plan_is_read():
    loaded, content = Trajectory.load(RELEASED), json.loads(RELEASED.read_text())
    assert loaded.to_dict() == content
    assert loaded.sample(loaded.duration).positions.tolist() == content["points"][-1]["positions"]

"""The riem-planner command."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from robots import collision, two_link

import riem_planner
from riem_planner.cli.main import commands

REQUEST = {"urdf": "arm.urdf", "start": [0, 0], "goal": [1, -0.5], "duration": 2}
FLAGS = ["--urdf", "cell/arm.urdf", "--duration", "2", "--start", "0,0"]
COMMAND = [sys.executable, "-m", "riem_planner.cli"]


@pytest.fixture(autouse=True)
def cell(tmp_path, monkeypatch):
    """A folder with a robot and a request, below the working folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(Path(riem_planner.__file__).parents[1]), os.pathsep)
    folder = tmp_path / "cell"
    folder.mkdir()
    (folder / "arm.urdf").write_text(two_link())
    (folder / "move.json").write_text(json.dumps(REQUEST | {"id": "move"}))
    return folder


@pytest.fixture
def run(capsys):
    """Runs a command in this process, and gives its exit status, output and errors."""

    def in_process(*arguments):
        with pytest.raises(SystemExit) as caught:
            commands.main(arguments)
        return caught.value.code, *capsys.readouterr()

    return in_process


def last_position(text):
    return json.loads(text)["points"][-1]["positions"]


def test_help_loads_no_numerical_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "--help"], capture_output=True, text=True
    )
    assert done.returncode == 0
    assert all(command in done.stdout for command in ("plan", "batch", "inspect"))
    assert "click" in done.stderr
    assert "numpy" not in done.stderr


def test_planning_loads_nothing_that_rosdep_cannot_install():
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "plan", "cell/move.json"]
    errors = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in errors.splitlines()}
    assert "numba" in loaded
    assert not loaded & {"distributed", "mcap", "rosbags", "zstandard"}


def test_a_command_names_a_package_that_rosdep_left_out():
    script = "import sys; sys.modules['mcap'] = None; import riem_planner.cli.main as m; m.main()"
    command = [sys.executable, "-c", script, "analyze", "cell"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert "analyze needs the Python package mcap" in done.stderr


def test_a_request_file_gives_a_plan_file(run):
    status, output, errors = run("plan", "cell/move.json", "-o", "plan.json")
    assert (status, output) == (0, "")
    assert "no collision geometry" in errors
    text = Path("plan.json").read_text()
    plan = json.loads(text)
    assert (plan["format"], plan["id"], plan["status"]) == (1, "move", "ok")
    assert_allclose(last_position(text), [1, -0.5])
    assert sorted(os.listdir()) == ["cell", "plan.json"]


@pytest.mark.parametrize(
    "goal",
    [
        ["--goal", "-1,0.5"],
        ["--goal", "-1", "5e-1"],
        ["--goal=[-1, 0.5]"],
        ["--goal", "elbow=0.5, shoulder=-1"],
        ["--goal", f"{-np.degrees(1)} deg, 0.5"],
        ["--goal", "-1rad,0.5rad", "--units", "degrees", "--ignore", "limits,friction"],
        ["--set", "goal=[-1, 0.5]", "--cost", "acceleration=1,kinetic=0.1"],
    ],
    ids=" ".join,
)
def test_flags_stand_in_for_the_file(run, goal):
    status, output, _ = run("plan", *FLAGS, *goal)
    assert status == 0
    assert_allclose(last_position(output), [-1, 0.5])


def test_flags_override_the_file_and_their_paths_start_here(run):
    Path("other.urdf").write_text(two_link().replace("elbow", "knee"))
    _, output, _ = run("plan", "cell/move.json", "--urdf", "other.urdf", "--goal", "0.5,0.25")
    assert json.loads(output)["joint_names"] == ["shoulder", "knee"]
    assert_allclose(last_position(output), [0.5, 0.25])


def test_no_plan_is_status_1_with_a_record(run):
    status, _, errors = run("plan", *FLAGS, "--goal", "0,9", "-o", "plan.json")
    record = json.loads(Path("plan.json").read_text())
    assert (status, record["status"]) == (1, "goal_out_of_range")
    assert "points" not in record
    assert record["message"] in errors


@pytest.mark.parametrize(
    ("arguments", "word"),
    [
        (["plan", "absent.yaml"], "absent.yaml"),
        (["plan", "cell/arm.urdf"], "arm.urdf"),
        (["plan", *FLAGS], "needs 'goal'"),
        (["plan", *FLAGS, "--goal", "nan,0"], "finite"),
        (["plan", *FLAGS, "--goal", "0,5", "1,5"], "decimal point"),
        (["plan", "cell/move.json", "--set", "strats=2"], "Did you mean"),
        (["plan", "cell/move.json", "--set", "starts"], "NAME=VALUE"),
        (["plan", "cell/move.json", "--set", "id=[1]"], "id must be"),
        (["batch", "absent.jsonl"], "absent.jsonl"),
        (["batch", os.devnull], "no request"),
        (["batch", "cell/move.json", "--jobs", "0"], "--jobs"),
    ],
    ids=lambda value: value if isinstance(value, str) else value[0],
)
def test_bad_input_is_status_2_and_leaves_the_output_alone(run, arguments, word):
    Path("plan.json").write_text("older")
    status, output, errors = run(*arguments, "-o", "plan.json")
    assert (status, output) == (2, "")
    assert word in errors
    assert Path("plan.json").read_text() == "older"
    assert sorted(os.listdir()) == ["cell", "plan.json"]


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("plan", "cell/move.json"),
        ("plan", "cell/../cell/arm.urdf"),
        ("batch", "cell/move.json"),
        ("plan", "absent/plan.json"),
        ("batch", "cell"),
    ],
)
def test_outputs_that_cannot_be_used(run, cell, command, output):
    before = {path: path.read_text() for path in cell.iterdir()}
    status, _, errors = run(command, "cell/move.json", "-o", output)
    assert status == 2
    assert output in errors
    assert {path: path.read_text() for path in cell.iterdir()} == before


@pytest.mark.parametrize(("jobs", "encoding"), [("1", "utf-8-sig"), ("2", "utf-16")])
def test_a_batch_answers_every_line_in_order(run, cell, jobs, encoding):
    lines = [
        json.dumps(REQUEST | {"id": "größe"}, ensure_ascii=False),
        "",
        '{"id": "cut", ',
        json.dumps(REQUEST | {"id": 7, "goal": [0, 9]}),
        json.dumps(REQUEST | {"id": "lost", "urdf": "absent.urdf"}),
        "x" * 2**21,
        "[1]",
        json.dumps(REQUEST | {"id": "last", "goal": [0.25, 0.5]}),
    ]
    (cell / "all.jsonl").write_bytes("\r\n".join(lines).encode(encoding))
    status, output, errors = run("batch", "cell/all.jsonl", "-o", "plans.jsonl", "--jobs", jobs)
    texts = Path("plans.jsonl").read_text().splitlines()
    records = [json.loads(text) for text in texts]
    assert (status, output) == (1, "")
    assert [(record["id"], record["status"]) for record in records] == [
        ("größe", "ok"),
        (None, "invalid_input"),
        (7, "goal_out_of_range"),
        ("lost", "invalid_input"),
        (None, "invalid_input"),
        (None, "invalid_input"),
        ("last", "ok"),
    ]
    assert "line 3" in records[1]["message"]
    assert "7/7" in errors
    assert_allclose(last_position(texts[-1]), [0.25, 0.5])


def test_inspect(run, cell):
    (cell / "arm.urdf").write_text(two_link(fore=collision('<mesh filename="gone.stl"/>')))
    status, output, _ = run("inspect", "cell/arm.urdf")
    assert status == 0
    assert all(word in output for word in ("shoulder", "revolute", "60", "4.5 kg", "gone.stl"))
    report = json.loads(run("inspect", "cell/arm.urdf", "--json", "--locked", "elbow=1")[1])
    (shoulder,) = report["joints"]
    assert (shoulder["effort"], shoulder["jerk"]) == (60, None)
    assert report["locked"] == [{"name": "elbow", "position": 1}]
    assert "no acceleration limit is given for 'shoulder', so" in report["warnings"][-1]


def test_inspect_expands_xacro_and_refuses_a_bad_file(run, cell):
    (cell / "arm.xacro").write_text(two_link().replace('value="1.5"', 'value="$(arg mass)"'))
    assert "10 kg" in run("inspect", "cell/arm.xacro", "--xacro-arg", "mass:=7")[1]
    status, output, errors = run("inspect", "cell/arm.xacro", "--xacro-arg", "mass=1,5")
    assert (status, output) == (2, "")
    assert all(word in errors for word in ("arm.xacro", "fore", "'1,5'"))

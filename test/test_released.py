"""Programs and files of the release ff5cbc2 go on working. `released/` holds what it wrote.

A cost may fall, since a better optimum is no break.
"""

import inspect
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from riem_planner import Robot, Status, Trajectory, plan, plan_batch
from riem_planner.mechanisms import Mechanism, simulate
from riem_planner.ros.client import Client
from riem_planner_interfaces import action, srv

STORED = Path(__file__).parent / "released"
SURFACE = json.loads((STORED / "surface.json").read_text())
MEMBERS = {
    Robot: """from_urdf from_description joint_names mass_matrix inverse_dynamics gravity_torque
        frame_pose frame_jacobian geometry christoffel riemann potential_hessian sectional_curvature
        covariant_derivative parallel_transport with_payload without_friction""",
    Trajectory: "joint_names duration times sample costates sensitivities advice to_dict",
    Client: "plan move execute change_scene close",
}


def output_of(*words):
    command = [sys.executable, "-m", "riem_planner.cli", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_public_names_and_arguments_remain():
    for owner, names in MEMBERS.items():
        assert set(names.split()) <= set(dir(owner))
    assert set(SURFACE["statuses"]) <= {status.value for status in Status}
    arguments = list(inspect.signature(plan).parameters)
    assert arguments[:3] == ["robot", "start", "goal"]
    assert {"warm_start", "progress"} <= set(arguments)


@pytest.mark.parametrize("command", SURFACE["flags"])
def test_flags_remain(command):
    offered = re.findall(r"--?[a-z][\w-]*", output_of(command, "--help"))
    assert set(SURFACE["flags"][command]) <= set(offered)


@pytest.mark.parametrize("name", SURFACE["launch"])
def test_launch_arguments_remain(name):
    root = ElementTree.parse(STORED.parent.parent / "launch" / name)
    assert set(SURFACE["launch"][name]) <= {argument.get("name") for argument in root.iter("arg")}


@pytest.mark.parametrize("name", SURFACE["fields"])
def test_ros_types_keep_their_exact_fields(name):
    kind, part = name.split(".")
    message = getattr(getattr(action, kind, None) or getattr(srv, kind), part)
    fields = message.get_fields_and_field_types()
    assert list(fields.items()) == list(SURFACE["fields"][name].items())


def test_a_request_with_most_keys_gives_a_plan_of_the_same_form():
    then = json.loads((STORED / "every_key.plan.json").read_text())
    now = json.loads(output_of("plan", STORED / "every_key.yaml"))
    assert set(then) <= set(now)
    assert set(then["points"][0]) <= set(now["points"][0])
    assert set(then["certificate"]) <= set(now["certificate"])
    assert now["format"] == 1 and now["cost"] < 1.02 * then["cost"]


@pytest.mark.parametrize("name", ["saved_on_windows.yaml", "saved_as_ansi.yaml"])
def test_requests_in_other_encodings_open(name):
    assert json.loads(output_of("plan", STORED / name))["id"] == "Übung"


def test_an_interrupted_batch_is_resumed(tmp_path):
    shutil.copy(STORED / "plans.jsonl.partial", tmp_path)
    plan_batch(STORED / "requests.jsonl", tmp_path / "plans.jsonl", jobs=1, progress=False)
    whole = (tmp_path / "plans.jsonl").read_text()
    assert whole.startswith((STORED / "plans.jsonl.partial").read_text())
    assert [json.loads(line)["status"] for line in whole.splitlines()] == ["ok"] * 4


def test_a_fitted_urdf_has_the_same_dynamics():
    torque = Robot.from_urdf(STORED / "fitted.urdf").inverse_dynamics([0.3, 0.8], [1, -1], [2, 3])
    np.testing.assert_allclose(torque, [2.42684224, 1.0201534], rtol=1e-6)


def test_the_demos_bag_is_analysed():
    report = json.loads(output_of("analyze", STORED / "demo_bag", "--json"))
    assert report["samples"] == 1082
    assert report["motions"][0]["measured_cost"] == pytest.approx(21.76, rel=0.01)


def test_a_mechanism_has_the_same_gradient():
    run = simulate(Mechanism.from_file(STORED / "five_bar.yaml"), step=0.004)
    assert run.gradients()[0, 0] == pytest.approx(-4.2288, rel=0.01)

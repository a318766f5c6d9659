"""The whole loop over ROS: excite, run the plan file in Gazebo, record, and identify."""

import json
import subprocess
import sys
from pathlib import Path
from xml.etree.ElementTree import tostring

import pytest
from recordings import command

from riem_planner.inputs.files import locate
from riem_planner.model.loading.urdf import read_xml_file
from riem_planner.ros.demo.run import recorded_run

URDF = "package://riem_planner/urdf/arm.urdf.xacro"
PARAMETERS = "package://riem_planner/config/arm.yaml"
EXAMPLE = Path(__file__).parents[2] / "examples" / "run_plan_file.py"


def test_a_load_that_the_controller_does_not_know_is_weighed(tmp_path, capsys):
    for name, start in (("here", "0,0.1,1.4,0,1.5,0"), ("elsewhere", "0.05,0.1,1.4,0,1.5,0")):
        flags = "--urdf", URDF, "--start", start, "--duration", 3, "-o", tmp_path / name
        assert command(capsys, "excite", *flags)[0] == 0
    load = {"simulator_node": {"payload": "{frame: tool, mass: 0.05}"}}
    description = tostring(read_xml_file(locate(URDF), None)[0], encoding="unicode")
    with recorded_run(tmp_path / "bag", PARAMETERS, description, load) as run:

        def outcome(name):
            action = "/tracking_controller/follow_joint_trajectory"
            arguments = sys.executable, EXAMPLE, tmp_path / name, action
            with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as child:
                while child.poll() is None:
                    run.simulate(0.1)
                return child.returncode, child.stderr.read()

        assert "Move it to the plan's start" in outcome("elsewhere")[1]
        assert outcome("here") == (0, "")
    flags = "--payload", "tool", "--json"
    result = json.loads(command(capsys, "identify", tmp_path / "bag", *flags)[1])
    assert result["payload"]["mass"] == pytest.approx(0.05, abs=0.01)

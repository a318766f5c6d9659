"""Launch and parameter files against the installed nodes, and nodes against bad parameters."""

import os
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from ament_index_python import get_package_prefix, get_package_share_directory
from rcl_interfaces.msg import ParameterType
from rcl_interfaces.srv import DescribeParameters, ListParameters
from ros_client import COMPILE_TIME

from riem_planner.ros.demo.run import EXECUTABLES
from riem_planner.ros.processes import NodeProcesses

SOURCE = Path(__file__).parents[2]
SHARE = Path(get_package_share_directory("riem_planner"))
NODE_NAMES = {
    "planner_node": "riem_planner",
    "controller_node": "tracking_controller",
    "simulator_node": "simulator",
}
PAGES = ("ros.md", "execution.md", "control.md", "sensors.md", "moveit.md")
DOUBLE = ParameterType.PARAMETER_DOUBLE
ROS_OWN = {"use_sim_time", "start_type_description_service"}


def sections(path):
    """A parameter file's nodes, each with the names that it is given."""
    loaded = yaml.safe_load(path.read_text())
    return {node.removeprefix("/**/"): body["ros__parameters"] for node, body in loaded.items()}


@pytest.fixture(scope="module")
def declared():
    """Executable → name → descriptor, as the running nodes give them."""
    with NodeProcesses("client", "/") as nodes:

        def call(kind, service, **fields):
            client = nodes.node.create_client(kind, service)
            nodes.wait(client.service_is_ready, service)
            return nodes.result(client.call_async(kind.Request(**fields)), service, COMPILE_TIME)

        for executable in EXECUTABLES:
            nodes.start(executable)
        found = {}
        for executable, name in NODE_NAMES.items():
            names = call(ListParameters, f"{name}/list_parameters").result.names
            described = call(DescribeParameters, f"{name}/describe_parameters", names=names)
            found[executable] = dict(zip(names, described.descriptors, strict=True))
    return found


@pytest.mark.parametrize("name", sorted(path.name for path in SOURCE.glob("launch/*")))
def test_a_launch_file_starts_installed_nodes_with_parameters_that_they_declare(name, declared):
    text = (SHARE / "launch" / name).read_text()
    root = ElementTree.fromstring(text)
    arguments = {item.get("name"): item.get("default") for item in root.iter("arg")}
    assert set(re.findall(r"\$\(var (\w+)\)", text)) == arguments.keys()
    assert all(item.get("description") for item in root.iter("arg"))
    if name != "double_pendulum.launch.xml":
        assert arguments.keys() >= {"namespace", "use_sim_time", "params_file", "bag"}
        assert arguments.keys() >= {"xacro_args", "scene", "max_velocity_scaling"}
        assert {node.get("namespace") for node in root.iter("node")} == {"$(var namespace)"}
    for node in root.iter("node"):
        package, executable = node.get("pkg"), node.get("exec")
        assert os.access(Path(get_package_prefix(package), "lib", package, executable), os.X_OK)
        *single, file = node.iter("param")
        assert {item.get("name") for item in single} <= declared[executable].keys()
        assert file.get("from") == "$(var params_file)"
    default = arguments["params_file"].replace("$(find-pkg-share riem_planner)", str(SHARE))
    assert sections(Path(default))


@pytest.mark.parametrize("name", ["arm", "double_pendulum", "gazebo", "planner"])
def test_a_parameter_file_gives_only_what_is_declared(name, declared):
    nodes = {node: declared[executable] for executable, node in NODE_NAMES.items()}
    for section, values in sections(SHARE / "config" / f"{name}.yaml").items():
        for parameters in nodes.values() if section == "/**" else [nodes[section]]:
            assert values.keys() <= parameters.keys()


def test_every_parameter_has_a_description_a_range_and_a_place_in_the_manual(declared):
    manual = "".join((SOURCE / "docs" / page).read_text() for page in PAGES)
    for parameters in declared.values():
        for name in parameters.keys() - ROS_OWN:
            assert parameters[name].description
            assert parameters[name].floating_point_range or parameters[name].type != DOUBLE
            assert f"`{name}`" in manual


def test_rviz_is_set_to_the_planners_markers():
    displays = yaml.safe_load((SHARE / "config/planner.rviz").read_text())
    topics = [item.get("Topic", {}) for item in displays["Visualization Manager"]["Displays"]]
    assert {"Value": "riem_planner/markers", "Durability Policy": "Transient Local"} in topics


@pytest.mark.parametrize(
    ("executable", "parameter", "words"),
    [
        ("planner_node", "urdf:=missing.urdf", "missing.urdf"),
        ("planner_node", "scene:=missing.yaml", "parameter 'scene'"),
        ("planner_node", "scene:='[{id: floor}]'", "floor"),
        ("planner_node", "max_velocity_scaling:=1.5", "max_velocity_scaling"),
        ("controller_node", "rate:=5.0", "rate"),
        ("controller_node", "rate:=fast", "rate"),
        ("controller_node", "cost:=time", "Riccati"),
        ("simulator_node", "initial_positions.elbo:=1.0", "elbow"),
    ],
)
def test_a_bad_parameter_ends_a_node_with_its_reason(executable, parameter, words, pendulum_urdf):
    command = [executable, "--ros-args", "-p", f"urdf:={pendulum_urdf}", "-p", parameter]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 2
    assert words in done.stderr
    assert "Traceback" not in done.stderr


TWO_SIGNALS = """
import signal, threading, types
from riem_planner.ros.running import _wake_on_signals

wakes = threading.Semaphore(0)
signal.signal(signal.SIGINT, lambda *_: None)
_wake_on_signals(types.SimpleNamespace(wake=wakes.release))
for _ in range(2):
    signal.raise_signal(signal.SIGINT)
    assert wakes.acquire(timeout=10)
"""


def test_the_second_signal_that_ros2_launch_sends_prints_no_traceback():
    ended = subprocess.run([sys.executable, "-c", TWO_SIGNALS], capture_output=True, check=False)
    assert (ended.returncode, ended.stderr) == (0, b"")

"""The nodes and Gazebo, started once for the tests of this folder."""

import pytest
from moveit_arm import CAP, HOME, succeeds
from moveit_client import MoveGroupClient
from moveit_messages import (
    joints,
    state,
    write_config,
)
from moveit_msgs import msg
from ros_client import Rig

from riem_planner.inputs.files import locate
from riem_planner.ros.demo.pick_and_place import PARAMETER_FILE, URDF
from riem_planner.ros.processes import NodeProcesses


@pytest.fixture(scope="package")
def rig(tmp_path_factory):
    config = write_config(tmp_path_factory.mktemp("arm_moveit_config"))
    planner = {"moveit": True, "moveit_config": str(config), "max_velocity_scaling": CAP}
    planner |= {"least_planning_time": 60.0}
    own = config / "planner.yaml"
    own.write_text(locate(PARAMETER_FILE).read_text().replace(URDF, f"{config}/arm.urdf.xacro"))
    with NodeProcesses("client", "/") as nodes:
        nodes.start("planner_node", own, planner)
        nodes.start("controller_node", locate(PARAMETER_FILE))
        nodes.start("simulator_node", locate(PARAMETER_FILE), {"real_time_factor": 2.0})
        rig = Rig(nodes, "tracking_controller")
        rig.group = MoveGroupClient(nodes)
        yield rig


@pytest.fixture
def group(rig):
    yield rig.group
    assert rig.group.apply(msg.PlanningScene(robot_state=state(HOME, is_diff=False)))


@pytest.fixture
def at_home(rig, group):
    rig.simulate(0.05)
    if abs(rig.position - HOME).max() > 1e-3:
        succeeds(group.move(joints(HOME)))
    rig.simulate(0.05)
    rig.forget()

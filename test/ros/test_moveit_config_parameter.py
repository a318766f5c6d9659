"""The planner node with a MoveIt configuration, and with a robot that has no masses."""

import re

from mock_rig import HIGH, URDF, mock_rig
from moveit_packages import controllers, write_checkout
from refusals import refused
from ros_client import Result

from riem_planner.ros.planner.controller_choice import controller_name

FILE = "config/moveit_controllers.yaml"
TWO_ARMS = controllers(left=["a", "b"], right=["c", "d"])
ROS_1 = {"controller_list": [{"name": "", "type": "FollowJointTrajectory", "joints": ["a"]}]}


def chosen(config="", given=False, **values):
    defaults = {"controller": "tracking_controller", "joints": [], "group": "", "xacro_args": {}}
    return controller_name(defaults | {"moveit_config": str(config)} | values, given)


def test_the_parameter_comes_first_then_the_configuration_then_the_usual_name(tmp_path):
    config = write_checkout(tmp_path)
    assert chosen(config, True, controller="mine") == "mine"
    assert chosen(config) == chosen(config, True, controller="") == "arm"
    assert chosen() == "tracking_controller"
    assert chosen("", True, controller="") == "joint_trajectory_controller"


def test_a_controller_is_never_guessed(tmp_path):
    config = write_checkout(tmp_path, {FILE: TWO_ARMS})
    assert chosen(config, joints=["d", "c"]) == "right"
    with refused("'left', 'right'", "parameter 'controller'"):
        chosen(config)
    with refused("'arm', 'hand'"):
        chosen(write_checkout(tmp_path, {FILE: controllers(arm=["a", "b"], hand=["c"])}), group="g")
    with refused("parameter 'controller'"):
        chosen(write_checkout(tmp_path, {FILE: ROS_1}))


def test_an_arm_with_no_masses_moves_and_stops_under_the_configuration_s_controller(tmp_path):
    config = write_checkout(tmp_path, {FILE: controllers(arm_controller=["shoulder", "elbow"])})
    planner = {"moveit_config": str(config), "controller": "", "limits": ""}
    with mock_rig(
        tmp_path, planner=planner, urdf=re.sub("<inertial>.*?</inertial>", "", URDF)
    ) as rig:
        rig.place()
        handle = rig.move()
        handle.cancel_goal_async()
        rig.assert_ends(handle, Result.CANCELLED)
        assert rig.position[0] < HIGH[0] - 0.2
        result = rig.assert_ends(rig.send(HIGH), Result.OK, "torque is unchecked")
    peak = max(abs(point.accelerations[0]) for point in result.trajectory.points)
    assert 1 < peak <= 2

"""The planner node's parameters `moveit_config` and `controller`. No node is started."""

from moveit_packages import ARM, controllers, write_checkout
from refusals import refused

from riem_planner.ros.parameters import ROBOT_KEYS, ROBOT_SOURCES, when_described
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


def test_the_parameters_reach_the_robot(tmp_path):
    (faster := tmp_path / "faster.yaml").write_text("elbow: {has_velocity_limits: false}")
    values = {key.name: "" for key in (*ROBOT_SOURCES, *ROBOT_KEYS)} | {"robot_description": ARM}
    values |= {"moveit_config": str(write_checkout(tmp_path)), "override_limits": str(faster)}
    robots = []
    when_described(None, values, lambda load: robots.append(load()))
    assert robots[0].limits.acceleration.tolist() == [2, 4]
    assert robots[0].limits.velocity.tolist() == [3, float("inf")]

"""Taking a robot's files from a MoveIt configuration."""

import json

import jsonschema
import numpy as np
import pytest
from moveit_packages import ARM, SRDF, controllers, write_checkout
from recordings import command
from refusals import refused, warned

from riem_planner import Robot
from riem_planner.batch.digests import Digests
from riem_planner.batch.request_lines import Line
from riem_planner.request.files import RequestSplitter
from riem_planner.request.json_schema import request_schema

CONTROLLERS = "config/moveit_controllers.yaml"
JOINTS = ["shoulder", "elbow"]
ROS_1 = {"controller_list": [{"name": "", "type": "FollowJointTrajectory", "joints": JOINTS}]}
MANAGED = {
    "controller_manager": {
        "ros__parameters": {
            "update_rate": 100,
            "arm": {"type": "joint_trajectory_controller/JointTrajectoryController"},
        }
    },
    "arm": {"ros__parameters": {"joints": JOINTS}},
}
NESTED = {"/**/move_group": {"ros__parameters": controllers(arm=[f"$(var p){j}" for j in JOINTS])}}
XACRO = """<robot xmlns:xacro="http://www.ros.org/wiki/xacro" name="$(arg robot_name)">
<xacro:include filename="parts.srdf.xacro"/></robot>"""
LAYOUTS = {
    "the Setup Assistant's": {},
    "ROS 1's controllers": {CONTROLLERS: None, "config/controllers.yaml": ROS_1},
    "ros2_control's alone": {CONTROLLERS: "a: 1", "config/ros2_controllers.yaml": MANAGED},
    "a parameter file": {CONTROLLERS: NESTED},
    "a hand's controller too": {CONTROLLERS: controllers(hand=["grip"], arm=JOINTS)},
    "by hand": {
        ".setup_assistant": None,
        "config/arm.srdf": None,
        "urdf/arm.urdf": ARM,
        "srdf/arm.srdf.xacro": XACRO,
        "srdf/parts.srdf.xacro": SRDF,
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_robot(layout, tmp_path):
    robot = Robot.from_moveit_config(write_checkout(tmp_path, LAYOUTS[layout]))
    assert robot.joint_names == JOINTS
    assert robot.limits.acceleration.tolist() == [2, 4]
    assert [state.name for state in robot.semantics.states] == ["up"]
    assert robot.warnings == ()


def test_a_package_is_found_by_its_name(tmp_path, monkeypatch):
    write_checkout(tmp_path)
    with refused("moveit_config", "cannot find the package 'arm_moveit_config'"):
        Robot.from_moveit_config("arm_moveit_config")
    monkeypatch.setenv("ROS_PACKAGE_PATH", str(tmp_path))
    for name in ("arm_moveit_config", "package://arm_moveit_config/config"):
        assert Robot.from_description(ARM, moveit_config=name).limits.acceleration[1] == 4


def test_keys_come_before_the_configuration(tmp_path):
    config = write_checkout(tmp_path)
    assert Robot.from_moveit_config(config, group="hand").joint_names == ["grip"]
    assert Robot.from_moveit_config(config, locked={"elbow": 1}).joint_names == ["shoulder"]
    assert np.isinf(Robot.from_moveit_config(config, limits={}).limits.acceleration).all()


def test_a_support_package_s_limits_are_found_by_the_urdf_s_name(tmp_path):
    config = write_checkout(tmp_path)
    support = tmp_path / "arm_description" / "config"
    support.mkdir()
    (config / "config/joint_limits.yaml").rename(support / "other_joint_limits.yaml")
    assert warned(Robot.from_moveit_config(config).warnings, "no joint_limits.yaml")
    (support / "other_joint_limits.yaml").rename(support / "arm_joint_limits.yaml")
    assert Robot.from_moveit_config(config).limits.acceleration.tolist() == [2, 4]


@pytest.mark.parametrize(
    ("joints", "word"),
    [({"a": ["shoulder"], "b": ["elbow"]}, None), ({"a": ["knee"]}, "'knee'"), ({}, "no traj")],
)
def test_two_arms_are_both_planned_and_with_no_controller_all_joints(joints, word, tmp_path):
    robot = Robot.from_moveit_config(write_checkout(tmp_path, {CONTROLLERS: controllers(**joints)}))
    assert robot.joint_names == JOINTS + ["grip"] * bool(word)
    assert [word in warning for warning in robot.warnings] == [True] * bool(word)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({".setup_assistant": None}, ["no URDF", "Give 'urdf'"]),
        ({"config/arm.srdf": None}, ["no SRDF", "Give 'srdf'"]),
        ({"config/arm.srdf": None, "a.srdf": SRDF, "b.srdf": SRDF}, ["a.srdf, b.srdf"]),
        ({".setup_assistant": "[1]"}, [".setup_assistant", "mapping"]),
        ({CONTROLLERS: {"controller_names": ["arm"]}}, ["moveit_controllers.yaml", "'arm'"]),
    ],
)
def test_what_is_missing_or_unclear_is_refused(changes, words, tmp_path):
    with refused(*words):
        Robot.from_moveit_config(write_checkout(tmp_path, changes))


def test_a_request_and_a_batch_follow_the_configuration_s_files(tmp_path):
    config = write_checkout(tmp_path)
    request = {"moveit_config": str(config.relative_to(tmp_path)), "start": "up", "goal": [0, 0]}
    jsonschema.validate(request, request_schema())
    splitter, line = RequestSplitter(tmp_path), Line._make([None] * len(Line._fields))
    line, digests = line._replace(text=json.dumps(request)), Digests(tmp_path, None)
    assert splitter.split(request)[0].limits.acceleration[0] == 2
    before = digests.sign(line).digest
    (config / "config/joint_limits.yaml").write_text("joint_limits: {}")
    assert splitter.split(request)[0].limits.acceleration[0] == np.inf
    assert digests.sign(line).digest != before


def test_the_command_line(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(write_checkout(tmp_path).parent)
    (tmp_path / "fast.yaml").write_text("shoulder: {has_velocity_limits: true, max_velocity: 9}")
    flags = "--moveit-config", "arm_moveit_config", "--override-limits", tmp_path / "fast.yaml"
    report = json.loads(command(capsys, "inspect", *flags, "--json")[1])
    assert [(one["velocity"], one["acceleration"]) for one in report["joints"]] == [(9, 2), (5, 4)]
    ends = "--start", "up", "--goal", "1,0", "--cost", "time"
    made = json.loads(command(capsys, "plan", *flags, *ends)[1])
    assert made["points"][-1]["time_from_start"] == pytest.approx(2 * (0.5 / 2) ** 0.5, rel=2e-3)

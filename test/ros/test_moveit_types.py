"""MoveIt's types in this environment against Jazzy's, and the node without them."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from ament_index_python import get_package_share_directory
from rosbags.typesys import Stores, get_typestore

JAZZY = """
action/MoveGroup 8c41d70908a2d26b564ddac31e9710f697a753bbd2a4d229542f76271daefc0b
action/ExecuteTrajectory e1ed3386f275fc8cea91cc78701074f892e78e583be2f8063eea5616dd1065fc
msg/DisplayTrajectory dd351cbd6d9986eb019306910ec09236a136a02dbc0b3465707cb62f2d56e22b
msg/PlanningScene 0f58540ad5eab4b9ea827d53b763c793d8cabd202b3b301fcee25afa4ce1bd80
msg/CollisionObject 74b0acd6d56be032bf4f764b2c2633f50588b5fb2bd71e97206c59052747cf7e
msg/AttachedCollisionObject 7fdfe7951a33a857f20fc42c9ed410a38d06dd0c209ac774ecea746dc487dc41
srv/ApplyPlanningScene 8e6134783db0987c0acedbfd2f16f608a8f7a54e83a7bbb372e851af419f4d72
srv/GetCartesianPath b19f501df5d378141d918199894c3ad24533e76021a880b15dc5d62fec8d7b1a
srv/GetMotionPlan 0e118e1d8d53d5fea8eea309fc06a58239fa0e617864127e7de8399ab7335b27
srv/GetPlannerParams 770299091d17ec6f49840b0c5f9fee51a51508c0d5c4b5b561ec3b878fbbfa42
srv/GetPlanningScene 7ed7e96238b902174d985b0eb739ea08c95377e8e46a6a9014c22497faf79cd2
srv/GetPositionFK 2f16ec361a135d84b85a29385abeb9eeb025e39c09038bd6b2826645edc7edad
srv/GetPositionIK 054ed6f6f71a09b01b5246c5d80beb4dacc6f444f58df039849c76292933e9e3
srv/GetStateValidity e9fcd24ae0fd8c2f16d4afe397efaf03427d1f899fe91ecf6cb7f7f1c6ca8720
srv/QueryPlannerInterfaces c7550fca36d2ac8b3463b25c723baaf7ecd313d659d23d519c021b519e07b431
srv/SetPlannerParams ad1d0693c449aaa77e5b55619af75e1b34bdcac05acbfcbcffd62819f9ac817d
"""
"""From a build of moveit_msgs 2.6.0. A hash covers every type that its own holds."""


def type_hash(package, name):
    described = Path(get_package_share_directory(package), f"{name}.json").read_text()
    return json.loads(described)["type_hashes"][0]["hash_string"]


@pytest.mark.parametrize(("name", "digest"), [line.split() for line in JAZZY.strip().splitlines()])
def test_a_type_of_moveit_is_jazzys(name, digest):
    assert type_hash("moveit_msgs", name) == f"RIHS01_{digest}"


def test_the_type_of_tf_static_is_jazzys():
    jazzy = get_typestore(Stores.ROS2_JAZZY).hash_rihs01("tf2_msgs/msg/TFMessage")
    assert type_hash("tf2_msgs", "msg/TFMessage") == jazzy


WITHOUT = """
import sys
sys.modules.update(dict.fromkeys(["moveit_msgs", "octomap_msgs", "shape_msgs", "tf2_msgs"]))
from riem_planner.ros.planner_node import main
main()
"""


def test_the_node_needs_them_only_for_moveits_interface():
    command = [sys.executable, "-c", WITHOUT, "--ros-args", "-p", "moveit:=true"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 2
    assert "need the ROS package moveit_msgs." in done.stderr
    assert "Traceback" not in done.stderr

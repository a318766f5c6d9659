"""Joints that are not planned stand where a planning scene has them."""

import json

import numpy as np
import pytest
import yaml
from refusals import refused, warned
from robots import collision, joint, link, two_link, urdf
from scenes import primitive

from riem_planner import Robot, plan, plan_batch
from riem_planner.cli.main import commands
from riem_planner.request.files import parse_options
from riem_planner.request.keywords import make_task

UP = (0, 0, 1)
CELL = urdf(
    link("base"),
    link("turret", 1.0),
    link("boom", 2.0, (0.3, 0, 0), extra=collision('<box size="0.5 0.04 0.04"/>', (0.35, 0, 0))),
    link("gate", 1.0, extra=collision('<box size="0.5 0.05 0.1"/>', (0.25, 0, 0))),
    joint("slew", "base", "turret", xyz=(0, 0, 0.3), axis=UP, velocity=1.5),
    joint("lift", "turret", "boom", lower=-0.2, upper=1.4, velocity=1.5),
    joint("hinge", "base", "gate", xyz=(0.9, 0, 0.3), axis=UP, lower=-3.2, upper=3.2),
)
"""With the hinge at 3.1, the gate lies across the boom's level sweep."""
MIMIC = '<mimic joint="left" multiplier="-2" offset="0.01"/>'
GRIPPER = two_link(
    link("left_jaw", 0.1),
    link("right_jaw", 0.1),
    joint("left", "tool", "left_jaw", "prismatic", lower=0, upper=0.04),
    joint("right", "tool", "right_jaw", "prismatic", extra=MIMIC),
)
BALL = primitive("ball", "sphere", [0.02])


def state(velocity=(), **positions):
    joints = {"name": [*positions], "position": [*positions.values()], "velocity": [*velocity]}
    return {"robot_state": {"joint_state": joints, "is_diff": True}}


def gripping(scene, locked=None, **request):
    robot = Robot.from_urdf(GRIPPER, joints=["shoulder", "elbow"], locked=locked)
    return make_task(robot, [0, 0], [1, 1], scene=scene, **request)


def greatest_lift(record):
    return max(point["positions"][1] for point in record["points"])


def test_the_plan_clears_a_gate_that_the_scene_has_closed(tmp_path):
    (tmp_path / "cell.urdf").write_text(CELL)
    (tmp_path / "scene.yaml").write_text(yaml.safe_dump(state(slew=-1, lift=0, hinge=3.1)))
    arm, ends = {"joints": ["slew", "lift"]}, {"start": [-1, 0], "goal": [1, 0]}
    robot = Robot.from_urdf(CELL, **arm)
    records = [plan(robot, **ends, scene=tmp_path / "scene.yaml").to_dict()]
    request = {"urdf": str(tmp_path / "cell.urdf"), **arm, **ends}
    plan_batch([request | {"scene": tmp_path / "scene.yaml"}], records.append, jobs=1)
    (tmp_path / "request.yaml").write_text(json.dumps(request | {"scene": "scene.yaml"}))
    with pytest.raises(SystemExit):
        commands.main(["plan", str(tmp_path / "request.yaml"), "-o", str(tmp_path / "plan.json")])
    records.append(json.loads((tmp_path / "plan.json").read_text()))
    locked = plan(Robot.from_urdf(CELL, locked={"hinge": 3.1}), **ends).to_dict()
    assert greatest_lift(locked) > 0.15
    assert [*map(greatest_lift, records)] == pytest.approx([greatest_lift(locked)] * 3)
    assert greatest_lift(plan(robot, **ends).to_dict()) < 1e-3  # the caller's robot is unchanged


def test_dynamics_and_loads_follow_the_scene():
    load = {"frame": "tool", "mass": 1, "com": [0.1, 0, 0]}
    request = {"payload": load, "attached": [{"link_name": "tool", "object": BALL, "mass": 2}]}
    free = Robot.from_urdf(two_link(), joints=["shoulder"], payload=load)
    posed = make_task(
        free, {"shoulder": 0, "elbow": np.pi / 2}, [1], scene=state(elbow=np.pi / 2), **request
    )
    assert posed.robot.gravity_torque([0]) == pytest.approx(9.81 * (3 * 0.3 + 5.5 * 0.6))
    assert posed.scene.solids[0].placement.translation == pytest.approx([0.6, 0, 0.4])
    assert not posed.warnings


def test_an_obstacle_and_a_goal_in_a_frame_that_the_scene_moves():
    ball = primitive("ball", "sphere", [0.02], (0.1, 0, 0)) | {"header": {"frame_id": "gate"}}
    scene = state(hinge=np.pi / 2) | {"world": {"collision_objects": [ball]}}
    goal = {"frame": "boom", "position": [0.2, 0, 0], "relative_to": "gate"}
    task = make_task(Robot.from_urdf(CELL, joints=["slew", "lift"]), [0, 0], goal, scene=scene)
    assert task.scene.solids[0].placement.translation == pytest.approx([0.9, 0.1, 0.3])
    assert task.goal.position == pytest.approx([0.9, 0.2, 0.3])


def test_the_scene_s_own_load_is_gripped_as_the_scene_has_the_arm():
    part = primitive("part", "sphere", [0.02], (0, 0, 1.1)) | {"header": {"frame_id": "base"}}
    scene = state(shoulder=np.pi / 2, elbow=0)
    scene["robot_state"]["attached_collision_objects"] = [{"link_name": "tool", "object": part}]
    assert gripping(scene).scene.solids[0].placement.translation == pytest.approx([0.5, 0, 0])


@pytest.mark.parametrize(
    ("stated", "locked", "expected", "warning"),
    [
        ({"left": 0.03}, None, (0.03, -0.05), None),
        ({"right": -0.05}, None, (0.03, -0.05), None),
        ({"left": 0.03, "right": -0.05, "elbow": np.nan, "flange": 0}, None, (0.03, -0.05), None),
        ({"left": 0.03, "right": 0.0}, None, (0.03, 0.0), "although mimicking"),
        ({"left": 0.03}, {"left": 0.03}, (0.03, -0.05), None),
        ({"left": 9.0}, {"left": 0.01}, (0.01, -0.01), "'locked' comes first"),
        ({"right": -0.05}, {"left": 0.01}, (0.01, -0.01), "'locked' comes first"),
        ({"left": 0.03}, {"right": -0.01}, (0.01, -0.01), "'locked' comes first"),
        ({"lefft": 0.03}, None, (0.0, 0.01), "Did you mean 'left'"),
        ({"flange": 0.5}, None, (0.0, 0.01), "is fixed"),
        ({"left": 0.03, "velocity": [0.2]}, None, (0.03, -0.05), "moving at 0.2"),
    ],
)
def test_mimics_locks_and_strange_names(stated, locked, expected, warning):
    task = gripping(state(**stated), locked, units="degrees")
    assert tuple(task.robot.tree.selection.locked.values()) == pytest.approx(expected)
    unplaced = [text for text in task.warnings if "has no position" in text]
    assert len(unplaced) == (not {"left", "right"} & set(stated))
    others = [text for text in task.warnings if text not in unplaced]
    assert [warning in text for text in others] == ([True] if warning else [])


def test_a_ros_goal_s_scene_does_not_move_measured_joints():
    task = gripping(**parse_options(json.dumps({"scene": state(left=0.03)})))
    assert task.robot.tree.selection.locked["left"] == 0
    assert warned(task.warnings, "'left'", "the node's own position")


def test_the_same_positions_share_their_prepared_geometry():
    robot = Robot.from_urdf(GRIPPER, joints=["shoulder", "elbow"])
    trees = [
        make_task(robot, [0, 0], [1, 1], scene=state(left=left)).robot.tree
        for left in (0.03, 0.02, 0.03, 0.0)
    ]
    assert trees[0] is trees[2] is not trees[1]
    assert trees[3] is robot.tree


@pytest.mark.parametrize(
    ("scene", "words"),
    [
        (state(left=np.nan), ["'left'", "finite"]),
        (state(left=40), ["'left'", "outside its range", "locked"]),
        (state(right=1), ["'left'", "outside its range"]),
        ({"robot_state": {"joint_state": {"name": ["left"], "position": [0, 1]}}}, ["1 names"]),
        ({"robot_state": {"joint_state": {"position": [0.03]}}}, ["0 names"]),
        ({"robot_state": {"joint_state": {"name": ["left", "left"]}}}, ["twice"]),
        ({"robot_state": {"joint_state": {"positions": [0.03]}}}, ["Did you mean 'position'"]),
        ({"is_diff": True}, ["is_diff", "whole scene"]),
        ({"is_diff": "True", "world": {"collision_objects": [BALL]}}, ["is_diff"]),
    ],
)
def test_what_cannot_be_trusted_is_refused(scene, words):
    with refused(*words):
        gripping(scene)


@pytest.mark.parametrize("joints", [{"name": ["left"]}, {"name": ["elbow"], "position": [0]}])
def test_a_joint_state_that_leaves_out_an_unplanned_joint_is_pointed_out(joints):
    scene = {"robot_state": {"joint_state": joints}}
    assert warned(gripping(scene).warnings, "no position", "'left' at 0")
    assert not warned(gripping(scene, locked={"left": 0.01}).warnings, "no position")

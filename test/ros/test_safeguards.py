"""What the node keeps for all goals (a speed cap, a fixed scene), and what it warns of."""

import json
import math

import numpy as np
import pytest
import yaml
from mock_rig import HIGH, LOW, NAMES, WITH_GRIPPER, mock_rig
from ros_client import Result, box, rows
from sensor_msgs.msg import JointState

from riem_planner.ros.messages import to_reference

CAP = 0.5
FLOOR = box("floor", (0, 0, -1.2), (4, 4, 0.1))
"""Its top is 0.08 below the hanging claw, which reaches it if the finger is out."""
CELL = {
    "world": {"collision_objects": [FLOOR, box("wall", (-0.9, 0, 0), (0.1, 1, 1))]},
    "robot_state": {"joint_state": {"name": ["finger"], "position": [0.15]}},
}
NEAR = LOW + np.array([0.1, 0.0])


def named(q):
    return JointState(name=NAMES, position=np.array(q, float).tolist())


@pytest.fixture(scope="module")
def nodes(tmp_path_factory):
    """The arm's controller has its joints in reverse, and not the gripper's finger."""
    folder = tmp_path_factory.mktemp("rig")
    (folder / "cell.yaml").write_text(yaml.dump({"scene": CELL, "clearance": 0.005}))
    planner = {"max_velocity_scaling": CAP, "scene": str(folder / "cell.yaml"), "path_tolerence": 1}
    with mock_rig(
        folder, planner=planner, controller={"joints": NAMES[::-1]}, urdf=WITH_GRIPPER
    ) as rig:
        yield rig


@pytest.fixture
def rig(nodes):
    nodes.place()
    return nodes


def test_the_fixed_scene_places_a_joint_only_until_it_is_measured(nodes):
    hanging = named([-math.pi / 2, 0.0])
    assert nodes.call(hanging, named(LOW)).status == Result.GOAL_IN_COLLISION
    assert "'finger' is not measured" in nodes.call(named(NEAR), named(LOW)).message
    reviewed = nodes.call(named(nodes.position + 0.05))
    handle = nodes.send(plan_id=reviewed.plan_id, execute=True)
    nodes.assert_ends(handle, Result.OK, "'finger' is not measured, and is taken to be at 0.15")
    nodes.place(style="order_and_extras")
    assert nodes.call(hanging, named(LOW)).status == Result.OK


def test_the_cap_binds_every_goal_and_reviewed_plans(rig):
    far = named([-0.5, 0.0])
    for options, speed in (
        ("", CAP),
        ("velocity_scaling: 0.9", CAP),
        ("velocity_scaling: 0.2", 0.2),
    ):
        result = rig.call(far, cost="time", options=options)
        plan = to_reference(result.trajectory, NAMES)
        assert abs(plan.at(np.linspace(0, plan.end, 999), 1)[:, 0]).max() == pytest.approx(
            speed, 1e-2
        )
        assert ("lowered to" in result.message) == ("0.9" in options)
    assert rig.call(far, options="velocity_scaling: 2").status == Result.INVALID_INPUT
    refusal = rig.call(far, duration=0.9)
    assert (refusal.status, "max_velocity_scaling" in refusal.message) == (
        "duration_too_short",
        True,
    )
    reviewed = rig.call(far, cost="time", options="velocity_scaling: 1")
    rig.assert_ends(rig.send(plan_id=reviewed.plan_id, execute=True), Result.OK, "lowered to")
    assert 0.95 * CAP < abs(rig.commanded()[2][:, 0]).max() <= CAP + 1e-6


def test_a_resting_arm_is_not_given_a_jump_in_acceleration(rig):
    options = "start_acceleration: {shoulder: 2, elbow: 0}"
    reviewed = rig.call(named(NEAR), options=options)
    for handle in (
        rig.send(named(NEAR), options=options, execute=True),
        rig.send(plan_id=reviewed.plan_id, execute=True),
    ):
        rig.assert_ends(handle, Result.START_MISMATCH, "start_acceleration")
    assert rig.sent == []


def test_no_goal_and_no_change_gets_round_the_fixed_scene(rig):
    into_wall, part = named([math.pi, 0.0]), box("part", (0, 0, 0.1), (0.02,) * 3)
    assert rig.call(into_wall).status == Result.GOAL_IN_COLLISION
    ways = [
        {"scene": [box("wall", (9, 9, 9))]},
        {"attached": [{"link_name": "tool", "object": {"id": "wall"}}]},
        {"allowed_contacts": [["wall", "fore"]]},
    ]
    for options in (*ways, {"ignore": ["collisions"]}):
        refusal = rig.ask(into_wall, execute=True, options=json.dumps(options))
        assert (refusal.status, "fixed scene" in refusal.message) == ("invalid_input", True)
    for change in (*ways, {"remove": ["wall"]}):
        refusal = rig.change(**change)
        assert (refusal.status, "fixed scene" in refusal.message) == ("invalid_input", True)
        assert refusal.objects == ["floor", "wall"]
    assert rig.call(into_wall, options="scene: []").status == Result.GOAL_IN_COLLISION
    assert "raised to" in rig.call(named(NEAR), options="clearance: 0").message
    held = {"link_name": "tool", "object": part, "mass": 0}
    assert rig.change(attached=[held], allowed_contacts=[["part", "floor"]]).status == Result.OK
    assert rig.change(remove=["part"]).objects == ["floor", "wall"]
    assert rig.sent == []


def test_what_is_ignored_or_ambiguous_is_said(rig):
    order = "in the controller's order, which is not the URDF's: elbow, shoulder"
    plain = rig.call(named(NEAR))
    assert order not in plain.message
    assert "'path_tolerence' is unknown" in plain.message
    assert order in rig.call(NEAR[::-1]).message
    assert order in rig.call(options=f"goal: {NEAR[::-1].tolist()}").message
    pressing = JointState(name=NAMES, position=NEAR.tolist(), effort=[5.0, 0.0])
    assert "goal.effort is not used" in rig.call(pressing).message
    rig.place(style="order_and_extras")
    start = JointState(name=[*NAMES, "finger"], position=[*LOW, 0.1])
    result = rig.assert_ends(rig.send(named(NEAR), start, execute=True), Result.OK, "where `start`")
    assert rows(result.trajectory, "positions").shape[1] == 2


def test_a_gripper_that_opens_into_the_path_stops_the_arm(nodes):
    nodes.place(style="order_and_extras")
    nodes.change(scene=[box("lamp", (1.25 * math.cos(0.6), 0, 1.25 * math.sin(0.6)))])
    reviewed = nodes.call(named([HIGH[0], 0.0]))
    handle = nodes.send(plan_id=reviewed.plan_id, execute=True)
    nodes.under_way(handle, lambda: nodes.position[0] > -0.95)
    nodes.set("arm", style="gripper_open")
    nodes.assert_ends(handle, Result.COLLISION, "rests on its path")
    assert nodes.position[0] < 0.4
    nodes.change(remove=["lamp"])


def test_a_finger_that_is_measured_out_of_its_range_has_the_arm_brake_on_its_path(nodes):
    nodes.place(style="order_and_extras")
    handle = nodes.send(plan_id=nodes.call(named([HIGH[0], 0.0])).plan_id, execute=True)
    nodes.under_way(handle, lambda: nodes.position[0] > -0.95)
    nodes.set("arm", style="finger_off")
    nodes.assert_ends(handle, Result.COLLISION, "rests on its path")

"""What the node keeps for all goals (a speed cap, a fixed scene), and what it warns of."""

import json
import math

import numpy as np
import pytest
import rclpy
import yaml
from control_msgs.msg import JointTrajectoryControllerState
from diagnostic_msgs.msg import DiagnosticArray
from mock_rig import HIGH, LOW, NAMES, SHAPES, mock_rig
from rclpy.executors import SingleThreadedExecutor, TimeoutException
from rclpy.subscription import Subscription
from robots import collision, joint, link, two_link
from ros_client import Result, box, rows
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState

from riem_planner.ros.messages import to_reference
from riem_planner.ros.planner_node import PlannerNode

URDF = two_link(
    link("claw", 0.1, extra=collision('<box size="0.04 0.04 0.04"/>', (0.03, 0, 0))),
    joint("finger", "tool", "claw", "prismatic", axis=(1, 0, 0), lower=0, upper=0.2),
    **SHAPES,
)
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
    with mock_rig(folder, planner=planner, controller={"joints": NAMES[::-1]}, urdf=URDF) as rig:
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


def test_the_diagnostics_speak_of_the_controllers_joints_before_any_goal(tmp_path):
    """On hardware, where the finger's missing acceleration limit would forbid every motion."""
    settings = {"planner": {"use_sim_time": False}, "arm": {"simulated": False}, "urdf": URDF}
    with mock_rig(tmp_path, **settings, probe=False) as rig:
        said = rig.listen(DiagnosticArray, "/diagnostics")
        rig.nodes.wait(lambda: said and said[-1].status[0].message == "ready", "'ready'", 30)


def test_frequent_topics_do_not_wake_an_idle_planner_and_are_not_missed(tmp_path):
    (tmp_path / "arm.urdf").write_text(URDF)
    given = ["-p", f"urdf:={tmp_path / 'arm.urdf'}", "-p", "use_sim_time:=true"]
    rclpy.init(args=["--ros-args", "-r", "__ns:=/idle", "-r", "/clock:=/idle/clock", *given])
    try:
        planner, executor = PlannerNode(), SingleThreadedExecutor()
        executor.add_node(planner)
        robot = rclpy.create_node("robot")
        states = robot.create_publisher(JointState, "joint_states", 10)
        clock = robot.create_publisher(Clock, "/clock", 10)
        kind, topic = JointTrajectoryControllerState, "tracking_controller/controller_state"
        reports = robot.create_publisher(kind, topic, 10)
        assert all(p.get_subscription_count() for p in (states, clock, reports))
        woken = []
        states.publish(JointState(name=["finger"], position=[0.125]))
        for step in range(1, 600):
            states.publish(JointState(name=NAMES, position=[1e-3 * step, 0.0]))
            reports.publish(kind())
            clock.publish(Clock(clock=rclpy.time.Time(seconds=step).to_msg()))
            try:
                handler, entity, _ = executor.wait_for_ready_callbacks(timeout_sec=0.001)
            except TimeoutException:
                continue
            woken.append(entity)
            handler()
        assert not [entity.topic_name for entity in woken if isinstance(entity, Subscription)]
        assert planner._live.measured() == {"shoulder": 0.599, "elbow": 0.0, "finger": 0.125}
        assert planner._live.now() == 599
        planner.destroy_node()
        robot.destroy_node()
    finally:
        rclpy.shutdown()

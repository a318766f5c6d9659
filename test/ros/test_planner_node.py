"""The action and the service of a real planner_node that has no controller."""

import json
import math
import signal
from pathlib import Path

import numpy as np
import pytest
from action_msgs.msg import GoalStatus
from ament_index_python import get_package_share_directory
from control_msgs.action import FollowJointTrajectory
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.action import ActionServer
from robots import collision, joint, link, two_link
from ros_client import Client, Feedback, Result, box, rows
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from trajectory_msgs.msg import JointTrajectory
from visualization_msgs.msg import MarkerArray

from riem_planner import PlannerError, Robot, Status, plan
from riem_planner.ros.client import Client as PlannerClient
from riem_planner.ros.messages import to_reference
from riem_planner.ros.parameters import LATCHED
from riem_planner.ros.processes import NodeProcesses

NAMES, NAN = ["shoulder", "elbow"], math.nan
URDF = two_link(
    link("claw", 0.5, (0.1, 0, 0)),
    joint("finger", "tool", "claw", "prismatic", axis=(1, 0, 0), lower=0, upper=0.2),
    shoulder={"kind": "continuous"},
    elbow={"lower": -2.5, "upper": 2.5},
    fore=collision('<box size="0.4 0.04 0.04"/>', (0.2, 0, 0)),
)
ROBOT = Robot.from_urdf(URDF, joints=NAMES, armature={"elbow": 0.02})
MOVE = {"start": [0.1, 0.2], "goal": [0.9, -0.4], "duration": 1.5, "cost": "acceleration"}


@pytest.fixture(scope="module")
def client():
    """The planner gets its robot from the topic, and its armature as a nested parameter."""
    with NodeProcesses("client", "/planning") as nodes:
        nodes.start("planner_node", parameters={"joints": NAMES, "armature.elbow": 0.02})
        client = Client(nodes)
        client.description = nodes.node.create_publisher(String, "robot_description", LATCHED)
        client.description.publish(String(data=URDF))
        client.states = nodes.node.create_publisher(JointState, "joint_states", 10)
        nodes.wait(client.states.get_subscription_count, "the planner's subscription")
        nodes.wait(lambda: client.call(**MOVE).status != Result.NO_ROBOT, "the robot")
        yield client
        assert nodes.stop("planner_node") == 0


@pytest.fixture
def driver(client):
    """Publishes the given joint states over and over, as a robot's driver does."""
    messages, timers = [], []

    def publish():
        for message in messages:
            message.header.stamp = client.node.get_clock().now().to_msg()
            client.states.publish(message)

    def start(*states):
        messages[:] = [JointState(**state) for state in states]
        timers.append(client.node.create_timer(0.05, publish))
        client.spin(0.7)  # longer than an earlier velocity is remembered

    yield start
    for timer in timers:
        client.node.destroy_timer(timer)


def assert_is(result, expected):
    assert result.status == Result.OK, result.message
    assert result.cost == pytest.approx(expected.cost, rel=1e-9)
    times = np.linspace(0, expected.duration, 200)
    curve = to_reference(result.trajectory, NAMES)
    np.testing.assert_allclose(curve.at(times), expected.sample(times).positions, atol=1e-8)


def test_the_interface_has_every_status():
    assert {status.name: getattr(Result, status.name) for status in Status} == {
        status.name: status.value for status in Status
    }


def test_a_goal_gives_the_librarys_plan_and_commands_nothing(client):
    obeyed, name = [], "tracking_controller/follow_joint_trajectory"
    controller = ActionServer(client.node, FollowJointTrajectory, name, obeyed.append)
    shown = client.listen(JointTrajectory, "riem_planner/planned_trajectory", LATCHED)
    client.nodes.wait(lambda: shown, "the planner's topics")
    handle = client.send(**{**MOVE, "duration": 1.25})
    status, result = client.finish(handle)
    assert status == GoalStatus.STATUS_SUCCEEDED
    assert_is(result, plan(ROBOT, **{**MOVE, "duration": 1.25}))
    assert json.loads(result.certificate)
    assert rows(result.trajectory, "effort").size == 0
    assert not rows(result.trajectory, "velocities")[-1].any()
    client.nodes.wait(lambda: shown[-1] == result.trajectory, "the planned trajectory")
    client.spin(0.3)
    controller.destroy()
    assert Feedback.PLANNING in [item.phase for item in handle.feedback]
    assert obeyed == []


def test_the_service_plans_and_refuses(client):
    assert_is(client.call(**MOVE), plan(ROBOT, **MOVE))
    refusal = client.call([0.0, 2.9], [0.0, 0.0])
    assert refusal.status == Result.GOAL_OUT_OF_RANGE
    assert "elbow" in refusal.message


def test_steps_that_only_move_are_planned_as_one_goal(client):
    steps = [{"goal": [0.5, 0.5], "stop": True}, {"goal": [0.2, 0], "velocity_scaling": 0.1}]
    result = client.ask(start=[0.0, 0.0], options=f"steps: {steps}")
    assert_is(result, plan(ROBOT, [0, 0], steps=steps))


def test_empty_fields_mean_the_default_motion(client):
    assert_is(client.ask([0.5, 0.5], [0.0, 0.0]), plan(ROBOT, [0, 0], [0.5, 0.5]))


def test_options_reach_the_planner_and_messages_stay_in_radians(client):
    start = JointState(name=["wheel", "elbow", "shoulder"], position=[NAN, 0.2, 0.1])
    payload = {"frame": "tool", "mass": 1.0, "com": [0, 0, 0]}
    options = f"units: degrees\ngoal: [90, -45]\nvelocity_scaling: 0.2\npayload: {payload}"
    result = client.ask(start=start, cost="{acceleration: 1, time: 5e0}", options=options)
    keywords = {"cost": {"acceleration": 1, "time": 5}, "velocity_scaling": 0.2, "payload": payload}
    assert_is(result, plan(ROBOT, [0.1, 0.2], [math.pi / 2, -math.pi / 4], **keywords))


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"goal": []}, "no goal"),
        ({"goal": [], "options": "steps: [{goal: [0, 1]}, {goal: [1, 0], wait: 1}]"}, "step 2 has"),
        ({"goal": [], "options": "steps: [{goal: [0, 1], place: part}]"}, "no gripper"),
        ({"goal": [], "options": "steps: [{goal: [0, 1], pick: {link_name: tool}}]"}, "no gripper"),
        ({"goal": [1.0]}, "needs 2"),
        ({"goal": [NAN, 0.0]}, "shoulder"),
        ({"goal": JointState(name=["shoulder", "elbo"], position=[0.0, 0.0])}, "elbow"),
        ({"goal": JointState(name=["elbow", "elbow"], position=[0.0, 0.0])}, "twice"),
        ({"start": JointState(name=NAMES)}, "no positions"),
        ({"duration": -1.0}, "duration"),
        ({"duration": NAN}, "duration"),
        ({"cost": "covarient"}, "covariant"),
        ({"options": "{velocity_scalng: 1}"}, "velocity_scaling"),
        ({"options": "{urdf: other.xacro}"}, "no files"),
        ({"options": "{duration: 2}"}, "both"),
        ({"options": "[1, 2"}, "YAML"),
        ({"options": "#" * 70_000}, "longer than"),
        ({"goal": [0.0] * 1001}, "more than 1000"),
    ],
)
def test_a_bad_goal_is_aborted_with_its_reason(client, fields, words):
    status, result = client.finish(client.send(**{**MOVE, **fields}))
    assert (status, result.status) == (GoalStatus.STATUS_ABORTED, Result.INVALID_INPUT)
    assert words in result.message
    assert not result.trajectory.points


def test_planning_reports_progress_blocks_nothing_and_can_be_cancelled(client):
    options = "{starts: 1000, time_budget: 600}"
    slow = client.send([2.0, 1.0], [0.0, 0.0], duration=5.0, cost="covariant", options=options)
    client.nodes.wait(
        lambda: any(item.iteration and item.cost for item in slow.feedback), "progress"
    )
    assert client.call([1.0]).status == Result.INVALID_INPUT
    dropped, queued = client.send(**MOVE), client.send(**MOVE)
    for handle in (dropped, slow):
        assert not slow.outcome.done()
        handle.cancel_goal_async()
        status, result = client.finish(handle)
        assert (status, result.status) == (GoalStatus.STATUS_CANCELED, Result.CANCELLED)
    assert client.finish(queued)[1].status == Result.OK


def test_with_no_start_a_missing_or_stale_joint_is_named(client, driver):
    driver(
        {"name": ["shoulder"], "position": [0.3]},
        {"name": ["elbow"], "position": [], "velocity": [0.2]},
    )
    client.spin(0.5)
    result = client.ask([0.0, 0.0])
    assert result.status == Result.NO_JOINT_STATE
    assert "for elbow in" in result.message


MEASURED = {"name": NAMES, "position": [0.3, -0.7]}


@pytest.mark.parametrize(
    ("states", "velocity"),
    [
        (
            [
                {
                    "name": ["wheel", "elbow", "finger", "shoulder"],
                    "position": [NAN, -0.7, 0.0, 0.3],
                    "velocity": [2.0, 0.2, 0.0, 0.1],
                }
            ],
            [0.1, 0.2],
        ),
        ([MEASURED], None),
        ([{**MEASURED, "velocity": [NAN, NAN], "effort": [NAN, NAN]}], None),
        (
            [
                {"name": ["shoulder"], "position": [0.3], "velocity": [0.1]},
                {"name": ["finger"], "position": [0.0]},
                {"name": ["elbow"], "position": [-0.7], "velocity": [0.2]},
            ],
            [0.1, 0.2],
        ),
        ([MEASURED, {"name": NAMES, "velocity": [0.1, 0.2]}], [0.1, 0.2]),
        ([{**MEASURED, "velocity": [0.0, 0.0]}, {"name": NAMES, "position": [9.0]}], [0.0, 0.0]),
    ],
    ids=["extras", "no velocity", "NaN velocity", "split", "no position", "malformed"],
)
def test_the_start_is_the_measured_state(client, driver, states, velocity):
    driver(*states)
    result = client.ask([0.0, 0.0], duration=1.0, cost="acceleration")
    assert result.status == Result.OK, result.message
    first = result.trajectory.points[0]
    np.testing.assert_allclose(first.positions, [0.3, -0.7], atol=1e-12)
    np.testing.assert_allclose(first.velocities, velocity or [0, 0], atol=1e-9)
    assert ("the velocity of" in result.message) == (velocity is None)


def test_a_start_after_many_turns_and_just_outside_a_limit(client, driver):
    driver({"name": NAMES, "position": [13.0, 2.500001], "velocity": [0.0, 0.0]})
    result = client.ask([0.5, 1.0], duration=1.0, cost="acceleration")
    assert result.status == Result.OK, result.message
    curve = to_reference(result.trajectory, NAMES)
    np.testing.assert_allclose(
        curve.at([0, 1]), [[13, 2.500001], [0.5 + 4 * math.pi, 1]], atol=1e-9
    )
    assert curve.at(np.linspace(0, 1, 1000))[:, 1].max() <= 2.500001 + 1e-12


def test_other_joints_are_locked_as_measured(client, driver):
    driver({"name": ["finger"], "position": [0.15]})
    reaching = Robot.from_urdf(URDF, locked={"finger": 0.15}, armature={"elbow": 0.02})
    expected = plan(reaching, **MOVE)
    assert expected.cost > 1.01 * plan(ROBOT, **MOVE).cost
    assert_is(client.ask(**MOVE), expected)
    driver({"name": ["finger"], "position": [0.0]})
    assert_is(client.ask(**MOVE), plan(ROBOT, **MOVE))
    start = JointState(name=[*NAMES, "finger"], position=[*MOVE["start"], 0.15])
    assert_is(client.ask(**{**MOVE, "start": start}), expected)


def test_nothing_is_executed_without_a_controller_or_acceleration_limits(client, driver):
    driver(MEASURED)
    said, goals = client.listen(DiagnosticArray, "/diagnostics"), []
    assert client.ask([0.0, 0.0], execute=True).status == Result.NO_CONTROLLER
    (status,) = said[-1].status
    assert (status.name, status.level) == ("/planning/riem_planner", status.WARN)
    assert "no controller" in status.message
    name = "tracking_controller/follow_joint_trajectory"
    controller = ActionServer(client.node, FollowJointTrajectory, name, goals.append)
    client.nodes.wait(lambda: "acceleration limit" in said[-1].status[0].message, "the diagnostics")
    result = client.ask([0.0, 0.0], execute=True)
    controller.destroy()
    assert result.status == Result.INVALID_INPUT
    assert "acceleration limit" in result.message
    assert goals == []


def test_the_controllers_action_is_jazzys():
    share = Path(get_package_share_directory("control_msgs"))
    described = json.loads((share / "action/FollowJointTrajectory.json").read_text())
    assert described["type_hashes"][0]["hash_string"] == (
        "RIHS01_738ebcb7a2d7cfa42f9f1001cc99ce3a4383d1cfe508015d9be8485e4b1c66f6"
    )


def test_objects_are_added_carried_put_down_shown_and_removed(client, driver):
    shown = client.listen(MarkerArray, "riem_planner/markers", LATCHED)

    def place(name):
        """Its frame and its position there, once the markers have caught up."""
        client.spin(0.2)
        (marker,) = (item for item in shown[-1].markers if item.text == name)
        return marker.header.frame_id, [getattr(marker.pose.position, axis) for axis in "xyz"]

    level = {"name": [*NAMES, "finger"], "position": [0.0, 0.0, 0.0], "velocity": [0.0] * 3}
    driver(level)
    assert client.change(scene=[box("part", (1.2, 0, 0)), box("wall", (0, 0, 0.8))]).status == "ok"
    assert client.call([math.pi / 2, 0.0]).status == Result.GOAL_IN_COLLISION
    answer = client.change(attached=[{"link_name": "fore", "object": {"id": "part"}, "mass": 1}])
    assert (answer.objects, answer.attached) == (["wall"], ["part"])
    assert place("part") == ("fore", pytest.approx([0.6, 0, 0]))
    inertia = (np.eye(3) * 0.01 / 6).tolist()
    load = {"frame": "fore", "mass": 1, "com": [0.6, 0, 0], "inertia": inertia}
    assert_is(client.call(**MOVE), plan(ROBOT, **MOVE, payload=load))
    client.spin(0.2)
    (path,) = (marker for marker in shown[-1].markers if marker.ns == "path")
    end = ROBOT.frame_pose(MOVE["goal"], "claw").translation
    np.testing.assert_allclose([getattr(path.points[-1], axis) for axis in "xyz"], end, atol=1e-9)

    driver({**level, "position": [0.0, -math.pi / 2, 0.0]})
    assert client.change(detach=["part"]).objects == ["part", "wall"]
    assert place("part") == ("base", pytest.approx([0.6, 0, -0.6]))
    for change, words in [
        ({"scene": [{"id": "a", "meshes": [{"filename": "a.stl"}]}]}, "no files"),
        ({"scene": "scene.yaml"}, "no files"),
        ({"remove": ["part", "wal"]}, "wall"),
        ({"detach": ["wall"]}, "carried"),
        ({"remove": ["wall"], "scene": [box("b", (0, 0, 1), (1, 1, -1))]}, "box"),
        ({"attached": [{"link_name": "fore", "object": {"id": "unknown"}}]}, "unknown"),
        ({"duration": 1}, "duration"),
    ]:
        answer = client.change(**change)
        assert (answer.status, words in answer.message) == (Result.INVALID_INPUT, True), answer
        assert answer.objects == ["part", "wall"]
    assert client.change(remove=["part", "wall"]).objects == []
    assert_is(client.call(**MOVE), plan(ROBOT, **MOVE))


def test_the_python_client_plans_and_raises_the_status(client):
    with PlannerClient("/planning/riem_planner") as planner:
        keywords = {**MOVE, "goal": np.array(MOVE["goal"])}
        assert_is(planner.plan(**keywords), plan(ROBOT, **MOVE))
        with pytest.raises(PlannerError, match="elbow") as refusal:
            planner.plan([0, 2.9], start=[0, 0])
        assert refusal.value.status == Status.GOAL_OUT_OF_RANGE
    with pytest.raises(PlannerError, match="has not answered"):
        PlannerClient("/nobody", timeout=0.1)


def test_xacro_on_the_topic_is_not_expanded(client):
    macro = '<robot xmlns:xacro="http://www.ros.org/wiki/xacro"><xacro:arg name="a"/></robot>'
    client.description.publish(String(data=macro))
    client.nodes.wait(lambda: "xacro" in client.call(**MOVE).message, "the refusal")
    client.description.publish(String(data=URDF))
    assert client.call(**MOVE).status == Result.OK


def test_the_python_client_does_not_wait_for_a_goal_that_a_restart_has_lost(client):
    with PlannerClient("/planning/riem_planner") as planner:
        goal = planner.move([0.0, 0.0])  # it waits for a controller
        client.nodes.stop("planner_node", signal.SIGKILL)
        client.nodes.start("planner_node")
        with pytest.raises(PlannerError) as loss:
            assert goal.wait(120)
            goal.result()
    assert loss.value.status == "no_planner"

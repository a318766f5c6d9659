"""The keys `frames` and `gravity`, against URDFs that say the same with links."""

import json
import pickle
from xml.etree.ElementTree import fromstring

import numpy as np
import pytest
from refusals import refused, warned
from robots import cartesian, collision, joint, link, two_link

from riem_planner import Robot, plan
from riem_planner.cli.flags import apply_flags
from riem_planner.gazebo.world import world_sdf
from riem_planner.model.relocking import relocked
from riem_planner.request.files import RequestSplitter, parse_options

TCP = {"parent": "tool", "position": [0.1, 0, 0.05], "rpy": [0, 0.4, 0]}
TABLE = {"parent": "base", "position": [0.2, 0, -0.1], "rpy": [0, "-90 deg", 0]}
LINKS = (
    *(link("tcp"), joint("to_tcp", "tool", "tcp", "fixed", (0.1, 0, 0.05), (0, 0.4, 0))),
    *(link("table"), joint("leg", "base", "table", "fixed", (0.2, 0, -0.1), (0, -np.pi / 2, 0))),
)


def test_named_frames_plan_as_links_do():
    shape = collision('<sphere radius="0.03"/>', (0.4, 0, 0))
    named = Robot.from_urdf(two_link(fore=shape), frames={"tcp": TCP, "table": TABLE})
    linked = Robot.from_urdf(two_link(*LINKS, fore=shape))
    ball = {"primitives": [{"type": "sphere", "dimensions": [0.04]}]}
    at = {"header": {"frame_id": "table"}, "pose": {"position": [0.55, 0, -0.75]}}
    request = {
        "goal": {"frame": "tcp", "relative_to": "table", "position": [0.9, 0, -0.2]},
        "payload": {"frame": "tcp", "mass": 0.5, "com": [0.05, 0, 0]},
        "attached": [{"link_name": "tcp", "mass": 0.2, "object": {"id": "part", **ball}}],
        "scene": [{"id": "lamp", **ball, **at}],
        "tool_speed": {"frame": "tcp", "limit": 1.0},
        "cost": "time",
    }
    one, other = (plan(robot, [-0.3, 0.5], **request) for robot in (named, linked))
    assert one.duration == pytest.approx(other.duration, rel=1e-6)
    assert one.certificate["clearance"] == pytest.approx(other.certificate["clearance"], abs=1e-5)


def test_frames_chain_in_any_order_and_survive_copies():
    frames = {"tip": {"parent": "tcp", "position": [0.1, 0, 0]}, "tcp": TCP}
    robot = Robot.from_urdf(two_link(), frames=frames, gravity=[0, 0, 9.81], joints=["shoulder"])
    robot = relocked(robot.with_payload({"frame": "tip", "mass": 2.0}), {"elbow": 0.4})
    robot = pickle.loads(pickle.dumps(robot))
    turned = np.array([[np.cos(0.4), -np.sin(0.4)], [np.sin(0.4), np.cos(0.4)]])
    x, z = [0.7, 0] + turned @ [0.5, 0.05]
    assert robot.frame_pose([0], "tip").translation == pytest.approx([x, 0, z])
    moment = 3 * 0.3 + 1.5 * (0.6 + 0.2 * np.cos(0.4)) + 2 * x
    assert robot.gravity_torque([0]) == pytest.approx([-9.81 * moment])


def test_a_goals_options_add_frames_to_the_robots_own():
    robot = Robot.from_urdf(two_link(), frames={"tcp": TCP}, payload={"frame": "tcp", "mass": 1})
    goal = {"frame": "tcp", "relative_to": "shelf", "position": [0, 0, 0.1]}
    for height in (0.2, 0.4):
        shelf = {"shelf": {"parent": "base", "position": [0.7, 0, height]}}
        motion = plan(robot, [0, 1], **parse_options(json.dumps({"goal": goal, "frames": shelf})))
        q, v, a, torques = motion.sample(motion.duration)
        assert robot.frame_pose(q, "tcp").translation == pytest.approx([0.7, 0, height + 0.1])
        assert torques == pytest.approx(robot.inverse_dynamics(q, v, a))
    with refused("already has a frame 'tcp'"):
        plan(robot, [0, 1], [0, 0], frames={"tcp": TABLE})
    with refused("'gravity' cannot be given here"):
        parse_options("gravity: [0, 0, 9.81]")


def test_gravity_plans_as_a_turned_base_does():
    mount = link("world"), joint("mount", "world", "base", "fixed", rpy=(0, np.pi / 2, 0))
    turned, walled = (
        Robot.from_urdf(two_link(*mount)),
        Robot.from_urdf(two_link(), gravity=[9.81, 0, 0]),
    )
    q = [0.3, -0.7]
    assert walled.potential_hessian(q) == pytest.approx(turned.potential_hessian(q))
    keep = [{"upright": {"frame": "tool", "axis": [-1, 0, 0], "within": 0.2}}]
    request = {"cost": "torque", "duration": 1.0, "keep": keep}
    costs = [plan(robot, [0.5, -0.5], [-1, 1], **request).cost for robot in (walled, turned)]
    assert costs[0] == pytest.approx(costs[1], rel=1e-6)
    assert fromstring(world_sdf(walled, 1e-3)[0]).findtext("world/gravity") == "9.81 0.0 0.0"


def test_requests_and_flags_get_the_robot_that_they_describe(tmp_path):
    (tmp_path / "arm.urdf").write_text(two_link())
    frames = {"tcp": {"parent": "tool", "rpy": [0, 0, 1]}}
    request, splitter = {"urdf": "arm.urdf", "start": 0, "goal": 0}, RequestSplitter(tmp_path)
    flagged = apply_flags(request, {"set": (f"frames={json.dumps(frames)}",), "gravity": "0,0,9.8"})
    for units, angle in (("radians", 1.0), ("degrees", np.radians(1))):
        robot, _ = splitter.split(flagged | {"units": units})
        assert robot.frame_pose([0, 0], "tcp").rotation[1, 0] == pytest.approx(np.sin(angle))
        assert robot.gravity_torque([0, 0])[0] < 0
    assert splitter.split(request)[0].gravity_torque([0, 0])[0] > 0


@pytest.mark.parametrize(
    ("frames", "words"),
    [
        ({"tool": TCP}, ["already has", "'tool'"]),
        ({"tcp": {"parent": "tol"}}, ["frame 'tcp'", "Did you mean 'tool'"]),
        ({"a": {"parent": "b"}, "b": {"parent": "a"}}, ["circle", "'a'", "'b'"]),
        ({"tcp": TCP | {"orientation": [0, 0, 0, 1]}}, ["frame 'tcp'", "Keep one"]),
        ({"tcp": {"position": [0, 0, 0]}}, ["needs 'parent'"]),
    ],
)
def test_bad_frames_are_refused(frames, words):
    with refused(*words):
        Robot.from_urdf(two_link(), frames=frames)


def test_odd_gravity_is_warned_of_and_none_has_no_up():
    assert warned(Robot.from_urdf(cartesian(), gravity=[0, 0, -1]).warnings, "gravity", "9.81")
    robot = Robot.from_urdf(two_link(), gravity=[0, 0, 0])
    assert not robot.warnings
    assert plan(robot, [0, 0], [1, 1], cost="torque", duration=2).cost > 0
    with refused("gravity is zero"):
        plan(robot, [0, 0], [0.1, 0], keep=[{"upright": {"frame": "tool", "within": 0.5}}])

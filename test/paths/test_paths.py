"""Lines, arcs and joint paths: against closed forms, and beside other features."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from curve_check import assert_safe, dense_times
from following import (
    PANDA_START,
    UR_START,
    from_polyline,
    panda,
    pose,
    postures,
    tilt_and_spin,
    tool_poses,
    ur5,
)
from refusals import refused
from robots import cartesian, collision, joint, link, two_link, urdf
from scenes import box, gantry
from scipy.spatial.transform import Rotation, Slerp

from riem_planner import Robot, Status, plan
from riem_planner.curves.spline import Spline
from riem_planner.request.files import RequestSplitter, read_request
from riem_planner.verification.limits import check_limits

UR, PANDA = ur5(), panda()
FREE = {"ignore": "collisions"}
ANY_WAY = {"tilt": "free", "spin": "free"}


def slides(acceleration=2.0, velocity=50.0):
    limit = {"has_acceleration_limits": True, "max_acceleration": acceleration}
    text = cartesian([1, 1], effort=1e4, velocity=velocity)
    return Robot.from_urdf(text, limits={"joint_limits": {"x": limit, "y": limit}})


def at(x, y):
    return {"frame": "y_carriage", "position": [x, y, 0]}


def assert_on_line(robot, trajectory, frame, position=1e-4, angle=1e-3):
    points, turns = tool_poses(robot, trajectory, frame)
    assert from_polyline(points, points[[0, -1]]).max() <= position
    length = np.linalg.norm(points[-1] - points[0])
    shares = ((points - points[0]) @ (points[-1] - points[0]) / length**2).clip(0, 1)
    lag = 2 * position / length * (turns[0].inv() * turns[-1]).magnitude()
    assert np.max(tilt_and_spin(Slerp([0, 1], turns[[0, -1]])(shares), turns)) <= angle + lag
    assert_safe(robot, trajectory)


def test_a_line_takes_the_time_of_its_slowest_axis():
    trajectory = plan(slides(), [0, 0], at(2, 1), path="line", cost="time")
    assert trajectory.duration == pytest.approx(2 * np.sqrt(2 / 2), rel=3e-3)
    assert from_polyline(postures(trajectory), [[0, 0], [2, 1]]).max() <= 1e-4
    assert 0 <= trajectory.certificate["margins"]["path"][0] <= 1e-4


@pytest.mark.parametrize(
    "more",
    [
        {},
        {"cost": "time"},
        {"cost": "acceleration"},
        {"cost": "covariant", "duration": 1.5},
        {"cost": "time", "tool_speed": {"frame": "tool0", "limit": 0.25}},
        {"velocity_scaling": 0.1, "payload": {"frame": "tool0", "mass": 4}},
    ],
    ids=str,
)
def test_a_line_that_turns_the_tool(more):
    goal = pose(UR, UR_START, "tool0", (0.1, -0.35, 0.2), (0.3, 0.2, -0.6))
    trajectory = plan(UR, UR_START, goal, path="line", **FREE, **more)
    assert_on_line(UR.with_payload(more.get("payload")), trajectory, "tool0")
    assert not [text for text in trajectory.warnings if "optim" in text]
    assert trajectory.duration == more.get("duration", trajectory.duration)


def test_a_turn_on_the_spot_keeps_the_position():
    goal = pose(UR, UR_START, "tool0", turn=(0.5, 0, 0.8))
    points, turns = tool_poses(UR, plan(UR, UR_START, goal, path="line", **FREE), "tool0")
    assert np.linalg.norm(points - points[0], axis=1).max() <= 1e-4
    turned = (turns * turns[0].inv()).as_rotvec()
    assert from_polyline(turned, [(0, 0, 0), (0.5, 0, 0.8)]).max() <= 1.5e-3


def test_a_goal_with_no_orientation_keeps_the_tools():
    goal = {"frame": "panda_hand", "position": [0.5, 0.3, 0.2]}
    trajectory = plan(PANDA, PANDA_START, goal, path="line", **FREE)
    turns = tool_poses(PANDA, trajectory, "panda_hand")[1]
    assert (turns[0].inv() * turns).magnitude().max() <= 1.5e-3
    assert_on_line(PANDA, trajectory, "panda_hand")


def test_a_line_ends_in_the_joint_positions_of_its_goal():
    goal = [0.7, -0.1, -0.4, -2.0, 0.2, 1.7, 0.5]
    path = {"type": "line", "frame": "panda_hand"}
    trajectory = plan(PANDA, PANDA_START, goal, path=path, **FREE)
    assert postures(trajectory)[-1] == pytest.approx(goal, abs=1e-9)
    assert_on_line(PANDA, trajectory, "panda_hand")


def test_a_free_spin_is_used():
    goal = pose(UR, UR_START, "tool0", (0, -0.1, 0.05), (0, 0, 2.0))
    request = {"cost": "time", **FREE}
    held = plan(UR, UR_START, goal, path="line", **request)
    free = plan(UR, UR_START, goal, path={"type": "line", "tolerance": {"spin": "free"}}, **request)
    assert free.duration <= 1.001 * held.duration
    points, turns = tool_poses(UR, free, "tool0")
    assert from_polyline(points, points[[0, -1]]).max() <= 1e-4
    assert (turns[-1].inv() * Rotation.from_quat(goal["orientation"])).magnitude() < 1e-6


def test_a_rail_carries_an_arm_along_a_line_beyond_its_reach():
    text = two_link(link("floor"), joint("rail", "floor", "base", "prismatic", axis=(1, 0, 0)))
    robot = Robot.from_urdf(text.replace('<link name="base"></link>', link("base", 9.0)))
    goal = {"frame": "tool", "position": [3.2, 0, 0.3]}
    trajectory = plan(robot, [0, 0.9, -1.4], goal, path={"type": "line", "tolerance": ANY_WAY})
    points = tool_poses(robot, trajectory, "tool")[0]
    assert from_polyline(points, [points[0], goal["position"]]).max() <= 1e-4


@pytest.mark.parametrize("angle", [1.0, 3.0, 5.5])
def test_an_arc_at_a_steady_speed_takes_its_length_over_that(angle):
    def on_circle(turn):
        return 0.5 * np.sin(turn), 0.5 - 0.5 * np.cos(turn)

    path = {"type": "arc", "through": [*on_circle(0.4 * angle), 0]}
    speed = {"frame": "y_carriage", "limit": 0.1, "steady": True}
    trajectory = plan(slides(), [0, 0], at(*on_circle(angle)), path=path, tool_speed=speed)
    q, v, _, _ = trajectory.sample(dense_times(trajectory))
    assert abs(np.linalg.norm(q - [0, 0.5], axis=1) - 0.5).max() <= 1e-4
    cruising = np.linalg.norm([q - q[0], q - q[-1]], axis=2).min(axis=0) > 0.02
    assert np.linalg.norm(v[cruising], axis=1).min() >= 0.098
    assert np.linalg.norm(v, axis=1).max() <= 0.1
    assert 0 < trajectory.duration - 5 * angle < 0.1 * angle + 0.6


def test_corners_are_rounded_within_the_tolerance_and_that_saves_time():
    corners = [[0, 0], [1, 0], [1, 1], [2, 1.3]]

    def followed(tolerance):
        path = {"type": "joints", "through": corners[1:-1], "tolerance": {"joints": tolerance}}
        trajectory = plan(slides(), corners[0], corners[-1], path=path, cost="time")
        assert 0.5 * tolerance < from_polyline(postures(trajectory), corners).max() <= tolerance
        return trajectory.duration

    stopping = 3 * 2 * np.sqrt(1 / 2)
    assert 0.93 * stopping < followed(1e-3) < 1.005 * stopping
    assert followed(0.1) < 0.85 * stopping


def test_a_steady_speed_holds_round_corners():
    corners = [(0, 0), (0.3, 0), (0.3, 0.2), (0.1, 0.35)]
    through = [[x, y, 0] for x, y in corners[1:-1]]
    path = {"type": "line", "through": through, "tolerance": {"position": 2e-3}}
    speed = {"frame": "y_carriage", "limit": 0.05, "steady": True}
    trajectory = plan(slides(), [0, 0], at(*corners[-1]), path=path, tool_speed=speed)
    q, v, _, _ = trajectory.sample(dense_times(trajectory))
    assert from_polyline(q, corners).max() <= 2e-3
    cruising = np.linalg.norm([q - q[0], q - q[-1]], axis=2).min(axis=0) > 0.02
    assert np.linalg.norm(v[cruising], axis=1).min() >= 0.049


@pytest.mark.parametrize("kind", ["joints", "line"])
@pytest.mark.parametrize("corners", [[[1, 0.5]], [[1, 0], [1, 1], [0, 1]]], ids=["back", "loop"])
def test_a_path_that_ends_where_it_starts_is_followed_all_the_way(kind, corners):
    through = corners if kind == "joints" else [[*corner, 0] for corner in corners]
    goal = [0, 0] if kind == "joints" else at(0, 0)
    q = postures(plan(slides(), [0, 0], goal, path={"type": kind, "through": through}, cost="time"))
    assert from_polyline(q, [[0, 0], *corners, [0, 0]]).max() <= 1e-3
    assert from_polyline(np.array(corners, float), q).max() <= 2e-3


def test_thousands_of_rounded_poses_cost_no_time():
    def spiral(count, digits):
        angles, start = np.linspace(0, 9, count), pose(UR, UR_START, "tool0")
        points = (
            start["position"] + np.c_[0.1 * np.sin(angles), 0.1 * np.cos(angles) - 0.1, angles / 90]
        )
        points[1:-1] = points[1:-1].round(digits)
        path = {"type": "line", "through": points[1:-1], "tolerance": {"position": 5e-4}}
        goal = start | {"position": points[-1]}
        trajectory = plan(UR, UR_START, goal, path=path, cost="time", **FREE)
        assert from_polyline(tool_poses(UR, trajectory, "tool0")[0], points).max() <= 5e-4
        return trajectory

    exact, rounded = spiral(400, 12), spiral(3000, 4)
    assert rounded.duration == pytest.approx(exact.duration, rel=0.03)
    assert len(rounded.times) < 2 * len(exact.times)


def test_a_path_is_followed_from_a_moving_start():
    trajectory = plan(
        slides(), [0, 0], at(2, 1), path="line", start_velocity=[0.8, 0.4], cost="time"
    )
    assert trajectory.duration == pytest.approx(2 * np.sqrt(2.16 / 2) - 0.4, rel=5e-3)
    assert from_polyline(postures(trajectory), [[0, 0], [2, 1]]).max() <= 1e-4


def test_a_wide_tolerance_is_not_used_where_an_obstacle_is():
    corners, inner = [[0, 0, 0], [0.6, 0, 0], [0.6, 0.6, 0]], ((0, 0.06, -1), (0.54, 1, 1))
    path = {"type": "joints", "through": corners[1:2], "tolerance": {"joints": 0.2}}
    q = postures(plan(gantry(), corners[0], corners[2], path=path, scene=[box("block", *inner)]))
    assert np.linalg.norm(q - q.clip(*inner), axis=1).min() > 0.05
    assert from_polyline(q, corners).max() <= 0.2


def test_a_path_through_an_obstacle_is_refused_with_the_place():
    wall = [box("wall", (0.45, -1, -1), (0.47, 0.1, 1))]
    goal = {"frame": "z_carriage", "position": [0.8, 0, 0]}
    with refused("% along its path", "'wall'", "collide", status=Status.COLLISION) as caught:
        plan(gantry(), [0, 0, 0], goal, path="line", scene=wall)
    assert 48 <= int(str(caught.value).partition("%")[0].split()[-1]) <= 56


def test_a_free_spin_takes_a_tool_s_side_arm_past_a_post():
    side_arm = collision('<sphere radius="0.04"/>', xyz=(0, 0.2, 0))
    robot = Robot.from_urdf(
        urdf(
            *(link("base"), link("carriage", 2.0), link("tool", 1.0, extra=side_arm)),
            joint("x", "base", "carriage", "prismatic", axis=(1, 0, 0)),
            joint("spin", "carriage", "tool", axis=(0, 0, 1)),
        )
    )
    post, goal = ((0.48, 0.19, -1), (0.52, 0.3, 1)), pose(robot, [1, 0], "tool")
    request = {"start": [0, 0], "goal": goal, "scene": [box("post", *post)], "cost": "time"}
    x, spin = postures(plan(robot, **request, path={"type": "line", "tolerance": ANY_WAY})).T
    ball = np.c_[x - 0.2 * np.sin(spin), 0.2 * np.cos(spin), 0 * x]
    assert np.linalg.norm(ball - ball.clip(*post), axis=1).min() > 0.04
    assert spin[[0, -1]] == pytest.approx([0, 0], abs=1e-6)
    with refused("% along its path", "'post'", status=Status.COLLISION):
        plan(robot, **request, path="line")


@pytest.mark.parametrize(
    ("arm", "through", "words"),
    [
        ({}, [1.2, 0, 0.2], ["near point 1", "workspace"]),
        ({"elbow": {"lower": -1.6}}, [0.5, 0, 0.2], ["stop of 'elbow'"]),
    ],
)
def test_a_path_that_the_arm_cannot_follow_is_refused_with_the_cause(arm, through, words):
    path = {"type": "line", "through": [through], "tolerance": ANY_WAY}
    goal = {"frame": "tool", "position": [0.8, 0, 0]}
    with refused("% along its path", *words, status=Status.GOAL_OUT_OF_REACH):
        plan(Robot.from_urdf(two_link(**arm)), [0.9, -1.4], goal, path=path)


def test_a_path_through_a_singularity_is_refused():
    """Straight over the base, a turntable would have to turn half round at once."""
    robot = Robot.from_urdf(
        urdf(
            *(link("base"), link("table", 2.0), link("tool", 1.0)),
            joint("turn", "base", "table", axis=(0, 0, 1), lower=-6, upper=6),
            joint("reach", "table", "tool", "prismatic", axis=(1, 0, 0), lower=-1, upper=1),
        )
    )
    path = {"type": "line", "through": [[0, 0, 0]], "tolerance": ANY_WAY}
    with refused("50% along", "singularity", "'turn'", status=Status.GOAL_OUT_OF_REACH):
        plan(robot, [0, 0.5], {"frame": "tool", "position": [0, 0.5, 0]}, path=path)


def test_an_arm_that_cannot_hold_its_orientation_is_told_what_to_give():
    with refused("{tilt: free, spin: free}", status=Status.GOAL_OUT_OF_REACH):
        goal = {"frame": "tool", "position": [0.8, 0, 0]}
        plan(Robot.from_urdf(two_link()), [0.9, -1.4], goal, path="line")


def test_a_duration_that_is_too_short_for_the_path_is_refused():
    with refused("shortest that works is 2.0", status=Status.DURATION_TOO_SHORT):
        plan(slides(), [0, 0], at(2, 1), path="line", duration=1.8)


@pytest.mark.parametrize(("joint", "words"), [(1, "position"), (5, "spin")])
def test_the_verifier_finds_a_motion_that_leaves_its_path(joint, words):
    goal = pose(UR, UR_START, "tool0", (0, -0.3, 0))
    trajectory = plan(UR, UR_START, goal, path="line", **FREE)
    spline, task = trajectory._spline, replace(trajectory._task, check_limits=False)
    knots = spline.knots.copy()
    knots[len(knots) // 2, joint, 0] += 2.1e-3 if joint == 5 else 6e-4
    breach = check_limits(task, Spline(spline.times, knots, spline.waypoints)).breach
    assert f"the {words} tolerance of its path" in breach.describe(UR)


def test_the_price_of_a_tolerance_is_that_of_planning_again():
    def planned(tolerance):
        path = {"type": "joints", "through": [[1, 0]], "tolerance": {"joints": tolerance}}
        return plan(slides(), [0, 0], [1, 1], path=path, cost="time")

    middle = planned(0.05)
    (price,) = (one for one in middle.sensitivities() if one.parameter == "path_limit")
    assert (price.subject, price.value) == ("joints", 0.05)
    slope = (planned(0.06).duration - planned(0.04).duration) / 0.02
    assert price.derivative == pytest.approx(slope, rel=0.1)
    assert any("10% more joints tolerance on the path saves" in line for line in middle.advice())


def test_the_dispensing_example_lays_its_bead_at_a_steady_speed():
    folder = Path(__file__).parents[2] / "examples"
    robot, keywords = RequestSplitter(folder).split(read_request(folder / "dispensing.yaml"))
    trajectory = plan(robot, **keywords)
    begin, end = (step["end_time"] for step in trajectory.to_dict()["steps"][1:3])
    q, v, _, _ = trajectory.sample(np.linspace(begin + 1, end - 1.2, 300))
    points = np.array([robot.frame_pose(row, "nozzle").translation for row in q])
    speeds = [robot.frame_jacobian(a, "nozzle")[:3] @ b for a, b in zip(q, v, strict=True)]
    bead = np.loadtxt(folder / "dispensing.csv", delimiter=",", skiprows=1) / 1e3 + [0.45, 0, 0.12]
    assert from_polyline(points, [*bead, bead[0]]).max() <= 1e-3
    assert np.linalg.norm(speeds, axis=1) == pytest.approx(0.0495, abs=5e-4)

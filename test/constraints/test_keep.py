"""`upright` and users' own constraints: against closed forms, and beside other features."""

import numpy as np
import pytest
from curve_check import assert_safe, dense_times, executed
from refusals import refused, warned
from robots import cartesian, two_link
from scenes import box, gantry
from scipy.spatial.transform import Rotation

from riem_planner import Keep, Robot, Status, plan
from riem_planner.constraints.upright import Upright
from riem_planner.solver import terms

ROBOTS = "package://example-robot-data/robots"
READY = [0, -0.785, 0, -2.356, 0, 1.571, 0.785]
ASIDE = [1.2, 0.5, 1.3, -1.6, -0.5, 1.75, 0.785]


@pytest.fixture(scope="module")
def panda():
    joints = [f"panda_joint{i}" for i in range(1, 8)]
    return Robot.from_urdf(f"{ROBOTS}/panda_description/urdf/panda.urdf", joints=joints)


@pytest.fixture(scope="module")
def arm():
    return Robot.from_urdf(two_link())


def postures(trajectory):
    return executed(trajectory)(dense_times(trajectory))


def tilts(robot, trajectory):
    down = [-robot.frame_pose(q, "panda_hand").rotation[2, 2] for q in postures(trajectory)]
    return np.degrees(np.arccos(np.clip(down, -1, 1)))


def level(degrees):
    return [Upright(frame="panda_hand", within=np.radians(degrees), axis=(0, 0, -1))]


def hand_down(position, turn=0.0):
    orientation = Rotation.from_euler("xz", [np.pi, turn]).as_quat()
    return {"frame": "panda_hand", "position": position, "orientation": orientation}


BEHIND = hand_down([-0.3, 0.55, 0.2], 1.5)


@pytest.mark.parametrize(
    "more",
    [
        {},
        {"cost": "time"},
        {"cost": "covariant", "duration": 2.0},
        {"via": [hand_down([0.3, 0.4, 0.6])], "tool_speed": {"frame": "panda_hand", "limit": 0.8}},
        {"scene": [box("wall", (0.1, 0.3, 0), (0.14, 0.9, 0.35))], "cost": "time"},
    ],
    ids=["default", "time", "covariant", "via and speed", "wall"],
)
def test_a_cup_stays_upright(panda, more):
    free = plan(panda, READY, BEHIND, **more)
    within = tilts(panda, free).max() / 3
    kept = plan(panda, READY, BEHIND, keep=level(within), **more)
    assert 0.7 * within < tilts(panda, kept).max() <= within
    assert 0 <= kept.certificate["margins"]["upright"][0] < np.radians(0.3 * within)
    assert_safe(panda, kept)


def test_a_goal_that_leaves_the_orientation_free_ends_upright(panda):
    goal = {"frame": "panda_hand", "position": [0.2, 0.6, 0.7]}
    assert tilts(panda, plan(panda, READY, goal)).max() > 15
    assert tilts(panda, plan(panda, READY, goal, keep=level(3))).max() <= 3


def test_an_end_that_is_tilted_too_far_is_refused(panda):
    words = "upright limit of 'panda_hand' by 0."
    with refused("the goal", words, status=Status.GOAL_OUT_OF_RANGE):
        plan(panda, READY, [0, -0.785, 0, -2.356, 0, 2.0, 0.785], keep=level(3))
    with refused("the start", words, status=Status.START_OUT_OF_RANGE):
        plan(panda, [0, -0.785, 0, -2.356, 0, 2.0, 0.785], READY, keep=level(3))


def test_the_price_of_tilt_is_that_of_planning_again(panda):
    def planned(degrees):
        return plan(panda, READY, BEHIND, keep=level(degrees), cost="acceleration", duration=1.5)

    middle = planned(4)
    (price,) = (one for one in middle.sensitivities() if one.parameter == "upright_limit")
    assert (price.subject, price.value) == ("panda_hand", pytest.approx(np.radians(4)))
    slope = (planned(5).cost - planned(3).cost) / np.radians(2)
    assert price.derivative == pytest.approx(slope, rel=0.1)
    assert any("1° more tilt saves" in line for line in middle.advice())


def test_a_limit_on_a_frames_acceleration_gives_the_closed_form():
    """Along the straight line at the limit, both ways: T = 2 √(d / A)."""
    robot = Robot.from_urdf(cartesian([3, 2], effort=500, velocity=50))

    def suction(state):
        acceleration = state.frame("y_carriage").acceleration
        return acceleration @ acceleration

    trajectory = plan(robot, [0, 0], [0.6, 0.8], cost="time", keep=[Keep(suction, most=16)])
    assert trajectory.duration == pytest.approx(1.0, rel=3e-3)
    assert np.linalg.norm(executed(trajectory)(dense_times(trajectory), 2), axis=1).max() <= 4


def test_a_limit_on_power_gives_the_closed_form():
    """At the power P, v = √(2 P t / m), and half the way takes (9 m d² / 32 P)^⅓."""
    robot = Robot.from_urdf(cartesian([2], effort=3000, velocity=50))
    power = Keep(lambda state: state.torque @ state.velocity, least=-10, most=10, name="power")
    trajectory = plan(robot, [0], [2], cost="time", keep=[power])
    assert trajectory.duration == pytest.approx(2 * (9 * 2 * 4 / 320) ** (1 / 3), rel=1e-2)
    _, v, _, u = trajectory.sample(dense_times(trajectory))
    assert abs(u * v).max() <= 10
    prices = {one.parameter: one.derivative for one in trajectory.sensitivities()}
    slope = trajectory.duration / 3 / 10 / 2
    assert [prices["power_limit"], prices["power_least"]] == pytest.approx(
        [-slope, slope], rel=0.05
    )
    assert prices["mass"] == pytest.approx(trajectory.duration / 3 / 2, rel=0.05)


def test_the_quickest_way_round_a_disc_of_ones_own_is_known():
    """At the top speed, along two tangents and an arc."""
    robot = Robot.from_urdf(cartesian([1, 1], effort=3000, velocity=50))
    outside = Keep(lambda state: np.linalg.norm(state.position - [0, -0.01]), least=0.5)
    speed = {"frame": "y_carriage", "limit": 1}
    ends = [-1, -0.01 + 1e-3], [1, -0.01 + 1e-3]
    trajectory = plan(robot, *ends, cost="time", keep=[outside], tool_speed=speed)
    assert trajectory.duration == pytest.approx(np.sqrt(3) + np.pi / 6, rel=1e-2)
    assert np.linalg.norm(postures(trajectory) - [0, -0.01], axis=1).min() >= 0.5


@pytest.mark.parametrize("cost", [None, "time", "covariant"])
@pytest.mark.parametrize("as_pose", [False, True])
def test_both_ends_may_lie_on_the_edge(arm, cost, as_pose):
    start, goal = np.array([-0.3, 1.6]), np.array([0.3, 0.0])
    height = arm.frame_pose(start, "tool").translation[2]
    goal[0] = np.arcsin(height)
    below = Keep(lambda state: state.frame("tool").position[2], most=height)
    above = Keep(lambda state: state.frame("tool").position[2], least=height)
    if as_pose:
        goal = {"frame": "tool", "position": [0.9, 0, height]}
    for sign, edge in ((1, below), (-1, above)):
        trajectory = plan(arm, start, goal, cost=cost, keep=[edge])
        heights = [arm.frame_pose(q, "tool").translation[2] for q in postures(trajectory)]
        assert (sign * (np.array(heights) - height)).max() < 1e-8


def test_a_vector_is_kept_among_obstacles_and_in_a_warm_start():
    request = {
        "scene": [box("post", (-0.1, -0.3, -1), (0.1, 0.1, 0.3))],
        "keep": [Keep(lambda s: s.position[1:], least=[-0.2, -0.1], most=0.2, name="corridor")],
    }
    first = plan(gantry(), [-0.6, 0, 0], [0.6, 0, 0], **request)
    second = plan(gantry(), [-0.6, 0, 0], [0.61, 0, 0], warm_start=first, **request)
    for trajectory in (first, second):
        assert 0.15 < postures(trajectory)[:, 1].max() <= 0.2
        assert len(trajectory.certificate["margins"]["corridor"]) == 2
    assert second.certificate["iterations"] < first.certificate["iterations"]


def test_a_constraint_holds_when_the_robots_limits_are_ignored(arm):
    slow = Keep(lambda state: state.velocity, least=-1.2, most=1.2)
    trajectory = plan(arm, [0, 0], [1, 1], duration=1, keep=[slow], ignore="limits")
    assert 1.19 < abs(executed(trajectory)(dense_times(trajectory), 1)).max() <= 1.2


def test_a_wall_too_thin_for_the_solver_to_see_is_never_crossed():
    wall = Keep(lambda s: np.exp(-(((s.position[0] - 0.3141) / 1e-5) ** 2)), most=0.5, name="wall")
    with refused("the constraint 'wall'", status=Status.NOT_CONVERGED):
        plan(Robot.from_urdf(cartesian([1])), [0], [1], keep=[wall])


def test_a_solver_that_is_given_the_wrong_range_is_found_out(arm, monkeypatch):
    monkeypatch.setattr(terms, "MARGIN", -0.01)
    slow = Keep(lambda state: state.velocity[0], most=1, name="slow")
    trajectory = plan(arm, [0, 0], [1, 1], cost="time", keep=[slow])
    assert warned(trajectory.warnings, "not optimal")
    assert executed(trajectory)(dense_times(trajectory), 1)[:, 0].max() <= 1


@pytest.mark.parametrize(
    ("function", "ends", "words"),
    [
        (lambda s: s.position[0], {}, ["'least', 'most' or both"]),
        (lambda q, v: q[0], {"most": 1}, ["one argument"]),
        (lambda s: s.position[0], {"most": np.nan}, ["most", "finite"]),
        (lambda s: s.position[0], {"least": 1, "most": 1}, ["narrow range"]),
        (lambda s: s.position, {"most": [1, 2, 3]}, ["2 values", "has 3"]),
        (lambda s: s.position[0] < 2, {"most": 1}, ["branches"]),
        (lambda s: abs(s.position[0]), {"most": 2}, ["kink"]),
        (lambda s: None, {"most": 2}, ["cannot be differentiated"]),
        (lambda s: s.frame("tol").position, {"most": 2}, ["Did you mean 'tool'"]),
        (lambda s: s.jerk, {"most": 2}, ["max_jerk"]),
    ],
)
def test_a_constraint_that_is_no_formula_is_refused(arm, function, ends, words):
    with refused(*words):
        plan(arm, [0, 0], [1, 1], keep=[Keep(function, **ends)])


def top_speeds(trajectory):
    return executed(trajectory)(dense_times(trajectory), 1).max(axis=0)


def test_a_function_that_changes_the_state_does_not_loosen_the_next(arm):
    def tenth(state):
        velocity = state.velocity
        velocity *= 0.1
        return velocity

    keep = [Keep(tenth, most=5), Keep(lambda state: state.velocity, most=1)]
    assert 0.99 < top_speeds(plan(arm, [0, 0], [1, 1], cost="time", keep=keep)).max() <= 1


@pytest.mark.parametrize("cost", [None, "time"])
def test_a_function_is_read_anew_for_each_plan(arm, cost):
    setting = {}
    slow = Keep(lambda state: state.velocity[0] / setting["speed"], most=1)
    for setting["speed"] in (0.5, 0.8, 0.3):
        trajectory = plan(arm, [0, 0], [1, 1], cost=cost, keep=[slow])
        assert 0.99 < top_speeds(trajectory)[0] / setting["speed"] <= 1
        assert not warned(trajectory.warnings, "not optimal")


@pytest.mark.parametrize(("least", "most"), [(-1e9, 1), (-1e3, 1), (0, 100)])
def test_a_far_end_of_the_range_does_not_blur_the_near_one(arm, least, most):
    slow = Keep(lambda state: most * state.velocity[0], least=least, most=most, name="slow")
    trajectory = plan(arm, [0, 0], [1, 1], cost="time", keep=[slow])
    assert 0.999 < top_speeds(trajectory)[0] <= 1
    assert len(trajectory.certificate["margins"]["slow"]) == 1
    (price,) = (one for one in trajectory.sensitivities() if one.parameter == "slow_limit")
    assert (price.subject, price.derivative) == ("", pytest.approx(-1 / most, rel=0.02))


def test_the_name_of_a_limit_of_the_joints_is_refused():
    def velocity(state):
        return state.frame("tool").velocity

    with refused("'velocity'", "another 'name'"):
        Keep(velocity, most=1)

"""Poses, via points, free ends, continuous joints, users' costs and several starts."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from curve_check import assert_safe, dense_times, integral
from robots import cartesian, joint, link, two_link, urdf
from scipy.interpolate import CubicSpline
from scipy.optimize import minimize_scalar
from scipy.spatial.transform import Rotation

from riem_planner import PlannerError, Robot, plan

PANDA = "package://example-robot-data/robots/panda_description/urdf/panda.urdf"
READY = [0, -0.785, 0, -2.356, 0, 1.571, 0.785]
MOVE = {"start": [-1.2, 0.4], "goal": [-0.5, 1.1], "duration": 0.9}


@pytest.fixture(scope="module")
def arm():
    return Robot.from_urdf(two_link())


@pytest.fixture(scope="module")
def panda():
    return Robot.from_urdf(PANDA, joints=[f"panda_joint{i}" for i in range(1, 8)])


def pose_of(robot, q, frame):
    pose = robot.frame_pose(q, frame)
    orientation = Rotation.from_matrix(pose.rotation).as_quat()
    return {"frame": frame, "position": pose.translation, "orientation": orientation}


def end_of(trajectory):
    return trajectory.sample(trajectory.duration).positions


@pytest.mark.parametrize("cost", [None, "time", "acceleration"])
def test_pose_goal_is_met_and_beats_the_posture_it_came_from(panda, cost):
    posture = [1.9, 0.6, -1.4, -1.7, 1.5, 2.2, -0.4]
    request = {
        "cost": cost,
        "ignore": ["collisions"],
        "duration": 2 if cost == "acceleration" else None,
    }
    trajectory = plan(panda, READY, pose_of(panda, posture, "panda_hand"), **request)
    reached, wanted = (panda.frame_pose(q, "panda_hand") for q in (end_of(trajectory), posture))
    np.testing.assert_allclose(reached.homogeneous, wanted.homogeneous, atol=1e-8)
    assert trajectory.cost < 0.95 * plan(panda, READY, posture, **request).cost
    assert_safe(panda, trajectory)


@pytest.mark.parametrize("start", [[0.2, 0.9], [1.0, -0.9], [2.8, 0.1], [-2.0, -2.0]])
def test_the_better_branch_of_a_position_is_chosen(arm, start):
    """Against the two closed-form solutions, elbow up and elbow down."""
    x, z = 0.5, 0.6
    elbow = math.acos((x * x + z * z - 0.52) / 0.48)
    branches = [
        [math.atan2(z, x) - math.atan2(0.4 * math.sin(e), 0.6 + 0.4 * math.cos(e)), e]
        for e in (elbow, -elbow)
    ]
    request = {"duration": 2.0, "cost": "acceleration"}
    trajectory = plan(arm, start, {"frame": "tool", "position": [x, 0, z]}, **request)
    costs = [plan(arm, start, branch, **request).cost for branch in branches]
    assert trajectory.cost == pytest.approx(min(costs), rel=1e-3)


def test_via_points_are_passed_at_the_best_time():
    """With the time of the via point fixed, the optimum of a free mass is a cubic spline."""
    points = np.array([[0.0, 0.0], [0.4, 1.0], [2.0, 1.3]])

    def cost(time):
        bend = CubicSpline([0, time, 3], points, bc_type="clamped").derivative(2)
        t = np.linspace(0, 3, 20001)
        return (bend(t) ** 2 @ [5.0, 2.0]).mean() * 3 / 2

    best = minimize_scalar(cost, bounds=(0.2, 2.8))
    gantry = Robot.from_urdf(cartesian([3.0, 2.0]))
    trajectory = plan(
        gantry, points[0], points[2], via=[points[1]], duration=3, cost="acceleration"
    )
    assert trajectory.cost == pytest.approx(best.fun, rel=5e-4)
    q, v = trajectory.sample(trajectory.times)[:2]
    (passing,) = np.flatnonzero((q == points[1]).all(axis=1))
    assert trajectory.times[passing] == pytest.approx(best.x, abs=5e-3)
    assert np.linalg.norm(v[passing]) > 0.5


@pytest.mark.parametrize("cost", [None, "time"])
def test_many_via_points_as_joints_and_poses(panda, cost):
    postures = READY + 0.5 * np.sin(np.outer(np.arange(1, 9), np.linspace(0.5, 1.1, 7)))
    via = [
        pose_of(panda, q, "panda_hand") if i % 3 == 1 else q for i, q in enumerate(postures[:-1])
    ]
    trajectory = plan(panda, READY, postures[-1], via=via, cost=cost, ignore="collisions")
    assert_safe(panda, trajectory)
    q, v = trajectory.sample(trajectory.times)[:2]
    hands = np.array([panda.frame_pose(row, "panda_hand").homogeneous for row in q])
    misses = [
        abs(hands - panda.frame_pose(p, "panda_hand").homogeneous).max(axis=(1, 2))
        for p in postures[:-1]
    ]
    passing = np.argmin(misses, axis=1)
    assert np.min(misses, axis=1).max() < 1e-8
    assert (np.diff(passing) > 0).all()
    assert np.linalg.norm(v[passing], axis=1).min() > 0.1


def test_free_ends_obey_the_transversality_conditions():
    cart, move = Robot.from_urdf(cartesian([2.0])), {"duration": 2.0, "cost": "acceleration"}
    flying = plan(cart, [0], [1], goal_velocity="free", **move)
    assert flying.sample(2).velocities[0] == pytest.approx(1.5 / 2, rel=1e-4)
    assert abs(flying.costates(2).xi[0]) < 1e-3 * abs(flying.costates(0).xi[0])
    pulled = plan(
        cart, [0], "free", terminal_cost={"position": {"target": [1], "weight": 5}}, **move
    )
    stiffness = 12 * 2.0 / 2.0**3
    assert end_of(pulled)[0] == pytest.approx(5 / (5 + stiffness), rel=1e-4)
    assert pulled.cost == pytest.approx(5 * stiffness / (5 + stiffness) / 2, rel=1e-6)
    assert pulled.costates(2).rho[0] == pytest.approx(5 * (1 - end_of(pulled)[0]), rel=1e-3)


def test_minimum_jerk_is_the_quintic(arm):
    trajectory, s = plan(arm, **MOVE, cost="jerk"), np.linspace(0, 1, 11)[:, None]
    quintic = MOVE["start"] + 0.7 * (10 * s**3 - 15 * s**4 + 6 * s**5)
    np.testing.assert_allclose(trajectory.sample(0.9 * s[:, 0]).positions, quintic, atol=1e-6)
    assert trajectory.cost == pytest.approx(720 * 0.7**2 / 0.9**5, rel=1e-6)


@pytest.mark.parametrize("cost", [None, "time", "acceleration"])
def test_a_moving_accelerating_start_is_joined_exactly(arm, cost):
    state = {"start_velocity": [-1.0, 2.0], "start_acceleration": [3.0, -4.0]}
    trajectory = plan(arm, MOVE["start"], MOVE["goal"], cost=cost, **state)
    assert [row.tolist() for row in trajectory.sample(0)[:3]] == [MOVE["start"], *state.values()]
    assert_safe(arm, trajectory)


def test_continuous_joints_take_the_shortest_way_unless_told_otherwise():
    robot = Robot.from_urdf(two_link(elbow={"kind": "continuous"}))
    assert end_of(plan(robot, [0, 13.0], [0, 0.5]))[1] == pytest.approx(0.5 + 4 * np.pi)
    assert end_of(plan(robot, [0, 13.0], [0, 0.5], shortest_way=False))[1] == 0.5


def test_a_users_cost_equals_the_named_one_that_it_spells_out(arm):
    def covariant(q, v, u):
        coupling = 1.5 * 0.6 * 0.2 * np.cos(q[1])
        fore = 0.02 + 1.5 * 0.2**2
        upper, cross = 0.09 + 3 * 0.3**2 + 1.5 * 0.6**2 + fore + 2 * coupling, fore + coupling
        adjugate = np.array([[fore, -cross], [-cross, upper]])
        return u @ adjugate @ u / (upper * fore - cross**2) / 2

    pairs = [
        (covariant, "covariant"),
        (lambda q, v, u: (2 * covariant(q, v, u)) ** 2, {"covariant_power": {"exponent": 2}}),
        (
            {lambda q, v, u: np.sum([1, 3] * u**2) / 2: 2, "kinetic": 1},
            {"torque": [2, 6], "kinetic": 1},
        ),
    ]
    for own, named in pairs:
        mine, theirs = plan(arm, **MOVE, cost=own), plan(arm, **MOVE, cost=named)
        assert mine.cost == pytest.approx(theirs.cost, rel=1e-4)
        assert mine.costates(0.4).hamiltonian == pytest.approx(
            theirs.costates(0.4).hamiltonian, rel=1e-2
        )


def test_a_users_cost_may_be_far_from_quadratic(arm):
    def heat_and_power(q, v, u):
        return np.log(np.cosh(u / 5)).sum() + np.sqrt(1 + (u @ v) ** 2)

    trajectory = plan(arm, **MOVE, cost=heat_and_power)

    def measured(motion):
        return integral(
            motion, lambda q, v, a, _: heat_and_power(q, v, arm.inverse_dynamics(q, v, a))
        )

    assert trajectory.cost == pytest.approx(measured(trajectory), rel=1e-4)
    assert trajectory.cost < min(
        measured(plan(arm, **MOVE, cost=c)) for c in ("torque", "acceleration")
    )


@pytest.mark.parametrize(
    "function",
    [
        lambda q, v, u: math.sin(q[0]),
        lambda q, v, u: u**2,
        lambda q, v, u: u[0] if q[0] > 0 else 0,
        lambda q, v, u: abs(u @ v),
    ],
    ids=["math", "vector", "branch", "kink"],
)
def test_a_cost_that_cannot_be_differentiated_is_refused(arm, function):
    with pytest.raises(PlannerError, match="cannot be differentiated"):
        plan(arm, **MOVE, cost=function)


def test_more_starts_find_a_lower_minimum(pendulum_urdf):
    robot = Robot.from_urdf(pendulum_urdf)
    request = {"duration": 2.5, "cost": "torque", "ignore": ["limits", "collisions"]}
    one, several = (plan(robot, [2.6, 0.3], [2.9, -0.2], starts=n, **request) for n in (1, 6))
    assert several.cost < 0.8 * one.cost


def test_the_same_request_gives_the_same_plan_from_any_thread(panda):
    goal = pose_of(panda, [1.0, 0.3, -0.5, -1.5, 0.5, 2.0, 0.0], "panda_hand")

    def points(_):
        return plan(panda, READY, goal, starts=3, ignore="collisions").to_dict()["points"]

    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(points, range(3))
    assert others == [first, first]


@pytest.mark.parametrize("cost", [None, "time", "acceleration"])
def test_a_goal_at_the_start_is_a_short_standstill(arm, cost):
    trajectory = plan(arm, [0.3, 0.2], [0.3, 0.2], cost=cost)
    assert trajectory.duration == 0.1
    assert abs(trajectory.sample(dense_times(trajectory)).positions - [0.3, 0.2]).max() < 1e-4


def test_a_cost_without_time_gets_the_default_duration(arm):
    ends = MOVE["start"], MOVE["goal"]
    assert plan(arm, *ends, cost="torque").duration == plan(arm, *ends).duration


@pytest.mark.parametrize("gap", [0, 1e-4, 1.1e-3, 3e-3, 1e-2])
def test_via_points_may_lie_close_together(arm, gap):
    single = plan(arm, [0, 0], [1, 0.5], via=[[0.5, 0.1]])
    double = plan(
        arm, [0, 0], [1, 0.5], via=[[0, 0], [0.5, 0.1], [0.5 + gap, 0.1 + gap / 2], [1, 0.5]]
    )
    assert double.duration == pytest.approx(single.duration, rel=0.02)
    assert f"{2 + (gap < 1e-3)} via points lie within 0.001" in double.warnings[-2]


def test_a_curve_may_be_given_as_many_via_points(arm):
    def along(count):
        s = np.linspace(0, 1, count + 2)[:, None]
        curve = np.hstack([np.sin(4 * s), np.cos(3 * s) - 1])
        return plan(arm, curve[0], curve[-1], via=curve[1:-1])

    few, many = along(20), along(200)
    assert few.cost < many.cost * 1.002 < 1.1 * few.cost
    assert_safe(arm, many)


def test_a_singular_pose_and_a_tiny_move_are_planned(panda):
    ur5 = Robot.from_urdf("package://example-robot-data/robots/ur_description/urdf/ur5_robot.urdf")
    upright = [0, -np.pi / 2, 0, -np.pi / 2, 0, 0]
    for robot, frame, start, posture in (
        (ur5, "tool0", [0, -1.2, 1.3, -0.5, 0.7, 0], upright),
        (panda, "panda_hand", READY, np.add(READY, 1e-4)),
    ):
        request = {"cost": "time", "ignore": "collisions"}
        trajectory = plan(robot, start, pose_of(robot, posture, frame), **request)
        assert trajectory.duration < 1.3 * plan(robot, start, posture, **request).duration


def test_a_chosen_end_is_one_that_the_arm_can_hold(arm):
    pull = {"position": {"target": [0, 0], "weight": 1e3}}
    request = {"cost": "acceleration", "duration": 2, "effort_scaling": 0.2}
    end = end_of(plan(arm, [1.5, 0], "free", terminal_cost=pull, **request))
    assert 0.99 * 12 < abs(arm.gravity_torque(end)[0]) <= 12


def test_a_redundant_arm_folds_to_hold_a_position():
    """Against a scan of all its postures: only those next to the lightest can be held."""
    parts = [link("link0"), link("tip"), joint("end", "link3", "tip", "fixed", (0.3, 0, 0))]
    for i in range(3):
        parts.append(link(f"link{i + 1}", 1.0, (0.15, 0, 0)))
        parts.append(
            joint(f"j{i}", f"link{i}", f"link{i + 1}", xyz=(0.3 * bool(i), 0, 0), effort=20)
        )
    robot, goal = Robot.from_urdf(urdf(*parts)), {"frame": "tip", "position": [0.45, 0, 0]}
    turns = np.linspace(-3, 3, 6001)  # of the last link; the other two then follow in closed form
    wrist = 0.45 - 0.3 * np.exp(1j * turns)
    bends = np.arccos(np.where(abs(wrist) < 0.6, abs(wrist) / 0.6, np.nan))
    elbows = 0.3 * np.cos(np.angle(wrist) + np.array([bends, -bends]))
    levers = abs(elbows + wrist.real + 0.225), abs(wrist.real - 1.5 * elbows + 0.225)
    least = 9.81 * np.nanmin(np.maximum(np.maximum(*levers), abs(0.45 - wrist.real) / 2))
    trajectory = plan(robot, [np.pi / 2, 0, 0], goal, effort_scaling=1.0006 * least / 20)
    assert abs(robot.gravity_torque(end_of(trajectory))).max() <= 1.0006 * least


def test_a_motion_that_ends_running_into_a_stop_says_so(arm):
    trajectory = plan(arm, [0, 0], [3, 0], goal_velocity="free", cost="time")
    assert "'shoulder' too fast to stop" in trajectory.warnings[-1]

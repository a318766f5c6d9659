"""Limits hold on the curve that a controller runs, and the fastest motion is the known one."""

import numpy as np
import pytest
from curve_check import assert_safe, dense_times, executed
from robots import cartesian, random_tree, two_link

from riem_planner import PlannerError, Robot, Status, plan
from riem_planner.curves.spline import Spline
from riem_planner.request.keywords import make_task
from riem_planner.verification.limits import check_limits

START, GOAL = [-1.2, 0.4], [0.9, -1.3]
RUBBING = {"extra": '<dynamics damping="1.5" friction="2.0"/>'}


def limits(joints, **maxima):
    entry = {f"max_{kind}": value for kind, value in maxima.items()}
    entry |= {f"has_{kind}_limits": True for kind in maxima}
    return {"joint_limits": dict.fromkeys(joints, entry)}


def arm(**maxima):
    return Robot.from_urdf(two_link(), limits=limits(["shoulder", "elbow"], **maxima))


@pytest.mark.parametrize(("speed", "force"), [(10.0, 100.0), (3.0, 2000.0)])
def test_a_brisk_slide_takes_the_trapezoids_time(speed, force):
    """Its optimum accelerates far harder than the first guess, which must not hold it back."""
    cart = Robot.from_urdf(cartesian([1.0], effort=force, velocity=speed, lower=-40, upper=40))
    shortest, trajectory = 20 / speed + speed / force, plan(cart, [0], [20], cost="time")
    assert (
        0 < trajectory.duration - shortest < trajectory.certificate["cost_error"] < 3e-3 * shortest
    )


def test_double_integrator_is_bang_bang_and_switches_where_xi_changes_sign():
    cart = Robot.from_urdf(cartesian([2.0], effort=8.0, velocity=50.0))
    trajectory = plan(cart, [-1], [2], cost="time")
    shortest = 2 * np.sqrt(3 * 2.0 / 8.0)
    assert shortest <= trajectory.duration == pytest.approx(trajectory.cost)
    assert trajectory.duration < shortest * 1.003
    share = np.r_[np.linspace(0, 0.47, 20), np.linspace(0.53, 1, 20)]
    side = np.sign(0.5 - share)
    np.testing.assert_allclose(
        trajectory.sample(share * shortest).effort[:, 0], 8 * side, rtol=0.01
    )
    rho, xi, hamiltonian = trajectory.costates(share * trajectory.duration)
    assert (np.sign(xi[:, 0]) == side).all()
    np.testing.assert_allclose(xi[:, 0], (1 - 2 * share) / 4, atol=0.005)
    np.testing.assert_allclose(rho[:, 0], shortest / 6, rtol=0.01)
    assert abs(hamiltonian).max() < 0.02
    assert_safe(cart, trajectory)


@pytest.mark.parametrize(
    ("maxima", "shortest"),
    [
        ({"velocity": 1.0, "acceleration": 2.0}, 3 / 1 + 1 / 2),
        ({"velocity": 1.0, "acceleration": 2.0, "jerk": 10.0}, 3 / 1 + 1 / 2 + 2 / 10),
        ({"jerk": 10.0}, (32 * 3 / 10) ** (1 / 3)),
        ({"effort_rate": 20.0}, (32 * 3 / 10) ** (1 / 3)),
    ],
    ids=str,
)
def test_minimum_time_of_a_slide_is_the_closed_form(maxima, shortest):
    cart = Robot.from_urdf(cartesian([2.0]), limits=limits(["x"], **maxima))
    trajectory = plan(cart, [-1], [2], cost="time")
    assert shortest <= trajectory.duration < shortest * 1.005
    assert_safe(cart, trajectory)


def test_free_duration_trades_time_against_effort_as_in_closed_form():
    cart = Robot.from_urdf(cartesian([2.0]))
    trajectory = plan(cart, [0], [1.5], cost={"acceleration": 1, "time": 3})
    duration = (18 * 2.0 * 1.5**2 / 3) ** 0.25
    assert trajectory.duration == pytest.approx(duration, rel=2e-3)
    assert trajectory.cost == pytest.approx(4 * duration, rel=1e-5)


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("velocity", 2.0),
        ("acceleration", 6.0),
        ("jerk", 45.0),
        ("effort", 17.5),
        ("effort_rate", 30),
    ],
)
@pytest.mark.parametrize(
    "cost", [{"cost": "time"}, {"cost": "covariant", "duration": 1.6}], ids=str
)
def test_each_limit_is_reached_and_kept(kind, value, cost):
    robot = arm(**{kind: value})
    trajectory = plan(robot, START, GOAL, **cost)
    share = assert_safe(robot, trajectory)[kind]
    assert share > 0.99
    margin = min(trajectory.certificate["margins"][kind])
    assert -1e-8 * value <= margin <= (1 - share) * value + 1e-6


def test_position_limit_stops_a_swing_that_would_pass_it():
    request = {"start": [-0.6, 0.2], "goal": [-0.4, 0.3], "duration": 1.2, "cost": "covariant"}
    robot = Robot.from_urdf(two_link(shoulder={"lower": -0.8}))
    free, held = plan(robot, **request, ignore=["limits"]), plan(robot, **request)
    assert executed(free)(dense_times(free))[:, 0].min() < -1
    assert assert_safe(robot, held)["position"] > 1 - 1e-3


def test_torque_includes_payload_rotors_and_friction():
    payload = {"frame": "tool", "mass": 1.5}
    text = two_link(shoulder=RUBBING, elbow=RUBBING)
    loaded = Robot.from_urdf(text, armature={"shoulder": 0.8}, payload=payload)
    trajectory = plan(
        Robot.from_urdf(text, armature={"shoulder": 0.8}), START, GOAL, cost="time", payload=payload
    )
    assert assert_safe(loaded, trajectory)["effort"] > 0.995
    assert assert_safe(Robot.from_urdf(two_link()), trajectory)["effort"] < 0.95


def test_scaling_and_tool_speed():
    robot = arm(acceleration=20.0)
    scaled = plan(robot, START, GOAL, cost="time", velocity_scaling=0.5, acceleration_scaling=0.25)
    shares = assert_safe(robot, scaled)
    assert 0.499 < shares["velocity"] <= 0.5 + 1e-9
    assert 0.249 < shares["acceleration"] <= 0.25 + 1e-9
    slow = plan(robot, START, GOAL, cost="time", tool_speed={"frame": "tool", "limit": 0.8})
    q, v = slow.sample(dense_times(slow))[:2]
    speeds = [
        np.linalg.norm(robot.frame_jacobian(*at, "tool")[:3] @ rate)
        for *at, rate in zip(q, v, strict=True)
    ]
    assert 0.795 < max(speeds) <= 0.8
    ends = [robot.frame_pose(end, "tool").translation for end in (START, GOAL)]
    assert slow.duration > np.linalg.norm(ends[1] - ends[0]) / 0.8


def test_pendulum_swings_up_under_an_active_torque_limit(pendulum_urdf):
    robot = Robot.from_urdf(pendulum_urdf, limits=limits(["shoulder", "elbow"], effort=3.8))
    trajectory = plan(robot, [0, 0], [np.pi, 0], duration=3, cost="covariant", ignore="collisions")
    assert assert_safe(robot, trajectory)["effort"] > 0.999


@pytest.mark.parametrize("joints", [2, 5, 9, 14])
@pytest.mark.parametrize("cost", [None, "time"])
def test_random_trees_move_safely(joints, cost):
    robot = Robot.from_urdf(random_tree(joints, joints, mimic=joints < 9))
    start, goal, velocity = np.random.default_rng(joints).uniform(-1, 1, (3, joints))
    trajectory = plan(robot, start, goal, start_velocity=velocity, cost=cost)
    assert_safe(robot, trajectory)
    first, last = (trajectory.sample(t) for t in (0, trajectory.duration))
    assert (first.positions == start).all() and (first.velocities == velocity).all()
    assert (last.positions == goal).all() and not last.velocities.any()


def test_default_motion_is_smooth_and_brisk():
    robot = Robot.from_urdf(two_link())
    trajectory, fastest = plan(robot, START, GOAL), plan(robot, START, GOAL, cost="time")
    assert not trajectory.sample([0, trajectory.duration]).accelerations.any()
    assert fastest.duration < trajectory.duration < 2 * fastest.duration
    assert abs(executed(trajectory)(dense_times(trajectory), 3)).max() < 200
    assert_safe(robot, trajectory)


@pytest.mark.parametrize("cost", [None, "time", "acceleration"])
def test_ends_may_lie_on_a_limit_or_start_just_outside(cost):
    robot = arm(jerk=100.0)
    on_limits = plan(robot, [-3.0, 3.0], [-2.0, 3.0], cost=cost)
    assert_safe(robot, on_limits)
    outside = plan(robot, [0.3, 3.000001], [0, 2], cost=cost)
    assert executed(outside)(dense_times(outside))[:, 1].max() <= 3.000001 + 1e-9
    assert any("starts just outside" in warning for warning in outside.warnings)
    cruising = plan(robot, START, GOAL, start_velocity=[3.0, 0], cost=cost)
    assert_safe(robot, cruising)


def test_a_joint_with_no_range_stays_put():
    robot = Robot.from_urdf(two_link(elbow={"lower": 0, "upper": 0}))
    trajectory = plan(robot, [0, 0], [1, 0])
    assert not trajectory.sample(dense_times(trajectory)).positions[:, 1].any()
    with pytest.raises(PlannerError, match=r"'elbow'.*\[0, 0\]") as caught:
        plan(robot, [0, 0], [1, 0.5])
    assert caught.value.status == Status.GOAL_OUT_OF_RANGE


@pytest.mark.parametrize("kind", ["velocity", "acceleration", "jerk", "effort", "effort_rate"])
@pytest.mark.parametrize("seed", range(4))
def test_verification_finds_a_peak_between_the_knots(kind, seed):
    """A limit just below the true peak of a random curve is found broken, and one above is not."""
    knots = np.random.default_rng(seed).uniform(-0.4, 0.4, (3, 2, 3))
    spline, t = Spline(np.array([0, 0.5, 0.9]), knots, np.array([0, 2])), np.linspace(0, 0.9, 4001)
    wide = {"effort": 1e6, "velocity": 1e6}
    text = two_link(shoulder=wide, elbow=wide)
    values = dict(
        zip(("velocity", "acceleration", "jerk"), (spline(t, k) for k in (1, 2, 3)), strict=True)
    )
    values["effort"] = Robot.from_urdf(text).inverse_dynamics(*(spline(t, k) for k in range(3)))
    values["effort_rate"] = np.diff(values["effort"], axis=0) / t[1]
    for factor, broken in ((1 - 1e-6, True), (1.05, False)):
        maximum = {kind: factor * abs(values[kind]).max()}
        robot = Robot.from_urdf(text, limits=limits(["shoulder", "elbow"], **maximum))
        breach = check_limits(make_task(robot, START, GOAL), spline).breach
        assert (breach is not None and breach.limit.name == kind) == broken


def test_viscous_friction_does_not_slow_the_default_motion():
    robot = Robot.from_urdf(two_link(elbow={"extra": '<dynamics damping="3"/>'}))
    damped, free = (plan(robot, START, GOAL, ignore=what) for what in ([], ["friction"]))
    assert damped.duration == pytest.approx(free.duration, rel=1e-3)


def test_a_strained_arm_folds_instead_of_creeping():
    robot = Robot.from_urdf(two_link())
    scaling = robot.gravity_torque([0, 0])[0] / 60 / 0.999
    fastest, default = (
        plan(robot, [0, 0], [1, 0], cost=c, effort_scaling=scaling) for c in ("time", None)
    )
    assert fastest.duration < default.duration < 2


def test_noise_at_a_stop_is_not_refused():
    drifting = plan(Robot.from_urdf(two_link()), [0, 3.000001], GOAL, start_velocity=[0, 1e-6])
    assert executed(drifting)(dense_times(drifting))[:, 1].max() <= 3.000001 + 1e-9
    rigid = Robot.from_urdf(two_link(elbow={"lower": 0, "upper": 0}))
    assert plan(rigid, [0, 1e-6], [1, 0]).sample(0).positions[1] == 1e-6

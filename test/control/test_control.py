"""The reference curve, the tracking law against Gazebo, and stopping."""

import numpy as np
import pytest
from robots import two_link
from scipy.interpolate import BPoly

from riem_planner import plan
from riem_planner.control.playhead import Playhead
from riem_planner.control.reference import Reference
from riem_planner.control.stopping import halt, stopped
from riem_planner.control.tracking import Tracker
from riem_planner.errors import PlannerError
from riem_planner.gazebo.simulation import GazeboRobot
from riem_planner.model.robot import Robot

UR5 = "package://example-robot-data/robots/ur_description/urdf/ur5_robot.urdf"
START, GOAL = [0.0, -1.2, 1.0, -1.0, 0.5, 0.0], [1.2, -0.6, 0.3, -1.8, -0.5, 1.0]
PAYLOAD = {"frame": "tool0", "mass": 1.0, "com": [0, 0, 0.02]}
RATE = 250


def quintic(start, goal, duration):
    still = np.zeros((2, len(start)))
    return Reference(np.array([0.0, duration]), np.array([start, goal], float), still, still)


def follow(robot, gazebo, reference, delay=0):
    """The largest error of any joint at each period, until a second after the end."""
    tracker, start = Tracker(robot, RATE), reference.positions[0]
    gazebo.reset(start)
    commands = [tracker.command(0.0, start, 0 * start)] * delay
    tracker.follow(reference)
    errors = []
    for t in np.arange(0, reference.end + 1.0, 1 / RATE):
        errors.append(abs(gazebo.positions - reference.at(t)).max())
        commands.append(tracker.command(t, gazebo.positions, gazebo.velocities))
        assert (abs(commands[-1]) <= robot.limits.effort).all()
        gazebo.advance(commands.pop(0), 4)
    return np.array(errors)


@pytest.fixture(scope="module")
def ur5():
    return Robot.from_urdf(UR5)


@pytest.fixture(scope="module")
def loaded_ur5(ur5):
    return GazeboRobot(ur5.with_payload(PAYLOAD))


@pytest.mark.parametrize("orders", [2, 3])
def test_points_are_joined_as_scipy_joins_them(orders):
    random = np.random.default_rng(1)
    times, rows = np.array([0, 0.3, 0.35, 1.2]), random.normal(size=(orders, 4, 2))
    reference, exact = Reference(times, *rows), BPoly.from_derivatives(times, rows.swapaxes(0, 1))
    t = random.uniform(0, 1.2, 50)
    for derivative in range(3):
        np.testing.assert_allclose(reference.at(t, derivative), exact(t, derivative), atol=1e-8)
    np.testing.assert_allclose(reference.state(-1.0), [rows[0, 0], [0, 0], [0, 0]])
    np.testing.assert_allclose(reference.state(2.0), [rows[0, -1], [0, 0], [0, 0]])


@pytest.mark.parametrize("delay", [0, 3])
def test_an_arm_is_tracked_with_no_tuning_and_late_commands(ur5, loaded_ur5, delay):
    errors = follow(ur5.with_payload(PAYLOAD), loaded_ur5, quintic(START, GOAL, 1.5), delay)
    assert errors.max() < 5e-4
    assert errors[-1] < 1e-5


def test_an_unknown_payload_leaves_no_final_error_and_planned_torque_foresees_it(ur5, loaded_ur5):
    bare = quintic(START, GOAL, 1.5)
    times = np.linspace(0, 1.5, 31)
    states = bare.state(times)
    informed = Reference(times, *states, ur5.with_payload(PAYLOAD).inverse_dynamics(*states))
    surprised, warned = (follow(ur5, loaded_ur5, plan) for plan in (bare, informed))
    assert surprised[-1] < 1e-4
    assert warned[RATE // 2 :].max() < surprised[RATE // 2 :].max() / 2


def test_a_motion_too_fast_for_the_motors_still_arrives(pendulum_urdf):
    robot, reference = Robot.from_urdf(pendulum_urdf), quintic([0, 0], [0.4, 0.5], 0.45)
    needed = robot.inverse_dynamics(*reference.state(np.linspace(0, 0.45)))
    assert abs(needed).max() > 1.3 * 7
    errors = follow(robot, GazeboRobot(robot), reference)
    assert errors.max() > 0.01
    assert errors[-1] < 1e-5


def test_unsafe_trajectories_are_refused_and_the_arm_keeps_holding(ur5):
    tracker, q, rest = Tracker(ur5, RATE), np.array(START), np.zeros(6)
    with pytest.raises(PlannerError, match="no joint state"):
        tracker.follow(quintic(START, GOAL, 1.0))
    tracker.command(10.0, q, rest)
    with pytest.raises(PlannerError, match="away from"):
        tracker.follow(quintic(GOAL, START, 1.0))
    with pytest.raises(PlannerError, match="ended 4 s ago"):
        tracker.follow(quintic(START, GOAL, 1.0), 5.0)
    with pytest.raises(PlannerError, match="rest"):
        tracker.follow(Reference(np.array([0.0, 1.0]), np.array([START, GOAL]), np.ones((2, 6))))
    with pytest.raises(PlannerError, match="finite"):
        quintic(START, [np.nan] * 6, 1.0)
    with pytest.raises(PlannerError, match="increasing"):
        quintic(START, GOAL, 0.0)
    np.testing.assert_allclose(tracker.command(10.5, q, rest), ur5.gravity_torque(q), atol=1e-9)


def limited(**limits):
    keys = {f"has_{kind}_limits": True for kind in limits}
    keys |= {f"max_{kind}": value for kind, value in limits.items()}
    return Robot.from_urdf(two_link(), limits={"joint_limits": {"shoulder": keys, "elbow": keys}})


@pytest.mark.parametrize("earliest", [0.3, 1.0, 1.5, 2.0])
def test_a_stop_is_smooth_stays_on_the_path_and_keeps_the_limits(earliest):
    robot, plan = limited(acceleration=2.5, jerk=15.0), quintic([0, 0], [2.0, -1.0], 3.0)
    stop = stopped(robot, plan, earliest)
    assert earliest < stop.end < earliest + 1.0
    before, t = np.linspace(0, earliest), np.linspace(0, stop.end + 0.1, 4000)
    np.testing.assert_allclose(stop.state(before), plan.state(before), atol=1e-9)
    q, _, a = stop.state(t)
    np.testing.assert_allclose(q[:, 0], -2 * q[:, 1], atol=1e-9)
    assert np.diff(q[:, 0]).min() > -1e-9
    assert not stop.velocities[-1].any()
    assert abs(a).max() <= 2.5
    assert abs(np.diff(a, axis=0)).max() <= 15.0 * t[1]


def test_a_stop_ends_only_where_the_motors_can_hold_the_arm():
    robot = Robot.from_urdf(two_link())
    holding_out = robot.gravity_torque([0, 0])[0]
    weak, plan = limited(effort=0.9 * holding_out), quintic([-1.5, 0], [1.5, 0], 6.0)
    stop = stopped(weak, plan, 3.0)
    assert abs(stopped(robot, plan, 3.0).positions[-1, 0]) < 0.1
    assert np.arccos(0.9) < stop.positions[-1, 0] < 1.0
    assert stopped(weak, plan, 6.0) is stopped(weak, plan, 7.0) is plan


def test_a_stop_follows_a_path_through_the_jumps_of_its_jerk():
    robot = limited(acceleration=4.0, jerk=40.0, velocity=1.5)
    fastest = plan(robot, [-1.5, 0.0], [1.5, 1.0], cost="time")
    path = Reference(fastest.times, *fastest.sample(fastest.times)[:3])
    dense = path.at(np.linspace(0, path.end, 200_001))
    for earliest in (0.1, 0.35, 1.0):
        stop = stopped(robot, path, earliest)
        assert stop.end < earliest + 0.9
        t = np.linspace(earliest, stop.end, 3000)
        q = stop.at(t)
        assert abs(np.interp(q[:, 0], *dense.T) - q[:, 1]).max() < 1e-6
        for order, limit in ((1, 1.5), (2, 4.0), (3, 40.0)):
            assert abs(stop.at(t, order)).max() <= limit * (1 + 1e-6)


@pytest.mark.parametrize("scaling", [1.0, 0.5, 0.0])
@pytest.mark.parametrize("states_time", [True, False])
def test_the_playhead_finds_the_time_on_a_path_that_turns_back(scaling, states_time):
    still = np.zeros((3, 1))
    path = Reference(np.array([0.0, 1.0, 2.0]), np.array([[0.0], [1.0], [0.0]]), still, still - 1)
    playhead, t = Playhead(path, np.array([False]), 50.0, 0.0), 0.0
    for step in range(1, 80):
        t += 0.02 * (scaling if step > 40 else 1.0)
        playhead.see(50 + 0.02 * step, path.at(t), t * states_time)
        assert playhead.time == pytest.approx(t, abs=1e-4)
    assert playhead.rate == pytest.approx(scaling, abs=1e-3)


def test_a_halt_brakes_within_the_acceleration_limit():
    stop = halt(limited(acceleration=2.0), np.array([0.1, 0.2]), np.array([1.0, -0.5]))
    np.testing.assert_allclose(stop.at(np.array([0.0, 0.4]), 2), [[-2.0, 1.0]] * 2)
    np.testing.assert_allclose(stop.positions[-1], [0.35, 0.075])

"""The neighbouring optimum, against closed forms and against plans made again."""

from contextlib import nullcontext

import numpy as np
import pytest
from robots import cartesian, two_link

from riem_planner import PlannerError, Robot, plan
from riem_planner.control.reference import Reference, standstill
from riem_planner.control.riccati import LATENESS, check_stable, read_cost, riccati_gains
from riem_planner.control.tracking import Tracker
from riem_planner.gazebo.simulation import GazeboRobot

ROBOT = Robot.from_urdf(
    two_link(elbow={"extra": '<dynamics damping="0.1"/>'}), armature={"elbow": 0.01}
)


def points(trajectory):
    return Reference(trajectory.times, *trajectory.sample(trajectory.times)[:3])


def test_a_free_mass_has_the_gains_of_the_cubic():
    slide, still = Robot.from_urdf(cartesian([2.0])), np.zeros((2, 1))
    line = Reference(np.array([0.0, 2.0]), np.array([[0.0], [1.0]]), still, still)
    gains = riccati_gains(slide, line, read_cost(slide, "covariant"), steps=10)
    left = 2.0 - gains.times
    np.testing.assert_allclose(gains.feedback[:, 0].T, [6 / left**2, 4 / left], rtol=1e-3)
    np.testing.assert_allclose(gains.curvature, 2.0 * np.array([[1.5, 1.5], [1.5, 2]]), rtol=1e-5)
    steady = riccati_gains(slide, line, read_cost(slide, "covariant"), bandwidth=7.0)
    np.testing.assert_allclose(steady.feedback[:, 0] / [3 * 49, 3 * 7], 1.0, rtol=1e-6)


@pytest.mark.parametrize("cost", ["covariant", "acceleration", {"torque": [1, 4], "kinetic": 20}])
def test_the_gains_foretell_the_optimum_from_a_start_nearby(cost):
    start, step = np.array([-1.2, 0.3, 0.2, -0.1]), 0.01 * np.array([1, -2, 3, 1])

    def optimum(x):
        keywords = {"duration": 0.8, "cost": cost, "ignore": ["limits"], "method": "strong"}
        return plan(ROBOT, x[:2], [-0.5, 1.0], start_velocity=x[2:], **keywords)

    before, nominal, after = (optimum(start + side * step) for side in (-1, 0, 1))
    gains = riccati_gains(ROBOT, points(nominal), read_cost(ROBOT, cost), steps=200)
    second_difference = before.cost - 2 * nominal.cost + after.cost
    assert step @ gains.curvature @ step == pytest.approx(second_difference, rel=5e-3)
    for t in gains.times[[10, 60, 120]]:
        dq, dv, da = (np.array(after.sample(t)[:3]) - before.sample(t)[:3]) / 2
        assert abs(da + gains.at(t) @ np.hstack([dq, dv])).max() < 0.01 * abs(da).max()


def test_a_cost_without_a_neighbouring_optimum_is_refused():
    for cost in ("time", "kinetic", {"jerk": 1}, {"torque": [1, 0]}, None):
        with pytest.raises(PlannerError, match="Riccati"):
            read_cost(ROBOT, cost)


@pytest.mark.parametrize(("weight", "shakes"), [(1e3, False), (1e4, False), (1e5, True)])
def test_gains_are_refused_just_if_late_commands_make_the_robot_shake(weight, shakes):
    slide, still = Robot.from_urdf(cartesian([1.0], effort=1e9)), np.zeros((2, 1))
    rest = Reference(np.array([0.0, 2.0]), still, still, still)
    gains = riccati_gains(slide, rest, read_cost(slide, {"torque": 1, "kinetic": weight}), 10.0)
    tracker, q, v, period = Tracker(slide, 250), np.array([1e-3]), np.zeros(1), 0.004
    tracker.command(0.0, q, v)
    tracker.follow(rest)
    tracker.use(gains, tracker.reference)
    forces = [slide.gravity_torque(q)] * LATENESS
    for t in np.arange(0, 1.5, period):
        forces.append(tracker.command(t, q, v))
        a = forces.pop(0) - slide.gravity_torque(q)
        q, v = q + (v + a * period / 2) * period, v + a * period
    assert (abs(v[0]) > 0.1) == shakes
    with pytest.raises(PlannerError, match="not stable") if shakes else nullcontext():
        check_stable(gains, period)


def test_the_law_brings_a_pushed_pendulum_up_in_gazebo(pendulum_urdf):
    robot = Robot.from_urdf(pendulum_urdf)
    swing = points(plan(robot, [0, 0], [np.pi, 0], duration=3.0, cost="covariant"))
    gazebo, runs = GazeboRobot(robot), []
    for riccati in (True, False):
        tracker = Tracker(robot, 250)
        gazebo.reset([0.03, -0.05])
        tracker.command(0.0, gazebo.positions, gazebo.velocities)
        tracker.follow(swing)
        if riccati:
            gains = riccati_gains(robot, swing, read_cost(robot, "covariant"), 10.0)
            check_stable(gains, 0.004)
            tracker.use(gains, tracker.reference)
        torques = []
        for t in np.arange(0, 4, 0.004):
            torques.append(tracker.command(t, gazebo.positions, gazebo.velocities))
            gazebo.advance(torques[-1], 4)
        np.testing.assert_allclose(gazebo.positions, [np.pi, 0], atol=1e-3)
        runs.append(np.array(torques))
    assert abs(runs[0] - runs[1]).max() > 0.5
    tracker.use(gains, standstill(np.zeros(2)))  # the gains of another trajectory are not taken
    held = tracker.command(4.0, gazebo.positions, gazebo.velocities)
    np.testing.assert_allclose(held, runs[1][-1], atol=1e-4)

"""Plans and the tracking law for passive joints, in Gazebo's physics."""

import numpy as np
import pytest
from refusals import refused
from robots import joint, link, urdf
from swinging import CRANE, crane, heavier, pendubot

from riem_planner import Robot, plan
from riem_planner.control.passive_tracking import PassiveTracker
from riem_planner.control.reference import Reference
from riem_planner.gazebo.simulation import GazeboRobot

RATE, ROBOT = 250, crane()
STILL = np.zeros((2, 2))
QUINTIC = Reference(np.array([0.0, 6.0]), np.array([[0.0, 0], [5, 0]]), STILL, STILL)


@pytest.fixture(scope="module")
def gazebo():
    return GazeboRobot(Robot.from_urdf(heavier(CRANE, 1.05), passive=["sway"]))


@pytest.fixture(scope="module")
def planned():
    trajectory = plan(ROBOT, [0, 0], [5, 0], duration=6, cost="torque")
    return Reference(trajectory.times, *trajectory.sample(trajectory.times)[:3])


def run(gazebo, command, begin, end):
    """[period, joint]: the positions. No torque may go to the rope."""
    positions = []
    for time in np.arange(begin, end, 1 / RATE):
        torque = command(time, gazebo.positions, gazebo.velocities)
        assert torque[1] == 0 and abs(torque[0]) <= 200
        gazebo.advance(torque, 4)
        positions.append(gazebo.positions)
    return np.array(positions)


def started(gazebo, reference):
    gazebo.reset([0, 0])
    tracker = PassiveTracker(ROBOT, RATE)
    tracker.command(0.0, gazebo.positions, gazebo.velocities)
    tracker.follow(reference)
    return tracker


def servoed_swing(gazebo, reference):
    """The sway that is left if a servo makes the trolley follow, and knows nothing of the rope."""

    def servo(time, q, v):
        x, speed, acceleration = (row[0] for row in reference.state(time + 0.5 / RATE))
        load = -105 * 9.81 * np.tan(q[1])
        error = x - speed / (2 * RATE) - q[0]
        force = 52.5 * (acceleration + 1600 * error + 80 * (speed - v[0])) + load
        return np.array([np.clip(force, -200, 200), 0.0])

    gazebo.reset([0, 0])
    return abs(run(gazebo, servo, 0, 8)[6 * RATE :, 1]).max()


def test_a_crane_arrives_with_a_fiftieth_of_a_quintics_swing(gazebo, planned):
    quintics = servoed_swing(gazebo, QUINTIC)
    after = run(gazebo, started(gazebo, planned).command, 0, 8)[6 * RATE :]
    swings = abs(after[:, 1]).max(), servoed_swing(gazebo, planned)
    print(f"left by a quintic: {quintics:.3g} rad; by the plan: {swings[0]:.3g}, {swings[1]:.3g}")
    assert quintics > 0.02 and max(swings) < quintics / 50
    assert abs(after[:, 0] - 5).max() < 1e-3


def test_a_halt_at_speed_damps_the_swing_and_ends_in_balance(gazebo, planned):
    tracker = started(gazebo, planned)
    halted_at = run(gazebo, tracker.command, 0, 3)[-1, 0]
    tracker.brake(gazebo.positions, gazebo.velocities)
    with refused("still swing"):
        tracker.check(planned, 0.0)
    after = run(gazebo, tracker.command, 3, 13)
    assert after[:, 0].max() < halted_at + 1
    assert abs(after[:, 1]).max() > 0.1
    assert abs(after[-RATE:, 1]).max() < 5e-3
    assert tracker.reference.positions[-1] == pytest.approx(gazebo.positions, abs=5e-3)


def test_the_controller_refuses_what_the_motors_cannot_do():
    tracker = PassiveTracker(ROBOT, RATE)
    tracker.command(0.0, *STILL)
    with refused("needs a motor on the passive joint 'sway'"):
        tracker.check(QUINTIC)
    with refused("no equilibrium"):
        tracker.check(Reference(QUINTIC.times, np.array([[0, 0], [0, 0.2]]), STILL, STILL))
    beside = urdf(
        *(link(name, 1.0, (0, 0, 0.3)) for name in ("base", "driven", "loose")),
        joint("one", "base", "driven"),
        joint("two", "base", "loose"),
    )
    tracker = PassiveTracker(Robot.from_urdf(beside, passive=["two"]), RATE)
    tracker.command(0.0, np.array([0, np.pi]), STILL[0])
    with refused("cannot balance"):
        tracker.check(Reference(QUINTIC.times, np.array([[0, np.pi], [0, 0]]), STILL, STILL))


def test_a_pendubot_that_is_found_upright_is_balanced_and_one_that_is_pushed_over_comes_to_rest():
    gazebo, tracker = GazeboRobot(pendubot()), PassiveTracker(pendubot(), RATE)
    gazebo.reset([np.pi, 0.03])
    assert run(gazebo, tracker.command, 0, 2)[-1] == pytest.approx([np.pi, 0], abs=1e-3)
    gazebo.reset(gazebo.positions, [0, 8])
    assert abs(run(gazebo, tracker.command, 2, 14) - [np.pi, 0]).max() > 1
    assert abs(gazebo.velocities).max() < 0.02

"""The rules by which a controller is taken over without a step, with no processes and no DDS."""

import numpy as np
import pytest
from mock_controller import Run
from mock_rig import NAMES
from robots import two_link

from riem_planner import PlannerError, Robot
from riem_planner.control import transitions
from riem_planner.control.controller_state import ControllerState, why_not_start
from riem_planner.control.handover import Timing, entry_at
from riem_planner.control.playhead import Playhead
from riem_planner.control.reference import Reference
from riem_planner.control.speed_cap import SpeedCap
from riem_planner.control.speeds import RecentReadings
from riem_planner.control.stopping import stopped
from riem_planner.control.transitions import approached, halt_from, stopped_at_scaling
from riem_planner.ros.messages import to_stamp, to_trajectory

CYCLE, ACCELERATION, JERK = 0.002, 5.0, 100.0
STILL = np.zeros((2, 2))
PLAN = Reference(np.array([0.0, 2.5]), np.array([[-1.5, 0.0], [1.5, 1.0]]), STILL, STILL)
TOLERANCES = {"start_tolerance": 0.01, "goal_tolerance": 0.01, "rest_velocity": 0.02}


def limited(**limits):
    keys = {f"has_{kind}_limits": True for kind in limits}
    keys |= {f"max_{kind}": value for kind, value in limits.items()}
    return Robot.from_urdf(two_link(), limits={"joint_limits": dict.fromkeys(NAMES, keys)})


ROBOT = limited(acceleration=ACCELERATION)


class Controller:
    """The mock's rules at 500 Hz, watched by a playhead."""

    def __init__(self, states_time=True):
        self.now, self.scaling, self.states_time, self.commands = 100.0, 1.0, states_time, []
        self.playhead = Playhead(PLAN, ROBOT.continuous, self.now, 0.0)
        self.take(PLAN, self.now)

    def take(self, points, stamp):
        message = to_trajectory(points, NAMES)
        message.header.stamp = to_stamp(stamp)
        self.run = Run(message)

    def cycles(self, count):
        for _ in range(count):
            self.now += CYCLE
            q, v, _ = self.run.advance(self.now, CYCLE, self.scaling, np.zeros((3, 2)))
            self.commands.append(self.run.sample(self.run.time + CYCLE)[0])
            self.playhead.see(self.now, q, self.run.time * self.states_time, v)


@pytest.mark.parametrize("states_time", [True, False])
@pytest.mark.parametrize("scaling", [1.0, 0.7, 0.3, 0.05])
def test_a_stop_uses_and_keeps_the_limits_at_any_speed_scaling(scaling, states_time):
    controller, timing = Controller(states_time), Timing(0.02)
    controller.cycles(400)
    controller.scaling, playhead = scaling, controller.playhead
    controller.cycles(120)
    earliest = timing.earliest(playhead, controller.now, CYCLE)
    assert (earliest - playhead.time) / scaling < 0.09
    stop = stopped_at_scaling(ROBOT, PLAN, earliest, playhead.rate_bound)
    entry = entry_at(playhead, stop, controller.now + 2 * CYCLE)
    controller.cycles(1)
    controller.take(entry.points, entry.stamp)
    playhead.change(stop, entry.origin)
    controller.cycles(round((stop.end - playhead.time) / scaling / CYCLE) + 20)
    assert playhead.following
    assert playhead.time >= stop.end
    q = np.array(controller.commands[402:])
    most = abs(np.diff(q, 2, axis=0)).max() / CYCLE**2
    assert 0.99 * ACCELERATION * max(scaling, 0.5) ** 2 < most <= ACCELERATION
    np.testing.assert_allclose(q[:, 0] + 1.5, 3 * q[:, 1], atol=1e-6)


def hardest(reference, scaling):
    """The highest acceleration between any two points, however close."""
    times = np.linspace(reference.times[:-1], reference.times[1:], 33)[:-1].ravel()
    return abs(reference.curve(times, 2)).max() * scaling**2


@pytest.mark.parametrize("scaling", [0.1, 0.15, 0.4])
@pytest.mark.parametrize("earliest", [0.01, 0.04, 0.3, 1.2, 2.4])
def test_a_scaled_stop_and_a_stop_of_it_keep_the_limits_between_all_points(scaling, earliest):
    stop = stopped_at_scaling(ROBOT, PLAN, earliest, scaling)
    assert 0.9 * ACCELERATION < hardest(stop, scaling) <= ACCELERATION
    assert (np.diff(np.round(stop.times * 1e9)) >= 1).all()
    for time in stop.times[1:-1]:
        assert hardest(stopped_at_scaling(ROBOT, stop, time, scaling), scaling) <= ACCELERATION


def test_a_scaled_stop_that_fails_its_verification_gives_way_to_one_for_full_speed(monkeypatch):
    monkeypatch.setattr(transitions, "keeps_limits", lambda *_: False)
    assert stopped_at_scaling(ROBOT, PLAN, 1.0, 0.2).end == stopped(ROBOT, PLAN, 1.0).end


def test_a_motion_may_join_a_stop_at_any_of_its_points():
    stop = stopped_at_scaling(ROBOT, PLAN, 0.3, 0.1)
    assert np.diff(stop.times).min() < 5e-5
    for index in range(1, len(stop.times) - 1):
        np.testing.assert_array_equal(stop.then(stop.sampled(stop.times[index:])).times, stop.times)


@pytest.mark.parametrize("states_time", [True, False])
def test_a_pause_is_seen_within_a_cycle_and_is_not_mistaken_for_a_hold(states_time):
    controller = Controller(states_time)
    playhead = controller.playhead
    controller.cycles(400)
    for scaling, bound in ((0.0, 0.1), (0.2, 1.0)):  # after a pause the scaling may go on rising
        controller.scaling = scaling
        controller.cycles(1)
        assert playhead.rate == pytest.approx(scaling, abs=1e-6)
        assert (playhead.following, playhead.rate_bound) == (True, bound)
        controller.cycles(150)
    assert playhead.rate_bound == pytest.approx(0.4)
    held = np.array([controller.commands[-1]] * 2)
    controller.take(Reference(np.array([0.0, 1.0]), held, STILL, STILL), 0.0)
    for _ in range(1000):
        controller.cycles(1)
        assert not playhead.following


def test_one_slow_delivery_is_allowed_for_but_not_counted_on():
    timing = Timing(0.02)
    timing.delivered(0.2)
    assert (timing.delivery(CYCLE), timing.deadline(CYCLE)) == (0.02, pytest.approx(0.22))
    timing.delivered(0.004)
    assert (timing.delivery(CYCLE), timing.deadline(CYCLE)) == (0.004, pytest.approx(0.024))


def states(command, measured, speed=0.0):
    """Two reports of a controller whose set point moves at this speed."""
    command, measured = np.array(command, float), np.array(measured, float)
    earlier = command - CYCLE * speed
    return [
        ControllerState(0.0, 0.0, earlier, None, earlier, measured - CYCLE * speed, None),
        ControllerState(CYCLE, 0.0, command, None, command, measured, None),
    ]


@pytest.mark.parametrize(
    ("reports", "words"),
    [
        (states([0, 0.015], [0, 0.009]), None),
        (states([0, 0], [0, 0.011]), "measures 'elbow'"),
        (states([0.021, 0], [0, 0]), "commands 'shoulder'"),
        (states([0, 0], [0, 0], speed=0.03), "is moving"),
    ],
)
def test_a_start_needs_the_controllers_agreement(reports, words):
    why = why_not_start(ROBOT, reports, np.zeros(2), **TOLERANCES)
    assert why is None if words is None else words in why


@pytest.mark.parametrize("gap", [0.0, 3e-5, 0.02])
@pytest.mark.parametrize("speed", [0.0, 0.02])
def test_the_approach_to_a_plan_is_gentle_and_leaves_the_plan_as_it_is(gap, speed):
    limits = limited(acceleration=ACCELERATION, jerk=JERK).limits
    plan = Reference(PLAN.times, PLAN.positions, np.array([[speed, 0.0], [0.0, 0.0]]), STILL)
    command = plan.positions[0] + gap
    whole = approached(plan, command, limits, CYCLE)
    np.testing.assert_allclose(whole.at(whole.times[0] + np.array([0, CYCLE])), [command] * 2)
    before, during = np.linspace(whole.times[0], -1e-9, 2000), np.linspace(0, plan.end)
    for order, limit in ((1, limits.velocity), (2, ACCELERATION), (3, JERK)):
        assert (abs(whole.at(before, order)) <= 0.5 * limit).all()
    np.testing.assert_array_equal(whole.state(during), plan.state(during))


def test_a_halt_goes_on_at_the_measured_speed_under_speed_scaling():
    stop = halt_from(ROBOT, states([1, 1], [0.9, 0.9], speed=0.5), 0.5, 0.004, 0.02)
    np.testing.assert_allclose(stop.positions[0], 0.902)
    np.testing.assert_allclose(0.5 * stop.velocities[0], 0.5)


@pytest.mark.parametrize("rate", [30, 500, 1000])
@pytest.mark.parametrize("differenced", [False, True], ids=["no velocity", "noisy velocity"])
@pytest.mark.parametrize("speed", [0.0, 0.1])
def test_noise_is_not_taken_for_motion_nor_motion_for_noise(rate, differenced, speed):
    times = np.arange(0, 2, 1 / rate)
    positions = np.random.default_rng(0).normal(speed * times, 3e-5)
    readings = RecentReadings()
    for index in range(1, len(times)):
        readings.add_position(times[index], positions[index])
        if differenced:
            readings.add_velocity(times[index], (positions[index] - positions[index - 1]) * rate)
        if times[index] > 0.2 and not speed:
            assert abs(readings.velocity(0.02)) <= 0.02
        elif times[index] > 0.2 and not differenced:
            assert readings.velocity(0.02) == pytest.approx(speed, abs=0.003)
        elif times[index] > 0.2:  # what the driver measures
            assert readings.velocity(0.02) == (positions[index] - positions[index - 1]) * rate


def test_a_cap_is_refused_where_it_has_no_limit_to_scale():
    text = two_link(shoulder={"kind": "continuous", "velocity": 0.0})
    robot = Robot.from_urdf(text)
    SpeedCap(1.0).check_applies(robot)
    with pytest.raises(PlannerError, match="shoulder: there is no velocity limit"):
        SpeedCap(0.5).check_applies(robot)


def test_the_speed_cap_binds_each_step():
    steps = [{"goal": [0], "velocity_scaling": share} for share in (0.9, 0.1, None)]
    capped = SpeedCap(0.25).applied({"steps": steps})
    assert [step["velocity_scaling"] for step in capped["steps"]] == [0.25, 0.1, None]
    assert capped["velocity_scaling"] == 0.25
    assert SpeedCap(0.25).warnings({"steps": steps})
    assert not SpeedCap(0.25).warnings({"steps": steps[1:]})

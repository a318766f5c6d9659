"""Stops on the path, held against the hardest ones and against dense samples of their curves."""

from dataclasses import replace

import numpy as np
import pytest
from hardest_stop import faults, hardest_stop, measure
from robots import cartesian, random_tree, two_link
from stops import (
    INSTANT,
    KINDS,
    as_sent,
    cancels,
    gentle_panda,
    loaded_ur5,
    outcome,
    panda,
    random_plan,
    ur5,
    weak_ur5,
)

from riem_planner import Robot, plan
from riem_planner.control import stopping
from riem_planner.control.reference import Reference, standstill
from riem_planner.control.stopping import stopped

LONGEST = 1.15
"""A stop's time and distance, over those of the hardest one."""


def quintic(start, goal, duration):
    still = np.zeros((2, len(start)))
    return Reference(np.array([0.0, duration]), np.array([start, goal], float), still, still)


def with_limits(robot, **limits):
    values = {kind: np.full(len(robot.joint_names), float(value)) for kind, value in limits.items()}
    return replace(robot, limits=replace(robot.limits, **values))


def slide(**limits):
    """One slide along x, with 3 kg on it."""
    return with_limits(Robot.from_urdf(cartesian((3.0,), lower=-9, upper=9)), **limits)


def cruise(speed=1.0):
    """At a steady speed for 4 s, and then to rest in 2 s."""
    q, v = speed * np.array([[0.0], [4.0], [5.0]]), speed * np.array([[1.0], [1.0], [0.0]])
    return Reference(np.array([0.0, 4.0, 6.0]), q, v, 0 * v)


def full_braking():
    """From 2 m/s to rest at 2 m/s²."""
    q, v = np.array([[0.0], [1.0]]), np.array([[2.0], [0.0]])
    return Reference(np.array([0.0, 1.0]), q, v, np.full((2, 1), -2.0))


def assert_near_the_hardest(robot, reference, begin):
    result = outcome(robot, reference, begin)
    assert not result.faults
    assert result.found or not result.exists
    if result.hardest.time < INSTANT:
        assert result.ours.time < result.hardest.time + 3e-4
    else:
        assert result.ratios.max() <= LONGEST
        assert result.ratios[1] > 0.995, "nothing beats the hardest stop"
    return result


def test_the_hardest_stop_on_a_line_is_the_one_from_school():
    np.testing.assert_allclose(
        hardest_stop(slide(acceleration=2), cruise(), 1.0), [0.5, 0.25], 1e-3
    )
    rough = replace(slide(effort=15), friction=np.array([3.0]))
    np.testing.assert_allclose(hardest_stop(rough, cruise(), 1.0), [0.25, 0.125], 1e-3)
    harder = hardest_stop(slide(acceleration=2.5), full_braking(), 0.0)
    np.testing.assert_allclose(harder, [0.8, 0.8], 1e-3)


def test_the_judge_of_stops_sees_planted_faults():
    robot, path = (
        with_limits(Robot.from_urdf(two_link()), acceleration=3),
        quintic([0, 0], [2, 1], 3),
    )
    stop = stopped(robot, path, 1.5)
    assert faults(robot, path, stop, 1.5) == []
    for kind, value in {"acceleration": 2.99, "jerk": 50, "effort_rate": 50}.items():
        assert faults(with_limits(robot, **{kind: value}), path, stop, 1.5) == [kind]
    aside = stop.positions.copy()
    aside[-1, 1] += 1e-4
    assert "path" in faults(robot, path, replace(stop, positions=aside), 1.5)
    assert "faster than the plan" in faults(robot, quintic([0, 0], [2, 1], 4), path, 0.0)


def test_over_100_cancels_of_a_ur5_stop_nearly_as_hard_as_can_be():
    robot = ur5()
    results = [assert_near_the_hardest(robot, *one) for one in cancels(robot, list(KINDS), 144, 1)]
    assert sum(result.exists for result in results) > 100
    assert np.median([result.points for result in results]) <= 10


@pytest.mark.parametrize("arm", [loaded_ur5, weak_ur5])
def test_torque_limits_are_used_in_full(arm):
    robot = arm()
    for cancel in cancels(robot, ["default", "`time`", "`torque`", "`time`, via points"], 24, 2):
        assert_near_the_hardest(robot, *cancel)


def test_slides_and_coupled_joints_stop_as_hard():
    robot = with_limits(Robot.from_urdf(random_tree(3, 5, mimic=True)), acceleration=4)
    assert not robot.angular.all()
    for cancel in cancels(robot, ["default", "`time`"], 12, 3):
        assert_near_the_hardest(robot, *cancel)


def test_the_little_that_a_fastest_plan_leaves_of_its_limits_is_used():
    """Before a bend, braking with the last thousandth of a limit saves a tenth of the way."""
    robot = ur5()
    reference = random_plan(robot, "`time`, via points", np.random.default_rng(4))
    for begin in np.linspace(0.05, 0.95, 25) * reference.end:
        assert assert_near_the_hardest(robot, reference, begin).ratios.max() < 1.05


@pytest.mark.parametrize("arm", [panda, gentle_panda])
def test_limits_on_jerk_and_torque_rate_hold(arm):
    robot = arm()
    for reference, begin in cancels(robot, ["default", "`time`", "via points"], 18, 4):
        result = outcome(robot, reference, begin)
        assert not result.faults
        assert result.found or reference.end - begin < result.hardest.time + 0.3


@pytest.mark.parametrize("limits", [{"jerk": 10}, {"effort_rate": 30}])
@pytest.mark.parametrize("begin", [0.05, 0.6, 2.0, 3.0, 3.6])
def test_a_jerk_limited_stop_on_a_line_is_the_s_curve(limits, begin):
    robot, path, most, jerk = slide(acceleration=2, **limits), quintic([0], [3], 4), 2, 10
    _, (v,), (a,) = path.state(begin)
    peak = min(most, np.sqrt(jerk * v + a**2 / 2))
    hold = (v + a**2 / (2 * jerk) - peak**2 / jerk) / peak
    time = distance = 0.0
    for t, j in (((a + peak) / jerk, -jerk), (hold, 0), (peak / jerk, jerk)):
        time, distance = time + t, distance + v * t + a * t**2 / 2 + j * t**3 / 6
        v, a = v + a * t + j * t**2 / 2, a + j * t
    stop = stopped(robot, path, begin)
    assert not faults(robot, path, stop, begin)
    np.testing.assert_allclose(measure(stop, begin), [time, distance], rtol=0.05)


def test_a_plain_stop_has_points_only_at_its_corners():
    """One step applies the brake. One or two release it, as the steps happen to fall."""
    stop = stopped(slide(acceleration=2), cruise(), 1.0)
    assert len(stop.times[stop.times >= 1.0]) in (4, 5)


@pytest.mark.parametrize("angle", [-0.55, -0.3, 0.2])
def test_an_arm_keeps_the_momentum_that_it_needs_to_pass_where_it_cannot_be_held(angle):
    robot = Robot.from_urdf(two_link(shoulder={"velocity": 9.0}), joints=["shoulder"])
    weak = with_limits(robot, effort=0.85 * robot.gravity_torque([0])[0])
    swing = as_sent(plan(weak, [-1.5], [1.5], cost="time"))
    begin = np.interp(angle, swing.positions[:, 0], swing.times)
    stop = stopped(weak, swing, begin)
    assert not faults(weak, swing, stop, begin)
    assert np.arccos(0.85) < stop.positions[-1, 0] < 1.2
    assert measure(stop, begin).distance <= LONGEST * hardest_stop(weak, swing, begin).distance


def test_a_spliced_reference_stops_before_in_and_after_its_pause():
    robot, random = ur5(), np.random.default_rng(6)
    first = random_plan(robot, "default", random)
    braked = stopped(robot, first, first.end / 2)
    onward = as_sent(plan(robot, braked.positions[-1], first.positions[0], ignore="collisions"))
    paused = braked.then(standstill(braked.positions[-1], braked.end))
    whole = paused.then(onward.shifted(paused.end))
    for begin in (first.end / 2 - 0.1, first.end / 2 + 0.1, paused.end + 0.3):
        assert assert_near_the_hardest(robot, whole, begin).found
    resting = stopped(robot, whole, braked.end + 0.05)
    assert resting.end < braked.end + 0.051
    np.testing.assert_allclose(resting.positions[-1], braked.positions[-1], atol=1e-12)


def test_stopping_a_stop_makes_it_no_longer():
    robot = ur5()
    for reference, begin in cancels(robot, ["default", "`time`"], 12, 7):
        once = stopped(robot, reference, begin)
        later = (begin + once.end) / 2
        twice = stopped(robot, once, later)
        assert twice.end <= once.end + 1e-4
        assert twice is once or not faults(robot, once, twice, later)


@pytest.mark.parametrize("begin", [1e-3, 0.02, 1.5])
def test_a_new_motion_can_be_joined_to_the_end_of_any_stop(begin):
    stop = stopped(slide(acceleration=20), quintic([0], [1], 3), begin)
    joined = stop.then(standstill(stop.positions[-1], stop.end))
    np.testing.assert_array_equal(joined.times[:-1], stop.times)


@pytest.mark.parametrize("begin", [-1.0, 0.0])
def test_an_arm_that_has_not_begun_stays_where_it_is(begin):
    stop = stopped(slide(acceleration=2), quintic([1], [2], 3), begin)
    assert stop.end < 1e-3
    np.testing.assert_allclose(stop.positions, 1.0, atol=1e-9)


@pytest.mark.parametrize("offset", [-1e-5, -1e-10, 0.0, 1e-10, 1e-5])
def test_a_cancel_beside_a_point_changes_nothing_before_it(offset):
    robot, path = slide(acceleration=2, jerk=20), cruise()
    stop = stopped(robot, path, 4.0 + offset)
    assert stop.end < 5.0
    assert not faults(robot, path, stop, 4.0 + offset)


def test_a_plan_that_brakes_as_hard_as_it_can_is_returned_itself():
    braking = full_braking()
    for begin in (0.0, 0.5, 0.99999, 1.0, 2.0):
        assert stopped(slide(acceleration=2), braking, begin) is braking
    assert stopped(slide(acceleration=2.02), braking, 0.0).end < 0.997


def test_a_stop_that_fails_its_verification_is_never_returned(monkeypatch):
    """The search is told that the motors are a fifth stronger than they are."""
    robot, path, honest = slide(effort=6), cruise(), stopping.tabulate
    assert stopped(robot, path, 1.0) is not path
    monkeypatch.setattr(stopping, "tabulate", lambda _, *rest: honest(slide(effort=7.2), *rest))
    assert stopped(robot, path, 1.0) is path

"""Speed limits that fall toward a joint's stops, against their formula and a quadrature."""

from dataclasses import replace

import numpy as np
import pytest
from curve_check import assert_safe, dense_times, executed
from refusals import refused, warned
from robots import collision, joint, link, two_link, urdf
from scenes import primitive

from riem_planner import Robot, Status, plan
from riem_planner.planning import seeding

OFFSET, DECELERATION, STOP, ACCELERATION = 0.2, 2.5, 1.8, 10.0
TAG = f'<position_based_velocity_limits velocity_offset="{OFFSET}" deceleration_limit="2.5"/>'
RANGE = {"lower": -STOP, "upper": STOP, "velocity": 2.5}


def limits(*names, **more):
    entry = {"has_acceleration_limits": True, "max_acceleration": ACCELERATION, **more}
    return {"joint_limits": dict.fromkeys(names, entry)}


def turntable(*parts, extra=TAG, **more):
    axle = joint("j", "base", "table", axis=(0, 0, 1), effort=1000, extra=extra, **RANGE)
    text = urdf(link("base"), link("table", 2.0), axle, *parts)
    return Robot.from_urdf(text, limits=limits("j", **more))


@pytest.fixture(scope="module")
def arm():
    ball, stops = collision('<sphere radius="0.05"/>', (0.4, 0, 0)), {**RANGE, "extra": TAG}
    text = two_link(shoulder=stops, elbow=stops, fore=ball)
    jerk = {"has_jerk_limits": True, "max_jerk": 500}
    return Robot.from_urdf(text, limits=limits("shoulder", "elbow", **jerk))


def allowed(room):
    return np.maximum(np.sqrt(2 * DECELERATION * np.maximum(room, 0)) - OFFSET, 0)


def excess(trajectory, scale=1.0):
    """The most by which any joint, times a scale, is too fast toward either stop."""
    curve, times = executed(trajectory), dense_times(trajectory, 60)
    q, v = scale * curve(times), scale * curve(times, 1)
    return np.maximum(v - allowed(STOP - q), -v - allowed(STOP + q)).max()


def least_time(start, goal):
    """For a move upward: the integral of dq / v, at the highest speed that all limits leave."""
    edges = np.linspace(start, goal, 400_001)
    q = (edges[1:] + edges[:-1]) / 2
    ramps = np.sqrt(2 * ACCELERATION * np.minimum(q - start, goal - q))
    return (np.diff(edges) / np.minimum(np.minimum(ramps, 2.5), allowed(STOP - q))).sum()


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("start", [-0.8, -STOP, -1.795])
def test_the_fastest_motion_follows_the_limit(sign, start):
    trajectory = plan(turntable(), [sign * start], [sign * 1.55], cost="time")
    assert trajectory.duration == pytest.approx(least_time(start, 1.55), rel=3e-3)
    assert excess(trajectory) <= 1e-8
    assert -1e-8 <= trajectory.certificate["margins"]["speed_near_stop"][0] < 0.01


def test_the_limit_may_come_from_a_limits_file_and_be_ignored():
    numbers = {"velocity_offset": OFFSET, "deceleration_limit": DECELERATION}
    robot = turntable(extra="", position_based_velocity_limits=numbers, max_position=1.6)
    assert plan(robot, [-0.8], [1.55], cost="time").duration == pytest.approx(1.343, rel=2e-3)
    assert excess(plan(robot, [-0.8], [1.55], duration=0.5, ignore="limits")) > 1


def test_a_follower_slows_its_leader():
    mimic = f'<mimic joint="j" multiplier="-2"/>{TAG}'
    flap = link("flap", 0.1), joint("k", "table", "flap", extra=mimic, **RANGE)
    trajectory = plan(turntable(*flap, extra=""), [0.4], [-0.85], cost="time")
    assert -0.01 < excess(trajectory, -2.0) <= 1e-8


@pytest.mark.parametrize(
    "request_",
    [
        {},
        {"cost": "time"},
        {"cost": "covariant", "duration": 2.2},
        {"cost": "time", "via": [[1.7, -1.75]]},
        {"cost": "time", "start_velocity": [-1.5, 1.0]},
        {"cost": "time", "scene": [primitive("ball", "sphere", [0.1], (0.95, 0, 0.2))]},
        {"cost": "time", "tool_speed": {"frame": "tool", "limit": 2.0}},
        {"cost": "time", "goal": {"frame": "tool", "position": [-0.42, 0, 0.55]}},
        {"cost": "time", "goal_velocity": "free"},
    ],
    ids=lambda request: "-".join(request),
)
def test_it_holds_together_with_other_features(arm, request_):
    trajectory = plan(arm, **{"start": [-1.0, -1.2], "goal": [1.7, 1.75], **request_})
    assert excess(trajectory) <= 1e-8
    assert_safe(arm, trajectory)


def test_a_replan_may_start_where_the_limit_is_ridden(arm):
    first = plan(arm, [-1.0, -1.2], [1.7, 1.75], cost="time")
    for share in (0.6, 0.7, 0.8):
        q, v, a, _ = first.sample(share * first.duration)
        state = {"start_velocity": v, "start_acceleration": a, "warm_start": first}
        rest = plan(arm, q, [1.7, 1.75], cost="time", **state)
        assert excess(rest) <= 1e-8
        assert rest.duration == pytest.approx((1 - share) * first.duration, rel=0.02)


def test_a_joint_in_the_dead_zone_may_stay_or_back_away(arm):
    for goal in (1.799, 1.795):
        assert excess(plan(arm, [0, 1.799], [1, goal])) <= 1e-8
    drifting = plan(arm, [0, 1.799], [1, 0], start_velocity=[0, 2e-4])
    assert excess(drifting) <= 1e-8 and warned(drifting.warnings, "'elbow' drifts")


def test_ends_that_break_it_are_refused():
    with refused("falls to 0", "below 1.79", status=Status.GOAL_OUT_OF_RANGE):
        plan(turntable(), [0], [1.795])
    with refused("via point 1", "above -1.79", status=Status.GOAL_OUT_OF_RANGE):
        plan(turntable(), [0], [1], via=[[-STOP]])
    with refused("0.8 rad/s", "goal_velocity", status=Status.GOAL_OUT_OF_RANGE):
        plan(turntable(), [0], [1.6], goal_velocity=[0.9])
    with refused("0.8 rad/s", "start_velocity", status=Status.START_OUT_OF_RANGE):
        plan(turntable(), [1.6], [0], start_velocity=[0.9])
    with refused("'j' near its stop", status=Status.DURATION_TOO_SHORT):
        plan(turntable(), [1.2], [1.785], duration=0.55)


def test_bad_numbers_are_refused_and_a_misspelt_tag_is_named():
    with refused("'j'", "deceleration_limit above 0"):
        turntable(extra=TAG.replace("2.5", "0"))
    with refused("'j'", "velocity_offset"):
        turntable(extra=TAG.replace("velocity_offset", "offset"))
    assert warned(turntable(extra=TAG.replace("limits", "limit", 1)).warnings, "Did you mean")


def test_the_verifier_holds_a_solver_to_it_that_knows_nothing_of_it(monkeypatch):
    formulate = seeding.formulate
    monkeypatch.setattr(seeding, "formulate", lambda *given: replace(formulate(*given), stops=()))
    assert excess(plan(turntable(extra=""), [-0.8], [1.55], cost="time")) > 0.1
    slower = plan(turntable(), [-0.8], [1.55], cost="time")
    assert excess(slower) <= 0
    assert warned(slower.warnings, "not optimal")

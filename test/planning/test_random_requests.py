"""A seeded part of the reliability benchmark, and that its checker finds what is wrong."""

from dataclasses import replace
from itertools import count

import pytest
from arms import ALL_ARMS, arm
from plan_checker import faults
from random_requests import draw

from riem_planner import plan


def first_with(*features):
    return next(case for case in map(draw, count()) if set(features) <= set(case.features))


@pytest.mark.parametrize("seed", range(2 * len(ALL_ARMS)))
def test_a_feasible_request_is_solved_safely(seed):
    case = draw(seed)
    assert faults(case, case.witness.points) == []
    assert faults(case, plan(case.robot, **case.request).to_dict()["points"]) == []


def test_the_checker_notices_a_motion_that_is_too_fast():
    case = first_with("tool speed", "jerk limits")
    found = faults(case, case.witness.slowed(1e-3).points)
    assert {"velocity", "acceleration", "jerk", "effort", "tool_speed"} <= set(found)


def test_the_checker_notices_missed_waypoints():
    case = first_with("via points as poses", "goal as a pose")
    points = case.witness.points
    assert "via" in faults(case, points[:2] + points[3:])
    assert "goal" in faults(case, points[:-1])


def test_the_checker_notices_an_obstacle_between_the_points():
    case = draw(list(ALL_ARMS).index("scara"))
    halfway = case.witness.positions()[150]
    ball = {"id": "ball", "primitives": [{"type": "sphere", "dimensions": [0.01]}]}
    ball["primitive_poses"] = [{"position": case.robot.frame_pose(halfway, "tool").translation}]
    blocked = replace(case, request=case.request | {"scene": [ball]})
    assert faults(blocked, case.witness.points) == ["too close to ball"]


def test_the_checker_notices_an_arm_that_hits_itself():
    case = draw(list(ALL_ARMS).index("ur5"))
    points = case.witness.points
    points[1]["positions"] = [0, -1.5, 3.1, 0, 0, 0]  # the forearm folded into the upper arm
    assert "too close to itself" in faults(case, points)


@pytest.mark.parametrize(
    ("start", "goal", "duration"),
    [
        ([1.44, 5.24, 2.73, 0.23, 2.24, -0.11], [1.72, 4.6, 1.98, 1.4, 1.43, 0.26], 1.536),
        ([-0.56, -3.07, 0.92, 3.64, 4.73, -0.48], [-1.41, -2.14, 1.83, 5.03, 3.69, -0.54], 2.003),
        ([3.89, -1.95, 1.92, 4.69, -1.47, 2.77], [2.98, -2.49, 1.77, 4.76, -1.53, 2.89], 1.408),
    ],
)
def test_a_swing_does_not_wander_beyond_limits_that_were_left_out(start, goal, duration):
    request = {"duration": duration, "cost": "torque", "ignore": "collisions"}
    trajectory = plan(arm("ur10"), start, goal, **request)
    assert trajectory.certificate["iterations"] < 60

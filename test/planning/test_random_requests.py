"""A seeded part of the reliability benchmark: real arms, payloads, moving starts and poses."""

import pytest
from random_requests import arm, draw, faults

from riem_planner import plan


@pytest.mark.parametrize("seed", range(48))
def test_a_feasible_request_is_solved_safely(seed):
    _, robot, request = draw(seed)
    assert faults(robot, request, plan(robot, **request)) == []


def test_the_judge_notices_a_plan_that_ignores_the_limits():
    _, robot, request = draw(0)
    request |= {"cost": "acceleration", "duration": 0.05}
    hasty = plan(robot, **request | {"ignore": ["limits", "collisions"]})
    assert {"velocity", "effort"} <= set(faults(robot, request, hasty))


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

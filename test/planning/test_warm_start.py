"""A warm start reaches the same optimum in fewer steps, and never changes the verdict."""

import pickle

import numpy as np
import pytest
from curve_check import assert_safe
from robots import cartesian, random_tree

from riem_planner import PlannerError, Robot, Status, plan
from riem_planner.solver import rows

START, GOAL = np.array([0.2, -0.5, 0.4, 0.1]), np.array([-1.6, 0.9, -0.3, 1.2])
REQUESTS = [
    {},
    {"cost": "time"},
    {"cost": "torque", "duration": 1.0},
    {"via": [[-0.5, 0.6, 0.3, 0.2]]},
]


@pytest.fixture(scope="module")
def robot():
    return Robot.from_urdf(random_tree(4, 4))


def assert_as_good_and_quicker(robot, earlier, **request):
    cold, warm = plan(robot, **request), plan(robot, **request, warm_start=earlier)
    assert warm.cost == pytest.approx(cold.cost, rel=2e-3)
    assert warm.certificate["iterations"] < cold.certificate["iterations"]
    assert (warm.sample(0).positions == request["start"]).all()
    assert_safe(robot, warm)
    return warm


@pytest.mark.parametrize("request_", REQUESTS, ids=str)
def test_after_the_goal_has_moved(robot, request_):
    earlier = plan(robot, START, GOAL, **request_)
    warm = assert_as_good_and_quicker(robot, earlier, start=START, goal=GOAL + 0.01, **request_)
    assert (warm.sample(warm.duration).positions == GOAL + 0.01).all()


@pytest.mark.parametrize("request_", REQUESTS, ids=str)
def test_a_plan_that_was_pickled_or_made_long_ago_serves_as_well(robot, request_):
    earlier = plan(robot, START, GOAL, **request_)
    at_once = plan(robot, START, GOAL + 0.01, **request_, warm_start=earlier)
    rows._make_rows.cache_clear()  # as after some hundred other plans
    for kept in (earlier, pickle.loads(pickle.dumps(earlier))):
        later = plan(robot, START, GOAL + 0.01, **request_, warm_start=kept)
        assert later.certificate["seed"] == "warm_start"
        assert later.to_dict()["points"] == at_once.to_dict()["points"]


def test_after_a_pose_has_moved(robot):
    def goal(shift):
        return {"frame": "tool", "position": robot.frame_pose(GOAL + shift, "tool").translation}

    assert_as_good_and_quicker(robot, plan(robot, START, goal(0)), start=START, goal=goal(0.01))


def test_a_control_loop_follows_one_optimum_past_a_via_point(robot):
    """Bellman's principle: the rest of an optimal motion is optimal."""
    request = REQUESTS[3]
    first = latest = plan(robot, START, GOAL, **request)
    passing = first.times[(first.sample(first.times).positions == request["via"][0]).all(axis=1)][0]
    for step in range(1, int(0.8 * first.duration / 0.04)):
        q, v, a, _ = latest.sample(0.04)
        state = {"start_velocity": v, "start_acceleration": a}
        rest = request if step * 0.04 < passing else {}
        latest = plan(robot, q, GOAL, **state, **rest, warm_start=latest)
        assert latest.duration == pytest.approx(first.duration - step * 0.04, abs=0.01)
        assert_safe(robot, latest)


@pytest.mark.parametrize(
    "change", [{"goal": -GOAL}, {"cost": "time"}, {"via": [[0, 0, 0, 0]]}], ids=str
)
def test_a_plan_of_another_motion_is_not_used(robot, change):
    request = {"start": START, "goal": GOAL} | change
    warm = plan(robot, **request, warm_start=plan(robot, START, GOAL))
    assert warm.to_dict()["points"] == plan(robot, **request).to_dict()["points"]


def test_new_limits_hold(robot):
    earlier = plan(robot, START, GOAL)
    slower = plan(robot, START, GOAL, velocity_scaling=0.3, warm_start=earlier)
    assert assert_safe(robot, slower)["velocity"] <= 0.3 + 1e-9
    with pytest.raises(PlannerError) as caught:
        plan(robot, START, GOAL, duration=0.1, warm_start=earlier)
    assert caught.value.status == Status.DURATION_TOO_SHORT


def test_a_plan_of_another_robot_is_refused(robot):
    for other in (plan(Robot.from_urdf(cartesian()), [0, 0, 0], [1, 1, 1]), {"points": []}):
        with pytest.raises(PlannerError, match="warm_start must be a Trajectory"):
            plan(robot, START, GOAL, warm_start=other)


def test_other_limits_get_a_grid_of_their_own(robot):
    request = {"cost": "acceleration", "duration": 6}
    slow = request | {"tool_speed": {"frame": "tool", "limit": 0.6}}
    warm = plan(robot, START, GOAL, **slow, warm_start=plan(robot, START, GOAL, **request))
    assert warm.cost == plan(robot, START, GOAL, **slow).cost


def test_a_much_longer_duration_gets_a_grid_of_its_own(robot):
    earlier = plan(robot, START, GOAL, cost="torque", duration=1.0)
    request = {"cost": "torque", "duration": 2.5}
    warm = plan(robot, START, GOAL, **request, warm_start=earlier)
    assert warm.cost == plan(robot, START, GOAL, **request).cost

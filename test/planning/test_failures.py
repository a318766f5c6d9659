"""Each failure has its own status, and names the joint, the time and the amount."""

import re
from pathlib import Path

import numpy as np
import pytest
import yaml
from curve_check import assert_safe
from robots import cartesian, two_link

from riem_planner import PlannerError, Robot, Status, plan
from riem_planner.planning.branch import Branch
from riem_planner.solver.interior_point import InteriorPoint

START, GOAL = [-1.2, 0.4], [0.9, -1.3]
BRAKES = {"joint_limits": {"shoulder": {"has_acceleration_limits": True, "max_acceleration": 2.0}}}


@pytest.fixture(scope="module")
def arm():
    return Robot.from_urdf(two_link())


def refusal(robot, **request):
    with pytest.raises(PlannerError) as caught:
        plan(robot, **{"start": START, "goal": GOAL} | request)
    return caught.value.status, str(caught.value)


@pytest.mark.parametrize(
    ("request_", "status", "words"),
    [
        ({"goal": [0, 3.25]}, "goal_out_of_range", r"'elbow' at 3.25 is 0.25 rad outside"),
        ({"via": [[0, 0], [-4, 0]]}, "goal_out_of_range", r"via point 2.*'shoulder'.* 1 rad"),
        ({"goal_velocity": [4, 0]}, "goal_out_of_range", r"'shoulder'.* 4 rad/s against 3 rad/s"),
        ({"start": [3.1, 0]}, "start_out_of_range", r"'shoulder' at 3.1 is 0.1 rad outside"),
        ({"start_velocity": [0, 6]}, "start_out_of_range", r"'elbow' at t = 0 s: 6 rad/s"),
        (
            {"goal": {"frame": "tool", "position": [0, 0, 1.5]}},
            "goal_out_of_reach",
            r"'tool'.* 500 mm",
        ),
        (
            {"goal": [0, 0], "effort_scaling": 0.3},
            "cannot_hold",
            r"'shoulder' needs 20.601 N·m.* 18 N·m",
        ),
        (
            {"start_acceleration": [200, 0]},
            "start_out_of_range",
            r"effort limit of 'shoulder' at t = 0",
        ),
        (
            {"start_velocity": [3, 0], "start_acceleration": [1, 0]},
            "start_out_of_range",
            r"velocity limit",
        ),
        (
            {"start": [0, 3], "start_acceleration": [0, 1]},
            "start_out_of_range",
            r"position limit of 'elbow'",
        ),
        ({"cost": lambda q, v, u: np.sqrt(q[0]), "duration": 2}, "invalid_input", r"NaN"),
        (
            {"goal": "free", "cost": "torque", "terminal_cost": lambda q, v: q @ q},
            "invalid_input",
            r"Give a 'duration'",
        ),
        ({"time_budget": 1e-9}, "time_budget_spent", r"1e-09 s"),
        ({"cost": "kinetic", "duration": 1, "ignore": "limits"}, "invalid_input", r"no minimum"),
        ({"cost": "time", "ignore": "limits"}, "invalid_input", r"no minimum"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_refusals(arm, request_, status, words):
    found, message = refusal(arm, **request_)
    assert found == status
    assert re.search(words, message), message


def test_a_pose_that_no_posture_can_hold(arm):
    goal = {"frame": "tool", "position": [0.95, 0, 0]}
    assert refusal(arm, goal=goal, effort_scaling=0.3)[0] == Status.CANNOT_HOLD


def test_a_start_that_cannot_brake_in_time():
    robot = Robot.from_urdf(two_link(), limits=BRAKES)
    status, message = refusal(robot, start=[2.5, 0], start_velocity=[2, 0])
    assert status == Status.START_OUT_OF_RANGE
    assert "1 rad of room, and it has 0.5 rad" in message
    assert_safe(robot, plan(robot, [1.9, 0], GOAL, start_velocity=[2, 0]))


@pytest.mark.parametrize("cost", [None, "acceleration", "covariant", "torque"])
@pytest.mark.parametrize("asked", [0.3, 0.72])
def test_too_short_a_duration_gives_the_shortest_that_works(arm, cost, asked):
    status, message = refusal(arm, duration=asked, cost=cost)
    assert status == Status.DURATION_TOO_SHORT
    assert re.search(r"limit of 'shoulder', around t = ", message)
    shortest = float(re.search(r"shortest that works is ([\d.]+) s", message)[1])
    assert_safe(arm, plan(arm, START, GOAL, duration=shortest, cost=cost))
    assert refusal(arm, duration=0.98 * shortest, cost=cost)[0] == Status.DURATION_TOO_SHORT


def test_the_shortest_duration_is_the_closed_form():
    cart = Robot.from_urdf(cartesian([2.0], effort=8.0, velocity=50.0))
    message = refusal(cart, start=[-1], goal=[2], duration=1.7, cost="torque")[1]
    assert "the effort limit of 'x'" in message
    shortest = float(re.search(r"shortest that works is ([\d.]+) s", message)[1])
    assert np.sqrt(3) < shortest < 1.005 * np.sqrt(3)


@pytest.mark.parametrize("request_", [{}, {"duration": 2.0, "cost": "covariant"}], ids=str)
def test_a_solver_that_gives_up_does_not_call_the_problem_infeasible(arm, monkeypatch, request_):
    monkeypatch.setattr(InteriorPoint, "run", lambda self, watch: False)
    # No seed keeps the limits, since the arm has to swing to get up.
    status, message = refusal(arm, start=[-1.5, 0], goal=[1.5, 0], effort_scaling=0.2, **request_)
    assert status == Status.NOT_CONVERGED
    assert "does not show that there is no plan" in message


def test_missing_limits_are_asked_for():
    unset = Robot.from_urdf(two_link(elbow={"effort": 0, "velocity": 0}))
    assert re.search(r"no velocity limit is given for 'elbow'", refusal(unset)[1])
    assert plan(unset, START, GOAL, ignore="limits").duration > 0
    endless = Robot.from_urdf(two_link(elbow={"kind": "continuous", "effort": 0, "velocity": 0}))
    assert "acceleration of 'elbow'" in refusal(endless, cost="time")[1]
    assert_safe(endless, plan(endless, START, GOAL))


def test_kinetic_alone_is_planned_where_limits_bound_it():
    cart = Robot.from_urdf(cartesian([2.0], effort=8.0))
    cruise = 4 * (2 - np.sqrt(4 - 4 * 1 / 4)) / 2
    least = 2.0 / 2 * cruise**2 * (2 - 4 * cruise / 4 / 3)
    assert plan(cart, [0], [1], duration=2, cost="kinetic").cost == pytest.approx(least, rel=1e-3)


def test_progress_is_reported_and_can_cancel(arm):
    seen = []

    def progress(report):
        seen.append(report)
        if report.iteration == 3:
            raise PlannerError("stop", Status.CANCELLED)

    assert refusal(arm, cost="time", progress=progress) == (Status.CANCELLED, "stop")
    assert [report.iteration for report in seen][-3:] == [1, 2, 3]


@pytest.mark.parametrize("time", [-0.1, 100, float("nan"), "soon"])
def test_times_outside_the_motion_are_refused(arm, time):
    with pytest.raises(PlannerError, match="time"):
        plan(arm, START, GOAL).sample(time)


@pytest.mark.parametrize("duration", [0.5, 1.3])
def test_a_refused_duration_seeks_no_route_to_postures_that_are_slower_still(duration, monkeypatch):
    """Some of this pose's postures lie behind a fence, and the search for them is long."""
    monkeypatch.chdir(Path(__file__).parents[2] / "examples" / "tutorial")
    request = yaml.safe_load(Path("move.yaml").read_text())
    robot = Robot.from_urdf(request.pop("urdf"), limits=request.pop("limits"))
    ends, route = set(), Branch.route
    monkeypatch.setattr(Branch, "route", lambda own, *rest: ends.add(own) or route(own, *rest))
    status, message = refusal(robot, **request, duration=duration)
    assert (status, len(ends)) == (Status.DURATION_TOO_SHORT, 1)
    shortest = float(re.search(r"shortest that works is ([\d.]+) s", message)[1])
    assert shortest == pytest.approx(plan(robot, **request, cost="time").duration, rel=0.02)

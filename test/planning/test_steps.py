"""Jobs: steps that blend, rest and wait, planned as one motion."""

import json
from dataclasses import replace

import numpy as np
import pytest
from curve_check import assert_safe, dense_times, executed, integral
from gantry_jobs import ABOVE, ARM, HAND, PART, PICK, during, ends, gap
from refusals import refused
from robots import cartesian, two_link
from scenes import box, gantry

from riem_planner import PlannerError, Robot, Status, plan
from riem_planner.curves.spline import Spline
from riem_planner.planning import branch
from riem_planner.planning.watch import Watch
from riem_planner.request.keywords import make_task
from riem_planner.verification.ends import missed_waypoint
from riem_planner.worlds import Worlds


def slide(**limits):
    return Robot.from_urdf(cartesian([2], **{"effort": 8, "velocity": 50} | limits))


def test_steps_blend_unless_one_stops():
    """Under 4 m/s², a metre from rest to rest takes 1 s, and two metres √2 s."""
    blended = plan(slide(), [0], steps=[{"goal": [1]}, {"goal": [2]}], cost="time")
    stopped = plan(slide(), [0], steps=[{"goal": [1], "stop": True}, {"goal": [2]}], cost="time")
    assert ends(blended) == pytest.approx([0.5**0.5, 2**0.5], rel=1e-2)
    assert ends(stopped) == pytest.approx([1, 2], rel=1e-2)
    assert abs(np.array(stopped.sample(stopped.steps[0].end_time)[1:3])).max() == 0
    assert "steps" not in plan(slide(), [0], [1]).to_dict()


def test_a_wait_is_spent_at_rest_and_counts_in_the_duration_and_the_cost():
    arm = Robot.from_urdf(two_link())
    steps = [{"goal": [0.5, 0.5], "wait": 0.4}, {"goal": [0, 1]}, {"goal": [0.3, 0], "wait": 0.1}]
    trajectory = plan(arm, [0, 0], steps=steps, cost="torque", duration=2.5)
    first, _, last = ends(trajectory)
    assert last == trajectory.duration == pytest.approx(2.5, abs=1e-12)
    curve = executed(trajectory)
    assert curve(np.linspace(first - 0.4, first, 9)) == pytest.approx(np.full((9, 2), 0.5))
    assert abs(curve(first - 0.5) - 0.5).max() > 1e-4
    torque = integral(trajectory, lambda q, v, a, _: (arm.inverse_dynamics(q, v, a) ** 2).sum() / 2)
    assert trajectory.cost == pytest.approx(torque, rel=1e-5)
    with refused("waits cost"):
        trajectory.sensitivities()


def test_a_wait_delays_the_costates_and_leaves_the_sensitivities():
    def job(**first):
        steps = [{"goal": [1], **first}, {"goal": [3]}]
        return plan(slide(effort=500), [0], steps=steps, cost={"acceleration": 1, "time": 2})

    waiting, stopping = job(wait=0.5), job(stop=True)
    assert waiting.cost == pytest.approx(stopping.cost + 2 * 0.5)
    late = stopping.duration - 0.3
    assert waiting.costates([0.2, late + 0.5]).xi == pytest.approx(
        stopping.costates([0.2, late]).xi
    )
    assert waiting.sensitivities() == stopping.sensitivities()
    assert stopping.certificate["costate_residual"] < 1e-2


def test_a_step_has_its_own_duration_and_that_has_a_price():
    def job(seconds):
        steps = [{"goal": [1]}, {"goal": [2], "duration": seconds, "wait": 1}, {"goal": [0]}]
        return plan(slide(effort=50), [0], steps=steps, cost={"acceleration": 1, "time": 1})

    trajectory = job(1.5)
    assert np.diff(ends(trajectory))[0] == pytest.approx(2.5, abs=1e-6)
    prices = {one.parameter: one.derivative for one in trajectory.sensitivities()}
    slope = (job(1.55).cost - job(1.45).cost) / 0.1
    assert prices["step_2_duration"] == pytest.approx(slope, rel=0.05)


def test_a_step_with_a_duration_and_nowhere_to_go_stands_still():
    steps = [{"goal": [1]}, {"goal": [1], "duration": 2}, {"goal": [2]}]
    trajectory = plan(slide(), [0], steps=steps, cost="time")
    assert np.diff(ends(trajectory))[0] == pytest.approx(2, abs=1e-6)
    assert during(trajectory, 2) == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("still", [0, 1, 2])
def test_a_step_may_stand_still_among_steps_that_all_have_durations(still):
    places = [[0, 0, 0], [0.5, 0, 0], [0, 0, 0]]
    steps = [{"goal": place, "duration": 1.5} for place in places[1:]]
    steps.insert(still, {"goal": places[still], "duration": 2})
    trajectory = plan(gantry(), places[0], steps=steps)
    assert ends(trajectory) == pytest.approx(np.cumsum([s["duration"] for s in steps]), abs=1e-6)


def test_all_steps_may_have_durations_which_have_to_fit_the_whole():
    steps = [{"goal": [1], "duration": 2, "wait": 1}, {"goal": [0], "duration": 3}]
    assert ends(plan(slide(), [0], steps=steps, cost="torque")) == pytest.approx([3, 6], abs=1e-6)
    with refused("add up to 6 s"):
        plan(slide(), [0], steps=steps, duration=7)
    with refused("too short", "take 3 s", status=Status.DURATION_TOO_SHORT):
        plan(slide(), [0], steps=[steps[0], {"goal": [0]}], duration=2.5)


def test_a_duration_that_is_too_short_is_told_with_its_step():
    steps = [{"goal": [1], "stop": True}, {"goal": [2], "duration": 0.8}]
    with refused("step 2", "takes 1.0", status=Status.DURATION_TOO_SHORT):
        plan(slide(), [0], steps=steps, cost="time")
    steps = [{"goal": [1], "wait": 1}, {"goal": [2]}]
    with refused("of 2.5 s", "works is 3.0", status=Status.DURATION_TOO_SHORT):
        plan(slide(), [0], steps=steps, duration=2.5)


def test_a_step_that_follows_a_path_keeps_its_duration_and_its_wait():
    corners = {"type": "line", "through": [[0.3, 0, 0], [0.3, 0.3, 0]]}
    goal = {"frame": HAND, "position": [0, 0.3, 0]}
    steps = [
        {"goal": [0.1, 0, 0]},
        {"goal": goal, "path": corners, "duration": 2.5, "wait": 0.25},
        {"goal": [0, 0, 0]},
    ]
    trajectory = plan(gantry(), [0, 0, 0], steps=steps, cost="time")
    assert np.diff(ends(trajectory))[0] == pytest.approx(2.75, abs=1e-6)
    assert during(trajectory, 2)[:, 0].max() == pytest.approx(0.3, abs=2e-4)


@pytest.mark.parametrize(
    ("own", "request_keys", "speeds"),
    [
        ({"velocity_scaling": 0.25}, {}, [1, 0.25, 1]),
        ({"velocity_scaling": 1}, {"velocity_scaling": 0.5}, [0.5, 1, 0.5]),
        ({"tool_speed": {"frame": HAND, "limit": 0.3}}, {}, [1, 0.3, 1]),
        (
            {"tool_speed": {"frame": HAND, "limit": 0.8}},
            {"tool_speed": {"frame": HAND, "limit": 0.4}},
            [0.4, 0.8, 0.4],
        ),
    ],
)
def test_a_steps_own_limits_replace_the_requests(own, request_keys, speeds):
    steps = [{"goal": [-0.3, 0, 0]}, {"goal": [0.3, 0, 0], **own}, {"goal": [0.9, 0, 0]}]
    trajectory = plan(gantry(), [-0.9, 0, 0], steps=steps, cost="time", **request_keys)
    peaks = np.array([abs(during(trajectory, step, 1)).max() for step in (1, 2, 3)])
    assert (peaks <= np.add(speeds, 1e-9)).all() and peaks == pytest.approx(speeds, rel=1e-2)


def test_a_step_has_its_own_clearance():
    post = (0.25, -0.02, -1), (0.3, 0.1, 1)
    steps = [{"goal": [0.6, 0, 0], "clearance": 0.1}, {"goal": [0, 0, 0]}]
    trajectory = plan(gantry(), [0, 0, 0], steps=steps, scene=[box("post", *post)], cost="time")
    wide, close = (gap(during(trajectory, step), *post) - 0.05 for step in (1, 2))
    assert wide >= 0.1 > 0.05 > close > 0


def test_a_step_may_end_where_it_begins():
    steps = [{"goal": ABOVE, "pick": PICK}, {"goal": [0, 0, 0]}, {"goal": [0, 0, 0], "wait": 1}]
    trajectory = plan(gantry(), ABOVE, steps=steps, scene=[PART], cost="time")
    assert np.diff([0, *ends(trajectory)])[[0, 2]] == pytest.approx([0.01, 1.01], abs=1e-6)
    assert abs(during(trajectory, 3)).max() < 1e-6


def test_steps_may_stand_still_between_paths():
    def shift(z, **keys):
        return {"goal": {"frame": "tool", "by": [0, 0, z]}, **keys}

    robot = Robot.from_urdf(
        "package://riem_planner/urdf/arm.urdf.xacro",
        limits="package://riem_planner/config/arm_limits.yaml",
    )
    down, up = shift(-0.1, path="line"), shift(0.1, path="line")
    steps = [down, shift(0, wait=0.2), shift(0, wait=0.1), up]
    trajectory = plan(robot, [0, 0.3, 1.4, 0, 1.44, 0], steps=steps, cost="time")
    assert np.diff(ends(trajectory))[:2] == pytest.approx([0.21, 0.11], abs=1e-6)
    assert max(abs(during(trajectory, step, 1)).max() for step in (2, 3)) < 1e-3


def test_a_shift_follows_the_axes_of_any_frame():
    arm = Robot.from_urdf(ARM)
    start, by = [0.3, 0.4, 1.2, 0.2, 0.9, 0], np.array([0.02, 0.03, 0.05])
    steps = [{"goal": {"frame": "tool", "by": by, "relative_to": to}} for to in (None, "tool")]
    steps.append({"goal": {"frame": "tool", "by": -by, "relative_to": "turret"}})
    trajectory = plan(arm, start, steps=steps)
    postures = executed(trajectory)([0, *ends(trajectory)])
    poses = [arm.frame_pose(q, "tool") for q in postures]
    turret = arm.frame_pose(postures[2], "turret").rotation
    shifts = np.diff([pose.translation for pose in poses], axis=0)
    assert shifts == pytest.approx(np.array([by, poses[0].rotation @ by, -turret @ by]), abs=1e-6)
    assert poses[-1].rotation == pytest.approx(poses[0].rotation, abs=1e-6)
    alone = plan(gantry(), [0.1, 0, 0], {"frame": HAND, "by": by}, via=[{"frame": HAND, "by": by}])
    assert alone.sample(alone.duration).positions == pytest.approx([0.14, 0.06, 0.1], abs=1e-6)


@pytest.mark.parametrize(
    ("step", "words", "status"),
    [
        ({"goal": [2, 0, 0]}, "goal of step 2 is out of range", Status.GOAL_OUT_OF_RANGE),
        ({"goal": {"frame": HAND, "by": [2, 0, 0]}}, "step 2 is out", Status.GOAL_OUT_OF_REACH),
        ({"goal": [0.5, 0, -0.1]}, "collide at the goal of step 2", Status.GOAL_IN_COLLISION),
        ({"goal": ABOVE, "pick": PICK | {"mass": 40}}, "step 2 cannot be", Status.CANNOT_HOLD),
        ({"goal": ABOVE, "place": "part"}, "step 2: place: the arm does not hold 'part'", None),
        ({"goal": ABOVE, "pick": PICK | {"object": {"id": "prat"}}}, "mean 'part'", None),
        ({"goal": ABOVE, "pick": PICK | {"link_name": "base"}}, "no planned joint moves", None),
        ({"goal": ABOVE, "pick": PICK, "stop": False}, "step 2: pick needs the arm at", None),
        ({"goal": ABOVE, "wait": -1}, "step 2: wait", None),
        ({"goal": ABOVE, "cost": "time"}, "step 2", None),
        ({"wait": 1}, "'goal'. Move its keys to the step before", None),
        ({"goal": ABOVE, "pick": "part"}, "object: {id: part}", None),
        ({"goal": {"frame": HAND, "by": [0, 0, 1], "relative_to": "tol"}}, "step 2", None),
    ],
)
@pytest.mark.parametrize("last", [False, True])
def test_a_failure_names_its_step(step, words, status, last):
    steps = [{"goal": [0.1, 0, 0]}, step, {"goal": [0, 0, 0]}][: 3 - last]
    with refused(words, status=status or Status.INVALID_INPUT):
        plan(gantry(), [0, 0, 0], steps=steps, scene=[PART])


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"steps": []}, "steps is empty"),
        ({"steps": {"goal": [1]}}, "must be a list"),
        ({"steps": [{"goal": [1]}], "goal": [1]}, "cannot both"),
        ({"steps": [{"goal": [1]}], "via": [[1]]}, "cannot both"),
        ({"steps": [{"goal": [1], "wait": 1}], "goal_velocity": [1]}, "step 1 ends at rest"),
        ({}, "'goal', or 'steps'"),
    ],
)
def test_keys_that_contradict_each_other_are_refused(keys, words):
    with refused(words):
        plan(slide(), [0], **keys)


def test_a_start_that_is_too_fast_for_its_step_is_refused():
    steps = [{"goal": [0.5, 0, 0], "velocity_scaling": 0.2}, {"goal": [0, 0, 0]}]
    with refused("start_velocity", "in step 1", status=Status.START_OUT_OF_RANGE):
        plan(gantry(), [0, 0, 0], steps=steps, start_velocity=[0.5, 0, 0])


def test_a_constraint_that_steps_repeat_is_computed_once():
    steps = [{"goal": [x, 0, 0], "tool_speed": {"frame": HAND, "limit": 0.3}} for x in (0.1, 0.2)]
    first, second = make_task(gantry(), [0, 0, 0], steps=json.loads(json.dumps(steps))).phases
    assert first.constraints == second.constraints


def test_the_verifier_finds_planted_faults_in_steps():
    steps = [{"goal": ABOVE, "pick": PICK, "wait": 0.5, "duration": 2}, {"goal": [0, 0, 0]}]
    trajectory = plan(gantry(), [0, 0, 0], steps=steps, scene=[PART])
    task, spline = trajectory._task, trajectory._spline
    assert missed_waypoint(task, spline) is None
    assert_safe(gantry(), trajectory)

    def changed(knot, order):
        knots = spline.knots.copy()
        knots[spline.waypoints[1] + knot, 0, order] += 1e-3
        return missed_waypoint(task, Spline(spline.times, knots, spline.waypoints))

    def asking(**keys):
        other = replace(task, steps=(replace(task.steps[0], **keys), task.steps[1]))
        return missed_waypoint(other, spline)

    assert "does not rest at the goal of step 1" in changed(0, 1)
    assert "does not wait for 0.5 s in step 1" in changed(-1, 0)
    assert "does not wait" in asking(wait=0.6, duration=None)
    assert "moves for 2 s, where 1.9 s" in asking(duration=1.9)
    elsewhere = gantry().frame_pose([0.501, 0, 0], HAND)
    assert "1 mm and 0° from the pose" in asking(assumed={HAND: elsewhere})
    assert dense_times(trajectory)[-1] == trajectory.steps[-1].end_time


def test_a_shift_inside_a_set_of_goals_is_refused():
    with refused("cannot have 'by'"):
        plan(gantry(), [0, 0, 0], steps=[{"goal": {"any_of": [{"frame": HAND, "by": ABOVE}]}}])


def test_a_step_keeps_only_its_own_constraints():
    def below(height):
        return [{"inside": {"frame": HAND, "min": [-1, -1, -1], "max": [1, 1, height]}}]

    steps = [{"goal": [0.3, 0, 0.1]}, {"goal": [0, 0, 0.5], "keep": []}]
    assert plan(gantry(), [0, 0, 0], steps=steps, keep=below(0.2)).steps[1].end_time > 0
    steps[1]["keep"] = below(0.4)
    with refused("the goal of step 2 exceeds", status=Status.GOAL_OUT_OF_RANGE):
        plan(gantry(), [0, 0, 0], steps=steps, keep=below(0.6))


def test_a_step_with_no_route_is_named(monkeypatch):
    task = make_task(gantry(), [0, 0, 0], steps=[{"goal": ABOVE}, {"goal": [0, 0, 0]}])

    def no_path(*_):
        raise PlannerError("no route was found.", Status.NO_ROUTE)

    monkeypatch.setattr(branch, "find_path", no_path)
    postures = branch.Branch(task.waypoints, lambda: Worlds(task))
    with refused("step 2: no route", status=Status.NO_ROUTE):
        postures.route(1, task.waypoints[1:], Watch(60, None), 0, True)


def test_a_closed_path_is_no_standstill():
    loop = {"type": "line", "frame": HAND, "through": [[0.2, 0, 0], [0.2, 0.2, 0]]}
    trajectory = plan(gantry(), [0, 0, 0], steps=[{"goal": [0, 0, 0], "path": loop}])
    assert during(trajectory, 1)[:, 1].max() == pytest.approx(0.2, abs=2e-4)

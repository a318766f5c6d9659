"""Jobs: steps that blend, rest, wait, pick and place, planned as one motion."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from curve_check import assert_safe, dense_times, executed, integral
from refusals import refused, warned
from robots import cartesian, two_link
from scenes import box, gantry

from riem_planner import PlannerError, Robot, Status, plan, plan_batch
from riem_planner.curves.spline import Spline
from riem_planner.planning import branch
from riem_planner.planning.watch import Watch
from riem_planner.request.keywords import make_task
from riem_planner.verification.ends import missed_waypoint
from riem_planner.worlds import Worlds

ARM = Path(__file__).parents[2] / "urdf" / "arm.urdf.xacro"
HAND = "z_carriage"
PART = box("part", (0.45, -0.05, -0.16), (0.55, 0.05, -0.06))
"""It is 1 cm below the gantry's ball when that is at ABOVE."""
ABOVE = [0.5, 0, 0]
PICK = {"link_name": HAND, "object": {"id": "part"}, "mass": 4}


def slide(**limits):
    return Robot.from_urdf(cartesian([2], **{"effort": 8, "velocity": 50} | limits))


def ends(trajectory):
    return [step["end_time"] for step in trajectory.to_dict()["steps"]]


def during(trajectory, step, order=0):
    first, last = [0, *ends(trajectory)][step - 1 : step + 1]
    return executed(trajectory)(np.linspace(first, last, 400), order)


def gap(points, low, high):
    return np.linalg.norm(points - points.clip(low, high), axis=1).min()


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


def test_a_picked_object_weighs_and_a_placed_one_is_in_the_way():
    steps = [
        {"goal": ABOVE, "pick": PICK, "wait": 0.1},
        {"goal": [0, 0, 0], "place": "part"},
        {"goal": [0.3, 0, -0.11]},
        {"goal": [-0.3, 0, -0.11]},
        {"goal": [0.7, 0, -0.11]},
    ]
    trajectory = plan(gantry(), [0, 0, 0], steps=steps, scene=[PART], cost="time")
    times = np.array(ends(trajectory))
    _, _, a, force = trajectory.sample(times[:3] - 0.15)
    assert force[:, 2] / (a[:, 2] + 9.81) == pytest.approx([1, 5, 1])
    for step in (3, 4, 5):
        assert gap(during(trajectory, step), [-0.05, -0.05, -0.16], [0.05, 0.05, -0.06]) > 0.05
    assert gap(during(trajectory, 5), [0.45, -0.05, -0.16], [0.55, 0.05, -0.06]) < 0.04


def test_a_carried_object_is_lifted_over_what_the_arm_alone_would_clear():
    wall = (0.2, -1, -1), (0.25, 1, -0.1)
    steps = [{"goal": ABOVE, "pick": PICK}, {"goal": [0, 0, 0]}]
    trajectory = plan(gantry(), [0, 0, 0], steps=steps, scene=[PART, box("wall", *wall)])
    assert abs(during(trajectory, 1)[:, 2]).max() < 0.01
    carried = during(trajectory, 2)
    assert carried[(carried[:, 0] > 0.15) & (carried[:, 0] < 0.3), 2].min() > 0.06


def test_the_hand_may_touch_what_it_picks_but_does_not_pass_through_it():
    on_top, low, high = [0.5, 0, -0.01], [0.45, -0.05, -0.16], [0.55, 0.05, -0.06]
    steps = [
        {"goal": on_top, "pick": PICK},
        {"goal": [0.5, 0, 0.2], "stop": True},
        {"goal": on_top, "place": "part"},
        {"goal": [0.5, 0, -0.4]},
    ]
    trajectory = plan(gantry(), [0.5, 0, -0.4], steps=steps, scene=[PART], cost="time")
    for step in (1, 4):
        assert gap(during(trajectory, step), low, high) > 0.05 - 1e-3


def test_an_object_may_be_held_from_the_start_or_brought_by_a_step():
    held = {"link_name": HAND, "object": box("held", (-0.02,) * 3, (0.02,) * 3), "mass": 2}
    held["object"]["primitive_poses"][0]["position"] = [0, 0, -0.1]
    fresh = {"link_name": HAND, "object": box("new", (-0.02, -0.02, 0.06), (0.02, 0.02, 0.1))}
    steps = [
        {"goal": [0.3, 0, 0], "pick": fresh | {"mass": 3}},
        {"goal": [0.6, 0, 0], "place": "held"},
        {"goal": [0.9, 0, 0]},
    ]
    contacts = [["new", "held"]]
    trajectory = plan(gantry(), [0, 0, 0], steps=steps, attached=[held], allowed_contacts=contacts)
    _, _, a, force = trajectory.sample(np.array(ends(trajectory)) - 0.1)
    assert force[:, 2] / (a[:, 2] + 9.81) == pytest.approx([3, 6, 4])


def test_masses_count_when_collisions_are_ignored():
    steps = [{"goal": ABOVE, "pick": PICK}, {"goal": [0, 0, 0]}]
    trajectory = plan(gantry(), [0, 0, 0], steps=steps, scene=[PART], ignore="collisions")
    assert trajectory.sample(trajectory.duration).effort[2] == pytest.approx(5 * 9.81)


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


def test_a_pose_that_a_goal_leaves_open_is_fixed_for_the_later_steps():
    arm = Robot.from_urdf(ARM)
    start = [0, 0.4, 1.2, 0, 1.2, 0]
    rod = {"link_name": "tool", "object": box("rod", (-0.01, -0.01, 0.01), (0.01, 0.01, 0.1))}
    steps = [
        {"goal": {"frame": "tool", "position": [0.4, 0.2, 0.3]}, "pick": rod | {"mass": 1}},
        {"goal": {"frame": "tool", "by": [0, 0, 0.1]}, "place": "rod"},
        {"goal": start},
    ]
    trajectory = plan(arm, start, steps=steps)
    picked, placed = (arm.frame_pose(q, "tool") for q in executed(trajectory)(ends(trajectory)[:2]))
    assert picked.translation == pytest.approx([0.4, 0.2, 0.3], abs=1e-6)
    assert placed.rotation == pytest.approx(picked.rotation, abs=1e-5)
    (standing,) = trajectory._task.phases[-1].scene.solids
    assert standing.placement.translation == pytest.approx(
        placed.act(np.array([0, 0, 0.055])), abs=1e-5
    )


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


def test_picking_from_afar_gets_a_warning():
    steps = [{"goal": [-0.5, 0, 0], "pick": PICK}]
    assert warned(
        make_task(gantry(), [0, 0, 0], steps=steps, scene=[PART]).warnings, "step 1", "over"
    )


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


def test_a_grasp_is_passed_over_if_a_later_step_would_collide():
    """Held from above, the part has to go through the shelf's floor. Held at its side, it fits."""
    grasps = [{"frame": HAND, "position": p} for p in (ABOVE, [0.61, 0, -0.11])]
    floor = box("shelf", (-0.7, -0.3, -0.2), (-0.3, 0.3, -0.1))
    steps = [
        {"goal": {"any_of": [{"frame": HAND, "position": [5, 0, 0]}, *grasps]}, "pick": PICK},
        {"goal": {"frame": HAND, "by": [0, 0, 0.2]}, "path": "line"},
        {"goal": {"any_of": [[-0.5, 0, -0.12], [-0.5, 0, 0]]}, "place": "part", "wait": 0.1},
    ]
    free = plan(gantry(), [0, 0, 0], steps=steps, scene=[PART])
    assert [step.chosen for step in free.steps][:2] == [1, None]
    shelved = plan(gantry(), [0, 0, 0], steps=steps, scene=[PART, floor])
    assert [step["chosen"] for step in shelved.to_dict()["steps"]] == [2, None, 1]
    assert shelved.chosen == 1
    assert during(shelved, 2)[-1] == pytest.approx([0.61, 0, 0.09], abs=1e-6)
    steps[0]["goal"] = {"any_of": grasps[:1]}
    with refused("step 3", "'shelf'", status=Status.GOAL_IN_COLLISION):
        plan(gantry(), [0, 0, 0], steps=steps, scene=[PART, floor])


def test_a_pick_within_a_region_grips_the_object_where_it_stands():
    region = {"frame": HAND, "position": ABOVE, "tolerance": {"position": [0.04, 0.04, 0]}}
    steps = [
        {"goal": region, "pick": PICK},
        {"goal": [0, 0, 0.3], "place": "part"},
        {"goal": ABOVE},
    ]
    trajectory = plan(gantry(), [0, 0.3, 0], steps=steps, scene=[PART])
    grasp = during(trajectory, 1)[-1]
    assert 0.01 < abs(grasp - ABOVE).max() <= 0.04 + 1e-6
    (standing,) = trajectory._task.phases[-1].scene.solids
    expected = np.add([0.5, 0, -0.11], [0, 0, 0.3]) - grasp
    assert standing.placement.translation == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("orientation", [{}, {"rpy": [0, 0, 0.0004]}], ids=["open", "whole"])
def test_a_pick_at_a_pose_that_was_rounded_gets_a_warning(orientation):
    goal = {"frame": HAND, "position": [1.00005, 0, 0], **orientation}
    part = box("part", (0.95, -0.05, -0.16), (1.05, 0.05, -0.06))
    steps = [{"goal": goal, "pick": PICK}, {"goal": [0, 0, 0]}]
    trajectory = plan(gantry(), [0, 0, 0], steps=steps, scene=[part])
    assert warned(trajectory.warnings, "step 1", "rounding")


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


def test_a_batch_finds_the_files_that_steps_name(tmp_path):
    (tmp_path / "arm.urdf").write_text(cartesian(lower=-1, upper=1, effort=200, velocity=1))
    (tmp_path / "part.obj").write_text(
        "v 0 0 0\nv .1 0 0\nv 0 .1 0\nv 0 0 .1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
    )
    pick = PICK | {"object": {"id": "part", "meshes": [{"filename": "part.obj"}]}}
    steps = [{"goal": ABOVE, "pick": pick, "wait": 1}, {"goal": [0, 0, 0]}]
    request = {"urdf": "arm.urdf", "start": [0, 0, 0], "steps": steps, "ignore": "collisions"}
    (tmp_path / "jobs.jsonl").write_text(json.dumps(request))
    records = []
    with ThreadPoolExecutor(1) as pool:
        plan_batch(tmp_path / "jobs.jsonl", records.append, executor=pool, progress=False)
    last = records[0]["points"][-1]
    assert records[0]["steps"][1]["end_time"] == last["time_from_start"]
    assert last["effort"][2] == pytest.approx(5 * 9.81)

"""Jobs that pick objects up, carry them and put them down."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from curve_check import executed
from gantry_jobs import ABOVE, ARM, HAND, PART, PICK, during, ends, gap
from refusals import refused, warned
from robots import cartesian
from scenes import box, gantry

from riem_planner import Robot, Status, plan, plan_batch
from riem_planner.request.keywords import make_task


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


def test_a_pick_needs_no_meshes_when_collisions_are_ignored():
    head, tail = cartesian(lower=-1, upper=1, effort=200, velocity=1).rsplit("</link>", 1)
    lost = '<collision><geometry><mesh filename="package://lost/hand.stl"/></geometry></collision>'
    robot, steps = Robot.from_urdf(f"{head}{lost}</link>{tail}"), [{"goal": ABOVE, "pick": PICK}]
    trajectory = plan(robot, [0, 0, 0], steps=steps, scene=[PART], ignore="collisions")
    assert during(trajectory, 1)[-1] == pytest.approx(ABOVE)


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


@pytest.mark.parametrize(("height", "warns"), [(0.03, False), (0.1, True), (0.9, True)])
def test_picking_from_afar_gets_a_warning(height, warns):
    steps = [{"goal": [0.5, 0, height], "pick": PICK}]
    warnings = make_task(gantry(), [0, 0, 0], steps=steps, scene=[PART]).warnings
    assert warned(warnings, "step 1", f"at least {height + 0.01:.2g} m") == warns
    assert warns or not warnings


@pytest.mark.parametrize(("height", "warns"), [(0.3, False), (0.6, True)])
def test_a_gripper_that_is_not_modelled_may_be_long(height, warns):
    bare = Robot.from_urdf(cartesian(lower=-1, upper=1, effort=200, velocity=1))
    tipped = gantry(frames={"tip": {"parent": HAND, "position": [0, 0, -0.36]}})
    for robot, link in ((bare, HAND), (tipped, "tip")):
        steps = [{"goal": [0.5, 0, height], "pick": PICK | {"link_name": link}}]
        warnings = make_task(robot, [0, 0, 0], steps=steps, scene=[PART]).warnings
        assert warned(warnings, "step 1", "at least") == warns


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

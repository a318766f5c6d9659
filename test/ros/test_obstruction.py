"""What the node finds in the way of the rest of a plan, when its objects change."""

import numpy as np
import pytest
from lifting import BELOW, carrying, lifter, part_corners
from scenes import box, gantry

from riem_planner.control.fixed_scene import FixedScene
from riem_planner.control.objects import Objects
from riem_planner.ros.planner.legs import make_job
from riem_planner.ros.planner.plans import make_plan, read_task

ROBOT = lifter()
ACROSS = {"start": [-0.5, 0, 0], "goal": [0.5, 0, 0]}
MATRIX = {
    "entry_names": ["hand", "bin"],
    "entry_values": [[False, True], [True, False]],
}


def far(name):
    return box(name, (5, 5, 5), (6, 6, 6))


def across(name):
    return box(name, (0.2, -0.1, -0.1), (0.3, 0.1, 0.1))


def changed(objects, remove=(), **add):
    return objects.changed(ROBOT, np.zeros(3), remove, (), add)


def planned_among(objects, **keywords):
    _, task = read_task(ROBOT, keywords, objects)
    return make_plan(ROBOT, keywords, objects, task, lambda _: None)


def test_a_part_that_began_a_little_in_its_table_is_not_stopped_by_a_far_object():
    table = box("table", (-0.3, -0.3, -0.04), (0.3, 0.3, 0))
    request = carrying(box("part", *part_corners(0.2)), table)
    request["scene"].append(box("wall", (-0.1, -0.3, 0), (-0.055, 0.3, 0.1)))
    ends = {"start": [0, 0, BELOW - 0.002], "goal": [0.5, 0, BELOW - 0.1]}
    planned = planned_among(Objects(), **request, **ends, clearance=0.02)
    plan, before = planned.reference, planned.objects
    beside = changed(before, scene=[far("crate")])
    below = changed(before, scene=[box("crate", (0.4, -0.1, -0.2), (0.6, 0.1, -0.05))])
    for time in np.linspace(0, 0.9 * plan.end, 10):
        for clearance in (None, 0.0):
            for cleared in (before, None):
                assert planned.obstruction(plan.after(time), beside, cleared, clearance) is None
            assert "crate" in planned.obstruction(plan.after(time), below, before, clearance)


@pytest.mark.parametrize("knows", [True, False], ids=["newer objects", "all objects"])
@pytest.mark.parametrize(
    ("standing", "keywords"),
    [
        ([far("shelf")], {"allowed_contacts": [["hand", "shelf"]]}),
        ([], {"scene": [far("crate")]}),
        ([], {"scene": {"world": {"collision_objects": [far("bin")]}}}),
    ],
    ids=["a contact with what has gone", "the same id", "a matrix"],
)
def test_a_change_is_judged_by_its_shapes_whatever_the_goal_names(standing, keywords, knows):
    if isinstance(keywords.get("scene"), dict):
        keywords = {"scene": keywords["scene"] | {"allowed_collision_matrix": MATRIX}}
    before = changed(Objects(), scene=standing)
    planned = planned_among(before, **ACROSS, **keywords)
    plan, cleared, gone = planned.reference, before if knows else None, list(before.standing)
    assert planned.obstruction(plan, changed(before, gone, scene=[far("crate")]), cleared) is None
    assert "crate" in planned.obstruction(
        plan, changed(before, gone, scene=[across("crate")]), cleared
    )


@pytest.mark.parametrize("knows", [True, False], ids=["newer objects", "all objects"])
def test_an_object_that_moves_or_loses_its_allowed_contact_is_checked_again(knows):
    contact = [["hand", "curtain"]]
    before = changed(Objects(), scene=[across("curtain"), far("crate")], allowed_contacts=contact)
    planned = planned_among(before, **ACROSS)
    plan, cleared = planned.reference, before if knows else None
    assert planned.obstruction(plan, changed(before, scene=[far("bin")]), cleared) is None
    assert "crate" in planned.obstruction(plan, changed(before, scene=[across("crate")]), cleared)
    solid = changed(before, ["curtain"], scene=[across("curtain")])
    assert "curtain" in planned.obstruction(plan, solid, cleared)


def test_a_new_object_within_the_clearance_of_the_goal_is_in_the_way():
    planned = planned_among(Objects(), **ACROSS, clearance=0.05)
    near, off = (
        changed(planned.objects, scene=[box("crate", (x, -1, -1), (1, 1, 1))]) for x in (0.53, 0.57)
    )
    assert "come within 50.1 mm" in planned.obstruction(planned.reference, near, planned.objects)
    assert planned.obstruction(planned.reference, off, planned.objects) is None


def test_no_step_keeps_less_than_the_fixed_scene_s_clearance():
    objects = Objects(fixed=FixedScene(clearance=0.03))
    steps = [{"goal": [0, 0, 0], "clearance": 0.01}, {"goal": [0.5, 0, 0], "clearance": 0.05}]
    planned = planned_among(objects, start=[-0.5, 0, 0], steps=steps)
    assert [one.clearance for one in planned.clearances] == [0.03, 0.05]
    assert "raised" in objects.cautions(planned.keywords, planned.task)[0]


def test_each_leg_of_a_job_is_watched_with_its_own_load_and_contacts():
    """The hand touches the part, and the part its table, at both ends."""
    robot, table = gantry(), box("table", (-1, -1, -0.3), (1, 1, -0.15))
    objects = Objects().changed(
        robot,
        np.zeros(3),
        (),
        (),
        {"scene": [table, box("part", (0.45, -0.05, -0.15), (0.55, 0.05, -0.05))]},
    )
    pick = {"link_name": "z_carriage", "object": {"id": "part"}, "mass": 4}
    steps = [
        {"goal": [0.5, 0, 0], "pick": pick, "wait": 0.2},
        {"goal": [0.25, 0, 0.2]},
        {"goal": [0, 0, 0], "place": "part"},
        {"goal": [0, 0, 0.3]},
    ]
    keywords = {"start": [0.5, 0, 0.3], "steps": steps, "allowed_contacts": [["part", "table"]]}
    job = make_job(robot, keywords, objects, read_task(robot, keywords, objects)[1], lambda _: None)
    assert [leg.number for leg in job.legs] == [1, 3, 4]
    assert sum(leg.planned.reference.end for leg in job.legs) == pytest.approx(
        job.reference.end - 0.2
    )
    under_the_hand = box("crate", (0.24, -0.01, 0.09), (0.26, 0.01, 0.1))
    for leg, mass in zip(job.legs, (1, 5, 1), strict=True):
        planned, plan = leg.planned, leg.planned.reference
        assert planned.with_effort(plan, "full").effort[-1, 2] == pytest.approx(9.81 * mass)
        beside, blocked = (
            planned.objects.changed(robot, np.zeros(3), (), (), {"scene": [crate]})
            for crate in (far("crate"), under_the_hand)
        )
        for cleared in (planned.objects, None):
            assert planned.obstruction(plan.after(0.3 * plan.end), beside, cleared) is None
            assert bool(planned.obstruction(plan, blocked, cleared)) == (leg.number == 3)


def test_the_gripper_acts_only_after_the_duration_of_a_step_that_stands_still():
    robot, part = gantry(), box("part", (0.45, -0.05, -0.16), (0.55, 0.05, -0.06))
    objects = Objects().changed(robot, np.zeros(3), (), (), {"scene": [part]})
    pick = {"link_name": "z_carriage", "object": {"id": "part"}, "mass": 4}
    steps = [
        {"goal": [0.5, 0, 0], "duration": 1.5},
        {"goal": [0.5, 0, 0], "duration": 2, "pick": pick, "wait": 0.2},
        {"goal": [0.5, 0, 0], "duration": 1},
        {"goal": [0, 0, 0], "duration": 1.5},
    ]
    keywords = {"start": [0, 0, 0], "steps": steps}
    job = make_job(robot, keywords, objects, read_task(robot, keywords, objects)[1], lambda _: None)
    legs = [(leg.number, leg.planned.reference.end, leg.step.wait) for leg in job.legs]
    assert np.array(legs) == pytest.approx(np.array([(2, 3.5, 0.2), (4, 2.5, 0)]), abs=1e-6)


def test_a_steps_own_clearance_is_watched_in_a_scene_with_paddings():
    robot, objects = gantry(), Objects()
    scene = {"link_padding": [{"link_name": "z_carriage", "padding": 0.005}]}
    steps = [{"goal": [-0.4, 0, 0]}, {"goal": [0.5, 0, 0], "clearance": 0.05}]
    keywords = {"start": [-0.5, 0, 0], "steps": steps, "scene": scene}
    plan = make_plan(robot, keywords, objects, read_task(robot, keywords, objects)[1], lambda _: 0)
    for x, blocks in ((0.0, True), (-0.52, False)):
        beside = box("crate", (x, 0.07, -0.1), (x + 0.01, 0.2, 0.1))
        newer = objects.changed(robot, np.zeros(3), (), (), {"scene": [beside]})
        assert bool(plan.obstruction(plan.reference, newer)) == blocks

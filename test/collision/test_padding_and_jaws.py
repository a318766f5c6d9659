"""A clearance for each link, and jaws that are driven separately."""

import numpy as np
import pytest
from refusals import refused, warned
from robots import collision, joint, link, urdf
from scenes import primitive

from riem_planner import Robot, check, plan
from riem_planner.errors import Status

BALL = '<sphere radius="0.05"/>'
SLIDE = {"kind": "prismatic", "lower": -1, "upper": 1, "velocity": 1}
TWINS = Robot.from_urdf(
    urdf(
        link("base"),
        link("carriage", 1),
        link("near", 1, extra=collision(BALL)),
        link("far", 1, extra=collision(BALL)),
        joint("x", "base", "carriage", axis=(1, 0, 0), **SLIDE),
        joint("y", "carriage", "near", axis=(0, 1, 0), **SLIDE),
        joint("mast", "near", "far", "fixed", (0, 0, 1)),
    )
)
POST = primitive("post", "sphere", [0.05], (0, 0.01, 0))
ENDS = [-0.6, 0], [0.6, 0]


def padded(**paddings):
    entries = [{"link_name": name, "padding": size} for name, size in paddings.items()]
    return {"world": {"collision_objects": [POST]}, "link_padding": entries}


def least_gap(made):
    q = made.sample(np.linspace(0, made.duration, 2001)).positions
    return np.linalg.norm(q - [0, 0.01], axis=1).min() - 0.1


def test_each_link_keeps_its_own_padding_and_no_other_s():
    made = plan(TWINS, *ENDS, scene=padded(near=0.03, far=0.2))
    assert 0.03 <= least_gap(made) < 0.06
    assert not warned(made.warnings, "lowered")
    assert check(TWINS, made, scene=padded(near=0.03, far=0.2)).safe
    assert not check(TWINS, made, scene=padded(near=0.1, far=0.2)).safe


def test_a_step_s_clearance_replaces_the_paddings():
    steps = [{"goal": ENDS[1], "clearance": 0.2}]
    assert least_gap(plan(TWINS, ENDS[0], steps=steps, scene=padded(near=0.03, far=0.2))) >= 0.2


def test_a_carried_object_has_the_padding_of_its_holder():
    part = {"link_name": "near", "object": primitive("part", "sphere", [0.05], (0.2, 0, 0))}
    found = TWINS.collisions([-0.35, 0], scene=padded(near=0.06), attached=[part])
    assert found == [("part", "post")]
    assert TWINS.collisions([-0.35, 0], scene=padded(near=0.04, base=0.2), attached=[part]) == []


def gripper(lower=0.0, second_axis=-1):
    parts = [link("base"), link("hand", 1), joint("wrist", "base", "hand", axis=(0, 0, 1))]
    for name, side, axis in (("a", 1, 1), ("b", -1, second_axis)):
        jaw = collision('<box size="0.05 0.02 0.02"/>', (0.1, 0.01 * side, 0))
        low, high = sorted(np.multiply([lower, 0.04], side * axis))
        slide = joint(
            name, "hand", f"jaw_{name}", "prismatic", axis=(0, axis, 0), lower=low, upper=high
        )
        parts += [link(f"jaw_{name}", 0.05, extra=jaw), slide]
    return Robot.from_urdf(urdf(*parts))


@pytest.mark.parametrize("second_axis", [-1, 1])
def test_jaws_that_can_only_meet_may_stay_closed(second_axis):
    made = plan(gripper(second_axis=second_axis), [0, 0, 0], [1, 0, 0])
    assert warned(made.warnings, "jaws that close on each other: jaw_a and jaw_b")


@pytest.mark.parametrize("lower", [-0.005, -0.04])
def test_jaws_that_can_be_driven_into_each_other_stay_checked(lower):
    with refused("jaw_a", "'locked'", status=Status.START_IN_COLLISION):
        plan(gripper(lower), [0, 0, 0], [1, 0, 0])

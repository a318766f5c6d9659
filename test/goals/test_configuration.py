"""`configuration: keep`, and the warning when the planner changes branch without it."""

import numpy as np
import pytest
from refusals import refused, warned
from robots import cartesian, joint, link, two_link, urdf

from riem_planner import Robot, plan
from riem_planner.constraints.folds import folds_of, sides
from riem_planner.errors import Status

ROBOTS = "package://example-robot-data/robots"
ARM = Robot.from_urdf(two_link(shoulder={"velocity": 0.5}))
"""Its shoulder is so slow that flipping the elbow often pays."""


def spherical_wrist():
    """As most industrial arms are: with offsets at the shoulder and the elbow."""
    x, y, z = np.eye(3)
    places = [0 * x, 0.15 * x + 0.4 * z, 0.6 * z, 0.1 * x + 0.12 * z, 0.5 * x, 0.1 * x]
    parts = [link("l0")]
    for i, (place, axis) in enumerate(zip(places, [z, y, y, x, y, x], strict=True)):
        parts += [
            link(f"l{i + 1}", 1.0),
            joint(f"j{i}", f"l{i}", f"l{i + 1}", xyz=place, axis=axis),
        ]
    return urdf(*parts)


@pytest.mark.parametrize(
    ("source", "tool"),
    [(f"{ROBOTS}/ur_description/urdf/ur5_robot.urdf", "tool0"), (spherical_wrist(), "l6")],
    ids=["ur5", "spherical wrist"],
)
def test_the_folds_are_where_the_jacobian_is_singular(source, tool):
    robot = Robot.from_urdf(source)
    assert [fold.name.split()[0] for fold in folds_of(robot)] == ["shoulder", "elbow", "wrist"]
    postures = np.random.default_rng(0).uniform(-3, 3, (400, 6))
    signs = sides(robot, postures)
    determinants = [np.linalg.det(robot.frame_jacobian(q, tool)) for q in postures]
    agreement = signs.prod(axis=1) * np.sign(determinants)
    assert abs(agreement.sum()) == np.count_nonzero(agreement) > 380
    assert len(np.unique(signs[signs.all(axis=1)], axis=0)) == 8


def test_a_flip_is_warned_of_and_keep_forbids_it():
    goal = {"frame": "tool", "position": ARM.frame_pose([0, -0.8], "tool").translation}
    free = plan(ARM, [0, 0.8], goal, cost="time")
    assert free.sample(free.duration).positions[1] == pytest.approx(-0.8)
    assert warned(free.warnings, "elbow", "flips", "configuration: keep")
    kept = plan(ARM, [0, 0.8], goal, cost="time", configuration="keep")
    assert kept.sample(np.linspace(0, kept.duration, 999)).positions[:, 1].min() > 0
    assert kept.duration > free.duration and not warned(kept.warnings, "flips")
    assert not warned(plan(ARM, [0, 0.8], [0, -0.8]).warnings, "flips")  # the user's own choice


def test_every_flip_of_a_job_is_named():
    steps = [
        {"goal": {"frame": "tool", "position": ARM.frame_pose([0, bend], "tool").translation}}
        for bend in (-0.8, 0.8)
    ]
    job = plan(ARM, [0, 0.8], steps=steps, cost="time")
    assert warned(job.warnings, "way to the goal of step 1", "again before the goal of step 2")


def test_the_branch_is_held_between_the_ends_too():
    request = {"start": [0, 0.3], "goal": [0, 0.3], "start_velocity": [0, -3], "duration": 1}

    def least_bend(**more):
        return plan(ARM, **request, **more).sample(np.linspace(0, 1, 999)).positions[:, 1].min()

    assert least_bend() < -0.1
    assert 0 <= least_bend(configuration="keep") < 0.01


def test_what_cannot_be_kept_is_refused_or_warned_of():
    with refused("the goal", "configuration: keep", "elbow", status=Status.GOAL_OUT_OF_RANGE):
        plan(ARM, [0, 0.8], [0, -0.8], configuration="keep")
    with refused("Did you mean 'keep'"):
        plan(ARM, [0, 0.8], [0, 0.5], configuration="kept")
    assert warned(plan(ARM, [0, 0], [0, 1], configuration="keep").warnings, "neither branch")
    slides = Robot.from_urdf(cartesian())
    assert warned(plan(slides, [0] * 3, [1] * 3, configuration="keep").warnings, "no effect")

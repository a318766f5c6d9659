"""`override_limits`, vendors' ways of writing limits, and virtual joints."""

import numpy as np
import pytest
from refusals import refused, warned
from robots import joint, link, two_link, urdf

from riem_planner import Robot, plan
from riem_planner.errors import Status

ACCELERATION = {"has_acceleration_limits": True, "max_acceleration": 3.0}
SOFT = '<safety_controller soft_lower_limit="-1" soft_upper_limit="1"/>'


def speed(most):
    return {"has_velocity_limits": True, "max_velocity": most}


def test_values_replace_the_urdf_s_and_a_false_flag_removes_one():
    overrides = {
        "shoulder": {**speed(9), "has_effort_limits": False, "has_position_limits": False},
        "elbow": {**speed(1), "max_position": "270 deg"},
    }
    robot = Robot.from_urdf(two_link(elbow={"extra": SOFT}), override_limits=overrides)
    assert robot.limits.velocity.tolist() == [9, 1]
    assert robot.limits.effort.tolist() == [np.inf, 20]
    assert robot.limits.lower.tolist() == [-np.inf, -1]
    assert robot.limits.upper.tolist() == [np.inf, 1.5 * np.pi]
    assert len(robot.warnings) == 2
    assert warned(robot.warnings, "'shoulder'", "velocity from 3 to 9", "effort from 60 to none")
    assert warned(robot.warnings, "'elbow': upper from 1 to 4.71239.")
    assert Robot.from_urdf(two_link(), override_limits=overrides, locked={"elbow": 4})


def test_the_limits_file_still_tightens_and_says_so():
    robot = Robot.from_urdf(
        two_link(),
        override_limits={"shoulder": speed(9), "elbow": speed(2)},
        limits={"shoulder": speed(7), "elbow": speed(4)},
    )
    assert robot.limits.velocity.tolist() == [7, 2]
    assert warned(robot.warnings, "'shoulder'", "7 applies in spite of override_limits")
    assert warned(robot.warnings, "'elbow'", "override_limits' 2 still applies")


def test_a_spring_balanced_joint_is_planned_once_its_torque_limit_is_removed():
    text = urdf(
        link("base"), link("boom", 8, (0.6, 0, 0)), joint("lift", "base", "boom", effort=30)
    )
    with refused("override_limits", status=Status.CANNOT_HOLD):
        plan(Robot.from_urdf(text, limits={"lift": {"has_effort_limits": False}}), [0], [0.9])
    robot = Robot.from_urdf(text, override_limits={"lift": {"has_effort_limits": False}})
    assert plan(robot, [0], [0.9]).sample(0).effort[0] > 47
    with refused("nothing bounds the acceleration"):
        plan(robot, [0], [0.9], cost="time")


@pytest.mark.parametrize(
    ("entry", "word"),
    [
        ({"min_position": 4}, "no position is left"),
        ({"has_jerk_limits": True}, "max_jerk is missing"),
        (speed(-1), "above 0"),
    ],
)
def test_a_bad_override_is_refused(entry, word):
    with refused("override_limits: joint 'elbow'", word):
        Robot.from_urdf(two_link(), override_limits={"elbow": entry})


@pytest.mark.parametrize(
    ("keys", "jerk", "word"),
    [
        ({"has_jerk": False, "max_jerk": 5}, np.inf, "'has_jerk' is read as"),
        ({"has_jerk": True, "max_jerk": 5}, 5, "'has_jerk' is read as"),
        ({"has_snap_limits": False}, np.inf, "'has_snap_limits' is unknown"),
        ({"gear": 100}, np.inf, "'gear' is unknown"),
    ],
)
def test_a_vendor_s_key_gets_one_warning(keys, jerk, word):
    robot = Robot.from_urdf(two_link(), limits={"shoulder": keys, "elbow": keys})
    assert robot.limits.jerk.tolist() == [jerk, jerk]
    assert [word in warning for warning in robot.warnings] == [True]


@pytest.mark.parametrize(
    "keys",
    [
        {"max_torque": 5},
        {"Speed": 1},
        {"limit": {"a": 1}},
        {"has_jerk": True, "has_jerk_limits": False},
    ],
)
def test_an_unknown_key_that_may_hold_a_limit_is_refused(keys):
    with refused("unknown limit key", next(iter(keys))):
        Robot.from_urdf(two_link(), limits={"elbow": keys})


def prefixed(*prefixes):
    parts = [link("base")]
    for name in (f"{prefix}j{index}" for prefix in prefixes for index in (1, 2)):
        parts += [link(f"{name}_link", 1), joint(name, "base", f"{name}_link")]
    return urdf(*parts)


@pytest.mark.parametrize("variable", ["$(var prefix)", "$(arg prefix)", "${prefix}"])
@pytest.mark.parametrize("prefix", ["", "left_"])
def test_a_launch_variable_is_given_or_follows_from_the_joints(variable, prefix):
    limits = {f"{variable}j2": ACCELERATION}
    for arguments in (None, {"prefix": prefix}):
        robot = Robot.from_urdf(prefixed(prefix), limits=limits, xacro_args=arguments)
        assert (robot.limits.acceleration.tolist(), robot.warnings) == ([np.inf, 3], ())


def test_a_variable_that_fits_two_arms_is_not_guessed():
    limits = {"$(var prefix)j1": ACCELERATION, "$(var prefix)j2": ACCELERATION}
    with refused("$(var prefix)", "'a_' or 'b_'", "xacro_args"):
        Robot.from_urdf(prefixed("a_", "b_"), limits=limits)
    robot = Robot.from_urdf(prefixed("a_", "b_"), limits=limits, xacro_args={"prefix": "b_"})
    assert robot.limits.acceleration.tolist() == [np.inf, np.inf, 3, 3]
    with refused("'j1' appears twice"):
        Robot.from_urdf(prefixed(""), limits={**limits, "j1": {}})


def anchored(kind="fixed", child="base", **keywords):
    anchor = f'<virtual_joint name="v" type="{kind}" parent_frame="/world" child_link="{child}"/>'
    return Robot.from_urdf(two_link(), srdf=urdf(anchor), **keywords)


def test_a_virtual_joint_s_parent_frame_is_at_the_root():
    robot = anchored(frames={"bench": {"parent": "world", "position": [1, 2, 3]}})
    assert robot.frame_pose([1, 1], "bench").translation.tolist() == [1, 2, 3]
    assert robot.warnings == ()
    assert warned(anchored("floating").warnings, "stand at the origin of 'world'")
    own = anchored(frames={"world": {"parent": "base", "position": [0, 0, -1]}})
    assert own.frame_pose([0, 0], "world").translation.tolist() == [0, 0, -1]


def test_a_virtual_joint_on_another_link_gives_no_frame():
    robot = anchored(child="upper")
    assert warned(robot.warnings, "'upper'", "'world' is unknown")
    with refused("unknown frame 'world'"):
        robot.frame_id("world")

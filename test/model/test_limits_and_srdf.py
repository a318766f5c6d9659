"""Limits files, SRDF, and the choice of joints."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from refusals import refused, warned
from robots import joint, link, two_link, urdf

from riem_planner.model.robot import Robot

INF = np.inf
HAND = link("hand", 0.5, (0.1, 0, 0))
MIMIC = '<mimic joint="elbow" multiplier="-2" offset="0.2"/>'
WITH_MIMIC = two_link(HAND, joint("wrist", "fore", "hand", lower=-1, upper=2, extra=MIMIC))
SRDF = urdf(
    '<virtual_joint name="free" type="floating" parent_frame="map" child_link="base"/>',
    '<group name="chain"><chain base_link="base" tip_link="tool"/></group>',
    '<group name="backwards"><chain base_link="tool" tip_link="upper"/></group>',
    '<group name="nested"><group name="link"/><joint name="shoulder"/><joint name="free"/></group>',
    '<group name="link"><link name="fore"/></group>',
    '<group name="stale"><chain base_link="base" tip_link="old_tool"/></group>',
    '<group name="circle"><group name="circle"/></group>',
    '<passive_joint name="elbow"/><disable_collisions link1="fore" link2="camera"/>',
    '<disable_default_collisions link="tool"/><enable_collisions link1="base" link2="tool"/>',
)


@pytest.fixture
def load(tmp_path):
    def with_limits(text, description=None):
        (tmp_path / "limits.yaml").write_text(text, encoding="utf-8")
        return Robot.from_urdf(description or two_link(), limits=tmp_path / "limits.yaml")

    return with_limits


def test_a_moveit_file(load):
    robot = load("""
default_velocity_scaling_factor: 0.1
joint_limits:
  shoulder: {has_velocity_limits: true, max_velocity: !degrees 90,
             has_acceleration_limits: false, max_acceleration: 7,
             has_effort_rate_limits: yes, max_effort_rate: 1000}
  elbow: {min_position: -1, max_position: .inf, has_velocity_limits: false, max_velocity: 1,
          has_acceleration_limits: true, max_acceleration: 5, has_jerk_limits: true, max_jerk: 1e3,
          has_deceleration_limits: true, max_deceleration: -4,
          has_effort_limits: true, max_effort: 12}
""")
    expected = {
        "lower": [-3, -1],
        "upper": [3, 3],
        "velocity": [np.pi / 2, 5],
        "acceleration": [INF, 4],
        "jerk": [INF, 1000],
        "effort": [60, 12],
        "effort_rate": [1000, INF],
    }
    assert {name: values.tolist() for name, values in vars(robot.limits).items()} == expected
    assert len(robot.warnings) == 1
    assert warned(robot.warnings, "does not apply", "velocity_scaling: 0.1")


@pytest.mark.parametrize(
    ("entry", "word"),
    [
        ("elbow: {has_velocity_limits: true, max_velocity: 9}", "still applies"),
        ("elbow: {max_position: 9}", "still applies"),
        ("elbow: {max_velocity: 1}", "has_velocity_limits"),
        ("elbow: {has_velocity_limits: true, max_velocity: 0}", "not given"),
        ("elbow: {}, sholder: {}", "Did you mean 'shoulder'"),
    ],
)
def test_what_does_not_count_is_reported(load, entry, word):
    robot = load(f"joint_limits: {{{entry}}}")
    assert (robot.limits.velocity[1], robot.limits.upper[1]) == (5, 3)
    assert warned(robot.warnings, word)


@pytest.mark.parametrize(
    ("entry", "word"),
    [
        ("elbow: {has_velocity_limits: true, max_velocity: -1}", "above 0"),
        ("elbow: {has_velocity_limits: true, max_velocity: .nan}", "finite"),
        ("elbow: {has_velocity_limits: true, max_velocity: '1,5'}", "'1,5'"),
        ("elbow: {has_jerk_limits: true}", "max_jerk is missing"),
        ("elbow: {has_jerk_limits: maybe}", "true or false"),
        ("elbow: {has_effort_limits: true, max_effort: !degrees 3}", "max_effort"),
        ("elbow: {max_velocty: 1}", "Did you mean 'max_velocity'"),
        ("elbow: {min_position: 1, max_position: 0}", "no position is left"),
        ("elbow: 3", "mapping"),
        ("elbow: {}, elbow: {}", "twice"),
        ("joint1: {}", "shoulder, elbow"),
    ],
)
def test_broken_limits_are_refused(load, entry, word):
    with refused("limits.yaml", word):
        load(f"joint_limits: {{{entry}}}")


def test_indentation_cannot_lose_a_limit(load):
    with refused("elbow", "Indent"):
        load("joint_limits:\nelbow: {max_position: 1}")
    assert load("joint_limits:\n\xa0\xa0elbow:\xa0{max_position: 1}").limits.upper[1] == 1


def test_parameter_files_merge_keys_and_mappings(load):
    entry = {"has_jerk_limits": True, "max_jerk": 10}
    for robot in (
        load(
            "usual: &usual {has_jerk_limits: true, max_jerk: 99}\n"
            "/**:\n  ros__parameters:\n    joint_limits: {elbow: {<<: *usual, max_jerk: 010}}"
        ),
        Robot.from_urdf(two_link(), limits={"joint_limits": {"elbow": entry}}),
        Robot.from_urdf(two_link(), limits={"elbow": entry}),
    ):
        assert robot.limits.jerk.tolist() == [INF, 10]


def test_a_file_supplies_what_the_urdf_leaves_out(load):
    robot = load(
        "joint_limits: {shoulder: {min_position: -7, max_position: 7},"
        " elbow: {min_position: -1, max_position: 2, has_effort_limits: true, max_effort: 9}}",
        two_link(shoulder={"kind": "continuous"}, elbow={"lower": 0, "upper": 0, "effort": 0}),
    )
    assert (robot.limits.upper.tolist(), robot.limits.effort[1]) == ([7, 2], 9)
    assert not robot.continuous.any()
    assert robot.warnings == ()


def test_degrees_are_refused_for_a_slide(load):
    with refused("elbow", "prismatic"):
        load("elbow: {max_position: !degrees 90}", two_link(elbow={"kind": "prismatic"}))


@pytest.mark.parametrize(("soft", "expected"), [((-1, 9), (-1, 3)), ((0, 0), (-3, 3))])
def test_soft_limits_tighten_the_range(soft, expected):
    extra = '<safety_controller soft_lower_limit="{}" soft_upper_limit="{}"/>'.format(*soft)
    limits = Robot.from_urdf(two_link(elbow={"extra": extra})).limits
    assert (limits.lower[1], limits.upper[1]) == expected


def test_a_followers_range_and_speed_fold_into_its_leaders():
    limits = Robot.from_urdf(WITH_MIMIC).limits
    assert_allclose([limits.lower[1], limits.upper[1]], [-0.9, 0.6])
    assert (limits.velocity[1], limits.effort[1]) == (2.5, 20)
    with refused("wrist", "elbow", "outside"):
        Robot.from_urdf(WITH_MIMIC, limits={"elbow": {"min_position": 1}})


def test_chains_of_mimics_are_resolved():
    finger = joint(
        "finger", "hand", "tip", extra='<mimic joint="wrist" multiplier="3" offset="1"/>'
    )
    robot = Robot.from_urdf(WITH_MIMIC.replace("</robot>", f"{link('tip', 1)}{finger}</robot>"))
    assert_allclose(robot.coupling @ [0.5, 0.1] + robot.offset, [0.5, 0.1, 0.0, 1.0], atol=1e-15)


@pytest.mark.parametrize(
    ("group", "names"),
    [
        ("chain", ["shoulder", "elbow"]),
        ("nested", ["shoulder", "elbow"]),
        ("link", ["elbow"]),
        ("backwards", ["elbow"]),
    ],
)
def test_groups(group, names):
    assert Robot.from_urdf(WITH_MIMIC, srdf=SRDF, group=group).joint_names == names


def test_the_srdf_may_name_what_is_gone():
    robot = Robot.from_urdf(two_link(), srdf=SRDF)
    assert warned(robot.warnings, "camera")
    assert warned(robot.warnings, "elbow", "passive")
    assert not warned(robot.warnings, "free", "lacks")
    assert frozenset(("tool", "upper")) in robot.semantics.skipped_pairs
    assert frozenset(("tool", "base")) not in robot.semantics.skipped_pairs


@pytest.mark.parametrize(
    ("keywords", "word"),
    [
        ({"srdf": SRDF, "group": "stale"}, "old_tool"),
        ({"srdf": SRDF, "group": "circle"}, "contains itself"),
        ({"srdf": SRDF, "group": "chian"}, "Did you mean 'chain'"),
        ({"srdf": SRDF, "group": "link", "joints": ["elbow"]}, "not both"),
        ({"srdf": two_link()}, "not an SRDF"),
        ({"group": "chain"}, "srdf"),
        ({"joints": ["elbow", "elbow"]}, "twice"),
        ({"joints": ["elbw"]}, "Did you mean 'elbow'"),
        ({"joints": ["flange"]}, "fixed"),
        ({"joints": ["wrist"]}, "mimics"),
        ({"joints": "elbow"}, "list"),
        ({"joints": []}, "no joint"),
        ({"joints": ["elbow"], "locked": {"elbow": 0}}, "is planned"),
        ({"locked": {"wrist": 0}}, "mimics the planned joint"),
        ({"locked": {"elbow": 90}}, "outside its range"),
        ({"locked": {"elbow": np.nan}}, "finite"),
        ({"armature": {"elbow": -1}}, "0 or more"),
        ({"armature": [1, 1]}, "mapping"),
    ],
)
def test_bad_choices_are_refused(keywords, word):
    with refused(word):
        Robot.from_urdf(WITH_MIMIC, **keywords)


@pytest.mark.parametrize(
    ("keywords", "elbow"),
    [
        ({"joints": ["shoulder"]}, 0.0),
        ({"joints": ["shoulder"], "limits": {"elbow": {"min_position": 0.25}}}, 0.25),
        ({"locked": {"elbow": 0.5}}, 0.5),
        ({"locked": {"elbow": 30}, "units": "degrees"}, np.pi / 6),
        ({"joints": ["shoulder"], "locked": {"wrist": -0.8}}, 0.5),
    ],
)
def test_locking_equals_holding_still(keywords, elbow):
    whole, robot = Robot.from_urdf(WITH_MIMIC), Robot.from_urdf(WITH_MIMIC, **keywords)
    assert robot.model.nv == 1
    expected = whole.inverse_dynamics([0.3, elbow], [1, 0], [2, 0])[:1]
    assert_allclose(robot.inverse_dynamics([0.3], [1], [2]), expected)
    assert robot.frame_pose([0.3], "hand").isApprox(whole.frame_pose([0.3, elbow], "hand"))


def test_joints_set_the_order_of_everything():
    usual, robot = (Robot.from_urdf(two_link(), joints=j) for j in (None, ("elbow", "shoulder")))
    assert robot.limits.effort.tolist() == [20, 60]
    assert_allclose(robot.mass_matrix([1, 0.2]), usual.mass_matrix([0.2, 1])[::-1, ::-1])
    assert_allclose(robot.christoffel([1, 0.2]), np.flip(usual.christoffel([0.2, 1])), atol=1e-14)

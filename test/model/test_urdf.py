"""URDF files as users bring them."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from refusals import refused, warned
from robots import collision, joint, link, two_link, urdf

from riem_planner.model.robot import Robot

PLAIN = two_link()
HAND = link("hand", 0.5, (0.1, 0, 0))
VISUAL = '<visual><origin xyz="0 0 0.125"/><geometry><sphere radius="0.0625"/></geometry></visual>'


def assert_plain(robot):
    assert robot.joint_names == ["shoulder", "elbow"]
    assert_allclose(robot.gravity_torque([0, 0]), [9.81 * (0.9 + 1.2), 9.81 * 0.3])
    assert_allclose(robot.mass_matrix([0, 0]), [[1.34, 0.26], [0.26, 0.08]])


def changed(old, new):
    assert old in PLAIN
    return PLAIN.replace(old, new)


def wrist(**keywords):
    return joint("wrist", "fore", "hand", xyz=(0.4, 0, 0), **keywords)


@pytest.fixture
def load(tmp_path):
    def from_file(text, encoding="utf-8", **keywords):
        (tmp_path / "arm.urdf").write_bytes(text.encode(encoding))
        return Robot.from_urdf(tmp_path / "arm.urdf", **keywords)

    return from_file


HARMLESS = {
    "plain": PLAIN,
    "mark and CRLF": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "blank line first": "\n  " + PLAIN,
    "comment first": "<!-- licence -->\n" + PLAIN,
    "log line first": "xacro: in-order processing is the default\n" + PLAIN,
    "no declaration": PLAIN.partition("\n")[2],
    "declared encoding": changed("?>", ' encoding="UTF-8"?><!-- Größe ±1 -->'),
    "dashes in a comment": two_link("<!-- ---- tool ---- ${unused} -->"),
    "document type": changed("<robot", "<!DOCTYPE robot><robot"),
    "default namespace": changed("<robot", '<robot xmlns="http://www.ros.org"'),
    "left-over xacro namespace": changed("<robot", '<robot xmlns:xacro="http://ros.org/xacro"'),
    "extensions": two_link(
        '<ros2_control name="a"><joint name="elbow"><param name="min">-1,0</param></joint>'
        '</ros2_control><gazebo><plugin file="$(find b)/c"/><sensor:camera/></gazebo>',
        fore='<drake:proximity_properties/><contact><stiffness value="1"/></contact>',
    ),
    "spaced and exponent numbers": changed('value="1.5"', 'value=" +15E-1 "'),
    "zero axis on a fixed joint": changed('type="fixed">', 'type="fixed"><axis xyz="0 0 0"/>'),
    "missing mesh": two_link(fore=collision('<mesh filename="package://absent/a.stl"/>')),
}


@pytest.mark.parametrize("kind", HARMLESS)
def test_harmless_forms_load_silently(kind, load, capfd):
    for robot in (load(HARMLESS[kind]), Robot.from_description(HARMLESS[kind])):
        assert_plain(robot)
        assert robot.warnings == ()
        assert_allclose(robot.frame_pose([0, 0], "tool").translation, [1, 0, 0])
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "latin-1", "cp1252"])
def test_other_encodings_keep_names(encoding, load):
    text = changed("?>", f' encoding="{encoding}"?>').replace("elbow", "Gelenk_ä")
    assert load(text, encoding).joint_names == ["shoulder", "Gelenk_ä"]


DOUBTFUL = {
    "axis": two_link(elbow={"axis": (0, -2.5, 0)}),
    "world": two_link(joint("mount", "world", "base", "fixed")),
    "Did you mean 'damping'": two_link(elbow={"extra": '<dynamics dampng="1"/>'}),
    "Did you mean 'inertial'": changed('"tool">', '"tool"><intertial/>'),
    "no real body": changed('izz="0.02"', 'izz="0.5"'),
    "no effort limit": two_link(elbow={"effort": 0}),
    "no velocity limit": two_link(elbow={"velocity": 0}),
    "no effort limit is given for 'elbow'": two_link(elbow={"effort": -1}),
    "no velocity limit is given for 'elbow'": two_link(elbow={"velocity": -1}),
    "cannot move": changed('lower="-3.0" upper="3.0" effort="20.0"', 'effort="20.0"'),
}


@pytest.mark.parametrize("word", DOUBTFUL)
def test_doubtful_forms_load_with_a_warning(word, load):
    robot = load(DOUBTFUL[word])
    assert_plain(robot)
    assert len(robot.warnings) == 1
    assert word in robot.warnings[0]


BROKEN = [
    (changed('value="1.5"', 'value="-1.5"'), "fore", "negative"),
    (changed('<mass value="1.5"/>', ""), "fore", "<mass>"),
    (changed(' izz="0.02"', ""), "fore", "izz"),
    (changed('iyy="0.02"', 'iyy="-0.1"'), "fore", "-0.1"),
    (changed('ixx="0.001" ixy="0"', 'ixx="0.001" ixy="0.5"'), "fore", "negative"),
    (two_link(elbow={"axis": (0, 0, 0)}), "elbow", "axis"),
    (changed(' effort="20.0"', ""), "elbow", "effort"),
    (re.sub("<limit[^>]*>", "", PLAIN), "shoulder", "<limit>"),
    (two_link(elbow={"lower": 1, "upper": -1}), "elbow", "lower limit"),
    (two_link(elbow={"velocity": -2}), "elbow", "negative"),
    (two_link(elbow={"extra": '<dynamics damping="-1"/>'}), "elbow", "negative"),
    (two_link(elbow={"extra": '<origin xyz="1 0 0"/>'}), "elbow", "2 <origin>"),
    (changed('xyz="0.6 0.0 0.0"', 'xzy="0.6 0 0"'), "elbow", "Did you mean 'xyz'"),
    (changed('xyz="0.6 0.0 0.0"', 'xyz="0.6 0"'), "elbow", "'0.6 0'"),
    (two_link(elbow={"kind": "floating"}), "elbow", "fixed-base"),
    (two_link(elbow={"kind": "planar"}), "elbow", "fixed-base"),
    (two_link(elbow={"kind": "revolut"}), "elbow", "Did you mean 'revolute'"),
    (two_link(link("fore")), "fore", "two links"),
    (two_link(link("stray")), "stray", "no parent"),
    (changed('<parent link="upper"/>', '<parent link="uper"/>'), "elbow", "Did you mean 'upper'"),
    (two_link(joint("tie", "base", "fore", "fixed")), "fore", "tree"),
    (two_link(link("a"), link("b"), joint("c", "a", "b"), joint("d", "b", "a")), "c, d", "loop"),
    (two_link(HAND, wrist(extra='<mimic joint="elbo"/>')), "wrist", "Did you mean 'elbow'"),
    (two_link(HAND, wrist(extra='<mimic joint="wrist"/>')), "wrist", "circle"),
    (urdf(link("base")), "no joint to plan"),
    (urdf(), "no <link>"),
    ("<sdf/>", "<sdf>"),
    (PLAIN[:400], "XML", "line"),
    ("", "XML"),
]


@pytest.mark.parametrize("case", BROKEN, ids=lambda case: " ".join(case[1:]))
def test_broken_files_are_refused_by_name(case, load):
    with refused("arm.urdf", *case[1:]):
        load(case[0])


@pytest.mark.parametrize("bad", ["1,5", "nan", "1.5kg", "1_5", ""])
def test_every_number_in_the_file_is_checked(bad):
    extra = (
        '<dynamics damping="0.1" friction="0.2"/><mimic joint="elbow" multiplier="1" offset="0"/>'
        '<safety_controller soft_lower_limit="-1" soft_upper_limit="1" k_velocity="2"/>'
    )
    text = two_link(HAND, wrist(extra=extra), fore=VISUAL + collision('<box size="1 1 1"/>'))
    values = [found.span(1) for found in re.finditer(r'(?<!version)="([-\d. ]+)"', text)]
    assert len(values) > 60
    Robot.from_urdf(text)
    for start, end in values:
        with refused(bad):
            Robot.from_urdf(text[:start] + bad + text[end:])


def test_a_massless_leaf_loads_once_it_is_locked(load):
    assert_plain(load(two_link(link("hand"), wrist()), locked={"wrist": 0.3}))


def test_a_massless_link_inside_the_chain_is_reported(load):
    robot = load(re.sub("<inertial>.*?</inertial>", "", PLAIN, count=1))
    assert warned(robot.warnings, "upper", "no mass")


def test_rounding_below_zero_in_a_thin_rod_is_accepted(load):
    assert_plain(load(changed('ixx="0.001"', 'ixx="-1e-9"')))


def test_a_mounting_pose_under_an_undeclared_world_is_honoured(load):
    robot = load(two_link(joint("mount", "world", "base", "fixed", (0, 0, 2), (np.pi, 0, 0))))
    assert_allclose(robot.gravity_torque([0, 0]), [-9.81 * 2.1, -9.81 * 0.3])
    assert_allclose(robot.frame_pose([0, 0], "tool").translation, [1, 0, 2])


def test_a_continuous_joint_is_one_unwrapped_angle(load):
    robot = load(re.sub('<limit effort="20.0"[^>]*>', "", two_link(elbow={"kind": "continuous"})))
    assert_plain(robot)
    assert robot.model.nq == 2
    assert robot.continuous.tolist() == [False, True]
    assert (robot.limits.lower[1], robot.limits.upper[1]) == (-np.inf, np.inf)
    assert warned(robot.warnings, "velocity", "elbow")
    assert_allclose(robot.gravity_torque([0.2, 13.0]), robot.gravity_torque([0.2, 13 - 4 * np.pi]))


def test_a_turn_that_leaves_a_follower_elsewhere_is_not_continuous(load):
    follower = wrist(kind="continuous", extra='<mimic joint="elbow" multiplier="0.5"/>')
    assert not load(two_link(HAND, follower, elbow={"kind": "continuous"})).continuous[1]


@pytest.mark.parametrize(
    "declarations",
    [
        '<!ENTITY a0 "x">' + "".join(f'<!ENTITY a{i + 1} "{f"&a{i};" * 10}">' for i in range(9)),
        '<!ENTITY a9 SYSTEM "other.txt">',
        '<!ATTLIST link extra CDATA "x">',
    ],
    ids=["bomb", "external", "defaults"],
)
def test_entities_are_refused(declarations, load):
    text = changed("<robot", f"<!DOCTYPE robot [{declarations}]><robot").replace("two_link", "&a9;")
    with refused("entities"):
        load(text)
    with refused("entities"):
        Robot.from_description(text)


def test_sizes_past_the_limits_are_refused(load):
    with refused("8 MB"):
        load(two_link(" " * 2**23))
    with refused("1000"):
        load(two_link(*(link(f"extra{i}") for i in range(1000))))
    arms = [link(f"l{i}", 1) + joint(f"j{i}", "base", f"l{i}") for i in range(31)]
    with refused("33 joints", "32"):
        load(two_link(*arms))
    assert_plain(load(two_link(*arms), joints=["shoulder", "elbow"]))


def test_a_description_is_never_taken_for_a_path(tmp_path):
    (tmp_path / "arm.urdf").write_text(PLAIN)
    with refused("not a URDF's text"):
        Robot.from_description(str(tmp_path / "arm.urdf"))


def test_missing_files_and_unknown_keywords(tmp_path):
    with refused("absent.urdf"):
        Robot.from_urdf(tmp_path / "absent.urdf")
    with refused("folder"):
        Robot.from_urdf(tmp_path)
    with refused("Did you mean 'armature'"):
        Robot.from_urdf(PLAIN, armatur={})


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("ur_description/urdf/ur5_robot.urdf", 6),
        ("ur_description/urdf/ur10_robot.urdf", 6),
        ("panda_description/urdf/panda.urdf", 8),
        ("xarm_description/urdf/xarm7.urdf", 7),
        ("kinova_description/robots/kinova.urdf", 6),
        ("z1_description/urdf/z1.urdf", 7),
        ("double_pendulum_description/urdf/double_pendulum_simple.urdf", 2),
    ],
)
def test_real_arms_load(name, count):
    robot = Robot.from_urdf(f"package://example-robot-data/robots/{name}")
    assert np.linalg.eigvalsh(robot.mass_matrix(np.zeros(count))).min() > 0

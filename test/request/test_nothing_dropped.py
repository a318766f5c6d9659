"""What bears on safety in a file is honoured, refused or named in a warning."""

import json

import pytest
from refusals import refused, warned
from robots import collision, joint, link, two_link
from scenes import primitive

from riem_planner import Robot
from riem_planner.cli.main import commands as program
from riem_planner.request.keywords import make_task

SPHERE = '<sphere radius="0.01"/>'
SHAPE = collision(SPHERE)
BALL = primitive("ball", "sphere", [0.1], (0, 2, 0))


def commands(kind, low, high, extra=""):
    bounds = f'<param name="min">{low}</param><param name="max">{high}</param>'
    interface = f'<command_interface name="{kind}">{bounds}{extra}</command_interface>'
    return f'<ros2_control><joint name="elbow">{interface}</joint></ros2_control>'


def test_every_shape_of_every_collision_counts():
    robot = Robot.from_urdf(two_link(fore=SHAPE + collision(SPHERE + '<box size="1 1 1"/>')))
    assert [s.kind for s in robot.description.links["fore"].shapes] == ["sphere", "sphere", "box"]
    assert not robot.warnings


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (two_link(fore="<collision/>"), ["'fore'", "no shape"]),
        (two_link(fore=f"<collision>{SPHERE}</collision>"), ["<sphere>", "belongs in <geometry>"]),
        (two_link(fore=f"<visual>{SHAPE}</visual>"), ["<visual> has <collision>"]),
        (two_link(fore=SHAPE + '<origin xyz="0 0 1"/>'), ["<link> has <origin>"]),
        (two_link(fore=collision('<mesh filename="a" scal="2 2 2"/>')), ["Did you mean 'scale'"]),
        (two_link(fore=collision('<box size="1 1 1" scale="2 2 2"/>')), ["<box> has 'scale'"]),
        (two_link(fore=collision('<box size="1 1 1"><origin xyz="1 0 0"/></box>')), ["<origin>"]),
        (two_link(fore='<limit velocity="1"/>'), ["<link> has <limit>"]),
        (two_link(fore=link("guard", extra=SHAPE)), ["<link> has <link>"]),
        (two_link(SHAPE), ["<robot> has <collision>"]),
        (two_link('<Link name="guard"/>'), ["Did you mean 'link'"]),
        (two_link('<include filename="guard.urdf"/>'), ["<xacro:include>"]),
        (
            two_link().replace('effort="20.0"', 'effort="20.0" soft_upper_limit="1"'),
            ["'elbow'", "belongs in <safety_controller>"],
        ),
        (two_link().replace("revolute", "continuous"), ["'elbow'", "[-3, 3] does not apply"]),
        (two_link(commands("position", "{-2*pi}", 3)), ["'{-2*pi}'", "not a number"]),
    ],
)
def test_a_urdf_s_unread_parts_are_named(text, words):
    assert warned(Robot.from_urdf(text).warnings, *words)


def test_arguments_for_a_text_that_is_not_xacro_are_named():
    assert warned(Robot.from_urdf(two_link(), xacro_args={"guard": True}).warnings, "no effect")


def test_what_vendors_write_to_no_effect_is_not_named():
    text = two_link(
        "<gazebo><collision/><joint/></gazebo><transmission><joint/></transmission>",
        commands("velocity", -5.001, 5.001),
        commands("effort", -1, 1, '<limits enable="false"/>'),
        fore='<origin xyz="0 0 0"/>',
        shoulder={"lower": -6.28, "upper": 6.28},
    )
    robot = Robot.from_urdf(text.replace("revolute", "continuous", 1))
    assert not robot.warnings
    assert (robot.limits.velocity[1], robot.limits.effort[1]) == (5, 20)


def test_ros2_control_s_bounds_narrow_the_limits():
    bounds = ("position", -1, 9), ("velocity", -0.5, 2), ("acceleration", -4, 3), ("effort", 0, 7)
    robot = Robot.from_urdf(two_link(*(commands(*bound) for bound in bounds)))
    fields = "lower", "upper", "velocity", "acceleration", "effort"
    assert [getattr(robot.limits, field)[1] for field in fields] == [-1, 3, 0.5, 3, 7]
    assert warned(robot.warnings, "'elbow'", "range to [-1, 3]")
    assert warned(robot.warnings, "velocity limit from 5 to 0.5")
    with refused("'elbow'", "<ros2_control>", "leaves nothing"):
        Robot.from_urdf(two_link(commands("position", 4, 5)))


def test_soft_limits_outlive_a_range_that_the_limits_file_supplies():
    safety = '<safety_controller soft_lower_limit="-1" soft_upper_limit="3"/>'
    text = two_link(elbow={"lower": 0, "upper": 0, "extra": safety})
    limits = Robot.from_urdf(text, limits={"elbow": {"min_position": -2, "max_position": 2}}).limits
    assert (limits.lower[1], limits.upper[1]) == (-1, 2)


def pair(tag):
    return f'<{tag}_collisions link1="base" link2="fore"/>'


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (pair("enable") + pair("disable"), ["base and fore", "not checked"]),
        ('<enable_colisions link1="base" link2="fore"/>', ["Did you mean 'enable_collisions'"]),
        (
            '<link_sphere_approximation link="tool"><sphere/></link_sphere_approximation>',
            ["'tool'", "not used"],
        ),
        (
            '<virtual_joint name="base" type="planar"/>'
            '<group name="all"><joint name="base"/></group>',
            ["virtual joint 'base'", "not planned"],
        ),
    ],
)
def test_an_srdf_s_unused_parts_are_named(body, words):
    group = '<group name="all"><joint name="elbow"/></group>'
    robot = Robot.from_urdf(two_link(), srdf=f"<robot>{group}{body}</robot>", group="all")
    assert warned(robot.warnings, *words)


SLOW = {"elbow": {"has_velocity_limits": True, "max_velocity": 1}}


@pytest.mark.parametrize(
    ("limits", "word"),
    [
        ({"joint_limits": SLOW, "cartesian_limits": {"max_trans_vel": 1}}, "tool_speed"),
        ({"joint_limits": SLOW, "max_acceleration": 1}, "'max_acceleration'"),
        ({"joint_limits": SLOW, "default_velocity_scaling_facter": 0.1}, "facter"),
        ({"a": {"joint_limits": SLOW}, "b": {"joint_limits": SLOW}}, "only one 'joint_limits'"),
        ({"a": {"joint_limits": SLOW}, "shoulder": {"max_position": 1}}, "'shoulder'"),
        ({"node": {"ros__parameters": {"joint_limits": SLOW, "rate": 1}}}, None),
        (SLOW, None),
    ],
)
def test_limits_outside_joint_limits_are_named(limits, word):
    robot = Robot.from_urdf(two_link(), limits=limits)
    assert robot.limits.velocity[1] == 1
    assert [word in text for text in robot.warnings] == ([True] if word else [])


def task(**request):
    text = two_link(link("post", extra=SHAPE), joint("bolt", "base", "post", "fixed"), fore=SHAPE)
    srdf = '<robot><disable_collisions link1="post" link2="fore"/></robot>'
    return make_task(Robot.from_urdf(text, srdf=srdf), [0, 0], [1, 1], **request)


def matrix(may_touch):
    rows = [[False, may_touch], [may_touch, False]]
    return {"allowed_collision_matrix": {"entry_names": ["post", "fore"], "entry_values": rows}}


PADDED = {"link_padding": [{"link_name": "fore", "padding": 0.05}]}
RAISED = {"header": {"frame_id": "floor"}, "child_frame_id": "base"}
RAISED = {"fixed_frame_transforms": [RAISED | {"transform": {"translation": [0, 0, 1]}}]}
ADRIFT = {
    "fixed_frame_transforms": [RAISED["fixed_frame_transforms"][0] | {"child_frame_id": "map"}]
}
MOVED = {"link_name": "tool", "mass": 1, "object": {"id": "ball", "pose": {"position": [0, 0, 1]}}}


@pytest.mark.parametrize(
    ("request_keys", "word"),
    [
        ({"scene": {"robot_model_name": "other"}}, "'other'"),
        ({"scene": {"robot_model_name": "two_link"}}, None),
        ({"scene": PADDED, "clearance": 0.01}, "link_padding of 50 mm"),
        ({"scene": PADDED, "clearance": 0.06}, None),
        ({"scene": RAISED}, None),
        ({"scene": ADRIFT}, "'floor' and 'map' is not tied to the robot"),
        ({"scene": {"link_padding": [{"link_name": "for", "padding": 0.1}]}}, "mean 'fore'"),
        ({"scene": matrix(False)}, "fore and post"),
        ({"scene": matrix(True)}, None),
        ({"scene": [BALL], "ignore": ["collisions"]}, "not checked against the scene"),
        ({"ignore": ["collisions"]}, None),
        ({"scene": [BALL], "attached": [MOVED]}, "a pose but no shapes"),
    ],
)
def test_a_scene_s_unused_parts_are_named(request_keys, word):
    assert [word in text for text in task(**request_keys).warnings] == ([True] if word else [])


@pytest.mark.parametrize(
    ("scene", "word"),
    [
        (
            ADRIFT | {"world": {"collision_objects": [BALL | {"header": {"frame_id": "floor"}}]}},
            "unknown frame 'floor'",
        ),
        ([BALL | {"plane_poses": [{}]}], "planes"),
        ({"robot_state": {"multi_dof_joint_state": {"transform": []}}}, "Did you mean"),
    ],
)
def test_a_scene_that_would_be_misplaced_is_refused(scene, word):
    with refused(word):
        task(scene=scene)


@pytest.fixture
def command(tmp_path, monkeypatch, capfd):
    """Runs the command line beside a robot, a request and two scenes."""
    monkeypatch.chdir(tmp_path)
    spares = [(link(name, 1.0), joint(name, "base", name)) for name in ("a", "b")]
    (tmp_path / "arm.urdf").write_text(two_link(*spares[0], *spares[1]))
    request = (
        "{urdf: arm.urdf, joints: [elbow], start: [0], goal: [1], scene: 1.yaml, locked: {a: 1}}"
    )
    (tmp_path / "request.yaml").write_text(request)
    for name in ("1.yaml", "2.yaml"):
        (tmp_path / name).write_text("[]")

    def run(line):
        with pytest.raises(SystemExit) as end:
            program.main(line.split())
        return end.value.code, *capfd.readouterr()

    return run


def test_a_repeated_flag_drops_nothing(command):
    report = json.loads(command("inspect arm.urdf --json --locked a=1 --locked b=2")[1])
    assert report["locked"] == [{"name": "a", "position": 1}, {"name": "b", "position": 2}]
    for flags in (
        "--scene 1.yaml --scene 2.yaml",
        "--limits a --limits b",
        "--scene 1.yaml --set scene=[]",
    ):
        status, _, errors = command(f"plan request.yaml {flags}")
        assert status == 2
        assert "twice" in errors or "Keep one" in errors


def test_what_a_flag_puts_aside_is_named(command):
    warnings = json.loads(command("plan request.yaml --scene 2.yaml --locked b=1")[1])["warnings"]
    assert warned(warnings, "replaces the request's 'scene'")
    assert warned(warnings, "'locked'", "leaves out a")
    assert not warned(json.loads(command("plan request.yaml --locked a=2")[1])["warnings"], "flag")

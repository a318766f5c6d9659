"""riem-planner identify, on torques from a known robot."""

import json

import numpy as np
import pinocchio as pin
import pytest
from numpy.testing import assert_allclose
from recordings import Recorder, command, performed, quintics
from robots import collision, random_tree, two_link

from riem_planner import Robot

FRICTION = {"extra": '<dynamics damping="0.4" friction="0.8"/>'}
TRUE = two_link(shoulder=FRICTION).replace('"1.5"', '"1.9"').replace('"0.2 0.0', '"0.23 0.0')
ROTORS = {"shoulder": 0.1, "elbow": 0.05}


def excited(robot, seed=0, **keywords):
    poses = np.random.default_rng(seed).uniform(-1, 1, (13, len(robot.joint_names)))
    return performed(robot, quintics(poses, 1.0, 0.01), **keywords)


@pytest.fixture
def identify(tmp_path, capsys):
    """The result, and the fitted robot."""

    def run(urdf, recorder, *flags):
        (tmp_path / "arm.urdf").write_text(urdf)
        bag, output = recorder.write(tmp_path / "bag"), tmp_path / "out/fitted.urdf"
        output.parent.mkdir()
        flags = ("--urdf", tmp_path / "arm.urdf", "-o", output, "--json", *flags)
        status, out, err = command(capsys, "identify", bag, *flags)
        assert status == 0, err
        assert (tmp_path / "arm.urdf").read_text() == urdf
        return json.loads(out), Robot.from_urdf(output)

    return run


def assert_same_torques(fitted, true, share):
    q, v, a = np.random.default_rng(9).uniform(-1, 1, (3, 200, len(true.joint_names)))
    torques = true.inverse_dynamics(q, 2 * v, 5 * a)
    error = fitted.inverse_dynamics(q, 2 * v, 5 * a) - torques
    assert np.linalg.norm(error) < share * np.linalg.norm(torques)


def test_inertia_friction_and_rotors_and_what_a_plane_hides(identify, tmp_path):
    true = Robot.from_urdf(TRUE, armature=ROTORS)
    mesh = collision('<mesh filename="meshes/fore.stl"/>')
    result, fitted = identify(two_link(fore=mesh), excited(true, noise=2e-5))
    assert_same_torques(fitted, true, 0.005)
    assert_allclose(fitted.friction, [0.8, 0], atol=0.04)
    assert_allclose(fitted.damping, [0.4, 0], atol=0.04)
    assert fitted.armature[1] == pytest.approx(0.05, rel=0.05)
    assert result["rms_error_after"][0] < result["rms_error_before"][0] / 10

    known = {(p["of"], p["name"]) for p in result["parameters"] if p["identified"]}
    assert {("shoulder", "friction"), ("elbow", "armature")} <= known
    assert not known & {("upper", "mass"), ("fore", "com y"), ("fore", "ixx")}
    assert fitted.description.links["fore"].centre[1] == pytest.approx(0, abs=1e-6)
    assert fitted.description.links["upper"].mass == pytest.approx(3, rel=0.1)
    assert fitted.description.links["fore"].shapes[0].uri == "../meshes/fore.stl"
    assert pin.buildModelFromUrdf(str(tmp_path / "out/fitted.urdf")).nv == 2


def test_a_tree_with_mimic_joints_and_welded_links(identify):
    urdf = random_tree(3, 3, mimic=True)
    true = Robot.from_urdf(urdf, payload={"frame": "tool", "mass": 0.3, "com": [0.02, 0, 0.03]})
    _, fitted = identify(urdf, excited(true))
    assert_same_torques(fitted, true, 0.005)
    with pytest.raises(AssertionError):
        assert_same_torques(Robot.from_urdf(urdf), true, 0.02)


def test_impossible_torques_still_give_real_bodies(identify):
    """They are those of negative friction and rotor inertia."""
    curve, t = quintics([[0, 0], [1, -1], [-1, 1], [0.5, 1]], 1, 0.01), np.arange(0, 3, 0.004)
    q, v, a = curve.state(t)
    effort = Robot.from_urdf(two_link()).inverse_dynamics(q, v, a) - 0.3 * v - 0.2 * a
    _, fitted = identify(two_link(), Recorder().states(t, q, v, effort), "--torque-constants", "1")
    assert not fitted.warnings
    for name in ("upper", "fore"):
        least, middle, most = np.linalg.eigvalsh(fitted.description.links[name].tensor)
        assert 0 < least <= most <= (least + middle) * (1 + 1e-9)


def test_only_what_is_asked_for_changes(identify):
    true = Robot.from_urdf(two_link(shoulder=FRICTION))
    flags = "--fit", "friction", "--torque-constants", "shoulder=10,elbow=10"
    _, fitted = identify(two_link(), excited(true, gain=0.1), *flags)
    assert_allclose(fitted.mass_matrix([0, 1]), true.mass_matrix([0, 1]), rtol=1e-12)
    assert fitted.friction[0] == pytest.approx(0.8, rel=0.05)


def test_the_check_is_left_out_of_the_fit(identify, tmp_path):
    check = excited(Robot.from_urdf(two_link()), seed=1).write(tmp_path / "check")
    result, fitted = identify(two_link(), excited(Robot.from_urdf(TRUE)), "--check", check)
    assert_same_torques(fitted, Robot.from_urdf(TRUE), 0.005)
    assert "worse than the URDF" in result["warnings"][-1]


def test_refusals(tmp_path, capsys):
    (urdf := tmp_path / "arm.urdf").write_text(two_link())
    robot, t = Robot.from_urdf(urdf), np.arange(0, 3, 0.01)
    good = excited(robot, rate=50).write(tmp_path / "good")
    current = excited(robot, rate=50, gain=0.1).write(tmp_path / "current")
    bare = Recorder().states(t, np.c_[t, t]).write(tmp_path / "bare")
    brief = performed(robot, quintics([[0, 0], [0.1, 0]], 0.2, 0.01)).write(tmp_path / "brief")
    for arguments, words in [
        ([good, "-o", urdf], "also an input"),
        ([good, "--check", good], "cannot be the check"),
        ([good, "--fit", "fricton"], "'friction'"),
        ([good, "--payload", "base"], "no planned joint moves"),
        ([current], "--torque-constants"),
        ([bare], "not measured"),
        ([brief], "too short"),
    ]:
        status, _, err = command(capsys, "identify", *arguments, "--urdf", urdf)
        assert status == 2
        assert words in err
    assert urdf.read_text() == two_link()

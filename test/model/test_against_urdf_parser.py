"""Our URDF reader, and the URDFs that we ship and write, against urdf-parser-py."""

import math
from pathlib import Path

import numpy as np
import pytest
import xacro
from arms import ALL_ARMS, urdf_path
from numpy.testing import assert_allclose
from recordings import command, performed, quintics
from refusals import refused
from robots import collision, random_tree, two_link
from scipy.spatial.transform import Rotation
from urdf_parser_py import urdf as theirs
from urdf_parser_py.xml_reflection import core

from riem_planner import Robot
from riem_planner.model.loading.urdf import read_urdf_text

ROOT = Path(__file__).parents[2]
SHIPPED = sorted([*ROOT.glob("urdf/*"), *ROOT.glob("examples/*.urdf.xacro")])
SIZES = {
    theirs.Box: lambda box: ("box", box.size),
    theirs.Sphere: lambda ball: ("sphere", [ball.radius]),
    theirs.Cylinder: lambda rod: ("cylinder", [rod.radius, rod.length]),
    theirs.Mesh: lambda mesh: ("mesh", mesh.scale or [1, 1, 1]),
}


@pytest.fixture
def complaints(monkeypatch):
    """What urdf-parser-py prints about tags and attributes that it does not know."""
    monkeypatch.setattr(core, "on_error", (found := []).append)
    return found


def matrix(origin):
    pose = np.eye(4)
    if origin is not None:
        pose[:3, :3] = Rotation.from_euler("xyz", origin.rpy or [0, 0, 0]).as_matrix()
        pose[:3, 3] = origin.xyz or 0
    return pose


def assert_same_link(ours, link):
    assert ours.mass == (link.inertial.mass if link.inertial else 0)
    if link.inertial:
        pose = matrix(link.inertial.origin)
        tensor = pose[:3, :3] @ link.inertial.inertia.to_matrix() @ pose[:3, :3].T
        assert_allclose([*ours.tensor, ours.centre], [*tensor, pose[:3, 3]], atol=1e-12)
    for shape, other in zip(ours.shapes, link.collisions, strict=True):
        assert (shape.kind, list(shape.size)) == SIZES[type(other.geometry)](other.geometry)
        assert shape.uri == getattr(other.geometry, "filename", "")
        assert_allclose(shape.placement.homogeneous, matrix(other.origin), atol=1e-12)


def assert_same_joint(ours, joint):
    assert (ours.kind, ours.parent, ours.child) == (joint.type, joint.parent, joint.child)
    assert_allclose(ours.placement.homogeneous, matrix(joint.origin), atol=1e-12)
    if joint.type == "fixed":
        return
    axis = np.array(joint.axis or [1, 0, 0])
    assert_allclose(ours.axis, axis / np.linalg.norm(axis), atol=1e-12)
    if limit := joint.limit:
        assert (ours.velocity, ours.effort) == (
            limit.velocity or math.inf,
            limit.effort or math.inf,
        )
        if joint.type != "continuous":
            assert (ours.lower, ours.upper) == (limit.lower, limit.upper)
    dynamics = joint.dynamics or theirs.JointDynamics()
    assert (ours.damping, ours.friction) == (dynamics.damping or 0, dynamics.friction or 0)
    assert (ours.mimic is None) == (joint.mimic is None)
    if mimic := joint.mimic:
        factor = 1 if mimic.multiplier is None else mimic.multiplier
        assert tuple(vars(ours.mimic).values()) == (mimic.joint, factor, mimic.offset or 0)


def assert_read_alike(text):
    ours, robot = read_urdf_text(text), theirs.URDF.from_xml_string(text.encode())
    assert (ours.name, ours.root) == (robot.name, robot.get_root())
    assert (ours.links.keys(), ours.joints.keys()) == (
        robot.link_map.keys(),
        robot.joint_map.keys(),
    )
    for link in robot.links:
        assert_same_link(ours.links[link.name], link)
    for joint in robot.joints:
        assert_same_joint(ours.joints[joint.name], joint)
    return robot


@pytest.mark.parametrize("name", ALL_ARMS)
def test_arms_are_read_alike(name, complaints):
    assert_read_alike(Path(urdf_path(name)).read_text())


@pytest.mark.parametrize("seed", range(10))
def test_random_trees_are_read_alike_also_as_the_other_writes_them(seed):
    robot = assert_read_alike(random_tree(seed, 2 + seed, mimic=True))
    assert_read_alike(robot.to_xml_string())


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.name)
def test_the_urdfs_that_we_ship_are_standard(path, complaints):
    assert_read_alike(xacro.process_file(str(path)).toxml())
    assert complaints == []


def test_a_fitted_urdf_is_standard_but_for_the_rotor_inertia(tmp_path, capsys, complaints):
    text = two_link(fore=collision('<mesh filename="fore.stl"/>'))
    (tmp_path / "arm.urdf").write_text(text)
    true = Robot.from_urdf(text, armature={"elbow": 0.05}, payload={"frame": "tool", "mass": 0.5})
    poses = np.random.default_rng(0).uniform(-1, 1, (7, 2))
    bag = performed(true, quintics(poses, 1.0, 0.01), rate=100).write(tmp_path / "bag")
    flags = "--fit", "inertia,friction,armature", "--payload", "tcp", "--torque-constants", "1"
    files = "--urdf", tmp_path / "arm.urdf", "-o", tmp_path / "fitted.urdf"
    frames = "--frames", "{tcp: {parent: tool, rpy: [0.1, 0.2, 0.3]}}"
    assert command(capsys, "identify", bag, *files, *flags, *frames)[0] == 0
    assert len(assert_read_alike((tmp_path / "fitted.urdf").read_text()).links) == 5
    assert complaints
    assert all('"armature"' in complaint for complaint in complaints)


@pytest.mark.parametrize(
    ("text", "word"),
    [
        (two_link().replace('"1.5"', '"-1.5"'), "negative"),
        (two_link().replace('"1.5"', '"nan"'), "finite"),
        (two_link(elbow={"axis": (0, 0, 0)}), "axis"),
        (two_link(elbow={"lower": 1, "upper": -1}), "lower limit"),
    ],
)
def test_the_faults_that_only_our_reader_refuses(text, word, complaints):
    theirs.URDF.from_xml_string(text)
    assert complaints == []
    with refused(word):
        read_urdf_text(text)


def test_only_our_reader_keeps_an_acceleration_limit(complaints):
    text = two_link().replace('effort="20.0"', 'effort="20.0" acceleration="7"')
    assert "acceleration" not in theirs.URDF.from_xml_string(text).to_xml_string()
    assert read_urdf_text(text).joints["elbow"].acceleration == 7

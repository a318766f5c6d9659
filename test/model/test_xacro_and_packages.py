"""xacro files, and finding packages with no ROS."""

import numpy as np
import pytest
from refusals import refused, warned
from robots import two_link

from riem_planner.inputs.files import locate
from riem_planner.model.robot import Robot

NAMESPACE = 'xmlns:xacro="http://www.ros.org/wiki/xacro"'


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


@pytest.fixture
def vendor(tmp_path):
    """A checkout that is not named after its package, and uses the package beside it."""
    arm, data = tmp_path / "Arm_Description-main", tmp_path / "parts" / "data"
    write(arm / "package.xml", "<package><name>arm_description</name></package>")
    write(data / "package.xml", "<package><name>arm_data</name></package>")
    write(data / "small.yaml", "mass: 2.5\nreach: !degrees 90\n")
    body = two_link(elbow={"upper": "${values['reach']}"}).replace("1.5", "${values['mass']}")
    body = body.replace('name="two_link"', NAMESPACE).replace('"elbow"', '"$(arg prefix)elbow"')
    write(arm / "urdf" / "body.xacro", "\ufeff\n" + body)
    return write(
        arm / "urdf" / "arm.urdf.xacro",
        f"""<robot name="arm" {NAMESPACE}>
          <xacro:arg name="prefix" default=""/><xacro:arg name="tool" default="true"/>
          <xacro:property name="file" value="$(find arm_data)/$(arg size).yaml"/>
          <xacro:property name="values" value="${{xacro.load_yaml(file)}}"/>
          <xacro:include filename="$(find arm_description)/urdf/body.xacro"/>
          <xacro:if value="$(arg tool)"><gazebo/></xacro:if>
        </robot>""",
    )


def test_a_vendor_package_loads_as_shipped(vendor):
    robot = Robot.from_urdf(vendor, xacro_args={"size": "small", "prefix": "left_", "tool": False})
    assert robot.joint_names == ["shoulder", "left_elbow"]
    assert robot.limits.upper[1] == pytest.approx(np.pi / 2)
    assert robot.gravity_torque([0, 0])[1] == pytest.approx(9.81 * 2.5 * 0.2)
    assert robot.warnings == ()


def test_arguments_do_not_carry_over_and_are_listed_when_missing(vendor):
    Robot.from_urdf(vendor, xacro_args={"size": "small"})
    with refused("arm.urdf.xacro", "size", "xacro_args"):
        Robot.from_urdf(vendor)


def test_an_argument_that_is_never_used_is_reported(vendor):
    robot = Robot.from_urdf(vendor, xacro_args={"size": "small", "prefx": "a"})
    assert warned(robot.warnings, "prefx", "Did you mean 'prefix'")


@pytest.mark.parametrize("form", ["xacro", "urdf", "text"])
def test_an_argument_that_only_the_srdf_uses_is_not_reported(vendor, tmp_path, form):
    srdf = write(
        tmp_path / "arm.srdf.xacro",
        f'<robot {NAMESPACE}><xacro:arg name="part" default="all"/>'
        '<group name="$(arg part)"><joint name="elbow"/></group></robot>',
    )
    urdf = {"xacro": vendor, "urdf": write(tmp_path / "a.urdf", two_link()), "text": two_link()}
    arguments = {"part": "lower"} | ({"size": "small"} if form == "xacro" else {})
    robot = Robot.from_urdf(urdf[form], srdf=srdf, group="lower", xacro_args=arguments)
    assert (robot.joint_names, robot.warnings) == (["elbow"], ())
    robot = Robot.from_urdf(urdf[form], srdf=srdf, xacro_args=arguments | {"prat": "a"})
    assert warned(robot.warnings, "prat", "Did you mean 'part'")


def test_faults_in_included_files_are_named(vendor):
    body = vendor.with_name("body.xacro")
    body.write_text('<!DOCTYPE robot [<!ENTITY a "b">]><robot>&a;</robot>')
    with refused("body.xacro", "entities"):
        Robot.from_urdf(vendor, xacro_args={"size": "small"})
    body.write_text(f'<robot {NAMESPACE}><xacro:include filename="$(find gone)/a"/></robot>')
    with refused("'gone'", "ROS_PACKAGE_PATH"):
        Robot.from_urdf(vendor, xacro_args={"size": "small"})
    body.write_text(
        f'<robot {NAMESPACE}><xacro:macro name="a"><xacro:a/></xacro:macro><xacro:a/></robot>'
    )
    with refused("recursion"):
        Robot.from_urdf(vendor, xacro_args={"size": "small"})


@pytest.mark.parametrize("parts", [['<xacro:property name="unused" value="1"/>'], []])
def test_xacro_is_run_from_a_file_of_any_name_and_never_from_text(tmp_path, parts):
    text = two_link(*parts).replace('value="1.5"', 'value="${2 * 2}"')
    robot = Robot.from_urdf(write(tmp_path / "arm.urdf", text))
    assert robot.gravity_torque([0, 0])[1] == pytest.approx(9.81 * 4 * 0.2)
    for load in (Robot.from_urdf, Robot.from_description):
        with refused("xacro", "runs code"):
            load(text)


@pytest.mark.parametrize(
    ("variable", "entry", "package"),
    [
        ("AMENT_PREFIX_PATH", "install", "install/share/arm"),
        ("ROS_PACKAGE_PATH", "src", "src/arm"),
        ("ROS_PACKAGE_PATH", "src/arm", "src/arm"),
        ("ROS_PACKAGE_PATH", "src", "src/vendor/robots/arm"),
    ],
)
def test_package_uris_are_found(tmp_path, monkeypatch, variable, entry, package):
    path = write(tmp_path / package / "urdf" / "arm.urdf", two_link())
    monkeypatch.setenv(variable, f"{tmp_path / 'absent'}:{tmp_path / entry}")
    assert locate("package://arm/urdf/arm.urdf") == path
    with refused("package://arm/urdf/other.urdf", tmp_path / entry):
        locate("package://arm/urdf/other.urdf")


def test_other_names_of_files(tmp_path):
    path = write(tmp_path / "my arm.urdf", "")
    assert locate(path.as_uri()) == locate("my arm.urdf", tmp_path) == path
    for name in (None, 3, "", "a\0b", "ftp://arm.urdf"):
        with refused():
            locate(name)

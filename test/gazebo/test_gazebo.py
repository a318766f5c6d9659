"""Gazebo holds the same robot as Pinocchio's own reading of the URDF."""

import numpy as np
import pinocchio as pin
import pytest
from robots import joint, link, urdf

from riem_planner.errors import PlannerError
from riem_planner.gazebo.simulation import GazeboRobot
from riem_planner.inputs.files import locate
from riem_planner.model.robot import Robot

ROBOTS = "package://example-robot-data/robots/"
STEP = 0.001
UNLOADABLE = (
    '<visual><geometry><mesh filename="package://gone/arm.dae"/></geometry></visual>'
    '<collision><geometry><mesh filename="package://gone/arm.stl"/></geometry></collision>'
)
# No world link, missing meshes, a foreign plugin, a name that SDF reserves, every kind of joint,
# skew axes, damping, a fixed link with mass, and a branch.
AWKWARD = urdf(
    link("base", extra=UNLOADABLE),
    link("__model__", 2.0, (0.1, 0.05, 0.2), (0.02, 0.03, 0.04), (0.3, -0.2, 1.0), UNLOADABLE),
    link("slider", 1.0, (0.0, 0.1, 0.1)),
    link("weight", 0.7, (0.1, 0.0, 0.0), (0.002, 0.003, 0.004)),
    link("wing", 0.5, (0.2, 0.0, 0.0)),
    joint("a::turn", "base", "__model__", "continuous", (0, 0, 1), (0.4, 0, 0), (0.6, 0, 0.8)),
    joint(
        "slide",
        "__model__",
        "slider",
        "prismatic",
        (0.3, 0, 0),
        (0, np.pi / 2, 0.5),
        extra='<dynamics damping="3"/>',
    ),
    joint("weld", "slider", "weight", "fixed", (0.1, 0.2, 0), (1, 2, 3)),
    joint("flap", "__model__", "wing", xyz=(0, 0.2, 0), velocity=50),
    '<gazebo><plugin name="control" filename="libgazebo_ros2_control.so"/></gazebo>',
)


def step_pinocchio(model, q, v, torque):
    """Gazebo's integrator: semi-implicit Euler, with implicit damping."""
    data = model.createData()
    configuration = pin.integrate(model, pin.neutral(model), q)
    mass = np.triu(pin.crba(model, data, configuration))
    mass = mass + np.triu(mass, 1).T + STEP * np.diag(model.damping)
    force = torque - model.damping * v - pin.nonLinearEffects(model, data, configuration, v)
    v = v + STEP * np.linalg.solve(mass, force)
    return q + STEP * v, v


def assert_same_motion(robot, model, q):
    assert robot.joint_names == list(model.names)[1:]
    random, gazebo = np.random.default_rng(0), GazeboRobot(robot, STEP)
    for _ in range(2):  # the second time after a reset
        start = q = q + random.uniform(-0.2, 0.2, len(q))
        v = random.uniform(-0.3, 0.3, len(q))
        gazebo.reset(q, v)
        for _ in range(20):
            push = robot.mass_matrix(q) @ random.uniform(-5, 5, len(q))
            torque = np.clip(
                0.98 * robot.gravity_torque(q) + push, *np.outer([-1, 1], robot.limits.effort)
            )
            gazebo.advance(torque, 5)
            for _ in range(5):
                q, v = step_pinocchio(model, q, v, torque)
        assert abs(q - start).max() > 0.01
        np.testing.assert_allclose(gazebo.positions, q, rtol=0, atol=1e-10)
        np.testing.assert_allclose(gazebo.velocities, v, rtol=0, atol=1e-9)
    assert gazebo.warnings == []


def test_pendulum(pendulum_urdf):
    model = pin.buildModelFromUrdf(str(pendulum_urdf))
    assert_same_motion(Robot.from_urdf(pendulum_urdf), model, np.array([0.4, 1.0]))


def test_ur5():
    path = locate(ROBOTS + "ur_description/urdf/ur5_robot.urdf")
    q = np.array([0.3, -1.0, 1.2, -0.5, 0.8, 0.1])
    assert_same_motion(Robot.from_urdf(path), pin.buildModelFromUrdf(str(path)), q)


def test_a_file_that_gazebo_cannot_load_as_it_stands():
    assert_same_motion(Robot.from_urdf(AWKWARD), pin.buildModelFromXML(AWKWARD), np.full(3, 0.3))


def test_locked_joints_are_welded_where_they_are():
    whole = pin.buildModelFromXML(AWKWARD)
    slide = whole.getJointId("slide")
    locked = pin.neutral(whole)
    locked[whole.idx_qs[slide]] = 0.25
    robot = Robot.from_urdf(AWKWARD, locked={"slide": 0.25})
    assert_same_motion(robot, pin.buildReducedModel(whole, [slide], locked), np.full(2, 0.3))


def wheel(**keywords):
    """One body of 0.01 kg·m² on a vertical axis."""
    axle = joint("axle", "base", "wheel", axis=(0, 0, 1), **keywords)
    return GazeboRobot(Robot.from_urdf(urdf(link("base"), link("wheel", 1.0), axle)), STEP)


def test_gazebo_keeps_the_limits():
    gazebo = wheel(effort=0.1, velocity=2.0, upper=1.0)
    gazebo.advance([50.0], 100)
    assert gazebo.velocities[0] == pytest.approx(0.1 / 0.01 * 0.1)
    gazebo.advance([50.0], 200)
    assert gazebo.velocities[0] == pytest.approx(2.0, rel=1e-3)
    gazebo.advance([50.0], 1000)
    assert gazebo.positions[0] == pytest.approx(1.0, abs=3e-3)
    with pytest.raises(PlannerError, match="finite"):
        gazebo.advance([np.nan])


def test_coulomb_friction():
    gazebo = wheel(extra='<dynamics friction="0.2"/>')
    gazebo.advance([0.15], 100)
    assert gazebo.positions[0] == pytest.approx(0, abs=1e-6)
    gazebo.advance([0.3], 100)
    assert gazebo.velocities[0] == pytest.approx((0.3 - 0.2) / 0.01 * 0.1, rel=1e-3)


def test_a_massless_gimbal_and_an_impossible_inertia_are_simulated_with_a_warning():
    robot = Robot.from_urdf(
        urdf(
            link("base"),
            link("ring"),
            link("bob", 1.0, (0.3, 0, -0.2), inertia=(0.001, 0.001, 0.00201)),
            joint("outer", "base", "ring", axis=(1, 0, 0)),
            joint("inner", "ring", "bob"),
        )
    )
    gazebo, q = GazeboRobot(robot, STEP), np.array([0.5, 0.2])
    assert len(gazebo.warnings) == 2
    gazebo.reset(q)
    gazebo.advance([0, 0])
    falling = -np.linalg.solve(robot.mass_matrix(q), robot.gravity_torque(q))
    np.testing.assert_allclose(gazebo.velocities / STEP, falling, rtol=1e-3)


def test_mimic_joints_are_refused_until_they_are_held_still():
    panda = ROBOTS + "panda_description/urdf/panda.urdf"
    with pytest.raises(PlannerError, match=r"panda_finger_joint2.*mimic.*panda_finger_joint1"):
        GazeboRobot(Robot.from_urdf(panda))
    arm = Robot.from_urdf(panda, joints=[f"panda_joint{i}" for i in range(7, 0, -1)])
    gazebo, q = GazeboRobot(arm), np.array([0.7, 1.5, 0.1, -2.0, 0.2, -0.5, 0.3])
    gazebo.reset(q)
    gazebo.advance(arm.gravity_torque(q), 100)
    np.testing.assert_allclose(gazebo.positions, q, rtol=0, atol=1e-9)

"""The laws of the metric's connection and curvature."""

import numpy as np
import pinocchio as pin
import pytest
from numpy.testing import assert_allclose
from refusals import refused
from robots import cartesian, joint, link, random_tree, two_link, urdf
from scipy.interpolate import CubicSpline

from riem_planner.model.robot import Robot


@pytest.fixture(params=[(0, 1, False), (1, 3, False), (2, 4, True), (3, 7, False), (4, 6, True)])
def case(request):
    """A robot with rotor inertia and a payload, and three random vectors."""
    seed, count, mimic = request.param
    robot = Robot.from_urdf(
        random_tree(seed, count, mimic),
        armature={"joint0": 0.3},
        payload={"frame": "tool", "mass": 1.0},
    )
    return robot, *np.random.default_rng(seed).normal(size=(3, count))


def gradient(function, q, step=1e-5):
    steps = step * np.eye(len(q))
    return np.stack([(function(q + e) - function(q - e)) / (2 * step) for e in steps], axis=-1)


@pytest.mark.parametrize("seed", range(5))
def test_derivatives_of_the_mass_matrix_are_exact(seed):
    """M is of degree 2 in each slide, and in the sine and cosine of each angle."""
    robot = Robot.from_urdf(random_tree(seed, 6))
    model, data, rest = robot.model, robot.model.createData(), np.zeros(6)

    def slope(q):
        by_q = [pin.computeRNEADerivatives(model, data, q, rest, a)[0].copy() for a in np.eye(6)]
        return (
            np.stack(by_q, axis=1)
            - pin.computeRNEADerivatives(model, data, q, rest, rest)[0][:, None]
        )

    def bend(q, k):
        def difference(step):
            return slope(q + step * np.eye(6)[k]) - slope(q - step * np.eye(6)[k])

        if robot.angular[k]:
            return difference(np.pi / 4) - (np.sqrt(2) - 1) / 2 * difference(np.pi / 2)
        return difference(0.5)

    q = np.random.default_rng(seed).normal(size=6)
    geometry = robot.geometry(q)
    assert_allclose(geometry.mass_derivative, slope(q), atol=1e-12)
    expected = np.stack([bend(q, k) for k in range(6)], axis=-1)
    assert_allclose(geometry.mass_second_derivative, expected, atol=1e-11)


def test_the_connection_gives_the_equations_of_motion(case):
    robot, q, v, a = case
    geometry = robot.geometry(q)
    torque = geometry.mass_matrix @ robot.covariant_derivative(q, v, v, a) + geometry.gravity_torque
    assert_allclose(torque, robot.without_friction().inverse_dynamics(q, v, a), atol=1e-11)
    assert_allclose(geometry.christoffel, geometry.christoffel.transpose(0, 2, 1), atol=1e-13)


def test_riemann_follows_its_definition(case):
    robot, q, *_ = case
    symbols = robot.christoffel(q)
    half = gradient(robot.christoffel, q) + np.einsum("jlm,mik->jikl", symbols, symbols)
    assert_allclose(robot.riemann(q), half - half.transpose(0, 1, 3, 2), atol=2e-6)


def test_symmetries_and_first_bianchi_identity(case):
    robot, q, *_ = case
    lowered = np.einsum("aj,jikl->aikl", robot.mass_matrix(q), robot.riemann(q))
    assert len(q) == 1 or abs(lowered).max() > 1e-3
    assert_allclose(lowered, -lowered.transpose(1, 0, 2, 3), atol=1e-11)
    assert_allclose(lowered, -lowered.transpose(0, 1, 3, 2), atol=1e-11)
    assert_allclose(lowered, lowered.transpose(2, 3, 0, 1), atol=1e-11)
    cycle = lowered + lowered.transpose(0, 2, 3, 1) + lowered.transpose(0, 3, 1, 2)
    assert_allclose(cycle, 0, atol=1e-11)


def test_second_bianchi_identity(case):
    robot, q, *_ = case
    symbols, tensor = robot.christoffel(q), robot.riemann(q)
    derivative = (
        gradient(robot.riemann, q)
        + np.einsum("jam,aikl->jiklm", symbols, tensor)
        - np.einsum("aim,jakl->jiklm", symbols, tensor)
        - np.einsum("akm,jial->jiklm", symbols, tensor)
        - np.einsum("alm,jika->jiklm", symbols, tensor)
    )
    cycle = derivative + derivative.transpose(0, 1, 3, 4, 2) + derivative.transpose(0, 1, 4, 2, 3)
    assert_allclose(cycle, 0, atol=1e-7 * abs(derivative).max())


def test_the_hessian_is_the_covariant_derivative_of_gravity(case):
    robot, q, v, _ = case
    rate = gradient(robot.gravity_torque, q) @ v
    expected = robot.covariant_derivative(q, v, robot.gravity_torque(q), rate, covector=True)
    hessian = robot.potential_hessian(q)
    assert_allclose(hessian @ v, expected, atol=1e-6)
    assert_allclose(hessian, hessian.T, atol=1e-11)


def test_a_cartesian_robot_is_flat():
    geometry = Robot.from_urdf(cartesian()).geometry([0.3, -1, 2])
    assert_allclose(geometry.mass_matrix, np.diag([6, 3, 1]))
    for tensor in (geometry.christoffel, geometry.riemann, geometry.potential_hessian):
        assert_allclose(tensor, 0, atol=1e-14)


def test_polar_coordinates_are_flat_although_their_symbols_are_not_zero():
    parts = link("base"), link("turret"), link("slider", 2.0, inertia=(0, 0, 0))
    turn = joint("turn", "base", "turret", axis=(0, 0, 1))
    slide = joint("slide", "turret", "slider", "prismatic", axis=(1, 0, 0))
    robot = Robot.from_urdf(urdf(*parts, turn, slide))
    assert_allclose(
        robot.christoffel([1, 0.5]), [[[0, 2], [2, 0]], [[-0.5, 0], [0, 0]]], atol=1e-14
    )
    assert_allclose(robot.riemann([1, 0.5]), 0, atol=1e-13)


@pytest.mark.parametrize("elbow", [0.0, 0.7, np.pi / 2, 2.9])
def test_the_curvature_of_a_two_link_arm(elbow):
    """Brioschi's formula, for M = [[a, b cos], [b cos, c]] in absolute angles."""
    a, b, c = 0.09 + 3 * 0.3**2 + 1.5 * 0.6**2, 1.5 * 0.6 * 0.2, 0.02 + 1.5 * 0.2**2
    expected = b * (a * c - b * b) * np.cos(elbow) / (a * c - (b * np.cos(elbow)) ** 2) ** 2
    curvature = Robot.from_urdf(two_link()).sectional_curvature([0.4, elbow], [1, 2], [-3, 1])
    assert curvature == pytest.approx(expected, abs=1e-12)


def test_a_spherical_pendulum_has_the_spheres_curvature_and_holonomy():
    parts = link("base"), link("ring"), link("bob", 2.0, (0, 0, 0.5), (0, 0, 0))
    joints = joint("turn", "base", "ring", axis=(0, 0, 1)), joint("tilt", "ring", "bob")
    robot, tilt = Robot.from_urdf(urdf(*parts, *joints)), 1.0
    assert robot.sectional_curvature([0, tilt], [1, 0], [0, 1]) == pytest.approx(1 / (2 * 0.5**2))
    circle = CubicSpline([0, 1], [[0, tilt], [2 * np.pi, tilt]])
    angle = 2 * np.pi * np.cos(tilt)
    expected = [-np.sin(angle) / np.sin(tilt), np.cos(angle)]
    assert_allclose(robot.parallel_transport(circle, [0, 1], 0, 1), expected, atol=1e-9)
    with refused("parallel"):
        robot.sectional_curvature([0, tilt], [1, 2], [2, 4])


def test_parallel_transport_preserves_the_metric(case):
    robot, q, x, y = case
    curve = CubicSpline([0, 0.5, 1], [q, q + 0.3 * y, q + 0.5 * x])
    before, after = robot.mass_matrix(curve(0)), robot.mass_matrix(curve(1))
    moved = np.array([robot.parallel_transport(curve, vector, 0, 1) for vector in (x, y)])
    assert_allclose(moved @ after @ moved.T, [x, y] @ before @ np.transpose([x, y]), atol=1e-8)
    covector = robot.parallel_transport(curve, before @ x, 0, 1, covector=True)
    assert_allclose(covector, after @ moved[0], atol=1e-8)

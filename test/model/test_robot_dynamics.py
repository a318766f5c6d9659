"""The robot's dynamics and kinematics, against Pinocchio's own reading and closed forms."""

import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pinocchio as pin
import pytest
from numpy.testing import assert_allclose
from refusals import refused
from robots import random_tree, two_link

from riem_planner.model.robot import Robot

ROUGH = two_link(elbow={"extra": '<dynamics damping="0.5" friction="0.25"/>'})


@pytest.mark.parametrize("mimic", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_random_trees_match_pinocchios_parser(seed, mimic):
    count, random = 1 + seed, np.random.default_rng(seed)
    text = random_tree(seed, count, mimic)
    model = pin.buildModelFromXML(text)
    model.armature[:] = random.uniform(0, 1, model.nv)
    robot = Robot.from_urdf(text, armature=dict(zip(model.names[1:], model.armature, strict=True)))
    assert list(robot.model.names) == list(model.names)
    q, v, a = random.normal(size=(3, count))
    spread, data = robot.coupling, model.createData()
    position = pin.integrate(model, pin.neutral(model), spread @ q + robot.offset)
    torque = pin.rnea(model, data, position, spread @ v, spread @ a)
    torque = torque + model.damping * (spread @ v) + model.friction * np.sign(spread @ v)
    assert_allclose(robot.inverse_dynamics(q, v, a), torque @ spread, atol=1e-11)
    mass = spread.T @ pin.crba(model, data, position) @ spread
    assert_allclose(robot.mass_matrix(q), mass, atol=1e-12)
    pin.framesForwardKinematics(model, data, position)
    assert robot.frame_pose(q, "tool").isApprox(data.oMf[model.getFrameId("tool")])


def test_the_jacobian_is_the_rate_of_the_pose():
    robot, step = Robot.from_urdf(random_tree(2, 6, mimic=True)), 1e-6
    q, v = np.random.default_rng(0).normal(size=(2, 6))
    before, after = (robot.frame_pose(q + sign * step * v, "tool") for sign in (-1, 1))
    change = [
        *(after.translation - before.translation),
        *pin.log3(after.rotation @ before.rotation.T),
    ]
    assert_allclose(robot.frame_jacobian(q, "tool") @ v, np.divide(change, 2 * step), atol=1e-7)


def test_friction_opposes_motion_and_can_be_left_out():
    robot = Robot.from_urdf(ROUGH)
    smooth = robot.without_friction()
    state = [0, 0], [[0, 1], [0, -2], [0, 0]], [0, 0]
    difference = robot.inverse_dynamics(*state) - smooth.inverse_dynamics(*state)
    assert_allclose(difference, [[0, 0.75], [0, -1.25], [0, 0]])
    assert smooth is robot.without_friction() is smooth.without_friction()


@pytest.mark.parametrize(
    "inertia",
    [
        [0.1, 0.2, 0.25],
        [0.1, 0, 0.01, 0.2, 0, 0.25],
        np.diag([0.1, 0.2, 0.25]),
        {"ixx": 0.1, "iyy": 0.2, "izz": 0.25},
    ],
)
def test_a_payload_adds_its_weight_and_inertia(inertia):
    bare = Robot.from_urdf(two_link())
    payload = {"frame": "tool", "mass": 2, "com": [0.1, 0, 0], "inertia": inertia}
    arms = np.array([1.1, 0.5])
    for robot in (bare.with_payload(payload), Robot.from_urdf(two_link(), payload=payload)):
        assert_allclose(robot.gravity_torque([0, 0]) - bare.gravity_torque([0, 0]), 2 * 9.81 * arms)
        added = robot.mass_matrix([0, 0]) - bare.mass_matrix([0, 0])
        assert_allclose(added, 2 * np.outer(arms, arms) + 0.2)


@pytest.mark.parametrize(
    ("change", "word"),
    [
        ({"frame": "tol"}, "Did you mean 'tool'"),
        ({"frame": "base"}, "no planned joint moves"),
        ({"mass": -1}, "0 or more"),
        ({"mass": None}, "needs 'mass'"),
        ({"com": [0, 0]}, "3 numbers"),
        ({"inertia": [1, -1, 1]}, "negative"),
        ({"inertia": [[1, 1, 0], [0, 1, 0], [0, 0, 1]]}, "symmetric"),
        ({"inertia": [1, 1]}, "3 principal moments"),
    ],
)
def test_bad_payloads_are_refused(change, word):
    with refused(word):
        Robot.from_urdf(two_link()).with_payload({"frame": "tool", "mass": 1} | change)


@pytest.mark.parametrize("q", [[0], [0, 0, 0], 0.0, [0, np.nan], ["a", "b"], None])
def test_bad_vectors_are_refused(q):
    robot = Robot.from_urdf(two_link())
    for method in (robot.mass_matrix, robot.gravity_torque, robot.riemann):
        with refused("q "):
            method(q)


def test_a_robot_is_an_immutable_value_that_can_be_sent():
    robot = Robot.from_urdf(ROUGH, payload={"frame": "tool", "mass": 1})
    with pytest.raises(AttributeError):
        robot.damping = np.ones(2)
    with pytest.raises(ValueError, match="read-only"):
        robot.limits.velocity[0] = 9
    assert weakref.WeakKeyDictionary({robot: 1})[robot] == 1
    state = np.ones((3, 2))
    copy = pickle.loads(pickle.dumps(robot))
    assert_allclose(copy.inverse_dynamics(*state), robot.inverse_dynamics(*state))


def test_each_thread_has_its_own_workspace():
    tree = Robot.from_urdf(two_link()).tree
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(lambda: tree.data).result() is not tree.data

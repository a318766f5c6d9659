"""Robots whose URDF has no masses, or too few."""

import pickle
import re

import numpy as np
import pytest
from arms import urdf_path
from mesh_writers import binary_stl, block
from numpy.testing import assert_allclose
from recordings import command, performed, quintics
from refusals import refused, warned
from robots import collision, joint, link, random_tree, two_link, urdf

from riem_planner import Robot, check, plan
from riem_planner.errors import Status
from riem_planner.model.masses import DENSITY
from riem_planner.solver.problem import typical_inertias

UPPER = collision('<box size="0.5 0.1 0.1"/>', (0.3, 0, 0))
FORE = collision('<cylinder radius="0.03" length="0.3"/>', (0.25, 0, 0), (0, np.pi / 2, 0))
LIMITS = {
    name: {"has_acceleration_limits": True, "max_acceleration": most}
    for name, most in (("shoulder", 4.0), ("elbow", 8.0))
}


def massless(text):
    return re.sub("<inertial>.*?</inertial>", "", text, flags=re.S)


BARE = massless(two_link(upper=UPPER, fore=FORE, shoulder={"effort": 0.1}))


def test_the_estimate_is_that_of_the_solid_shapes():
    box, rod = DENSITY * 0.5 * 0.1 * 0.1, DENSITY * np.pi * 0.03**2 * 0.3
    own = rod * (3 * 0.03**2 + 0.3**2) / 12
    elbow = own + rod * 0.25**2
    shoulder = box * ((0.5**2 + 0.1**2) / 12 + 0.3**2) + own + rod * 0.85**2
    robot = pickle.loads(pickle.dumps(Robot.from_urdf(BARE)))
    assert_allclose(robot.mass_matrix([0, 0]).diagonal(), [shoulder, elbow])
    assert robot.estimated.all()
    assert np.isinf(robot.limits.effort).all()


def test_a_mesh_weighs_what_its_hull_does_and_follows_its_file(tmp_path):
    mesh = collision('<mesh filename="upper.stl" scale="0.001 0.001 0.001"/>', (0.3, 0, 0))
    (tmp_path / "arm.urdf").write_text(massless(two_link(upper=mesh, fore=FORE)))
    (tmp_path / "upper.stl").write_bytes(binary_stl([block((-250, -50, -50), (250, 50, 50))]))
    robot = Robot.from_urdf(tmp_path / "arm.urdf")
    assert_allclose(robot.mass_matrix([0, 1]), Robot.from_urdf(BARE).mass_matrix([0, 1]))
    (tmp_path / "upper.stl").write_bytes(binary_stl([block((-250, -50, 0), (250, 50, 50))]))
    assert robot.description.sources.changed()
    assert Robot.from_urdf(tmp_path / "arm.urdf").description.links["upper"].mass == pytest.approx(
        2.5
    )
    (tmp_path / "upper.stl").unlink()
    with refused("collisions cannot be checked", "upper.stl"):
        plan(Robot.from_urdf(tmp_path / "arm.urdf"), [0, 0], [1, 1])


def test_a_real_arm_s_joints_weigh_about_as_they_do_with_its_masses():
    real = Robot.from_urdf(urdf_path("ur5"))
    guessed = Robot.from_urdf(massless(urdf_path("ur5").read_text()))
    ratios = (typical_inertias(guessed) / typical_inertias(real))[:3]
    assert ratios.max() < 1.5 * ratios.min()


@pytest.mark.parametrize("seed", range(8))
def test_any_tree_without_masses_or_shapes_gets_a_metric(seed):
    robot = Robot.from_urdf(massless(random_tree(seed, 2 + seed, mimic=seed % 2)))
    for q in np.random.default_rng(seed).uniform(-2, 2, (5, 2 + seed)):
        moments = np.linalg.eigvalsh(robot.mass_matrix(q))
        assert moments[0] > 1e-7 * moments[-1]
    assert robot.estimated.all()


def test_the_fastest_plan_is_the_trapezoid_and_says_that_torque_is_unchecked():
    robot = Robot.from_urdf(BARE, limits=LIMITS)
    load = {"frame": "tool", "mass": 50}
    made = plan(robot, [-1.5, 0], [1.5, 1], cost="time", payload=load, effort_scaling=0.5)
    assert made.duration == pytest.approx(3 / 3 + 3 / 4, rel=2e-3)
    assert warned(made.warnings, "torque is unchecked,", "'upper', 'fore'", "<inertial>")
    assert warned(made.warnings, "effort_scaling", "real masses")
    assert "effort" not in made.certificate["margins"]
    assert not [one for one in made.sensitivities() if one.parameter == "mass" and one.value]
    report = check(robot, made)
    assert report.safe
    assert warned(report.unchecked, "effort")


def test_with_only_speed_limits_the_default_motion_is_planned_and_the_fastest_is_not():
    robot = Robot.from_urdf(BARE)
    assert warned(plan(robot, [0, 0], [1, 1]).warnings, "no acceleration limit", "rad/s²")
    with refused("real masses", "acceleration limits"):
        plan(robot, [0, 0], [1, 1], cost="time")
    made = plan(robot, [0, 0], [1, 1], cost="torque", duration=1, ignore="collisions")
    assert warned(made.warnings, "'torque' needs the arm's real masses")


def test_one_message_names_every_limit_to_add():
    with refused("velocity limit is given for 'elbow'", "max_velocity", "max_acceleration"):
        plan(Robot.from_urdf(massless(two_link(elbow={"velocity": 0}))), [0, 0], [1, 1])
    with refused("velocity limit is given for 'elbow'", "effort limit is given for 'shoulder'"):
        plan(
            Robot.from_urdf(two_link(shoulder={"effort": 0}, elbow={"velocity": 0})), [0, 0], [1, 1]
        )


@pytest.mark.parametrize("hand", [link("hand"), link("hand", 0.1, inertia=(0, 0, 0))])
def test_the_joints_with_real_masses_keep_their_torque_limits(hand):
    wrist = joint("wrist", "tool", "hand", axis=(1, 0, 0))
    robot = Robot.from_urdf(two_link(hand, wrist, shoulder={"effort": 15}))
    assert robot.limits.effort.tolist() == [15, 20, np.inf]
    assert warned(robot.warnings, "torque is unchecked for joint 'wrist'", "link 'hand'")
    with refused("shoulder", "cannot be held", status=Status.CANNOT_HOLD):
        plan(robot, [0, 0, 0], [1, 1, 1])


def test_a_load_or_a_tool_does_not_pass_for_the_arm_s_masses():
    load = {"frame": "tool", "mass": 0.1, "inertia": [0.001] * 3}
    assert Robot.from_urdf(BARE, payload=load).estimated.all()
    rod = urdf(link("base"), link("rod"), joint("hinge", "base", "rod"))
    pendulum = Robot.from_urdf(rod, payload={"frame": "rod", "mass": 2, "com": [1, 0, 0]})
    assert pendulum.mass_matrix([0])[0, 0] == pytest.approx(2)
    assert pendulum.limits.effort[0] == 100


def test_a_bag_s_torques_are_not_held_against_estimates(tmp_path, capsys):
    (tmp_path / "arm.urdf").write_text(BARE)
    motion = performed(Robot.from_urdf(two_link()), quintics([[0, 0], [1, 1]], 1, 0.1), rate=50)
    bag = motion.write(tmp_path / "bag")
    status, _, errors = command(capsys, "identify", bag, "--urdf", tmp_path / "arm.urdf")
    assert status == 2
    assert "needs the arm's real masses" in errors

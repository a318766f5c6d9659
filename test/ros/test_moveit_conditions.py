"""The formulas of MoveIt's constraints, against MoveIt's own measure of them by SciPy."""

import numpy as np
import pinocchio as pin
import pytest
from moveit_messages import BOX, constraints, inside, joints, pose, turn_error, turned
from refusals import refused
from robots import collision, joint, link, two_link, urdf
from scipy.spatial.transform import Rotation
from shape_msgs.msg import Mesh

from riem_planner import Robot, plan
from riem_planner.control.objects import Objects
from riem_planner.errors import Status
from riem_planner.ros.demo.pick_and_place import URDF
from riem_planner.ros.moveit.constraints import ConstraintReader
from riem_planner.ros.moveit.regions import as_constraints, as_goal
from riem_planner.ros.moveit.stance import Stance
from riem_planner.signals.measured import Measurements

ARM = Robot.from_urdf(URDF)
POSTURES = np.random.default_rng(0).uniform(ARM.limits.lower, ARM.limits.upper, (1500, 6))


def reader(robot=ARM, q=None):
    q = np.zeros(len(robot.joint_names)) if q is None else q
    return ConstraintReader(
        robot, Stance(robot, dict(zip(robot.joint_names, q, strict=True)), Objects())
    )


def end_of(robot, start, goal):
    motion = plan(robot, start, goal)
    return motion.sample(motion.duration).positions


def accepted(message, robot=ARM, postures=POSTURES):
    """[posture], by the formulas of a path constraint. The measure that is no formula agrees."""
    (constraint,) = as_constraints(robot, reader(robot).along_path(message))
    measured = Measurements(robot, postures)
    bound = constraint.bound(measured.state)
    values = measured.values(bound.entries)
    kept = ((bound.range[0] <= values) & (values <= bound.range[1])).all(axis=1)
    direct = [not reader(robot, q).distance([constraint.condition]) for q in postures[:200]]
    assert direct == kept[:200].tolist()
    assert 5 < kept.sum() < len(kept) - 5
    return kept


@pytest.mark.parametrize("parameterization", [0, 1])
@pytest.mark.parametrize(
    "tolerances",
    [(0.9, 0.7, 1.1), (np.pi, 0.5, 0.5), (2.0, 1.2, 2.8), (0.4, 4.0, 4.0), (1.6, 1.6, 0.3)],
)
def test_an_orientation_constraint_accepts_what_moveit_does(parameterization, tolerances):
    rotation = Rotation.from_rotvec([0.4, -0.7, 1.0]).as_matrix()
    wanted = turned(rotation, tolerances, frame="base_link", parameterization=parameterization)
    errors = np.array([turn_error(wanted, ARM.frame_pose(q, "tool").rotation) for q in POSTURES])
    assert (accepted(constraints(wanted)) == (errors <= tolerances).all(axis=1)).all()


def test_a_region_may_be_a_convex_mesh_in_a_frame_that_moves():
    wanted = inside([0, 0, 0], link="tool", frame="turret")
    region, corners = wanted.constraint_region, [*np.eye(3), *-np.eye(3)]
    region.primitives, region.primitive_poses = [], []
    region.meshes = [Mesh(vertices=[pose(0.6 * corner).position for corner in corners])]
    region.mesh_poses = [pose([0.2, 0, 0.4])]
    poses = ((ARM.frame_pose(q, "turret"), ARM.frame_pose(q, "tool")) for q in POSTURES)
    points = np.array([turret.actInv(tool).translation for turret, tool in poses])
    within = abs(points - [0.2, 0, 0.4]).sum(axis=1) <= 0.6
    assert (accepted(constraints(wanted)) == within).all()


WHEEL = Robot.from_urdf(two_link(shoulder={"kind": "continuous"}))


def test_a_continuous_joints_range_repeats_every_turn():
    postures = np.c_[np.linspace(-10, 10, 400), np.zeros(400)]
    kept = accepted(joints([3.0], 0.5, ["shoulder"]), WHEEL, postures)
    assert (kept == (np.cos(postures[:, 0] - 3.0) >= np.cos(0.5))).all()
    (conditions,) = reader(WHEEL).alternatives(joints([3.0, 0.0], 0.5, WHEEL.joint_names))
    end = end_of(WHEEL, [-2.0, 0.0], as_goal(WHEEL, conditions))[0]
    assert 3.45 < end + 2 * np.pi <= 3.5


@pytest.mark.parametrize("kind", ["one link", "general"])
def test_a_pose_that_an_arm_cannot_meet_exactly_is_met_within_its_tolerance(kind):
    robot, q = Robot.from_urdf(two_link()), np.array([0.4, 0.9])
    target = robot.frame_pose(q, "tool")
    axis = np.array(robot.description.joints["shoulder"].axis)

    def goal(tolerance):
        place = inside(target.translation + 5e-4 * axis, size=(tolerance,), frame="")
        turn = turned(target.rotation, (1e-3 if kind == "one link" else 0.1,) * 3, frame="")
        return as_goal(robot, *reader(robot).alternatives(constraints(place, turn)))

    np.testing.assert_allclose(end_of(robot, [0, 0], goal(1e-3)), q, atol=1e-3)
    with refused("out of reach", status=Status.GOAL_OUT_OF_REACH):
        plan(robot, [0, 0], goal(3e-4))


def test_two_arms_meet_where_one_is_given_in_the_frame_of_the_other():
    ball = collision('<sphere radius="0.02"/>')
    parts = [link("base")]
    for name, axis, side in (("one", (1, 0, 0), -0.1), ("other", (0, 1, 0), 0.1)):
        parts += [link(name, 1.0, extra=ball)]
        parts += [joint(f"{name}_rail", "base", name, "prismatic", (0, 0, side), axis=axis)]
    robot = Robot.from_urdf(urdf(*parts))
    wanted = inside([0.3, -0.2, 0.2], BOX, (0, 0, 0.1), link="other", frame="one")
    goal = as_goal(robot, *reader(robot).alternatives(constraints(wanted)))
    np.testing.assert_allclose(end_of(robot, [0, 0], goal), [-0.3, -0.2], atol=1e-6)


def test_a_goal_in_the_links_own_frame_is_taken_at_the_start():
    start = POSTURES[3]
    read = reader(q=start)
    wanted = inside([0, 0, 0.1], frame="tool"), turned(np.eye(3), frame="tool")
    goal = as_goal(ARM, *read.alternatives(constraints(*wanted)))
    ahead = ARM.frame_pose(start, "tool") * pin.SE3(np.eye(3), np.array([0, 0, 0.1]))
    assert pin.SE3(goal.rotation, goal.position).isApprox(ahead)
    assert read.used_start


def test_a_union_of_shapes_is_alternatives_in_a_goal_and_refused_on_a_path():
    wanted = inside([0.5, 0, 0.3], frame="")
    wanted.constraint_region.primitives *= 2
    wanted.constraint_region.primitive_poses.append(pose([0, 0.5, 0.3]))
    assert len(reader().alternatives(constraints(wanted))) == 2
    with refused("only one shape"):
        reader().along_path(constraints(wanted))
    with refused("tolerance of 0"):
        reader().along_path(joints([0.0], 0.0, ["waist"]))
    with refused("contradict"):
        reader().alternatives(joints([0.0, 1.0], 0.1, ["waist", "waist"]))


def test_a_rotation_vector_has_the_targets_axes_only_if_the_start_rules_the_headers_out():
    start = np.array([0.0, 0.3, 0.5, 0.0, 0.77, 1.0])  # the tool points along x, and has rolled
    target = ARM.frame_pose([*start[:5], 0.0], "tool").rotation
    for tolerances, noted in (((3.14, 0.1, 0.1), False), ((0.1, 0.1, 3.14), True)):
        read = reader(q=start)
        (stated,) = read.along_path(constraints(turned(target, tolerances, frame="")))
        assert not read.distance([read.as_the_start_has_it(stated)])
        assert bool(read.notes) == noted
    (stated,) = read.along_path(constraints(turned(target, (0.1, 3.14, 0.1), frame="")))
    with refused(
        "the start exceeds the path constraint", "about 0.9", status=Status.START_OUT_OF_RANGE
    ):
        plan(ARM, start, start, keep=as_constraints(ARM, [read.as_the_start_has_it(stated)]))

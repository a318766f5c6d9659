"""Faults are planted in what the solver steers by. None may lead to a plan."""

from dataclasses import replace

import numpy as np
import pinocchio as pin
import pytest
from refusals import refused, warned
from robots import collision, joint, link, random_tree, two_link, urdf
from scenes import box_triangles, gantry, mesh, polyline, primitive, world

from riem_planner import PlannerError, Robot, Status, plan
from riem_planner.collision import proxies
from riem_planner.planning import seeding
from riem_planner.solver.evaluator import Evaluator
from riem_planner.verification.collisions.check import check_motion
from riem_planner.verification.collisions.gauge import Gauge, body_poses

LEFT, RIGHT = [-0.5, 0, 0], [0.5, 0, 0]
OBSTACLES = {  # each is 3 mm deep in the way of the gantry's ball
    "sphere": primitive("it", "sphere", [0.1], (0, 0.147, 0)),
    "cylinder": primitive("it", "cylinder", [0.5, 0.1], (0, 0.147, 0)),
    "foil": primitive("it", "box", [1e-4, 0.2, 0.2], (0, 0.147, 0)),
    "mesh": mesh("it", box_triangles((-0.1, 0.047, -0.1), (0.1, 0.3, 0.1))),
}


def plant_in_distances(monkeypatch, fault):
    kernel = proxies.find_contacts

    def faulty(*arguments):
        count, (*_, reach, _, (_, _, distances, _)) = kernel(*arguments), arguments
        if fault == "blind" and reach < 0.5:
            return 0
        distances[:count] += 0.02
        return count

    monkeypatch.setattr(proxies, "find_contacts", faulty)


@pytest.mark.parametrize("fault", ["generous", "blind"])
@pytest.mark.parametrize("name", OBSTACLES)
def test_coal_vetoes_what_faulty_distances_let_through(monkeypatch, name, fault):
    robot, scene = gantry(), [OBSTACLES[name]]
    assert plan(robot, LEFT, RIGHT, scene=scene).certificate["clearance"] > 0
    plant_in_distances(monkeypatch, fault)
    with refused("'z_carriage' and 'it' collide", status=Status.COLLISION):
        check_motion(world(robot, LEFT, RIGHT, scene=scene), *polyline(LEFT, RIGHT))
    try:
        trajectory = plan(robot, LEFT, RIGHT, scene=scene)
    except PlannerError as error:
        assert error.status == Status.NOT_CONVERGED and "'it' collide" in str(error)
    else:  # it has gone round by luck
        monkeypatch.undo()
        curve = trajectory._spline.polynomial()
        check_motion(world(robot, LEFT, RIGHT, scene=scene), curve, trajectory.duration)


def test_it_vetoes_a_lost_clearance_and_a_start_within_a_mesh(monkeypatch):
    plant_in_distances(monkeypatch, "blind")
    ball = primitive("it", "sphere", [0.1], (0, 0.16, 0))
    with refused("come within 20.1 mm", status=Status.COLLISION):
        near = world(gantry(), LEFT, RIGHT, scene=[ball], clearance=0.02)
        check_motion(near, *polyline(LEFT, RIGHT))
    with refused("'it' collide at t = 0.000", status=Status.COLLISION):
        near = world(gantry(), LEFT, RIGHT, scene=[mesh("it", box_triangles([-2] * 3, [2] * 3))])
        check_motion(near, *polyline(LEFT, RIGHT))


@pytest.mark.parametrize(
    ("where", "words"),
    [
        ((0, 0, 0), "the start by 0.01 m in 'x'"),
        ((0, 1, 1), "the start by 0.01 m/s in 'y'"),
        ((0, 1, 2), "the start by 0.01 m/s² in 'y'"),
        ((1, 2, 0), "via point 1 by 0.01 m in 'z'"),
        ((-1, 0, 0), "the goal by 0.01 m in 'x'"),
        ((-1, 0, 1), "the goal by 0.01 m/s in 'x'"),
    ],
)
def test_a_waypoint_that_the_solver_was_given_wrongly_is_noticed(monkeypatch, where, words):
    formulate = seeding.formulate
    plan(gantry(), LEFT, RIGHT)  # a first plan warms up on a problem of its own

    def faulty(*given):
        problem = formulate(*given)
        waypoints = problem.waypoints.copy()
        waypoints[where] += 0.01
        return replace(problem, waypoints=waypoints)

    monkeypatch.setattr(seeding, "formulate", faulty)
    with refused(f"misses {words}", status=Status.NOT_CONVERGED):
        plan(gantry(), LEFT, RIGHT, via=[[0, 0.2, 0]], start_acceleration=[0, 0, 0])


@pytest.mark.parametrize(
    ("row", "key", "words"),
    [(0, "goal", "the goal by 10 mm"), (2, "via", "via point 1 by 10 mm"), (4, "goal", "0.573°")],
)
def test_a_pose_that_the_solver_measures_wrongly_is_noticed(monkeypatch, row, key, words):
    wrist = link("hand", 0.5), joint("wrist", "tool", "hand")
    robot = Robot.from_urdf(two_link(*wrist))
    pose = {"frame": "hand", "position": [0.5, 0, 0.6], "orientation": [0, 0, 0, 1]}
    request = {"goal": pose} if key == "goal" else {"goal": [1, 1, 1], "via": [pose]}

    def faulty(measure):
        def method(self, *arguments, **keywords):
            measure(self, *arguments, **keywords)
            self.outputs[:, row] += 0.01

        return method

    for name in ("evaluate", "differentiate"):
        monkeypatch.setattr(Evaluator, name, faulty(getattr(Evaluator, name)))
    with refused(words, status=Status.NOT_CONVERGED):
        plan(robot, [0, 0.5, 0], **request)


@pytest.mark.parametrize("seed", range(4))
def test_the_gauge_agrees_with_pinocchio_and_its_bounds_are_bounds(seed):
    shapes = collision('<box size="0.2 0.02 0.05"/>', (0.1, 0, 0.1), (1, 2, 3))
    shapes += collision('<cylinder radius="0.02" length="0.3"/>', (0, 0.1, 0), (3, 1, 2))
    shapes += collision('<capsule radius="0.03" length="0.1"/>', (0, -0.1, 0), (2, 1, 0))
    text = random_tree(seed, 4, mimic=True).replace("</link>", f"{shapes}</link>")
    robot, random = Robot.from_urdf(text), np.random.default_rng(seed)
    rock = mesh("rock", box_triangles((8, 0, 0), (9, 0.2, 0.5)) @ pin.exp3(random.random(3)))
    task = world(Robot.from_urdf(text, srdf=all_disabled(robot)), [0] * 4, [0] * 4, scene=[rock])
    solids = task.pairing.solids
    sides = random.choice(len(solids), (300, 2))
    sides = sides[sides[:, 0] != sides[:, 1]]
    gauge, pairs = Gauge(solids, sides, lambda: None), np.arange(len(sides))
    for q in random.uniform(-2, 2, (3, 4)):
        poses, posture = body_poses(robot, q[None]), task.posture(q)
        np.testing.assert_allclose(poses[0], [at.homogeneous for at in posture.bodies], atol=1e-12)
        true = np.array([posture.distance(solids[a], solids[b]) for a, b in sides]).clip(0)
        found = gauge.distances(poses, 0 * pairs, pairs, np.array(np.inf))
        np.testing.assert_allclose(found.clip(0), true, atol=1e-5)
        assert (gauge.rough(poses, 0 * pairs, pairs) <= true + 1e-6).all()


def all_disabled(robot):
    names = list(robot.description.links)
    return urdf(*(f'<disable_collisions link1="{a}" link2="{b}"/>' for a in names for b in names))


@pytest.mark.parametrize(
    ("tool", "named"),
    [
        (link("cutter", extra='<visual><geometry><box size="1 1 1"/></geometry></visual>'), True),
        (link("cutter", 1.0), True),
        (link("cutter"), False),
    ],
    ids=["visible", "heavy", "frame"],
)
def test_a_fixed_tool_with_no_collision_shape_is_named(tool, named):
    ball = collision('<sphere radius="0.05"/>', (0.2, 0, 0))
    text = two_link(tool, joint("mount", "tool", "cutter", "fixed"), upper=ball, fore=ball)
    warnings = plan(Robot.from_urdf(text), [0, 0], [1, 1]).warnings
    assert warned(warnings, "unchecked: cutter") == named


def test_the_fastest_motion_names_joints_with_no_acceleration_limit():
    elbow = {"elbow": {"has_acceleration_limits": True, "max_acceleration": 5}}
    robot = Robot.from_urdf(two_link(), limits={"joint_limits": elbow})
    fastest = plan(robot, [0, 0], [1, 1], cost="time")
    (warning,) = (text for text in fastest.warnings if "acceleration limit is given" in text)
    peak = abs(fastest.sample(np.linspace(0, fastest.duration, 3000)).accelerations[:, 0]).max()
    assert "for 'shoulder', and" in warning
    assert float(warning.partition("reaches ")[2].split()[0]) == pytest.approx(peak, rel=0.02)
    assert not warned(plan(robot, [0, 0], [1, 1]).warnings, "acceleration limit")


def test_a_motion_that_a_soft_limiter_would_hold_back_is_pointed_out():
    soft = '<safety_controller soft_lower_limit="-2" soft_upper_limit="2" k_position="5"/>'
    robot = Robot.from_urdf(two_link(elbow={"extra": soft}))
    assert warned(plan(robot, [0, 0], [0, 1.99], cost="time").warnings, "'elbow'", "k_position")
    assert not warned(plan(robot, [0, 0], [0, 0.9], cost="time").warnings, "k_position")

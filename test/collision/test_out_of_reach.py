"""Obstacles that nothing can come near cost nothing, and only those are left out."""

from dataclasses import replace

import numpy as np
import pytest
from refusals import refused
from robots import collision, random_tree, two_link
from scenes import bin_triangles, box, gantry, mesh, polyline, primitive, world
from scipy.interpolate import PPoly

from riem_planner import Robot, Status, plan
from riem_planner.collision.distances import Posture
from riem_planner.collision.out_of_reach import out_of_reach
from riem_planner.collision.pairs import checked_pairs
from riem_planner.request.keywords import make_task
from riem_planner.verification.collisions.check import check_motion, clearances

LEFT, RIGHT = [-0.5, 0, 0], [0.5, 0, 0]
WALL = box("wall", (2, -1, -1), (2.1, 1, 1))


def left_out(*arguments, **request):
    return [solid.link for solid in world(*arguments, **request).distant.solids]


def test_a_distant_mesh_is_neither_fitted_nor_paired():
    far = world(gantry(), LEFT, RIGHT, scene=[mesh("bin", bin_triangles(7) + 3.21)])
    assert far.pair_count == 0
    assert not far.distant.solids[0].mesh._fitted


def test_whatever_extends_the_reach_brings_an_obstacle_back():
    robot = gantry()
    pole = {"link_name": "z_carriage", "object": box("pole", (0, 0, 0), (1, 0.01, 0.01)), "mass": 0}
    assert left_out(robot, LEFT, RIGHT, scene=[WALL]) == ["wall"]
    for request in ({"attached": [pole]}, {"clearance": 0.9}, {"ignore": "limits"}):
        assert left_out(robot, LEFT, RIGHT, scene=[WALL], **request) == []
    assert left_out(robot, [1.9, 0, 0], RIGHT, scene=[WALL]) == []


@pytest.mark.parametrize("seed", range(6))
def test_nothing_comes_closer_than_the_bound(seed):
    shapes = collision('<box size="0.3 0.02 0.05"/>', (0.1, 0, 0.1), (1, 2, 3))
    robot = Robot.from_urdf(random_tree(seed, 5).replace("</link>", f"{shapes}</link>"))
    random = np.random.default_rng(seed)
    scene = [primitive(i, "box", (0.1, 0.5, 1), random.normal(0, 4, 3)) for i in range(30)]
    lower, upper = -np.linspace(0.1, 3, 5), np.linspace(1, 0.2, 5)
    limits, start = replace(robot.limits, lower=lower, upper=upper), np.zeros(5)
    scene = make_task(robot, start, start, scene=scene).scene
    far = out_of_reach(robot, limits, start[None], checked_pairs(robot).solids, scene)
    assert far.solids
    for q in random.uniform(2 * lower, 2 * upper, (60, 5)).clip(lower, upper):
        posture = Posture(robot.tree, q)
        for solid, gap in zip(far.solids, far.gaps, strict=True):
            assert min(posture.distance(own, solid) for own in far.moving) >= gap


def test_the_certificate_counts_an_obstacle_that_was_left_out():
    assert plan(gantry(), LEFT, RIGHT, scene=[WALL]).certificate["clearance"] == pytest.approx(1.45)
    arm = Robot.from_urdf(two_link(fore=collision('<sphere radius="0.05"/>')))
    ahead = world(arm, [0, 0], [0, 0]).posture(np.zeros(2)).bodies[2].translation
    behind = primitive("behind", "sphere", [0.05], -ahead)
    beyond = primitive("beyond", "sphere", [0.05], ahead * (1 + 0.4 / np.linalg.norm(ahead)))
    both = world(arm, [0, 0], [0, 1], scene=[behind, beyond])
    assert [solid.link for solid in both.distant.solids] == ["beyond"]
    assert check_motion(both, *polyline([0, 0], [0, 1])).clearance == pytest.approx(0.3)
    assert clearances(both, np.zeros((1, 2)), ~both.internal) == pytest.approx([0.3])


def test_a_motion_that_slides_beyond_its_range_is_not_passed():
    far = world(gantry(), LEFT, RIGHT, scene=[WALL])
    assert check_motion(far, *polyline(LEFT, [1, 0, 0], RIGHT)).clearance == pytest.approx(0.95)
    overshoot = PPoly(np.array([[[-11.0, 0, 0]], [[12.0, 0, 0]], [LEFT]]), [0.0, 1.0])
    with refused("beyond its range", "wall", status=Status.COLLISION):
        check_motion(far, overshoot, 1.0)

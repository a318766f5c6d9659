"""Whole plans among points, judged against every cube, with the features that a scene bears on."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest
from cloud_scenes import CELLS, surface_points
from clouds import least_gap, panda, problems
from lifting import BELOW, lifter, part_corners
from points import along, cloud, cube_distances, filled
from refusals import refused, warned
from robots import collision, two_link
from scenes import box, gantry, hull_triangles, mesh, primitive

from riem_planner import Status, check, plan, plan_batch
from riem_planner.collision.clouds.warm_up import warm_up_clouds
from riem_planner.compiler import Kernel
from riem_planner.pages.plan import plan_page
from riem_planner.pages.portrait import plan_portrait

BALL = gantry()
ACROSS = [-0.5, 0, 0], [0.5, 0, 0]
WALL = filled((0, -0.2, -0.2), (0.01, 0.2, 0.2))


def test_a_panda_that_is_in_its_own_noisy_cloud_goes_round_a_shelf():
    robot, random = panda(), np.random.default_rng(0)
    (ends,) = problems(robot, CELLS["shelf"], 1)
    points = surface_points(CELLS["shelf"], 300_000, random, 0.003)
    joints = [robot.frame_pose(ends[0], f"panda_link{n}").translation for n in range(1, 8)]
    itself = np.repeat(joints, 50, axis=0) + random.normal(0, 0.01, (350, 3))
    trajectory = plan(robot, *ends, scene=[cloud(np.vstack([points, itself]))])
    assert warned(trajectory.warnings, "350 points", "panda_link3")
    assert least_gap(trajectory, points, 25) > 0


@pytest.mark.parametrize("cost", [None, "time"])
def test_the_clearance_is_kept_from_the_cubes(cost):
    trajectory = plan(BALL, *ACROSS, scene=[cloud(WALL)], clearance=0.02, cost=cost)
    gap = cube_distances(along(trajectory), WALL).min() - 0.05
    assert 0.02 <= gap < 0.1
    assert trajectory.certificate["clearance"] == pytest.approx(gap, abs=1e-3)


def walled(hole, voxel=0.02):
    """A wall across all that the gantry can reach, with a round hole off the straight way."""
    wall = filled((0, -1.2, -1.2), (voxel, 1.2, 1.2), voxel)
    return wall[np.hypot(wall[:, 1] - 0.1, wall[:, 2]) > hole]


@pytest.mark.parametrize(("hole", "radius"), [(0.12, 0.05), (0.035, 0.005)])
def test_the_only_hole_in_a_wall_is_found(hole, radius):
    """The first boxes close the small one."""
    ends, wall = ([-0.1, 0, 0], [0.1, 0, 0]), walled(hole)
    trajectory = plan(gantry(radius), *ends, scene=[cloud(wall, 0.02)])
    assert cube_distances(along(trajectory, 100), wall, 0.02).min() > radius


def test_a_goal_may_be_in_a_pit_with_a_millimetre_of_play_and_not_on_a_cube():
    block = filled((-0.1, -0.1, -0.2), (0.1, 0.1, -0.15))
    pit = block[(abs(block[:, :2]).max(axis=1) > 0.02) | (block[:, 2] < -0.17)]
    robot, scene = gantry(0.019), [cloud(pit)]
    trajectory = plan(robot, [0.3, 0, 0], [0, 0, -0.15], scene=scene)
    assert cube_distances(along(trajectory), pit).min() > 0.019
    with refused("'scan'", status=Status.GOAL_IN_COLLISION):
        plan(robot, [0.3, 0, 0], [0.002, 0, -0.15], scene=scene)


def test_a_line_may_pass_close_to_a_rough_surface_and_not_through_it():
    random = np.random.default_rng(1)
    points = random.uniform(-0.3, 0.3, (20_000, 3))
    points[:, 2] = -0.06 - 0.02 * abs(points[:, 0] / 0.3) + np.minimum(abs(points[:, 1]) / 3, 0.02)
    height = np.floor(points[abs(points[:, 1]) < 0.03, 2].max() / 0.01) * 0.01 + 0.01
    robot, scene = gantry(0.01), [cloud(points)]

    def line(z):
        goal = {"frame": "z_carriage", "position": [0.4, 0, z]}
        return plan(robot, [-0.4, 0, z], goal, path="line", scene=scene)

    assert 0 < cube_distances(along(line(height + 0.011)), points).min() - 0.01 < 0.01
    with refused("'scan'", "collide", status=Status.COLLISION):
        line(height)


@pytest.mark.parametrize("listed", [True, False], ids=["in the scene", "given by the pick"])
def test_a_part_that_the_cloud_shows_is_picked_and_placed_on_the_cloud(listed):
    low, high = part_corners(0.1)
    table = filled((-0.2, -0.1, -BELOW - 0.01), (0.6, 0.1, -BELOW))
    wall = filled((0.2, -0.1, -BELOW), (0.21, 0.1, -0.2))
    scene = [cloud(np.vstack([table, wall, filled(low, high)]))]
    part = box("part", low, high)
    pick = {"link_name": "hand", "object": {"id": "part"} if listed else part, "mass": 1}
    steps = [{"goal": [0, 0, 0], "pick": pick}, {"goal": [0.4, 0, 0], "place": "part"}]
    request = {"scene": scene + [part] * listed, "steps": [*steps, {"goal": [0.4, 0, 0.2]}]}
    trajectory = plan(lifter(), [0, 0, 0.2], **request, allowed_contacts=[["part", "scan"]])
    assert warned(trajectory.warnings, "taken to be part of part")
    times = np.linspace(trajectory.steps[0].end_time, trajectory.steps[1].end_time, 300)
    hand = trajectory.sample(times).positions
    for cubes in (wall, table[table[:, 0] > 0.08]):
        apart = abs(hand[:, None] + (low + high) / 2 - cubes) - (high - low) / 2 - 0.005
        assert apart.max(axis=2).min() > -1e-3
    assert check(lifter(), trajectory, **request, allowed_contacts=[["part", "scan"]]).safe
    with refused("'part' and 'scan'", status=Status.GOAL_IN_COLLISION):
        plan(lifter(), [0, 0, 0.2], **request)


def test_check_and_the_questions_about_a_posture_see_the_cubes():
    scene = [cloud(WALL)]
    (fault,) = check(BALL, plan(BALL, *ACROSS), scene=scene).faults
    assert "'z_carriage' and 'scan' collide" in fault.message
    assert check(BALL, plan(BALL, *ACROSS, scene=scene), scene=scene).safe
    robot = lifter()  # no point is taken for a part of it here
    assert robot.collisions([-0.011, 0, 0], scene=scene) == []
    assert robot.collisions([-0.009, 0, 0], scene=scene) == [("hand", "scan")]
    pose = {"frame": "hand", "position": [0, 0, 0]}
    with refused("'scan'", status=Status.GOAL_IN_COLLISION):
        robot.inverse_kinematics(pose, scene=scene)


def test_a_batch_takes_arrays_and_files(tmp_path):
    (tmp_path / "arm.urdf").write_text(
        two_link(fore=collision('<sphere radius="0.05"/>', (0.4, 0, 0)))
    )
    points = np.array([[1.0, 0, 0], [np.nan] * 3])
    np.save(tmp_path / "scan.npy", points)
    request = {"urdf": str(tmp_path / "arm.urdf"), "start": [-1, 0], "goal": [0, 0]}
    requests = [request | {"scene": [cloud(one)]} for one in (points, tmp_path / "scan.npy")]
    results = []
    plan_batch(requests, results.append, executor=ThreadPoolExecutor(1), progress=False)
    assert [result["status"] for result in results] == ["goal_in_collision"] * 2


def test_the_page_draws_the_outside_of_the_cubes():
    corner = np.vstack([WALL, filled((0.01, -0.2, -0.2), (0.1, 0.2, -0.19))])
    trajectory = plan(BALL, *ACROSS, scene=[cloud(corner, pose={"position": [0.003, 0, 0]})])
    page = plan_page(trajectory, trajectory.to_dict())
    node = plan_portrait(trajectory).drawing.nodes["/objects/0"]
    faces = node.parts[0].placed(node.poses[0]).vertices[node.parts[0].faces]
    area = np.linalg.norm(np.cross(faces[:, 1] - faces[:, 0], faces[:, 2] - faces[:, 0]), axis=1)
    assert area.sum() / 2 == pytest.approx(2 * (0.4 * 0.4 + 0.1 * 0.4 + 0.01 * 0.49))
    assert faces.min(axis=(0, 1)) == pytest.approx([0.003, -0.2, -0.2])
    assert "Clearance (mm)" in page


def test_every_call_of_a_kernel_passes_the_types_of_its_first(monkeypatch):
    seen = defaultdict(set)

    def typed(kernel, *arguments):
        if ".clouds." in kernel.typed.__module__:
            seen[kernel].add(tuple(map(numba.typeof, arguments)))
        return kernel.run(*arguments)

    monkeypatch.setattr(Kernel, "__call__", typed)
    warm_up_clouds()
    warmed = set(seen)
    frozen = np.asfortranarray(np.vstack([WALL, [[-0.5, 0, 0], [0.5, 0.5, 0.5]]]), np.float32)
    frozen.flags.writeable = False
    faces = hull_triangles(np.random.default_rng(0).normal(0, 0.03, (9, 3)))
    for part in (mesh("part", faces), primitive("part", "cylinder", [0.1, 0.02])):
        held = [{"link_name": "z_carriage", "object": part, "mass": 1}]
        plan(BALL, *ACROSS, scene=[cloud(frozen)], attached=held)
    assert [len(seen[kernel]) for kernel in warmed] == [1] * len(seen) == [1] * 12

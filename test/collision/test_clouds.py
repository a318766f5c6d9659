"""Voxels, their true distances and the solver's boxes round them, against brute force."""

import itertools

import coal
import numpy as np
import pinocchio as pin
import pytest
from cloud_scenes import CELLS, surface_points
from points import cloud, cube_distances, filled
from scenes import bin_triangles, gantry, hull_triangles, polyline, world
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from riem_planner.collision.clouds import covers
from riem_planner.collision.clouds.filtering import without_points_on
from riem_planner.collision.clouds.measuring import CloudGauge
from riem_planner.collision.clouds.voxels import Voxels
from riem_planner.collision.shapes.meshes import listed_mesh
from riem_planner.collision.shapes.solids import Solid, cloud_solid
from riem_planner.verification.collisions.check import TooClose, check_motion

ORIGIN = pin.SE3.Identity()
CORNERS = np.array(list(itertools.product((0, 1), repeat=3)))


def meshed(triangles):
    corners = np.reshape(triangles, (-1, 3))
    mesh = listed_mesh(corners, np.arange(len(corners)).reshape(-1, 3))
    return Solid("part", 1, ORIGIN, "mesh", mesh=mesh)


SOLIDS = {
    "box": lambda: Solid("part", 1, ORIGIN, "box", (0.3, 0.05, 0.12)),
    "sphere": lambda: Solid("part", 1, ORIGIN, "sphere", (0.08,)),
    "disc": lambda: Solid("part", 1, ORIGIN, "cylinder", (0.12, 0.02)),
    "capsule": lambda: Solid("part", 1, ORIGIN, "capsule", (0.04, 0.2)),
    "hull": lambda: meshed(hull_triangles(np.random.default_rng(0).normal(0.03, 0.05, (30, 3)))),
    "bin": lambda: meshed(bin_triangles(4, 0.1, 0.01, 0.15)),
}


def anywhere(random, spread):
    return pin.SE3(Rotation.random(None, random).as_matrix(), random.uniform(-spread, spread, 3))


def by_coal(solid, pose, shape, centres):
    here, request = coal.Transform3s(pose.rotation, pose.translation), coal.DistanceRequest()
    places = map(coal.Transform3s, centres)
    return np.array(
        [
            coal.distance(solid.exact, here, shape, at, request, coal.DistanceResult())
            for at in places
        ]
    )


@pytest.mark.parametrize("count", [*range(1, 8), 22, 5000])
def test_each_cube_that_holds_a_point_is_listed_once(count):
    points = np.random.default_rng(count).normal(0, 0.1, (count, 3)).round(2)  # on the faces, too
    points[1::3] *= 1000
    voxels = Voxels(np.vstack([points, [[np.nan, 0, 0], [0, -np.inf, 0]]]), 0.02)
    expected = np.unique(np.floor(points / 0.02), axis=0)
    assert sorted(voxels.cells.tolist()) == expected.tolist()
    assert voxels.skipped == 2
    assert voxels.tree[0].tolist() == [*expected.min(axis=0), *expected.max(axis=0)]


@pytest.mark.parametrize("kind", SOLIDS)
def test_distances_are_those_of_the_nearest_of_all_cubes(kind):
    random, solid = np.random.default_rng(1), SOLIDS[kind]()
    points = random.uniform(-0.2, 0.2, (300, 3))
    points[:, 2] = 0.3 * points[:, 0] ** 2 + random.normal(0, 0.01, 300)
    obstacle = cloud_solid("scan", ORIGIN, Voxels(points, 0.02))
    centres, gauge = (np.floor(points / 0.02) + 0.5) * 0.02, CloudGauge(solid, obstacle)
    poses = [anywhere(random, 0.25) for _ in range(24)]
    true = np.array(
        [by_coal(solid, at, coal.Box(*[0.02] * 3), centres).min() for at in poses]
    ).clip(0)
    assert 2 < np.count_nonzero(true) < 24
    placed = np.array([obstacle.placement.actInv(pose).homogeneous for pose in poses])
    for enough, plenty in ((np.inf, 0.0), (0.03, 0.0), (0.0, 0.1)):
        found = gauge.distances(placed, np.full(24, enough), np.full(24, plenty)).clip(0)
        assert (found <= true + 2e-6).all()
        assert (found >= np.minimum(true, enough) - 2e-6).all()
        assert (found[true > enough + 1e-5] > enough).all()


def test_a_cube_inside_a_closed_mesh_is_found_and_one_in_its_hollow_is_not():
    solid = meshed(bin_triangles(4, 0.1, 0.05, 0.3))
    for point, inside in (([0.0, 0.0, 0.025], True), ([0.0, 0.0, 0.2], False)):
        obstacle = cloud_solid("scan", ORIGIN, Voxels([point], 0.01))
        gauge, pose = CloudGauge(solid, obstacle), obstacle.placement.inverse().homogeneous
        assert gauge.distance(pose) > 0.01
        assert gauge.encloses_a_cube(pose) == inside


@pytest.mark.parametrize("kind", SOLIDS)
def test_the_points_within_the_margin_of_a_solid_are_taken_out_and_hardly_any_others(kind):
    random, solid = np.random.default_rng(2), SOLIDS[kind]()
    pose = anywhere(random, 0.02)
    points = random.uniform(-0.17, 0.17, (2500, 3))
    left, taken = without_points_on(Voxels(points, 0.01, 0.02), [(solid, pose)], {})
    gaps = by_coal(solid, pose, coal.Sphere(1e-9), points)
    if solid.mesh:
        local = (points - pose.translation) @ pose.rotation
        gaps[[solid.mesh.contains_any(point[None]) for point in local]] = 0.0
    assert taken["part"] == np.count_nonzero(~left.kept) > 50
    assert not left.kept[gaps < 0.02].any()
    assert left.kept[gaps > 0.03].all()


def held(blocks, corners):
    """[cube]: whether all of its corners are in one of the blocks' boxes."""
    inside = np.zeros(len(corners), bool)
    for row in (block.piece.row for block in blocks):
        local = (corners[~inside] - row[9:12]) @ row[:9].reshape(3, 3).T
        inside[~inside] = (abs(local) <= row[12:15] + 1e-9).all(axis=(1, 2))
    return inside


@pytest.mark.parametrize(("cell", "voxel"), [("bins", 0.01), ("shelf", 0.013), ("curved", 0.03)])
def test_the_boxes_hold_every_cube_and_stay_near_them(cell, voxel):
    random = np.random.default_rng(3)
    points = surface_points(CELLS[cell][1:], 100_000, random, 0.002)
    points[:20] = random.uniform(-1, 1, (20, 3))
    obstacle = cloud_solid("scan", ORIGIN, Voxels(points, voxel))
    blocks, middle = covers.cloud_covers([obstacle], None)[obstacle], obstacle.placement.translation
    cells = np.unique(np.floor(points / voxel), axis=0)
    some = (cells[random.choice(len(cells), 1500)][:, None] + CORNERS) * voxel - middle
    assert sum(block.count for block in blocks) == len(cells) > 4 * len(blocks)
    assert held(blocks, some).all()
    centres = KDTree((cells + 0.5) * voxel - middle)
    for row in (block.piece.row for block in blocks):
        faces = random.uniform(-1, 1, (30, 3))
        faces /= abs(faces).max(axis=1, keepdims=True)
        gaps, _ = centres.query(row[9:12] + faces * row[12:15] @ row[:9].reshape(3, 3), p=np.inf)
        assert gaps.max() - voxel / 2 < 3.5 * max(voxel, 0.02)
    assert held([half for b in blocks for half in (b.halves() if b.looseness else [b])], some).all()


def test_a_cloud_of_dust_is_still_held_with_a_warning(monkeypatch):
    monkeypatch.setattr(covers, "MOST_BOXES", 20)
    points = np.random.default_rng(4).uniform(0.3, 0.9, (500, 3))
    found = world(gantry(), [0, 0, 0], [0, 0, 0.1], scene=[cloud(points)])
    ((obstacle, blocks),) = found.proxies.covers.items()
    corners = (np.floor(points / 0.01)[:, None] + CORNERS) * 0.01 - obstacle.placement.translation
    assert len(blocks) == 20
    assert held(blocks, corners).all()
    assert "too scattered" in " ".join(found.warnings)


@pytest.mark.parametrize("blind", [False, True], ids=["boxes", "wrong boxes"])
def test_the_verdict_is_that_of_brute_force_whatever_the_boxes_say(blind, monkeypatch):
    if blind:
        far = cloud_solid("scan", ORIGIN, Voxels([[9, 9, 9], [11, 11, 11]], 0.01))
        wrong = covers.cloud_covers([far], None)[far]
        monkeypatch.setattr(covers, "_cover", lambda *_: wrong)
    random, robot, verdicts = np.random.default_rng(5), gantry(0.02), []
    points = np.vstack([random.uniform(-0.2, 0.2, (50, 3)), filled((0, 0, 0), (0.01, 0.2, 0.2))])
    scene = [cloud(points)]
    for _ in range(16):
        ends = np.column_stack([[-0.4, 0.4], random.uniform(-0.2, 0.2, (2, 2))])
        gap = cube_distances(np.linspace(*ends, 800), points).min() - 0.02
        try:
            found = check_motion(world(robot, *ends, scene=scene), *polyline(*ends)).clearance
        except TooClose:
            found = None
        verdicts.append(found is None)
        assert (found is None) == (gap < 1e-4)
        if found is not None and not blind:
            assert found == pytest.approx(gap, abs=5e-4)
    assert 3 < sum(verdicts) < 13


@pytest.mark.parametrize("miss", [-2e-4, 3e-4])
def test_a_lone_cube_is_told_from_a_graze(miss):
    ends = [-0.9, 0.005, 0.06 + miss], [0.9, 0.005, 0.06 + miss]
    scene = [cloud([[0.123, 0.001, 0.001], [0.5, 0.5, 0.5], [-0.5, -0.5, -0.5]])]
    found = world(gantry(), *ends, scene=scene)
    if miss > 0:
        assert check_motion(found, *polyline(*ends)).clearance == pytest.approx(miss, abs=1e-5)
    else:
        with pytest.raises(TooClose, match="scan"):
            check_motion(found, *polyline(*ends))

"""The compiled distances against Coal and differences, and the pieces that cover meshes."""

import numpy as np
import pytest
from scenes import (
    bin_triangles,
    box_triangles,
    cluttered,
    gantry,
    mesh,
    turned,
    world,
)
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from riem_planner.collision.distances import Posture
from riem_planner.collision.fitting import OBJECT_FIT
from riem_planner.collision.shapes.meshes import listed_mesh
from riem_planner.model.robot import Robot


def as_mesh(triangles):
    return listed_mesh(triangles.reshape(-1, 3), np.arange(3 * len(triangles)).reshape(-1, 3))


@pytest.mark.parametrize("seed", range(6))
def test_distances_agree_with_coal(seed):
    robot, pairing, proxies, positions = cluttered(seed)
    assert len(proxies.pairs) == len(pairing.pairs)  # convex meshes stay whole
    found, expected = proxies.contacts(positions, 100.0), []
    for q in positions:
        posture = Posture(robot.tree, robot.coupling @ q + robot.offset)
        for pair in pairing.pairs:
            solids = [pairing.solids[index] for index in pair]
            expected.append(0.0 if posture.nested(*solids) else posture.distance(*solids))
    assert min(expected) <= 0
    assert found.distance.clip(0) == pytest.approx(np.clip(expected, 0, None), abs=3e-6)


@pytest.mark.parametrize("seed", range(6))
def test_gradients_agree_with_differences_and_levers_bound_them(seed):
    robot, pairing, proxies, positions = cluttered(seed)
    found = proxies.contacts(positions, 0.5)
    apart, step = found.distance > 1e-3, 1e-5 * np.eye(5)
    at, pairs = positions[found.sample[apart]], found.pair[apart]
    slopes = [proxies.distances(at + h, pairs) - proxies.distances(at - h, pairs) for h in step]
    assert apart.sum() > 100
    assert found.gradient[apart] == pytest.approx(np.transpose(slopes) / 2e-5, abs=2e-4)
    joints = robot.description.joints
    slides = np.array([not joints[name].angular for name in robot.tree.selection.moving])
    travel = abs(at @ robot.coupling.T + robot.offset) @ slides
    bound = (pairing.levers[pairs] + travel[:, None]) @ abs(robot.coupling)
    assert (abs(found.gradient[apart]) <= bound + 1e-6).all()


@pytest.mark.parametrize("seed", range(3))
def test_the_broad_phase_loses_no_pair_along_a_path(seed):
    _, _, proxies, positions = cluttered(seed)
    path = np.linspace(positions[0], positions[1], 400)
    everything, near = proxies.contacts(path, 100.0), proxies.contacts(path, 0.1)
    within = everything.distance < 0.1
    assert 0 < within.sum() < len(within)
    assert near.sample.tolist() == everything.sample[within].tolist()
    assert near.pair.tolist() == everything.pair[within].tolist()
    assert near.distance == pytest.approx(everything.distance[within], abs=1e-8)


def test_parallel_faces_and_edges():
    slab = mesh("slab", box_triangles((-0.5, -0.5, -0.5), (0.5, 0.5, 0)))
    cube = {"id": "cube", "primitives": [{"type": "box", "dimensions": [0.2] * 3}]}
    held = [{"link_name": "z_carriage", "object": cube, "mass": 1}]
    near = world(gantry(), [0, 0, 0.5], [0, 0, 0.5], scene=[slab], attached=held)
    positions = np.array([[0, 0, 0.1 + 1e-6], [0.6, 0.6, 0.13], [0.63, 0, 0.14], [0, 0, 0.09]])
    pair = next(pair for pair in range(near.pair_count) if "cube" in near.names(pair))
    gaps = near.proxies.distances(positions, [pair] * 4)
    assert gaps == pytest.approx([1e-6, 0.03, 0.05, 0], abs=1e-10)


def test_positions_that_are_not_finite_count_as_overlapping():
    near = world(gantry(), [0, 0, 0.9], [0, 0, 0.9], scene=[mesh("bin", bin_triangles())])
    assert near.contacts(np.full((1, 3), np.nan), 0.01).distance.min() <= 0


TORUS = turned([(0.3 + 0.05 * np.cos(a), 0.05 * np.sin(a)) for a in np.arange(12) * np.pi / 6], 24)


@pytest.mark.parametrize("triangles", [bin_triangles(), bin_triangles(20), TORUS])
def test_the_pieces_of_a_concave_mesh_enclose_its_surface(triangles):
    triangles = Rotation.from_rotvec([0.3, 0.5, 0.1]).apply(triangles.reshape(-1, 3))
    triangles = triangles.reshape(-1, 3, 3)
    weights = np.random.default_rng(0).dirichlet([1, 1, 1], 20)
    points = (weights @ triangles).reshape(-1, 3)
    planes = [ConvexHull(p.points).equations for p in as_mesh(triangles).patches(*OBJECT_FIT)]
    outside = [(points @ hull[:, :3].T + hull[:, 3]).max(axis=1) for hull in planes]
    assert len(planes) > 1
    assert np.min(outside, axis=0).max() < 1e-6


@pytest.mark.parametrize("sides", [4, 20])
def test_a_bin_stays_open(sides):
    near = world(gantry(), [0, 0, 0.9], [0, 0, 0.9], scene=[mesh("bin", bin_triangles(sides))])
    for q, gap in [((0, 0, 0.2), 0.13), ((0.14, 0, 0.2), 0.01), ((0, 0, 0.075), 0.005)]:
        assert gap - 4e-3 <= near.contacts(np.array([q]), 1.0).distance.min() <= gap + 1e-9


def test_the_inside_of_meshes():
    outer, inner = box_triangles([-2] * 3, [2] * 3), box_triangles([-1] * 3, [1] * 3)
    centre, wall = np.zeros((1, 3)), np.array([[1.5, 0, 0]])
    for triangles, expected in [
        (outer, [True, True]),
        (outer[:, ::-1], [True, True]),
        (outer[1:], [False, False]),
        (np.vstack([outer, inner]), [True, True]),
        (np.vstack([outer, inner[:, ::-1]]), [False, True]),
    ]:
        assert [as_mesh(triangles).contains_any(at) for at in (centre, wall)] == expected


def test_the_pieces_of_a_ur10_leave_its_wrist_room_to_fold():
    robot = Robot.from_urdf(
        "package://example-robot-data/robots/ur_description/urdf/ur10_robot.urdf"
    )
    near = world(robot, [0, -1, 1, -1, 1, 0], "free")
    free = np.array(
        [q for q in np.random.default_rng(1).uniform(-3, 3, (300, 6)) if near.is_free(q)]
    )
    assert len(set(near.contacts(free, 2e-4).sample)) < 0.03 * len(free)

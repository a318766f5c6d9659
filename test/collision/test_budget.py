"""The budget and a cancel bound all work on shapes, and sizes are limited before they cost."""

import io
import itertools
import json
import struct
import time
import zipfile

import numpy as np
import pytest
from refusals import refused
from robots import collision, two_link, urdf
from scenes import box, box_triangles, gantry, mesh, turned, world

from riem_planner import Robot, Status, budget, plan
from riem_planner.collision import pairs, proxies
from riem_planner.collision.shapes import meshes, tally
from riem_planner.collision.shapes.mesh_cache import MeshCache
from riem_planner.collision.shapes.mesh_files import surface
from riem_planner.collision.shapes.solids import load_mesh
from riem_planner.collision.warm_up import prepare
from riem_planner.request.keywords import make_task
from riem_planner.request.scene import objects

LEFT, RIGHT = [-0.5, 0, 0.5], [0.5, 0, 0.5]
RING = turned([(0.1, 0), (0.14, 0), (0.14, 0.04), (0.1, 0.04)], 8)


@pytest.fixture(autouse=True)
def no_meshes_yet(monkeypatch):
    cache = MeshCache()
    for module in (meshes, tally):
        monkeypatch.setattr(module, "MESHES", cache)


@pytest.fixture
def charge(monkeypatch):
    """Stops the clock. `charge(module, name)` makes each call take a second, and counts them."""
    now = [0.0]
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])

    def charged(owner, name):
        calls, function = [], getattr(owner, name)

        def slow(*arguments, **keywords):
            now[0] += 1.0
            calls.append(name)
            return function(*arguments, **keywords)

        monkeypatch.setattr(owner, name, slow)
        return calls

    return charged


def obj(path, triangles):
    lines = [f"v {x} {y} {z}" for x, y, z in triangles.reshape(-1, 3)]
    lines += [f"f {i + 1} {i + 2} {i + 3}" for i in range(0, 3 * len(triangles), 3)]
    path.write_text("\n".join(lines))
    return str(path)


def beaded_arm(count):
    beads = "".join(collision('<sphere radius="0.01"/>', (0.01 * i, 0, 0)) for i in range(count))
    return Robot.from_urdf(two_link(upper=beads, fore=beads))


def test_the_budget_stops_reading_a_scene(charge, tmp_path):
    files = [obj(tmp_path / f"{i}.obj", RING + i / 100) for i in range(9)]
    scene = [{"id": name, "meshes": [{"filename": name}]} for name in files]
    reads = charge(meshes, "read_surface")
    with refused("while preparing", status=Status.TIME_BUDGET_SPENT):
        plan(gantry(), LEFT, RIGHT, scene=scene, time_budget=2.5)
    assert len(reads) == 3


def test_the_budget_stops_fitting_and_leaves_no_part_of_a_cover(charge):
    scene, cuts = [mesh("ring", RING)], charge(meshes, "_split")
    with refused(status=Status.TIME_BUDGET_SPENT):
        plan(gantry(), LEFT, RIGHT, scene=scene, time_budget=2.5)
    assert len(cuts) == 3
    after = world(gantry(), LEFT, RIGHT, scene=scene).pair_count
    meshes.MESHES.__init__()
    assert after == world(gantry(), LEFT, RIGHT, scene=scene).pair_count > 4


def test_the_budget_stops_preparing_a_robot(charge):
    robot, levers = beaded_arm(20), charge(pairs, "reach")
    with refused("while preparing", status=Status.TIME_BUDGET_SPENT):
        plan(robot, [0, 0], [1, 0], time_budget=5)
    assert len(levers) == 6
    assert len(prepare(robot).solids) == 40


def test_a_cancel_at_any_checkpoint_arrives_as_it_was_raised_and_spoils_nothing(tmp_path):
    link = collision(f'<mesh filename="{obj(tmp_path / "link.obj", RING / 4)}"/>', (0.3, 0, 0))
    text = two_link(fore=link)
    scene = [{"id": "ring", "meshes": [{"filename": obj(tmp_path / "ring.obj", RING + 0.4)}]}]
    robot, cancel = Robot.from_urdf(text), ValueError("cancelled")
    for allowed in (2**power for power in itertools.count()):
        calls = itertools.count(1)

        def progress(_, calls=calls, allowed=allowed):
            if next(calls) == allowed:
                raise cancel

        try:
            resumed = plan(robot, [0, 0], [0.3, 0], scene=scene, progress=progress)
            break
        except ValueError as error:
            assert error is cancel
    assert allowed > 32
    meshes.MESHES.__init__()
    fresh = plan(Robot.from_urdf(text), [0, 0], [0.3, 0], scene=scene)
    assert (resumed.cost, resumed.certificate) == (fresh.cost, fresh.certificate)


def test_compiling_is_neither_paid_for_nor_stopped(charge):
    charge(json, "loads")
    checks = []
    with budget.watched_by(lambda: checks.append(budget.clock() - began)):
        began = budget.clock()
        with budget.off_the_clock(), budget.off_the_clock():
            json.loads("0")
            budget.checkpoint()
        json.loads("0")
        budget.checkpoint()
    assert checks == [pytest.approx(1.0)]


def test_a_long_query_is_made_in_parts_with_the_same_result(monkeypatch):
    near = world(gantry(), LEFT, RIGHT, scene=[box("block", (-0.1, -0.1, 0), (0.1, 0.1, 0.4))])
    positions, checks = np.linspace(LEFT, RIGHT, 50), []
    whole = near.contacts(positions, 0.2)
    monkeypatch.setattr(proxies, "_TESTS_PER_CHECKPOINT", 18)
    with budget.watched_by(lambda: checks.append(1)):
        parts = near.contacts(positions, 0.2)
    assert len(checks) == 5
    assert parts.sample.tolist() == whole.sample.tolist() != []
    assert parts.distance == pytest.approx(whole.distance)


@pytest.mark.parametrize("count", [65, 300])
def test_a_scene_of_many_meshes_is_made_only_once(charge, count):
    cube = box_triangles((0, 0, 0), (0.01, 0.01, 0.01))
    scene, made = [mesh(f"m{i}", cube + i / 1000) for i in range(count)], charge(meshes, "Mesh")
    for _ in range(3):
        make_task(gantry(), LEFT, RIGHT, scene=scene)
    assert len(made) == count


def test_worlds_share_the_arms_own_clearances_only_for_the_same_clearance(charge):
    ball = collision('<sphere radius="0.01"/>')
    srdf = urdf('<disable_collisions link1="base" link2="tool"/>')
    robot = Robot.from_urdf(two_link(upper=ball, fore=ball), srdf=srdf)
    measured = charge(proxies.Proxies, "among")
    kept = [world(robot, [0, 0], [1, 0], clearance=c).spacing.most[0] for c in (0.01, 0.02, 0.01)]
    assert kept == pytest.approx([0.0101, 0.0201, 0.0101])
    assert len(measured) == 2


def test_meshes_that_come_and_go_are_forgotten():
    for index in range(200):
        meshes.listed_mesh(np.eye(3) + index, np.array([[0, 1, 2]]))
    assert len(meshes.MESHES._alive) == 64


def test_too_many_shapes_are_refused_at_the_first_beyond_the_limit(charge):
    shapes = {"primitives": 2000 * [{"type": "sphere", "dimensions": [0.01]}]}
    scene = [{"id": i, **shapes, "primitive_poses": 2000 * [{}]} for i in range(2000)]
    made = charge(objects, "Solid")
    with refused("at most 2000"):
        make_task(gantry(), LEFT, RIGHT, scene=scene)
    assert len(made) == 2000


def test_too_many_triangles_are_refused_and_a_repeated_mesh_counts_once(monkeypatch):
    monkeypatch.setattr(tally, "MAX_TOTAL_TRIANGLES", 2 * len(RING))
    make_task(gantry(), LEFT, RIGHT, scene=[mesh(i, RING) for i in range(5)])
    with refused("object '2'", "triangles together"):
        make_task(gantry(), LEFT, RIGHT, scene=[mesh(i, RING + i) for i in range(5)])


def zipped(text):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("3D/3dmodel.model", text)
    return stream.getvalue()


# Each says that it has 11 triangles, and is otherwise nonsense that a parser would refuse.
ANNOUNCED = {
    "binary.stl": bytes(80) + struct.pack("<I", 11) + 550 * b"\xff",
    "text.stl": 11 * b"endfacet\n",
    "a.obj": 11 * b"\nf x",
    "a.off": b"OFF 3 11 0",
    "a.ply": b"ply\nformat ascii 1.0\nelement face 11\nproperty list uchar int vertex_index\n",
    "a.dae": b'<COLLADA><scene><triangles count="11"/></scene></COLLADA>',
    "a.3mf": zipped(11 * "<triangle "),
    "a.gltf": b'{"meshes": [{"primitives": [{"attributes": {"POSITION": 0}}]}],'
    b'"accessors": [{"count": 33, "bufferView": 0}]}',
}


@pytest.mark.parametrize("name", ANNOUNCED)
def test_a_file_of_too_many_triangles_is_refused_before_they_are_read(name, tmp_path, monkeypatch):
    monkeypatch.setattr(surface, "MAX_TRIANGLES", 10)
    (tmp_path / name).write_bytes(ANNOUNCED[name])
    with refused(name, "limit of 10 triangles", "Simplify"):
        load_mesh(name, (1, 1, 1), tmp_path)


def test_parts_that_repeat_are_refused_as_they_add_up(monkeypatch):
    monkeypatch.setattr(surface, "MAX_TRIANGLES", 3 * len(RING))
    parts = iter(100 * [surface.Surface(RING)])
    with refused("limit of"):
        surface.joined(parts)
    assert len(list(parts)) == 96


def test_a_huge_file_is_refused_before_it_is_read_or_unpacked(tmp_path, monkeypatch, charge):
    monkeypatch.setattr(surface, "MAX_BYTES", 1 << 20)
    (tmp_path / "a.3mf").write_bytes(zipped(bytes(2 << 20)))
    (tmp_path / "a.stl").write_bytes(bytes(2 << 20))
    unpacked, hashed = charge(zipfile.ZipFile, "read"), charge(meshes, "version")
    with refused("limit of 1 MB"):
        load_mesh("a.stl", (1, 1, 1), tmp_path)
    assert not hashed
    with refused("limit of 1 MB"):
        load_mesh("a.3mf", (1, 1, 1), tmp_path)
    assert not unpacked

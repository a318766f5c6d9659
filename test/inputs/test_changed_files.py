"""A process that lives on, such as a running batch, uses each file as it is now."""

import json
import os
import subprocess
import sys

import pytest
from mesh_writers import block, gltf, gltf_tree, obj
from robots import collision, two_link

from riem_planner.collision.pairs import checked_pairs
from riem_planner.inputs import sources
from riem_planner.request.files import RequestSplitter
from riem_planner.request.keywords import make_task

XACRO = '<robot name="r" xmlns:xacro="http://www.ros.org/wiki/xacro">{}</robot>'
LIMITS = "joint_limits: {shoulder: {has_velocity_limits: true, max_velocity: %s}}"
INCLUDING = XACRO.format('<xacro:include filename="parts/*.xacro"/>')
REQUEST = {"urdf": "arm.urdf", "start": [0, 0], "goal": [0.6, 0.2]}


def cube(size):
    return [block([0] * 3, [size] * 3)]


def speed(task):
    return task.limits.velocity[0]


def link_size(task):
    return checked_pairs(task.robot).solids[0].mesh.triangles.max()


def with_mesh(name):
    return two_link(fore=collision(f'<mesh filename="{name}"/>'))


CASES = {
    "urdf": ({}, {}, "arm.urdf", lambda x: two_link(shoulder={"velocity": x}), speed),
    "limits": ({}, {"limits": "l.yaml"}, "l.yaml", lambda x: LIMITS % x, speed),
    "include": (
        {"arm.urdf": INCLUDING},
        {},
        "parts/a.xacro",
        lambda x: two_link(shoulder={"velocity": x}),
        speed,
    ),
    "xacro's yaml": (
        {"arm.urdf": two_link(shoulder={"velocity": "${xacro.load_yaml('v.yaml')['v']}"})},
        {},
        "v.yaml",
        lambda x: f"v: {x}",
        speed,
    ),
    "srdf": (
        {},
        {"srdf": "arm.srdf", "goal": "up"},
        "arm.srdf",
        lambda x: (
            f'<robot><group_state name="up"><joint name="elbow" value="{x}"/></group_state></robot>'
        ),
        lambda task: task.waypoints[-1, 1],
    ),
    "link's mesh": (
        {"arm.urdf": with_mesh("a.obj")},
        {},
        "a.obj",
        lambda x: obj(cube(x)),
        link_size,
    ),
    "link's buffer": (
        {"arm.urdf": with_mesh("a.gltf"), "a.gltf": gltf(cube(1), "a.bin")},
        {},
        "a.bin",
        lambda x: gltf_tree(cube(x))[1],
        link_size,
    ),
    "scene": (
        {},
        {"scene": "s.yaml"},
        "s.yaml",
        lambda x: f"- {{id: a, primitives: [{{type: sphere, dimensions: [{x}]}}]}}",
        lambda task: task.scene.solids[0].size[0],
    ),
    "object's mesh": (
        {"s.yaml": "- {id: a, meshes: [{filename: a.obj}]}"},
        {"scene": "s.yaml"},
        "a.obj",
        lambda x: obj(cube(x)),
        lambda task: task.scene.solids[0].mesh.triangles.max(),
    ),
}


def save(path, content):
    """With a date that never changes, as some tools that copy files leave it."""
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    os.utime(path, (1e9, 1e9))


@pytest.mark.parametrize("case", CASES)
def test_a_kept_robot_gives_way_to_its_changed_files(tmp_path, case):
    files, keys, name, content, measure = CASES[case]
    for other, text in ({"arm.urdf": two_link()} | files).items():
        save(tmp_path / other, text)
    splitter = RequestSplitter(tmp_path)
    for value in (2, 1):
        save(tmp_path / name, content(value))
        robot, keywords = splitter.split(REQUEST | keys)
        assert measure(make_task(robot, **keywords)) == value
        assert splitter.split(REQUEST | keys)[0] is robot


def test_a_new_file_that_an_include_s_pattern_matches(tmp_path):
    save(tmp_path / "arm.urdf", INCLUDING)
    save(tmp_path / "parts/a.xacro", two_link())
    splitter = RequestSplitter(tmp_path)
    assert "guard" not in splitter.split(REQUEST)[0].description.links
    bolt = '<joint name="bolt" type="fixed"><parent link="base"/><child link="guard"/></joint>'
    save(tmp_path / "parts/b.xacro", XACRO.format(f'<link name="guard"/>{bolt}'))
    assert "guard" in splitter.split(REQUEST)[0].description.links


def test_a_file_at_rest_is_hashed_again_once_it_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "_SETTLING", -1.0)
    save(tmp_path / "a", "1")
    (noted := sources.Sources()).add(tmp_path / "a")
    assert not noted.changed()
    save(tmp_path / "b", "2")
    os.replace(tmp_path / "b", tmp_path / "a")
    assert noted.changed()


def test_a_running_batch_obeys_a_limit_that_is_lowered(tmp_path):
    save(tmp_path / "arm.urdf", two_link())
    command = [sys.executable, "-m", "riem_planner.cli", "batch", "-", "-j", "1"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    digests = set()
    with subprocess.Popen(command, cwd=tmp_path, **pipes) as batch:
        for limit in (2.0, 0.2):
            save(tmp_path / "l.yaml", LIMITS % limit)
            request = REQUEST | {"limits": "l.yaml", "cost": "time"}
            print(json.dumps(request), file=batch.stdin, flush=True)
            record = json.loads(batch.stdout.readline())
            fastest = max(abs(point["velocities"][0]) for point in record["points"])
            assert 0.9 * limit < fastest <= limit
            digests.add(record["request_digest"])
    assert len(digests) == 2

"""A drag moves one thing by just that much, and the saved request is otherwise the user's own."""

import io
import json
import queue
import shutil
import sys
from pathlib import Path

import numpy as np
import pinocchio as pin
import pytest

from riem_planner import PlannerError
from riem_planner.cli.view import RequestFile
from riem_planner.pages.viewer.draggables import draggables
from riem_planner.pages.viewer.paths import rebased
from riem_planner.pages.viewer.replanning import Replanner
from riem_planner.pages.viewer.saving import request_text
from riem_planner.request.files import RequestSplitter, parse_request, read_request
from riem_planner.request.keywords import make_task

ROOT = Path(__file__).parents[2]
SHIFT = pin.SE3(np.eye(3), np.array([0.01, -0.02, 0.03]))
TURN = pin.SE3(pin.exp3(np.array([0.1, -0.2, 0.3])), np.array([0.01, -0.02, 0.03]))
CELL = """\
urdf: arm.urdf.xacro   # the arm
units: degrees
frames:
  bench: {parent: base_link, position: [0.4, 0, 0.1], rpy: [10, 20, 30]}
start: !degrees [0, 20, 80, 0, 80, 0]
via:
- {frame: tool, position: {x: 0.4, y: 0.1, z: 0.4}, orientation: {x: 0, y: 1, z: 0, w: 0}}
- [10, 20, 80, 0, 80, 0]
goal:
  frame: tool
  relative_to: bench  # as measured
  position: [0, 0.1, 0.2]
  rpy: [0, 180, 0]
  tolerance: {spin: free}
scene: parts/scene.yaml
"""
SCENE = """\
world:
  collision_objects:
  - {id: shape, primitives: &cube [{type: box, dimensions: [0.1, 0.1, 0.1]}], primitive_poses: [{position: [1, 0, 0]}]}
  - {id: posed, header: {frame_id: bench}, pose: {position: [0, 1, 0], rpy: [0, 0, 1 rad]}, primitives: *cube}
  - {id: 7, points: scan.npy, voxel: 0.05}
"""  # noqa: E501


@pytest.fixture
def cell(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts" / "scene.yaml").write_text(SCENE)
    np.save(tmp_path / "parts" / "scan.npy", [[1.0, 1.0, 1.0], [1.2, 1.0, 1.0]])
    shutil.copy(ROOT / "urdf" / "arm.urdf.xacro", tmp_path)
    (tmp_path / "cell.yaml").write_text(CELL)
    return tmp_path / "cell.yaml"


def read(path):
    """The request, what can be dragged in it, and the pose of each goal and solid by name."""
    request = read_request(path)
    robot, keywords = RequestSplitter(path.parent).split(request)
    task = make_task(robot, **keywords)
    poses = {solid.link: solid.placement for solid in task.scene.solids}
    for index, phase in enumerate(task.phases, 1):
        if np.isnan(task.waypoints[index]).any():
            poses[task.waypoint_name(index)] = pin.SE3(phase.goal.rotation, phase.goal.position)
        else:
            poses[task.waypoint_name(index)] = robot.frame_pose(task.waypoints[index], "tool")
    return request, draggables(request, keywords, task, path.parent), poses


@pytest.mark.parametrize("motion", [SHIFT, TURN], ids=["shift", "turn"])
@pytest.mark.parametrize("name", ["the goal", "via point 1", "via point 2", "shape", "posed", "7"])
def test_one_thing_moves_and_the_file_serves_from_another_folder(cell, tmp_path, name, motion):
    request, things, before = read(cell)
    target = tmp_path / "else" / "where" / ("new.yaml" if motion is SHIFT else "new.json")
    target.parent.mkdir(parents=True)
    said = RequestFile(str(cell), str(target)).save(things[name].edit(request, motion))
    after = read(target)[2]
    for key, pose in before.items():
        expected = motion * pose if key == name else pose
        assert after[key].homogeneous == pytest.approx(expected.homogeneous, abs=3e-5), key
    assert ("own copy of the scene" in said) == bool(things[name].solids)
    assert ("lacks 2 of the original's comments" in said) == (target.suffix == ".json")
    assert (cell.read_text(), (tmp_path / "parts/scene.yaml").read_text()) == (CELL, SCENE)


@pytest.mark.parametrize("name", ["own", "posed", "7"])
def test_of_a_list_only_the_file_with_the_moved_obstacle_is_copied(cell, tmp_path, name):
    ball = "primitives: [{type: sphere, dimensions: [0.1]}]"
    (tmp_path / "more.yaml").write_text(f"{{id: more, {ball}}}")
    (tmp_path / "none.yaml").write_text("[]")
    colours = "object_colors: [{id: shape, color: {r: 1, g: 0, b: 0}}]"
    (tmp_path / "parts" / "scene.yaml").write_text(SCENE + colours)
    entries = f"\n- more.yaml\n- none.yaml\n- parts/scene.yaml\n- {{id: own, {ball}}}"
    cell.write_text(CELL.replace(" parts/scene.yaml", entries))
    request, things, before = read(cell)
    target = tmp_path / "parts" / "new.yaml"
    said = RequestFile(str(cell), str(target)).save(things[name].edit(request, SHIFT))
    saved, _, after = read(target)
    assert after.keys() == before.keys()
    for key, pose in before.items():
        expected = SHIFT * pose if key == name else pose
        assert after[key].homogeneous == pytest.approx(expected.homogeneous, abs=3e-5), key
    files = [entry for entry in saved["scene"] if isinstance(entry, str)]
    assert files == ["../more.yaml", "../none.yaml", "./scene.yaml"][: 2 + (name == "own")]
    copied = " It holds its own copy of the scene in parts/scene.yaml, which is unchanged."
    assert said == f"Saved as {target}." + copied * (name != "own")


@pytest.mark.parametrize("example", ["palletising", "machine_tending", "dispensing"])
def test_each_edit_of_an_example_keeps_its_comments_and_spares_its_aliases(example):
    path = ROOT / "examples" / f"{example}.yaml"
    (request, things, _), original = read(path), path.read_text()
    for name, thing in things.items():
        edited = thing.edit(request, SHIFT)
        text, notes = request_text(original, edited, as_json=False)
        assert (parse_request(text), notes) == (edited, []), name
        assert len(set(original.splitlines()) - set(text.splitlines())) <= 3, name
        assert sum(a != b for a, b in zip(edited["steps"], request["steps"], strict=True)) <= 1


def test_saving_replaces_only_its_own_file_and_never_half(cell, monkeypatch):
    request, things, _ = read(cell)
    (earlier := cell.with_name("cell.edited.yaml")).write_text("mine")
    file, target = RequestFile(str(cell), None), cell.with_name("cell.edited2.yaml")
    file.save(request)
    assert parse_request(target.read_text()) == request
    file.save(things["the goal"].edit(request, SHIFT))
    saved = target.read_text()
    assert parse_request(saved) != request

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(PlannerError, match="No space left"):
        file.save(request)
    assert (target.read_text(), earlier.read_text()) == (saved, "mine")
    assert sorted(cell.parent.glob("cell.*")) == [earlier, target, cell]


@pytest.mark.parametrize("change", [("\n", "\r\n"), ("\n", "\r"), (": ", ":\N{NO-BREAK SPACE}")])
def test_comments_survive_other_line_ends_and_pasted_spaces(change):
    edited = parse_request(CELL) | {"units": "radians"}
    text, notes = request_text(CELL.replace(*change), edited, as_json=False)
    assert (text, notes) == (CELL.replace("units: degrees", "units: radians"), [])


def test_json_with_tabs_is_saved_as_yaml_too():
    original = json.dumps({"goal": [0, 1], "id": "010", "notes": "no"}, indent="\t")
    edited = parse_request(original) | {"goal": {"frame": "tip", "position": [1e-5, 0.0, 1.0]}}
    assert parse_request(request_text(original, edited, as_json=False)[0]) == edited


def test_comments_survive_the_odd_numbers_of_a_ros_dump():
    original = CELL + "notes: {velocity: [.nan, -0.0, 1.0e-05, 0.30000000000000004]}  # as echoed\n"
    text, notes = request_text(original, parse_request(original) | {"units": "radians"}, False)
    assert (text, notes) == (original.replace("units: degrees", "units: radians"), [])


@pytest.mark.parametrize(
    ("value", "as_json", "used"), [(b"\0", True, "YAML"), ([0] * 200, False, "JSON")]
)
def test_what_one_format_cannot_hold_is_saved_in_the_other(monkeypatch, value, as_json, used):
    monkeypatch.setattr("riem_planner.inputs.yaml_text.MAX_VALUES", 100)
    edited = {"goal": [0, 1], "notes": value}
    text, (note,) = request_text("goal: [0, 0]", edited, as_json)
    assert parse_request(text) == edited
    assert f"written as {used}" in note


def test_no_file_is_saved_that_is_too_large_to_plan(monkeypatch):
    monkeypatch.setattr("riem_planner.inputs.files.decode.__defaults__", (1000,))
    assert len(request_text("{}", {"notes": [[0, 0, 0]] * 100}, as_json=True)[0]) <= 1000
    with pytest.raises(PlannerError, match="too large"):
        request_text("{}", {"notes": [[0, 0, 0]] * 200}, as_json=True)


def test_a_folder_that_is_named_by_a_dot_stays_the_same_folder(tmp_path):
    old, new = tmp_path / "config", tmp_path / "other"
    old.mkdir(), new.mkdir()
    assert (new / rebased({"moveit_config": "./"}, old, new)["moveit_config"]).samefile(old)


def test_an_obstacle_is_not_moved_in_place_of_another_when_its_file_has_changed(cell):
    request, things, _ = read(cell)
    lines = SCENE.replace("*cube", "[]").splitlines(keepends=True)
    (cell.parent / "parts" / "scene.yaml").write_text("".join(lines[:2] + lines[3:]))
    for name in ("shape", "posed", "7"):
        with pytest.raises(PlannerError, match="has changed"):
            things[name].edit(request, SHIFT)


def test_a_request_from_standard_input_is_saved_in_the_working_folder(cell, monkeypatch):
    monkeypatch.chdir(cell.parent)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CELL.encode("utf-16"))))
    file = RequestFile("-", None)
    file.save(file.request)
    assert Path("request.edited.yaml").read_text() == CELL


def test_a_read_only_folder_is_found_before_any_edit(cell, monkeypatch, capsys):
    robot = RequestSplitter(cell.parent).split(read_request(cell))[0].description
    monkeypatch.setattr("os.access", lambda *_: False)  # root may write anywhere
    with pytest.raises(PlannerError, match="read-only"):
        RequestFile(str(cell), str(cell.with_name("new.yaml"))).protect(robot)
    RequestFile(str(cell), None).protect(robot)
    assert "edits cannot be saved" in capsys.readouterr().err


def test_the_last_of_many_edits_is_planned_and_bad_input_does_not_end_the_planning(cell):
    request = {"urdf": "arm.urdf.xacro", "start": [0] * 6, "goal": [0.1] * 6}
    results = queue.SimpleQueue()
    planner = Replanner(request, cell.parent, results.put)
    try:
        planner.submit(request | {"duration": -1}, final=True)
        assert results.get(timeout=60).portrait.headline == "No plan: invalid input"
        for seconds in range(2, 30):
            planner.submit(last := request | {"duration": seconds}, final=seconds == 29)
        while (attempt := results.get(timeout=60)).request is not last:
            pass
        assert attempt.portrait.headline == "Verified: 29.000 s, as asked"
    finally:
        planner.close()

"""Requests in files and in text."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from refusals import refused
from robots import two_link

from riem_planner.request.files import (
    RequestSplitter,
    parse_options,
    parse_request,
    read_request,
)
from riem_planner.request.keywords import make_task

REQUEST = {"urdf": "arm.urdf", "start": [0, 0], "goal": [np.pi / 2, 0], "duration": 10}
YAML = "urdf: arm.urdf\nstart: [0, 0]\ngoal: {}\nduration: {}\n"
BOMB = "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(12))
MERGES = "a0: &a0 {x: 1}\n" + "".join(
    f"a{i + 1}: &a{i + 1} {{<<: [*a{i}, *a{i}]}}\n" for i in range(40)
)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "arm.urdf").write_text(two_link())
    return tmp_path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        json.dumps(REQUEST, indent="\t"),
        YAML.format("[!degrees 90, 0]", "1e1").replace("\n", "\r\n"),
        YAML.format("!degrees [90, 0]", "010"),
        YAML.format("!degrees {elbow: 0, shoulder: 90}", "'10'"),
        "---\n" + YAML.format("[90°, 0.]", "+10.0") + "cost:\n---\n",
    ],
)
def test_spellings_of_one_request(folder, text, encoding):
    (folder / "request").write_bytes(text.encode(encoding))
    robot, keywords = RequestSplitter(folder).split(read_request(folder / "request"))
    task = make_task(robot, **keywords)
    assert_allclose([*task.waypoints[-1], task.duration], [np.pi / 2, 0, 10])


def test_names_stay_text():
    assert parse_request("id: 2024-01-01\ngoal: {1: 1:30, no: on}") == {
        "id": "2024-01-01",
        "goal": {"1": "1:30", "no": "on"},
    }


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("", "empty"),
        ("- 1", "mapping"),
        ("goal:\n\telbow: 1", "not tabs"),
        ('{\n// a note\n"goal": 1\n}', "Comments start with #"),
        ("goal: 1\ngoal: 2", "line 2"),
        ('{"goal": {"a": 1, "a": 2}}', "twice"),
        ("goal: [1, 2\nstart: 1", "line 2"),
        ("a: 1\n---\na: 2", "2 YAML documents"),
        ("a: !!python/name:os.getcwd", "python/name"),
        ("a: !!int x", "not valid"),
        ("a: \x01", "not valid"),
        ("a: &a [*a]", "aliases"),
        (BOMB, "aliases"),
        (MERGES, "aliases"),
        ("a: " + "[" * 5000, "nested"),
        ("[" * 100_000, "nested"),
    ],
    ids=lambda value: value[:20],
)
def test_broken_files_are_refused(folder, text, word):
    (folder / "request.yaml").write_text(text)
    with refused("request.yaml", word):
        read_request(folder / "request.yaml")


def test_robots_are_loaded_once_and_kept_apart(folder):
    split = RequestSplitter(folder).split
    robot, keywords = split(REQUEST | {"id": "a", "notes": {}})
    assert keywords.keys() == {"start", "goal", "duration"}
    assert split(REQUEST | {"payload": {"frame": "tool", "mass": 1}})[0] is robot
    locked = REQUEST | {"locked": {"elbow": 2}}
    assert split(locked)[0].tree.selection.locked == {"elbow": 2}
    assert split(locked | {"units": "degrees"})[0].tree.selection.locked == {"elbow": np.radians(2)}


def test_keys_and_files_of_a_request_are_checked(folder):
    split = RequestSplitter(folder).split
    with refused("Did you mean 'srdf'"):
        split(REQUEST | {"sdrf": "a"})
    with refused("progress"):
        split(REQUEST | {"progress": 1})
    with refused("needs 'urdf'"):
        split(REQUEST | {"urdf": None})
    with refused("limits", folder / "absent.yaml"):
        split(REQUEST | {"limits": "absent.yaml"})


def test_options_name_no_files():
    assert parse_options(" ") == {}
    assert parse_options("{starts: 3, goal: folded}") == {"starts": 3, "goal": "folded"}
    for key in ("urdf", "srdf", "limits", "xacro_args", "joints"):
        with refused(key, "name no files"):
            parse_options(f"{key}: a")
    with refused("progress"):
        parse_options("progress: 1")
    with refused("longer"):
        parse_options("#" * 70_000)

"""MoveIt's `.scene` text, and meshes that are named by `resource`."""

import jsonschema
import pytest
from mesh_writers import binary_stl, block
from numpy.testing import assert_allclose
from refusals import refused
from robots import two_link

from riem_planner import Robot
from riem_planner.control.fixed_scene import read_fixed_scene
from riem_planner.request.files import RequestSplitter, parse_options
from riem_planner.request.input_files import request_files
from riem_planner.request.json_schema import request_schema
from riem_planner.request.keywords import make_task

ROBOT = Robot.from_urdf(two_link())
SHAPES = """2
cylinder
0.05 0.3
1 0 0
0 0 0 1
0 0 0 0
mesh
4 4
0 0 0
1 0 0
0 2 0
0 0 3
0 2 1
0 1 3
0 3 2
1 2 3
0 0 1e-01
0 0 0 1
0.5 0.5 0.5 1
"""
OLD = f"(noname)+\n* my post\n{SHAPES}.\n"
NEW = f"bench\n* my post\n0 5 0\n0 0 1 0\n{SHAPES}1\ntop\n0 0 2\n0 0 0 1\n.\n"


@pytest.fixture
def read(tmp_path):
    def task(text, encoding="utf-8", goal=(1, 1)):
        (tmp_path / "cell.scene").write_bytes(text.encode(encoding))
        return make_task(ROBOT, [0, 0], goal, scene=tmp_path / "cell.scene")

    return task


@pytest.mark.parametrize(
    ("text", "encoding", "place"),
    [
        (OLD, "utf-8", [1, 0, 0]),
        (NEW, "utf-8", [-1, 5, 0]),
        (NEW.removeprefix("bench"), "utf-8-sig", [-1, 5, 0]),
        (NEW.replace("\n", " \r\n\r\n"), "utf-16", [-1, 5, 0]),
    ],
)
def test_both_layouts(read, text, encoding, place):
    post, wedge = read(text, encoding).scene.solids
    assert (post.link, post.kind, post.size) == ("my post", "cylinder", (0.05, 0.3))
    assert_allclose(post.placement.translation, place, atol=1e-12)
    assert_allclose(wedge.mesh.bounds, [[0, 0, 0], [1, 2, 3]])
    assert wedge.placement.translation[2] == 0.1


def test_subframes_serve_goals_and_the_node_takes_the_file(read, tmp_path):
    task = read(NEW, goal={"frame": "tool", "relative_to": "my post/top", "position": [0, 0, 0]})
    assert_allclose(task.robot.frame_pose([0, 0], "my post/top").translation, [0, 5, 2])
    assert list(read_fixed_scene(str(tmp_path / "cell.scene")).placed(ROBOT).objects) == ["my post"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (NEW.replace("0.05 0.3", "0,05 0,3"), ["line 7", "'0,05'"]),
        (NEW.replace("cylinder", "cone"), ["line 6", "'cone'"]),
        (NEW.replace("\n2\ncyl", "\n1\ncyl"), ["line 11", "'mesh'"]),
        (NEW.replace("4 4", "999999999 4"), ["'top'"]),
        (NEW + OLD, ["after the final"]),
    ],
)
def test_a_bad_file_is_refused_by_its_line(read, text, words):
    with refused("cell.scene", *words):
        read(text)


def test_no_file_that_is_cut_short_loses_an_object_in_silence(read):
    for end in range(NEW.rindex(".")):
        with refused("cell.scene"):
            read(NEW[:end])


def test_a_mesh_by_resource_starts_from_the_request_and_is_scaled(tmp_path):
    (tmp_path / "arm.urdf").write_text(two_link())
    (tmp_path / "post.stl").write_bytes(binary_stl([block((1, 1, 1), (2, 2, 2))]))
    scene = [{"id": "post", "meshes": [{"resource": "post.stl", "dimensions": [1, 2, 3]}]}]
    request = {"urdf": "arm.urdf", "start": [0, 0], "goal": [1, 1], "scene": scene}
    jsonschema.validate(request, request_schema())
    robot, keywords = RequestSplitter(tmp_path).split(request)
    assert_allclose(
        make_task(robot, **keywords).scene.solids[0].mesh.bounds, [[1, 2, 3], [2, 4, 6]]
    )
    with refused("options name no files"):
        parse_options(str({"scene": scene}))


def ball(name):
    return {"id": name, "primitives": [{"type": "sphere", "dimensions": [0.1]}]}


def test_a_list_joins_files_and_objects_and_each_path_starts_at_its_own_file(tmp_path, monkeypatch):
    (tmp_path / "cell").mkdir()
    (tmp_path / "arm.urdf").write_text(two_link())
    (tmp_path / "cell/old.scene").write_text(OLD)
    for folder, size in ((tmp_path, 2), (tmp_path / "cell", 3)):
        (folder / "post.stl").write_bytes(binary_stl([block((1, 1, 1), (size, size, size))]))
    post = {"meshes": [{"filename": "post.stl"}]}
    world = {"world": {"collision_objects": [{"id": "theirs", **post}]}}
    (tmp_path / "cell/world.yaml").write_text(str(world))
    scene = ["cell/world.yaml", {"id": "ours", **post}, "cell/old.scene"]
    request = {"urdf": "arm.urdf", "start": [0, 0], "goal": [1, 1], "scene": scene}
    jsonschema.validate(request, request_schema())
    robot, keywords = RequestSplitter(tmp_path).split(request)
    assert tmp_path / "cell/post.stl" in request_files(request, tmp_path)
    (tmp_path / "fixed.yaml").write_text(str({"scene": scene}))
    fixed = read_fixed_scene(str(tmp_path / "fixed.yaml")).placed(ROBOT)
    assert list(fixed.objects) == ["theirs", "ours", "my post"]
    read = make_task(robot, **keywords)
    monkeypatch.chdir(tmp_path)
    for task in (read, make_task(ROBOT, [0, 0], [1, 1], scene=tuple(scene))):
        solids = task.scene.solids
        assert [solid.link for solid in solids] == ["theirs", "ours", "my post", "my post"]
        assert [solid.mesh.bounds.max() for solid in solids[:2]] == [3, 2]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ({"link_padding": [{"link_name": "fore", "padding": 0.1}]}, "has link_padding"),
        ({"is_diff": True}, "has is_diff"),
        ({"robot_state": {"joint_state": {"name": ["a"], "position": [1]}}}, "has a joint_state"),
        ({"robot_state": {"attached_collision_objects": [{}]}}, "has attached objects"),
        (
            {
                "allowed_collision_matrix": {
                    "default_entry_names": ["a"],
                    "default_entry_values": [1],
                }
            },
            "has a collision matrix",
        ),
        (["cell.yaml"], "Only the request's own list"),
        ([ball("ball")], "also that of another object"),
        ([ball(f"b{count}") for count in range(2000)], "over 2000 objects"),
    ],
)
def test_nothing_of_a_listed_file_is_dropped(tmp_path, content, words):
    (tmp_path / "cell.yaml").write_text(str(content))
    with refused(words):
        make_task(ROBOT, [0, 0], [1, 1], scene=[tmp_path / "cell.yaml", ball("ball")])


def test_a_goal_over_ros_cannot_list_a_file():
    with refused("options name no files"):
        parse_options(str({"scene": [ball("ball"), "cell.yaml"]}))

"""Points and octomaps in all their forms give the same cubes, or one clear error."""

import json
import subprocess

import numpy as np
import pytest
import trimesh
import yaml
from points import cloud, cubes_of, filled, rounded
from pypcd4 import Encoding, PointCloud
from refusals import refused, warned
from scenes import box, gantry

from riem_planner.collision.clouds import voxels
from riem_planner.request.files import RequestSplitter, parse_options
from riem_planner.request.input_files import request_files
from riem_planner.request.keywords import make_task

ROBOT, START = gantry(), [-0.8, -0.8, -0.8]
POINTS = np.float32(filled((-0.03, 0.2, 0), (0.02, 0.24, 0.02)))
CUBES = rounded(POINTS)
WITH_NAN = np.vstack([POINTS, np.full((2, 3), np.nan, np.float32)])


def read(item, **request):
    return cubes_of(ROBOT, START, [item], **request)


def warnings(*scene, start=START, **request):
    return make_task(ROBOT, start, start, scene=list(scene), **request).warnings


def write(path, form):
    """Each by the usual library for its format."""
    if path.suffix == ".npy":
        np.save(path, np.asfortranarray(WITH_NAN.astype(">f8")))
    elif path.suffix == ".ply":
        coloured = trimesh.PointCloud(WITH_NAN, np.full((len(WITH_NAN), 4), 200))
        path.write_bytes(coloured.export(file_type="ply", encoding=form))
    else:
        table = np.column_stack([WITH_NAN, np.ones(len(WITH_NAN))])
        PointCloud.from_xyzi_points(table).save(path, Encoding(form))
    return path


FILES = [("npy", ""), ("ply", "ascii"), ("ply", "binary")]
FILES += [("pcd", form) for form in ("ascii", "binary", "binary_compressed")]


@pytest.mark.parametrize(
    "points",
    [
        WITH_NAN,
        WITH_NAN.reshape(6, 7, 3),
        np.rec.fromarrays([*WITH_NAN.T, WITH_NAN[:, 0]], names="x,y,z,intensity"),
        WITH_NAN.tolist(),
        [*POINTS.tolist(), [None, None, None], ["nan", 0, 0], [0, ".inf", 0]],
        [dict(zip("zyx", map(str, row[::-1]), strict=True)) for row in WITH_NAN],
    ],
    ids=["array", "image", "fields", "rows", "spelt out", "named"],
)
def test_points_in_python(points):
    assert read(cloud(points)) == CUBES
    assert warned(warnings(cloud(points)), "'scan'", "not finite", "counts as free")


@pytest.mark.parametrize(("suffix", "form"), FILES)
def test_a_file_gives_the_same_cubes_and_one_cut_short_is_refused(tmp_path, suffix, form):
    path = write(tmp_path / f"scan.{suffix}", form)
    content = path.read_bytes()
    assert read(cloud(path)) == CUBES
    if form == "ascii":
        path.write_bytes(content.replace(b"\n", b" \r\n"))
        assert read(cloud(path)) == CUBES
    for end in (content.rindex(b"\n", 0, -30) + 1, len(content) - 48, 20, 0):
        path.write_bytes(content[:end])
        with refused(path.name, "cut short"):
            read(cloud(path))


def test_a_file_is_found_from_the_file_that_names_it_and_is_protected(tmp_path, pendulum_urdf):
    (folder := tmp_path / "cell").mkdir()
    path = write(folder / "scan.pcd", "binary")
    (folder / "cell.yaml").write_text(yaml.safe_dump([cloud("scan.pcd")]))
    for scene in ("cell/cell.yaml", [cloud("cell/scan.pcd")]):
        request = {"urdf": str(pendulum_urdf), "start": [0, 0], "goal": [1, 0], "scene": scene}
        assert cubes_of(ROBOT, START, RequestSplitter(tmp_path).split(request)[1]["scene"]) == CUBES
        assert path in request_files(request, tmp_path)
    for item in (cloud(str(path)), {"id": "map", "octomap": "map.bt"}):
        with refused("options name no files"):
            parse_options(json.dumps({"scene": [item]}))


def test_the_grid_lies_in_the_frame_of_the_object():
    pose = {"position": [0.1234, 0, 0], "rpy": [0, 0, "90 deg"]}
    assert read(cloud([[0.21, 0.01, -0.01]], 0.1, pose=pose)) == rounded([[0.0734, 0.25, -0.05]])


@pytest.fixture(scope="module")
def octree(tmp_path_factory):
    """A folder with OctoMap's own files of one tree, and the centres of its occupied cells."""
    folder = tmp_path_factory.mktemp("maps")
    occupied = np.vstack([filled((0, -0.2, 0.2), (0.2, 0, 0.4), 0.05), [[-0.325, 0.425, -0.025]]])
    # One scan from the origin: the rays leave free cells, and the block becomes a single leaf.
    np.savetxt(folder / "scan.log", occupied, header="NODE 0 0 0 0 0 0", comments="")
    for command in (
        "log2graph scan.log scan.graph",
        "graph2tree -i scan.graph -o map.bt -res 0.05",
    ):
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    (folder / "map.bt.ot").rename(folder / "map.ot")
    return folder, occupied


@pytest.mark.parametrize("name", ["map.bt", "map.ot"])
def test_an_octomap_as_a_file_and_in_a_planning_scene(octree, name, tmp_path):
    folder, occupied = octree
    assert read({"id": "map", "octomap": folder / name}) == rounded(occupied)
    content = (folder / name).read_bytes()
    data = np.frombuffer(content.partition(b"\ndata\n")[2], np.int8).tolist()
    message = {"binary": name == "map.bt", "id": "OcTree", "resolution": 0.05, "data": data}
    placed = {"header": {"frame_id": "base"}, "origin": {"position": {"x": 0.01, "y": 0, "z": 0}}}
    (tmp_path / "scene.yaml").write_text(
        yaml.safe_dump({"world": {"octomap": {**placed, "octomap": message}}})
    )
    assert cubes_of(ROBOT, START, tmp_path / "scene.yaml") == rounded(
        np.add(occupied, [0.01, 0, 0])
    )
    for end in range(len(content) - len(data) + 1, len(content), 13):
        (tmp_path / name).write_bytes(content[:end])
        with refused("cut short"):
            read({"id": "map", "octomap": tmp_path / name})
    for wrong, words in (([*data[:8], "..."], "--full-length"), (data * 2, "after its tree")):
        with refused(words):
            read({"id": "map", "octomap": message | {"data": wrong}})


@pytest.mark.parametrize(
    ("item", "words"),
    [
        ({"id": "scan", "points": POINTS}, "needs 'voxel'"),
        (cloud(POINTS, 10), "from 0.001 to 1"),
        (cloud(POINTS.T), "shape (3, 40)"),
        (cloud([[0, 0, 0], [0, 1]]), "point 2 needs 3 numbers"),
        (cloud([[0, 0, "a"]]), "point 1"),
        (cloud([0, 0, 0]), "point 1 must be a list"),
        (cloud(WITH_NAN[-2:]), "has seen nothing"),
        (cloud([[1e9, 0, 0]]), "in metres"),
        (cloud(__file__), ".ply, .pcd, .npy"),
        (cloud(POINTS, header={"frame_id": "z_carriage"}), "moves with the arm"),
        (cloud(POINTS, octomap="map.bt"), "its own cells"),
        (box("crate", (0, 0, 0), (1, 1, 1)) | {"voxel": 0.01}, "apply to 'points'"),
        ({"id": "map", "octomap": __file__}, "no octomap's header"),
        ({"id": "map", "octomap": {"binary": True, "resolution": 1, "data": [2, 0]}}, "at most"),
        (
            {"id": "map", "octomap": {"binary": True, "resolution": 1, "data": [3, 0] * 20}},
            "deeper",
        ),
    ],
)
def test_bad_clouds_are_refused(item, words):
    with refused(item["id"], words):
        read(item)


def test_too_many_points_a_mesh_and_a_carried_cloud_are_refused(tmp_path, monkeypatch):
    trimesh.creation.box().export(tmp_path / "crate.ply")
    with refused("has faces", "'meshes'"):
        read(cloud(tmp_path / "crate.ply"))
    for carried in ({"id": "scan"}, cloud(POINTS, name="part")):
        with refused("cannot be carried"):
            read(cloud(POINTS), attached=[{"link_name": "z_carriage", "object": carried}])
    monkeypatch.setattr(voxels, "MAX_POINTS", 10)
    for points in (POINTS, write(tmp_path / "scan.pcd", "ascii")):
        with refused("at most 10"):
            read(cloud(points))


def test_doubtful_clouds_get_a_warning():
    assert not warnings(cloud(POINTS))
    assert warned(warnings(cloud([])), "no obstacle")
    assert warned(warnings(cloud(1000 * POINTS)), "millimetres")
    assert warned(warnings(cloud(POINTS), ignore="collisions"), "collisions are ignored")


def test_points_on_the_robot_and_its_load_are_skipped_with_a_warning():
    """The last point is 25 mm from the ball, in a cube that the ball touches."""
    held = {"link_name": "z_carriage", "object": box("part", (0, 0, -0.3), (0.1, 0.1, -0.1))}
    points = [[0, 0, 0], [0, -0.069, 0], [0.05, 0.115, -0.2], [0.05, 0.125, -0.2], [0.075, 0, 0]]
    request = {"attached": [held | {"mass": 1}]}
    left = cubes_of(ROBOT, [0, 0, 0], [cloud(points, 0.04)], **request)
    assert left == rounded([[0.06, 0.14, -0.18], [0.06, 0.02, 0.02]])
    found = warnings(cloud(points, 0.04), start=[0, 0, 0], **request)
    assert warned(found, "3 points", "z_carriage, part", "20 mm", "not avoided")
    assert len(cubes_of(ROBOT, [0, 0, 0], [cloud(points, self_margin=0)], **request)) == 4
    assert not cubes_of(ROBOT, [0, 0, 0], [cloud(points, self_margin=0.03)], **request)

"""Paths as people give them, in requests and in CSV files."""

import numpy as np
import pytest
from refusals import refused
from robots import joint, link, two_link
from scipy.spatial.transform import Rotation

from riem_planner import Robot
from riem_planner.request.files import RequestSplitter, parse_options
from riem_planner.request.keywords import make_task

TEXT = two_link(
    link("table"), joint("stand", "base", "table", "fixed", (1, 0, 0), (0, 0, np.pi / 2))
)
ROBOT, GOAL = Robot.from_urdf(TEXT), {"frame": "tool", "position": [0.8, 0, 0]}
QUARTER = Rotation.from_euler("z", np.pi / 2)


def path_of(path, goal=GOAL, **more):
    return make_task(ROBOT, [0.9, -1.4], goal, path=path, **more).phases[0].path


@pytest.mark.parametrize("point", [[0.1, 0.2, 0.3], {"position": [0.1, 0.2, 0.3]}])
def test_a_single_point_needs_no_list_round_it(point):
    assert path_of({"type": "line", "through": point}).points.tolist() == [[0.1, 0.2, 0.3]]


def test_points_may_be_given_in_a_work_frame():
    through = [{"position": [0.1, 0.2, 0.3], "rpy": [0, 0, "90 deg"]}]
    path = path_of({"type": "line", "through": through, "relative_to": "table"})
    assert path.frame == "tool"
    np.testing.assert_allclose(path.points, [[0.8, 0.1, 0.3]])
    np.testing.assert_allclose(path.rotations[0], (QUARTER * QUARTER).as_matrix(), atol=1e-12)


@pytest.mark.parametrize(
    ("text", "units"),
    [
        ("0.1,0.2,0.3,0,0,0.70710678,0.70710678\n", None),
        ("0.1 0.2 0.3 0 0 90\n", "degrees"),
        (
            "Seam 4\ntime;Z [mm];x [mm];y [mm];roll;pitch;yaw [deg]\n0,5;300;100;200;0;0;90,0\n",
            None,
        ),
    ],
)
def test_poses_are_read_from_a_file_beside_the_request(tmp_path, text, units):
    (tmp_path / "arm.urdf").write_text(TEXT)
    (tmp_path / "seam.csv").write_text(text)
    request = {"urdf": "arm.urdf", "start": [0, 0], "goal": GOAL, "units": units}
    request["path"] = {"type": "line", "through": "seam.csv"}
    robot, keywords = RequestSplitter(tmp_path).split(request)
    path = make_task(robot, **keywords).phases[0].path
    np.testing.assert_allclose(path.points, [[0.1, 0.2, 0.3]])
    np.testing.assert_allclose(path.rotations[0], QUARTER.as_matrix(), atol=1e-7)


def test_joint_rows_are_read_by_name(tmp_path):
    (file := tmp_path / "rows.csv").write_text("elbow [deg],shoulder\n90,0.5\n45,0.25\n")
    path = path_of({"type": "joints", "through": file}, [0, 0])
    np.testing.assert_allclose(path.points, [[0.5, np.pi / 2], [0.25, np.pi / 4]])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x,y,z,qx\n1,2,3,4\n", "needs the columns"),
        ("x,y,z,yaw2\n1,2,3,4\n", "Did you mean 'yaw'"),
        ("1,2,3,4\n", "no header"),
        ("x,y,z\n1,2,3\n1,,3\n", "line 3"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, text, words):
    (file := tmp_path / "seam.csv").write_text(text)
    with refused("seam.csv", words):
        path_of({"type": "line", "through": str(file)})


@pytest.mark.parametrize(
    ("path", "more", "words"),
    [
        ("lin", {}, "Did you mean 'line'"),
        ("arc", {}, "one position in 'through'"),
        ("line", {"goal": [0, 0]}, "needs a frame"),
        ("line", {"via": [[0, 1]]}, "no via points"),
        ({"type": "line", "tolerance": {"joints": 0.1}}, {}, "'joints' has no meaning"),
        ({"type": "joints", "tolerance": {"position": 0.1}}, {}, "'position' has no meaning"),
        ({"type": "line", "tolerance": {"position": 0}}, {}, "position must be from"),
        ({"type": "line", "tolerance": {"tilt": -1}}, {}, "at least"),
        ({"type": "joints", "through": [[1, 2, 3]]}, {}, "point 1 has 3 values"),
        (
            {"type": "line", "through": [{"position": [1, 0, 0], "rpy": [0, 0, 0]}, [1, 0, 1]]},
            {},
            "point 2 has no orientation",
        ),
        (None, {"tool_speed": {"frame": "tool", "limit": 1, "steady": True}}, "needs a line"),
    ],
)
def test_a_bad_path_is_refused(path, more, words):
    with refused(words):
        path_of(path, **more)


def test_another_process_cannot_name_a_file():
    with refused("options name no files"):
        parse_options("path: {type: line, through: seam.csv}")

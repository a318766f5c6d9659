"""Scenes in requests and in MoveIt's files."""

import numpy as np
import pytest
import yaml
from refusals import refused, warned
from robots import joint, link, two_link
from scenes import box, box_triangles, mesh, primitive

from riem_planner.model.robot import Robot
from riem_planner.request.files import RequestSplitter, parse_options
from riem_planner.request.keywords import make_task

STAND = link("stand"), joint("bolt", "base", "stand", "fixed", (0, 0, 1), (0, 0, np.pi / 2))
BALL = primitive("ball", "sphere", [0.1])
ECHOED = """\
name: cell
robot_state:
  joint_state: {name: [shoulder], position: [0.0]}
  multi_dof_joint_state:
    transforms:
    - translation: {x: 0.0, y: 0.0, z: 0.0}
      rotation: {x: 0.0, y: 0.0, z: 0.0, w: 1.0}
  attached_collision_objects:
  - link_name: tool
    object:
      header: {frame_id: tool}
      id: part
      primitives:
      - {type: 2, dimensions: [0.02]}
      primitive_poses:
      - position: {x: 0.1, y: 0.0, z: 0.0}
        orientation: {x: 0.0, y: 0.0, z: 0.0, w: 0.0}
    touch_links: [upper]
    detach_posture: {joint_names: [], points: []}
    weight: 0.5
fixed_frame_transforms:
- header: {frame_id: world}
  child_frame_id: base
  transform: {translation: [0, 0, 0], rotation: [0, 0, 0, 1]}
allowed_collision_matrix:
  entry_names: [can, fore, upper]
  entry_values:
  - enabled: [false, true, false]
  - enabled: [true, false, false]
  - enabled: [false, false, false]
  default_entry_names: []
  default_entry_values: []
link_padding:
- {link_name: fore, padding: 0.01}
link_scale:
- {link_name: fore, scale: 1.0}
world:
  collision_objects:
  - header:
      stamp: {sec: 0, nanosec: 0}
      frame_id: world
    pose:
      position: {x: 1.0, y: 2.0, z: 3.0}
      orientation: {x: 0.0, y: 0.0, z: 0.0, w: 1.0}
    id: can
    type: {key: '', db: ''}
    primitives:
    - type: 3
      dimensions: [0.14, 0.03]
      polygon: {points: []}
    primitive_poses:
    - position: {x: 0.0, y: 0.0, z: 0.5}
      orientation: {x: 0.0, y: 0.0, z: 0.0, w: 1.0}
    meshes: []
    planes: []
    operation: "\\0"
  octomap:
    octomap: {binary: false, id: '', resolution: 0.0, data: []}
is_diff: false
---
"""


def task(start=(0, 0), **request):
    return make_task(Robot.from_urdf(two_link(*STAND)), start, [1, 1], **request)


def held(item, **keys):
    return [{"link_name": "tool", "object": item, **keys}]


def test_poses_compose_from_the_frame_outward():
    item = primitive("can", "cylinder", (0.3, 0.05), (0.1, 0, 0))
    item |= {"header": {"frame_id": "stand"}}
    item |= {"pose": {"position": [1, 0, 0], "orientation": [0, 0, 0.5**0.5, 0.5**0.5]}}
    (solid,) = task(scene=[item]).scene.solids
    assert (solid.body, solid.kind, solid.size) == (0, "cylinder", (0.05, 0.3))
    assert solid.placement.translation == pytest.approx([-0.1, 1, 1])


@pytest.mark.parametrize(
    ("yaw", "units"), [(np.pi / 2, None), ("90 deg", None), ("90 deg", "degrees")]
)
def test_an_object_may_be_turned_by_rpy(yaw, units):
    item = primitive("can", "sphere", [0.05], (0.1, 0, 0)) | {"pose": {"rpy": [0, 0, yaw]}}
    (solid,) = task(scene=[item], units=units).scene.solids
    assert solid.placement.translation == pytest.approx([0, 0.1, 0])


def test_a_planning_scene_as_ros_prints_it(tmp_path):
    (tmp_path / "cell.yaml").write_text(ECHOED)
    made = task(scene=tmp_path / "cell.yaml")
    can, part = made.scene.solids
    assert (can.link, can.size) == ("can", (0.03, 0.14))
    assert can.placement.translation == pytest.approx([1, 2, 3.5])
    assert (part.body, part.placement.translation[0]) == (2, pytest.approx(0.5))
    pairs = ("can", "fore"), ("part", "tool"), ("part", "upper")
    assert made.scene.allowed == set(map(frozenset, pairs))
    assert made.scene.clearance == 0.01
    extra = made.robot.gravity_torque([0, 0]) - task().robot.gravity_torque([0, 0])
    assert extra == pytest.approx(0.5 * 9.81 * np.array([1.1, 0.5]))


def test_a_default_entry_yields_to_the_pair_s_own():
    matrix = {"entry_names": ["ball", "fore"], "entry_values": [[0, 0], [0, 0]]}
    matrix |= {"default_entry_names": ["ball"], "default_entry_values": [True]}
    scene = {"world": {"collision_objects": [BALL]}, "allowed_collision_matrix": matrix}
    allowed = task(scene=scene).scene.allowed
    assert {"ball", "upper"} in allowed
    assert {"ball", "fore"} not in allowed


@pytest.mark.parametrize("as_mesh", [False, True])
def test_an_attached_object_has_the_inertia_of_its_shape(as_mesh):
    corners = (0, -0.1, -0.15), (0.1, 0.1, 0.15)
    part = mesh("part", box_triangles(*corners)) if as_mesh else box("part", *corners)
    inertia = np.array([0.13, 0.1, 0.05]) * 2 / 12
    payload = {"frame": "tool", "mass": 2, "com": [0.05, 0, 0], "inertia": inertia}
    for ignore in ([], ["collisions"]):
        robot = task(attached=held(part, mass=2), ignore=ignore).robot
        expected = task(payload=payload).robot.mass_matrix([0.3, 0.7])
        assert robot.mass_matrix([0.3, 0.7]) == pytest.approx(expected)
    assert warned(task(attached=held(part)).warnings, "'part'", "no 'mass'")


def test_an_object_is_picked_up_where_it_stands():
    standing = primitive("part", "sphere", [0.02], (0, 0, 1.1))
    framed = standing | {"header": {"frame_id": "base"}}
    for request in (
        {"scene": [standing], "attached": held({"id": "part"})},
        {"attached": held(framed)},
    ):
        (solid,) = task([np.pi / 2, 0], **request).scene.solids
        assert solid.body == 2
        assert solid.placement.translation == pytest.approx([0.5, 0, 0])


def test_files_are_found_from_the_file_that_names_them(tmp_path):
    (tmp_path / "cell").mkdir()
    (tmp_path / "arm.urdf").write_text(two_link())
    (tmp_path / "cell" / "fin.obj").write_text("v 0 0 0\nv 100 0 0\nv 0 200 0\nf 1 2 3\n")
    inner = [{"id": "fin", "meshes": [{"filename": "fin.obj", "scale": 0.001}]}]
    outer = [{"id": "fin", "meshes": [{"filename": "cell/fin.obj", "scale": [0.001] * 3}]}]
    (tmp_path / "cell" / "scene.yaml").write_text(yaml.safe_dump(inner))
    for scene in ("cell/scene.yaml", outer):
        request = {"urdf": "arm.urdf", "start": [0, 0], "goal": [1, 1], "scene": scene}
        robot, keywords = RequestSplitter(tmp_path).split(request)
        (solid,) = make_task(robot, **keywords).scene.solids
        assert solid.mesh.triangles.max(axis=(0, 1)) == pytest.approx([0.1, 0.2, 0])


@pytest.mark.parametrize(
    "text",
    [
        "scene: cell.yaml",
        "scene: [{id: a, meshes: [{filename: a.stl}]}]",
        "scene: {world: {collision_objects: [{id: a, meshes: [{filename: a.stl}]}]}}",
        "attached: [{link_name: tool, object: {id: a, meshes: [{filename: a.stl}]}}]",
    ],
)
def test_options_from_another_process_name_no_file(text):
    with refused("name no files"):
        parse_options(text)


@pytest.mark.parametrize(
    ("request_keys", "words"),
    [
        ({"scene": [BALL | {"header": {"frame_id": "world"}}]}, ["'ball'", "unknown frame"]),
        ({"scene": [BALL | {"header": {"frame_id": "fore"}}]}, ["moves with the arm"]),
        ({"scene": [BALL, BALL]}, ["another object"]),
        ({"scene": [BALL | {"id": "fore"}]}, ["a link"]),
        ({"scene": [BALL | {"operation": 1}]}, ["operation"]),
        ({"scene": [BALL | {"planes": [{"coef": [0, 0, 1, 0]}]}]}, ["planes"]),
        ({"scene": [BALL | {"primitive_poses": [{}, {}]}]}, ["1 primitives and 2"]),
        ({"scene": [BALL | {"primitive_pose": []}]}, ["Did you mean 'primitive_poses'"]),
        ({"scene": [primitive("a", 4, [1, 1])]}, ["'cone'"]),
        ({"scene": [primitive("a", "box", [1, 1])]}, ["[x, y, z]"]),
        ({"scene": [primitive("a", "cylinder", [1, -1])]}, ["radius", "above 0"]),
        ({"scene": [primitive("a", "sphere", [1], orientation=(1, 1, 0, 0))]}, ["unit quaternion"]),
        ({"scene": [BALL | {"pose": {"rpy": [0, 0, 90]}}]}, ["'ball'", "'90 deg'"]),
        ({"scene": [BALL | {"pose": {"rpy": [0, 0, 5]}}], "units": "degrees"}, ["unclear"]),
        (
            {"scene": [BALL | {"pose": {"rpy": [0, 0, 1], "orientation": [1, 0, 0, 0]}}]},
            ["'ball'", "Keep one"],
        ),
        ({"scene": [mesh("a", [[0, 0, np.nan]] * 3)]}, ["finite"]),
        (
            {"scene": [{"id": "a", "meshes": [{"vertices": [[0] * 3], "triangles": [[0, 1, 0]]}]}]},
            ["the vertex 1"],
        ),
        ({"scene": {"world": {"octomap": {"octomap": {"data": [1]}}}}}, ["octomap"]),
        ({"scene": {"link_scale": [{"link_name": "fore", "scale": 2}]}}, ["link_scale"]),
        ({"scene": {"wrld": {}}}, ["Did you mean 'world'"]),
        ({"scene": "missing.yaml"}, ["cannot find"]),
        ({"attached": held({"id": "part"})}, ["'part'", "no 'primitives'"]),
        ({"attached": held(BALL, mass=-1)}, ["mass", "0 or more"]),
        ({"attached": held(BALL, touch_links=["uper"])}, ["Did you mean 'upper'"]),
        ({"scene": [BALL], "allowed_contacts": [["bal", "fore"]]}, ["Did you mean 'ball'"]),
        ({"scene": [BALL], "allowed_contacts": ["ball", "fore"]}, ["[[part, table]]"]),
        ({"clearance": 20}, ["in metres"]),
    ],
)
def test_what_cannot_be_honoured_is_refused(request_keys, words):
    with refused(*words):
        task(**request_keys)

"""What the page and the viewer say and draw, measured without a browser."""

from pathlib import Path

import numpy as np
import pytest
from robots import collision, two_link
from scenes import gantry, primitive

from riem_planner import PlannerError, Robot, plan
from riem_planner.collision.shapes.mesh_files.reading import read_surface
from riem_planner.inputs.files import locate_mesh
from riem_planner.pages.portrait import plan_portrait, refusal_portrait
from riem_planner.pages.scenery.drawing import Caption, Skin, Wire
from riem_planner.pages.scenery.marks import FAULT, PRESCRIBED
from riem_planner.pages.scenery.visual_meshes import mesh_skins
from riem_planner.request.keywords import make_task

ROOT = Path(__file__).parents[2]
ARM = Robot.from_urdf(ROOT / "urdf" / "arm.urdf.xacro")
HOME = [0, 0.3, 1.4, 0, 1.44, 0]
DOWN = {"frame": "tool", "rpy": [0, "180 deg", 0]}
BLOCK = primitive("block", "box", [0.1, 0.1, 0.1], (0.45, 0.3, 0.2))
GREY = (0.5, 0.5, 0.5, 1.0)


def parts(portrait, layer, kind):
    nodes = (node for name, node in portrait.drawing.nodes.items() if name.startswith(layer))
    return [part for node in nodes for part in node.parts if isinstance(part, kind)]


def refused(robot, start, goal=None, **keywords):
    with pytest.raises(PlannerError) as caught:
        plan(robot, start, goal, **keywords)
    return refusal_portrait(make_task(robot, start, goal, **keywords), caught.value)


def tool_of(portrait):
    return portrait.drawing.nodes["/frames/0"].poses[0, :3, 3]


@pytest.mark.parametrize("obstacle", ["ball", "cloud"])
def test_the_closest_pair_is_where_geometry_puts_it(obstacle):
    """The gantry's ball, of radius 0.05, passes along x."""
    item = primitive("it", "sphere", [0.1], (0.205, 0.3, 0))
    if obstacle == "cloud":  # one cube, from 0.2 to 0.21 in x and y, and another far away
        item = {"id": "it", "points": [[0.205, 0.205, 0.001], [-0.3, 0.6, 0]], "voxel": 0.01}
    closest = plan_portrait(plan(gantry(), [-0.5, 0, 0], [0.5, 0, 0], scene=[item])).closest
    assert closest.solids[1].link == "it"
    assert closest.distance == pytest.approx(0.15, abs=1e-4)
    assert closest.points == pytest.approx(np.array([[0.205, 0.05, 0], [0.205, 0.2, 0]]), abs=6e-3)


@pytest.mark.parametrize(
    ("keywords", "pace"),
    [
        ({"cost": "time"}, "held back by the velocity limit of 'waist'"),
        ({"cost": "time", "effort_scaling": 0.5, "duration": 9}, "as asked"),
        ({"cost": {"time": 1, "acceleration": 100}}, "at the pace that its cost sets"),
    ],
)
def test_the_headline_says_what_sets_the_pace(keywords, pace):
    if "duration" in keywords:
        keywords = keywords | {"cost": "acceleration"}
    trajectory = plan(ARM, HOME, [2.5, *HOME[1:]], **keywords)
    assert plan_portrait(trajectory).headline == f"Verified: {trajectory.duration:.3f} s, {pace}"


def test_tool_speed_and_tilt_are_those_of_the_frame_and_limited_only_in_their_step():
    level = [{"upright": {"frame": "tool", "axis": [0, 0, -1], "within": "5 deg"}}]
    first = {"goal": [0.8, *HOME[1:]], "keep": level, "tool_speed": {"frame": "tool", "limit": 0.4}}
    last = {"goal": {"frame": "tool", "by": [0, 0, 0.1]}, "path": "line"}
    trajectory = plan(ARM, HOME, steps=[first | {"wait": 0.1}, last], cost="time")
    portrait = plan_portrait(trajectory)
    found = {one.kind: one for one in portrait.quantities}
    times = np.linspace(0, trajectory.duration, len(found["upright"].values))
    poses = [ARM.frame_pose(q, "tool") for q in trajectory.sample(times).positions]
    speeds = np.gradient([pose.translation for pose in poses], times, axis=0)[1:-1]
    tilts = np.degrees(np.arccos(np.clip([-pose.rotation[2, 2] for pose in poses], -1, 1)))
    assert found["tool_speed"].values[1:-1, 0] == pytest.approx(
        np.linalg.norm(speeds, axis=1), abs=0.03
    )
    assert found["upright"].values[:, 0] == pytest.approx(tilts, abs=1e-4)
    during = times < trajectory.steps[0].end_time
    assert found["upright"].most[:, 0] == pytest.approx(np.where(during, 5, np.inf))
    assert found["tool_speed"].most[:, 0] == pytest.approx(np.where(during, 0.4, np.inf))
    (line,) = (wire for wire in parts(portrait, "/paths", Wire) if wire.colour == PRESCRIBED)
    assert np.ptp(line.segments, axis=(0, 1)) == pytest.approx([0, 0, 0.1], abs=3e-4)
    assert [caption.text for caption in parts(portrait, "/steps", Caption)] == ["step 1", "step 2"]


INSIDE = DOWN | {"position": [0.45, 0.3, 0.2]}


@pytest.mark.parametrize(
    "keywords",
    [
        {"goal": INSIDE},
        {"goal": {"any_of": [DOWN | {"position": [3, 0, 0]}, INSIDE]}},
        {"steps": [{"goal": [-0.5, *HOME[1:]]}, {"goal": INSIDE}, {"goal": HOME}]},
    ],
)
def test_a_collision_shows_its_posture_with_the_pair_in_red(keywords):
    portrait = refused(ARM, HOME, scene=[BLOCK], **keywords)
    assert portrait.headline == "No plan: goal in collision"
    assert tool_of(portrait) == pytest.approx(INSIDE["position"], abs=1e-5)
    assert parts(portrait, "/objects", Skin)[0].colour[:3] == FAULT[:3]
    (gripper,) = parts(portrait, "/fault", Skin)
    assert gripper.vertices.mean(axis=0) == pytest.approx([0.45, 0.3, 0.24], abs=1e-3)


def test_a_blocked_path_shows_where_the_arm_first_meets_the_obstacle():
    steps = [
        {"goal": DOWN | {"position": [0.45, 0, 0.2]}},
        {"goal": DOWN | {"position": [0.45, 0.5, 0.2]}, "path": "line"},
    ]
    portrait = refused(ARM, HOME, scene=[BLOCK], steps=steps)
    assert tool_of(portrait) == pytest.approx([0.45, 0.22, 0.2], abs=0.025)  # it touches at 0.2
    (line,) = parts(portrait, "/paths", Wire)
    assert np.ptp(line.segments, axis=(0, 1)) == pytest.approx([0, 0.5, 0], abs=1e-9)


def test_a_goal_out_of_reach_shows_the_nearest_miss():
    portrait = refused(ARM, HOME, {"frame": "tool", "position": [1.2, 0, 0.25]})
    (gap,) = parts(portrait, "/fault", Wire)
    assert gap.segments[0] == pytest.approx(np.array([[0.95, 0, 0.25], [1.2, 0, 0.25]]), abs=2e-3)


@pytest.mark.parametrize(
    "name",
    ["panda_description/meshes/visual/link6.dae", "ur_description/meshes/ur5/visual/base.dae"],
)
def test_a_vendors_visual_mesh_has_its_colours_and_the_size_that_the_planner_reads(name):
    path, scale = locate_mesh(f"package://example-robot-data/robots/{name}", None), (1.0, 2.0, 3.0)
    skins, corners = mesh_skins(path, scale, GREY), read_surface(path, scale).triangles
    drawn = np.vstack([skin.vertices for skin in skins])
    assert len(skins) > 1
    assert drawn.min(axis=0) == pytest.approx(corners.min(axis=(0, 1)), abs=1e-5)
    assert drawn.max(axis=0) == pytest.approx(corners.max(axis=(0, 1)), abs=1e-5)


@pytest.mark.parametrize(
    "other", ["", '<visual><geometry><box size=".01 .01 .01"/></geometry></visual>']
)
def test_a_missing_visual_costs_a_warning_and_the_collision_shape_stands_in(other):
    visual = other + '<visual><geometry><mesh filename="gone.dae"/></geometry></visual>'
    robot = Robot.from_urdf(two_link(fore=visual + collision('<sphere radius="0.05"/>')))
    portrait = plan_portrait(plan(robot, [0, 0], [1, 0]))
    assert any("visuals of" in text and "gone.dae" in text for text in portrait.warnings)
    *others, skin = parts(portrait, "/robot/2", Skin)
    assert len(others) == bool(other)
    assert np.linalg.norm(skin.vertices, axis=1) == pytest.approx(0.05)


def test_objects_have_their_names_and_the_colours_of_the_request_or_of_moveit():
    names = ["hex", "listed", "moveit", "box1", "box2", "other"]
    objects = [primitive(name, "sphere", [0.01], (i, 1, 1)) for i, name in enumerate(names)]
    objects[0]["color"], objects[1]["color"] = "#FF0000", [0, 1, 0, 0.5]
    stated = [{"id": "moveit", "color": {"r": 0, "g": 0, "b": 1, "a": 1}}, {"id": "box1"}, None]
    scene = {"world": {"collision_objects": objects}, "object_colors": stated}
    portrait = plan_portrait(plan(gantry(), [0, 0, 0], [0.1, 0, 0], scene=scene))
    colours = [skin.colour for skin in parts(portrait, "/objects", Skin)]
    assert colours[:3] == [(1, 0, 0, 1), (0, 1, 0, 0.5), (0, 0, 1, 1)]
    assert colours[3] == colours[4] != colours[5]
    assert [caption.text for caption in parts(portrait, "/names", Caption)] == names


@pytest.mark.parametrize(
    "stated",
    [
        "none",
        {"block": "red"},
        [3, "x", [1], {"id": ["block"], "color": 1}],
        [{"id": "block", "color": {"r": np.nan, "g": 300, "b": "x"}}],
        [{"id": "block", "color": {"r": 255, "g": 0, "b": 0, "a": 255}}],
        [{"id": "block", "color": {"r": 1.0, "g": 0.0, "b": 0.0, "a": 0.0}}],
    ],
)
def test_no_colour_of_moveits_refuses_a_scene_or_hides_an_obstacle(stated):
    scene = {"world": {"collision_objects": [BLOCK]}, "object_colors": stated}
    portrait = refusal_portrait(make_task(ARM, HOME, HOME, scene=scene), PlannerError("no"))
    (skin,) = parts(portrait, "/objects", Skin)
    assert skin.colour[3] > 0.1


def test_a_plan_without_the_urdfs_friction_is_not_called_verified():
    robot = Robot.from_urdf(two_link(elbow={"extra": '<dynamics friction="1"/>'}))
    headlines = [
        plan_portrait(plan(robot, [0, 0], [1, 0], duration=2, ignore=ignored)).headline
        for ignored in ([], ["friction"])
    ]
    assert [text.split(":")[0] for text in headlines] == [
        "Verified",
        "Planned with friction ignored",
    ]


@pytest.mark.parametrize("colour", ["red", [255, 0, 0], [1, 0], "#12345"])
def test_a_colour_that_cannot_be_read_is_refused_with_the_forms(colour):
    with pytest.raises(PlannerError, match=r"block.*from 0 to 1"):
        make_task(ARM, HOME, HOME, scene=[BLOCK | {"color": colour}])

"""A scene's own frames: fixed transforms, objects and subframes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from refusals import refused, warned
from robots import collision, two_link
from scenes import primitive
from scipy.spatial.transform import Rotation

from riem_planner import Robot, plan
from riem_planner.control.fixed_scene import read_fixed_scene
from riem_planner.control.objects import Objects
from riem_planner.request.keywords import make_task

ROBOT = Robot.from_urdf(two_link(fore=collision('<sphere radius="0.02"/>', (0.2, 0, 0))))
QUARTER = [0, 0, 0.5**0.5, 0.5**0.5]
TURNED = {"translation": [2, 0, 0], "rotation": QUARTER}


def ball(name, frame="", position=(0, 0, 0), **keys):
    shapes = [{"type": "sphere", "dimensions": [0.01]}]
    placed = {"header": {"frame_id": frame}, "pose": {"position": list(position)}}
    return {"id": name, "primitives": shapes, **placed, **keys}


def subframe(name, position):
    return {"subframe_names": [name], "subframe_poses": [{"position": position}]}


def transform(header, child, value=None):
    return {"header": {"frame_id": header}, "child_frame_id": child, "transform": value or {}}


def places(solids):
    return {solid.link: solid.placement.translation for solid in solids}


def read(objects, *transforms, **request):
    scene = {"world": {"collision_objects": objects}, "fixed_frame_transforms": transforms}
    task = make_task(ROBOT, [0, 0], [1, 1], scene=scene, **request)
    return places(task.scene.solids), task.warnings


@pytest.mark.parametrize("seed", range(5))
def test_objects_in_each_other_s_frames_compose_in_any_order(seed):
    random, objects, pose, expected = np.random.default_rng(seed), [], np.eye(4), {}
    for index in range(5):
        poses = []
        for _ in ("the object's", "its subframe's")[: 1 + index % 2]:
            step, turn = np.eye(4), Rotation.random(random_state=random)
            step[:3, :3], step[:3, 3] = turn.as_matrix(), random.uniform(-1, 1, 3)
            poses.append({"position": step[:3, 3].tolist(), "orientation": turn.as_quat().tolist()})
            pose = pose @ step
            expected.setdefault(f"o{index}", pose[:3, 3])
        parent = f"o{index - 1}{'' if index % 2 else '/s'}" if index else "base"
        extra = {"subframe_names": ["s"], "subframe_poses": poses[1:]} if poses[1:] else {}
        objects.append(ball(f"o{index}", parent, pose=poses[0], **extra))
    found, warnings = read([objects[index] for index in random.permutation(5)])
    assert_allclose([found[name] for name in expected], list(expected.values()), atol=1e-12)
    assert warnings == ()


def test_an_object_with_one_shape_and_no_pose_has_that_shape_s_frame():
    table = primitive("table", "box", (1, 1, 0.1), (2, 0, 0), QUARTER) | subframe("s", [5, 0, 0])
    found, warnings = read([table, ball("cup", "table", (1, 0, 0)), ball("pin", "table/s")])
    assert_allclose([found["cup"], found["pin"]], [[2, 1, 0], [5, 0, 0]], atol=1e-12)
    assert warned(warnings, "'table' has no 'pose'", "MoveIt")


def test_a_saved_scene_s_transforms_go_moveit_s_way_and_others_tf_s():
    saved = transform("base", "base"), transform("bench", "base", TURNED)
    chained = transform("bench", "jig", {"translation": [0, 0, 1]})
    objects = [ball("a", "bench", (1, 0, 0)), ball("b", "/jig", (1, 0, 0))]
    found, warnings = read(objects, chained, *saved)
    assert_allclose([found["a"], found["b"]], [[2, 1, 0], [2, 1, 1]], atol=1e-12)
    assert warnings == ()
    found, warnings = read(objects[:1], transform("base", "bench", TURNED))
    assert_allclose(found["a"], [2, 1, 0], atol=1e-12)
    assert warnings == ()
    assert warned(read(objects[:1], saved[1])[1], "pose of 'bench' in 'base'", "invert")


def test_a_planning_frame_that_the_robot_lacks_is_placed_by_its_root():
    saved = transform("map", "map"), transform("base", "map", TURNED), transform("tool", "map")
    found, warnings = read([ball("a", "map", (2, 3, 0))], *saved)
    assert_allclose(found["a"], [3, 0, 0], atol=1e-12)
    assert warned(warnings, "planning frame 'map' is not at 'base'")


def test_transforms_that_disagree_get_a_warning():
    both = transform("base", "bench", TURNED), transform("base", "bench")
    assert warned(read([], *both)[1], "'bench' contradicts")


@pytest.mark.parametrize(
    ("objects", "words"),
    [
        ([ball("a", "b"), ball("b", "a")], ["circle", "'a'", "'b'"]),
        ([ball("a", "a")], ["circle"]),
        ([ball(f"o{n}", f"o{n + 1}") for n in range(1500)], ["too long a chain"]),
        ([ball("a", "b/tpi"), ball("b", **subframe("tip", [0, 0, 0]))], ["Did you mean 'tip'"]),
        ([ball("a", "b/tip"), ball("b", subframe_names=["tip"])], ["subframe_poses"]),
        ([ball("a", "tabel"), ball("table")], ["Did you mean 'table'"]),
        ([ball("a", "held")], ["moves with the arm"]),
    ],
)
def test_a_frame_that_cannot_be_placed_is_refused(objects, words):
    with refused(*words):
        read(objects, attached=[{"link_name": "tool", "object": ball("held")}])


PEN = ball("pen", "", (0.1, 0, 0), **subframe("tip", [0.1, 0, 0]))
STANDING_PEN = PEN | {"pose": {"position": [1.1, 0, 0]}}
TARGET = 0.6 * np.array([np.cos(0.3) + np.cos(1.1), 0, np.sin(0.3) + np.sin(1.1)])
PAD = ball("pad", "", (0, 1, 0), **subframe("spot", (TARGET - [0, 1, 0]).tolist()))
WRITE = {"frame": "pen/tip", "relative_to": "pad/spot", "position": [0, 0, 0]}


@pytest.mark.parametrize(("held", "standing"), [(PEN, []), ({"id": "pen"}, [STANDING_PEN])])
def test_a_carried_subframe_is_brought_to_a_standing_one(held, standing):
    attached = [{"link_name": "tool", "object": held, "mass": 0.1}]
    made = plan(ROBOT, [0, 0], WRITE, scene=[PAD, *standing], attached=attached)
    tip = ROBOT.frame_pose(made.sample(made.duration).positions, "tool").act(np.array([0.2, 0, 0]))
    assert_allclose(tip, TARGET, atol=1e-6)


def test_a_job_names_an_object_s_frames_only_until_it_moves_it():
    at_pen = {"frame": "tool", "relative_to": "pen", "position": [-0.1, 0, 0]}
    pick = {"goal": at_pen, "pick": {"link_name": "tool", "object": {"id": "pen"}, "mass": 0}}
    made = plan(ROBOT, [1, 0], scene=[STANDING_PEN], steps=[pick, {"goal": [1, 1]}])
    there = made.sample(made.steps[0].end_time).positions
    assert_allclose(ROBOT.frame_pose(there, "tool").translation, [1, 0, 0], atol=1e-4)
    with refused("step 2: 'pen/tip'", "step 1 has picked"):
        make_task(ROBOT, [1, 0], scene=[STANDING_PEN, PAD], steps=[pick, {"goal": WRITE}])


def test_the_node_s_objects_stay_when_the_one_they_were_given_in_goes():
    q, table = np.zeros(2), primitive("table", "box", (1, 1, 0.1), (2, 0, 0), QUARTER)
    objects = Objects().changed(ROBOT, q, (), (), {"scene": [table]})
    held = [{"link_name": "tool", "object": ball("part", "table", (0, 1, 0))}]
    more = {"scene": [ball("cup", "table", (1, 0, 0))], "attached": held}
    objects = objects.changed(ROBOT, q, (), (), more)
    found = places(objects.changed(ROBOT, q, ["table"], ["part"], {}).solids)
    assert_allclose([found["cup"], found["part"]], [[2, 1, 0], [1, 0, 0]], atol=1e-12)


def test_the_node_s_fixed_scene_keeps_its_transforms():
    scene = {
        "world": {"collision_objects": [ball("cup", "bench", (1, 0, 0))]},
        "fixed_frame_transforms": [transform("base", "bench", TURNED)],
    }
    objects = Objects(fixed=read_fixed_scene(str(scene))).around(ROBOT)
    task = make_task(ROBOT, [0, 0], [1, 1], **objects.beside(ROBOT, {}))
    assert_allclose(places(task.scene.solids)["cup"], [2, 1, 0], atol=1e-12)

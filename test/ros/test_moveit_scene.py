"""What MoveIt's scene messages do to the node's objects, and following a move_group's scene."""

import json
from dataclasses import replace

import numpy as np
import pinocchio as pin
import pytest
from geometry_msgs.msg import TransformStamped
from moveit_client import MoveGroupClient
from moveit_messages import (
    ADD,
    APPEND,
    CONE,
    MOVE,
    NAMES,
    REMOVE,
    SPHERE,
    diff,
    held,
    joints,
    may_touch,
    named,
    one_cell,
    pose,
    solid,
    state,
    write_config,
    xyz,
)
from moveit_msgs import msg, srv
from refusals import refused
from ros_client import Client, Result
from shape_msgs.msg import Plane
from std_msgs.msg import Header

from riem_planner import Robot, plan
from riem_planner.control.fixed_scene import read_fixed_scene
from riem_planner.control.objects import Objects
from riem_planner.model.loading.group_tips import group_tips
from riem_planner.model.loading.moveit_config import MoveItConfig
from riem_planner.ros.moveit.describing import to_scene
from riem_planner.ros.moveit.editing import Extras, SceneEditor, Snapshot
from riem_planner.ros.moveit.shapes import Exports
from riem_planner.ros.processes import NodeProcesses

HOME = np.array([0.0, 0.3, 1.4, 0.0, 1.44, 0.0])
ASIDE = np.r_[0.9, HOME[1:]]
FLOOR = {"id": "floor", "pose": {"position": [0, 0, -0.06]}}
FLOOR["primitives"] = [{"type": "box", "dimensions": [3, 3, 0.1]}]


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    return write_config(tmp_path_factory.mktemp("arm_moveit_config"))


@pytest.fixture(scope="module")
def empty(config):
    robot = Robot.from_moveit_config(config)
    positions = dict(zip(NAMES, HOME, strict=True)) | {"finger": 0.0}
    return Snapshot(robot, positions, (), Objects(), Extras(), (), Exports())


def edited(before, *scenes):
    for scene in scenes:
        editor = SceneEditor(before)
        editor.take_scene(scene, whole=not scene.is_diff)
        before = editor.result()
    return before


def centres(snapshot):
    solids = snapshot.objects.solids
    return [(one.link, *one.placement.translation.round(9).tolist()) for one in solids]


def touching(snapshot, q=HOME):
    return snapshot.robot.collisions(q, **snapshot.objects.beside(snapshot.robot, {}))


def tool(snapshot, q=HOME):
    return snapshot.robot.frame_pose(q, "tool").translation


def test_objects_are_added_appended_moved_and_removed(empty):
    lone = solid("a", primitive_poses=[pose((1, 0, 0))])  # its frame is then its one shape's
    added = edited(empty, diff(lone, solid("b", (0, 0, 1), frame="a")))
    assert centres(added) == [("a", 1, 0, 0), ("b", 1, 0, 1)]
    longer = edited(added, diff(solid("a", (1, 1, 0), operation=APPEND)))
    quarter = pin.exp3(np.array([0, 0, np.pi / 2]))
    moved = edited(longer, diff(named("a", MOVE, pose=pose((2, 0, 0), quarter))))
    assert centres(moved) == [("a", 2, 0, 0), ("a", 1, 0, 0), ("b", 1, 0, 1)]
    assert centres(edited(moved, diff(named("a", REMOVE), named("gone", REMOVE)))) == [
        ("b", 1, 0, 1)
    ]
    assert centres(edited(moved, diff(named("", REMOVE)))) == []
    assert edited(moved, diff()).objects is moved.objects


@pytest.mark.parametrize(
    ("scene", "words"),
    [
        (diff(named("nothing", MOVE)), "'nothing'"),
        (diff(named("a", REMOVE), attached=[held(solid("a"))]), "Detach it first"),
        (diff(named("a", ADD)), "no primitives"),
        (diff(solid("a", size=(1, 1))), "dimensions"),
        (diff(solid("a", (np.nan, 0, 0))), "position"),
        (diff(solid("a", kind=5)), "prism"),
        (diff(solid("a", operation=b"\7")), "operation 7"),
        (diff(solid("tool")), "a link of the robot"),
        (diff(solid("a"), solid("a", operation=MOVE)), "MOVE takes no shapes"),
        (diff(attached=[held(named("a", ADD))]), "'a'"),
        (diff(attached=[held(solid("a", frame=""))]), "frame_id"),
        (diff(attached=[held(solid("a"), link="hand")]), "link_name"),
        (diff(link_padding=[msg.LinkPadding(link_name="hand", padding=0.1)]), "'hand'"),
        (diff(allowed_collision_matrix=may_touch("wrist", "gripper", False)), "never checked"),
    ],
)
def test_a_change_that_cannot_be_honoured_is_refused(empty, scene, words):
    with refused(words):
        edited(empty, scene)


def test_a_cone_and_a_plane_are_obstacles(empty):
    for gap, hit in ((0.002, []), (-0.002, [("gripper", "it")])):
        tip = np.add(tool(empty), [0.03, 0, -0.1 - gap])
        assert touching(edited(empty, diff(solid("it", tip, (0.2, 0.05), CONE)))) == hit
        level = Plane(coef=[2.0, 0.0, 0.0, -2 * (tool(empty)[0] + 0.05 + gap)])
        wall = solid("it", primitives=[], planes=[level])
        assert touching(edited(empty, diff(wall))) == hit


def test_a_matrix_may_name_what_is_yet_to_come_and_forgets_what_is_removed(empty):
    ball = solid("ball", np.add(tool(empty), [0.06, 0, 0.04]), (0.02,), SPHERE)
    allowed = edited(empty, diff(allowed_collision_matrix=may_touch("ball", "gripper")), diff(ball))
    assert touching(allowed) == []
    forbidden = diff(allowed_collision_matrix=may_touch("ball", "gripper", False))
    anew = diff(named("ball", REMOVE)), diff(ball)
    assert touching(edited(allowed, forbidden)) == touching(edited(allowed, *anew)) != []
    anything = msg.AllowedCollisionMatrix(default_entry_names=["ball"], default_entry_values=[True])
    assert touching(edited(empty, diff(ball, allowed_collision_matrix=anything))) == []


def test_a_padded_link_keeps_its_distance_and_no_request_lowers_it(empty):
    ball = solid("ball", np.add(tool(empty, (HOME + ASIDE) / 2), [0, 0, -0.06]), (0.02,), SPHERE)
    padding = [msg.LinkPadding(link_name="gripper", padding=0.07)]
    bare, padded = (edited(empty, diff(ball, link_padding=some)) for some in ([], padding))
    middle, robot = (HOME + ASIDE) / 2, empty.robot
    assert touching(bare, middle) == []
    assert ("gripper", "ball") in touching(padded, middle)
    motion = plan(robot, HOME, ASIDE, **padded.objects.beside(robot, {}))
    assert not any(
        ("gripper", "ball") in touching(padded, q) for q in motion.sample(motion.times)[0]
    )
    assert padded.objects.beside(robot, {"clearance": 0.01})["clearance"] == 0.07


def test_the_whole_scene_can_be_handed_back_but_the_fixed_one_stays(empty):
    objects = Objects(fixed=read_fixed_scene(json.dumps([FLOOR]))).around(empty.robot)
    cone = held(solid("cone", (0, 0, 0.1), (0.1, 0.02), CONE, "tool"), weight=2.0)
    full = diff(solid("a", (1, 0, 0.5)), attached=[cone], octomap=one_cell([0, 1, 1]))
    before = edited(replace(empty, objects=objects), full)
    scene = to_scene(before)
    assert [one.id for one in scene.world.collision_objects] == ["floor", "a"]
    assert edited(before, scene).objects is before.objects
    scene.robot_state.attached_collision_objects[0].weight = 0.0  # as MoveIt passes it on
    assert edited(before, scene).objects.carried["cone"]["mass"] == 2.0
    cleared = edited(before, msg.PlanningScene(robot_state=state(HOME, is_diff=False)))
    assert centres(cleared) == [("floor", 0, 0, -0.06)]
    for change in (
        diff(named("floor", REMOVE)),
        diff(solid("floor")),
        diff(allowed_collision_matrix=may_touch("floor", "gripper")),
    ):
        with refused("fixed scene"):
            edited(before, change)


def test_fixed_transforms_place_frames_and_the_virtual_joints(empty):
    table = TransformStamped(header=Header(frame_id="table"), child_frame_id="base_link")
    table.transform.translation.x = 1.0
    scene = diff(solid("a", (0, 1, 0), frame="table"), fixed_frame_transforms=[table])
    assert centres(edited(empty, scene)) == [("a", 1, 1, 0)]
    raised = replace(empty, static=(("world", "base_link", pin.SE3(np.eye(3), np.r_[0, 0, 0.7])),))
    assert centres(edited(raised, diff(solid("a", (1, 0, 1))))) == [("a", 1, 0, 0.3)]
    with refused("Name one of the two"):
        edited(raised, diff(solid("a", frame="")))


def test_a_detached_object_stands_where_the_arm_has_it(empty):
    carried = edited(empty, diff(solid("a", tool(empty))), diff(attached=[held(named("a", ADD))]))
    there = replace(carried, positions=carried.positions | {"waist": 0.9})
    (put,) = to_scene(
        edited(there, diff(attached=[held(named("", REMOVE))]))
    ).world.collision_objects
    np.testing.assert_allclose(xyz(put.pose.position), tool(empty, ASIDE))


def test_a_configuration_gives_the_groups_last_links_and_the_cartesian_limits(
    empty, config, tmp_path
):
    tips = group_tips(config / "arm.srdf", empty.robot.description, {})
    assert tips == {"arm": ["tool"], "wrist": ["tool"], "hand": ["left", "right"]}
    limits = MoveItConfig(config).cartesian_limits()
    assert limits == {"velocity": 0.6, "acceleration": 3.0, "angular_velocity": 1.57}
    (tmp_path / "cartesian_limits.yaml").write_text("cartesian_limits: {max_trans_vel: 1.0}")
    with refused("cartesian_limits.yaml", "max_trans_acc"):
        MoveItConfig(tmp_path).cartesian_limits()


def test_the_node_follows_a_running_move_group(empty, config):
    post, at_goal = solid("post", tool(empty, ASIDE)), joints(ASIDE)
    theirs = msg.PlanningScene(robot_model_name="arm", robot_state=state(HOME, is_diff=False))
    theirs.world.collision_objects = [post]
    parameters = {"urdf": f"{config}/arm.urdf.xacro", "moveit_config": str(config), "moveit": True}
    parameters |= {"scene_topic": "monitored_planning_scene", "moveit_namespace": "ours"}
    with NodeProcesses("move_group", "/cell") as nodes:
        nodes.start("planner_node", parameters=parameters)
        own, group = Client(nodes), MoveGroupClient(nodes, "ours/")

        def comes_to(status, words=""):
            def has_come():
                result = own.call(ASIDE, HOME)
                return result.status == status and words in result.message

            nodes.wait(has_come, words or status)

        comes_to(Result.INVALID_INPUT, "no scene has come")
        whole = srv.GetPlanningScene.Response(scene=theirs)
        nodes.node.create_service(srv.GetPlanningScene, "get_planning_scene", lambda *_: whole)
        topic = nodes.node.create_publisher(msg.PlanningScene, "monitored_planning_scene", 10)
        comes_to(Result.GOAL_IN_COLLISION, "'post'")
        assert (
            group.plan(at_goal, start=HOME).error_code.val == msg.MoveItErrorCodes.GOAL_IN_COLLISION
        )
        nodes.wait(topic.get_subscription_count, "the follower")
        topic.publish(diff(named("post", REMOVE), named("never there", REMOVE)))
        comes_to(Result.OK)
        topic.publish(diff(octomap=one_cell(tool(empty, ASIDE))))
        comes_to(Result.GOAL_IN_COLLISION, "<octomap>")
        own.change(scene=[FLOOR])
        theirs.link_scale = [msg.LinkScale(link_name="wrist", scale=1.2)]
        topic.publish(diff(link_scale=theirs.link_scale))
        comes_to(Result.INVALID_INPUT, "link_scale")
        theirs.link_scale, theirs.world.collision_objects = [], []
        theirs.robot_state.attached_collision_objects = [
            held(solid("part", (0, 0, 0.1), frame="tool"))
        ]
        comes_to(Result.OK, "'part'")
        answer = own.change()
        assert (answer.objects, answer.attached) == (["floor"], ["part"])
        nodes.node.destroy_publisher(topic)
        comes_to(Result.INVALID_INPUT, "no scene has come")

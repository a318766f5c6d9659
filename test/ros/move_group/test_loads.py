"""Objects that the arm takes up, carries and lets go."""

import numpy as np
import pinocchio as pin
from moveit_arm import ASIDE, FAR, HOME, Codes, arrived, fails, succeeds, tool, waist_at
from moveit_messages import (
    ADD,
    NAMES,
    REMOVE,
    constraints,
    diff,
    held,
    inside,
    joints,
    named,
    pose,
    solid,
    state,
    turned,
    xyz,
)
from moveit_msgs import msg


def test_an_object_that_is_let_go_in_mid_motion_stays_where_that_was(rig, group, at_home):
    assert group.apply(diff(attached=[held(solid("part", (0, 0, 0.1), (0.02,) * 3, frame="tool"))]))
    handle = group.send(joints(FAR), max_acceleration_scaling_factor=0.1, planner_id="time")
    rig.nodes.wait(lambda: rig.position[0] > 0.5, "the motion")
    then = rig.position[0]
    group.publish("attached_collision_object", held(named("part", REMOVE)))
    group.finish(handle)
    (part,) = group.scene().world.collision_objects
    angle = np.arctan2(part.pose.position.y, part.pose.position.x)
    assert then - 0.05 < angle < arrived(rig)[0] - 0.03  # braking takes 0.05 rad or more


def test_a_request_cannot_execute_with_another_load_than_the_real_one(rig, group, at_home):
    rod = held(solid("rod", (0, 0, 0.1), (0.02, 0.02, 0.2), frame="tool"))
    post = solid("post", tool(ASIDE).translation - [0, 0, 0.2], (0.05,) * 3)
    assert group.apply(diff(post, attached=[rod]))
    whole = msg.PlanningScene(is_diff=True, robot_state=state(HOME, is_diff=False))
    hit = group.move(joints(ASIDE), options={"planning_scene_diff": whole})
    fails(hit, Codes.GOAL_IN_COLLISION, "'rod'")
    shorter = held(solid("rod", (0, 0, 0.1), (0.02,) * 3, frame="tool"))
    for entry in (held(named("rod", REMOVE)), shorter, held(named("post", ADD))):
        own = state(attached=[entry])
        fails(group.move(joints(ASIDE), start_state=own), Codes.START_STATE_INVALID, "is held")
    assert rig.sent == []
    in_the_way = solid("rod", frame="tool")  # it would block the start, if it were put down
    without = state(attached=[held(in_the_way), held(named("rod", REMOVE))])
    succeeds(group.plan(joints(ASIDE), start_state=without))
    rod.object.pose.position.z += 1e-12
    succeeds(group.move(joints(waist_at(0.1)), start_state=state(attached=[rod])))


def test_the_load_changes_only_at_rest(rig, group, at_home):
    handle = group.send(joints(FAR), max_velocity_scaling_factor=0.2)
    rig.nodes.wait(lambda: rig.position[0] > 0.05, "the motion")
    part = held(solid("part", (0, 0, 0.1), (0.04,) * 3, frame="tool"))
    assert not group.apply(diff(attached=[part]))
    group.publish("attached_collision_object", part)
    fails(group.finish(handle), Codes.MOTION_PLAN_INVALIDATED_BY_ENVIRONMENT_CHANGE, "carries")
    assert [one.object.id for one in group.scene().robot_state.attached_collision_objects] == [
        "part"
    ]
    succeeds(group.plan(joints(HOME)))


def test_an_object_is_attached_carried_and_put_down(rig, group, at_home):
    grip = pin.SE3(np.eye(3), np.array([0, 0, 0.08]))
    part = solid("part", (tool(HOME) * grip).translation, (0.04, 0.04, 0.1))
    part.subframe_names, part.subframe_poses = ["tip"], [pose((0, 0, -0.05))]
    group.publish("collision_object", part)
    group.publish("attached_collision_object", held(named("part", ADD), weight=0.01))
    scene = group.scene()
    (carried,) = scene.robot_state.attached_collision_objects
    assert (scene.world.collision_objects, carried.link_name, carried.weight) == ([], "tool", 0.01)
    np.testing.assert_allclose(xyz(carried.object.pose.position), grip.translation, atol=1e-3)
    below = (tool(ASIDE) * grip).translation
    group.publish("planning_scene", diff(solid("bin", below, (0.03,) * 3)))
    fails(group.plan(joints(ASIDE)), Codes.GOAL_IN_COLLISION, "'part'")
    whole = group.plan(joints(ASIDE), start_state=state(HOME, is_diff=False))  # as pymoveit2's
    fails(whole, Codes.GOAL_IN_COLLISION, "'part'")
    above_bin = constraints(inside([0, 0, 0.05], link="part/tip", frame="bin"))
    above_bin.orientation_constraints = [turned(np.eye(3), link="part/tip", frame="bin")]
    succeeds(group.move(above_bin))
    group.publish("attached_collision_object", held(named("part", REMOVE), link=""))
    placed = {one.id: xyz(one.pose.position) for one in group.scene().world.collision_objects}
    np.testing.assert_allclose(placed["part"], np.add(below, [0, 0, 0.1]), atol=1e-3)


def test_a_start_state_brings_its_own_load_and_fingers(group):
    rod = held(solid("rod", (0, 0, 0.15), (0.02, 0.02, 0.2), frame="tool"))
    assert group.apply(diff(solid("post", (tool(ASIDE).translation - [0, 0, 0.2]), (0.05,) * 3)))
    succeeds(group.plan(joints(ASIDE), start=HOME))
    loaded = group.plan(joints(ASIDE), start_state=state(HOME, attached=[rod]))
    fails(loaded, Codes.GOAL_IN_COLLISION, "'rod'")
    beside = tool(ASIDE).act(np.array([0, 0.04, 0.02]))
    assert group.apply(diff(solid("post", beside, (0.01,) * 3)))
    succeeds(group.plan(joints(ASIDE), start=HOME))
    opened = group.plan(joints(ASIDE), start_state=state([*HOME, 0.04], [*NAMES, "finger"]))
    fails(opened, Codes.GOAL_IN_COLLISION, "'left'")

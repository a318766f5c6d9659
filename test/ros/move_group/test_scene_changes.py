"""Changes to the scene: for one goal, shared with our own interface, and refused."""

import numpy as np
from moveit_arm import (
    ASIDE,
    BETWEEN,
    HOME,
    Codes,
    fails,
    places,
    sampled,
    succeeds,
    tool,
)
from moveit_messages import (
    ADD,
    REMOVE,
    diff,
    joints,
    named,
    one_cell,
    solid,
)
from moveit_msgs import msg
from ros_client import Result


def test_a_goals_scene_diff_counts_for_that_goal_alone(rig, group, at_home):
    post = solid("post", BETWEEN, (0.06,) * 3)
    for scene in (diff(post), diff(octomap=one_cell(BETWEEN))):
        options = {"plan_only": True, "planning_scene_diff": scene}
        q = sampled(succeeds(group.move(joints(ASIDE), options=options)).planned_trajectory)
        assert np.linalg.norm(places(q) - BETWEEN, axis=1).min() > 0.03
    assert group.scene().world == msg.PlanningSceneWorld()
    assert group.apply(diff(solid("ghost", tool(ASIDE).translation)))
    fails(group.move(joints(ASIDE)), Codes.GOAL_IN_COLLISION, "'ghost'")
    succeeds(
        group.move(joints(ASIDE), options={"planning_scene_diff": diff(named("ghost", REMOVE))})
    )
    assert not group.validity().valid


def test_the_scene_is_shared_with_our_own_interface_and_shown_to_rviz(rig, group):
    seen = rig.listen(msg.PlanningScene, "monitored_planning_scene")
    shape = {"type": "cylinder", "dimensions": [0.2, 0.05]}
    rig.change(scene=[{"id": "ours", "primitives": [shape], "pose": {"position": [1, 0, 0]}}])
    assert group.apply(diff(solid("theirs", tool(ASIDE).translation), octomap=one_cell([0, 1, 1])))
    assert rig.ask(ASIDE, HOME).status == Result.GOAL_IN_COLLISION
    scene = group.scene()
    assert [one.id for one in scene.world.collision_objects] == ["ours", "theirs"]
    assert list(scene.world.collision_objects[0].primitives[0].dimensions) == [0.2, 0.05]
    assert scene.world.octomap == one_cell([0, 1, 1])
    rig.nodes.wait(lambda: any(one.world == scene.world for one in seen), "the whole scene")
    rig.nodes.wait(lambda: seen[-1].is_diff and seen[-1].robot_state.joint_state.name, "a posture")
    names = group.scene(msg.PlanningSceneComponents.WORLD_OBJECT_NAMES)
    assert names.world.collision_objects == [named("ours", ADD), named("theirs", ADD)]
    assert group.apply(scene)
    assert group.scene().world == scene.world


def test_an_obstacle_that_is_refused_on_a_topic_bars_all_plans(rig, group):
    lost = solid("crate", frame="conveyor")
    assert not group.apply(diff(solid("fine", (1, 1, 1)), lost))
    assert group.scene().world.collision_objects == []
    succeeds(group.plan(joints(ASIDE), start=HOME))
    for cure in (solid("crate", (1, 1, 1)), named("crate", REMOVE), named("crate", REMOVE)):
        group.publish("collision_object", lost)
        fails(group.plan(joints(ASIDE)), Codes.COLLISION_CHECKING_UNAVAILABLE, "'conveyor'")
        assert "'conveyor'" in rig.ask(ASIDE, HOME).message
        group.publish("collision_object", cure)
        succeeds(group.plan(joints(ASIDE), start=HOME))

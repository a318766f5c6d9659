"""The node's scene and the robot's state as MoveIt's messages."""

from collections.abc import Mapping
from typing import Any

from moveit_msgs.msg import (
    CollisionObject,
    LinkPadding,
    LinkScale,
    PlanningScene,
    PlanningSceneComponents,
    RobotState,
)

from riem_planner.request.scene.planning_scene import OCTOMAP
from riem_planner.ros.moveit.editing import Snapshot
from riem_planner.ros.moveit.matrix import to_matrix
from riem_planner.ros.moveit.shapes import is_sensed

Parts = PlanningSceneComponents
EVERY_PART = 2 * Parts.OBJECT_COLORS - 1


def to_state(
    snapshot: Snapshot, attached: bool = True, velocities: Mapping[str, float] | None = None
) -> Any:
    """The RobotState, with each joint whose position is known. Without `attached` it is a diff."""
    state, stance = RobotState(is_diff=not attached), snapshot.stance
    joints = state.joint_state
    joints.header.frame_id = snapshot.robot.description.root
    for name, joint in snapshot.robot.description.movable.items():
        if (joint.mimic.leader if joint.mimic else name) in snapshot.positions:
            joints.name.append(name)
            joints.position.append(stance.position(name))
    if velocities:
        joints.velocity = [velocities.get(name, 0.0) for name in joints.name]
    if attached:
        carried = snapshot.objects.carried.values()
        state.attached_collision_objects = [snapshot.exports.carried(entry) for entry in carried]
    return state


def to_scene(snapshot: Snapshot, parts: int = EVERY_PART) -> Any:
    """The PlanningScene with some of PlanningSceneComponents. Only with all is it not a diff."""
    robot, objects, extras = snapshot.robot, snapshot.objects, snapshot.extras
    scene = PlanningScene(is_diff=parts & EVERY_PART != EVERY_PART)
    scene.robot_state.is_diff = True
    if parts & Parts.SCENE_SETTINGS:
        scene.name, scene.robot_model_name = extras.name, robot.description.name
    if parts & (Parts.ROBOT_STATE | Parts.ROBOT_STATE_ATTACHED_OBJECTS):
        scene.robot_state = to_state(snapshot, bool(parts & Parts.ROBOT_STATE_ATTACHED_OBJECTS))
    standing = {**objects.fixed.objects, **objects.standing}
    shaped = {name: item for name, item in standing.items() if not is_sensed(item)}
    if parts & Parts.WORLD_OBJECT_GEOMETRY:
        export, root = snapshot.exports.standing, robot.description.root
        scene.world.collision_objects = [export(item, root) for item in shaped.values()]
    elif parts & Parts.WORLD_OBJECT_NAMES:
        scene.world.collision_objects = [CollisionObject(id=name) for name in shaped]
    if parts & Parts.OCTOMAP and OCTOMAP in standing and extras.octomap is not None:
        scene.world.octomap = extras.octomap
    if parts & Parts.TRANSFORMS:
        scene.fixed_frame_transforms = list(extras.transforms.values())
    if parts & Parts.ALLOWED_COLLISION_MATRIX:
        scene.allowed_collision_matrix = to_matrix(robot, objects, extras.matrix)
    if parts & Parts.LINK_PADDING_AND_SCALING:
        for name in (name for name, link in robot.description.links.items() if link.shapes):
            padding = objects.paddings.get(name, 0.0)
            scene.link_padding.append(LinkPadding(link_name=name, padding=padding))
            scene.link_scale.append(LinkScale(link_name=name, scale=1.0))
    if parts & Parts.OBJECT_COLORS:
        scene.object_colors = list(extras.colours.values())
    return scene

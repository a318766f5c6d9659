"""MoveIt's messages as its clients fill them, and the 6-joint arm's configuration package."""

import struct
from itertools import pairwise

import numpy as np
import yaml
from geometry_msgs.msg import Point, Pose, Quaternion
from moveit_msgs import msg
from moveit_packages import controllers
from octomap_msgs.msg import Octomap, OctomapWithPose
from robots import collision, joint, link, urdf
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import JointState
from shape_msgs.msg import SolidPrimitive
from std_msgs.msg import Header

from riem_planner.inputs.files import locate

NAMES = ["waist", "shoulder", "elbow", "forearm_roll", "wrist_pitch", "wrist_roll"]
BOX, SPHERE, CYLINDER, CONE = 1, 2, 3, 4
ADD, REMOVE, APPEND, MOVE = (bytes([number]) for number in range(4))
CARTESIAN = {"max_trans_vel": 0.6, "max_trans_acc": 3.0, "max_trans_dec": -5.0, "max_rot_vel": 1.57}


def write_config(folder):
    """The arm with two fingers, which no controller has and nothing measures."""
    pad = collision('<box size="0.01 0.01 0.02"/>', (0, 0, 0.011))
    fingers = [
        link("left", 0.001, inertia=(1e-6,) * 3, extra=pad),
        link("right", 0.001, inertia=(1e-6,) * 3, extra=pad),
        joint("finger", "tool", "left", "prismatic", axis=(0, 1, 0), lower=0, upper=0.04),
        joint("thumb", "tool", "right", "prismatic", axis=(0, -1, 0), lower=0, upper=0.04).replace(
            "</joint>", '<mimic joint="finger"/></joint>'
        ),
    ]
    arm = locate("package://riem_planner/urdf/arm.urdf.xacro").read_text()
    chain = ["base_link", "turret", "upper_arm", "elbow_housing", "forearm", "wrist", "gripper"]
    touching = [*pairwise(chain), ("left", "right")]
    touching += [("gripper", "left"), ("gripper", "right")]
    srdf = urdf(
        '<virtual_joint name="floor" type="fixed" parent_frame="world" child_link="base_link"/>',
        '<group name="arm"><chain base_link="base_link" tip_link="tool"/></group>',
        '<group name="wrist"><chain base_link="elbow_housing" tip_link="tool"/></group>',
        '<group name="hand"><link name="left"/><link name="right"/></group>',
        *(f'<disable_collisions link1="{one}" link2="{other}"/>' for one, other in touching),
        name="arm",
    )
    files = {
        "arm.urdf.xacro": arm.replace("</robot>", "".join(fingers) + "</robot>"),
        "arm.srdf": srdf,
        "joint_limits.yaml": locate("package://riem_planner/config/arm_limits.yaml").read_text(),
        "moveit_controllers.yaml": yaml.dump(controllers(tracking_controller=NAMES)),
        "pilz_cartesian_limits.yaml": yaml.dump({"cartesian_limits": CARTESIAN}),
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    return folder


def floats(values):
    return np.array(values, float).tolist()


def pose(position=(0, 0, 0), rotation=None):
    turn = Rotation.from_matrix(np.eye(3) if rotation is None else rotation).as_quat()
    return Pose(
        position=Point(**dict(zip("xyz", floats(position), strict=True))),
        orientation=Quaternion(**dict(zip("xyzw", floats(turn), strict=True))),
    )


def xyz(point):
    return np.array([point.x, point.y, point.z])


def state(q=None, names=NAMES, attached=(), is_diff=True):
    joints = JointState() if q is None else JointState(name=list(names), position=floats(q))
    listed = list(attached)
    return msg.RobotState(joint_state=joints, attached_collision_objects=listed, is_diff=is_diff)


def joints(q, tolerance=1e-4, names=NAMES):
    fields = {"tolerance_above": tolerance, "tolerance_below": tolerance, "weight": 1.0}
    pairs = zip(names, floats(q), strict=True)
    listed = [msg.JointConstraint(joint_name=n, position=x, **fields) for n, x in pairs]
    return msg.Constraints(joint_constraints=listed)


def inside(position, kind=SPHERE, size=(1e-4,), link="tool", frame="world", rotation=None):
    shape = SolidPrimitive(type=kind, dimensions=floats(size))
    region = msg.BoundingVolume(primitives=[shape], primitive_poses=[pose(position, rotation)])
    header = Header(frame_id=frame)
    return msg.PositionConstraint(header=header, link_name=link, constraint_region=region)


def turned(rotation, tolerances=(1e-3,) * 3, link="tool", frame="world", parameterization=1):
    limits = zip("xyz", floats(tolerances), strict=True)
    return msg.OrientationConstraint(
        header=Header(frame_id=frame),
        link_name=link,
        orientation=pose(rotation=rotation).orientation,
        parameterization=parameterization,
        **{f"absolute_{axis}_axis_tolerance": most for axis, most in limits},
    )


def constraints(*items, name=""):
    return msg.Constraints(
        name=name,
        position_constraints=[one for one in items if isinstance(one, msg.PositionConstraint)],
        orientation_constraints=[
            one for one in items if isinstance(one, msg.OrientationConstraint)
        ],
    )


def at_pose(placement, **names):
    return constraints(inside(placement.translation, **names), turned(placement.rotation, **names))


def turn_error(constraint, rotation):
    """The three angles that MoveIt holds against the tolerances, for a constraint in the root."""
    turn = constraint.orientation
    wanted = Rotation.from_quat([turn.x, turn.y, turn.z, turn.w])
    difference = wanted.inv() * Rotation.from_matrix(rotation)
    if constraint.parameterization:
        return abs(wanted.apply(difference.as_rotvec()))
    return abs(difference.as_euler("XYZ"))


def solid(name, position=(0, 0, 0), size=(0.1, 0.1, 0.1), kind=BOX, frame="world", **fields):
    shapes = [SolidPrimitive(type=kind, dimensions=floats(size))]
    header = Header(frame_id=frame)
    fields = {"pose": pose(position), "primitives": shapes} | fields
    return msg.CollisionObject(id=name, header=header, **fields)


def named(name, operation, **fields):
    return msg.CollisionObject(id=name, operation=operation, **fields)


def held(item, link="tool", **fields):
    return msg.AttachedCollisionObject(link_name=link, object=item, **fields)


def diff(*objects, attached=(), octomap=None, **fields):
    world = msg.PlanningSceneWorld(collision_objects=list(objects))
    world.octomap = octomap or OctomapWithPose()
    robot = state(attached=attached)
    return msg.PlanningScene(is_diff=True, world=world, robot_state=robot, **fields)


def may_touch(first, second, allowed=True):
    rows = [msg.AllowedCollisionEntry(enabled=row) for row in ([False, allowed], [allowed, False])]
    return msg.AllowedCollisionMatrix(entry_names=[first, second], entry_values=rows)


def one_cell(centre):
    """A full octomap, as move_group sends it, with one occupied cell."""
    side, children = 0.08, [1 << 7, *[1] * 15, 0]
    data = np.frombuffer(b"".join(struct.pack("<fB", 3.5, bits) for bits in children), np.int8)
    tree = Octomap(id="OcTree", resolution=side, data=data.tolist())
    origin = pose(np.subtract(centre, side / 2))
    return OctomapWithPose(header=Header(frame_id="world"), origin=origin, octomap=tree)

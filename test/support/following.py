"""Measures a plan against a path, with nothing of the planner's own geometry."""

import numpy as np
from curve_check import dense_times, executed
from scipy.spatial.transform import Rotation

from riem_planner import Robot

ROBOTS = "package://example-robot-data/robots"
UR_START = [0.3, -1.6, 1.9, -1.9, -1.57, 0.2]
PANDA_START = [0, -0.5, 0, -2.3, 0, 1.8, 0.785]


def ur5(acceleration=8.0):
    urdf = f"{ROBOTS}/ur_description/urdf/ur5_robot.urdf"
    limit = {"has_acceleration_limits": True, "max_acceleration": acceleration}
    names = Robot.from_urdf(urdf).joint_names
    return Robot.from_urdf(urdf, limits={"joint_limits": dict.fromkeys(names, limit)})


def panda():
    joints = [f"panda_joint{i}" for i in range(1, 8)]
    return Robot.from_urdf(f"{ROBOTS}/panda_description/urdf/panda.urdf", joints=joints)


def pose(robot, q, frame, shift=(0, 0, 0), turn=(0, 0, 0)):
    """A frame's pose as a goal, shifted and turned along the root's axes."""
    at = robot.frame_pose(q, frame)
    rotation = Rotation.from_rotvec(turn) * Rotation.from_matrix(at.rotation)
    return {"frame": frame, "position": at.translation + shift, "orientation": rotation.as_quat()}


def postures(trajectory, per_segment=23):
    return executed(trajectory)(dense_times(trajectory, per_segment))


def tool_poses(robot, trajectory, frame):
    poses = [robot.frame_pose(q, frame) for q in postures(trajectory)]
    return np.array([p.translation for p in poses]), Rotation.from_matrix(
        [p.rotation for p in poses]
    )


def from_polyline(points, corners):
    """[point]: the distance from the nearest of the straight lines between some corners."""
    corners = np.asarray(corners, float)
    edges, least = np.diff(corners, axis=0), np.full(len(points), np.inf)
    for corner, edge in zip(corners, edges, strict=False):
        along = ((points - corner) @ edge / max(edge @ edge, 1e-300)).clip(0, 1)
        least = np.minimum(least, np.linalg.norm(points - corner - np.outer(along, edge), axis=1))
    return least


def tilt_and_spin(wanted, actual):
    x, y, z, w = abs((wanted.inv() * actual).as_quat()).T
    return 2 * np.arctan2(np.hypot(x, y), np.hypot(z, w)), 2 * np.arctan2(z, w)

"""Goals and via points: joint positions, or the pose of a frame."""

from collections.abc import Mapping

import numpy as np
import pinocchio as pin

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError
from riem_planner.goals.goal import Goal
from riem_planner.goals.joints import JointGoal
from riem_planner.goals.pose import PoseGoal
from riem_planner.inputs.values import blaming, components, record
from riem_planner.model.robot import Robot
from riem_planner.request.joint_values import JointReader

_POSE_KEYS = ("frame", "position", "orientation", "relative_to")
_QUATERNION_SLACK = 0.02
"""Enough for components typed to two decimals."""


def read_target(
    reader: JointReader, value: object, what: str, start: Array, *, free: bool = False
) -> Goal:
    """A goal or a via point."""
    if isinstance(value, Goal):
        return value
    joints = reader.robot.description.joints
    if isinstance(value, Mapping) and any(k in value and k not in joints for k in _POSE_KEYS):
        with blaming(what):
            return _pose(reader.robot, value)
    return JointGoal(reader.positions(value, what, free=free, others=start))


def moving_frame(robot: Robot, name: str) -> str:
    """The name of a frame that some planned joint moves."""
    if robot.model.frames[robot.frame_id(name)].parentJoint == 0:
        raise PlannerError(f"no planned joint moves the frame {name!r}. Name one on the arm.")
    return name


def _pose(robot: Robot, value: object) -> PoseGoal:
    given = record(value, "pose", _POSE_KEYS[:2], _POSE_KEYS[2:])
    position = components(given["position"], "position")
    rotation = read_rotation(given["orientation"]) if "orientation" in given else None
    if "relative_to" in given:
        base = robot.model.frames[robot.frame_id(given["relative_to"])]
        if base.parentJoint != 0:
            raise PlannerError(
                f"relative_to names {given['relative_to']!r}, which moves with the arm. "
                f"Name a fixed frame, such as {robot.description.root!r}."
            )
        position = base.placement.act(position)
        rotation = None if rotation is None else base.placement.rotation @ rotation
    return PoseGoal(moving_frame(robot, given["frame"]), position, rotation)


def read_rotation(value: object) -> Array:
    """The matrix of a quaternion x, y, z, w."""
    quaternion = components(value, "orientation (a quaternion x, y, z, w)", "xyzw")
    length = np.linalg.norm(quaternion)
    if abs(length - 1) > _QUATERNION_SLACK:
        raise PlannerError(
            f"orientation must be a unit quaternion x, y, z, w, and has the length {length:.4g}. "
            "Correct it, or leave it out."
        )
    return np.array(pin.XYZQUATToSE3(np.r_[np.zeros(3), quaternion / length]).rotation)

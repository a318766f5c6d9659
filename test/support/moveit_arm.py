"""The 6-joint arm's postures, and what tests read from move_group's answers about it."""

import numpy as np
import pinocchio as pin
from moveit_messages import (
    NAMES,
)
from moveit_msgs import msg

from riem_planner import Robot
from riem_planner.ros.demo.pick_and_place import URDF
from riem_planner.ros.messages import to_reference

Codes = msg.MoveItErrorCodes
ROBOT = Robot.from_urdf(URDF, limits="package://riem_planner/config/arm_limits.yaml")
HOME = np.array([0.0, 0.3, 1.4, 0.0, 1.44, 0.0])
CAP = 0.9


def waist_at(angle):
    return np.r_[angle, HOME[1:]]


ASIDE, FAR = waist_at(0.9), waist_at(2.4)


def tool(q):
    return ROBOT.frame_pose(q, "tool")


def shifted(q, *by):
    return pin.SE3(np.eye(3), np.array(by, float)) * tool(q)


BETWEEN = tool((HOME + ASIDE) / 2).translation
"""The tool passes here on the direct way from HOME to ASIDE."""


def succeeds(answer):
    assert answer.error_code.val == Codes.SUCCESS, answer.error_code.message
    return answer


def fails(answer, code, words):
    said = answer.error_code
    assert (said.val, words in said.message, said.source) == (code, True, "riem_planner"), said


def sampled(trajectory, derivative=0, names=NAMES):
    """Rows along the curve that a controller would run."""
    curve = to_reference(trajectory.joint_trajectory, names)
    return curve.at(np.linspace(0, curve.end, 300), derivative)


def planned(answer):
    return sampled(succeeds(answer).trajectory)


def places(q):
    return np.array([tool(row).translation for row in q])


def tool_speeds(trajectory):
    pairs = zip(sampled(trajectory), sampled(trajectory, 1), strict=True)
    return np.array([np.linalg.norm((ROBOT.frame_jacobian(q, "tool") @ v)[:3]) for q, v in pairs])


def from_line(points, first, last):
    along = (last - first) / np.linalg.norm(last - first)
    return np.linalg.norm(np.cross(points - first, along), axis=1)


def arrived(rig):
    rig.simulate(0.1)
    return rig.position

"""A robot's bodies: where they are, and the bars that stand for those with no shape."""

from typing import Any

import numpy as np

from riem_planner.arrays import Array
from riem_planner.collision.distances import Posture
from riem_planner.model.robot import Robot


def body_poses(robot: Robot, positions: Array) -> Array:
    """[row, body, 4, 4] for rows of joint positions. Body 0 is the fixed base."""
    postures = (Posture(robot.tree, robot.coupling @ q + robot.offset) for q in positions)
    return np.array([[body.homogeneous for body in posture.bodies] for posture in postures])


def bars(robot: Robot, shaped: set[int]) -> list[tuple[int, Array, Array]]:
    """For each body that is not `shaped`, bars from its joint to what it carries.

    Each is a body and two points in its frame, in the order of the bodies.
    """
    model, found = robot.model, []
    for body in sorted(set(range(model.njoints)) - shaped):
        children = [child for child in range(1, model.njoints) if model.parents[child] == body]
        ends = [model.jointPlacements[child].translation for child in children]
        if not children:
            tip = _outermost(robot, body).placement.translation
            ends = [max(tip, model.inertias[body].lever, key=_length)]
        found += [(body, np.zeros(3), np.array(end)) for end in ends]
    return found


def tip_frame(robot: Robot) -> str:
    """The frame that lies farthest out on the body of the last planned joint."""
    return str(_outermost(robot, robot.model.getJointId(robot.joint_names[-1])).name)


def reach(robot: Robot) -> float:
    """About how long the arm is, in metres, to size what is drawn round it."""
    return max(sum(_length(end) for body, _, end in bars(robot, set()) if body), 0.2)


def _outermost(robot: Robot, body: int) -> Any:
    """Of frames that are equally far out, the last: a link comes after its joint."""
    frames = [frame for frame in robot.model.frames if frame.parentJoint == body]
    return max(reversed(frames), key=lambda frame: _length(frame.placement.translation))


def _length(vector: Array) -> float:
    return float(np.linalg.norm(vector))

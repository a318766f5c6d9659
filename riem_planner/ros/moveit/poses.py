"""Between geometry_msgs and Pinocchio."""

from typing import Any

import numpy as np
import pinocchio as pin
from geometry_msgs.msg import Point, Pose, Quaternion

from riem_planner.arrays import Array
from riem_planner.inputs.rotations import read_quaternion
from riem_planner.inputs.values import components


def vector_of(message: Any, what: str = "a position") -> Array:
    """[3]: a Point or a Vector3, which has to be finite."""
    return components([message.x, message.y, message.z], what)


def rotation_of(message: Any) -> Array:
    """[3, 3]: a Quaternion. As in MoveIt, one of zeros was left unset."""
    numbers = [message.x, message.y, message.z, message.w]
    return read_quaternion(numbers, "an orientation") if any(numbers) else np.eye(3)


def placement_of(message: Any) -> pin.SE3:
    """A Pose or a Transform."""
    if isinstance(message, Pose):
        return pin.SE3(rotation_of(message.orientation), vector_of(message.position))
    return pin.SE3(rotation_of(message.rotation), vector_of(message.translation))


def goes_nowhere(first: pin.SE3, *others: pin.SE3) -> bool:
    """Whether some poses are all within 0.1 mm and 0.001 rad of the first, so make no path."""
    moves = (first.actInv(other) for other in others)
    return all(
        np.linalg.norm(move.translation) <= 1e-4 and np.linalg.norm(pin.log3(move.rotation)) <= 1e-3
        for move in moves
    )


def to_pose(placement: pin.SE3) -> Any:
    x, y, z, *turn = pin.SE3ToXYZQUAT(placement).tolist()
    orientation = Quaternion(**dict(zip("xyzw", turn, strict=True)))
    return Pose(position=Point(x=x, y=y, z=z), orientation=orientation)

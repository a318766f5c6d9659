"""How far a frame is from its pose, with derivatives by the joints."""

import numpy as np
import pinocchio as pin

from riem_planner.arrays import Array
from riem_planner.model.robot import Robot
from riem_planner.task import Pose


class PoseError:
    """The miss in position (m) and, if asked, in orientation (rad), along the root's axes."""

    def __init__(self, robot: Robot, pose: Pose) -> None:
        self._robot, self._pose, self._frame = robot, pose, robot.frame_id(pose.frame)
        self.size = 3 if pose.rotation is None else 6

    def __call__(self, q: Array) -> tuple[Array, Array]:
        """The miss and its Jacobian."""
        robot, pose = self._robot, self._pose
        self._columns = pin.computeFrameJacobian(
            robot.model,
            robot.tree.data,
            robot.coupling @ q + robot.offset,
            self._frame,
            pin.LOCAL_WORLD_ALIGNED,
        ).reshape(6, -1)
        placed = pin.updateFramePlacement(robot.model, robot.tree.data, self._frame)
        miss, jacobian = placed.translation - pose.position, self._columns @ robot.coupling
        if pose.rotation is None:
            return miss, jacobian[:3]
        turn = placed.rotation @ pose.rotation.T
        jacobian[3:] = pin.Jlog3(turn).T @ jacobian[3:]
        return np.concatenate([miss, pin.log3(turn)]), jacobian

    def hessian(self, multipliers: Array) -> Array:
        """Of multipliers · miss at the last q. Exact where the orientation is met.

        A joint turns the columns of the joints that it carries, which follow it in the model.
        """
        linear, angular = self._columns[:3].T, self._columns[3:].T
        upper = np.triu(angular @ np.cross(linear, multipliers[:3]).T)
        if self.size == 6:
            upper += np.triu(angular @ np.cross(angular, multipliers[3:]).T, 1) / 2
        coupling = self._robot.coupling
        return np.asarray(coupling.T @ (upper + np.triu(upper, 1).T) @ coupling)

"""The matrix that turns a robot's parameters into its torques."""

import numpy as np
import pinocchio as pin

from riem_planner.arrays import Array
from riem_planner.model.robot import Robot


def regressor(robot: Robot, q: Array, v: Array, a: Array, directions: Array) -> Array:
    """[state, joint, parameter]: torques are this times `FitVector.linear`.

    Args:
        q, v, a: [state, joint].
        directions: [state, joint]: the sign of Coulomb friction, from −1 to 1.
    """
    model, data, spread = robot.model, robot.tree.data, robot.coupling.T
    states = zip(q @ spread + robot.offset, v @ spread, a @ spread, strict=True)
    rigid = np.array([pin.computeJointTorqueRegressor(model, data, *state) for state in states])
    rigid = spread @ rigid.reshape(len(q), model.nv, -1)
    return np.concatenate([rigid, *map(by_joint, (v, directions, a))], axis=2)


def by_joint(values: Array) -> Array:
    """[state, joint] → [state, joint, parameter], where each joint has a parameter of its own."""
    return np.asarray(values[:, :, None] * np.eye(values.shape[1]))

"""A robot as the arrays that the kernel reads, and the kernel's scratch memory."""

from typing import NamedTuple

import numpy as np
import pinocchio as pin
from numpy.typing import NDArray

from riem_planner.arrays import Array
from riem_planner.model.robot import Robot
from riem_planner.solver.kernel.lanes import allocate, broadcast
from riem_planner.solver.kernel.spatial import UPPER

PARENT, JOINT, SLIDES = range(3)
"""The columns of `PackedTree.links`."""

PLACEMENT, BODY, TOOL, COUPLING, DRIVE, LIFT = range(6)
"""The slots of `PackedTree.constants`."""

_WIDEST = 12


class PackedTree(NamedTuple):
    """Body 0 is the root. Each body's frame is turned so that its joint's axis is z.

    Attributes:
        links: per body: its parent, the planned joint that drives it, and whether it slides.
        constants: tables per body: its placement in its parent, its inertia, a unit point mass
            at the tool, and (ratio, offset) of its coordinate to the planned joint's. Then
            (0, damping, armature) per planned joint, and the root's acceleration against gravity.
        bodies, vectors, matrices: scratch tables, so one thread uses a tree at a time.
    """

    links: NDArray[np.int64]
    constants: Array
    bodies: Array
    vectors: Array
    matrices: Array


def describe(robot: Robot, tool: str | None = None) -> tuple[NDArray[np.int64], Array]:
    """The `links` and `constants` of a robot's tree."""
    model, count = robot.model, robot.model.njoints
    data, links = model.createData(), np.zeros((count, 3), np.int64)
    placements, inertias, tools, couplings = (np.zeros((count, k)) for k in (12, 10, 10, 2))
    # Moments are taken about the origin: keep it near the arm, or they lose their digits.
    frames = [pin.SE3(np.eye(3), model.jointPlacements[1].translation)]
    placements[0, :9] = np.eye(3).ravel()
    for body in range(1, count):
        column, parent = model.joints[body].idx_v, model.parents[body]
        axis = pin.computeJointJacobian(model, data, np.zeros(model.nq), body)
        linear, angular = axis.reshape(2, 3, -1)[..., column]
        slides = bool(linear @ linear > angular @ angular)
        turned = pin.Quaternion.FromTwoVectors(np.eye(3)[2], linear if slides else angular)
        frames.append(pin.SE3(turned.normalized().matrix(), np.zeros(3)))
        placement = frames[parent].actInv(model.jointPlacements[body] * frames[body])
        joint = int(np.argmax(abs(robot.coupling[column])))
        links[body] = parent, joint, slides
        placements[body] = *placement.rotation.flat, *placement.translation
        inertias[body] = _parameters(frames[body].actInv(model.inertias[body]))
        couplings[body] = robot.coupling[column, joint], robot.offset[column]
    if tool is not None:
        frame = model.frames[model.getFrameId(tool)]
        point = pin.Inertia(1.0, frame.placement.translation, np.zeros((3, 3)))
        tools[frame.parentJoint] = _parameters(frames[frame.parentJoint].actInv(point))
    drives = np.column_stack([0 * robot.damping, robot.damping, robot.armature])
    constants = np.zeros((6, count * _WIDEST))
    tables = placements, inertias, tools, couplings, drives, -model.gravity.vector
    for slot, table in enumerate(tables):
        constants[slot, : table.size] = table.ravel()
    return links, broadcast(constants)


def with_scratch(links: NDArray[np.int64], constants: Array, joints: int) -> PackedTree:
    """A tree with scratch memory of its own."""
    shapes = (19, len(links) * _WIDEST), (6, joints * 3), (5, joints, joints, 3)
    return PackedTree(links, constants, *allocate(*shapes))


def _parameters(inertia: pin.Inertia) -> Array:
    moments = inertia.matrix()[3:, 3:][UPPER]
    return np.array([inertia.mass, *(inertia.mass * inertia.lever), *moments])

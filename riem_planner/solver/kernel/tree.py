"""A robot as the arrays that the kernel reads, and the kernel's scratch memory."""

import threading
from functools import lru_cache
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pinocchio as pin
from numpy.typing import NDArray

from riem_planner.arrays import Array
from riem_planner.lanes import allocate, broadcast
from riem_planner.model.robot import Robot
from riem_planner.solver.kernel.spatial import UPPER

PARENT, JOINT, SLIDES = range(3)
"""The columns of `PackedTree.links`."""

PLACEMENT, COUPLING, DRIVE, LIFT, ORIGIN = range(5)
"""The slots of `PackedTree.constants`."""

_WIDEST = 12


class PackedTree(NamedTuple):
    """A robot's bodies. Body 0 is the root, and each body's z axis is that of its joint.

    Attributes:
        links: per body: its parent, the planned joint that drives it, and whether it slides.
        constants: tables per body: its placement in its parent, and (ratio, offset) of its
            coordinate to the planned joint's. Then (0, damping, armature) per planned joint, the
            root's acceleration against gravity, and where body 0 is in the root frame.
        inertias: [load, body, 10]. There is one load for all states, or else the blocks of states
            are shared out evenly among the loads, in order. Each lane may have its own.
        bodies, vectors, matrices: scratch tables, so one thread uses a tree at a time.
    """

    links: NDArray[np.int64]
    constants: Array
    inertias: Array
    bodies: Array
    vectors: Array
    matrices: Array


class Packing(NamedTuple):
    """The constant part of a PackedTree, and each of its bodies' frames in Pinocchio's."""

    links: NDArray[np.int64]
    constants: Array
    inertias: Array
    frames: list[pin.SE3]


_PACKINGS: WeakKeyDictionary[Robot, Packing] = WeakKeyDictionary()


def packing(robot: Robot) -> Packing:
    """A robot's constant arrays. They are made once."""
    if robot not in _PACKINGS:
        _PACKINGS[robot] = _pack(robot)
    return _PACKINGS[robot]


def packed_tree(robot: Robot) -> PackedTree:
    """A robot's tree for this thread. Its scratch holds nothing between calls of the kernel."""
    links, constants, inertias, _ = packing(robot)
    scratch = _scratch(threading.get_ident(), len(links), len(robot.angular))
    return PackedTree(links, constants, inertias, *scratch)


@lru_cache(maxsize=64)
def _scratch(thread: int, bodies: int, joints: int) -> list[Array]:
    return allocate((19, bodies * _WIDEST), (6, joints * 3), (5, joints, joints, 3))


def _pack(robot: Robot) -> Packing:
    model, count = robot.model, robot.model.njoints
    data, links = model.createData(), np.zeros((count, 3), np.int64)
    placements, inertias, couplings = (np.zeros((count, k)) for k in (12, 10, 2))
    # Moments are taken about the origin: keep it near the arm, or they lose their digits.
    origin = model.jointPlacements[1].translation
    frames = [pin.SE3(np.eye(3), origin)]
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
    drives = np.column_stack([0 * robot.damping, robot.damping, robot.armature])
    constants = np.zeros((5, count * _WIDEST))
    for slot, table in enumerate((placements, couplings, drives, -model.gravity.vector, origin)):
        constants[slot, : table.size] = table.ravel()
    return Packing(links, broadcast(constants), broadcast(inertias[None]), frames)


def _parameters(inertia: pin.Inertia) -> Array:
    moments = inertia.matrix()[3:, 3:][UPPER]
    return np.array([inertia.mass, *(inertia.mass * inertia.lever), *moments])

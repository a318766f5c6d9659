"""Whole turns of joints, which leave every link where it is."""

import numpy as np

from riem_planner.arrays import Array, Mask
from riem_planner.task import Task

TURN = 2 * np.pi


def periodic_joints(task: Task) -> Mask:
    """Which joints give the same poses after a whole turn."""
    coupling = task.robot.coupling
    return np.asarray(task.robot.angular & ((coupling != 0).sum(axis=0) == 1))


def nearest_turn(task: Task, postures: Array, near: Array, joints: Mask) -> Array:
    """Move these joints by whole turns, as near to other postures as their range allows."""
    turns = np.round((near - postures) / TURN)
    fewest = np.ceil((task.limits.lower - postures) / TURN)
    most = np.floor((task.limits.upper - postures) / TURN)
    turns = np.where(joints & (fewest <= most), np.clip(turns, fewest, most), 0.0)
    return np.asarray(postures + TURN * turns)


def wrapped(moves: Array, joints: Mask) -> Array:
    """Moves […, joint] with these joints' taken the short way round."""
    return np.asarray(moves - TURN * np.round(moves / TURN) * joints)

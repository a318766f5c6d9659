"""A quick look at hundreds of poses: inverse kinematics for all of them in one descent."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from riem_planner.arrays import Array, Mask
from riem_planner.goals.goal import Goal
from riem_planner.goals.pose import PoseGoal
from riem_planner.model.robot import Robot
from riem_planner.planning.inverse_kinematics import InverseKinematics
from riem_planner.planning.turns import nearest_turn, periodic_joints
from riem_planner.signals.bound import Bound
from riem_planner.signals.state import State
from riem_planner.task import Task

_WIDE = 0.5
"""An angle with more tolerance than this, in rad, counts as free."""
_NEARLY = 2e-3
_ROWS_AT_ONCE = 4096


class Screened(NamedTuple):
    """One row for each pose and guess.

    Attributes:
        entry: the pose's key.
        postures: [row, joint]: where the descent ended.
        misses: how far that is from the middle of the pose's region, in m and rad.
        reached: whether that is little enough for a closer look.
    """

    entry: NDArray[np.intp]
    postures: Array
    misses: Array
    reached: Mask


@dataclass(frozen=True, eq=False)
class _Placement(Goal):
    """A frame's origin and some of its axes. Each row of a descent has its own target for them."""

    frame: str
    axes: tuple[int, ...]

    def bound(self, state: State) -> Bound:
        frame = state.frame(self.frame)
        axes = (frame.direction(np.eye(3)[axis]) for axis in self.axes)
        return Bound(np.concatenate([frame.position, *axes]), 0.0, 0.0)


def screen(
    task: Task,
    robot: Robot,
    poses: Mapping[int, PoseGoal],
    guesses: Array,
    watch: Callable[[], None],
) -> Screened:
    """Descend toward every pose from each of the guesses [guess, joint].

    Joints that do not move a pose's frame stay as in the first guess.
    """
    groups: dict[tuple[str, tuple[int, ...]], list[int]] = {}
    for key, pose in poses.items():
        groups.setdefault((pose.frame, _held_axes(pose)), []).append(key)
    parts, count = [], max(_ROWS_AT_ONCE // len(guesses), 1)
    for (frame, axes), keys in groups.items():
        solver = InverseKinematics(task, robot, _Placement(frame, axes), watch)
        own = np.where(solver.conditions(guesses)[1].any(axis=(0, 1)), guesses, guesses[0])
        for first in range(0, len(keys), count):
            some = keys[first : first + count]
            targets = np.repeat([_target(poses[key], axes) for key in some], len(own), axis=0)
            postures, misses = solver.descend(np.tile(own, (len(some), 1)), targets=targets)
            slack = np.repeat([_slack(poses[key], axes) for key in some], len(own))
            sizes = np.linalg.norm(misses, axis=1)
            postures = nearest_turn(task, postures, guesses[0], periodic_joints(task))
            parts.append((np.repeat(some, len(own)), postures, sizes, sizes <= slack))
    return Screened(*map(np.concatenate, zip(*parts, strict=True)))


def _held_axes(pose: PoseGoal) -> tuple[int, ...]:
    if pose.tolerance.tilt > _WIDE:
        return ()
    return (2,) if pose.tolerance.spin > _WIDE else (2, 0)


def _target(pose: PoseGoal, axes: tuple[int, ...]) -> Array:
    return np.concatenate([pose.position, *pose.axes.T[list(axes)]])


def _slack(pose: PoseGoal, axes: tuple[int, ...]) -> float:
    angles = (2 * pose.tolerance.tilt, pose.tolerance.spin)[: len(axes)]
    return _NEARLY + float(np.linalg.norm(pose.tolerance.position)) + sum(angles)

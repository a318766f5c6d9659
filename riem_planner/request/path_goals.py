"""Giving a goal that has no orientation the last one that its line or arc has."""

from collections.abc import Callable, Sequence

import numpy as np
import pinocchio as pin

from riem_planner.goals.all_of import AllOf
from riem_planner.goals.any_of import AnyOf
from riem_planner.goals.goal import Goal
from riem_planner.goals.pose import PoseGoal
from riem_planner.goals.tolerance import PoseTolerance
from riem_planner.model.robot import Robot
from riem_planner.paths.path import GivenPath


def lacks_orientation(robot: Robot, goal: Goal, path: GivenPath) -> bool:
    """Whether a path holds an orientation that its goal, or an entry of it, leaves open."""
    entries = goal.any_of if isinstance(goal, AnyOf) else (goal,)
    return any(_bare_position(robot, entry, path) for entry in entries)


def oriented(robot: Robot, goal: Goal, path: GivenPath, pose_of: Callable[[str], pin.SE3]) -> Goal:
    """The goal with that orientation. `pose_of` gives a frame's pose where the path begins."""
    if isinstance(goal, AnyOf):
        return AnyOf(tuple(oriented(robot, entry, path, pose_of) for entry in goal.any_of))
    if (bare := _bare_position(robot, goal, path)) is None:
        return goal
    last = pose_of(path.frame).rotation if path.rotations is None else path.rotations[-1]
    offset = _frame(robot, path.frame).placement.actInv(_frame(robot, bare.frame).placement)
    spins = path.tolerance.spin == np.inf and np.allclose(offset.rotation[:, 2], [0, 0, 1])
    tolerance = PoseTolerance(spin=np.inf) if spins else PoseTolerance()
    pose = PoseGoal(bare.frame, bare.position, last @ offset.rotation, tolerance=tolerance)
    if isinstance(goal, AllOf):
        return AllOf(tuple(pose if entry is bare else entry for entry in goal.all_of))
    return pose


def _bare_position(robot: Robot, goal: Goal, path: GivenPath) -> PoseGoal | None:
    """The position that is all that a goal asks of the body whose orientation a path holds."""
    if path.kind == "joints" or min(path.tolerance.tilt, path.tolerance.spin) == np.inf:
        return None
    body = _frame(robot, path.frame).parentJoint
    entries: Sequence[Goal] = goal.all_of if isinstance(goal, AllOf) else (goal,)
    poses = (entry for entry in entries if isinstance(entry, PoseGoal))
    own = [pose for pose in poses if _frame(robot, pose.frame).parentJoint == body]
    return own[0] if len(own) == 1 and own[0].rotation is None else None


def _frame(robot: Robot, name: str) -> pin.Frame:
    return robot.model.frames[robot.frame_id(name)]

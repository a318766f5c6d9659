"""How far postures are from a goal. Poses are measured here, with no formula of the solver's."""

import numpy as np
from scipy.spatial.transform import Rotation

from riem_planner.arrays import Array
from riem_planner.goals.all_of import AllOf
from riem_planner.goals.any_of import AnyOf
from riem_planner.goals.goal import Goal
from riem_planner.goals.pose import PoseGoal
from riem_planner.model.robot import Robot
from riem_planner.model.units import amount
from riem_planner.planning.turns import wrapped
from riem_planner.signals.measured import Measurements

NEAR = 1.001e-3
"""A posture this close to a goal meets it, in rad or m. A rounded pose is missed by up to 0.001."""

Poses = tuple[Array, Rotation]
"""Positions [row, 3], and as many rotations."""


def frame_poses(robot: Robot, frame: str, postures: Array) -> Poses:
    """Where a frame is in each of some postures [row, joint]."""
    matrices = np.array([robot.frame_pose(q, frame).homogeneous for q in postures])
    return matrices[:, :3, 3], Rotation.from_matrix(matrices[:, :3, :3])


def nearest_in(goal: PoseGoal, poses: Poses) -> Poses:
    """For each pose of a goal's frame, the nearest that meets the goal."""
    (positions, rotations), (widths, tilt, spin) = poses, vars(goal.tolerance).values()
    offsets = ((positions - goal.position) @ goal.axes).clip(-widths, widths)
    if goal.rotation is not None:
        wanted = Rotation.from_matrix(goal.rotation)
        turns = wanted.inv() * rotations
        spins = 2 * np.arctan2(*turns.as_quat(canonical=True)[:, 2:].T)
        tilts = (turns * _about_z(-spins)).as_rotvec()
        tilts *= np.minimum(1, tilt / (np.linalg.norm(tilts, axis=1, keepdims=True) + 1e-300))
        rotations = wanted * Rotation.from_rotvec(tilts) * _about_z(spins.clip(-spin, spin))
    return goal.position + offsets @ goal.axes.T, rotations


def gaps_to_goal(robot: Robot, goal: Goal, postures: Array) -> Array:
    """[row]: how far each posture is from a goal: the larger of a distance and an angle."""
    return _gaps(robot, goal, postures, {})


def nearest_entry(robot: Robot, goal: Goal, postures: Array) -> Goal:
    """Of `any_of`, the entry that some postures come nearest to. Any other goal as it is."""
    if not isinstance(goal, AnyOf):
        return goal
    known: dict[str, Poses] = {}
    return min(goal.any_of, key=lambda entry: _gaps(robot, entry, postures, known).min())


def gap_with_doubt(robot: Robot, goal: Goal, posture: Array, errors: Array) -> tuple[float, float]:
    """A posture's gap to a goal, and how much errors [joint] in that posture may change it."""
    shifts = np.diag(errors)
    gaps = gaps_to_goal(robot, goal, np.vstack([posture, posture + shifts, posture - shifts]))
    return float(gaps[0]), float(abs(gaps[1:] - gaps[0]).reshape(2, -1).max(axis=0).sum())


def describe_miss(robot: Robot, goal: Goal, posture: Array) -> str:
    """By how much a posture misses a goal that is no `any_of`, in words."""
    if isinstance(goal, AllOf):
        goal = max(goal.all_of, key=lambda pose: gaps_to_goal(robot, pose, posture[None])[0])
    if isinstance(goal, PoseGoal):
        distance, angle = _pose_gaps(goal, frame_poses(robot, goal.frame, posture[None]))[:, 0]
        return f"{1e3 * distance:.3g} mm and {np.degrees(angle):.3g}° at {goal.frame!r}"
    off = _joint_gaps(robot, goal, posture[None])[0]
    if off.max() <= NEAR:
        return goal.miss(robot, posture) or "more than it may"
    joint = int(off.argmax())
    return f"{amount(off[joint], 'position', robot, joint)} in {robot.joint_names[joint]!r}"


def _gaps(robot: Robot, goal: Goal, postures: Array, known: dict[str, Poses]) -> Array:
    """`known` keeps the frames' poses, which hundreds of entries may share."""
    if isinstance(goal, AnyOf):
        return np.asarray(np.min([_gaps(robot, one, postures, known) for one in goal.any_of], 0))
    if isinstance(goal, AllOf):
        return np.asarray(np.max([_gaps(robot, one, postures, known) for one in goal.all_of], 0))
    if isinstance(goal, PoseGoal):
        if goal.frame not in known:
            known[goal.frame] = frame_poses(robot, goal.frame, postures)
        return np.asarray(_pose_gaps(goal, known[goal.frame]).max(axis=0))
    gaps, measured = _joint_gaps(robot, goal, postures).max(axis=1), Measurements(robot, postures)
    if (bound := goal.bound(measured.state)) is not None:
        values = measured.values(bound.entries)
        beyond = np.maximum(bound.range[0] - values, values - bound.range[1]).max(axis=1)
        gaps = np.maximum(gaps, np.where(np.isnan(beyond), np.inf, beyond))
    return np.asarray(gaps)


def _joint_gaps(robot: Robot, goal: Goal, postures: Array) -> Array:
    given = goal.joints(postures.shape[1])
    return np.asarray(np.nan_to_num(abs(wrapped(postures - given, robot.continuous))))


def _pose_gaps(goal: PoseGoal, poses: Poses) -> Array:
    """[2, row]: the distances and the angles."""
    positions, rotations = nearest_in(goal, poses)
    distances = np.linalg.norm(poses[0] - positions, axis=1)
    return np.array([distances, (rotations.inv() * poses[1]).magnitude()])


def _about_z(angles: Array) -> Rotation:
    return Rotation.from_rotvec(np.outer(angles, [0, 0, 1]))

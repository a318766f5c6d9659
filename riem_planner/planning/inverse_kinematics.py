"""Joint positions that put a frame at a pose, from many seeded guesses."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from riem_planner.arrays import Array, Mask
from riem_planner.collision.distances import CONTACT
from riem_planner.collision.pairing import DEEPEST
from riem_planner.collision.world import World
from riem_planner.errors import PlannerError, Status
from riem_planner.goals.pose import PoseGoal as Pose
from riem_planner.model.robot import Robot
from riem_planner.model.units import joint_names
from riem_planner.solver.conditions import Conditions
from riem_planner.task import Task

GUESSES = 40
MOST_GUESSES = 400
"""While no guess has reached the pose."""
_REACHED = 1e-11
_SAME = 0.05
_SUNK_BY_CHOICE = 8e-3
_SUNK_POSTURES = 16
_TURN = 2 * np.pi


class PoseError:
    """A pose's miss and its Jacobian, at one posture."""

    def __init__(self, robot: Robot, pose: Pose) -> None:
        self._conditions = Conditions(robot, pose)
        self.size = len(self._conditions.exact)

    def __call__(self, q: Array) -> tuple[Array, Array]:
        misses, jacobians = self._conditions(q[None])
        return misses[0], jacobians[0]


def position_range(task: Task) -> tuple[Array, Array]:
    """A finite range per joint, to draw positions from."""
    lower, upper = task.limits.lower, task.limits.upper
    span = np.where(task.robot.angular, np.pi, 1.0)
    return (
        np.where(np.isfinite(lower), lower, task.start - span),
        np.where(np.isfinite(upper), upper, task.start + span),
    )


def nearest_turn(task: Task, position: Array, near: Array, joints: Mask) -> Array:
    """Move these joints by whole turns, as near to another position as their range allows."""
    limits = task.limits
    turns = np.round((near - position) / _TURN)
    fewest, most = (
        np.ceil((limits.lower - position) / _TURN),
        np.floor((limits.upper - position) / _TURN),
    )
    turns = np.where(joints & (fewest <= most), np.clip(turns, fewest, most), 0.0)
    return np.asarray(position + _TURN * np.nan_to_num(turns))


def periodic_joints(task: Task) -> Mask:
    """Which joints give the same pose after a whole turn."""
    coupling = task.robot.coupling
    return np.asarray(task.robot.angular & ((coupling != 0).sum(axis=0) == 1))


def solutions(
    task: Task,
    pose: Pose,
    near: list[Array],
    what: str,
    watch: Callable[[], None],
    guesses: int,
    world: World | None,
) -> list[Array]:
    """Distinct free positions within range that meet the pose. The first guesses are `near`."""
    error, random = PoseError(task.robot, pose), np.random.default_rng(0)
    (lower, upper), periodic = position_range(task), periodic_joints(task)
    found: list[Array] = []
    blocked: list[Array] = []
    sunk: list[Array] = []
    closest = np.full(error.size, np.inf), task.start
    for attempt in range(MOST_GUESSES):
        if (found or (sunk and pose.rotation is not None)) and attempt >= len(near) + guesses:
            break
        watch()
        guess = near[attempt] if attempt < len(near) else random.uniform(lower, upper)
        if attempt >= len(near) and attempt % 2:
            guess = (guess + near[0]) / 2
        position, miss = _descend(task, error, guess, periodic)
        if abs(miss).max() < _REACHED:
            position = nearest_turn(task, position, near[0], periodic)
            if all(abs(position - other).max() > _SAME for other in found + blocked):
                free = world is None or world.is_free(position)
                (found if free else blocked).append(position)
                if world is not None and not free and not world.touching(position, resting=False):
                    sunk.append(position)
        elif miss @ miss < closest[0] @ closest[0]:
            closest = miss, position
    if world is not None and sunk and not found:
        found = _least_sunk(world, pose, sunk, watch)
    if world is not None and blocked and not found:
        world.require_free(blocked[0], f"{what}, and each of its {len(blocked)} postures collides")
    if not found:
        raise _out_of_reach(task, pose, what, *closest)
    return found


def _least_sunk(
    world: World, pose: Pose, postures: list[Array], watch: Callable[[], None]
) -> list[Array]:
    """Of postures that all press a carried object into its support, those that do so least.

    The user answers for an overlap that the pose dictates, but not for one that the planner chose.
    """
    most, depths = DEEPEST if pose.rotation is not None else _SUNK_BY_CHOICE, []
    for q in postures[:_SUNK_POSTURES]:
        watch()
        depths.append(world.sinking(q, most))
        most = min(most, depths[-1] + CONTACT)
    return [q for q, depth in zip(postures, depths, strict=False) if depth <= most]


def lightened(task: Task, pose: Pose, position: Array, strength: Array) -> Array:
    """A posture of the same pose, near this one, in which gravity takes least of the strength."""
    error, count = PoseError(task.robot, pose), len(position)

    def spare(x: Array) -> Array:
        loads = task.robot.gravity_torque(x[:-1]) / strength
        return np.concatenate([x[-1] - loads, x[-1] + loads])

    # Only the directions that the joints can miss the pose in, or the constraints are redundant.
    directions, sizes, _ = np.linalg.svd(error(position)[1], full_matrices=False)
    directions = directions[:, sizes > 1e-9]
    if directions.shape[1] == count:
        return position
    found = minimize(
        lambda x: x[-1],
        np.append(position, 1.0),
        method="SLSQP",
        bounds=[*zip(task.limits.lower, task.limits.upper, strict=True), (0, np.inf)],
        constraints=[
            {"type": "ineq", "fun": spare},
            {"type": "eq", "fun": lambda x: error(x[:-1])[0] @ directions},
        ],
    )
    moved, miss = _descend(task, error, found.x[:-1], periodic_joints(task))
    return moved if abs(miss).max() < _REACHED else position


def _descend(task: Task, error: PoseError, q: Array, periodic: Mask) -> tuple[Array, Array]:
    """Levenberg-Marquardt within the range. A joint that a limit holds takes no part in a step."""
    lower, upper, identity = task.limits.lower, task.limits.upper, np.eye(error.size)
    miss, jacobian = error(q)
    damping, size, earlier = 0.3, float(miss @ miss), np.inf
    for iteration in range(200):
        if size < _REACHED**2:
            break
        if iteration % 8 == 7:
            if size > 0.9 * earlier:
                break
            earlier = size
        slope = miss @ jacobian
        free = jacobian * ~(((q <= lower) & (slope > 0)) | ((q >= upper) & (slope < 0)))
        step = np.linalg.solve(free @ free.T + (damping * size + 1e-15) * identity, miss) @ free
        trial = q - step
        if ((trial < lower) | (trial > upper)).any():
            trial = np.clip(nearest_turn(task, trial, trial, periodic), lower, upper)
        trial_miss, trial_jacobian = error(trial)
        if trial_miss @ trial_miss < size:
            q, miss, jacobian, size = (
                trial,
                trial_miss,
                trial_jacobian,
                float(trial_miss @ trial_miss),
            )
            damping /= 2
        else:
            damping *= 8
    return q, miss


def _out_of_reach(task: Task, pose: Pose, what: str, miss: Array, position: Array) -> PlannerError:
    gap = f"{1e3 * np.linalg.norm(miss[:3]):.4g} mm"
    if len(miss) > 3:
        gap += f" and {np.degrees(2 * np.arcsin(min(np.linalg.norm(miss[3:]) / 2, 1))):.4g}°"
    held = (position <= task.limits.lower) | (position >= task.limits.upper)
    names = joint_names(task.robot, held)
    return PlannerError(
        f"{what} is out of reach: from {MOST_GUESSES} guesses, {pose.frame!r} came no closer than "
        f"{gap}{f', with {names} at a limit' * bool(names)}. Move the pose closer"
        f"{', or leave out its orientation' * (len(miss) > 3)}.",
        Status.GOAL_OUT_OF_REACH,
    )

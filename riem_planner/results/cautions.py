"""Warnings about a plan that is safe, but may not be what its user expects."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from riem_planner.arrays import Array
from riem_planner.costs import COSTS
from riem_planner.curves.spline import Spline
from riem_planner.model.robot import Robot
from riem_planner.model.units import amount, joint_names
from riem_planner.planning.optimum import VerifiedOptimum
from riem_planner.planning.rounded_targets import rounding_warnings
from riem_planner.results.choices import choice_warnings
from riem_planner.task import Task

_ROUGH = 0.03
_CREEP = 1e-3
_SAMPLES = np.linspace(0, 1, 9)
_REACTION_TIME = 0.01
"""The least that it takes a joint to stop, if it has no acceleration limit."""


def cautions(task: Task, optimum: VerifiedOptimum, size: float, cut_short: bool) -> Iterator[str]:
    """`size` is that of the cost, and `cut_short` says whether the budget ended the search."""
    share = optimum.cost_error / size
    if cut_short:
        yield (
            f"the plan is safe, but not optimal{'' if share >= 1 else ', or only locally so'}: "
            f"the time budget of {task.time_budget:g} s ended the search. Raise 'time_budget'."
        )
    elif share >= 1:
        yield "the plan is safe, but not optimal: the solver could not refine it."
    elif share > _ROUGH:
        yield f"the plan is safe, but its cost may be {share:.0%} above the optimum."
    terms, limits = task.objective, task.limits
    if terms is not None and terms.custom and not (task.duration or terms.time):
        yield "with no 'duration' and no weight on 'time', the duration is the default motion's."
    yield from choice_warnings(task, optimum.spline)
    yield from _of_estimates(task, optimum.spline)
    yield from _of_acceleration(task, optimum.spline)
    yield from of_soft_limits(task, optimum.spline)
    yield from rounding_warnings(task, optimum.spline)
    q, v, _ = optimum.spline.knots[-1].T
    if np.count_nonzero(v):
        room = np.where(v > 0, limits.upper - q, q - limits.lower)
        needed = np.maximum(v**2 / (2 * limits.acceleration), _REACTION_TIME * abs(v))
        if names := joint_names(task.robot, (v != 0) & (room < needed)):
            yield f"the motion ends with {names} too fast to stop within its range."


def _of_estimates(task: Task, spline: Spline) -> Iterator[str]:
    """For an arm with no real masses: costs that are its torques, and accelerations left free."""
    robot = task.robot
    if not robot.estimated.any():
        return
    kinds = {type(cost) for cost in task.objective.costs} if task.objective else set()
    for name in ("torque", "covariant", "covariant_power"):
        if COSTS[name] in kinds:
            yield (
                f"the cost {name!r} needs the arm's real masses. The plan is the optimum for "
                "estimated ones, and its cost is not the real arm's."
            )
    if (free := np.isinf(task.limits.acceleration) & robot.estimated).any():
        peaks = abs(spline.divided(_SAMPLES).knots[..., 2]).max(axis=0) * free
        peak = amount(round(peaks.max(), 1), "acceleration", robot, joint := int(peaks.argmax()))
        yield (
            f"no acceleration limit is given for {joint_names(robot, free)}, and torque is "
            f"unchecked too: {robot.joint_names[joint]!r} reaches {peak}. Before a real arm runs "
            "it, give max_acceleration in a limits file."
        )


def _of_acceleration(task: Task, spline: Spline) -> Iterator[str]:
    robot = task.robot
    if task.objective is None or task.objective.bounded:
        return
    unbounded = np.isinf(task.limits.acceleration) & ~task.objective.bounds_acceleration
    if unbounded.any():
        peaks = abs(spline.divided(_SAMPLES).knots[..., 2]).max(axis=0) * unbounded
        joint = int(peaks.argmax())
        yield (
            f"no acceleration limit is given for {joint_names(robot, unbounded)}, and this "
            f"cost uses all the torque: {robot.joint_names[joint]!r} reaches "
            f"{amount(round(peaks[joint], 1), 'acceleration', robot, joint)}. Before a real "
            "arm runs it, give max_acceleration in a limits file."
        )


def of_soft_limits(task: Task, spline: Spline) -> Iterator[str]:
    """A <safety_controller>'s gain is no limit of a plan, since most drivers do not apply it."""
    if not task.check_limits or (soft := _soft_limits(task.robot)) is None:
        return
    gain, lower, upper = soft
    times = spline.times[:-1, None] + spline.lengths[:, None] * _SAMPLES
    q, v = spline.states(times.ravel(), 2).transpose(2, 0, 1)
    room = np.maximum(np.where(v > 0, upper - q, q - lower), 0.0)
    if np.count_nonzero(fast := abs(v) - _CREEP > gain * room):
        yield (
            f"{joint_names(task.robot, fast.any(axis=0))} nears a soft limit faster than the "
            "k_position of its <safety_controller> allows. A driver that applies it will fall "
            "behind."
        )


@lru_cache(maxsize=8)
def _soft_limits(robot: Robot) -> Array | None:
    """[3, joint]: each gain, NaN for none, and its lower and upper limit. None if all are NaN."""
    joints = [robot.description.joints[name] for name in robot.joint_names]
    if not any(joint.soft_gain > 0 for joint in joints):
        return None
    gains = [joint.soft_gain if joint.soft_gain > 0 else np.nan for joint in joints]
    return np.array([gains, [j.soft_lower for j in joints], [j.soft_upper for j in joints]])

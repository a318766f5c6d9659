"""Warnings about a plan that is safe, but may not be what its user expects."""

from collections.abc import Iterator

import numpy as np

from riem_planner.planning.checks import bounds_acceleration
from riem_planner.planning.optimum import Optimum
from riem_planner.planning.units import amount, joint_names
from riem_planner.problem.task import Task

_ROUGH = 0.03
_SAMPLES = np.linspace(0, 1, 9)
_REACTION_TIME = 0.01
"""The least that it takes a joint to stop, if it has no acceleration limit."""


def cautions(task: Task, optimum: Optimum, size: float) -> Iterator[str]:
    """`size` is that of the cost."""
    if (share := optimum.cost_error / size) > _ROUGH:
        yield f"the plan is safe, but its cost may be {share:.0%} above the optimum."
    terms, limits = task.objective, task.limits
    if terms is not None and terms.custom and not (task.duration or terms.time):
        yield "with no 'duration' and no weight on 'time', the duration is the default motion's."
    unbounded = np.isinf(limits.acceleration) & ~bounds_acceleration(terms, len(task.start))
    if unbounded.any():
        peaks = abs(optimum.spline.divided(_SAMPLES).knots[..., 2]).max(axis=0) * unbounded
        joint = int(peaks.argmax())
        yield (
            f"no acceleration limit is given for {joint_names(task.robot, unbounded)}, and this "
            f"cost uses all the torque: {task.robot.joint_names[joint]!r} reaches "
            f"{amount(round(peaks[joint], 1), 'acceleration', task.robot, joint)}. Before a real "
            "arm runs it, give max_acceleration in a limits file."
        )
    q, v, _ = optimum.spline.knots[-1].T
    if v.any():
        room = np.where(v > 0, limits.upper - q, q - limits.lower)
        needed = np.maximum(v**2 / (2 * limits.acceleration), _REACTION_TIME * abs(v))
        if names := joint_names(task.robot, (v != 0) & (room < needed)):
            yield f"the motion ends with {names} too fast to stop within its range."

"""How a trajectory's ends stand to those of the request."""

from collections.abc import Iterator

import numpy as np

from riem_planner.arrays import Array
from riem_planner.checking.differences import Series, difference
from riem_planner.checking.report import Fault
from riem_planner.goals.any_of import AnyOf
from riem_planner.goals.goal import Goal
from riem_planner.model.limits import Limits
from riem_planner.model.robot import Robot
from riem_planner.model.units import amount, joint_names
from riem_planner.planning.turns import wrapped
from riem_planner.signals.measured import Measurements
from riem_planner.task import Task

NEAR = 5e-3
"""A point this close to a waypoint of the request counts as it, in rad or m."""
_STILL = 0.01
"""A velocity or acceleration this close to the one that is asked counts as it, in SI units."""


def end_faults(task: Task, samples: Series, set_points: bool) -> Iterator[Fault]:
    """The joints that would have to start or stop at once, as where a file is cut short."""
    times, states, errors = samples
    slopes = difference(Series(times, states[..., 0], errors[..., 0]), 1)
    for kind, row, inner, wanted, key in (
        ("start", 0, 1, task.start_velocity, "start_velocity"),
        ("end", -1, -2, task.goal_velocity, "goal_velocity"),
    ):
        speeds = [(states[row, :, 1], 0.0)] if states.shape[2] > 1 else []
        if set_points:
            robot = task.phases[row].robot
            gain = _most_gain(robot, task.limits, states[row, :, 0], abs(times[row] - times[inner]))
            speeds.append((slopes.values[row], gain + slopes.errors[row]))
        elif not speeds:
            speeds.append((slopes.values[row], 0.0))
        for speed, doubt in speeds:
            for joint in np.flatnonzero(abs(speed - wanted) > doubt + _STILL).tolist():
                robot, name = task.robot, task.robot.joint_names[joint]
                actual, asked = (
                    amount(v[joint], "velocity", robot, joint) for v in (speed, wanted)
                )
                message = (
                    f"{name!r} {kind}s at {actual} at t = {times[row]:.3f} s, where the request's "
                    f"{key} is {asked}"
                )
                jump = float(abs(speed - wanted)[joint])
                yield Fault(kind, (name,), float(times[row]), jump, message)


def _most_gain(robot: Robot, limits: Limits, q: Array, step: float) -> Array:
    """[joint]: by how much its mean speed over one step may differ from that at the step's end."""
    by_motors = np.full(len(q), np.inf)
    if np.isfinite(limits.effort).all():
        torques = limits.effort + abs(robot.gravity_torque(q))
        by_motors = abs(np.linalg.pinv(robot.mass_matrix(q))) @ torques
    return np.asarray(np.minimum(limits.acceleration, by_motors) * step / 2)


def sudden_ends(task: Task, accelerations: Array) -> Iterator[str]:
    """Warn of joints with a jerk limit whose acceleration [end, joint] is not 0 at an end."""
    start = 0.0 if task.start_acceleration is None else task.start_acceleration
    for end, jump in (("start", accelerations[0] - start), ("end", accelerations[1])):
        if (sudden := (abs(jump) > _STILL) & np.isfinite(task.limits.jerk)).any():
            names = joint_names(task.robot, sudden)
            yield f"the jerk with which the acceleration of {names} jumps at the very {end}."


def gaps_to_goal(robot: Robot, goal: Goal, positions: Array) -> Array:
    """[row]: about how far each posture is from a goal, in rad or m."""
    if isinstance(goal, AnyOf):
        return np.asarray(np.min([gaps_to_goal(robot, one, positions) for one in goal.any_of], 0))
    given = goal.joints(positions.shape[1])
    gaps = np.nan_to_num(abs(wrapped(positions - given, robot.continuous))).max(axis=1)
    measured = Measurements(robot, positions)
    if (bound := goal.bound(measured.state)) is not None:
        values = measured.values(bound.entries)
        gaps = np.fmax(gaps, np.fmax(bound.range[0] - values, values - bound.range[1]).max(axis=1))
    elif np.isnan(given).all():
        gaps[[goal.miss_beyond_rounding(robot, q) is not None for q in positions]] = np.inf
    return np.asarray(gaps)

"""How the speeds and accelerations at a trajectory's ends stand to those of the request."""

from collections.abc import Iterator

import numpy as np

from riem_planner.arrays import Array
from riem_planner.checking.differences import Series, difference
from riem_planner.checking.report import Fault
from riem_planner.model.limits import Limits
from riem_planner.model.robot import Robot
from riem_planner.model.units import amount, joint_names
from riem_planner.task import Task

STILL = 0.01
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
            most = most_acceleration(robot, task.limits, states[row, :, 0])
            gain = most * abs(times[row] - times[inner]) / 2
            speeds.append((slopes.values[row], gain + slopes.errors[row]))
        elif not speeds:
            speeds.append((slopes.values[row], 0.0))
        for speed, doubt in speeds:
            for joint in np.flatnonzero(abs(speed - wanted) > doubt + STILL).tolist():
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


def most_acceleration(robot: Robot, limits: Limits, q: Array) -> Array:
    """[joint]: the most that its limit and the motors allow near rest, in a posture."""
    by_motors = np.full(len(q), np.inf)
    if np.isfinite(effort := np.where(robot.passive, 0.0, limits.effort)).all():
        torques = effort + abs(robot.gravity_torque(q)) + robot.friction
        by_motors = abs(np.linalg.pinv(robot.mass_matrix(q))) @ torques
    return np.asarray(np.minimum(limits.acceleration, by_motors))


def sudden_ends(task: Task, accelerations: Array) -> Iterator[str]:
    """Warn of joints with a jerk limit whose acceleration [end, joint] is not 0 at an end."""
    start = 0.0 if task.start_acceleration is None else task.start_acceleration
    for end, jump in (("start", accelerations[0] - start), ("end", accelerations[1])):
        if (sudden := (abs(jump) > STILL) & np.isfinite(task.limits.jerk)).any():
            names = joint_names(task.robot, sudden)
            yield f"the jerk with which the acceleration of {names} jumps at the very {end}."

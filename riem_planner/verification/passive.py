"""Whether the passive joints can stay where a motion ends, and their part of its certificate."""

import numpy as np

from riem_planner.arrays import Array
from riem_planner.constraints.passive_torque import PassiveTorque
from riem_planner.curves.spline import Spline
from riem_planner.model.equilibria import GOAL_TOLERANCE, unbalanced
from riem_planner.signals.enclosures import Enclosures
from riem_planner.task import Task


def missed_equilibrium(task: Task, state: Array) -> str | None:
    """In words, why the arm cannot rest in its final state [joint, 3] as asked; or None."""
    if not task.robot.has_passive or task.goal_velocity.any():
        return None
    robot = (task.steps[-1].robot_after if task.steps else None) or task.phases[-1].robot
    why = unbalanced(robot, state[:, 0], GOAL_TOLERANCE)
    return why and f"ends in no equilibrium, since {why}"


def passive_entries(task: Task, spline: Spline) -> dict[str, dict[str, float]]:
    """For each passive joint by name, a bound on its torque all along, and what counts as none."""
    runs = task.runs(lambda phase: (phase.robot, phase.constraints))
    motions = [Enclosures(task.phases[run.start].robot, spline.part(run)) for run in runs]
    enclosures = (motion.of_torque(0) for motion in motions)
    peaks = [(abs(points).max(axis=0) + spread).max(axis=0) for points, spread in enclosures]
    columns = {
        "passive_torque": np.max(peaks, axis=0),
        "passive_tolerance": PassiveTorque.along(motions).most,
    }
    joints, names = np.flatnonzero(task.robot.passive), task.robot.joint_names
    return {key: {names[j]: float(values[j]) for j in joints} for key, values in columns.items()}

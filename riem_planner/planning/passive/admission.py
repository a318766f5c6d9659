"""What is refused for a robot with passive joints, before anything is solved."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError, Status
from riem_planner.model.equilibria import (
    GOAL_TOLERANCE,
    REST_TOLERANCE,
    START_TOLERANCE,
    nearest_equilibrium,
    unbalanced,
)
from riem_planner.model.robot import Robot
from riem_planner.model.units import joint_names
from riem_planner.task import Task

_NOTICEABLE = 0.05
"""A start acceleration that is corrected by more than this gets a warning, in rad/s² or m/s²."""


def admit_passive(task: Task) -> Task:
    """Refuse what passive joints rule out, and give them the start acceleration that they have."""
    if not task.robot.has_passive:
        return task
    _check_keys(task)
    for index, robot, tolerance in rests(task):
        if not task.chosen[index] and (why := unbalanced(robot, task.waypoints[index], tolerance)):
            raise no_equilibrium(task, index, robot, task.waypoints[index], why)
    return task if task.start_acceleration is None else _accelerating(task, task.start_acceleration)


def rests(task: Task) -> Iterator[tuple[int, Robot, float]]:
    """Each waypoint at which the arm rests, each load that it has there, and the tolerance."""
    accelerating = task.start_acceleration is not None and task.start_acceleration.any()
    if not (task.start_velocity.any() or accelerating):
        yield 0, task.robot, START_TOLERANCE
    last = len(task.phases)
    for index, phase in enumerate(task.phases, 1):
        if phase.rest:
            final = task.steps[-1].robot_after if task.steps else None
            after = task.phases[index].robot if index < last else final
            for robot in dict.fromkeys((phase.robot, after or phase.robot)):
                yield index, robot, REST_TOLERANCE
        elif index == last and not task.goal_velocity.any():
            yield index, phase.robot, GOAL_TOLERANCE


def no_equilibrium(task: Task, index: int, robot: Robot, posture: Array, why: str) -> PlannerError:
    """The refusal of a waypoint at which the arm is to rest and cannot."""
    load = " with the next load" if index and robot is not task.phases[index - 1].robot else ""
    cure = "Choose a posture in which the passive joints hang or balance"
    if (nearest := nearest_equilibrium(robot, posture)) is not None:
        pairs = zip(np.array(robot.joint_names)[robot.passive], nearest[robot.passive], strict=True)
        cure += ", such as " + ", ".join(f"{name}: {round(q, 6) + 0:.7g}" for name, q in pairs)
    if index == 0:
        cure += "; or give the start_velocity or start_acceleration that the arm has"
    elif not task.phases[index - 1].rest:
        cure += "; or give a goal_velocity"
    return PlannerError(
        f"{task.waypoint_name(index)} is no equilibrium{load}, "
        f"so the arm cannot rest there: {why}. {cure}.",
        Status.CANNOT_HOLD,
    )


def _check_keys(task: Task) -> None:
    robot = task.robot
    if (rubbing := robot.passive & (robot.friction > 0)).any():
        raise PlannerError(
            f"{joint_names(robot, rubbing)} is passive and has Coulomb friction, with which it may "
            "stick; no smooth plan can allow for that. In the URDF's <dynamics>, give it damping "
            "alone; or give ignore: [friction]."
        )
    if any(phase.path for phase in task.phases):
        raise PlannerError(
            "a robot with passive joints cannot follow a 'path': its motors cannot hold every "
            "joint to one. Use via points, or 'keep' with 'inside'."
        )
    if task.method == "strong":
        raise PlannerError("method: strong knows no passive joints. Use method: weak.")


def _accelerating(task: Task, given: Array) -> Task:
    """The passive joints' accelerations follow from the others', whatever the request says."""
    robot, own, acceleration = task.robot, task.robot.passive, given.copy()
    torques = robot.inverse_dynamics(task.start, task.start_velocity, given)[own]
    acceleration[own] -= np.linalg.solve(robot.mass_matrix(task.start)[np.ix_(own, own)], torques)
    warnings = task.warnings
    if (changed := abs(acceleration - given) > _NOTICEABLE).any():
        warnings += (
            f"without a motor, {joint_names(robot, changed)} cannot have its start_acceleration. "
            "The plan starts with the one that follows from the other joints'.",
        )
    return replace(task, start_acceleration=acceleration, warnings=warnings)

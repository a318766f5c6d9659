"""A plan's shadow prices: the derivative of its optimal cost by everything that the user gave."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from riem_planner.arrays import Array
from riem_planner.curves.spline import Spline
from riem_planner.errors import PlannerError, Status
from riem_planner.model.description import Link
from riem_planner.model.loading.urdf_elements import INERTIA_KEYS
from riem_planner.model.robot import Robot
from riem_planner.planning.checks import EFFORT_RATE_MARGIN, TORQUE_MARGIN
from riem_planner.solver import envelope, weak_form
from riem_planner.solver.envelope import Gradient
from riem_planner.solver.interior_point import Schedule
from riem_planner.solver.problem import Problem
from riem_planner.solver.rows import KINDS
from riem_planner.solver.weak_form import Solution
from riem_planner.task import Pose, Task

_POLISHES = (
    Schedule(1e-4, 1e-8, 1e-11, 150),
    Schedule(1e-4, 1e-6, 1e-7, 150),
    Schedule(1e-3, 1e-4, 1e-4, 150),
)
"""Multipliers are only as accurate as the square root of the cost, so a plan's are too rough."""
_ACTIVE = 1e-3
_AXES = ("x", "y", "z", "rx", "ry", "rz")
_MOMENTS = np.array([[4, 5, 7], [5, 6, 8], [7, 8, 9]])


class Sensitivity(NamedTuple):
    """∂cost/∂parameter, in SI units.

    Attributes:
        parameter: such as "goal", "effort_limit" or "mass".
        subject: the joint, link, frame or axis that it belongs to, or "".
        value: the parameter's own value.
        error: how much the derivative changes when every segment of the grid is halved.
    """

    parameter: str
    subject: str
    value: float
    derivative: float
    error: float


_Entry = tuple[str, str, float, float]


def sensitivities(task: Task, problem: Problem, spline: Spline) -> list[Sensitivity]:
    """For the plan's grid. Limits appear where they are active."""
    own = polish(problem, spline)
    finer = polish(problem, own.spline.split(np.ones(len(spline.lengths), bool)))
    gradients = [envelope.gradient(solution) for solution in (own, finer)]
    active = np.minimum(gradients[0].slack, gradients[1].slack) < _ACTIVE
    tables = (
        entries(task, solution, replace(gradient, slack=np.where(active, 0.0, np.inf)))
        for solution, gradient in zip((own, finer), gradients, strict=True)
    )
    return [
        Sensitivity(name, subject, float(value), float(slope), float(abs(slope - other[3])))
        for (name, subject, value, slope), other in zip(*tables, strict=True)
    ]


def polish(problem: Problem, spline: Spline) -> Solution:
    """Carry a solve on, on the same grid, until its multipliers have converged too."""
    smoothing = None if problem.smoothing is None else problem.smoothing / 100
    problem = replace(problem, smoothing=smoothing, limits=problem.reserve or problem.limits)
    for schedule in _POLISHES:
        solution = weak_form.solve(problem, spline, schedule, lambda *cost: None)
        if solution.converged:
            return solution
    raise PlannerError(
        "the plan's multipliers did not converge, so it has no reliable sensitivities. It may lie "
        "between two minima: plan with a slightly different duration or limit.",
        Status.NOT_CONVERGED,
    )


def entries(task: Task, solution: Solution, gradient: Gradient) -> Iterator[_Entry]:
    """The parameter, subject, value and derivative of everything."""
    robot, problem = task.robot, solution.program.problem
    yield from _of_waypoints(task, solution, gradient)
    if problem.duration is not None:
        yield "duration", "", problem.duration, gradient.duration
    yield from _of_limits(task, gradient)
    for link in robot.payloads:
        yield from _of_link(robot, link, gradient, "payload_")
    for link in robot.description.links.values():
        yield from _of_link(robot, link, gradient, "")
    friction = -gradient.bounds[:, KINDS.index("effort")].sum(axis=0)
    for name, values, slopes in (
        ("damping", robot.damping, gradient.damping),
        ("friction", robot.friction, friction),
        ("armature", robot.armature, gradient.armature),
    ):
        yield from ((name, *rest) for rest in zip(robot.joint_names, values, slopes, strict=True))


def _of_waypoints(task: Task, solution: Solution, gradient: Gradient) -> Iterator[_Entry]:
    robot, given = task.robot, solution.program.problem.waypoints
    for index, target in enumerate((task.start, *task.via, task.goal)):
        name = "start" if index == 0 else "goal" if index > len(task.via) else f"via_{index}"
        if isinstance(target, Pose):
            slopes = gradient.poses.get(index)
            if slopes is None:  # the pose fixes the joints
                jacobian = robot.frame_jacobian(given[index, :, 0], target.frame)
                inverse = np.linalg.pinv(jacobian[: 3 if target.rotation is None else 6])
                slopes = gradient.waypoints[index, :, 0] @ inverse
            for entry in zip(_AXES, (*target.position, 0, 0, 0), slopes, strict=False):
                yield f"{name}_pose", *entry
        for order, suffix in enumerate(("", "_velocity", "_acceleration")):
            for joint in np.flatnonzero(~np.isnan(given[index, :, order])):
                if order or not isinstance(target, Pose):
                    where = index, joint, order
                    yield (
                        name + suffix,
                        robot.joint_names[joint],
                        given[where],
                        gradient.waypoints[where],
                    )


def _of_limits(task: Task, gradient: Gradient) -> Iterator[_Entry]:
    names, limits = task.robot.joint_names, task.limits
    for side, joint in np.argwhere(gradient.slack[:, 0] < _ACTIVE):
        kind, slope = ("upper", "lower")[side], (1 - 2 * side) * gradient.bounds[side, 0, joint]
        yield f"{kind}_limit", names[joint], getattr(limits, kind)[joint], slope
    usable = {"effort": 1 - TORQUE_MARGIN, "effort_rate": 1 - EFFORT_RATE_MARGIN}
    for index, joint in np.argwhere(gradient.slack[:, 1:].min(axis=0) < _ACTIVE):
        kind, slope = KINDS[1 + index], gradient.bounds[:, 1 + index, joint].sum()
        if kind == "tool_speed" and task.tool_speed is not None:
            frame, speed = task.tool_speed.frame, task.tool_speed.limit
            yield "tool_speed_limit", frame, speed, slope * speed * (1 - TORQUE_MARGIN) ** 2
        elif kind != "speed_near_stop":  # a curve, with no one value to differentiate by
            value = getattr(limits, kind)[joint]
            yield f"{kind}_limit", names[joint], value, slope * usable.get(kind, 1.0)


def _of_link(robot: Robot, link: Link, gradient: Gradient, prefix: str) -> Iterator[_Entry]:
    """By the numbers of a URDF's <inertial>, for a link that moves.

    A body's parameters are linear in P = ∫ (r, 1)(r, 1)ᵀ dm, which changes frame by congruence.
    """
    frame = robot.model.frames[robot.frame_id(link.name)]
    if frame.parentJoint == 0:
        return
    slopes: Array = gradient.bodies[frame.parentJoint - 1]
    by_moments = slopes[_MOMENTS] * (1 + np.eye(3)) / 2
    dual = np.empty((4, 4))
    dual[:3, :3] = np.trace(by_moments) * np.eye(3) - by_moments
    dual[3, :3] = dual[:3, 3] = slopes[1:4] / 2
    dual[3, 3] = slopes[0]
    placement, centre = frame.placement.homogeneous, np.append(link.centre, 1.0)
    dual = placement.T @ dual @ placement
    yield f"{prefix}mass", link.name, link.mass, centre @ dual @ centre
    if link.mass:
        for axis, value, slope in zip("xyz", centre, 2 * link.mass * dual @ centre, strict=False):
            yield f"{prefix}com_{axis}", link.name, value, slope
        by_tensor = (np.trace(dual[:3, :3]) / 2 * np.eye(3) - dual[:3, :3]) * (2 - np.eye(3))
        upper = np.triu_indices(3)
        for key, value, slope in zip(
            INERTIA_KEYS, link.tensor[upper], by_tensor[upper], strict=True
        ):
            yield prefix + key, link.name, value, slope

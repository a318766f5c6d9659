"""A plan's shadow prices: the derivative of its optimal cost by everything that the user gave."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from riem_planner.arrays import Array
from riem_planner.constraints.constraint import Constraint, ParametricConstraint
from riem_planner.constraints.joint_limits import KINDS, joint_limit
from riem_planner.curves.spline import Spline
from riem_planner.errors import PlannerError, Status
from riem_planner.model.description import Link
from riem_planner.model.loading.urdf_elements import INERTIA_KEYS
from riem_planner.model.robot import Robot
from riem_planner.signals.bound import sizes_of
from riem_planner.signals.symbols import symbolic_state
from riem_planner.solver import envelope, weak_form
from riem_planner.solver.conditions import Conditions, goal_formulas
from riem_planner.solver.envelope import Gradient
from riem_planner.solver.interior_point import Schedule
from riem_planner.solver.problem import Problem
from riem_planner.solver.rows import FORMULA
from riem_planner.solver.terms import MARGIN
from riem_planner.solver.weak_form import Solution
from riem_planner.task import Task

_POLISHES = (
    Schedule(1e-4, 1e-8, 1e-11, 150),
    Schedule(1e-4, 1e-6, 1e-7, 150),
    Schedule(1e-3, 1e-4, 1e-4, 150),
)
"""Multipliers are only as accurate as the square root of the cost, so a plan's are too rough."""
_ACTIVE = 1e-3
_STEP = 1e-6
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
    problem = _with_plain_constraints(problem)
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


def _with_plain_constraints(problem: Problem) -> Problem:
    """A multiplier prices the user's limit only if that limit is the end of the formula's range."""
    if all(one.plain is one for one, _ in problem.terms.owners):
        return problem
    phases = []
    for phase in problem.phases:
        plain = (one.plain if isinstance(one, Constraint) else one for one in phase.constraints)
        phases.append(replace(phase, constraints=tuple(plain)))
    return replace(problem, phases=tuple(phases))


def polish(problem: Problem, spline: Spline) -> Solution:
    """Carry a solve on, on the same grid, until its multipliers have converged too."""
    smoothing = None if problem.smoothing is None else problem.smoothing / 100
    limits = problem.reserve or problem.limits
    problem = replace(problem, smoothing=smoothing, limits=limits, cushion=None)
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
    yield from _of_spans(task, solution)
    yield from _of_limits(task, gradient)
    yield from _of_constraints(problem, gradient)
    yield from _of_families(problem, gradient)
    loads = {id(link): link for phase in task.phases for link in phase.robot.payloads}
    for link in loads.values():
        carried = [any(link is one for one in phase.robot.payloads) for phase in task.phases]
        yield from _of_link(robot, link, gradient.bodies[carried].sum(axis=0), "payload_")
    for link in robot.description.links.values():
        if not link.estimated:
            yield from _of_link(robot, link, gradient.bodies.sum(axis=0), "")
    friction = -gradient.bounds[:, list(KINDS).index("effort"), : problem.joints].sum(axis=0)
    for name, values, slopes in (
        ("damping", robot.damping, gradient.damping),
        ("friction", robot.friction, friction),
        ("armature", robot.armature, gradient.armature),
    ):
        yield from ((name, *rest) for rest in zip(robot.joint_names, values, slopes, strict=True))


def _of_waypoints(task: Task, solution: Solution, gradient: Gradient) -> Iterator[_Entry]:
    names, given = task.robot.joint_names, solution.program.problem.waypoints
    for index, asked in enumerate(task.waypoints):
        name = "start" if index == 0 else "goal" if index == len(task.phases) else f"via_{index}"
        if index and (step := task.phases[index - 1].step) is not None:
            if index < len(task.phases) and task.phases[index].step == step:
                continue  # the request gives only a step's end
            name = f"step_{step + 1}"
        if index:
            yield from _of_goal(task, index, name, solution.spline, gradient)
        for order, suffix in enumerate(("", "_velocity", "_acceleration")):
            for joint in np.flatnonzero(~np.isnan(given[index, :, order] if order else asked)):
                where = index, joint, order
                yield name + suffix, names[joint], given[where], gradient.waypoints[where]


def _of_goal(
    task: Task, index: int, name: str, spline: Spline, gradient: Gradient
) -> Iterator[_Entry]:
    posture = spline.knots[spline.waypoints[index], :, 0]
    goal = task.phases[index - 1].goal.met_by(task.robot, posture)
    if goal_formulas(task.robot, goal) is None:
        return
    slopes = gradient.goals.get(index)
    if slopes is None:  # the goal fixes the joints
        jacobian = Conditions(task.robot, goal)(posture[None])[1][0]
        slopes = gradient.waypoints[index, :, 0] @ np.linalg.pinv(jacobian)
    for parameter, subject, value, slope in goal.prices(symbolic_state(task.robot), slopes):
        yield f"{name}_{parameter}", subject, value, slope


def _of_spans(task: Task, solution: Solution) -> Iterator[_Entry]:
    """By the steps' own durations, whose equations are the program's last."""
    spans = solution.program.problem.spans
    for span, multiplier in zip(spans[::-1], solution.solver.y[::-1], strict=False):
        if (step := task.phases[span.first].step) is not None:
            yield (
                f"step_{step + 1}_duration",
                "",
                span.seconds + task.steps[step].dwell,
                -multiplier,
            )


def _of_limits(task: Task, gradient: Gradient) -> Iterator[_Entry]:
    """By the active limits of the joints. One near a stop is a curve, with no value to vary."""
    names, limits = task.robot.joint_names, task.limits
    for side, joint in np.argwhere(gradient.slack[:, 0] < _ACTIVE):
        end, slope = ("upper", "lower")[side], (1 - 2 * side) * gradient.bounds[side, 0, joint]
        yield f"{end}_limit", names[joint], getattr(limits, end)[joint], slope
    for index, (kind, properties) in list(enumerate(KINDS.items()))[1:]:
        for joint in np.flatnonzero(gradient.slack[:, index].min(axis=0) < _ACTIVE):
            slope = gradient.bounds[:, index, joint].sum() * (1 - properties.margin)
            yield f"{kind}_limit", names[joint], joint_limit(limits, kind).most[joint], slope


def _of_constraints(problem: Problem, gradient: Gradient) -> Iterator[_Entry]:
    """By the active ends of each constraint's range, in the user's units."""
    terms = problem.terms
    for side, formula in np.argwhere(gradient.slack[:, FORMULA] < _ACTIVE):
        (constraint, entry), sign = terms.owners[formula], 1 - 2 * side
        if isinstance(constraint, ParametricConstraint):
            continue
        ends = np.repeat(terms.range[:, formula, None], 3, axis=1)
        if ends[1 - side, 0]:
            ends[1 - side] *= 1 + np.array([-_STEP, 0, _STEP])
            usable = ends[1 - side] - sign * MARGIN * sizes_of(ends)
        else:
            ends[1 - side] = usable = np.array([-_STEP, 0, _STEP])
        below, value, above = constraint.reading(ends[1 - side])
        slope = sign * gradient.bounds[side, FORMULA, formula] * (usable[2] - usable[0])
        name = f"{constraint.name}_{'least' if side else 'limit'}"
        several = any(owner is constraint and other for owner, other in terms.owners)
        subject = constraint.entry_name(entry) if several else constraint.subject
        yield name, subject, value, slope / (above - below)


def _of_families(problem: Problem, gradient: Gradient) -> Iterator[_Entry]:
    """By the numbers of each parametric constraint that is active, such as a path's tolerances."""
    owners = [owner for owner, _ in problem.terms.owners]
    for owner in dict.fromkeys(owners):
        formulas = [index for index, other in enumerate(owners) if other is owner]
        active = gradient.slack[:, FORMULA, formulas].min() < _ACTIVE
        if active and isinstance(owner, ParametricConstraint):
            for price in owner.prices(gradient.bounds[:, FORMULA, formulas].sum(axis=0)):
                yield f"{owner.name}_limit", *price


def _of_link(robot: Robot, link: Link, by_bodies: Array, prefix: str) -> Iterator[_Entry]:
    """By the numbers of a URDF's <inertial>, for a link that moves.

    A body's parameters are linear in P = ∫ (r, 1)(r, 1)ᵀ dm, which changes frame by congruence.
    """
    frame = robot.model.frames[robot.frame_id(link.name)]
    if frame.parentJoint == 0:
        return
    slopes: Array = by_bodies[frame.parentJoint - 1]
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

"""Derivatives of the optimal cost by the problem's data, from one solution.

By the envelope theorem each is the partial derivative of the Lagrangian, with the motion and the
multipliers held fixed. The costates give those by the waypoints, and H that by the duration. The
model enters only through signals, so costs and constraints need no code here.
"""

from dataclasses import dataclass

import numpy as np
import pinocchio as pin

from riem_planner.arrays import Array
from riem_planner.model.robot import Robot
from riem_planner.signals.state import NORMS
from riem_planner.solver.costates import Adjoint
from riem_planner.solver.evaluator import Evaluator
from riem_planner.solver.kernel.elements import NODES
from riem_planner.solver.program import Program, by_segment
from riem_planner.solver.rows import no_ranges
from riem_planner.solver.weak_form import Solution


@dataclass(frozen=True)
class Gradient:
    """∂J/∂… at an optimum.

    Attributes:
        waypoints: [waypoint, joint, 3], by position, velocity and acceleration.
        goals: waypoint → by a shift of the range of each entry of its goal's bound.
        bounds: [side, kind, entry], by the upper bound and by minus the lower one. The kinds and
            the entries are those of `RowSet`.
        slack: [side, kind, entry], the least distance to that bound, as a fraction of it.
        bodies: [phase, body, 10], by Pinocchio's dynamic parameters of each moving body.
    """

    waypoints: Array
    goals: dict[int, Array]
    duration: float
    bounds: Array
    slack: Array
    bodies: Array
    damping: Array
    armature: Array


def gradient(solution: Solution) -> Gradient:
    """All the derivatives of a converged solution."""
    program, solver, spline = solution.program, solution.solver, solution.spline
    problem, adjoint, stops = program.problem, Adjoint.of(solution), spline.waypoints
    waypoints = np.zeros_like(problem.waypoints)
    waypoints[:-1] -= adjoint.ends[stops[:-1], :, :3]
    waypoints[1:] += adjoint.ends[stops[1:] - 1, :, 3:]
    if problem.terms.terminal is not None:
        terminal = Evaluator(problem.phases[-1].robot, problem.terms.terminal)
        terminal.values(spline.knots[-1:])
        waypoints[-1] += terminal.derivatives().gradient.reshape(-1, 3)
    goals = {
        index: -term.formula_multipliers(solver.z[c], solver.y[e])
        for index, (term, c, e) in zip(problem.goals, program.knot_terms, strict=False)
    }
    rows, source = problem.rows, program.source
    limit = (rows.scale < 0).astype(int)[source], rows.kind[source], rows.entry[source]
    slack = abs(no_ranges(max(problem.joints, len(problem.terms.owners))))
    bounds = np.zeros_like(slack)
    np.add.at(bounds, limit, -solver.z[program.of_rows] * abs(rows.scale[source]))
    np.minimum.at(slack, limit, solver.point.s[program.of_rows])
    last = slice(stops[-2], None)
    duration = -float(np.average(adjoint.hamiltonians[last], weights=spline.lengths[last]))
    return Gradient(waypoints, goals, duration, bounds, slack, *_by_dynamics(program))


def _by_dynamics(program: Program) -> tuple[Array, Array, Array]:
    """By the bodies' parameters, the damping and the armature."""
    problem, nodes, joints = program.problem, program.nodes, program.problem.joints
    program.differentiate_nodes()
    states, torques, pulls, weights = (
        _by_node(values, program.count)
        for values in (nodes.states, nodes.outputs, nodes.multipliers, nodes.signal_weights)
    )
    pulls, on_norms = pulls[:, :joints].copy(), np.zeros((len(states), len(NORMS)))
    for signal, weight in zip(problem.terms.running.signals, weights.T, strict=True):
        if signal.kind == "torque":
            pulls[:, signal.index] += weight
        elif signal.kind in NORMS:
            on_norms[:, NORMS.index(signal.kind)] = weight
    bodies = np.zeros((len(problem.phases), 10 * problem.robot.model.nv))
    drives = np.zeros((2, joints))
    for node, phase in enumerate(np.repeat(program.unknowns.layout.phase, NODES)):
        at = states[node], torques[node, :joints], pulls[node], on_norms[node]
        by_bodies, by_drives = _at_node(problem.phases[phase].robot, *at)
        bodies[phase] += by_bodies
        drives += by_drives
    return bodies.reshape(len(bodies), -1, 10), drives[0], drives[1]


def _at_node(
    robot: Robot, state: Array, torque: Array, pull: Array, on_norms: Array
) -> tuple[Array, Array]:
    """One node's share, from the Lagrangian's derivatives by the torques and by the NORMS.

    τ and M are linear in the bodies' parameters, and ∂(rᵀM⁻¹r) = 2 λᵀ∂r − λᵀ∂M λ for λ = M⁻¹r.
    """
    (q, v, a), rest = state.T, np.zeros(len(state))
    still, inverse = _regressor(robot, q, rest, rest), np.linalg.inv(robot.mass_matrix(q))
    bodies, damping, armature = np.zeros(still.shape[1]), rest.copy(), rest.copy()
    for norm, weight in zip(NORMS, on_norms, strict=True):
        if not weight:
            continue
        vector, on_metric = v, weight
        if norm != "kinetic_norm":
            gravity, drag = norm != "covariant_norm", norm == "frictionless_norm"
            rest_of_torque = torque - gravity * robot.gravity_torque(q) - drag * robot.damping * v
            vector, on_metric = inverse @ rest_of_torque, -weight
            pull = pull + 2 * weight * vector
            bodies -= 2 * weight * gravity * vector @ still
            damping -= 2 * weight * drag * vector * v
        bodies += on_metric * vector @ (_regressor(robot, q, rest, vector) - still)
        armature += on_metric * vector**2
    bodies += pull @ _regressor(robot, q, v, a)
    return bodies, np.array([damping + pull * v, armature + pull * a])


def _by_node(values: Array, segments: int) -> Array:
    grouped = by_segment(values.reshape(len(values) // NODES, NODES, *values.shape[1:]), segments)
    return grouped.reshape(segments * NODES, *values.shape[1:-1])


def _regressor(robot: Robot, q: Array, v: Array, a: Array) -> Array:
    coupling, model = robot.coupling, robot.model
    state = coupling @ q + robot.offset, coupling @ v, coupling @ a
    rigid = pin.computeJointTorqueRegressor(model, robot.tree.data, *state)
    return np.asarray(coupling.T @ rigid.reshape(model.nv, -1))

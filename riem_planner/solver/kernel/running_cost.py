"""The named running costs and the limited outputs at time nodes, with exact derivatives.

The outputs are the n torques, then ½ |v|² of the tool. Arrays have a leading axis of blocks of
nodes, and a last axis of lanes.

With λ = M⁻¹r, the invariant term e = ½ rᵀM⁻¹r is the maximum over λ of λᵀr − ½ λᵀMλ. So

    ∇e = λᵀ∇r − ∇(½ λᵀMλ)        ∇²e = ∇²(λᵀr − ½ λᵀMλ) + Rᵀ M⁻¹ R,  R = ∇r − ∇(Mλ),

with λ held fixed: no derivative of M⁻¹ is needed.
"""

from typing import NamedTuple

from riem_planner.arrays import Array
from riem_planner.compiler import borrowing, direct
from riem_planner.solver.kernel import dynamics
from riem_planner.solver.kernel.algebra import (
    outer,
    power,
    second,
    sqrt,
    triple,
    zero1,
    zero3,
    zero9,
)
from riem_planner.solver.kernel.dynamics import GRAVITY, GRAVITY_SLOPE, MASS, MASS_SLOPE, TORQUE
from riem_planner.solver.kernel.lanes import Pack, Table, formula, view
from riem_planner.solver.kernel.tree import BODY, DRIVE, TOOL, PackedTree

_RAISED, _MULTIPLIER, _SLOPE, _RATES = range(2, 6)  # further slots of PackedTree.vectors
_FACTOR, _ROWS = range(3, 5)  # and of PackedTree.matrices
_TINY = 1e-30  # keeps the derivatives of a power finite where the torque vanishes


class Weights(NamedTuple):
    """γ = covariant · e(u) + power · (2 e(u))^exponent + acceleration · e(u − g) + …"""

    covariant: float
    power: float
    exponent: float
    acceleration: float
    drag: float
    """1 to count viscous friction with gravity in the acceleration term, so leaving it out."""
    kinetic: float
    time: float
    torque: Array
    tool: bool
    """Whether the tool's speed is wanted."""


@formula
def _velocity_block(qv: Pack, vq: Pack, vv: Pack) -> Pack:
    return [0, qv, 0, vq, vv, 0, 0, 0, 0]


@borrowing
def _factorise(tree: PackedTree, joints: int) -> None:
    """Cholesky's factor of M, with its diagonal inverted."""
    mass, factor = view(tree.matrices, MASS, 1), view(tree.matrices, _FACTOR, 1)
    for i in range(joints):
        for j in range(i + 1):
            rest = mass[i, j]
            for k in range(j):
                rest -= factor[i, k] * factor[j, k]
            factor[i, j] = 1.0 / sqrt(rest) if i == j else rest * factor[j, j]


@borrowing
def _raise_index(tree: PackedTree, joints: int, gravity: float) -> Pack:
    """Put λ = M⁻¹r in _RAISED, for r = u − gravity · g, and return ½ rᵀλ."""
    factor, raised = view(tree.matrices, _FACTOR, 1), view(tree.vectors, _RAISED, 1)
    energy = zero1(0.0)
    for i in range(joints):
        rest = view(tree.vectors, TORQUE, 1)[i] - gravity * view(tree.vectors, GRAVITY, 1)[i]
        for k in range(i):
            rest -= factor[i, k] * raised[k]
        raised[i] = rest * factor[i, i]
        energy += raised[i] * raised[i]
    for i in range(joints - 1, -1, -1):
        rest = raised[i]
        for k in range(i + 1, joints):
            rest -= factor[k, i] * raised[k]
        raised[i] = rest * factor[i, i]
    return 0.5 * energy


@borrowing
def _add_drag(tree: PackedTree, joints: int, drag: float, state: Table) -> None:
    for i in range(joints):
        friction = second(view(tree.constants, DRIVE, 3)[i] * state[i])
        view(tree.vectors, GRAVITY, 1)[i] += drag * friction


@borrowing
def _kinetic(tree: PackedTree, joints: int, state: Table) -> Pack:
    mass, energy = view(tree.matrices, MASS, 1), zero1(0.0)
    for i in range(joints):
        for j in range(joints):
            energy += mass[i, j] * second(state[i]) * second(state[j])
    return 0.5 * energy


@direct
def evaluate(
    tree: PackedTree, weights: Weights, states: Array, costs: Array, outputs: Array
) -> None:
    """Fill `costs` [block] and `outputs` [block, n + 1] from `states` [block, n, 3]."""
    joints, torque = states.shape[1], view(tree.vectors, TORQUE, 1)
    for block in range(len(states)):
        state, output = view(states, block, 3), view(outputs, block, 1)
        dynamics.move(tree, state)
        dynamics.weigh(tree, joints, int(BODY))
        dynamics.torques(tree, joints, state)
        cost = zero1(0.0) + weights.time
        for i in range(joints):
            output[i] = torque[i]
            cost += 0.5 * weights.torque[i] * torque[i] * torque[i]
        if weights.covariant or weights.power or weights.acceleration:
            _factorise(tree, joints)
        if weights.covariant or weights.power:
            energy = _raise_index(tree, joints, 0.0)
            cost += weights.covariant * energy
            if weights.power:
                cost += weights.power * power(2.0 * energy + _TINY, weights.exponent)
        if weights.acceleration:
            _add_drag(tree, joints, weights.drag, state)
            cost += weights.acceleration * _raise_index(tree, joints, 1.0)
        if weights.kinetic:
            cost += weights.kinetic * _kinetic(tree, joints, state)
        view(costs, block, 1)[0] = cost
        output[joints] = 0.0
        if weights.tool:
            dynamics.weigh(tree, joints, int(TOOL))
            output[joints] = _kinetic(tree, joints, state)


@borrowing
def _add_gram(rows: Table, count: int, joints: int, factor: Pack, hessian: Table) -> None:
    """Add factor · RᵀR, for `count` rows of `joints` triples."""
    for i in range(joints):
        for j in range(i + 1):
            total = zero9(0.0)
            for row in range(count):
                total += outer(rows[row * joints + i], rows[row * joints + j])
            hessian[i, j] += factor * total


@borrowing
def _add_invariant(
    tree: PackedTree,
    joints: int,
    gravity: float,
    drag: float,
    factor: Pack,
    jacobian: Table,
    hessian: Table,
) -> None:
    """Add factor · ∇²e but for the part in ∇²u, and leave ∇e in _SLOPE. Needs `_raise_index`."""
    raised, slope = view(tree.vectors, _RAISED, 1), view(tree.vectors, _SLOPE, 3)
    rows, lower = view(tree.matrices, _ROWS, 3), view(tree.matrices, _FACTOR, 1)
    dynamics.add_metric_hessian(tree, joints, raised, -1.0 * factor, gravity, hessian)
    for j in range(joints):
        total = zero3(0.0)
        for i in range(joints):
            weight = triple(view(tree.matrices, GRAVITY_SLOPE, 1)[i, j], 0.0, 0.0)
            mass = triple(view(tree.matrices, MASS_SLOPE, 1)[i, j], 0.0, 0.0)
            rest = jacobian[i, j] - gravity * weight - mass
            if i == j:
                rest -= triple(0.0, drag * second(view(tree.constants, DRIVE, 3)[i]), 0.0)
            total += raised[i] * (rest + 0.5 * mass)
            for k in range(i):
                rest -= lower[i, k] * rows[k, j]
            rows[i, j] = rest * lower[i, i]
        slope[j] = total
        view(tree.vectors, _MULTIPLIER, 1)[j] += factor * raised[j]
    _add_gram(rows, joints, joints, factor, hessian)


@borrowing
def _add_kinetic(tree: PackedTree, joints: int, state: Table, factor: Pack, hessian: Table) -> None:
    """Add factor · ∇²(½ vᵀMv), and leave its gradient in _SLOPE."""
    rates, slope = view(tree.vectors, _RATES, 1), view(tree.vectors, _SLOPE, 3)
    mass, by_q = view(tree.matrices, MASS, 1), view(tree.matrices, MASS_SLOPE, 1)
    for i in range(joints):
        rates[i] = second(state[i])
    dynamics.add_metric_hessian(tree, joints, rates, factor, 0.0, hessian)
    for i in range(joints):
        slope[i] = 0.0
        for j in range(joints):
            slope[i] += rates[j] * triple(0.5 * by_q[j, i], mass[j, i], 0.0)
        for j in range(i + 1):
            hessian[i, j] += factor * _velocity_block(by_q[j, i], by_q[i, j], mass[i, j])


@borrowing
def _add_slope(tree: PackedTree, joints: int, factor: Pack, gradient: Table) -> None:
    for i in range(joints):
        gradient[i] += factor * view(tree.vectors, _SLOPE, 3)[i]


@borrowing
def _add_torque_cost(
    tree: PackedTree, weights: Array, scale: Pack, jacobian: Table, gradient: Table, hessian: Table
) -> None:
    joints, rows = len(weights), view(tree.matrices, _ROWS, 3)
    for i in range(joints):
        pull = scale * weights[i] * view(tree.vectors, TORQUE, 1)[i]
        view(tree.vectors, _MULTIPLIER, 1)[i] += pull
        root = weights[i] ** 0.5
        for j in range(joints):
            gradient[j] += pull * jacobian[i, j]
            rows[i, j] = root * jacobian[i, j]
    _add_gram(rows, joints, joints, scale, hessian)


@direct
def differentiate(
    tree: PackedTree,
    weights: Weights,
    states: Array,
    scales: Array,
    multipliers: Array,
    gradients: Array,
    jacobians: Array,
    hessians: Array,
) -> None:
    """The gradient of scale · γ, the outputs' Jacobian, and the Hessian of scale · γ + μᵀoutputs.

    Shapes: `scales` [block], `multipliers` [block, n + 1], `gradients` [block, n, 3], `jacobians`
    [block, n + 1, n, 3], `hessians` [block, n, n, 9], of which the lower triangle is written.
    """
    joints, slope = states.shape[1], view(tree.vectors, _SLOPE, 3)
    on_torque = False
    for weight in weights.torque:
        on_torque |= weight > 0
    for block in range(len(states)):
        state, scale = view(states, block, 3), view(scales, block, 1)[0]
        gradient, jacobian = view(gradients, block, 3), view(jacobians, block, 3)
        hessian, multiplier = view(hessians, block, 9), view(multipliers, block, 1)
        dynamics.move(tree, state)
        dynamics.weigh(tree, joints, int(BODY))
        dynamics.torques(tree, joints, state)
        dynamics.torque_jacobian(tree, joints, jacobian)
        for i in range(joints):
            view(tree.vectors, _MULTIPLIER, 1)[i] = multiplier[i]
            gradient[i] = jacobian[joints, i] = 0.0
            for j in range(i + 1):
                hessian[i, j] = 0.0
        if on_torque:
            _add_torque_cost(tree, weights.torque, scale, jacobian, gradient, hessian)
        if weights.covariant or weights.power or weights.acceleration:
            _factorise(tree, joints)
        if weights.covariant or weights.power:
            norm = 2.0 * _raise_index(tree, joints, 0.0) + _TINY
            steep = zero1(0.0)
            if weights.power:
                steep = 2.0 * weights.power * weights.exponent * power(norm, weights.exponent - 1)
            factor = scale * (weights.covariant + steep)
            _add_invariant(tree, joints, 0.0, 0.0, factor, jacobian, hessian)
            _add_slope(tree, joints, factor, gradient)
            if weights.power:
                bend = 2.0 * (weights.exponent - 1) * steep / norm
                _add_gram(slope, 1, joints, scale * bend, hessian)
        if weights.acceleration:
            _add_drag(tree, joints, weights.drag, state)
            _raise_index(tree, joints, 1.0)
            factor = scale * weights.acceleration
            _add_invariant(tree, joints, 1.0, weights.drag, factor, jacobian, hessian)
            _add_slope(tree, joints, factor, gradient)
        if weights.kinetic:
            _add_kinetic(tree, joints, state, scale * weights.kinetic, hessian)
            _add_slope(tree, joints, scale * weights.kinetic, gradient)
        dynamics.add_torque_hessian(tree, view(tree.vectors, _MULTIPLIER, 1), hessian)
        if weights.tool:
            dynamics.weigh(tree, joints, int(TOOL))
            _add_kinetic(tree, joints, state, multiplier[joints], hessian)
            for i in range(joints):
                jacobian[joints, i] = slope[i]

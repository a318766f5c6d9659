"""A tape's formulas at many states: their values, Jacobians and weighted Hessian.

The signals come first, each from its own module, and then the tape. The *outputs* are the torques,
if the tape has them, and then its formulas other than the cost. Arrays have a leading axis of
blocks of states, and a last axis of lanes.

The dynamics are most of the work. Unless a formula needs them, they are left out where `torques`
is false, and what is written for the torques then means nothing.
"""

from riem_planner.arrays import Array
from riem_planner.compiler import direct, inline
from riem_planner.lanes import Pack, Table, view
from riem_planner.solver.kernel import dynamics, norms, probes
from riem_planner.solver.kernel.algebra import triple, zero1, zero3
from riem_planner.solver.kernel.dynamics import TORQUE
from riem_planner.solver.kernel.norms import MULTIPLIER, SLOPE
from riem_planner.solver.kernel.tape import (
    FIRST,
    FIRST_PARTNER,
    INDEX,
    JOINT_STATE,
    JOINT_TORQUE,
    KIND,
    LAST,
    LAST_PARTNER,
    NORM,
    ORDER,
    VALUE,
    WEIGHT,
    Tape,
    carry_slopes,
    carry_weights,
    run,
)
from riem_planner.solver.kernel.tree import PackedTree


@inline
def _measure(tree: PackedTree, tape: Tape, states: Array, block: int, dynamic: bool) -> None:
    """Compute the signals of one block of states, and run the tape on them."""
    joints, state, value = states.shape[1], view(states, block, 3), view(tape.work, VALUE, 1)
    if dynamic or len(tape.probes):
        dynamics.move(tree, state)
    if dynamic:
        load = block * len(tree.inertias) // len(states)
        dynamics.weigh(tree, joints, view(tree.inertias, load, 10))
        dynamics.torques(tree, joints, state)
    if len(tape.probes):
        probes.measure(tree, tape)
    factorised = False
    for k in range(len(tape.signals)):
        kind, index = tape.signals[k, KIND], tape.signals[k, INDEX]
        if kind == JOINT_STATE:
            value[k] = view(states, block, 1)[index, tape.signals[k, ORDER]]
        elif kind == JOINT_TORQUE:
            value[k] = view(tree.vectors, TORQUE, 1)[index]
        elif kind == NORM:
            if not factorised:
                norms.factorise(tree, joints)
                factorised = True
            value[k] = norms.value(tree, joints, index, state)
    run(tape, block * len(tape.parameters) // len(states))


@inline
def _write_outputs(tree: PackedTree, tape: Tape, outputs: Table) -> None:
    for i in range(tape.torques):
        outputs[i] = view(tree.vectors, TORQUE, 1)[i]
    for i in range(1, len(tape.results)):
        outputs[tape.torques + i - 1] = view(tape.work, VALUE, 1)[tape.results[i]]


@direct
def evaluate(
    tree: PackedTree, tape: Tape, torques: bool, states: Array, costs: Array, outputs: Array
) -> None:
    """Fill `costs` [block, 1] and `outputs` [block, output] from `states` [block, joint, 3]."""
    for block in range(len(states)):
        _measure(tree, tape, states, block, tape.dynamic or (torques and tape.torques > 0))
        view(costs, block, 1)[0] = view(tape.work, VALUE, 1)[tape.results[0]]
        _write_outputs(tree, tape, view(outputs, block, 1))


@inline
def _weigh_steps(tape: Tape, scale: Pack, multiplier: Table) -> None:
    weight = view(tape.work, WEIGHT, 1)
    for k in range(len(tape.steps)):
        weight[k] = 0.0
    weight[tape.results[0]] = scale
    for i in range(1, len(tape.results)):
        weight[tape.results[i]] += multiplier[tape.torques + i - 1]
    carry_weights(tape)


@inline
def _differentiate_signals(
    tree: PackedTree,
    tape: Tape,
    joints: int,
    state: Table,
    torque_jacobian: Table,
    hessian: Table,
    curved: bool,
) -> None:
    """Fill the signals' Jacobians, and add their weighted Hessians but for the torques' part."""
    slopes, weight = view(tape.jacobians, 0, 3), view(tape.work, WEIGHT, 1)
    for k in range(len(tape.signals)):
        kind, index, order = tape.signals[k, KIND], tape.signals[k, INDEX], tape.signals[k, ORDER]
        for j in range(joints if kind != JOINT_TORQUE and kind != NORM else 0):
            slopes[k, j] = 0.0
        if kind == JOINT_STATE:
            slopes[k, index] = triple(order == 0, order == 1, order == 2)
        elif kind == JOINT_TORQUE:
            view(tree.vectors, MULTIPLIER, 1)[index] += weight[k]
            for j in range(joints):
                slopes[k, j] = torque_jacobian[index, j]
        elif kind == NORM:
            norms.add_hessian(tree, joints, index, state, weight[k], torque_jacobian, hessian)
            for j in range(joints):
                slopes[k, j] = 2.0 * view(tree.vectors, SLOPE, 3)[j]
    for probe in range(len(tape.probes)):
        probes.differentiate(tree, tape, probe, hessian, curved)


@inline
def _chain(tape: Tape, step: int, joint: int) -> Pack:
    """A step's derivatives by one joint's (q, v, a)."""
    total = zero3(0.0)
    for k in range(tape.steps[step, FIRST], tape.steps[step, LAST]):
        total += view(tape.slopes, 0, 1)[step, k] * view(tape.jacobians, 0, 3)[k, joint]
    return total


@inline
def _add_curvature(tape: Tape, joints: int, hessian: Table) -> None:
    """Add Jᵀ W J, with W the tape's curvature and J the Jacobian of the signals that it bends.

    Those signals come first among all.
    """
    slopes, weighted = view(tape.jacobians, 0, 3), view(tape.jacobians, 1, 3)
    count = len(tape.signals)
    while count and not tape.signals[count - 1, LAST_PARTNER]:
        count -= 1
    for k in range(count):
        for joint in range(joints):
            total = zero3(0.0)
            for other in range(tape.signals[k, FIRST_PARTNER], tape.signals[k, LAST_PARTNER]):
                total += view(tape.curvature, 0, 1)[k, other] * slopes[other, joint]
            weighted[k, joint] = total
    if count:
        norms.add_products(slopes, weighted, count, joints, zero1(0.0) + 1.0, hessian)


@direct
def differentiate(
    tree: PackedTree,
    tape: Tape,
    torques: bool,
    curved: bool,
    states: Array,
    scales: Array,
    multipliers: Array,
    outputs: Array,
    gradients: Array,
    jacobians: Array,
    hessians: Array,
    signal_weights: Array,
) -> None:
    """With L = scale · cost + multipliers · outputs, fill the last five arguments.

    Args:
        curved: whether the Hessians are wanted. If not, they and the weights mean nothing.
        scales, multipliers: [block, 1] and [block, output].
        gradients: [block, joint, 3], of scale · cost.
        jacobians: [block, output, joint, 3].
        hessians: [block, joint, joint, 9], of L. The lower triangle of blocks is written.
        signal_weights: [block, signal]: the derivatives of L by the tape's signals.
    """
    joints, dynamic = states.shape[1], tape.dynamic or (torques and tape.torques > 0)
    for block in range(len(states)):
        scale, multiplier = view(scales, block, 1)[0], view(multipliers, block, 1)
        jacobian, hessian = view(jacobians, block, 3), view(hessians, block, 9)
        _measure(tree, tape, states, block, dynamic)
        _write_outputs(tree, tape, view(outputs, block, 1))
        carry_slopes(tape)
        if curved:
            _weigh_steps(tape, scale, multiplier)
            for i in range(joints):
                for j in range(i + 1):
                    hessian[i, j] = 0.0
        if dynamic:
            dynamics.torque_jacobian(tree, joints, jacobian)
        for i in range(tape.torques):
            view(tree.vectors, MULTIPLIER, 1)[i] = multiplier[i]
        _differentiate_signals(
            tree, tape, joints, view(states, block, 3), jacobian, hessian, curved
        )
        if curved and dynamic:
            dynamics.add_torque_hessian(tree, view(tree.vectors, MULTIPLIER, 1), hessian)
        if curved:
            _add_curvature(tape, joints, hessian)
        for joint in range(joints):
            view(gradients, block, 3)[joint] = scale * _chain(tape, tape.results[0], joint)
            for i in range(1, len(tape.results)):
                jacobian[tape.torques + i - 1, joint] = _chain(tape, tape.results[i], joint)
        for k in range(len(tape.signals)):
            view(signal_weights, block, 1)[k] = view(tape.work, WEIGHT, 1)[k]

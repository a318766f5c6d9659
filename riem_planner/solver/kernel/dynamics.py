"""Inverse dynamics with exact first and second derivatives, for `LANES` states at once.

All quantities are in the root frame. For body k with axis S, velocity v and acceleration a, a
change of its joint's position, velocity or acceleration changes the velocity of every body b that
it carries by A and its acceleration by C + A × v_b, apart from turning them all rigidly:

    position: (A, C) = (Ṡ, S̈)    velocity: (S, 2 Ṡ)    acceleration: (0, S)
    with Ṡ = v × S and S̈ = a × S + v × Ṡ.

The force on the subtree then changes by I C + İ A + A ×* h, with I, İ and the momentum h summed
over it. λᵀτ is the power of the forces on the virtual motion w = Σ S λ, which a change of position
alters by Λ = w × S. Applying the same rule to its gradient gives the Hessian in O(n²).
docs/mathematics.md has the resulting terms.

A state is a table of (q, v, a) per joint. A Jacobian is a table [output, joint] of such triples,
and a Hessian a table [i, j ≤ i] of 3 × 3 blocks.
"""

from riem_planner.compiler import borrowing
from riem_planner.lanes import Pack, Table, formula, view
from riem_planner.solver.kernel.algebra import dot, first, second, third, transposed, triple
from riem_planner.solver.kernel.spatial import (
    compose,
    cross_force,
    cross_motion,
    inertia_rate,
    momentum,
    place_inertia,
    slide,
    sliding_axis,
    turn,
    turning_axis,
)
from riem_planner.solver.kernel.tree import (
    COUPLING,
    DRIVE,
    JOINT,
    LIFT,
    PARENT,
    PLACEMENT,
    SLIDES,
    PackedTree,
)

# Slots of PackedTree.bodies. SUB_ is a sum over the subtree, and BY_ the change of its force.
POSE, AXIS, AXIS_RATE, AXIS_ACCELERATION, VELOCITY, ACCELERATION, INERTIA = range(7)
SUB_INERTIA, SUB_INERTIA_RATE, SUB_MOMENTUM, SUB_FORCE, BY_Q, BY_V, BY_A = range(7, 14)
VIRTUAL, VIRTUAL_TURN, SUB_VIRTUAL_MOMENTUM, SUB_VIRTUAL_RATE, SUB_CORIOLIS = range(14, 19)
# Slots of PackedTree.vectors and PackedTree.matrices.
TORQUE, GRAVITY = range(2)
MASS, GRAVITY_SLOPE, MASS_SLOPE = range(3)


@formula
def _position_block(value: Pack) -> Pack:
    return [value, *[0] * 8]


@formula
def _block(qq: Pack, qv: Pack, qa: Pack, vq: Pack, vv: Pack, aq: Pack) -> Pack:
    return [qq, qv, qa, vq, vv, 0, aq, 0, 0]


@borrowing
def add_pair(hessian: Table, row: int, column: int, same_body: bool, block: Pack) -> None:
    """Add the block of two bodies. One joint drives both if one mimics the other."""
    if row >= column:
        hessian[row, column] += block
    if row <= column and not same_body:
        hessian[column, row] += transposed(block)


@borrowing
def move(tree: PackedTree, state: Table) -> None:
    """Every body's pose, axis, velocity and acceleration."""
    links, work = tree.links, tree.bodies
    pose, axis, rate = view(work, POSE, 12), view(work, AXIS, 6), view(work, AXIS_RATE, 6)
    velocity, acceleration = view(work, VELOCITY, 6), view(work, ACCELERATION, 6)
    placement, coupling = view(tree.constants, PLACEMENT, 12), view(tree.constants, COUPLING, 2)
    pose[0] = placement[0]
    velocity[0] = 0.0
    acceleration[0] = view(tree.constants, LIFT, 6)[0]
    for k in range(1, len(links)):
        parent, joint, ratio = links[k, PARENT], state[links[k, JOINT]], first(coupling[k])
        fixed = compose(pose[parent], placement[k])
        coordinate = ratio * first(joint) + second(coupling[k])
        if links[k, SLIDES]:
            pose[k] = slide(fixed, coordinate)
            axis[k] = sliding_axis(fixed) * ratio
        else:
            pose[k] = turn(fixed, coordinate)
            axis[k] = turning_axis(fixed) * ratio
        rate[k] = cross_motion(velocity[parent], axis[k])
        velocity[k] = velocity[parent] + axis[k] * second(joint)
        acceleration[k] = acceleration[parent] + axis[k] * third(joint) + rate[k] * second(joint)


@borrowing
def weigh(tree: PackedTree, joints: int, own: Table) -> None:
    """The inertias in the root frame and the mass matrix, from each body's `own` inertia."""
    links, work = tree.links, tree.bodies
    pose, axis, by_a = view(work, POSE, 12), view(work, AXIS, 6), view(work, BY_A, 6)
    inertia, sub_inertia = view(work, INERTIA, 10), view(work, SUB_INERTIA, 10)
    mass = view(tree.matrices, MASS, 1)
    for i in range(joints * joints):
        mass[i] = 0.0
    for i in range(joints):
        mass[i, i] = third(view(tree.constants, DRIVE, 3)[i])
    sub_inertia[0] = 0.0
    for k in range(1, len(links)):
        sub_inertia[k] = inertia[k] = place_inertia(pose[k], own[k])
    for k in range(len(links) - 1, 0, -1):
        row, j = links[k, JOINT], links[k, PARENT]
        sub_inertia[j] += sub_inertia[k]
        by_a[k] = momentum(sub_inertia[k], axis[k])
        mass[row, row] += dot(axis[k], by_a[k])
        while j:
            entry = dot(axis[j], by_a[k])
            mass[row, links[j, JOINT]] += entry
            mass[links[j, JOINT], row] += entry
            j = links[j, PARENT]


@borrowing
def torques(tree: PackedTree, joints: int, state: Table) -> None:
    """The joint torques, with armature and viscous friction, and those of gravity alone."""
    links, work = tree.links, tree.bodies
    axis, velocity = view(work, AXIS, 6), view(work, VELOCITY, 6)
    acceleration, inertia = view(work, ACCELERATION, 6), view(work, INERTIA, 10)
    force, torque = view(work, SUB_FORCE, 6), view(tree.vectors, TORQUE, 1)
    gravity = view(tree.vectors, GRAVITY, 1)
    for i in range(joints):
        torque[i] = dot(view(tree.constants, DRIVE, 3)[i], state[i])
        gravity[i] = 0.0
    force[0] = 0.0
    for k in range(1, len(links)):
        own = momentum(inertia[k], velocity[k])
        force[k] = momentum(inertia[k], acceleration[k]) + cross_force(velocity[k], own)
    for k in range(len(links) - 1, 0, -1):
        force[links[k, PARENT]] += force[k]
        torque[links[k, JOINT]] += dot(axis[k], force[k])
        gravity[links[k, JOINT]] += dot(view(work, BY_A, 6)[k], acceleration[0])


@borrowing
def torque_jacobian(tree: PackedTree, joints: int, jacobian: Table) -> None:
    """∂τ/∂(q, v, a), and ∂g/∂q in GRAVITY_SLOPE."""
    links, work = tree.links, tree.bodies
    axis, rate = view(work, AXIS, 6), view(work, AXIS_RATE, 6)
    curve, acceleration = view(work, AXIS_ACCELERATION, 6), view(work, ACCELERATION, 6)
    velocity, inertia = view(work, VELOCITY, 6), view(work, INERTIA, 10)
    sub_inertia, sub_rate = view(work, SUB_INERTIA, 10), view(work, SUB_INERTIA_RATE, 10)
    sub_momentum, force = view(work, SUB_MOMENTUM, 6), view(work, SUB_FORCE, 6)
    by_q, by_v, by_a = view(work, BY_Q, 6), view(work, BY_V, 6), view(work, BY_A, 6)
    slope = view(tree.matrices, GRAVITY_SLOPE, 1)
    for i in range(joints * joints):
        jacobian[i] = 0.0
        slope[i] = 0.0
    for i in range(joints):
        jacobian[i, i] = view(tree.constants, DRIVE, 3)[i]
    sub_rate[0] = 0.0
    sub_momentum[0] = 0.0
    for k in range(1, len(links)):
        curve[k] = cross_motion(acceleration[k], axis[k]) + cross_motion(velocity[k], rate[k])
        sub_rate[k] = inertia_rate(inertia[k], velocity[k])
        sub_momentum[k] = momentum(inertia[k], velocity[k])
    for k in range(len(links) - 1, 0, -1):
        row, j = links[k, JOINT], links[k, PARENT]
        sub_rate[j] += sub_rate[k]
        sub_momentum[j] += sub_momentum[k]
        even, odd = momentum(sub_rate[k], axis[k]), cross_force(axis[k], sub_momentum[k])
        by_q[k] = (
            momentum(sub_inertia[k], curve[k])
            + momentum(sub_rate[k], rate[k])
            + cross_force(rate[k], sub_momentum[k])
            + cross_force(axis[k], force[k])
        )
        by_v[k] = 2.0 * momentum(sub_inertia[k], rate[k]) + even + odd
        coriolis, lifted = even - odd, cross_force(acceleration[0], by_a[k])
        j = k
        while j:
            column, weight = links[j, JOINT], -1.0 * dot(axis[j], lifted)
            mass = dot(axis[j], by_a[k])
            jacobian[column, row] += triple(dot(axis[j], by_q[k]), dot(axis[j], by_v[k]), mass)
            slope[column, row] += weight
            if j != k:
                by_position = dot(by_a[k], curve[j]) + dot(coriolis, rate[j])
                by_velocity = 2.0 * dot(by_a[k], rate[j]) + dot(coriolis, axis[j])
                jacobian[row, column] += triple(by_position, by_velocity, mass)
                slope[row, column] += weight
            j = links[j, PARENT]


@borrowing
def _move_virtually(tree: PackedTree, vector: Table) -> None:
    """The motion w of the joint rates `vector`, Λ = w × S, and the subtrees' momenta Σ I w."""
    links, work = tree.links, tree.bodies
    axis, virtual = view(work, AXIS, 6), view(work, VIRTUAL, 6)
    total = view(work, SUB_VIRTUAL_MOMENTUM, 6)
    virtual[0] = total[0] = 0.0
    for k in range(1, len(links)):
        virtual[k] = virtual[links[k, PARENT]] + axis[k] * vector[links[k, JOINT]]
        view(work, VIRTUAL_TURN, 6)[k] = cross_motion(virtual[k], axis[k])
        total[k] = momentum(view(work, INERTIA, 10)[k], virtual[k])
    for k in range(len(links) - 1, 0, -1):
        total[links[k, PARENT]] += total[k]


@borrowing
def add_metric_hessian(
    tree: PackedTree, joints: int, vector: Table, factor: Pack, gravity: float, hessian: Table
) -> None:
    """Add factor · ∂²/∂q² of ½ λᵀMλ, and λᵀg if `gravity`. Leaves ∂(Mλ)/∂q in MASS_SLOPE."""
    links, work = tree.links, tree.bodies
    axis, turned = view(work, AXIS, 6), view(work, VIRTUAL_TURN, 6)
    sub_inertia, lifted = view(work, SUB_INERTIA, 10), view(work, ACCELERATION, 6)[0]
    total, slope = view(work, SUB_VIRTUAL_MOMENTUM, 6), view(tree.matrices, MASS_SLOPE, 1)
    _move_virtually(tree, vector)
    for i in range(joints * joints):
        slope[i] = 0.0
    for k in range(1, len(links)):
        row = links[k, JOINT]
        both = y = momentum(sub_inertia[k], turned[k]) + cross_force(axis[k], total[k])
        if gravity:
            both += momentum(sub_inertia[k], cross_motion(lifted, axis[k]))
            both += cross_force(axis[k], momentum(sub_inertia[k], lifted))
        j = k
        while j:
            column, entry = links[j, JOINT], dot(turned[j], both)
            if gravity:
                entry += dot(cross_motion(lifted, axis[j]), y)
            add_pair(hessian, row, column, j == k, _position_block(factor * entry))
            slope[column, row] += dot(axis[j], y)
            if j != k:
                slope[row, column] += dot(turned[j], view(work, BY_A, 6)[k])
            j = links[j, PARENT]


@borrowing
def add_torque_hessian(tree: PackedTree, vector: Table, hessian: Table) -> None:
    """Add the Hessian of λᵀτ in (q, v, a). Needs `torque_jacobian` first."""
    links, work = tree.links, tree.bodies
    axis, rate = view(work, AXIS, 6), view(work, AXIS_RATE, 6)
    curve, velocity = view(work, AXIS_ACCELERATION, 6), view(work, VELOCITY, 6)
    inertia, virtual = view(work, INERTIA, 10), view(work, VIRTUAL, 6)
    turned, total = view(work, VIRTUAL_TURN, 6), view(work, SUB_VIRTUAL_MOMENTUM, 6)
    sub_rate, coriolis = view(work, SUB_VIRTUAL_RATE, 10), view(work, SUB_CORIOLIS, 6)
    by_q, by_v, by_a = view(work, BY_Q, 6), view(work, BY_V, 6), view(work, BY_A, 6)
    _move_virtually(tree, vector)
    sub_rate[0] = 0.0
    coriolis[0] = 0.0
    for k in range(1, len(links)):
        sub_rate[k] = inertia_rate(inertia[k], virtual[k])
        coriolis[k] = (
            cross_force(velocity[k], momentum(inertia[k], virtual[k]))
            - momentum(inertia[k], cross_motion(velocity[k], virtual[k]))
            - cross_force(virtual[k], momentum(inertia[k], velocity[k]))
        )
    for k in range(len(links) - 1, 0, -1):
        sub_rate[links[k, PARENT]] += sub_rate[k]
        coriolis[links[k, PARENT]] += coriolis[k]
        spun = cross_force(axis[k], total[k])
        y = momentum(view(work, SUB_INERTIA, 10)[k], turned[k]) + spun
        x_v = spun - momentum(sub_rate[k], axis[k])
        x_q = (
            momentum(view(work, SUB_INERTIA_RATE, 10)[k], turned[k])
            - cross_force(turned[k], view(work, SUB_MOMENTUM, 6)[k])
            - momentum(sub_rate[k], rate[k])
            + cross_force(rate[k], total[k])
            + cross_force(axis[k], coriolis[k])
        )
        j = k
        while j:
            block = _block(
                dot(rate[j], x_q) + dot(curve[j], y) + dot(turned[j], by_q[k]),
                dot(axis[j], x_q) + 2.0 * dot(rate[j], y),
                dot(axis[j], y),
                dot(rate[j], x_v) + dot(turned[j], by_v[k]),
                dot(axis[j], x_v),
                dot(turned[j], by_a[k]),
            )
            add_pair(hessian, links[k, JOINT], links[j, JOINT], j == k, block)
            j = links[j, PARENT]

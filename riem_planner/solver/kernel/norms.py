"""The metric's squared norms of torque and of velocity, with exact derivatives.

With λ = M⁻¹r, the invariant e = ½ rᵀM⁻¹r is the maximum over λ of λᵀr − ½ λᵀMλ. So

    ∇e = λᵀ∇r − ∇(½ λᵀMλ)        ∇²e = ∇²(λᵀr − ½ λᵀMλ) + Rᵀ M⁻¹ R,  R = ∇r − ∇(Mλ),

with λ held fixed: no derivative of M⁻¹ is needed. r is the torque, less that of gravity and that
of viscous friction in some of the norms.
"""

from riem_planner.compiler import borrowing, inline
from riem_planner.lanes import Pack, Table, formula, view
from riem_planner.signals.state import NORMS
from riem_planner.solver.kernel import dynamics
from riem_planner.solver.kernel.algebra import outer, second, sqrt, triple, zero1, zero3, zero9
from riem_planner.solver.kernel.dynamics import GRAVITY, GRAVITY_SLOPE, MASS, MASS_SLOPE, TORQUE
from riem_planner.solver.kernel.tree import DRIVE, PackedTree

_RAISED, MULTIPLIER, SLOPE, _RATES = range(2, 6)
"""Further slots of PackedTree.vectors. MULTIPLIER gathers the weights of the torques' Hessians."""
_FACTOR, _ROWS = range(3, 5)
"""Further slots of PackedTree.matrices."""
_COVARIANT, _FRICTIONLESS, _KINETIC = map(
    NORMS.index, ("covariant_norm", "frictionless_norm", "kinetic_norm")
)


@formula
def _velocity_block(qv: Pack, vq: Pack, vv: Pack) -> Pack:
    return [0, qv, 0, vq, vv, 0, 0, 0, 0]


@borrowing
def factorise(tree: PackedTree, joints: int) -> None:
    """Cholesky's factor of M, with its diagonal inverted."""
    mass, factor = view(tree.matrices, MASS, 1), view(tree.matrices, _FACTOR, 1)
    for i in range(joints):
        for j in range(i + 1):
            rest = mass[i, j]
            for k in range(j):
                rest -= factor[i, k] * factor[j, k]
            factor[i, j] = 1.0 / sqrt(rest) if i == j else rest * factor[j, j]


@borrowing
def _raise_index(tree: PackedTree, joints: int, gravity: float, drag: float, state: Table) -> Pack:
    """Put λ = M⁻¹r in _RAISED and return rᵀλ, for r = u − gravity · g − drag · viscous friction."""
    factor, raised = view(tree.matrices, _FACTOR, 1), view(tree.vectors, _RAISED, 1)
    energy = zero1(0.0)
    for i in range(joints):
        rest = view(tree.vectors, TORQUE, 1)[i] - gravity * view(tree.vectors, GRAVITY, 1)[i]
        rest -= drag * second(view(tree.constants, DRIVE, 3)[i] * state[i])
        for k in range(i):
            rest -= factor[i, k] * raised[k]
        raised[i] = rest * factor[i, i]
        energy += raised[i] * raised[i]
    for i in range(joints - 1, -1, -1):
        rest = raised[i]
        for k in range(i + 1, joints):
            rest -= factor[k, i] * raised[k]
        raised[i] = rest * factor[i, i]
    return energy


@borrowing
def _kinetic(tree: PackedTree, joints: int, state: Table) -> Pack:
    mass, energy = view(tree.matrices, MASS, 1), zero1(0.0)
    for i in range(joints):
        for j in range(joints):
            energy += mass[i, j] * second(state[i]) * second(state[j])
    return energy


@borrowing
def add_products(
    left: Table, right: Table, count: int, joints: int, factor: Pack, hessian: Table
) -> None:
    """Add factor · LᵀR, which is symmetric, for `count` rows of `joints` triples."""
    for i in range(joints):
        for j in range(i + 1):
            total = zero9(0.0)
            for row in range(count):
                total += outer(left[row * joints + i], right[row * joints + j])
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
    """Add factor · ∇²e but for the part in ∇²u, and leave ∇e in SLOPE. Needs `_raise_index`."""
    raised, slope = view(tree.vectors, _RAISED, 1), view(tree.vectors, SLOPE, 3)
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
        view(tree.vectors, MULTIPLIER, 1)[j] += factor * raised[j]
    add_products(rows, rows, joints, joints, factor, hessian)


@borrowing
def _add_kinetic(tree: PackedTree, joints: int, state: Table, factor: Pack, hessian: Table) -> None:
    """Add factor · ∇²(½ vᵀMv), and leave its gradient in SLOPE."""
    rates, slope = view(tree.vectors, _RATES, 1), view(tree.vectors, SLOPE, 3)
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


@inline
def _left_out(norm: int) -> tuple[float, float]:
    """The shares of gravity's torque and of viscous friction that a norm leaves out: 0 or 1."""
    return 0.0 if norm == _COVARIANT else 1.0, 1.0 if norm == _FRICTIONLESS else 0.0


@inline
def value(tree: PackedTree, joints: int, norm: int, state: Table) -> Pack:
    """One of NORMS. Needs the torques and `factorise`."""
    if norm == _KINETIC:
        return _kinetic(tree, joints, state)
    gravity, drag = _left_out(norm)
    return _raise_index(tree, joints, gravity, drag, state)


@inline
def add_hessian(
    tree: PackedTree,
    joints: int,
    norm: int,
    state: Table,
    weight: Pack,
    torque_jacobian: Table,
    hessian: Table,
) -> None:
    """Add weight · ∇² of a norm, and leave half its gradient in SLOPE.

    The part in the torques' own Hessians goes to MULTIPLIER, for the caller to add.
    """
    if norm == _KINETIC:
        _add_kinetic(tree, joints, state, 2.0 * weight, hessian)
        return
    gravity, drag = _left_out(norm)
    _raise_index(tree, joints, gravity, drag, state)
    _add_invariant(tree, joints, gravity, drag, 2.0 * weight, torque_jacobian, hessian)

"""The formulas of one knot, such as a goal's, between the kernel's first lane and the unknowns."""

from typing import NamedTuple

from riem_planner.arrays import Array
from riem_planner.compiler import direct
from riem_planner.solver.kernel.elements import Indices
from riem_planner.solver.kernel.skyline import place


class KnotRows(NamedTuple):
    """Equations and then inequalities, each of them `sign · outputs[source] − offset`.

    Attributes:
        free: the entries of the flat state [joint, 3] that are unknowns, and that matter.
        gradient, jacobian: [free] of the cost, and [row, free].
    """

    source: Indices
    signs: Array
    offsets: Array
    free: Indices
    gradient: Array
    jacobian: Array


@direct
def gather(unknown: Indices, known: Array, knot: int, x: Array, states: Array) -> None:
    """Put a knot's state into the first lane."""
    for joint in range(known.shape[1]):
        for order in range(3):
            index = unknown[knot, joint, order]
            states[0, joint, order, 0] = x[index] if index >= 0 else known[knot, joint, order]


@direct
def read(rows: KnotRows, outputs: Array, e: Array, c: Array) -> None:
    """Fill the equations and the inequalities from the first lane."""
    for row in range(len(e) + len(c)):
        value = rows.signs[row] * outputs[0, rows.source[row], 0] - rows.offsets[row]
        if row < len(e):
            e[row] = value
        else:
            c[row - len(e)] = value


@direct
def load(rows: KnotRows, y: Array, z: Array, multipliers: Array) -> None:
    """Carry the rows' multipliers to the outputs of the first lane."""
    for row in range(len(rows.source)):
        multipliers[0, rows.source[row], 0] = 0.0
    for row in range(len(rows.source)):
        multiplier = y[row] if row < len(y) else z[row - len(y)]
        multipliers[0, rows.source[row], 0] += rows.signs[row] * multiplier


@direct
def pull(rows: KnotRows, indices: Indices, y: Array, z: Array, gradient: Array) -> None:
    """Add ∇(cost + yᵀe + zᵀc) to a gradient by all the unknowns, of which `indices` are its own."""
    for i in range(len(indices)):
        total = rows.gradient[i]
        for row in range(len(rows.source)):
            total += (y[row] if row < len(y) else z[row - len(y)]) * rows.jacobian[row, i]
        gradient[indices[i]] += total


@direct
def push(rows: KnotRows, indices: Indices, step: Array, e: Array, c: Array) -> None:
    """Fill the first-order changes of the rows, for a step of all the unknowns."""
    for row in range(len(rows.source)):
        total = 0.0
        for i in range(len(indices)):
            total += rows.jacobian[row, i] * step[indices[i]]
        if row < len(e):
            e[row] = total
        else:
            c[row - len(e)] = total


@direct
def block(
    rows: KnotRows, gradients: Array, jacobians: Array, hessians: Array, weights: Array, out: Array
) -> None:
    """Keep the first lane's first derivatives, and fill the lower triangle [free, free].

    That is its Hessian, plus Σ weight · ∇row ∇rowᵀ.
    """
    for i in range(len(rows.free)):
        joint, order = divmod(rows.free[i], 3)
        rows.gradient[i] = gradients[0, joint, order, 0]
        for row in range(len(weights)):
            rows.jacobian[row, i] = (
                rows.signs[row] * jacobians[0, rows.source[row], joint, order, 0]
            )
        for j in range(i + 1):
            other, own = divmod(rows.free[j], 3)
            total = hessians[0, joint, other, 3 * order + own, 0]
            for row in range(len(weights)):
                total += weights[row] * rows.jacobian[row, i] * rows.jacobian[row, j]
            out[i, j] = total


@direct
def add_block(square: Array, indices: Indices, offsets: Indices, matrix: Array) -> None:
    """Add a lower triangle to the skyline matrix, at increasing `indices`."""
    for i in range(len(indices)):
        for j in range(i + 1):
            matrix[place(offsets, indices[i], indices[j])] += square[i, j]

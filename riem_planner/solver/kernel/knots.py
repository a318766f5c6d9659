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
def read(rows: KnotRows, outputs: Array, values: Array) -> None:
    """Fill [row] from the first lane."""
    for row in range(len(values)):
        values[row] = rows.signs[row] * outputs[0, rows.source[row], 0] - rows.offsets[row]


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

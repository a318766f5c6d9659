"""Cholesky's method for a symmetric matrix stored in panels of four rows, column by column.

Entry (i, j), for first[i] ≤ j ≤ i, is at offsets[i] + LANES · j, so a panel's column fills one
register. The knots' rows are short, and a waypoint's time has one long row per phase, so the work
grows linearly with both. Rows of the identity fill the last panel.
"""

import numpy as np

from riem_planner.arrays import Array
from riem_planner.compiler import direct, inline
from riem_planner.lanes import LANES, Pack, formula, view
from riem_planner.solver.kernel.elements import Indices, Layout


@direct
def profile(layout: Layout, first: Indices, offsets: Indices) -> int:
    """Fill `first` and `offsets`, of whole panels, for a layout; return the number of entries."""
    for i in range(len(first)):
        first[i] = i
    for element in range(len(layout.phase)):
        phase = layout.phase[element]
        groups = (
            layout.unknown[element : element + 2].reshape(-1),
            layout.time_unknown[phase : phase + 2],
        )
        lowest = len(first)
        for group in groups:
            for index in group:
                if index >= 0:
                    lowest = min(lowest, index)
        for group in groups:
            for index in group:
                if index >= 0:
                    first[index] = min(first[index], lowest)
    size = 0
    for top in range(0, len(first), LANES):
        start = top
        for i in range(top, top + LANES):
            start = min(start, first[i] - first[i] % LANES)
        for i in range(top, top + LANES):
            first[i], offsets[i] = start, size - LANES * start + i - top
        size += LANES * (top + LANES - start)
    return size


@inline
def place(offsets: Indices, row: int, column: int) -> np.uint64:
    """Where an entry of the lower triangle is. Unsigned, which spares a check of the sign."""
    return np.uint64(offsets[np.uint64(row)] + LANES * column)


@formula
def _four(a: float, b: float, c: float, d: float) -> Pack:
    return [a, b, c, d]


@inline
def _spread(factor: Array, at: int) -> Pack:
    """One column of a panel, with each entry in all lanes."""
    return _four(
        factor[np.uint64(at)],
        factor[np.uint64(at + 1)],
        factor[np.uint64(at + 2)],
        factor[np.uint64(at + 3)],
    )


@formula
def _divided(tile: Pack, first: Pack, second: Pack, third: Pack, fourth: Pack) -> Pack:
    """tile · L⁻ᵀ, from the columns of a diagonal tile L."""
    result = list(tile)
    for j, column in enumerate((first, second, third, fourth)):
        result[j] = result[j] * column[j]
        for i in range(j + 1, LANES):
            result[i] = result[i] - result[j] * column[i]
    return result


@inline
def _reduced(factor: Array, tile: Pack, own: int, other: int, start: int, end: int) -> Pack:
    """A tile less the product of the columns start to end of the panels at `own` and `other`."""
    columns, odd = view(factor, own, 1), _four(0.0, 0.0, 0.0, 0.0)
    for k in range(start, end, 2):
        tile -= columns[k] * _spread(factor, other + LANES * k)
        odd += columns[k + 1] * _spread(factor, other + LANES * (k + 1))
    return tile - odd


@direct
def factorise(first: Indices, offsets: Indices, size: int, matrix: Array, factor: Array) -> bool:
    """The factor, its diagonal inverted, which may overwrite the matrix. False if there is none."""
    for top in range(0, len(first), LANES):
        own, corner = offsets[top], offsets[top] + LANES * top
        for left in range(first[top], top, LANES):
            other, tile = offsets[left], view(matrix, own + LANES * left, 4)[0]
            tile = _reduced(factor, tile, own, other, max(first[top], first[left]), left)
            at = other + LANES * left
            view(factor, own + LANES * left, 4)[0] = _divided(
                tile,
                _spread(factor, at),
                _spread(factor, at + LANES),
                _spread(factor, at + 2 * LANES),
                _spread(factor, at + 3 * LANES),
            )
        before = matrix[corner], matrix[corner + 5], matrix[corner + 10], matrix[corner + 15]
        tile = view(matrix, corner, 4)[0]
        view(factor, corner, 4)[0] = _reduced(factor, tile, own, own, first[top], top)
        for j in range(LANES):
            at = corner + LANES * j
            pivot = factor[np.uint64(at + j)] if top + j < size else 1.0
            if not max(1e-15 * before[j], 0.0) < pivot < np.inf:
                return False
            factor[np.uint64(at + j)] = inverse = 1.0 / np.sqrt(pivot)
            for i in range(j + 1, LANES):
                factor[np.uint64(at + i)] = entry = inverse * factor[np.uint64(at + i)]
                for k in range(j + 1, i + 1):
                    factor[np.uint64(corner + LANES * k + i)] -= entry * factor[np.uint64(at + k)]
    return True


@direct
def solve(first: Indices, offsets: Indices, factor: Array, vector: Array) -> None:
    """Overwrite a right-hand side, of whole panels, with the solution."""
    for top in range(0, len(first), LANES):
        columns, rest = view(factor, offsets[top], 1), view(vector, top, 1)[0]
        for k in range(first[top], top):
            rest -= columns[k] * vector[np.uint64(k)]
        view(vector, top, 1)[0] = rest
        for i in range(LANES):
            value = vector[np.uint64(top + i)]
            for k in range(i):
                value -= factor[place(offsets, top + i, top + k)] * vector[np.uint64(top + k)]
            vector[np.uint64(top + i)] = value * factor[place(offsets, top + i, top + i)]
    for top in range(len(first) - LANES, -1, -LANES):
        for i in range(LANES - 1, -1, -1):
            value = vector[np.uint64(top + i)]
            for k in range(i + 1, LANES):
                value -= factor[place(offsets, top + k, top + i)] * vector[np.uint64(top + k)]
            vector[np.uint64(top + i)] = value * factor[place(offsets, top + i, top + i)]
        own, known = offsets[top], (vector[top], vector[top + 1], vector[top + 2], vector[top + 3])
        for k in range(first[top], top):
            total = 0.0
            for i in range(LANES):
                total += factor[np.uint64(own + LANES * k + i)] * known[i]
            vector[np.uint64(k)] -= total

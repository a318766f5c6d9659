"""The Newton matrix: each element's Hessian, added into a skyline matrix."""

import numpy as np

from riem_planner.arrays import Array
from riem_planner.compiler import borrowing, direct, inline
from riem_planner.lanes import LANES, Pack, Table, formula, lanes_below, view
from riem_planner.solver.kernel.algebra import (
    dot,
    outer,
    third,
    times,
    transposed_times,
    zero1,
    zero3,
    zero6,
)
from riem_planner.solver.kernel.elements import (
    BASIS,
    COEFFICIENTS,
    HALF_ORDER,
    NODES,
    PARTNER,
    Elements,
    Indices,
    Layout,
    Nodes,
    Rows,
    has_free_time,
    has_rows,
    row_slope,
    slowed,
    timed,
)
from riem_planner.solver.kernel.skyline import place

# An element's Hessian is a lower triangle of 6 × 6 blocks, and a border for h: one pack of 6 per
# joint, then one whose first entry is the corner.
_BORDER, _SLOPES, _WEIGHTED, _WEIGHT, _SMALL = range(5)
_INNER = NODES - 2


def scratch_shapes(joints: int, rows: int) -> tuple[tuple[int, ...], ...]:
    """Of the two arrays that `assemble` works in."""
    return (1, joints, joints, 36), (5, 6 * max(6 * (joints + 1), rows))


@formula
def _corner(value: Pack) -> Pack:
    return [value, 0, 0, 0, 0, 0]


@formula
def _scaled(block: Pack, stretch: Pack) -> Pack:
    return block * np.outer(stretch, stretch).ravel()


@formula
def _at_ends(start: Pack, end: Pack, rate: Pack) -> Pack:
    """The share of the first and the last node, where y is the state but for powers of h."""
    block, rates = np.zeros((6, 6), object), np.array([1, rate, rate * rate])
    block[:3, :3] = start.reshape(3, 3) * np.outer(rates, rates)
    block[3:, 3:] = end.reshape(3, 3) * np.outer(rates, rates)
    return block


@formula
def _product(block: Pack, basis: Pack) -> Pack:
    return block.reshape(3, 3) @ basis.reshape(3, 6)


@inline
def _add_product(left: Table, i: int, right: Table, j: int, depth: int, to: Table, at: int) -> None:
    """Add LᵀR to block `at`, for `depth` rows of six from row i of L and row j of R.

    The tables hold twos, sixes and twelves: two lines of the block are what the registers hold.
    """
    for part in range(3):
        total = to[3 * at + part]
        for row in range(depth):
            total += outer(left[3 * (i + row) + part], right[j + row])
        to[3 * at + part] = total


@borrowing
def _add_nodes(
    rows: Rows, nodes: Nodes, block: int, rate: Pack, scratch: Array, local: Array
) -> None:
    """Add Σ Bᵀ K B over the nodes, with K a node's Hessian and B its map from y to the state."""
    joints, at = nodes.states.shape[1], block * NODES
    bases, products = view(scratch, _SLOPES, 18), view(scratch, _WEIGHTED, 18)
    left, right, to = view(scratch, _SLOPES, 2), view(scratch, _WEIGHTED, 6), view(local, 0, 12)
    start, end = view(nodes.hessians, at, 9), view(nodes.hessians, at + NODES - 1, 9)
    for node in range(_INNER):
        bases[node] = timed(view(rows.patterns, BASIS, 18)[1 + node], rate)
    for i in range(joints):
        for j in range(i + 1):
            view(local, 0, 36)[i, j] = _at_ends(start[i, j], end[i, j], rate)
            for node in range(_INNER):
                products[node] = _product(view(nodes.hessians, at + 1 + node, 9)[i, j], bases[node])
            _add_product(left, 0, right, 0, 3 * _INNER, to, i * joints + j)


@borrowing
def _add_node_border(
    nodes: Nodes, at: int, basis: Pack, rate: Pack, curved: bool, border: Table
) -> None:
    joints, states = nodes.states.shape[1], view(nodes.states, at, 3)
    blocks, corner = view(nodes.hessians, at, 9), zero1(0.0)
    for i in range(joints):
        bent, moved = zero3(0.0), slowed(states[i], rate)
        for j in range(i + 1 if curved else 0):
            bent += times(blocks[i, j], slowed(states[j], rate))
        for j in range(i + 1, joints if curved else 0):
            bent += transposed_times(blocks[j, i], slowed(states[j], rate))
        own, total = view(nodes.gradients, at, 3)[i] * rate, view(nodes.totals, at, 3)[i]
        border[i] += transposed_times(basis, bent + own + slowed(total, rate))
        corner += dot(bent + 2.0 * own, moved)
        corner -= rate * (2.0 * dot(total, moved) + third(total) * third(moved))
    border[joints] += _corner(corner)


@inline
def _couple_rows(rows: Rows, elements: Elements, block: int, channel: int, scratch: Array) -> Pack:
    """Add the partners' slopes to _WEIGHTED, and return what they take from the border.

    One of two partners is a position, which does not depend on h, so the corner gains nothing.
    """
    slopes, weighted = view(scratch, _SLOPES, 6), view(scratch, _WEIGHTED, 6)
    coupling, values = view(elements.coupling, block, 1), view(elements.rows, block, 1)
    total, first = zero6(0.0), rows.starts[channel]
    for row in range(first, rows.starts[channel + 1]):
        partner = rows.table[row, PARTNER]
        if partner < 0:
            continue
        weighted[row - first] += coupling[row] * slopes[partner - first]
        order = rows.table[partner, HALF_ORDER] / 2
        total += order * coupling[row] * values[partner] * slopes[row - first]
    return total


@borrowing
def _weigh_channel(
    rows: Rows, elements: Elements, block: int, channel: int, scratch: Array
) -> tuple[Pack, Pack]:
    """The rows' Hessian by one channel's values, in _WEIGHT; return its border and corner."""
    patterns, powers = view(rows.patterns, COEFFICIENTS, 6), view(elements.powers, block, 1)
    slopes, weighted = view(scratch, _SLOPES, 6), view(scratch, _WEIGHTED, 6)
    border, corner, first = zero6(0.0), zero1(0.0), rows.starts[channel]
    for row in range(first, rows.starts[channel + 1]):
        slope, order = row_slope(rows.table, row, patterns, powers), rows.table[row, HALF_ORDER] / 2
        stiffness = view(elements.stiffness, block, 1)[row]
        value = view(elements.rows, block, 1)[row]
        slopes[row - first], weighted[row - first] = slope, stiffness * slope
        both = order * (stiffness * value + view(elements.pulls, block, 1)[row])
        border -= both * slope
        corner += order * value * (both + view(elements.pulls, block, 1)[row])
    border -= _couple_rows(rows, elements, block, channel, scratch)
    view(scratch, _WEIGHT, 36)[0], depth = 0.0, rows.starts[channel + 1] - first
    _add_product(view(scratch, _SLOPES, 2), 0, weighted, 0, depth, view(scratch, _WEIGHT, 12), 0)
    return border * powers[2], corner * powers[4]


@borrowing
def _add_output(
    rows: Rows, nodes: Nodes, block: int, output: int, rate: Pack, scratch: Array, local: Array
) -> None:
    """Add Jᵀ W J for one output's values at the nodes. Leaves J in _SLOPES, and ∂/∂h in _SMALL."""
    joints, weight = nodes.states.shape[1], view(scratch, _WEIGHT, 1)
    slopes, weighted = view(scratch, _SLOPES, 6), view(scratch, _WEIGHTED, 6)
    for node in range(NODES):
        at, by_length = block * NODES + node, zero1(0.0)
        basis = timed(view(rows.patterns, BASIS, 18)[node], rate)
        for i in range(joints):
            slope = view(nodes.jacobians, at, 3)[output, i]
            slopes[i * NODES + node] = transposed_times(basis, slope)
            by_length += dot(slope, slowed(view(nodes.states, at, 3)[i], rate))
        view(scratch, _SMALL, 1)[node] = by_length
    for i in range(joints):
        for node in range(NODES):
            total = zero6(0.0)
            for other in range(NODES):
                total += weight[node * NODES + other] * slopes[i * NODES + other]
            weighted[i * NODES + node] = total
    left, to = view(scratch, _SLOPES, 2), view(local, 0, 12)
    for i in range(joints):
        for j in range(i + 1):
            _add_product(left, i * NODES, weighted, j * NODES, NODES, to, i * joints + j)


@borrowing
def _add_rows(
    rows: Rows, elements: Elements, nodes: Nodes, block: int, scratch: Array, local: Array
) -> None:
    joints, rate = nodes.states.shape[1], view(elements.powers, block, 1)[2]
    border, weight = view(scratch, _BORDER, 6), view(scratch, _WEIGHT, 36)
    for channel in range(elements.channels.shape[1]):
        if not has_rows(rows, channel):
            continue
        edge, corner = _weigh_channel(rows, elements, block, channel, scratch)
        if channel < joints:
            view(local, 0, 36)[channel, channel] += weight[0]
            border[channel] += edge
        else:
            _add_output(rows, nodes, block, channel - joints, rate, scratch, local)
            small = view(scratch, _SMALL, 6)
            small[1] = times(weight[0], small[0]) + edge
            corner += dot(small[0], small[1] + edge)
            for i in range(joints):
                for node in range(NODES):
                    slope = view(scratch, _SLOPES, 6)[i * NODES + node]
                    border[i] += view(scratch, _SMALL, 1)[6 + node] * slope
        border[joints] += _corner(corner)


@borrowing
def _change_time(
    elements: Elements, block: int, scratch: Array, hessian: Table, coupled: bool
) -> None:
    """Turn the border for h at fixed y into that for the phase's T at fixed unknowns."""
    joints, length = elements.gradient.shape[1], view(elements.length, block, 1)
    border, y = view(scratch, _BORDER, 6), view(elements.channels, block, 6)
    drift, fraction = view(elements.exponent, block, 6)[0] / length[1], length[0] / length[1]
    corner = fraction * fraction * view(scratch, _BORDER, 1)[6 * joints]
    for i in range(joints):
        bent = zero6(0.0)
        for j in range(0 if coupled else i, i + 1):
            bent += times(hessian[i, j], drift * y[j])
        for j in range(i + 1, joints if coupled else 0):
            bent += transposed_times(hessian[j, i], drift * y[j])
        slope, edge = drift * view(elements.gradient, block, 6)[i], fraction * border[i]
        corner += dot(drift * y[i], bent + 2.0 * edge) + dot(slope * y[i], drift - 1.0 / length[1])
        border[i] = (bent + edge + slope) * view(elements.stretch, block, 6)[0]
    border[joints] = _corner(corner)


@inline
def _add_square(
    unknown: Indices,
    corner: tuple[int, int],
    values: Array,
    steps: tuple[int, int, int],
    offsets: Indices,
    matrix: Array,
) -> None:
    """Add 3 × 3 values, but for those of known entries and those above the diagonal."""
    start, down, across = steps
    for a in range(3):
        row = unknown[np.uint64(corner[0] + a)]
        for b in range(3 if row >= 0 else 0):
            column = unknown[np.uint64(corner[1] + b)]
            if np.uint64(column) <= np.uint64(row):
                value = values[np.uint64(start + LANES * (a * down + b * across))]
                matrix[place(offsets, row, column)] += value


@borrowing
def _scatter(
    layout: Layout, element: int, coupled: bool, local: Array, offsets: Indices, matrix: Array
) -> None:
    joints, unknown, values = layout.unknown.shape[1], layout.unknown.reshape(-1), local.reshape(-1)
    start, end = 3 * joints * element, 3 * joints * (element + 1)
    for i in range(joints):
        for j in range(0 if coupled else i, i + 1):
            at, row, column = 36 * LANES * (i * joints + j) + element % LANES, 3 * i, 3 * j
            _add_square(unknown, (start + row, start + column), values, (at, 6, 1), offsets, matrix)
            steps = at + 18 * LANES, 6, 1
            _add_square(unknown, (end + row, start + column), values, steps, offsets, matrix)
            steps = at + 21 * LANES, 6, 1
            _add_square(unknown, (end + row, end + column), values, steps, offsets, matrix)
            if j < i:
                steps = at + 3 * LANES, 1, 6
                _add_square(unknown, (end + column, start + row), values, steps, offsets, matrix)


@borrowing
def _scatter_border(
    layout: Layout, element: int, scratch: Array, offsets: Indices, matrix: Array
) -> None:
    lane, joints, unknown = element % LANES, layout.unknown.shape[1], layout.unknown
    for side in range(2):
        row, sign = layout.time_unknown[layout.phase[element] + side], 2 * side - 1
        if row < 0:
            continue
        for i in range(joints):
            for a in range(6):
                column = unknown[element + a // 3, i, a % 3]
                if column >= 0:
                    at = place(offsets, max(row, column), min(row, column))
                    matrix[at] += sign * scratch[_BORDER, 6 * i + a, lane]
        matrix[place(offsets, row, row)] += scratch[_BORDER, 6 * joints, lane]
        earlier = layout.time_unknown[layout.phase[element]]
        if side and earlier >= 0:
            matrix[place(offsets, row, earlier)] -= scratch[_BORDER, 6 * joints, lane]


@inline
def _touched(elements: Elements, block: int) -> int:
    """A bit for each lane of a block whose segment has a contact."""
    return lanes_below(0.0, view(elements.contacts, block, 1)[0]) if len(elements.push) else 0


@direct
def assemble(
    layout: Layout,
    rows: Rows,
    elements: Elements,
    nodes: Nodes,
    curved: bool,
    stiffness: Array,
    local: Array,
    scratch: Array,
    offsets: Indices,
    matrix: Array,
) -> None:
    """Add the Lagrangian's Hessian, and Σ stiffness · ∇c ∇cᵀ over the constraints.

    With a free time, this needs `pull` first, with the multipliers that made the nodes' Hessians.
    Those count only if `curved`. Without them, only outputs and contacts couple the joints.
    """
    count, joints = len(layout.phase), nodes.states.shape[1]
    free_time = has_free_time(layout)
    hessian, border = view(local, 0, 36), view(scratch, _BORDER, 6)
    flat = elements.stiffness.reshape(-1)
    for block in range(len(elements.length)):
        for row in range(len(rows.table)):
            view(elements.stiffness, block, 1)[row] = rows.penalty[row]
    for i in range(len(stiffness)):
        flat[np.uint64(rows.slot[i])] += rows.scale[i] * rows.scale[i] * stiffness[i]
    for block in range(len(elements.length)):
        rate = view(elements.powers, block, 1)[2]
        for i in range(joints + 1):
            border[i] = 0.0
        coupled = curved or bool(rows.starts[joints] < len(rows.table))
        touched = _touched(elements, block)
        if curved:
            _add_nodes(rows, nodes, block, rate, scratch, local)
        for i in range(0 if curved else joints):
            for j in range(0 if coupled or touched else i, i + 1):
                hessian[i, j] = 0.0
        for i in range(joints if touched else 0):
            for j in range(i + 1):
                hessian[i, j] += view(elements.push_bend, block, 36)[i, j]
        for node in range(NODES if free_time else 0):
            basis = timed(view(rows.patterns, BASIS, 18)[node], rate)
            _add_node_border(nodes, block * NODES + node, basis, rate, curved, border)
        _add_rows(rows, elements, nodes, block, scratch, local)
        if free_time:
            _change_time(elements, block, scratch, hessian, coupled or touched > 0)
        for i in range(joints):
            for j in range(0 if coupled or touched else i, i + 1):
                hessian[i, j] = _scaled(hessian[i, j], view(elements.stretch, block, 6)[0])
        for element in range(block * LANES, min(count, (block + 1) * LANES)):
            own = coupled or touched >> element % LANES & 1 > 0
            _scatter(layout, element, own, local, offsets, matrix)
            if free_time:
                _scatter_border(layout, element, scratch, offsets, matrix)

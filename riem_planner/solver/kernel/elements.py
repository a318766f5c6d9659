"""Finite elements in time: from the unknowns to costs and limit rows, and their first derivatives.

An element is one segment of the spline, of length h, and a block is `LANES` of them. Its own
unknowns are h and, per joint, y = (q, h v, h² a) at its two ends. It has one *channel* of six
values per joint (y) and per output (the values at its `NODES` nodes). A *row* is a fixed
combination of one channel's values over a power of h: a Bernstein point of a limited quantity,
or a term of a least-squares cost.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from riem_planner.arrays import Array
from riem_planner.compiler import direct, inline
from riem_planner.lanes import LANES, Pack, Table, formula, view
from riem_planner.solver.kernel.algebra import dot, sqrt, times, transposed_times, zero1, zero6

NODES = 6
CHANNEL, PATTERN, HALF_ORDER, PARTNER = range(4)
"""The columns of `Rows.table`."""
ORDERS = 7

Indices = NDArray[np.int64]


class Layout(NamedTuple):
    """Where the knots' (q, v, a) and the waypoints' times are in the vector of unknowns.

    Attributes:
        unknown: [knot, joint, 3], an index, or −1 for the value in `known`.
        power: [knot, 3]. A value times T^power, T the duration of the element's phase, is the
            derivative by normalised time. Inside a phase it is 0, so that T alone rescales the
            motion. Where the value is given, or shared by two phases, it is physical.
        time_unknown, time_known: the same for the times of the waypoints.
        phase, fraction: per element, its phase and its share of that phase's duration.
    """

    unknown: Indices
    known: Array
    power: Indices
    time_unknown: Indices
    time_known: Array
    phase: Indices
    fraction: Array


class Rows(NamedTuple):
    """The rows of every element, and the constraints `scale · row ≤ bound` made of them.

    Attributes:
        table: per row, sorted by channel: its channel, pattern, twice its power of 1/h, and the
            row of the same channel with which it shares constraints, or −1.
        starts: the first row of each channel, and the number of rows.
        patterns: tables of the six coefficients; of the basis, 3 × 6 per node; and of the
            quadrature's weights.
        penalty: per row, w of a cost ½ w row².
        slot: per constraint, its index in the flat [block, row, lane].
    """

    table: Indices
    starts: Indices
    patterns: Array
    penalty: Array
    slot: Indices
    scale: Array
    bound: Array


COEFFICIENTS, BASIS, QUADRATURE = range(3)
"""The slots of `Rows.patterns`."""


class Elements(NamedTuple):
    """Values per block. `…_h` is a derivative by h, and the Lagrangian includes the rows."""

    powers: Array  # [ORDERS] h^(−k/2)
    length: Array  # [2] h and its phase's T
    stretch: Array  # [6] ∂y/∂unknown
    exponent: Array  # [6] the power of T in y
    channels: Array  # [n + outputs, 6]
    duals: Array  # [n + outputs, 6] the rows' share of the Lagrangian's derivative by each channel
    rows: Array  # [rows]
    pulls: Array  # [rows] the Lagrangian's derivative by each row
    stiffness: Array  # [rows] the weight of each row's outer product in the Newton matrix
    cost: Array  # [1]
    gradient: Array  # [n, 6] of the Lagrangian
    gradient_h: Array  # [1]
    changes: Array  # [rows] along a step
    coupling: Array  # [rows] as `stiffness`, for the product with the row's partner
    push: Array  # [n, 6] the gradient of the clearance barrier; no blocks if there is none
    push_bend: Array  # [n, n, 36] its Hessian, in the blocks that have contacts
    contacts: Array  # [1] 1 for a segment that has any, and else 0


class Nodes(NamedTuple):
    """Values per block and node: the arguments of `signals`, and the Lagrangian's gradient."""

    states: Array
    scales: Array
    costs: Array
    outputs: Array
    multipliers: Array
    gradients: Array
    jacobians: Array
    hessians: Array
    signal_weights: Array
    totals: Array


@formula
def timed(basis: Pack, rate: Pack) -> Pack:
    """The map from y to (q, v, a), for rate = 1/h."""
    return [*basis[:6], *(basis[6:12] * rate), *(basis[12:] * (rate * rate))]


@formula
def slowed(state: Pack, rate: Pack) -> Pack:
    """∂(q, v, a)/∂h at fixed y."""
    return [0, -state[1] * rate, -2 * state[2] * rate]


@direct
def spread(layout: Layout, rows: Rows, x: Array, elements: Elements, nodes: Nodes) -> None:
    """From the unknowns, every element's y and h, and the states at its nodes."""
    count, joints = len(layout.phase), layout.unknown.shape[1]
    for block in range(len(elements.length)):
        for lane in range(LANES):
            element = min(block * LANES + lane, count - 1)
            duration = 0.0
            for side in range(2):
                point = layout.phase[element] + side
                index = layout.time_unknown[point]
                duration = (x[index] if index >= 0 else layout.time_known[point]) - duration
            elements.length[block, 0, lane] = duration * layout.fraction[element]
            elements.length[block, 1, lane] = duration
            for local in range(6):
                knot, order = element + local // 3, local % 3
                exponent = layout.power[knot, order]
                stretch = layout.fraction[element] ** order * duration**exponent
                elements.stretch[block, local, lane] = stretch
                elements.exponent[block, local, lane] = exponent
                for joint in range(joints):
                    index = layout.unknown[knot, joint, order]
                    value = x[index] if index >= 0 else layout.known[knot, joint, order]
                    elements.channels[block, joint, local, lane] = stretch * value
        length, powers = view(elements.length, block, 1)[0], view(elements.powers, block, 1)
        powers[0] = 1.0
        powers[1] = 1.0 / sqrt(length)
        for k in range(2, ORDERS):
            powers[k] = powers[k - 2] / length
        for node in range(NODES):
            at = block * NODES + node
            basis = timed(view(rows.patterns, BASIS, 18)[node], powers[2])
            view(nodes.scales, at, 1)[0] = length * view(rows.patterns, QUADRATURE, 1)[node]
            for joint in range(joints):
                y = view(elements.channels, block, 6)[joint]
                view(nodes.states, at, 3)[joint] = times(basis, y)


@direct
def collect(rows: Rows, elements: Elements, nodes: Nodes, count: int, constraints: Array) -> float:
    """From the nodes, the constraints' values and the elements' costs. Returns their sum."""
    joints = nodes.states.shape[1]
    for block in range(len(elements.length)):
        cost, values = zero1(0.0), view(elements.rows, block, 1)
        patterns, powers = view(rows.patterns, COEFFICIENTS, 6), view(elements.powers, block, 1)
        for node in range(NODES):
            at = block * NODES + node
            cost += view(nodes.scales, at, 1)[0] * view(nodes.costs, at, 1)[0]
            for output in range(nodes.outputs.shape[1]):
                value = view(nodes.outputs, at, 1)[output]
                view(elements.channels, block, 1)[joints + output, node] = value
        for row in range(len(rows.table)):
            channel = view(elements.channels, block, 6)[rows.table[row, CHANNEL]]
            values[row] = dot(row_slope(rows.table, row, patterns, powers), channel)
            cost += 0.5 * rows.penalty[row] * values[row] * values[row]
        view(elements.cost, block, 1)[0] = cost
    flat = elements.rows.reshape(-1)
    for i in range(len(constraints)):
        constraints[i] = rows.scale[i] * flat[np.uint64(rows.slot[i])] - rows.bound[i]
    return float(elements.cost.reshape(-1)[:count].sum())


@direct
def margins(nodes: Nodes, bounds: Array, least: Array) -> None:
    """Fill [4, joint] with the least distance of q, v, a and the torque, at the nodes, to bounds.

    `bounds` holds the lowest position, and the largest of each of the four.
    """
    least[:] = np.inf
    for at in range(len(nodes.states)):
        for joint in range(least.shape[1]):
            for lane in range(LANES):
                for kind in range(4):
                    value = (
                        nodes.states[at, joint, kind, lane]
                        if kind < 3
                        else nodes.outputs[at, joint, lane]
                    )
                    below = value + bounds[1 + kind, joint] if kind else value - bounds[0, joint]
                    least[kind, joint] = min(
                        least[kind, joint], below, bounds[1 + kind, joint] - value
                    )


@inline
def has_free_time(layout: Layout) -> bool:
    """Whether any waypoint's time is an unknown. That of a via point always is."""
    return bool(layout.time_unknown[1] >= 0)


@inline
def has_rows(rows: Rows, channel: int) -> bool:
    return bool(rows.starts[np.uint64(channel)] < rows.starts[np.uint64(channel + 1)])


@inline
def row_slope(table: Indices, row: int, patterns: Table, powers: Table) -> Pack:
    """A row's derivative by its channel."""
    return patterns[table[row, PATTERN]] * powers[table[row, HALF_ORDER]]


@direct
def load(rows: Rows, elements: Elements, nodes: Nodes, multipliers: Array) -> None:
    """Carry the constraints' multipliers to the channels, and to the outputs at the nodes."""
    joints, flat = nodes.states.shape[1], elements.pulls.reshape(-1)
    for block in range(len(elements.length)):
        for row in range(len(rows.table)):
            value = view(elements.rows, block, 1)[row]
            view(elements.pulls, block, 1)[row] = rows.penalty[row] * value
    for i in range(len(multipliers)):
        flat[np.uint64(rows.slot[i])] += rows.scale[i] * multipliers[i]
    for block in range(len(elements.length)):
        pulls, by_length = view(elements.pulls, block, 1), zero1(0.0)
        patterns, powers = view(rows.patterns, COEFFICIENTS, 6), view(elements.powers, block, 1)
        for channel in range(elements.channels.shape[1]):
            total = zero6(0.0)
            for row in range(rows.starts[channel], rows.starts[channel + 1]):
                total += pulls[row] * row_slope(rows.table, row, patterns, powers)
                value = view(elements.rows, block, 1)[row]
                by_length -= 0.5 * rows.table[row, HALF_ORDER] * pulls[row] * value
            view(elements.duals, block, 6)[channel] = total
        view(elements.gradient_h, block, 1)[0] = by_length * powers[2]
        for node in range(NODES):
            for output in range(nodes.outputs.shape[1]):
                dual = view(elements.duals, block, 1)[joints + output, node]
                view(nodes.multipliers, block * NODES + node, 1)[output] = dual


@direct
def pull(layout: Layout, rows: Rows, elements: Elements, nodes: Nodes, gradient: Array) -> None:
    """Add the Lagrangian's gradient, with the multipliers of the last `load`."""
    count, joints = len(layout.phase), nodes.states.shape[1]
    for block in range(len(elements.length)):
        local, by_length = view(elements.gradient, block, 6), view(elements.gradient_h, block, 1)
        rate = view(elements.powers, block, 1)[2]
        for joint in range(joints):
            local[joint] = view(elements.duals, block, 6)[joint]
            if len(elements.push):
                local[joint] += view(elements.push, block, 6)[joint]
        for node in range(NODES):
            at = block * NODES + node
            basis = timed(view(rows.patterns, BASIS, 18)[node], rate)
            by_length[0] += view(rows.patterns, QUADRATURE, 1)[node] * view(nodes.costs, at, 1)[0]
            for joint in range(joints):
                total = view(nodes.gradients, at, 3)[joint]
                for output in range(nodes.outputs.shape[1]):
                    if has_rows(rows, joints + output):
                        slope = view(nodes.jacobians, at, 3)[output, joint]
                        total += view(nodes.multipliers, at, 1)[output] * slope
                view(nodes.totals, at, 3)[joint] = total
                local[joint] += transposed_times(basis, total)
                by_length[0] += dot(total, slowed(view(nodes.states, at, 3)[joint], rate))
    for element in range(count):
        block, lane = divmod(element, LANES)
        by_time = elements.gradient_h[block, 0, lane] * elements.length[block, 0, lane]
        for joint in range(joints):
            for i in range(6):
                entry = elements.gradient[block, joint, i, lane]
                y = elements.channels[block, joint, i, lane]
                by_time += entry * y * elements.exponent[block, i, lane]
                index = layout.unknown[element + i // 3, joint, i % 3]
                if index >= 0:
                    gradient[index] += entry * elements.stretch[block, i, lane]
        for side in range(2):
            index = layout.time_unknown[layout.phase[element] + side]
            if index >= 0:
                gradient[index] += (2 * side - 1) * by_time / elements.length[block, 1, lane]


@direct
def push(
    layout: Layout,
    rows: Rows,
    elements: Elements,
    nodes: Nodes,
    step: Array,
    moved: Array,
    change: Array,
) -> None:
    """The constraints' first-order change for a step. `moved` [2, channel, 6] is scratch."""
    count, joints = len(layout.phase), nodes.states.shape[1]
    for block in range(len(elements.length)):
        for lane in range(LANES):
            element = min(block * LANES + lane, count - 1)
            longer = 0.0
            for side in range(2):
                index = layout.time_unknown[layout.phase[element] + side]
                longer = (step[index] if index >= 0 else 0.0) - longer
            longer /= elements.length[block, 1, lane]
            moved[1, 0, 0, lane] = longer
            for joint in range(joints):
                for i in range(6):
                    index = layout.unknown[element + i // 3, joint, i % 3]
                    y = elements.channels[block, joint, i, lane]
                    moved[0, joint, i, lane] = longer * y * elements.exponent[block, i, lane]
                    if index >= 0:
                        moved[0, joint, i, lane] += step[index] * elements.stretch[block, i, lane]
        channels, scalars, growth = view(moved, 0, 6), view(moved, 0, 1), view(moved, 1, 1)[0]
        patterns, powers = view(rows.patterns, COEFFICIENTS, 6), view(elements.powers, block, 1)
        for output in range(nodes.outputs.shape[1]):
            channels[joints + output] = 0.0
        for node in range(NODES if rows.starts[joints] < len(rows.table) else 0):
            at = block * NODES + node
            basis = timed(view(rows.patterns, BASIS, 18)[node], powers[2])
            for joint in range(joints):
                state = times(basis, channels[joint])
                state += slowed(view(nodes.states, at, 3)[joint], growth)
                for output in range(nodes.outputs.shape[1]):
                    if has_rows(rows, joints + output):
                        slope = view(nodes.jacobians, at, 3)[output, joint]
                        scalars[joints + output, node] += dot(slope, state)
        for row in range(len(rows.table)):
            value = dot(
                row_slope(rows.table, row, patterns, powers), channels[rows.table[row, CHANNEL]]
            )
            value -= 0.5 * rows.table[row, HALF_ORDER] * growth * view(elements.rows, block, 1)[row]
            view(elements.changes, block, 1)[row] = value
    flat = elements.changes.reshape(-1)
    for i in range(len(change)):
        change[i] = rows.scale[i] * flat[np.uint64(rows.slot[i])]

"""Newton's step in one call, since calls from Python cost as much as a small problem's numbers."""

from riem_planner.arrays import Array
from riem_planner.compiler import direct, within_kernels
from riem_planner.solver.kernel import elements, skyline
from riem_planner.solver.kernel.elements import Elements, Indices, Layout, Nodes, Rows

_load, _pull = within_kernels(elements.load), within_kernels(elements.pull)
_push, _solve = within_kernels(elements.push), within_kernels(skyline.solve)


@direct
def direction(
    layout: Layout,
    rows: Rows,
    blocks: Elements,
    nodes: Nodes,
    first: Indices,
    offsets: Indices,
    factor: Array,
    moved: Array,
    multipliers: Array,
    gradient: Array,
    step: Array,
    change: Array,
) -> float:
    """Solve for the Lagrangian's gradient, with these multipliers of the rows' constraints.

    `gradient` comes with the share of all other terms. `step`, of whole panels, gets the step, and
    `change` that of the constraints. Returns the decrement.
    """
    _load(rows, blocks, nodes, multipliers)
    _pull(layout, rows, blocks, nodes, gradient)
    for i in range(len(step)):
        step[i] = -gradient[i] if i < len(gradient) else 0.0
    _solve(first, offsets, factor, step)
    if len(change):
        _push(layout, rows, blocks, nodes, step, moved, change)
    decrement = 0.0
    for i in range(len(gradient)):
        decrement -= gradient[i] * step[i]
    return decrement

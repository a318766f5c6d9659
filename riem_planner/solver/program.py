"""The weak form on one grid, as a nonlinear program: min J(x), c(x) ≤ 0, e(x) = 0."""

from functools import lru_cache

import numpy as np

from riem_planner.arrays import Array
from riem_planner.curves.spline import Spline, basis, lobatto
from riem_planner.solver import jets, user_cost
from riem_planner.solver.clearance import Barrier
from riem_planner.solver.kernel import assembly, elements, running_cost, skyline, steps
from riem_planner.solver.kernel.elements import NODES, ORDERS, Elements, Indices, Nodes, Rows
from riem_planner.solver.kernel.lanes import LANES, allocate
from riem_planner.solver.kernel.layout import select
from riem_planner.solver.poses import PoseError
from riem_planner.solver.problem import Problem, typical_inertias
from riem_planner.solver.rows import COEFFICIENTS, PATTERNS
from riem_planner.solver.stop_rows import StopRows
from riem_planner.solver.unknowns import Unknowns

_NONE = np.zeros(0)
_NO_INDICES = np.zeros(0, np.int64)
_SLOPES = basis(lobatto(NODES)[0], 1)
_GRAM = _SLOPES.T @ (lobatto(NODES)[1][:, None] * _SLOPES)


def by_segment(array: Array, count: int) -> Array:
    """[block, …, lane] as [segment, …]."""
    order = (0, array.ndim - 1, *range(1, array.ndim - 1))
    return array.transpose(order).reshape(len(array) * LANES, *array.shape[1:-1])[:count]


class Program:
    """Holds the state of the last `evaluate`, to which all derivatives refer.

    Attributes:
        barrier_cost: the share of the clearance barrier in J.
        weights: per inequality, its share in the barrier. Those of one limit add up to about 1.
        segment, source: per inequality, its segment and its index in the problem's `RowSet`.
    """

    def __init__(self, problem: Problem, spline: Spline) -> None:
        self.problem, self.unknowns = problem, Unknowns(problem, spline)
        self.count, self.size = len(spline.lengths), len(self.unknowns.initial)
        self._layout, rows = self.unknowns.layout, problem.rows
        self.segment = self.source = slot = _NO_INDICES
        self.weights = _NONE
        if len(rows.row):
            chosen = np.empty((3, self.count * len(rows.row)), np.int64)
            found = select(self._layout, rows.table, COEFFICIENTS, rows.row, rows.repeated, chosen)
            self.segment, self.source, slot = chosen[:, :found]
            shares = spline.lengths / spline.duration
            self.weights = shares[self.segment] * rows.weight[self.source]
        scale, bound, self._stops = rows.scale[self.source], rows.bound[self.source], None
        if problem.stops:
            start = problem.waypoints[0, :, 0]
            self._stops = StopRows(problem.stops, start, rows, self.source, slot)
            more = np.ones(len(self._stops.partners))
            slot = np.concatenate([slot, self._stops.partners])
            scale, bound = np.concatenate([scale, more]), np.concatenate([bound, 0 * more])
        self._rows = Rows(rows.table, rows.starts, PATTERNS, rows.penalty, slot, scale, bound)
        self._barrier = problem.clearance and Barrier(problem.clearance, spline)
        self.barrier_cost = 0.0
        self._first, self._offsets = np.empty((2, self.size + -self.size % LANES), np.int64)
        entries = skyline.profile(self._layout, self._first, self._offsets)
        sizes = self.count, problem.joints, len(rows.table), self._barrier is not None, entries
        self.elements, self.nodes, scratch = _allocate(*sizes)
        self._moved, self._local, self._scratch, matrices = scratch
        self._matrix, self._factor = matrices.reshape(2, entries)
        self._poses = [
            (int(spline.waypoints[index]), PoseError(problem.robot, pose))
            for index, pose in problem.poses.items()
        ]
        self._terminal_slope = _NONE
        self.equality_jacobians: list[tuple[Indices, Array]] = []

    def evaluate(self, x: Array) -> tuple[float, Array, Array]:
        """J, c and e."""
        problem, nodes, constraints = self.problem, self.nodes, np.empty(len(self._rows.slot))
        self._x = x
        elements.spread(self._layout, self._rows, x, self.elements, nodes)
        if self._barrier:
            self.barrier_cost = self._barrier.evaluate(self.elements)
        running_cost.evaluate(
            problem.tree, problem.weights, nodes.states, nodes.costs, nodes.outputs
        )
        if problem.objective.custom:
            user_cost.add_values(problem.objective.custom, nodes)
        cost = elements.collect(self._rows, self.elements, nodes, self.count, constraints)
        cost += self.barrier_cost
        if self._stops:
            constraints = self._stops.values(constraints)
        if problem.objective.terminal is not None:
            cost += float(jets.values(problem.objective.terminal, self._final_state())[0])
        if not self._poses:
            return cost, constraints, _NONE
        misses, self.equality_jacobians = [], []
        for knot, error in self._poses:
            miss, jacobian = error(self.unknowns.state(x, knot)[:, 0])
            misses.append(miss)
            self.equality_jacobians.append((self._layout.unknown[knot, :, 0], jacobian))
        return cost, constraints, np.concatenate(misses)

    def linearise(self, z: Array, stiffness: Array, y: Array, equality_stiffness: float) -> None:
        """Make the Newton matrix: ∇²(J + zᵀc + yᵀe) + Σ stiffness ∇c ∇cᵀ + the same for e."""
        problem, nodes, matrix = self.problem, self.nodes, self._matrix
        state = self._layout, self._rows, self.elements, nodes
        if self._stops:
            stiffness = self._stops.stiffness(z, stiffness, self.elements)
            z = self._stops.multipliers(z)
        elements.load(*state[1:], z)
        if self._barrier:
            self._barrier.linearise(self.elements)
        custom = problem.objective.custom and user_cost.Derivatives(problem.objective.custom, nodes)
        running_cost.differentiate(
            *(problem.tree, problem.weights, nodes.states, nodes.scales, nodes.multipliers),
            *(nodes.gradients, nodes.jacobians, nodes.hessians),
        )
        if custom:
            custom.add_to(nodes)
        if self.unknowns.timed:
            elements.pull(*state, np.zeros(self.size))
        matrix[:] = 0.0
        assembly.assemble(*state, stiffness, self._local, self._scratch, self._offsets, matrix)
        if problem.objective.terminal is not None:
            slope, bend = jets.derivatives(problem.objective.terminal, self._final_state())
            self._terminal_slope = slope[0]
            self._add_block(self._final_indices, bend[0])
        for (_, error), (index, jacobian) in zip(self._poses, self.equality_jacobians, strict=True):
            own, y = y[: error.size], y[error.size :]
            self._add_block(index, error.hessian(own) + equality_stiffness * jacobian.T @ jacobian)

    def gradient(self, z: Array, y: Array) -> Array:
        """∇(J + zᵀc + yᵀe). Leaves each element's share in `elements`."""
        gradient = np.zeros(self.size + 1)  # known values have the index −1
        if self._stops:
            z = self._stops.multipliers(z)
        elements.load(self._rows, self.elements, self.nodes, z)
        elements.pull(self._layout, self._rows, self.elements, self.nodes, gradient)
        if len(self._terminal_slope):
            gradient[self._final_indices] += self._terminal_slope
        for index, jacobian in self.equality_jacobians:
            gradient[index] += y[: len(jacobian)] @ jacobian
            y = y[len(jacobian) :]
        return gradient[:-1]

    def changes(self, step: Array) -> tuple[Array, Array]:
        """The first-order changes of c and e."""
        change = np.empty(len(self._rows.slot))
        if len(change):
            state = self._layout, self._rows, self.elements, self.nodes
            elements.push(*state, step, self._moved, change)
        if self._stops:
            change = self._stops.changes(change)
        if not self._poses:
            return change, _NONE
        padded = np.append(step, 0.0)
        return change, np.concatenate([slope @ padded[i] for i, slope in self.equality_jacobians])

    def factorise(self, damping: float) -> bool:
        """Factorise the Newton matrix plus damping · a norm. False if that is not convex."""
        matrix = self._factor if damping else self._matrix
        if damping:
            matrix[:] = self._matrix
            inertias = typical_inertias(self.problem.robot)
            weights = damping * np.maximum(inertias / inertias.max(), 1e-3)
            steps.damp(self._layout, self.elements, _GRAM, weights, self._offsets, matrix)
        return skyline.factorise(self._first, self._offsets, self.size, matrix, self._factor)

    def solve(self, vector: Array) -> Array:
        """The solution for a right-hand side."""
        padded = np.zeros(len(self._first))
        padded[: self.size] = vector
        skyline.solve(self._first, self._offsets, self._factor, padded)
        return padded[: self.size]

    def reach(self, step: Array) -> float:
        """The most of a step to try."""
        return steps.reach(self._layout, self.elements, step)

    def smoothing_cost(self) -> float:
        """The share of the smoothing term in J."""
        rows = self.problem.rows
        if self.problem.smoothing is None:
            return 0.0
        values = by_segment(self.elements.rows, self.count)
        return float((values**2 @ (rows.penalty * rows.smoothing)).sum() / 2)

    @property
    def _final_indices(self) -> Indices:
        return self._layout.unknown[-1, :, :2].T.ravel()

    def _final_state(self) -> Array:
        return self.unknowns.state(self._x, -1)[:, :2].T[None]

    def _add_block(self, index: Indices, block: Array) -> None:
        i, j = np.nonzero((index[:, None] >= index) & (index >= 0))
        self._matrix[self._offsets[index[i]] + LANES * index[j]] += block[i, j]


def cost_of(problem: Problem, spline: Spline) -> float:
    """J of any spline through the problem's waypoints."""
    program = Program(problem, spline)
    return program.evaluate(program.unknowns.initial)[0]


def _allocate(
    count: int, n: int, rows: int, barrier: bool, entries: int
) -> tuple[Elements, Nodes, list[Array]]:
    """Also the kernels' scratch, and then the matrix with its factor."""
    arrays = allocate(*_shapes(-(-count // LANES), n, rows, barrier), (2, entries // LANES))
    first, second = len(Elements._fields), len(Elements._fields) + len(Nodes._fields)
    return Elements(*arrays[:first]), Nodes(*arrays[first:second]), arrays[second:]


@lru_cache(maxsize=256)
def _shapes(blocks: int, n: int, rows: int, barrier: bool) -> tuple[tuple[int, ...], ...]:
    channels, row = (2 * n + 1, 6), (rows,)
    per_block = (ORDERS,), (2,), (6,), (6,), channels, channels, row, row, row, (1,), (n, 6), (1,)
    per_node = (n, 3), (1,), (1,), (n + 1,), (n + 1,), (n, 3), (n + 1, n, 3), (n, n, 9), (n, 3)
    return (
        *((blocks, *shape) for shape in (*per_block, row, row)),
        *((blocks * barrier, *shape) for shape in ((n, 6), (n, n, 36))),
        *((blocks * NODES, *shape) for shape in per_node),
        (2, *channels),
        *assembly.scratch_shapes(n, rows),
    )

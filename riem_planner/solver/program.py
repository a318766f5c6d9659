"""The weak form on one grid, as a nonlinear program: min J(x), c(x) ≤ 0, e(x) = 0."""

import math
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np

from riem_planner.arrays import Array
from riem_planner.curves.spline import Spline, basis, lobatto
from riem_planner.lanes import LANES
from riem_planner.model.robot import Robot
from riem_planner.solver.clearance import Barrier
from riem_planner.solver.conditions import goal_formulas
from riem_planner.solver.kernel import (
    assembly,
    elements,
    following,
    knots,
    newton,
    signals,
    skyline,
    steps,
)
from riem_planner.solver.kernel.elements import NODES, Rows
from riem_planner.solver.kernel.layout import select
from riem_planner.solver.knot_terms import KnotTerm
from riem_planner.solver.passive_rows import PassiveRows
from riem_planner.solver.problem import Problem, typical_inertias
from riem_planner.solver.relief import relief
from riem_planner.solver.rows import COEFFICIENTS, PATTERNS, SAMPLED, STRIDE, longest_stride
from riem_planner.solver.spans import SpanTerm, widened
from riem_planner.solver.stop_rows import StopRows
from riem_planner.solver.unknowns import Unknowns
from riem_planner.solver.workspace import Sizes, Workspace, kernel_of

_WORK_OVERHEAD, _WORK_PER_SAMPLE = 300, 20
_PARAMETERS_PER_WORK = 3
"""The formula of a path's tube takes about a step of the tape for each of its parameters."""
_PIECES = 4
"""Into how many a segment is cut, to see its overshoots."""
_NONE = np.zeros(0)
_NO_INDICES = np.zeros(0, np.int64)
_SLOPES = basis(lobatto(NODES)[0], 1)
_GRAM = _SLOPES.T @ (lobatto(NODES)[1][:, None] * _SLOPES)


def by_segment(array: Array, count: int) -> Array:
    """[block, …, lane] as [segment, …]."""
    order = (0, array.ndim - 1, *range(1, array.ndim - 1))
    return array.transpose(order).reshape(len(array) * LANES, *array.shape[1:-1])[:count]


class Program:
    """The numbers of one problem on one grid. All derivatives refer to the last `evaluate`.

    The inequalities are those of the goals, and then those of the rows. The equations are those of
    the knot terms, and then those of the passive joints.

    Attributes:
        barrier_cost: the share of the clearance barrier in J.
        weights: per inequality, its share in the barrier. Those of one limit add up to about 1.
        of_rows: the inequalities that come from rows.
        segment, source: per such inequality, its segment and its index in the problem's `RowSet`.
        knot_terms: the problem's goals in order, the terminal cost if it has one, and its spans.
            Each comes with its slices of c and e.
        passive: None if all joints have motors.
        firmness: each equation's share of the equality stiffness, or one number for all.
            `PassiveSolver` sets those of the passive joints.
    """

    def __init__(self, problem: Problem, spline: Spline) -> None:
        self.problem, self.unknowns = problem, Unknowns(problem, spline)
        self.count, self.size = len(spline.times) - 1, len(self.unknowns.initial)
        self._layout, formulas = self.unknowns.layout, problem.terms.running
        self._choose_rows(spline)
        self._add_knot_terms(spline)
        self._add_passive_rows(spline)
        self._barrier = problem.clearance and Barrier(problem.clearance, spline)
        self.barrier_cost = 0.0
        self._first, self._offsets = np.empty((2, self.size + -self.size % LANES), np.int64)
        entries = skyline.profile(self._layout, self._first, self._offsets)
        if problem.spans:
            entries = widened(self._layout, problem.spans, self._first, self._offsets)
        sizes = Sizes(
            blocks=-(-self.count // LANES),
            joints=problem.joints,
            outputs=formulas.outputs,
            signals=len(formulas.signals),
            rows=len(problem.rows.table),
            barrier=self._barrier is not None,
        )
        self._workspace = Workspace(sizes, entries)
        self.elements, self.nodes, scratch = self._workspace.arrays
        self._moved, self._local, self._scratch, states, scales, peaks, matrices = scratch
        self._followed = states, scales, peaks
        self._state = self._layout, self._rows, self.elements, self.nodes
        self._matrix, self._factor = matrices.reshape(2, entries)
        self._kernel = kernel_of(problem, self._layout.phase)
        self._evaluated, self._drift = False, math.inf
        starts, n = problem.rows.starts, problem.joints
        self._torques = formulas.dynamic or bool(starts[n] < starts[2 * n])
        self._curved = self._torques or not formulas.linear
        self._may_follow = self._curved and formulas.polynomial
        self._may_follow &= not (problem.terms.owners or self.passive)

    def _choose_rows(self, spline: Spline) -> None:
        problem, rows, layout = self.problem, self.problem.rows, self._layout
        self.segment = self.source = slot = _NO_INDICES
        self.weights = scale = bound = _NONE
        if len(rows.row):
            room = 3, self.count * len(rows.row)
            chosen, numbers = np.empty(room, np.int64), np.empty(room)
            # Half by length and half evenly: a short segment needs a barrier of its own too.
            shares = spline.lengths * (0.5 / spline.duration) + 0.5 / self.count
            sources = rows.row, rows.repeated, (rows.weight, rows.scale, rows.bound)
            found = select(layout, rows.table, COEFFICIENTS, *sources, shares, chosen, numbers)
            self.segment, self.source, slot = (
                chosen[0, :found],
                chosen[1, :found],
                chosen[2, :found],
            )
            self.weights, scale, bound = numbers[0, :found], numbers[1, :found], numbers[2, :found]
            if problem.terms.owners:
                self._adjust_for_formulas(spline, scale, bound)
            if problem.cushion is not None:
                # A segment's first point is a knot's own value, which cannot overshoot.
                inner = np.isin(rows.kind, SAMPLED) & ~rows.repeated
                bound -= inner[self.source] * problem.cushion.on(spline)[self.segment]
        self._stops = None
        if problem.stops:
            start = problem.waypoints[0, :, 0]
            self._stops = StopRows(problem.stops, start, rows, self.source, slot)
            more = np.ones(len(self._stops.partners))
            slot = np.concatenate([slot, self._stops.partners])
            scale, bound = np.concatenate([scale, more]), np.concatenate([bound, 0 * more])
        self._rows = Rows(rows.table, rows.starts, PATTERNS, rows.penalty, slot, scale, bound)

    def _adjust_for_formulas(self, seed: Spline, scale: Array, bound: Array) -> None:
        """Fit the rows that come with formula constraints to this seed, in place."""
        problem, kind = self.problem, self.problem.rows.kind[self.source]
        bound += relief(problem, seed, self.segment, self.source)
        # A seed that takes longer strides may need them, so that bound makes way for it.
        if (excess := longest_stride(seed) / problem.settings.longest_stride) > 1:
            scale[kind == STRIDE] /= 1.5 * excess

    def _add_knot_terms(self, spline: Spline) -> None:
        problem = self.problem
        given = [
            (index, *recorded)
            for index, goal in problem.goals.items()
            if (recorded := goal_formulas(problem.robot, goal))
        ]
        if problem.terms.terminal is not None:
            given.append((len(problem.phases), problem.terms.terminal, np.zeros((2, 0))))
        self.knot_terms: list[tuple[KnotTerm | SpanTerm, slice, slice]] = []
        c = e = 0
        for index, formulas, ends in given:
            robot, knot = problem.phases[index - 1].robot, int(spline.waypoints[index])
            term = KnotTerm(robot, formulas, ends, self.unknowns, knot)
            self.knot_terms.append(
                (term, slice(c, c := c + term.inequalities), slice(e, e := e + term.equations))
            )
        for span in problem.spans:
            self.knot_terms.append(
                (SpanTerm(span, self._layout), slice(0, 0), slice(e, e := e + 1))
            )
        self.of_rows, self._equations = slice(c, None), e
        if c:
            self.weights = np.concatenate([np.ones(c), self.weights])

    def _add_passive_rows(self, spline: Spline) -> None:
        self.passive: PassiveRows | None = None
        self.firmness: Array | float = 1.0
        if self.problem.robot.has_passive:
            self.passive = PassiveRows(self.problem, spline, self._layout)
            self._rows = self.passive.added_to(self._rows)
            self._equations += self.passive.count
            self.firmness = np.ones(self._equations)

    @cached_property
    def work_per_step(self) -> int:
        """An estimate of what one Newton step costs, in units of very roughly a microsecond."""
        samples = self._barrier.sample_count if self._barrier else 0
        parameters = sum(part.stop - part.start for part in self.problem.terms.parameters.values())
        per_segment = self.problem.joints**2 + parameters // _PARAMETERS_PER_WORK
        return _WORK_OVERHEAD + self.count * per_segment + _WORK_PER_SAMPLE * samples

    def evaluate(self, x: Array) -> tuple[float, Array, Array]:
        """J, c and e."""
        nodes, first = self.nodes, self.of_rows.start
        elements.spread(self._layout, self._rows, x, self.elements, nodes)
        if self._barrier:
            self.barrier_cost = self._barrier.evaluate(self.elements)
            if self._evaluated and self.barrier_cost == np.inf:  # a trial that is lost anyway
                return np.inf, np.zeros(len(self.weights)), np.zeros(self._equations)
            self._evaluated = True
        signals.evaluate(*self._kernel, self._torques, nodes.states, nodes.costs, nodes.outputs)
        c = np.empty(first + len(self._rows.slot))
        cost = elements.collect(self._rows, self.elements, nodes, self.count, c[first:])
        c, e = self._parted(c)
        if self._stops:
            c = c[: first + len(self._stops.values(c[first:]))]
        for term, of_c, of_e in self.knot_terms:
            cost += term.evaluate(x, c[of_c], e[of_e])
        return cost + self.barrier_cost, c, e

    def measure_torques(self) -> None:
        """Put the torques among the nodes' outputs. `evaluate` omits them if nothing uses them."""
        if not self._torques:
            nodes = self.nodes
            signals.evaluate(*self._kernel, True, nodes.states, nodes.costs, nodes.outputs)

    def linearise(
        self, z: Array, stiffness: Array, y: Array, equality_stiffness: float, drift: float = 0.0
    ) -> None:
        """Make the Newton matrix: ∇²(J + zᵀc + yᵀe) + Σ stiffness ∇c ∇cᵀ + the same for e.

        The nodes' derivatives may be carried on from a point that is within `drift`, as
        `kernel.following` measures it. The gradient's error is then of the order of its square.
        """
        matrix, state = self._matrix, self._state
        matrix.fill(0.0)
        for term, c, e in self.knot_terms:
            block = term.linearise(z[c], stiffness[c], y[e], equality_stiffness)
            knots.add_block(block, term.indices, self._offsets, matrix)
        z, stiffness = z[self.of_rows], stiffness[self.of_rows]
        if self._stops:
            stiffness = self._stops.stiffness(z, stiffness, self.elements)
            z = self._stops.multipliers(z)
        if self.passive:
            firmness = self.passive.own(np.asarray(self.firmness))
            stiffness = np.concatenate([stiffness, equality_stiffness * firmness])
            z = np.concatenate([z, self.passive.own(y)])
        elements.load(self._rows, self.elements, self.nodes, z)
        if self._barrier:
            self._barrier.linearise(self.elements)
        if not (self._may_follow and self._follow(drift)):
            self._differentiate(self._torques, self._curved)
        if self.unknowns.timed:
            elements.pull(*state, np.zeros(self.size))
        scratch = self._local, self._scratch
        assembly.assemble(*state, self._curved, stiffness, *scratch, self._offsets, matrix)

    def _follow(self, most: float) -> bool:
        """Carry the nodes' derivatives to the last point, if that keeps their drift within this."""
        self._drift += following.follow(self.nodes, *self._followed, most - self._drift)
        if self._drift <= most:
            return True
        self._drift = 0.0
        return False

    def differentiate_nodes(self) -> None:
        """Fill the outputs and all derivatives in `nodes`, for the multipliers that are there."""
        self._differentiate(True, True)
        self._drift = math.inf

    def _differentiate(self, torques: bool, curved: bool) -> None:
        nodes = self.nodes
        given = nodes.states, nodes.scales, nodes.multipliers
        slopes = nodes.gradients, nodes.jacobians, nodes.hessians, nodes.signal_weights
        signals.differentiate(*self._kernel, torques, curved, *given, nodes.outputs, *slopes)

    def gradient(self, z: Array, y: Array) -> Array:
        """∇(J + zᵀc + yᵀe). Leaves each element's share in `elements`."""
        gradient, z = self._knot_gradient(z, y)
        elements.load(self._rows, self.elements, self.nodes, z)
        elements.pull(*self._state, gradient)
        return gradient

    def changes(self, step: Array) -> tuple[Array, Array]:
        """The first-order changes of c and e."""
        change = np.empty(self.of_rows.start + len(self._rows.slot))
        if len(self._rows.slot):
            elements.push(*self._state, step, self._moved, change[self.of_rows])
        return self._all_changes(step, change)

    def direction(self, z: Array, y: Array) -> tuple[Array, float, Array, Array]:
        """The step that `solve` gives against `gradient`, its decrement, and its `changes`."""
        gradient, z = self._knot_gradient(z, y)
        step, change = (
            np.empty(len(self._first)),
            np.empty(self.of_rows.start + len(self._rows.slot)),
        )
        factor = self._first, self._offsets, self._factor
        decrement = newton.direction(
            *self._state, *factor, self._moved, z, gradient, step, change[self.of_rows]
        )
        return step[: self.size], decrement, *self._all_changes(step, change)

    def _knot_gradient(self, z: Array, y: Array) -> tuple[Array, Array]:
        """The knot terms' share of the gradient, and the multipliers that the kernel's rows get."""
        gradient = np.zeros(self.size)
        for term, c, e in self.knot_terms:
            term.add_gradient(z[c], y[e], gradient)
        z = self._stops.multipliers(z[self.of_rows]) if self._stops else z[self.of_rows]
        return gradient, np.concatenate([z, self.passive.own(y)]) if self.passive else z

    def _parted(self, listed: Array) -> tuple[Array, Array]:
        """The kernel's list without the passive joints' equations, and room for e with those."""
        if not self._equations:
            return listed, _NONE
        e = np.empty(self._equations)
        if self.passive:
            listed, self.passive.own(e)[:] = self.passive.parted(listed)
        return listed, e

    def _all_changes(self, step: Array, change: Array) -> tuple[Array, Array]:
        """Those of c and e, from an array that has those of the kernel's rows in `of_rows`."""
        (c, e), first = self._parted(change), self.of_rows.start
        if self._stops:
            c = c[: first + len(self._stops.changes(c[first:]))]
        for term, of_c, of_e in self.knot_terms:
            term.changes(step, c[of_c], e[of_e])
        return c, e

    def factorise(self, damping: float) -> bool:
        """Factorise the Newton matrix plus damping · a norm. False if that is not convex."""
        matrix = self._factor if damping else self._matrix
        if damping:
            matrix[:] = self._matrix
            weights = damping * _damping_weights(self.problem.robot)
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


def cost_of(problem: Problem, spline: Spline) -> float:
    """J of any spline through the problem's waypoints."""
    if problem.objective.only_time and problem.smoothing is None and not problem.clearance:
        return problem.objective.time * spline.duration
    program = Program(replace(problem, limits=None, stops=(), goals={}), spline)
    return program.evaluate(program.unknowns.initial)[0]


def formula_overshoots(problem: Problem, spline: Spline) -> Array:
    """[segment]: by what share of its limit a formula or a torque overshoots, on finer pieces."""
    bare = replace(problem, clearance=None, cushion=None)
    program = Program(bare, spline.divided(np.linspace(0, 1, _PIECES + 1)))
    excess = program.evaluate(program.unknowns.initial)[1][program.of_rows]
    overshoots = np.zeros(len(spline.lengths))
    sampled = np.isin(bare.rows.kind[program.source], SAMPLED)
    np.maximum.at(overshoots, program.segment[sampled] // _PIECES, excess[: len(sampled)][sampled])
    return overshoots


@lru_cache(maxsize=8)
def _damping_weights(robot: Robot) -> Array:
    inertias = typical_inertias(robot)
    return np.asarray(np.maximum(inertias / inertias.max(), 1e-3))

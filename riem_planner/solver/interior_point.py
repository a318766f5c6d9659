"""Newton's method with a primal-dual interior point and a filter line search.

It minimises the cost J(x), subject to inequalities c(x) ≤ 0 and equations e(x) = 0. Each inequality
gets a slack s > 0 and has a weight w. The method follows the minima of

    φ = J(x) − μ Σ w log s    subject to    c(x) + s = 0,  e(x) = 0

as the barrier's weight μ falls. A step is accepted if it lowers either φ or the infeasibility
θ = Σ w |c + s| + Σ |e|. Without constraints this is Newton's method with a line search on J.
μ and all tolerances are fractions of J.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from riem_planner.arrays import Array
from riem_planner.solver.kernel import slacks
from riem_planner.solver.program import Program
from riem_planner.solver.step_history import StepHistory

_MENDING = 0.7
"""A step that cuts the violation to this share is on its way back, and needs no correction."""


@dataclass(frozen=True)
class Schedule:
    """How far one solve goes. The first three fields are fractions of the cost."""

    barrier: float
    """The barrier's weight μ at first."""
    final_barrier: float
    """μ falls to this."""
    tolerance: float
    """Then the solve ends when Newton's step promises to gain less than this."""
    iterations: int
    """The most steps to take."""
    least_cost: float | None = None
    """The size of J below which tolerances stop shrinking with it; by default, from the seed."""
    miss: float = 0.0
    """By how much it may still break its constraints, if only its cost matters so far."""
    abandon: Callable[[Program], object] | None = None
    """Says whether to give up at the last point. It is asked once a run grows long."""
    spend: Callable[[Program], float] | None = None
    """Is told of each step. Says what share of the cost is too little to take further steps for."""


class Duals(NamedTuple):
    """A solution's slacks s, and its multipliers z of c and y of e, to start another solve from.

    If that solve has fewer constraints, it takes the last ones: those nearest to the goal. With
    no slacks, those follow from the seed, and no z starts below its value on the central path.
    """

    s: Array
    z: Array
    y: Array


class _Point(NamedTuple):
    """Values of the unknowns and the slacks, with all that the line search compares."""

    x: Array
    cost: float
    c: Array
    e: Array
    s: Array
    logs: float
    """Σ w log s."""
    theta: float
    violation: float
    """The most by which a constraint is broken."""


class _Step(NamedTuple):
    """Newton's change of the unknowns, the slacks and the multipliers."""

    x: Array
    s: Array
    z: Array
    y: Array
    decrement: float
    """Twice what the whole step gains, if φ is quadratic."""
    slope: float
    """The derivative of φ along the step."""
    primal_share: float
    """The share of the step that keeps the slacks positive."""
    dual_share: float
    """The same for the multipliers z."""


def _copy_tail(source: Array, target: Array) -> None:
    if count := min(len(source), len(target)):
        target[-count:] = source[-count:]


class InteriorPoint:
    """One solve. Afterwards the program holds the last point and its Lagrangian's gradient.

    Attributes:
        point, z, y: the last point, and the multipliers of c and e.
        decrement: once converged, what Newton's last step promised to gain, times two.
        gap: once converged, about how far J is above its minimum on this grid.
    """

    def __init__(self, program: Program, schedule: Schedule, duals: Duals | None = None) -> None:
        self.program, self.schedule, self._w = program, schedule, program.weights
        self._has_formulas = bool(program.problem.terms.owners)
        self._settings = program.problem.settings.newton
        x = program.unknowns.initial
        cost, c, e = program.evaluate(x)
        self.least_cost = schedule.least_cost or 1e-6 * abs(cost) + 1e-14
        self.scale = max(abs(cost), self.least_cost)
        self._barrier = schedule.barrier if len(c) else 0.0
        if len(c) and (duals is None or not len(duals.s)):
            # A small barrier would jam against what the seed breaks.
            self._barrier = max(self._barrier, min(0.1 * float(c.max()), 1e-2))
        s, self.y = np.maximum(abs(c), 0.1 * self._barrier), np.zeros(len(e))
        if duals is not None:
            _copy_tail(duals.s, s)
            _copy_tail(duals.y, self.y)
        self.point = self._measured(x, cost, c, e, s)
        self.z = self._mu * self._w / s
        if duals is not None:
            least = 0.01 * self.z if len(duals.s) else self.z.copy()
            _copy_tail(duals.z, self.z)
            np.maximum(self.z, least, out=self.z)
        elif program.problem.objective.only_time and not program.passive:
            self.z *= self._settings.first_pull
        self.iterations, self.gap, self.decrement = 0, math.inf, math.inf
        self._damping, self._least_damping, self._last_damping = 0.0, 0.0, 3e-3
        self._longest, self._stiffness = 1.0, self._settings.equality_stiffness
        self._rigidity = self._equality_stiffness
        self._filter: list[tuple[float, float]] = []
        self._worst_theta = max(1.0, 10 * self.point.theta)
        self._paused: tuple[Array, Array] | None = None

    def run(self, watch: Callable[[float], None]) -> bool:
        """Iterate, telling `watch` the cost each time. True if it converged.

        After that, it can be run again to carry on, under a stricter `schedule`.
        """
        schedule, settings = self.schedule, self._settings
        last, long = self.iterations + schedule.iterations, self.iterations + settings.long_run
        history, misses, mending, negligible = StepHistory(settings), 0, 0, 0.0
        while self._paused or (self.iterations < last and math.isfinite(self.point.cost)):
            if self._paused:
                (self.z, self.y), self._paused = self._paused, None
            else:
                self.iterations += 1
                watch(self.point.cost)
                if schedule.spend:
                    negligible = schedule.spend(self.program)
                if not self._factorise():
                    break
            step = self._newton()
            # In a flat, curved valley or on a kink, steps go on for ever and gain nothing.
            level = history.is_level(max(self._barrier, schedule.tolerance, negligible) * self.size)
            while self._barrier > schedule.final_barrier and (level or self._centred(step)):
                self._lower_barrier()
                history.forget_costs()
                step, level = self._newton(), False
            if level or mending:  # from now on, steps only mend the constraints
                mending += 1
            stationary = self._stationary(step)
            if (stationary or mending) and self.violation <= max(settings.feasible, schedule.miss):
                self._finish(step if stationary else self._standstill(step))
                return True
            misses = misses + 1 if len(self.y) and stationary else 0
            if mending or misses > 1 or (misses and self._only_misses):
                self._filter.clear()
                step = self._standstill(step)
            share = self._search(self._corrected(step))
            if max(misses, mending) > 2 and abs(self.point.e).max(initial=0) > settings.feasible:
                # Near a singularity the miss of a pose hardly responds, and needs more weight.
                self._stiffness = min(10 * self._stiffness, settings.most_equality_stiffness)
            history.add(self.point.cost, self.point.theta, self.violation, share)
            if history.is_stuck(impatient=negligible > 0) or (
                mending > settings.patience and self.violation
            ):
                break
            if schedule.abandon and self.iterations >= long and schedule.abandon(self.program):
                break
        self.program.evaluate(self.point.x)
        return False

    @property
    def violation(self) -> float:
        """The most by which a constraint is broken."""
        return self.point.violation

    @property
    def size(self) -> float:
        """The size of the cost. Tolerances are fractions of it."""
        return max(abs(self.point.cost), self.least_cost)

    @property
    def duals(self) -> Duals:
        """The slacks and multipliers at the last point."""
        return Duals(self.point.s, self.z, self.y)

    @property
    def _mu(self) -> float:
        return self._barrier * self.scale

    @property
    def _equality_stiffness(self) -> float:
        return self._stiffness * self.scale

    @property
    def _only_misses(self) -> bool:
        """Whether there are equations to meet, and no inequality is broken."""
        return bool(len(self.y) and self.point.c.max(initial=0.0) <= 0)

    def _lower_barrier(self) -> None:
        lower = min(0.1 * self._barrier, self._barrier**1.3)
        self._barrier, self.scale = max(lower, self.schedule.final_barrier), self.size
        self._filter.clear()

    def _standstill(self, step: _Step) -> _Step:
        """In place of Newton's step, one that mends the constraints and otherwise hardly moves."""
        if self._only_misses:
            return self._projection()
        damping = max(self._damping, self._settings.standstill_damping) * self.scale
        return self._newton() if self.program.factorise(damping) else step

    def _projection(self) -> _Step:
        """The shortest step that meets the equations, in the norm of Newton's matrix.

        Heavy damping would hold this back where a pose is nearly singular.
        """
        point, program, none = self.point, self.program, np.zeros(len(self.z))
        dx = program.solve(-self._pull(none, point.e))
        ds = -program.changes(dx)[0]
        share = 1 / max((-2 * ds / point.s).max(initial=0.0), 1.0)  # no slack more than halves
        return _Step(dx, ds, none, np.zeros(len(self.y)), 0.0, 0.0, share, 0.0)

    def _measured(self, x: Array, cost: float, c: Array, e: Array, s: Array) -> _Point:
        theta, logs, violation = slacks.settle(c, e, self._w, s)
        return _Point(x, cost, c, e, s, logs, theta, violation)

    def _factorise(self) -> bool:
        """Make the Newton matrix, and damp it until it is positive definite."""
        settings, stiffness = self._settings, self.z / self.point.s
        drift = min(settings.drift * math.sqrt(self.schedule.tolerance), settings.most_drift)
        # The scale changes with μ, but steps on this matrix have to use the stiffness that it has.
        self._rigidity = self._equality_stiffness
        self.program.linearise(self.z, stiffness, self.y, self._rigidity, drift)
        damping, self._least_damping = self._least_damping, 0.0
        while not self.program.factorise(damping * self.scale):
            damping = 4 * damping or max(self._last_damping / 3, self._settings.least_damping)
            if damping > self._settings.most_damping:
                return False
        self._damping = damping
        self._last_damping = damping or self._last_damping
        return True

    def _corrected(self, step: _Step) -> _Step:
        """Mehrotra's second-order step, where the boundary cuts this one short, but not by far."""
        primal, dual = step.primal_share, step.dual_share
        if primal < 0.3 or not dual or min(primal, dual) > 0.9:
            return step
        other = self._newton(min(primal + 0.3, 1) * min(dual + 0.3, 1) * step.s * step.z)
        longer = other.primal_share + other.dual_share / 2 > 1.01 * (primal + dual / 2)
        return other if longer and (other.slope < 0 or step.slope > 0) else step

    def _newton(self, products: Array | None = None) -> _Step:
        """The step that removes the residual c + s and the miss e, to first order.

        `products` are what the second-order term of s z is expected to be.
        """
        point, program, y = self.point, self.program, self.y
        if not (len(self.z) or len(y)):
            dx, decrement, *_ = program.direction(self.z, self.y)
            return _Step(dx, point.s, self.z, self.y, decrement, -decrement, 1.0, 1.0)
        state, z = (point.c, self._w, point.s, self.z, self._mu), np.empty(len(self.z))
        slacks.aim(*state, z)
        if products is not None:
            z -= products / point.s
        if len(y):
            rigid = self._rigidity * program.firmness
            y = y + rigid * point.e
        dx, decrement, dc, de = program.direction(z, y)
        most = 1 - min(0.05, max(2e5 * self._barrier**2, 5e-4))  # bolder toward the end
        slope, *shares = slacks.complete(*state, z, dc, most)
        slope -= decrement
        if len(y):
            slope, y = slope - float(y.dot(de)), rigid * (point.e + de)
            if not program.passive:  # what the stiffness charges for the miss is no part of φ
                decrement = abs(decrement + float(rigid * point.e.dot(de)))
        return _Step(dx, dc, z, y, decrement, slope, *shares)

    def _stationary(self, step: _Step) -> bool:
        """Whether the last μ has been reached, and nothing is left to gain under it."""
        small = step.decrement <= self.schedule.tolerance * self.size
        trusted = self._damping < self._settings.light_damping
        return small and trusted and self._barrier <= self.schedule.final_barrier

    def _centred(self, step: _Step) -> bool:
        """Whether the problem of the current μ is solved well enough to lower μ."""
        small = step.decrement <= self._barrier * self.size
        # θ alone would overlook a large breach in a short segment.
        return small and max(self.point.theta, self.violation) <= 10 * self._barrier

    def _finish(self, step: _Step) -> None:
        """The last step is not worth taking, but its multipliers are the better ones."""
        self.gap = self.decrement = step.decrement
        self._paused = self.z, self.y
        if len(self.z) or len(self.y):
            self.z, self.y = np.maximum(self.z + step.z, 0), self.y + step.y
            self.program.gradient(self.z, self.y)
            active = self.point.s < self._settings.active_slack
            self.gap += float(self.z.dot(self.point.s * active))

    def _search(self, step: _Step) -> float:
        """Move to an acceptable point along the step; return the share of it that was taken."""
        start = self.point
        length = min(self.program.reach(step.x), step.primal_share)
        length = min(length, self._longest)
        bend = None
        for halvings in range(self._settings.halvings):
            trial = self._trial(step, length, bend)
            if not halvings and self._has_strayed(trial):
                bend, trial = self._bent(step, length, trial)
            if self._acceptable(trial, length * step.slope):
                # Against an obstacle, the next search would take as many dear halvings again.
                self.point, self._longest = trial, 8 * length if halvings > 3 else 1.0
                slacks.advance(self._w, trial.s, self.z, self._mu, step.z, step.dual_share)
                if len(self.y):
                    self.y = self.y + length * step.y
                return length
            length /= 2
        self.program.evaluate(start.x)
        self._filter.clear()
        self._least_damping = max(100 * self._damping, 1.0)
        return 0.0

    def _trial(self, step: _Step, length: float, bend: Array | None) -> _Point:
        """The point at a share of a step. With a `bend`, the way there is a parabola."""
        start, program = self.point, self.program
        x = program.unknowns.moved(
            start.x, step.x if bend is None else step.x + length * bend, length
        )
        return self._measured(x, *program.evaluate(x), start.s + length * step.s)

    def _has_strayed(self, trial: _Point) -> bool:
        """Whether the curvature of a formula has carried a straight step out of its range."""
        if not (self._has_formulas and math.isfinite(trial.cost)):
            return False
        return trial.violation > max(self._settings.nearly_feasible, _MENDING * self.violation)

    def _bent(self, step: _Step, length: float, straight: _Point) -> tuple[Array | None, _Point]:
        """A second-order correction of a step, or None if it does not help; and where it leads.

        It undoes the part of the constraints' change that was not linear. In a tube as narrow as a
        tool path's, a straight step would have to be tiny.
        """
        start, program = self.point, self.program
        c = straight.c - start.c + length * (start.c + start.s + step.s)
        e = straight.e - (1 - length) * start.e
        program.evaluate(start.x)
        bend = -program.solve(self._pull(self.z / start.s * c, e)) / length**2
        if program.reach(length * (step.x + length * bend)) > 0.99:
            bent = self._trial(step, length, bend)
            if bent.theta < straight.theta:
                return bend, bent
        return None, self._trial(step, length, None)

    def _pull(self, z: Array, misses: Array) -> Array:
        """The gradient of the constraints alone, for multipliers z and misses of the equations."""
        program = self.program
        total = program.gradient(z, self._rigidity * program.firmness * misses)
        return total - program.gradient(np.zeros(len(z)), np.zeros(len(misses)))

    def _acceptable(self, trial: _Point, expected: float) -> bool:
        """Whether a trial point is progress. `expected` is the change of φ to first order.

        The filter lists pairs of θ and φ from earlier steps. A point has to beat each pair in one
        of the two. Close to feasibility, it has to lower φ.
        """
        start, mu = self.point, self._mu
        before, after = start.cost - mu * start.logs, trial.cost - mu * trial.logs
        # Less infeasibility is not worth any price, such as all but touching an obstacle.
        most = self._settings.most_rise * self.size if self.program.problem.clearance else math.inf
        if not (math.isfinite(after) and after < before + most and trial.theta < self._worst_theta):
            return False
        if any(trial.theta >= theta and after >= phi for theta, phi in self._filter):
            return False
        if start.theta < 1e-4 and -expected > self.scale * start.theta:
            return after <= before + 1e-4 * expected + 1e-13 * self.scale
        enough = (1 - 1e-5) * start.theta, before - 1e-5 * self.scale * start.theta
        if trial.theta <= enough[0] or after <= enough[1]:
            if start.theta:
                self._filter.append(enough)
            return True
        return False

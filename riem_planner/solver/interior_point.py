"""Newton's method with a primal-dual interior point and a filter line search.

With slacks s and a weight w per inequality, it follows the minima of

    φ = J(x) − μ Σ w log s    subject to    c(x) + s = 0,  e(x) = 0

as μ falls. A step is accepted if it lowers either φ or the infeasibility θ. Without constraints
this is Newton's method with a line search on J. μ and all tolerances are fractions of J.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from riem_planner.arrays import Array
from riem_planner.solver.kernel import slacks
from riem_planner.solver.program import Program

FEASIBLE = 1e-9
"""The largest violation of a solution, as a fraction of the limit, or in m and rad for a pose."""

_EQUALITY_STIFFNESS = 1e8
_ACTIVE = 0.05
_STANDSTILL = 1e3
_LONG = 5


@dataclass(frozen=True)
class Schedule:
    """μ falls from `barrier` to `final_barrier`; then Newton's decrement falls to `tolerance`."""

    barrier: float
    final_barrier: float
    tolerance: float
    iterations: int
    least_cost: float | None = None
    """The size of J below which tolerances stop shrinking with it; by default, from the seed."""
    abandon: Callable[[Program], object] | None = None
    """Says whether to give up at the last point. It is asked once a run grows long."""


class Duals(NamedTuple):
    """The slacks and multipliers of a solution, to start from. They line up at the goal."""

    s: Array
    z: Array
    y: Array


class _Point(NamedTuple):
    x: Array
    cost: float
    c: Array
    e: Array
    s: Array
    logs: float
    """Σ w log s."""
    theta: float
    violation: float


class _Step(NamedTuple):
    x: Array
    s: Array
    z: Array
    y: Array
    decrement: float
    slope: float
    """Of φ."""
    primal_share: float
    dual_share: float


def _copy_tail(source: Array, target: Array) -> None:
    if count := min(len(source), len(target)):
        target[-count:] = source[-count:]


class InteriorPoint:
    """One solve. Afterwards the program holds the last point and its Lagrangian's gradient.

    Attributes:
        point, z, y: the last point, and the multipliers of c and e.
        decrement, gap: once converged, Newton's last decrement, and with the barrier's share
            about how far J is above its minimum on this grid.
    """

    def __init__(self, program: Program, schedule: Schedule, duals: Duals | None = None) -> None:
        self.program, self.schedule, self._w = program, schedule, program.weights
        x = program.unknowns.initial
        cost, c, e = program.evaluate(x)
        self.least_cost = schedule.least_cost or 1e-6 * abs(cost) + 1e-14
        self.scale = max(abs(cost), self.least_cost)
        self._barrier = schedule.barrier if len(c) else 0.0
        if duals is None and len(c):  # a small barrier would jam against what the seed breaks
            self._barrier = max(self._barrier, min(0.1 * float(c.max()), 1e-2))
        s, self.y = np.maximum(abs(c), 0.1 * self._barrier), np.zeros(len(e))
        if duals is not None:
            _copy_tail(duals.s, s)
            _copy_tail(duals.y, self.y)
        self.point = self._measured(x, cost, c, e, s)
        self.z = self._mu * self._w / s
        if duals is not None:
            least = 0.01 * self.z
            _copy_tail(duals.z, self.z)
            np.maximum(self.z, least, out=self.z)
        self.iterations, self.gap, self.decrement = 0, math.inf, math.inf
        self._damping, self._least_damping, self._last_damping = 0.0, 0.0, 3e-3
        self._filter: list[tuple[float, float]] = []
        self._worst_theta = max(1.0, 10 * self.point.theta)
        self._paused: tuple[Array, Array] | None = None

    def run(self, watch: Callable[[float], None]) -> bool:
        """Iterate, telling `watch` the cost each time. True if it converged.

        After that, it can be run again to carry on, under a stricter `schedule`.
        """
        stalls, misses, last = 0, 0, self.iterations + self.schedule.iterations
        abandon, long = self.schedule.abandon, self.iterations + _LONG
        while self._paused or (self.iterations < last and math.isfinite(self.point.cost)):
            if self._paused:
                (self.z, self.y), self._paused = self._paused, None
            else:
                self.iterations += 1
                watch(self.point.cost)
                if not self._factorise():
                    break
            step = self._newton()
            while self._settled(step):
                if self._barrier <= self.schedule.final_barrier:
                    self._finish(step)
                    return True
                lower = min(0.1 * self._barrier, self._barrier**1.3)
                self._barrier, self.scale = max(lower, self.schedule.final_barrier), self.size
                self._filter.clear()
                step = self._newton()
            misses = misses + 1 if len(self.y) and self._stationary(step) else 0
            if misses > 1 and self.program.factorise(_STANDSTILL * self.scale):
                step = self._newton()  # dithering on a kink would keep missing the poses
            stalls = stalls + 1 if self._search(self._corrected(step)) < 1e-3 else 0
            if stalls > 8 or (abandon and self.iterations >= long and abandon(self.program)):
                break
        self.program.evaluate(self.point.x)
        return False

    @property
    def violation(self) -> float:
        """The most by which a constraint is broken."""
        return self.point.violation

    @property
    def size(self) -> float:
        """That of J, to which tolerances refer."""
        return max(abs(self.point.cost), self.least_cost)

    @property
    def duals(self) -> Duals:
        return Duals(self.point.s, self.z, self.y)

    @property
    def _mu(self) -> float:
        return self._barrier * self.scale

    def _measured(self, x: Array, cost: float, c: Array, e: Array, s: Array) -> _Point:
        theta, logs, violation = slacks.settle(c, self._w, s)
        if len(e):
            theta, violation = theta + float(abs(e).sum()), max(violation, float(abs(e).max()))
        return _Point(x, cost, c, e, s, logs, theta, violation)

    def _factorise(self) -> bool:
        """Make the Newton matrix, and damp it until it is positive definite."""
        self.program.linearise(
            self.z, self.z / self.point.s, self.y, _EQUALITY_STIFFNESS * self.scale
        )
        damping, self._least_damping = self._least_damping, 0.0
        while not self.program.factorise(damping * self.scale):
            damping = 4 * damping or max(self._last_damping / 3, 1e-7)
            if damping > 1e12:
                return False
        self._damping = damping
        self._last_damping = damping or self._last_damping
        return True

    def _corrected(self, step: _Step) -> _Step:
        """Mehrotra's second-order step, where the boundary cuts this one short, but not by far."""
        primal, dual = step.primal_share, step.dual_share
        if primal < 0.3 or min(primal, dual) > 0.9:
            return step
        other = self._newton(min(primal + 0.3, 1) * min(dual + 0.3, 1) * step.s * step.z)
        longer = other.primal_share + other.dual_share / 2 > 1.01 * (primal + dual / 2)
        return other if longer and (other.slope < 0 or step.slope > 0) else step

    def _newton(self, products: Array | None = None) -> _Step:
        """The step that removes the residual c + s and the miss e, to first order.

        `products` are what the second-order term of s z is expected to be.
        """
        point, program, rigid = self.point, self.program, _EQUALITY_STIFFNESS * self.scale
        if not (len(self.z) or len(self.y)):
            gradient = program.gradient(self.z, self.y)
            dx = program.solve(-gradient)
            decrement = -float(gradient.dot(dx))
            return _Step(dx, point.s, self.z, self.y, decrement, -decrement, 1.0, 1.0)
        state, z = (point.c, self._w, point.s, self.z, self._mu), np.empty(len(self.z))
        slacks.aim(*state, z)
        if products is not None:
            z -= products / point.s
        y = self.y + rigid * point.e if len(self.y) else self.y
        gradient = program.gradient(z, y)
        dx = program.solve(-gradient)
        (dc, de), decrement = program.changes(dx), -float(gradient.dot(dx))
        most = 1 - min(0.05, max(2e5 * self._barrier**2, 5e-4))  # bolder toward the end
        slope, *shares = slacks.complete(*state, z, dc, most)
        if len(y):
            slope, y = slope - float(y @ de), rigid * (point.e + de)
        return _Step(dx, dc, z, y, decrement, slope - decrement, *shares)

    def _stationary(self, step: _Step) -> bool:
        """Whether the last μ has been reached, and nothing is left to gain under it."""
        small = step.decrement <= self.schedule.tolerance * self.size
        return small and self._damping < 1e-2 and self._barrier <= self.schedule.final_barrier

    def _settled(self, step: _Step) -> bool:
        """Whether the problem of the current μ is solved well enough."""
        if self._barrier <= self.schedule.final_barrier:
            return self._stationary(step) and self.violation <= FEASIBLE
        small = step.decrement <= self._barrier * self.size
        return small and self.point.theta <= 10 * self._barrier

    def _finish(self, step: _Step) -> None:
        """The last step is not worth taking, but its multipliers are the better ones."""
        self.gap = self.decrement = step.decrement
        self._paused = self.z, self.y
        if len(self.z) or len(self.y):
            self.z, self.y = np.maximum(self.z + step.z, 0), self.y + step.y
            self.program.gradient(self.z, self.y)
            self.gap += float(self.z @ (self.point.s * (self.point.s < _ACTIVE)))

    def _search(self, step: _Step) -> float:
        """Move to an acceptable point along the step; return the share of it that was taken."""
        start = self.point
        length = min(self.program.reach(step.x), step.primal_share)
        for _ in range(20):
            x = self.program.unknowns.moved(start.x, step.x, length)
            trial = self._measured(x, *self.program.evaluate(x), start.s + length * step.s)
            if self._acceptable(trial, length * step.slope):
                self.point = trial
                slacks.advance(self._w, trial.s, self.z, self._mu, step.z, step.dual_share)
                if len(self.y):
                    self.y = self.y + length * step.y
                return length
            length /= 2
        self.program.evaluate(start.x)
        self._filter.clear()
        self._least_damping = max(100 * self._damping, 1.0)
        return 0.0

    def _acceptable(self, trial: _Point, expected: float) -> bool:
        start, mu = self.point, self._mu
        before, after = start.cost - mu * start.logs, trial.cost - mu * trial.logs
        if not (math.isfinite(after) and trial.theta < self._worst_theta):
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

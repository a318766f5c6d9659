"""The interior point for a robot with passive joints: a primal-dual method of multipliers.

A seed needs motors on the passive joints, and is often so far from any motion that does without
them that the linearised equations e(x) = 0 have no solution within the limits. So each *stage*
lends those joints a torque u, at a price:

    minimise  J(x) + ȳᵀu + ½ uᵀρu    subject to    e(x) − u = 0

That is always feasible. Its multipliers are y = ȳ + ρu, so u is no unknown of its own, and Newton's
matrix is the usual one. The next stage takes y for ȳ, and a larger ρ if u has not shrunk enough.
"""

import math
from collections.abc import Callable

import numpy as np

from riem_planner.arrays import Array
from riem_planner.solver.interior_point import Duals, InteriorPoint, Schedule, _Point, _Step
from riem_planner.solver.kernel import slacks
from riem_planner.solver.program import Program

_NEAR, _NEGLIGIBLE = 3e-2, 1e-6
"""Misses: the root mean square of the passive torques, as a share of their scales."""
_FIRST_PRICE, _NEAR_PRICE, _HIGH_PRICE, _MOST_PRICE = 30.0, 1e6, 1e4, 1e10
"""What a miss of 1 costs, as a multiple of J. A low price lets a rough seed find its swings."""
_GROWTH = 10.0
"""The price grows by this factor, unless a stage has cut the miss by as much."""
_STALLED, _MOST_STALLS = 0.7, 3
"""At a high price, so many stages in a row that leave this share of the miss end the solve."""
_ROUGH = 1e-2
"""A stage is solved to this share of the cost, or to its miss if that is less."""
_STAGE_STEPS, _TINY_STEPS = 60, 4
_MOST_TIRED, _MENDING_STEPS, _MENDING_DAMPING = 2, 4, 10.0
_LENIENCE = 20.0
"""After so many stages that got nowhere, short ones under this damping only mend the constraints.
The miss may then be this many times larger, which is still far below what the verifier accepts."""
_STRAYING = 0.03
"""The θ up to which steps may stray."""
_CUT, _SHORT = 0.3, 0.05
"""A step is damped more if the search cut the last one to this share, or anything to the second."""
_LEAST_DAMPING, _FADED_DAMPING, _USELESS_DAMPING = 1e-3, 1e-5, 1e4
_STEPS_ACROSS = 6
"""A joint that goes far, such as a flywheel, may cross its travel in this many steps."""


class PassiveSolver(InteriorPoint):
    """One solve. While it runs, `point` has the stage's cost and e − u; afterwards, J and e."""

    def __init__(self, program: Program, schedule: Schedule, duals: Duals | None = None) -> None:
        super().__init__(program, schedule, duals)
        assert program.passive is not None
        self._rows, self._anchor, self._rho = program.passive, self.y, np.ones(len(self.y))
        self._price = self.scale * (_NEAR_PRICE if self.miss < _NEAR else _FIRST_PRICE)
        self._miss_before, self._stalls, self._tiny_steps = math.inf, 0, 0
        self._costs: list[float] = []
        self._tired_stages = 0

    @property
    def miss(self) -> float:
        """The root mean square of the passive joints' torques, as a share of their scales."""
        e = self._rows.own(self.point.e + self._loan(self.y))
        return float(np.sqrt(e**2 @ (1 / self._rows.shares)))

    def run(self, watch: Callable[[float], None]) -> bool:
        if self._paused:
            (self.z, self.y), self._paused = self._paused, None
        schedule, tolerance = self.schedule, self.schedule.tolerance
        last, long = (self.iterations + n for n in (schedule.iterations, self._settings.long_run))
        self._miss_before, self._stalls, self._tired_stages = math.inf, 0, 0
        self._begin_stage()
        while self.iterations < last and math.isfinite(self.point.cost):
            self.iterations += 1
            watch(self.point.cost)
            if schedule.spend:
                tolerance = max(schedule.spend(self.program), schedule.tolerance)
            if not self._factorise():
                break
            step = self._newton()
            tired = self._is_tired(tolerance)
            if tired or self._is_solved(step, tolerance):
                self._end_stage()
                if self._is_final() and (tired or step.decrement <= tolerance * self.size):
                    self.point = self.point._replace(violation=self._breach)
                    self._finish(step)
                    self._anchor = self.y
                    return True
                self._tired_stages += tired and self.miss < _ROUGH
                if not (self._next_stage() and self._factorise()):
                    break
                step = self._newton()
            share = self._search(self._corrected(step))
            self._costs.append(self.point.cost)
            self._tiny_steps = self._tiny_steps + 1 if share < self._settings.tiny_step else 0
            if schedule.abandon and self.iterations >= long and schedule.abandon(self.program):
                break
        self._end_stage()
        self.program.evaluate(self.point.x)
        return False

    @property
    def _breach(self) -> float:
        """The most by which an inequality is broken."""
        return float(self.point.c.max(initial=0.0))

    def _loan(self, y: Array) -> Array:
        """u, for these multipliers."""
        return np.asarray((y - self._anchor) / self._rho)

    def _rent(self, y: Array) -> float:
        """What u adds to the cost."""
        return float(self._loan(y) @ (self._anchor + y)) / 2

    def _begin_stage(self) -> None:
        firmness = self.program.firmness
        assert isinstance(firmness, np.ndarray)
        self._rows.own(firmness)[:] = self._price / (self._rows.shares * self._equality_stiffness)
        self._anchor, self._rho = self.y, self._equality_stiffness * firmness
        self._costs, self._tiny_steps = [], 0
        self._worst_theta = max(_STRAYING, 1.2 * self.point.theta)
        self._filter.clear()

    def _is_solved(self, step: _Step, tolerance: float) -> bool:
        """Whether the stage is, as closely as its miss and its barrier make worth while."""
        passing = self._barrier if self._barrier > self.schedule.final_barrier else 0.0
        small = step.decrement <= max(tolerance, min(self.miss, _ROUGH), passing) * self.size
        kept = self._breach <= max(10 * self._barrier, self._settings.feasible)
        return small and kept and self._damping < self._settings.light_damping

    def _is_tired(self, tolerance: float) -> bool:
        """Whether the stage's steps get nowhere, as on a kink of a distance or in a flat valley."""
        costs, plateau = self._costs, self._settings.plateau
        if len(costs) >= plateau and np.ptp(costs[-plateau:]) < tolerance * self.size:
            return True
        most = _MENDING_STEPS if self._only_mends else _STAGE_STEPS
        return len(costs) >= most or self._tiny_steps >= _TINY_STEPS

    @property
    def _only_mends(self) -> bool:
        """Whether steps have got nowhere so often that they only mend the constraints from now."""
        return self._tired_stages >= _MOST_TIRED and self._barrier <= self.schedule.final_barrier

    def _factorise(self) -> bool:
        if self._only_mends:
            self._least_damping = max(self._least_damping, _MENDING_DAMPING)
        return super()._factorise()

    def _end_stage(self) -> None:
        """Take the loan back, so that the point has J and e."""
        x, cost, c, e, s = self.point[:5]
        self.point = self._measured(x, cost - self._rent(self.y), c, e + self._loan(self.y), s)
        self._anchor = self.y

    def _needs_no_loan(self) -> bool:
        """Whether the miss is negligible, and so is what it saves."""
        saving = abs(self.y @ self.point.e) / self.size
        lenience = _LENIENCE if self._only_mends else 1.0
        most = lenience * max(self.schedule.tolerance / 10, _NEGLIGIBLE)
        return bool(self.miss <= lenience * _NEGLIGIBLE and saving <= most)

    def _is_final(self) -> bool:
        others = abs(self._rows.parted(self.point.e)[0]).max(initial=0.0)
        feasible = max(self._breach, others) <= self._settings.feasible
        return feasible and self._barrier <= self.schedule.final_barrier and self._needs_no_loan()

    def _next_stage(self) -> bool:
        """Raise the price and lower the barrier as needed. False if more stages are of no use."""
        miss, before = self.miss, self._miss_before
        if miss > before / _GROWTH and not self._needs_no_loan():
            stalled = miss > _STALLED * before and self._price > _HIGH_PRICE * self.size
            self._stalls = self._stalls + 1 if stalled else 0
            self._price = min(_GROWTH * self._price, _MOST_PRICE * self.size)
        if miss < _ROUGH and self._barrier > self.schedule.final_barrier:
            self._lower_barrier()
        self._miss_before = miss
        self._begin_stage()
        return self._stalls < _MOST_STALLS

    def _search(self, step: _Step) -> float:
        slope = step.slope + float(self.y @ (step.y / self._rho))
        start, length = self.point, min(self._reach(step.x), step.primal_share)
        for halvings in range(self._settings.halvings):
            part = step._replace(x=length * step.x, s=length * step.s, y=length * step.y)
            trial = self._moved(part)
            good = self._acceptable(trial, length * slope)
            strays = not good or trial.theta > start.theta
            if strays and halvings < 2 and math.isfinite(trial.cost):
                bent = self._bent_back(part, length, trial)
                other = self._moved(bent) if self._reach(bent.x) > 0.7 else trial
                if other.theta < trial.theta and self._acceptable(other, length * slope):
                    trial, part, good = other, bent, True
                elif good:
                    self.program.evaluate(trial.x)
            if good:
                self.point, self.y = trial, self.y + part.y
                slacks.advance(self._w, trial.s, self.z, self._mu, step.z, step.dual_share)
                self._adapt_damping(length, length / step.primal_share)
                return length
            length /= 2
        self.program.evaluate(start.x)
        self._filter.clear()
        if self._damping < _USELESS_DAMPING:
            self._least_damping = max(100 * self._damping, 1.0)
        return 0.0

    def _moved(self, step: _Step) -> _Point:
        """The stage's point after a whole step."""
        start, y = self.point, self.y + step.y
        x = self.program.unknowns.moved(start.x, step.x, 1.0)
        cost, c, e = self.program.evaluate(x)
        return self._measured(x, cost + self._rent(y), c, e - self._loan(y), start.s + step.s)

    def _bent_back(self, part: _Step, length: float, trial: _Point) -> _Step:
        """A share of a step, with a correction for what was not linear on its way to `trial`."""
        start, program = self.point, self.program
        c = trial.c - start.c + length * (start.c + start.s) + part.s
        e = trial.e - (1 - length) * start.e
        program.evaluate(start.x)
        dx = -program.solve(self._pull(self.z / start.s * c, e))
        dc, de = program.changes(dx)
        ds = np.maximum(-(dc + c), -(start.s + part.s) / 2)
        return part._replace(x=part.x + dx, s=part.s + ds, y=part.y + self._rho * (e + de))

    def _adapt_damping(self, length: float, searched: float) -> None:
        """As Levenberg and Marquardt do. A step that is cut short mends the equations as little."""
        if searched < _CUT or length < _SHORT:
            self._least_damping = max(4 * self._damping, _LEAST_DAMPING)
        elif self._damping > _FADED_DAMPING:
            self._least_damping = self._damping / (5 if searched > 0.9 else 1)

    def _reach(self, step: Array) -> float:
        """The most of a step to try."""
        layout = self.program.unknowns.layout
        indices, free = layout.unknown[..., 0], layout.unknown[..., 0] >= 0
        travel = np.ptp(np.where(free, self.point.x[indices], layout.known[..., 0]), axis=0)
        scaled = step.copy()
        scaled[indices[free]] /= np.maximum(travel / _STEPS_ACROSS, 1.0)[free.nonzero()[1]]
        return self.program.reach(scaled)

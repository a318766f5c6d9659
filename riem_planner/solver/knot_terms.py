"""The terms of a program that belong to one knot: a goal's bound, or the terminal cost."""

import numpy as np

from riem_planner.arrays import Array
from riem_planner.model.robot import Robot
from riem_planner.solver.evaluator import Evaluator
from riem_planner.solver.formulas import Formulas
from riem_planner.solver.kernel.elements import Indices
from riem_planner.solver.unknowns import Unknowns


class KnotTerm:
    """A cost, equations e = 0 and inequalities c ≤ 0, on the position and velocity at a waypoint.

    Args:
        ends: [2, formula]: the range of each formula other than the cost.

    Attributes:
        indices: those of the waypoint's unknowns.
        equations, inequalities: how many it has.
    """

    def __init__(
        self, robot: Robot, formulas: Formulas, ends: Array, unknowns: Unknowns, knot: int
    ) -> None:
        self._evaluator, self._unknowns, self._knot = Evaluator(robot, formulas), unknowns, knot
        every = unknowns.layout.unknown[knot].ravel()
        highest_order = 0 if formulas.uses_only("position") else 1
        self._free = np.flatnonzero((every >= 0) & (np.arange(len(every)) % 3 <= highest_order))
        self.indices: Indices = every[self._free]
        exact = ends[0] == ends[1]
        side, ranged = np.nonzero(np.isfinite(ends) & ~exact)
        self.equations, self.inequalities = int(exact.sum()), len(ranged)
        # The equations and then the inequalities are `_signs · formulas[_source] − _offsets`.
        self._source = np.concatenate([np.flatnonzero(exact), ranged])
        self._signs = np.concatenate([np.ones(self.equations), 2.0 * side - 1])
        self._offsets = self._signs * np.concatenate([ends[0, exact], ends[side, ranged]])
        self._count = ends.shape[1]

    def evaluate(self, x: Array) -> tuple[float, Array, Array]:
        """The cost, c and e."""
        costs, values = self._evaluator.values(self._unknowns.state(x, self._knot)[None])
        both = self._signs * values[0, self._source] - self._offsets
        return float(costs[0]), both[self.equations :], both[: self.equations]

    def linearise(self, z: Array, stiffness: Array, y: Array, equality_stiffness: float) -> Array:
        """Its block of the Newton matrix, at the last point. The arguments are as the program's."""
        slopes = self._evaluator.derivatives(self.formula_multipliers(z, y)[None])
        self._gradient = slopes.gradient[0, self._free]
        self._jacobian = self._signs[:, None] * slopes.jacobian[0][self._source][:, self._free]
        weights = np.concatenate([np.full(self.equations, equality_stiffness), stiffness])
        hessian = self._evaluator.hessian()[0][self._free][:, self._free]
        return np.asarray(hessian + (self._jacobian.T * weights) @ self._jacobian)

    def gradient(self, z: Array, y: Array) -> Array:
        """∇(cost + zᵀc + yᵀe) by its unknowns. Needs `linearise`."""
        return np.asarray(self._gradient + np.concatenate([y, z]) @ self._jacobian)

    def changes(self, step: Array) -> tuple[Array, Array]:
        """The first-order changes of c and e, for a step of all the program's unknowns."""
        both = self._jacobian @ step[self.indices]
        return both[self.equations :], both[: self.equations]

    def formula_multipliers(self, z: Array, y: Array) -> Array:
        """[formula]: the derivative of zᵀc + yᵀe by each formula's value."""
        totals = np.bincount(self._source, self._signs * np.concatenate([y, z]), self._count)
        return totals.astype(float)

"""The terms of a program that belong to one knot: a goal's bound, or the terminal cost."""

import numpy as np

from riem_planner.arrays import Array
from riem_planner.model.robot import Robot
from riem_planner.solver.evaluator import Evaluator
from riem_planner.solver.formulas import Formulas
from riem_planner.solver.kernel import knots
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
        self._evaluator, self._torques = Evaluator(robot, formulas), formulas.torques
        self._evaluator.make_room(1)
        self._place = unknowns.layout.unknown, unknowns.layout.known, knot
        every = unknowns.layout.unknown[knot].ravel()
        highest_order = 0 if formulas.uses_only("position") else 1
        free = np.flatnonzero((every >= 0) & (np.arange(len(every)) % 3 <= highest_order))
        self.indices: Indices = every[free]
        exact = ends[0] == ends[1]
        side, ranged = np.nonzero(np.isfinite(ends) & ~exact)
        self.equations, self.inequalities = int(exact.sum()), len(ranged)
        self._source, self._count = np.concatenate([np.flatnonzero(exact), ranged]), ends.shape[1]
        signs = np.concatenate([np.ones(self.equations), 2.0 * side - 1])
        offsets = signs * np.concatenate([ends[0, exact], ends[side, ranged]])
        slopes = np.zeros(len(free)), np.zeros((len(signs), len(free)))
        self._rows = knots.KnotRows(self._torques + self._source, signs, offsets, free, *slopes)
        self._weights, self._block = np.zeros(len(signs)), np.zeros((len(free), len(free)))

    def evaluate(self, x: Array) -> tuple[float, Array, Array]:
        """The cost, c and e."""
        lanes, both = self._evaluator, np.empty(len(self._source))
        knots.gather(*self._place, x, lanes.states)
        lanes.evaluate()
        knots.read(self._rows, lanes.outputs, both)
        return lanes.costs.item(0), both[self.equations :], both[: self.equations]

    def linearise(self, z: Array, stiffness: Array, y: Array, equality_stiffness: float) -> Array:
        """The lower triangle of its block of the Newton matrix, at the last point.

        The arguments are as the program's.
        """
        lanes, weights = self._evaluator, self._weights
        lanes.multipliers[0, self._torques :, 0] = self.formula_multipliers(z, y)
        lanes.differentiate()
        weights[: self.equations], weights[self.equations :] = equality_stiffness, stiffness
        slopes = lanes.gradients, lanes.jacobians, lanes.hessians
        knots.block(self._rows, *slopes, weights, self._block)
        return self._block

    def gradient(self, z: Array, y: Array) -> Array:
        """∇(cost + zᵀc + yᵀe) by its unknowns. Needs `linearise`."""
        return np.asarray(self._rows.gradient + np.concatenate([y, z]).dot(self._rows.jacobian))

    def changes(self, step: Array) -> tuple[Array, Array]:
        """The first-order changes of c and e, for a step of all the program's unknowns."""
        both = self._rows.jacobian.dot(step[self.indices])
        return both[self.equations :], both[: self.equations]

    def formula_multipliers(self, z: Array, y: Array) -> Array:
        """[formula]: the derivative of zᵀc + yᵀe by each formula's value."""
        totals = np.bincount(self._source, self._rows.signs * np.concatenate([y, z]), self._count)
        return np.asarray(totals, float)

"""The terms of a program that belong to one knot: a goal's bound, or the terminal cost."""

import math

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
        self._evaluator = Evaluator(robot, formulas)
        self._evaluator.make_room(1)
        self._place = unknowns.layout.unknown, unknowns.layout.known, knot
        every = unknowns.layout.unknown[knot].ravel().tolist()
        orders = 1 if formulas.uses_only("position") else 2
        free = [at for at, index in enumerate(every) if index >= 0 and at % 3 < orders]
        self.indices: Indices = np.array([every[at] for at in free], np.int64)
        ranges = list(enumerate(ends.T.tolist()))
        equations = [(entry, 1.0, low) for entry, (low, high) in ranges if low == high]
        rows = equations + [
            (entry, sign, sign * both[side])
            for side, sign in enumerate((-1.0, 1.0))
            for entry, both in ranges
            if both[0] != both[1] and math.isfinite(both[side])
        ]
        self.equations, self.inequalities = len(equations), len(rows) - len(equations)
        source, signs, offsets = np.array(rows, float).reshape(-1, 3).T.copy()
        self._source, self._count = source.astype(np.int64), len(ranges)
        slopes = np.zeros(len(free)), np.zeros((len(rows), len(free)))
        outputs = formulas.torques + self._source
        self._rows = knots.KnotRows(outputs, signs, offsets, np.array(free, np.int64), *slopes)
        self._weights, self._block = np.zeros(len(rows)), np.zeros((len(free), len(free)))

    def evaluate(self, x: Array, c: Array, e: Array) -> float:
        """Fill its parts of c and e, and return its cost."""
        lanes = self._evaluator
        knots.gather(*self._place, x, lanes.states)
        lanes.evaluate()
        knots.read(self._rows, lanes.outputs, e, c)
        return float(lanes.costs.item(0))

    def linearise(self, z: Array, stiffness: Array, y: Array, equality_stiffness: float) -> Array:
        """The lower triangle of its block of the Newton matrix, at the last point.

        The arguments are as the program's.
        """
        lanes, weights = self._evaluator, self._weights
        knots.load(self._rows, y, z, lanes.multipliers)
        lanes.differentiate()
        weights[: self.equations], weights[self.equations :] = equality_stiffness, stiffness
        slopes = lanes.gradients, lanes.jacobians, lanes.hessians
        knots.block(self._rows, *slopes, weights, self._block)
        return self._block

    def add_gradient(self, z: Array, y: Array, gradient: Array) -> None:
        """Add ∇(cost + zᵀc + yᵀe) to a gradient by all the unknowns. Needs `linearise`."""
        knots.pull(self._rows, self.indices, y, z, gradient)

    def changes(self, step: Array, c: Array, e: Array) -> None:
        """Fill its parts of the first-order changes of c and e, for a step of all the unknowns."""
        knots.push(self._rows, self.indices, step, e, c)

    def formula_multipliers(self, z: Array, y: Array) -> Array:
        """[formula]: the derivative of zᵀc + yᵀe by each formula's value."""
        totals = np.bincount(self._source, self._rows.signs * np.concatenate([y, z]), self._count)
        return np.asarray(totals, float)

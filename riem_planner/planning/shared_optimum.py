"""Noticing that the branches of a single move all slide to one optimum.

Where a goal leaves the arm a choice, as a pose does with seven joints, most of its postures lie on
one family. The solver slides each of them along that family to the same cost.
"""

import math

import numpy as np

from riem_planner.planning.estimates import Estimator
from riem_planner.planning.seeding import Seeding
from riem_planner.solver.weak_form import Solution
from riem_planner.task import Task

_SAME_COST = 2e-3
_CLEARLY_NEARER = 0.98


class SharedOptimum:
    """The least of the optima without obstacles, and whether two branches have reached the same.

    Attributes:
        cost: of the least optimum.
    """

    def __init__(self, task: Task) -> None:
        self._task, self.cost, self._move = task, math.inf, task.start
        self._costs: list[float] = []
        self._repeated = False

    def add(self, seeding: Seeding, solution: Solution) -> None:
        """Note a branch's optimum without obstacles."""
        if len(seeding.postures) > 2 or not (solution.converged and seeding.problem.goals):
            return
        cost = solution.cost
        self._repeated |= any(math.isclose(cost, one, rel_tol=_SAME_COST) for one in self._costs)
        self._costs.append(cost)
        if cost < self.cost:
            self.cost, self._move = cost, solution.spline.knots[-1, :, 0] - self._task.start

    def covers(self, seeding: Seeding) -> bool:
        """Whether a further branch can be taken to have no better optimum than the least.

        It cannot if its own posture is clearly nearer the start than that optimum's: by the slowest
        joint if time costs, and else by either estimate.
        """
        # Where only the slowest joint counts, one optimum is evidence enough.
        known = self._repeated or (bool(self._costs) and not seeding.bounded)
        if not known or self._task.starts > 1:
            return False
        moves = np.array([seeding.postures[1] - seeding.postures[0], self._move])
        if seeding.objective.time:
            own, best = (abs(moves) / seeding.speeds).max(axis=1)
        else:
            own, best = Estimator(self._task)(moves)
        return bool(np.all(own >= _CLEARLY_NEARER * best))

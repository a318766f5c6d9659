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


class SharedOptimum:
    """The least of the optima without obstacles, and whether two branches have both reached it.

    Attributes:
        cost: of that optimum.
    """

    def __init__(self, task: Task) -> None:
        self._task, self.cost, self._shared = task, math.inf, False
        self._postures = task.waypoints

    def add(self, seeding: Seeding, solution: Solution) -> None:
        """Note a branch's optimum without obstacles."""
        if len(seeding.postures) > 2 or not (solution.converged and seeding.problem.goals):
            return
        if math.isclose(solution.cost, self.cost, rel_tol=_SAME_COST):
            self._shared = True
        elif solution.cost < self.cost:
            self.cost, self._shared = solution.cost, False
            self._postures = solution.spline.knots[solution.spline.waypoints, :, 0]

    def covers(self, seeding: Seeding) -> bool:
        """Whether a further branch can be taken to have that optimum, or a worse one.

        It cannot if its own posture is nearer the start than the optimum's: by time if that costs,
        and else by either estimate.
        """
        if not self._shared:
            return False
        estimate = Estimator(self._task)
        own, known = (estimate(ends[1] - ends[0]) for ends in (seeding.postures, self._postures))
        return bool(own[0] >= known[0] if seeding.objective.time else np.all(own >= known))

"""Motions that are no optimum but may well be safe, kept in case the search ends without one."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from riem_planner.curves.spline import Spline
from riem_planner.planning.branch import Branch
from riem_planner.planning.refinement import Result
from riem_planner.planning.seeding import Seeding
from riem_planner.solver import weak_form
from riem_planner.solver.interior_point import Schedule
from riem_planner.solver.problem import Problem
from riem_planner.solver.program import cost_of
from riem_planner.solver.weak_form import Solution
from riem_planner.verification.verdict import verify

_KEPT = 8
"""How many solutions are kept, so that memory does not grow with the number of starts."""
_NEARLY_FEASIBLE = 1e-3
_SLOWINGS = (1.01, 1.05, 1.2, 1.5, 2.0, 4.0)
"""By these factors in turn, a motion that breaks a limit is slowed down."""
_HALVINGS = 4
_COST_ERROR = 1e-4
_NO_STEPS = Schedule(1e-6, 1e-6, 0.0, 0)


class Found(NamedTuple):
    """A verified motion, and where it came from.

    Attributes:
        seed: the name of the seed that led to it.
    """

    result: Result
    branch: Branch
    seed: str


class _Motion(NamedTuple):
    cost: float
    seeding: Seeding
    seed: str
    spline: Spline
    problem: Problem
    known: Result | None = None
    """If it has been verified."""
    slowings: int = 0


class InHand:
    """The cheapest solutions that nearly keep their limits, and each seed's first splines."""

    def __init__(self) -> None:
        self._solutions: list[_Motion] = []
        self._seeds: dict[tuple[Seeding, str], Spline] = {}

    def add_seed(self, seeding: Seeding, seed: str, spline: Spline) -> None:
        """Keep a seed's spline, if it is its first on that branch."""
        self._seeds.setdefault((seeding, seed), spline)

    def add_solution(self, seeding: Seeding, seed: str, solution: Solution) -> None:
        """Keep a solution that has not been verified."""
        if solution.solver.violation < _NEARLY_FEASIBLE and math.isfinite(solution.cost):
            problem = solution.program.problem
            self._keep(_Motion(_own_cost(solution), seeding, seed, solution.spline, problem))

    def add_result(self, seeding: Seeding, seed: str, result: Result) -> None:
        """Keep a result that is safe, but did not converge."""
        solution = result.solution
        problem = solution.program.problem
        self._keep(_Motion(_own_cost(solution), seeding, seed, solution.spline, problem, result))

    def discard(self, solution: Solution) -> None:
        """Forget a solution that collides, or that has been improved on."""
        spline = solution.spline
        self._solutions = [one for one in self._solutions if one.known or one.spline is not spline]

    @property
    def verified_cost(self) -> float:
        """The least cost of a motion that is known to be safe; infinite if there is none."""
        return min((motion.cost for motion in self._solutions if motion.known), default=np.inf)

    def best(self, below: float) -> Found | None:
        """The cheapest that the verifier passes, if it costs less than `below`.

        Nothing is known of its distance from the optimum, so its error is given as its whole cost.
        """
        desperate = below == np.inf
        motions = [*self._solutions, *(self._costed_seeds() if desperate else ())]
        while motions:
            motion = motions.pop(int(np.argmin([one.cost for one in motions])))
            if motion.cost >= below:
                break
            result = _verified(motion)
            if result.verdict.safe and _own_cost(result.solution) < below:
                return Found(result, motion.seeding.branch, motion.seed)
            if desperate and result.verdict.breach and (slower := _slowed(motion)):
                motions.append(slower)
        return None

    def best_verified(self) -> Found | None:
        """The same among those that have been verified already, which takes no time."""
        self._solutions, self._seeds = [one for one in self._solutions if one.known], {}
        return self.best(np.inf)

    def _keep(self, motion: _Motion) -> None:
        ranked = sorted([motion, *self._solutions], key=lambda one: one.cost)
        verified = [one for one in ranked if one.known][:1]
        self._solutions = [*verified, *[one for one in ranked if not one.known][:_KEPT]]

    def _costed_seeds(self) -> Iterator[_Motion]:
        for (seeding, seed), spline in self._seeds.items():
            if np.isfinite(cost := cost_of(seeding.problem, spline)):
                yield _Motion(cost, seeding, seed, spline, seeding.problem)


def _own_cost(solution: Solution) -> float:
    return solution.cost - solution.program.smoothing_cost()


def _slowed(motion: _Motion) -> _Motion | None:
    """The same path taken a little slower, if the task allows that and it has not been overdone.

    A solution on a coarse grid often breaks a limit only slightly, between the solver's nodes.
    """
    rates = np.nan_to_num(motion.problem.waypoints[[0, -1], :, 1:])
    if motion.problem.duration is not None or rates.any() or motion.slowings == len(_SLOWINGS):
        return None
    spline = motion.spline.retimed(_SLOWINGS[motion.slowings] * motion.spline.duration)
    cost = cost_of(replace(motion.problem, clearance=None, smoothing=None), spline)
    return motion._replace(cost=cost, spline=spline, slowings=motion.slowings + 1)


def _verified(motion: _Motion) -> Result:
    if motion.known and motion.known.solution.converged:
        return replace(motion.known, error=motion.known.solution.solver.size)
    seeding, solution = motion.seeding, standing(motion.problem, motion.spline)
    if motion.known:
        return Result(solution, motion.known.verdict, solution.solver.size)
    seeding.watch.stage = "verifying"
    seeding.watch()
    verdict = verify(seeding.task, solution.spline, seeding.branch.worlds, seeding.watch)
    return Result(solution, verdict, solution.solver.size)


def standing(problem: Problem, spline: Spline) -> Solution:
    """A motion as a solution at which the solver has taken no step.

    Its segments are halved until its cost is accurate. That does not change the curve.
    """
    problem, cost = replace(problem, clearance=None), np.inf
    for _ in range(_HALVINGS):
        solution = weak_form.solve(problem, spline, _NO_STEPS, lambda *_: None)
        if abs(solution.cost - cost) <= _COST_ERROR * solution.solver.size:
            break
        spline, cost = spline.split(np.ones(len(spline.lengths), bool)), solution.cost
    return solution

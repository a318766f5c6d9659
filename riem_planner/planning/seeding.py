"""What a seed needs to know of the problem that it starts, and the solves that it can ask for."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from riem_planner.arrays import Array
from riem_planner.costs.objective import Objective
from riem_planner.curves.spline import Spline
from riem_planner.errors import PlannerError
from riem_planner.planning.branch import Branch
from riem_planner.planning.checks import usable_effort
from riem_planner.planning.default_motion import brisk_speeds
from riem_planner.planning.formulation import formulate
from riem_planner.planning.grids import usual_grid
from riem_planner.planning.refinement import Result, solve_first
from riem_planner.planning.seeds.quintics import quintics
from riem_planner.planning.watch import Watch
from riem_planner.solver.problem import SMOOTHING, Problem
from riem_planner.solver.program import cost_of
from riem_planner.solver.screening import relaxed
from riem_planner.solver.weak_form import Solution
from riem_planner.task import Task

STRONG_BARRIER, USUAL_BARRIER, WEAK_BARRIER = 1e-1, 1e-2, 1e-3
"""With which the limits' barrier begins, as shares of the cost. A weak one stays near the seed."""
_ITERATIONS_AMONG_OBSTACLES = 100
_ITERATIONS_UNPINNED = 25
_GAIN_UNPINNED = 0.99
_FIRST_SHARE, _MOST_SHARE, _LATER_SHARE = 1e-2, 8e-2, 1e-2
"""The clearance barrier's weight as a share of the seed's cost. If that comes to more than the
second share of the solution's cost, the solve is repeated with the third."""
_MISS_OF_A_BOUND = 1e-4
"""Most optima toward a pose only bound their branch's cost, and need not meet the pose exactly."""
_LEAST_WEIGHT = 1e-14
_STRAIN = 0.85
"""The share of a torque limit above which gravity leaves the arm little to move with."""
_STRAIN_SAMPLES = 4
_WITHIN_SEGMENTS = np.array([[0.21], [0.79]])
"""Where accelerations are sampled. A move from rest to rest has none at its ends and middle."""
_LEAST_SQUARES = 1e-3

Subsearch = Callable[[Task, Branch, Objective, float | None], Result]
"""Searches one branch of a related task, with an objective and a duration."""


class Seeding:
    """One branch of a task, with one objective and one duration.

    Attributes:
        bounded: whether the cost has a minimum without limits.
        tame: bounded, and not swinging.
        collided: whether an optimum that ignored the obstacles ran into one.
        failed: whether the solver has given up on this branch.
        refusal: why this branch seems to have no plan, if a seed has found that out.
        best: the best verified optimum on this branch so far.
    """

    def __init__(
        self,
        task: Task,
        branch: Branch,
        objective: Objective,
        duration: float | None,
        watch: Watch,
        search: Subsearch,
    ) -> None:
        self.task, self.branch, self.objective, self.duration = task, branch, objective, duration
        self.postures, self.watch, self.search = branch.postures, watch, search
        self.bounded = objective.bounded
        self.swinging = objective.swinging
        self.tame = self.bounded and not self.swinging
        self.collided = self.failed = False
        self.refusal: PlannerError | None = None
        self.best: Result | None = None

    @cached_property
    def speeds(self) -> Array:
        """[joint]: the speed that each joint can be expected to reach."""
        return brisk_speeds(self.task)

    @cached_property
    def problem(self) -> Problem:
        """The problem without obstacles. The solver may move the postures that were chosen."""
        return formulate(self.task, self.postures, self.objective, self.duration, False)

    @cached_property
    def pinned(self) -> Problem:
        """The same with the chosen postures fixed, which is easier to solve."""
        return formulate(self.task, self.postures, self.objective, self.duration, True)

    @property
    def blocked(self) -> bool:
        """Whether something is in the way of the straight lines, or of an optimum found."""
        return self.collided or self.branch.line_is_blocked

    @cached_property
    def restrained(self) -> bool:
        """Whether every joint has an acceleration limit, which mostly binds before its torque."""
        return bool(
            self.task.limits.acceleration.max() < np.inf and not self.task.robot.has_passive
        )

    @cached_property
    def strained(self) -> bool:
        """Whether gravity takes most of some torque on the way, so that a detour may be quicker."""
        line = np.linspace(self.postures[:-1], self.postures[1:], _STRAIN_SAMPLES)
        phases = zip(self.task.phases, line.swapaxes(0, 1), strict=True)
        torques = np.array([phase.robot.gravity_torque(rows) for phase, rows in phases])
        return bool((abs(torques) > _STRAIN * usable_effort(self.task)).any())

    @cached_property
    def least_duration(self) -> float:
        """What the speed limits alone need for the straight lines; 0 if limits are ignored."""
        travel = abs(self.postures[1:] - self.postures[:-1]) / self.task.limits.velocity
        return sum(map(max, travel.tolist()), 0.0)

    @property
    def too_hurried(self) -> bool:
        """Whether the speed limits alone rule the duration out, for these very postures."""
        return self.duration is not None and self.least_duration >= self.duration

    def grid(self, coarse: bool = True) -> Array:
        """The nodes, from 0 to 1, with which each phase usually begins."""
        return usual_grid(len(self.postures) - 1, self.duration, self.swinging, coarse)

    def quintics(self, nodes: Array) -> Spline:
        """Quintics through the postures, on a grid."""
        return quintics(self.problem, self.postures, self.speeds, nodes)

    def solve(self, problem: Problem, seed: Spline, barrier: float = USUAL_BARRIER) -> Solution:
        """The optimum next to a seed, on the seed's grid. It heeds obstacles if they block it."""
        if self.blocked:
            return self._keeping_clear(problem, seed, barrier)
        return solve_first(self.smoothed(problem, seed), seed, self.watch, barrier=barrier)

    def solve_screened(self, seed: Spline) -> Solution:
        """The same without obstacles, and at first without the limits that are seldom reached.

        A cost on torque leads a seed that needs too much of it toward the limits by itself, in
        fewer steps than the barrier would, and to the minimum next to the seed. But a swing runs
        into the other limits, and a strong barrier keeps it from sticking to the first.
        """
        problem = self.smoothed(self.problem, seed)
        if self.bounded or self.restrained:
            direct = self.tame and not problem.goals
            problem = relaxed(problem, ["effort", "position"] if direct else ["effort"])
        barrier = STRONG_BARRIER if self.swinging else USUAL_BARRIER
        miss = _MISS_OF_A_BOUND if problem.goals and len(problem.phases) == 1 else 0.0
        return solve_first(problem, seed, self.watch, barrier=barrier, miss=miss)

    def unpinned(self, pinned: Solution) -> Solution:
        """A solution of `pinned` with its postures set free, if the solver gains by that."""
        if not (pinned.converged and self.problem.goals):
            return pinned
        problem = replace(
            pinned.program.problem, waypoints=self.problem.waypoints, goals=self.problem.goals
        )
        free = solve_first(problem, pinned.spline, self.watch, _ITERATIONS_UNPINNED, WEAK_BARRIER)
        return free if free.converged and free.cost < _GAIN_UNPINNED * pinned.cost else pinned

    def smoothed(self, problem: Problem, seed: Spline) -> Problem:
        """The problem with a term that prefers small accelerations, where the cost does not."""
        if self.bounded:
            return problem
        cost = abs(cost_of(problem, seed))
        times = (seed.times[:-1] + _WITHIN_SEGMENTS * seed.lengths).ravel()
        squares = ((seed(times, 2) / self.speeds) ** 2).sum(axis=1).reshape(2, -1).mean(axis=0)
        weight = SMOOTHING * cost / max(squares @ seed.lengths, _LEAST_SQUARES / seed.duration)
        return replace(problem, smoothing=weight / self.speeds**2)

    def _keeping_clear(self, problem: Problem, seed: Spline, barrier: float) -> Solution:
        """A seed costs several times the optimum, so its barrier is strong enough to slide on."""
        assert self.branch.clearance is not None
        weight = _FIRST_SHARE * abs(cost_of(problem, seed)) + _LEAST_WEIGHT
        problem = self.smoothed(problem, seed)
        problem = replace(problem, clearance=replace(self.branch.clearance, weight=weight))
        solution = solve_first(problem, seed, self.watch, _ITERATIONS_AMONG_OBSTACLES, barrier)
        solver, problem = solution.solver, solution.program.problem
        gave_up = solver.iterations < _ITERATIONS_AMONG_OBSTACLES
        if gave_up and not solution.is_nearly_feasible:
            return solution
        if solution.converged and weight <= _MOST_SHARE * solver.size:
            return solution
        weight = _LATER_SHARE * abs(solution.cost) + _LEAST_WEIGHT
        problem = replace(problem, clearance=replace(self.branch.clearance, weight=weight))
        seed, barrier = solution.spline, min(barrier, WEAK_BARRIER)
        return solve_first(problem, seed, self.watch, _ITERATIONS_AMONG_OBSTACLES, barrier)

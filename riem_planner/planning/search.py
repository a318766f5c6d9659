"""The best verified solution of a task: seeds compared, and other ways tried when one fails."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice

import numpy as np

from riem_planner.arrays import Array
from riem_planner.costs.objective import Objective
from riem_planner.costs.time import Time
from riem_planner.curves.spline import Spline
from riem_planner.errors import PlannerError, Status
from riem_planner.planning import diagnosis
from riem_planner.planning.checks import usable_effort
from riem_planner.planning.default_motion import default_objective
from riem_planner.planning.refinement import Result, refine, solve_first
from riem_planner.planning.seeding import Seeded, Seeding, grid
from riem_planner.planning.watch import Watch
from riem_planner.solver.clearance import SHARES, Clearance
from riem_planner.solver.problem import Problem
from riem_planner.solver.program import cost_of
from riem_planner.solver.screening import SCREENED, relaxed
from riem_planner.solver.weak_form import Solution
from riem_planner.task import Task
from riem_planner.worlds import Worlds

_QUICK_ITERATIONS = 30
_FINALISTS = 3
_RESCUES = 6
_STRAIN = 0.85


class Search:
    """One objective and duration, over all of a task's routes."""

    def __init__(
        self,
        task: Task,
        routes: list[Array],
        worlds: Worlds | None,
        objective: Objective,
        duration: float | None,
        watch: Watch,
    ) -> None:
        self._task, self._routes, self._duration, self._watch = task, routes, duration, watch
        self._worlds = worlds
        self._clearance = (
            Clearance(worlds, 0.0) if worlds is not None and worlds.pair_count else None
        )
        self._seeding = Seeding(task, objective, duration)
        self._failures: list[Result] = []
        self._too_short: PlannerError | None = None

    def best(self) -> Result:
        """The verified result of least cost. Raises if there is none."""
        for solutions in self._attempts():
            if result := self._least(solutions):
                return result
        if self._too_short is None and (result := self._unrefined()):
            return result
        raise self._too_short or diagnosis.not_converged(self._task, self._failures)

    def _unrefined(self) -> Result | None:
        """The best verified motion round obstacles whose finer grids all failed.

        In a tight passage the solver jams on the distances' kinks. The error is then unknown, and
        is given as the whole cost.
        """
        safe = [one for one in self._failures if one.verdict.safe and one.solution.converged]
        if not (safe and self._blocked):
            return None
        best = min(safe, key=lambda one: one.solution.cost)
        return replace(best, error=best.solution.solver.size)

    def _attempts(self) -> Iterator[list[Solution]]:
        """From the quickest way to the most patient."""
        seeding, routes = self._seeding, self._routes
        if not self._beyond_the_speed_limits():
            if (
                seeding.tame
                and self._duration
                and self._task.starts == len(routes) == 1
                and not self._blocked
            ):
                problem, seed = seeding.direct(routes[0], grid(2, 0.0))
                yield [
                    solve_first(relaxed(problem, SCREENED), seed, self._watch, _QUICK_ITERATIONS)
                ]
            if not self._blocked:
                pairs = [seeding.direct(route) for route in routes]
                more = islice(seeding.others(routes), self._task.starts - 1)
                yield [self._solve(*pair) for pair in chain(pairs, self._by_way_of_default(), more)]
            if self._blocked:
                starts = range(self._task.starts)
                yield [
                    self._round_obstacles(route, i) for route in routes[:_FINALISTS] for i in starts
                ]
            else:
                fine = seeding.direct(
                    routes[0], grid(24 if len(routes[0]) < 10 else 6, 0.95), pinned=True
                )
                yield [solve_first(*fine, self._watch, barrier=1e-1)]
        if self._duration is not None and self._task.check_limits:
            yield from self._by_way_of_fastest(self._duration)
        others = seeding.others(routes)
        for rescue in range(_RESCUES):
            if self._blocked:
                route, attempt = routes[rescue // 2 % len(routes)], self._task.starts + rescue
                yield [self._round_obstacles(route, attempt, pinned=rescue % 2 == 1)]
            else:
                yield [solve_first(*next(others), self._watch)]

    @property
    def _blocked(self) -> bool:
        """Whether something is in the way of the straight route, or of an optimum found."""
        return self._straight_is_blocked or any(one.verdict.collision for one in self._failures)

    @cached_property
    def _straight_is_blocked(self) -> bool:
        if self._clearance is None:
            return False
        route = self._routes[0]
        lines = np.linspace(route[:-1], route[1:], 40, axis=1)
        return not all(self._clearance.rooms(line, k).min() > 0 for k, line in enumerate(lines))

    def _round_obstacles(self, route: Array, attempt: int, pinned: bool = False) -> Solution:
        assert self._clearance is not None
        problem, seed = self._seeding.detour(route, self._clearance, self._watch, attempt, pinned)
        if self._seeding.bounded and self._duration is None:
            problem = relaxed(problem, ["effort"])
        return self._keeping_clear(problem, seed)

    def _keeping_clear(self, problem: Problem, seed: Spline, barrier: float = 1e-2) -> Solution:
        """A strong barrier lets a seed slide far along obstacles; a weak one then lets it in."""
        assert self._clearance is not None
        cost = cost_of(replace(problem, clearance=None), seed)
        for share in SHARES:
            clearance = replace(self._clearance, weight=share * abs(cost) + 1e-14)
            solution = solve_first(
                replace(problem, clearance=clearance), seed, self._watch, 100, barrier
            )
            problem = solution.program.problem
            seed, cost, barrier = solution.spline, solution.cost, min(barrier, 1e-3)
        return solution

    @cached_property
    def _strained(self) -> bool:
        """Whether gravity takes most of some torque on the way, so that a detour may be quicker."""
        task, route = self._task, self._routes[0]
        line = np.linspace(route[:-1], route[1:], 4).reshape(-1, route.shape[1])
        return bool((abs(task.robot.gravity_torque(line)) > _STRAIN * usable_effort(task)).any())

    def _by_way_of_default(self) -> Iterator[Seeded]:
        """A strained arm creeps along the straight line; the default motion finds a way round."""
        if self._seeding.bounded or self._duration is not None or not self._strained:
            return
        seeding = Seeding(self._task, default_objective(self._task), None)
        for pair in chain(
            [seeding.direct(self._routes[0])], islice(seeding.others(self._routes), 2)
        ):
            problem = replace(pair[0], objective=self._seeding.objective)
            yield self._seeding.smoothed(problem, solve_first(*pair, self._watch).spline)

    def _solve(self, problem: Problem, seed: Spline) -> Solution:
        """A swing runs into limits, and a strong barrier keeps it from sticking to the first."""
        barrier = 1e-1 if self._seeding.swinging else 1e-2
        return solve_first(self._seeding.screened(problem), seed, self._watch, barrier=barrier)

    def _least(self, solutions: list[Solution]) -> Result | None:
        """Refine the best few: a coarse grid ranks them only roughly."""
        results: list[Result] = []
        tried: list[float] = []
        bar = math.inf
        for solution in sorted(solutions, key=lambda one: (not one.converged, one.cost)):
            if results and (
                len(tried) >= _FINALISTS or not solution.converged or solution.cost > bar
            ):
                break
            if any(math.isclose(solution.cost, cost, rel_tol=1e-3) for cost in tried):
                continue
            result = refine(self._task, solution, self._worlds, self._watch)
            tried.append(solution.cost)
            if result.usable and not results:
                bar = solution.cost + 2 * abs(solution.cost - result.solution.cost)
            (results if result.usable else self._failures).append(result)
        return min(results, key=lambda result: result.solution.cost, default=None)

    def _beyond_the_speed_limits(self) -> bool:
        """Whether they alone rule the duration out, so that only the fastest motion is of use."""
        task, route = self._task, self._routes[0]
        if self._duration is None or not task.check_limits or len(self._routes) > 1:
            return False
        travel = abs(route[1:] - route[:-1]) / task.limits.velocity
        return bool(travel.max(axis=1).sum() >= self._duration)

    def _by_way_of_fastest(self, duration: float) -> Iterator[list[Solution]]:
        """The fastest motion either shows that the duration is too short, or gives a safe seed."""
        try:
            task = replace(self._task, duration=None)
            search = Search(
                task,
                self._routes,
                self._worlds,
                Objective(task.robot, (Time(),)),
                None,
                self._watch,
            )
            fastest = search.best().solution
        except PlannerError as error:
            if error.status != Status.NOT_CONVERGED:
                raise
            return
        if fastest.spline.duration > duration:
            self._too_short = diagnosis.too_short(self._task, duration, fastest)
            if self._beyond_the_speed_limits() or not self._strained:
                raise self._too_short
            return
        objective = self._seeding.objective
        problem = replace(
            fastest.program.problem,
            objective=objective,
            duration=duration,
            smoothing=None,
            clearance=None,
        )
        pair = self._seeding.smoothed(problem, fastest.spline.retimed(duration))
        for barrier in (1e-3, 1e-1):
            if self._blocked:
                yield [self._keeping_clear(*pair, barrier)]
            else:
                yield [solve_first(*pair, self._watch, barrier=barrier)]

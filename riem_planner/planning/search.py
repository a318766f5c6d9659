"""The best verified motion of a task, over its branches and from several seeds."""

import math
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np

from riem_planner.arrays import Array
from riem_planner.budget import watched_by
from riem_planner.costs.objective import Objective
from riem_planner.curves.spline import Spline
from riem_planner.errors import PlannerError, Status
from riem_planner.planning import diagnosis, effort
from riem_planner.planning.branch import Branch
from riem_planner.planning.estimates import Estimator
from riem_planner.planning.in_hand import Found, InHand
from riem_planner.planning.refinement import Result, refine
from riem_planner.planning.seeding import WEAK_BARRIER, Seeding
from riem_planner.planning.seeds import catalogue
from riem_planner.planning.seeds.detour import find_routes
from riem_planner.planning.seeds.seed import Seed
from riem_planner.planning.shared_optimum import SharedOptimum
from riem_planner.planning.watch import Watch
from riem_planner.solver.weak_form import Solution
from riem_planner.task import Task
from riem_planner.verification.verdict import Verdict

BRANCHES = 6
"""How many branches are compared at a time."""
CLEARLY = 0.03
"""The share of the cost that a branch has to save, if it is awkward."""
_WORTH_A_TRY, _WORTH_HEAVY_WORK = 0.02, 0.04
"""The share of the cost that a blocked or failed branch must be able to save."""
_NEAR_ENOUGH = 0.1
"""After heavy work, a safe motion this near to a bound will do, although it is no optimum."""
_SAME_COST = 1e-3
_RUNNERS_UP = 2
"""How many solutions are refined although they cost more on their first grid than the best did."""
_DETOURS = 3
"""How many blocked branches are optimised, once one has a plan."""
_ROUTES = 2
"""With this many routes in hand, the shortest is optimised before another is searched for."""
_LONGER_ROUTE = 1.3
"""A blocked branch is passed over if its estimates are this multiple of the best motion's."""
_SLIDING = 2.0
"""Moving its postures is taken to shorten a branch by at most this factor."""
_RESCUES_WITH_A_PLAN = 3
_TRAVEL_SAMPLES = 16
_REFUSALS = (Status.NO_ROUTE, Status.DURATION_TOO_SHORT, Status.COLLISION, Status.GOAL_IN_COLLISION)
"""These end one branch, and not the search."""


class Search:
    """The search for one objective and one duration.

    1. Each branch is solved without obstacles, on a coarse grid. That bounds its cost from below.
       Once two branches have slid to the same optimum, those that would do so too are put off.
    2. In that order, the branches that could still win get their first seeds. Of those that are
       blocked, the ones with the shortest routes are optimised.
    3. A branch that could win, but has failed, gets the rescues.
    4. The best branch gets the rivals, and all branches share any further starts.

    `seeds.catalogue` lists the seeds of each step. With `rivals` false, there are none of those.
    """

    def __init__(
        self,
        task: Task,
        branches: Sequence[Branch],
        objective: Objective,
        duration: float | None,
        watch: Watch,
        rivals: bool = True,
    ) -> None:
        self._task, self._watch, self._rivals = task, watch, rivals
        related = partial(_search_related, watch)
        self._seedings = [
            Seeding(task, branch, objective, duration, watch, related) for branch in branches
        ]
        self._best: Found | None = None
        self._in_hand = InHand()
        self._offered: tuple[Seeding, Spline] | None = None
        self._splines: dict[tuple[Seeding, Seed], Iterator[Spline]] = {}
        self._attempts: set[Hashable] = set()
        self._bounds: dict[Seeding, float] = {}
        self._shared = SharedOptimum(task)
        self._failed: list[Seeding] = []
        self._ended: set[Seeding] = set()
        self._refined: list[float] = []
        self._first_cost = self._bar = math.inf
        self._runners_up = self._failures = 0
        self._closest: tuple[float, Verdict | None] = math.inf, None

    def offer(self, found: Found) -> None:
        """Keep in hand a motion of the same task and duration, which another search has found."""
        seeding = next(one for one in self._seedings if one.branch is found.branch)
        self._in_hand.add_seed(seeding, found.seed, found.result.solution.spline)
        self._offered = seeding, found.result.solution.spline

    def best(self) -> Found:
        """The verified motion of least cost. It is no optimum if its result is not `usable`.

        Raises:
            PlannerError: if there is none, or on a cancel.
        """
        try:
            with watched_by(self._watch):
                self._explore()
                found = self._or_in_hand()
        except PlannerError:
            if self._watch.cancelled or not self._watch.spent or not (found := self._salvage()):
                raise
        if found is None:
            raise self._refusal()
        return found

    def _explore(self) -> None:
        untried = self._compare(self._seedings[:BRANCHES]) + self._seedings[BRANCHES:]
        if self._best is None and self._offered is not None:
            self._try_offered(*self._offered)
        while untried := [one for one in untried if self._is_promising(one)]:
            if (self._best or self._offered) and self._watch.is_heavy:
                break
            untried = self._compare(untried[:BRANCHES]) + untried[BRANCHES:]
        self._rescue()
        if self._best is not None:
            if self._rivals:
                self._try_rivals()
            self._try_more_starts()

    def _is_promising(self, seeding: Seeding) -> bool:
        """Whether a branch that has not been solved could give a better motion than the best."""
        bound = self._shared.cost
        if self._best_cost <= bound + _WORTH_A_TRY * abs(bound) and self._shared.covers(seeding):
            return False
        return self._is_short(seeding.branch.lines, 1.0)

    def _try_offered(self, seeding: Seeding, spline: Spline) -> None:
        """It keeps the limits in this very duration, which no motion on a first grid may do."""
        with self._on(seeding):
            solution = seeding.solve(seeding.problem, spline, WEAK_BARRIER)
            if not seeding.blocked and not seeding.branch.looks_clear(solution.spline):
                seeding.collided = True
                solution = seeding.solve(seeding.problem, spline, WEAK_BARRIER)
            self._in_hand.add_solution(seeding, catalogue.DEFAULT_MOTION.name, solution)
            self._consider(seeding, catalogue.DEFAULT_MOTION, solution)

    def _compare(self, seedings: list[Seeding]) -> list[Seeding]:
        """Give the first seeds to those branches that could win. Returns those it has put off."""
        if len(self._seedings) == 1 and not self._may_swerve(seedings[0]):
            self._try_first_seeds(seedings[0])
            return []
        direct: dict[Seeding, Solution] = {}
        first = not self._bounds
        put_off = []
        for seeding in seedings:
            if seeding.too_hurried:
                self._failed.append(seeding)
            elif direct and (self._watch.is_heavy or (first and self._shared.covers(seeding))):
                put_off.append(seeding)
            else:
                direct[seeding] = self._solve_direct(seeding)
        blocked: list[Seeding] = []
        for seeding in sorted(direct, key=lambda one: _ranked(one, self._bounds[one])):
            with self._on(seeding):
                if not self._settles(seeding, direct[seeding]):
                    (blocked if seeding.blocked else self._failed).append(seeding)
        self._compare_blocked(blocked)
        return put_off

    def _settles(self, seeding: Seeding, direct: Solution) -> bool:
        """Whether the optimum that ignores obstacles is all that a branch needs."""
        if self._best is not None and _ranked(seeding, direct.cost) >= self._bar:
            self._in_hand.discard(direct)
            return True
        if seeding.branch.looks_clear(direct.spline):
            return self._consider(seeding, catalogue.DIRECT, direct)
        self._in_hand.discard(direct)
        seeding.collided = True
        return False

    def _may_swerve(self, seeding: Seeding) -> bool:
        """Whether the straight lines say little about the optimum's being clear."""
        if seeding.problem.terms.owners:  # under a formula constraint, it is far from those lines
            return True
        return len(seeding.postures) > 2 and seeding.blocked

    def _solve_direct(self, seeding: Seeding) -> Solution:
        spline = next(catalogue.DIRECT.splines(seeding))
        self._in_hand.add_seed(seeding, catalogue.DIRECT.name, spline)
        solution = catalogue.DIRECT.solve(seeding, spline)
        self._bounds[seeding] = solution.cost
        self._shared.add(seeding, solution)
        self._in_hand.add_solution(seeding, catalogue.DIRECT.name, solution)
        return solution

    def _compare_blocked(self, seedings: list[Seeding]) -> None:
        """Optimise the branches with the shortest routes. Routes are searched for only as needed.

        A branch is ranked by its bound, times how much its route adds to the straight lines.
        """
        estimate = Estimator(self._task)
        ranks = {one: _ranked(one, self._bounds[one]) for one in seedings}
        routes: dict[Seeding, list[Array]] = {}
        optimised = 0
        while ranks and (not self._has_plan or optimised < _DETOURS - self._watch.is_heavy):
            routed = [one for one in ranks if one in routes]
            seeding = min(routed if len(routed) >= _ROUTES else ranks, key=ranks.__getitem__)
            rank = ranks.pop(seeding)
            lines = seeding.branch.lines
            if not (self._could_win(seeding) and self._is_short(routes.get(seeding, lines))):
                continue
            if seeding in routes or len(seedings) == 1:
                self._try_first_seeds(seeding)
                optimised += 1
                continue
            with self._on(seeding):
                if found := _quick_routes(seeding):
                    routes[seeding] = found
                    longer = estimate.of_paths(found)[0] / (estimate.of_paths(lines)[0] + 1e-9)
                    ranks[seeding] = rank + abs(rank) * (longer - 1)
                else:
                    self._failed.append(seeding)

    def _try_first_seeds(self, seeding: Seeding) -> None:
        self._failed.append(seeding)
        for seed in catalogue.FIRST:
            if self._try(seeding, seed):
                self._failed.remove(seeding)
                return

    def _rescue(self) -> None:
        """Once there is some safe motion, each seed has one try, and only a few have any."""
        patience = _RESCUES_WITH_A_PLAN
        for seed in catalogue.RESCUES:
            tries, turns = seed.rescues, sorted(self._failed, key=lambda one: one.too_hurried)
            while tries and turns and patience:
                seeding = turns.pop(0)
                if not self._could_win(seeding) or self._is_outpaced(seeding):
                    continue
                has_plan = self._has_plan
                outcome = self._try(seeding, seed)
                if outcome:
                    self._failed.remove(seeding)
                elif outcome is not None:
                    turns.append(seeding)
                if outcome is not None or seeding in self._ended:
                    tries, patience = (0, patience - 1) if has_plan else (tries - 1, patience)

    def _try_rivals(self) -> None:
        assert self._best is not None
        seeding = next(one for one in self._seedings if one.branch is self._best.branch)
        for seed in catalogue.RIVALS:
            if seed.applies(seeding) and seed.may_beat(seeding):
                self._try(seeding, seed)

    def _try_more_starts(self) -> None:
        """Each start is refined or dropped at once, so many take no more memory than one."""
        left = self._task.starts - 1
        seedings = sorted(self._bounds, key=self._bounds.__getitem__) or self._seedings
        turns = [(seeding, seed) for seeding in seedings for seed in catalogue.STARTS]
        while left and turns:
            seeding, seed = turns.pop(0)
            if self._try(seeding, seed) is not None:
                left -= 1
                turns.append((seeding, seed))

    def _try(self, seeding: Seeding, seed: Seed) -> bool | None:
        """Solve from a seed's next spline. False if that fails, and None if it has none to give."""
        if seeding in self._ended:
            return None
        with self._on(seeding):
            if not seed.applies(seeding):
                return None
            self._watch()
            splines = self._splines.setdefault((seeding, seed), seed.splines(seeding))
            if (spline := next(splines, None)) is None:
                return None
            attempt = seeding, seeding.blocked, type(seed).solve, hash(spline.segments.tobytes())
            if attempt in self._attempts:  # as when two seeds find the same route
                return False
            self._attempts.add(attempt)
            self._in_hand.add_seed(seeding, seed.name, spline)
            solution = seed.solve(seeding, spline)
            self._in_hand.add_solution(seeding, seed.name, solution)
            return self._consider(seeding, seed, solution)
        return None

    def _consider(self, seeding: Seeding, seed: Seed, solution: Solution) -> bool:
        """Refine a solution if it could be the best. True if it is an optimum, even a poor one."""
        first_cost = _ranked(seeding, solution.cost)
        if self._best is not None and not self._is_worth_refining(solution, first_cost):
            if solution.converged:
                self._in_hand.discard(solution)
            return solution.converged
        result = refine(self._task, solution, seeding.branch.worlds, self._watch)
        if result.usable or result.verdict.collision or result.solution is solution:
            self._in_hand.discard(solution)
        if not result.usable:
            self._note_failure(seeding, seed, result)
            return False
        self._refined.append(first_cost)
        if _ranked(seeding, result.solution.cost) < self._best_cost:
            self._best, seeding.best = Found(result, seeding.branch, seed.name), result
            self._first_cost = first_cost
            self._bar = first_cost + 2 * abs(solution.cost - result.solution.cost)
        return True

    def _is_worth_refining(self, solution: Solution, first_cost: float) -> bool:
        """A first grid ranks solutions only roughly, to about twice what refining gains."""
        if not solution.converged or first_cost > self._bar:
            return False
        if any(math.isclose(first_cost, cost, rel_tol=_SAME_COST) for cost in self._refined):
            return False
        if self._watch.is_heavy and self._task.starts == 1:
            return first_cost + _WORTH_A_TRY * abs(first_cost) < self._first_cost
        if first_cost > self._first_cost:
            self._runners_up += 1
            return self._runners_up <= _RUNNERS_UP
        return True

    def _note_failure(self, seeding: Seeding, seed: Seed, result: Result) -> None:
        self._failures += 1
        if result.verdict.collision:
            seeding.collided = True
        if result.solution.program.problem.clearance or not seeding.blocked:
            seeding.failed = True
        if result.verdict.safe:
            self._in_hand.add_result(seeding, seed.name, result)
        if not (violation := result.solution.solver.violation) >= self._closest[0]:
            self._closest = violation, result.verdict

    @property
    def _has_plan(self) -> bool:
        return self._best is not None or self._in_hand.verified_cost < math.inf

    @property
    def _best_cost(self) -> float:
        if self._best is None:
            return math.inf
        return _handicapped(self._best.branch, self._best.result.solution.cost)

    def _could_win(self, seeding: Seeding) -> bool:
        """Whether a branch's bound leaves room for a saving that is worth the work."""
        if seeding in self._ended or (self._best is not None and seeding.branch.is_hard):
            return False
        bound = _ranked(seeding, self._bounds.get(seeding, math.inf))
        if (
            self._watch.is_heavy
            and seeding in self._bounds
            and bound + _NEAR_ENOUGH * abs(bound) > self._in_hand.verified_cost
        ):
            return False
        if self._best is not None and effort.is_exhausted(self._watch):
            return False
        saving = _WORTH_HEAVY_WORK if self._watch.is_heavy else _WORTH_A_TRY
        return self._best is None or bound + saving * abs(bound) < self._best_cost

    def _is_outpaced(self, seeding: Seeding) -> bool:
        """Whether the speed limits alone make it slower than a branch that was refused as too slow.

        A branch whose postures the solver may move is given some room.
        """
        if not seeding.too_hurried:
            return False
        refusals = (one.refusal for one in self._seedings)
        needed = (one.shortest for one in refusals if isinstance(one, diagnosis.TooShort))
        room = _SLIDING if seeding.problem.goals else 1.0
        return seeding.least_duration > room * min(needed, default=math.inf)

    def _is_short(self, paths: Sequence[Array], ratio: float = _LONGER_ROUTE) -> bool:
        """Whether a path for each phase is shorter than this multiple of the best motion's."""
        if self._best is None:
            return True
        spline, estimate = self._best.result.solution.spline, Estimator(self._task)
        stops = spline.times[spline.waypoints]
        times = np.linspace(stops[:-1], stops[1:], _TRAVEL_SAMPLES).T
        travelled = estimate.of_paths([spline(row) for row in times])
        return bool((estimate.of_paths(list(paths)) < ratio * travelled).any())

    @contextmanager
    def _on(self, seeding: Seeding) -> Iterator[None]:
        """Work on one branch. If that is refused, the others carry on."""
        try:
            yield
        except PlannerError as error:
            if self._watch.stopped or error.status not in (*_REFUSALS, Status.NOT_CONVERGED):
                raise
            if error.status in _REFUSALS:
                seeding.refusal = error
                self._ended.add(seeding)

    def _or_in_hand(self) -> Found | None:
        """The best optimum, unless there is none or a motion in hand is clearly better."""
        if self._best is None:
            return self._in_hand.best(math.inf)
        cost = self._best.result.solution.cost
        return (
            self._in_hand.best(cost - CLEARLY * self._best.result.solution.solver.size)
            or self._best
        )

    def _salvage(self) -> Found | None:
        """What there is when the budget is spent."""
        self._watch.allow_overtime()
        try:
            with watched_by(self._watch):
                return self._or_in_hand()
        except PlannerError:
            if self._watch.cancelled:
                raise
            return self._best or self._in_hand.best_verified()

    def _refusal(self) -> PlannerError:
        refusals = [one.refusal for one in self._seedings if one.refusal is not None]
        if refusals:
            refusal = diagnosis.likeliest(refusals)
            open_ended = any(one.refusal is None and one.failed for one in self._seedings)
            if refusal.status == Status.DURATION_TOO_SHORT or not open_ended:
                return refusal
        return diagnosis.not_converged(self._task, self._closest[1], self._failures)


def _search_related(
    watch: Watch, task: Task, branch: Branch, objective: Objective, duration: float | None
) -> Result:
    """Its work is counted from 0, so that a refusal rests on as accurate a motion as a plan."""
    before, watch.work = watch.work, 0
    try:
        return Search(task, [branch], objective, duration, watch, rivals=False).best().result
    finally:
        watch.work += before


def _quick_routes(seeding: Seeding) -> list[Array] | None:
    try:
        return find_routes(seeding, 0, quick=True)
    except PlannerError as error:
        if seeding.watch.stopped or error.status != Status.NO_ROUTE:
            raise
        return None


def _handicapped(branch: Branch, cost: float) -> float:
    return cost + CLEARLY * abs(cost) if branch.awkward else cost


def _ranked(seeding: Seeding, cost: float) -> float:
    return _handicapped(seeding.branch, cost)

"""The seed `fastest`."""

from collections.abc import Iterator
from dataclasses import replace

from riem_planner.costs.objective import Objective
from riem_planner.costs.time import Time
from riem_planner.curves.spline import Spline
from riem_planner.planning import diagnosis
from riem_planner.planning.seeding import STRONG_BARRIER, WEAK_BARRIER, Seeding
from riem_planner.planning.seeds.seed import Seed
from riem_planner.solver.weak_form import Solution

_MOST_BRANCHES = 6
_ROUNDING = 1e-7
"""In seconds. Where all steps are timed, the fastest motion takes the duration but for this."""


class Fastest(Seed):
    """The fastest motion, slowed down to the given duration.

    It either shows that the duration is too short, or is a seed that all but keeps the limits.
    """

    name = "fastest"
    rescues = _MOST_BRANCHES

    def applies(self, seeding: Seeding) -> bool:
        return seeding.duration is not None and seeding.task.check_limits

    def splines(self, seeding: Seeding) -> Iterator[Spline]:
        task, duration = seeding.task, seeding.duration
        assert duration is not None
        untimed = replace(task, duration=None)
        fastest = seeding.search(
            untimed, seeding.branch, Objective(task.robot, (Time(),)), None
        ).solution
        if fastest.spline.duration <= duration + _ROUNDING:
            yield fastest.spline.retimed(duration)
        elif fastest.converged:
            seeding.refusal = diagnosis.TooShort(task, duration, fastest)
            if seeding.too_hurried or not seeding.strained:  # or else a swing may be faster still
                raise seeding.refusal

    def solve(self, seeding: Seeding, spline: Spline) -> Solution:
        solution = seeding.solve(seeding.problem, spline, WEAK_BARRIER)
        if solution.converged:
            return solution
        return seeding.solve(seeding.problem, spline, STRONG_BARRIER)

"""The seed `default_motion`."""

from collections.abc import Iterator
from dataclasses import replace

from riem_planner.curves.spline import Spline
from riem_planner.planning.default_motion import default_objective
from riem_planner.planning.seeding import Seeding
from riem_planner.planning.seeds.seed import Seed

_SWINGS = 2


class DefaultMotion(Seed):
    """The motion that the request would get if it named no cost.

    Its cost is smooth, so it is found where that of `time` is not. And a strained arm creeps along
    the straight line under `time`, while the default motion finds a way round.
    """

    name = "default_motion"

    def applies(self, seeding: Seeding) -> bool:
        task = seeding.task
        return task.objective is not None and seeding.duration is None and not seeding.bounded

    def may_beat(self, seeding: Seeding) -> bool:
        return seeding.strained

    def splines(self, seeding: Seeding) -> Iterator[Spline]:
        task = replace(seeding.task, objective=None, starts=1 + _SWINGS * seeding.strained)
        yield seeding.search(task, seeding.branch, default_objective(task), None).solution.spline

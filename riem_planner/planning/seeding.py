"""The problems and seeds from which the search for one objective and duration starts."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import cycle

import numpy as np

from riem_planner.arrays import Array
from riem_planner.costs.objective import Objective
from riem_planner.curves.spline import Spline
from riem_planner.planning.checks import bounds_acceleration
from riem_planner.planning.default_motion import brisk_speeds
from riem_planner.planning.formulation import formulate
from riem_planner.planning.seeds.detours import detour
from riem_planner.planning.seeds.quintics import quintics
from riem_planner.planning.seeds.swings import FreeSwings, swung
from riem_planner.planning.watch import Watch
from riem_planner.solver.clearance import Clearance
from riem_planner.solver.kernel.lanes import LANES
from riem_planner.solver.problem import SMOOTHING, Problem
from riem_planner.solver.program import cost_of
from riem_planner.solver.screening import relaxed
from riem_planner.task import Task

Seeded = tuple[Problem, Spline]

_SWING_RESOLUTION = 8
"""Segments per second, to tell apart the swings of an arm that gravity drives."""
_ONE_SWING = 2.5
"""Up to this many seconds, a coarser grid leads from the direct seed to the same swing."""
_SWITCHES = (0.5, 0.85, 0.15, 0.7, 0.3)


@cache
def grid(segments: int, grading: float) -> Array:
    """Nodes from 0 to 1. The end segments are shorter than the mean by about `grading` of it."""
    even = np.linspace(0, 1, segments + 1)
    return np.asarray(even - grading * np.sin(2 * np.pi * even) / (2 * np.pi))


class Seeding:
    """Pairs of a problem and a seed.

    Attributes:
        bounded: whether the cost has a minimum without limits.
        tame: bounded, and not swinging.
    """

    def __init__(self, task: Task, objective: Objective, duration: float | None) -> None:
        self.task, self.objective, self.duration = task, objective, duration
        self._speeds = brisk_speeds(task)
        self.bounded = bool(bounds_acceleration(objective, len(task.start)).all())
        self.swinging = objective.swinging
        self.tame = self.bounded and not self.swinging

    def direct(self, route: Array, nodes: Array | None = None, pinned: bool = False) -> Seeded:
        """Quintics through a route, by default on the grid that suits the problem."""
        problem = formulate(self.task, route, self.objective, self.duration, pinned)
        nodes = self._usual_grid(route) if nodes is None else nodes
        return self.smoothed(problem, quintics(problem, route, self._speeds, nodes))

    def detour(
        self, route: Array, clearance: Clearance, watch: Watch, attempt: int, pinned: bool
    ) -> Seeded:
        """A way round the obstacles; each attempt gives another."""
        problem = formulate(self.task, route, self.objective, self.duration, pinned)
        return self.smoothed(
            problem, detour(problem, route, clearance, self._speeds, watch, attempt)
        )

    def others(self, routes: list[Array]) -> Iterator[Seeded]:
        """Without end: free swings, if the cost may favour them, in turn with random ones."""
        random = np.random.default_rng(0)
        count = 2 * (len(self._usual_grid(routes[0], coarse=False)) - 1)
        pairs = [self.direct(route, grid(count, 0.5)) for route in routes]
        swings = FreeSwings(*pairs[0])
        switches = iter(_SWITCHES if self.swinging and len(self.task.phases) == 1 else ())
        for problem, seed in cycle(pairs):
            if (switch := next(switches, None)) is not None:
                yield pairs[0][0], swings.blend(switch)
            yield problem, swung(problem, seed, random)

    def screened(self, problem: Problem) -> Problem:
        """Without the limits that such a cost seldom reaches.

        A cost on torque also leads a seed that needs too much of it toward the limits by itself,
        in fewer steps than the barrier would, and to the minimum next to the seed.
        """
        if not self.bounded:
            return problem
        direct = self.tame and not problem.goals
        return relaxed(problem, ["effort", "position"] if direct else ["effort"])

    def smoothed(self, problem: Problem, seed: Spline) -> Seeded:
        """Where the cost leaves some accelerations open, prefer small ones."""
        if self.bounded:
            return problem, seed
        cost = abs(cost_of(problem, seed))
        squares = ((seed.knots[..., 2] / self._speeds) ** 2).sum(axis=1).mean() * seed.duration
        weight = SMOOTHING * cost / max(squares, 1e-3 / seed.duration)
        return replace(problem, smoothing=weight / self._speeds**2), seed

    def _usual_grid(self, route: Array, coarse: bool = True) -> Array:
        """Graded, since limits and gravity make thin layers at the ends."""
        if len(route) > 2:
            return grid(4 if len(route) < 10 else 2, 0.0)
        if self.duration is None or (coarse and self.swinging and self.duration <= _ONE_SWING):
            return grid(8, 0.8)
        blocks = math.ceil(self.swinging * self.duration * _SWING_RESOLUTION / LANES)
        return grid(min(max(LANES * blocks, 12), 96), 0.8)

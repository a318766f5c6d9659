"""The seed `waiting`."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from riem_planner.curves.spline import Spline
from riem_planner.errors import PlannerError
from riem_planner.planning.grids import ONE_SWING
from riem_planner.planning.seeding import WEAK_BARRIER, Seeding
from riem_planner.planning.seeds.seed import Seed
from riem_planner.solver.kernel.lanes import LANES
from riem_planner.solver.problem import Problem
from riem_planner.solver.program import cost_of
from riem_planner.solver.weak_form import Solution

_SHORTER = 0.75
"""Each move that is tried takes this share of the time of the one before."""
_DEAR = 1.25
"""Waiting is dear if it costs this multiple of what the best motion so far does per second."""
_LONG = 4.0
_SHORTEST_MOVE = 0.4
_WAIT_SEGMENT = 0.125
"""These three are in seconds."""
_MOST_WAIT_SEGMENTS = 64
_MOST_MOVES = 12
_FINEST = 4e-3
"""Knots of the move are left out if they are closer than about this share of the duration."""


class Waiting(Seed):
    """The arm waits at the start, and then makes the best of some shorter moves.

    Where gravity's torque costs, a long motion has many minima, and the one next to the quintic
    may hold the arm out for seconds on end. Waiting where that is cheap can be far better.
    """

    name = "waiting"

    def applies(self, seeding: Seeding) -> bool:
        task = seeding.task
        if task.duration is None or not seeding.swinging or task.start_velocity.any():
            return False
        return not np.nan_to_num(seeding.problem.waypoints[0, :, 2]).any()

    def may_beat(self, seeding: Seeding) -> bool:
        """A motion of one swing has few minima, and one that lets the arm fall seldom waits."""
        duration, best = seeding.task.duration, seeding.best
        assert duration is not None and best is not None
        cheap = _cost_of_waiting(seeding) * duration < _DEAR * best.solution.cost
        return duration > (ONE_SWING if cheap else _LONG)

    def splines(self, seeding: Seeding) -> Iterator[Spline]:
        duration, rate = seeding.task.duration, _cost_of_waiting(seeding)
        assert duration is not None and seeding.best is not None
        brisk = (abs(np.diff(seeding.postures, axis=0)) / seeding.speeds).max(axis=1).sum()
        least, best = seeding.best.solution.cost, None
        for move in duration * _SHORTER ** np.arange(1, _MOST_MOVES + 1):
            waiting = rate * (duration - move)
            if waiting >= least or move < max(brisk, _SHORTEST_MOVE):
                break
            shorter = replace(seeding.task, duration=move, starts=1)
            try:
                found = seeding.search(shorter, seeding.branch, seeding.objective, move).solution
            except PlannerError:
                if seeding.watch.stopped:
                    raise
                break
            if waiting + found.cost < least:
                least, best = waiting + found.cost, found.spline
        if best is not None:
            yield _delayed(best, duration)

    def solve(self, seeding: Seeding, spline: Spline) -> Solution:
        return seeding.solve(seeding.problem, spline, WEAK_BARRIER)


def _cost_of_waiting(seeding: Seeding) -> float:
    """For one second at the start."""
    rest = np.zeros((2, len(seeding.task.start), 3))
    rest[..., 0] = seeding.task.start
    objective = replace(seeding.objective, terminal=None)
    problem = Problem(seeding.task.phases[:1], objective, rest, 1.0, None)
    return cost_of(problem, Spline(np.arange(2.0), rest, np.arange(2)))


def _delayed(move: Spline, duration: float) -> Spline:
    """The move at the end of a duration, on a grid that leaves room to refine."""
    wait = duration - move.duration
    segments = int(np.clip(wait / _WAIT_SEGMENT, LANES, _MOST_WAIT_SEGMENTS))
    rest = np.zeros((segments, *move.knots.shape[1:]))
    rest[..., 0] = move.knots[0, :, 0]
    _, kept = np.unique(np.round(move.times / (_FINEST * duration)), return_index=True)
    kept = np.union1d(kept[:-1], move.waypoints)
    times = np.concatenate([np.linspace(0, wait, segments + 1)[:-1], wait + move.times[kept]])
    times[-1] = duration
    waypoints = np.concatenate([[0], np.searchsorted(kept, move.waypoints[1:]) + segments])
    return Spline(times, np.concatenate([rest, move.knots[kept]]), waypoints)

"""The seed `waiting`."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from riem_planner.curves.spline import Spline
from riem_planner.lanes import LANES
from riem_planner.planning.grids import ONE_SWING
from riem_planner.planning.seeding import WEAK_BARRIER, Seeding
from riem_planner.planning.seeds.detour import Detour
from riem_planner.planning.seeds.direct import Direct
from riem_planner.planning.seeds.seed import Seed
from riem_planner.solver.problem import Problem
from riem_planner.solver.program import cost_of
from riem_planner.solver.weak_form import Solution

_SHORTER = 0.75
"""Each move that is tried takes this share of the time of the one before."""
_CHEAP = 0.95
"""Waiting is cheap if it costs less than this share of what the best motion does per second."""
_PATIENCE = 2
"""The moves get shorter until this many in a row have gained nothing."""
_SHORTEST_MOVE = 0.4
_WAIT_SEGMENT = 0.125
"""These two are in seconds."""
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
        if task.duration is None or not seeding.swinging or np.count_nonzero(task.start_velocity):
            return False
        return task.start_acceleration is None or not task.start_acceleration.any()

    def may_beat(self, seeding: Seeding) -> bool:
        """A motion of one swing has few minima, and waiting has to be cheaper than moving is."""
        duration, best = seeding.task.duration, seeding.best
        assert duration is not None and best is not None
        if duration <= ONE_SWING:
            return False
        return _cost_of_waiting(seeding) * duration < _CHEAP * best.solution.cost

    def splines(self, seeding: Seeding) -> Iterator[Spline]:
        duration, rate = seeding.task.duration, _cost_of_waiting(seeding)
        assert duration is not None and seeding.best is not None
        shortest = max(seeding.least_duration, _SHORTEST_MOVE)
        least, best, misses = seeding.best.solution.cost, None, 0
        for move in duration * _SHORTER ** np.arange(1, _MOST_MOVES + 1):
            if move < shortest or misses == _PATIENCE:
                break
            task = replace(seeding.task, duration=move, starts=1)
            shorter = Seeding(
                task, seeding.branch, seeding.objective, move, seeding.watch, seeding.search
            )
            shorter.collided = seeding.collided
            found = _first_optimum(shorter)
            if found is None or not found.converged:
                break  # it is too short for the limits
            total, misses = rate * (duration - move) + found.cost, misses + 1
            if total < least:
                least, best, misses = total, found.spline, 0
            elif move > ONE_SWING and not seeding.blocked:
                misses = 0  # so long a move may be in a poor minimum itself
        if best is not None:
            yield _delayed(best, duration)

    def solve(self, seeding: Seeding, spline: Spline) -> Solution:
        return seeding.solve(seeding.problem, spline, WEAK_BARRIER)


def _first_optimum(seeding: Seeding) -> Solution | None:
    """From the first seed that applies, and on its first grid."""
    if not seeding.blocked:
        solution = Direct().solve(seeding, next(Direct().splines(seeding)))
        if seeding.branch.looks_clear(solution.spline):
            return solution
        seeding.collided = True
    spline = next(Detour().splines(seeding), None)
    return None if spline is None else Detour().solve(seeding, spline)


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

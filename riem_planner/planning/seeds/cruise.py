"""A first guess of a brisk move from rest to rest: speed up, cruise along the line, slow down.

A quintic peaks at 1.9 times its mean speed. So one that keeps the speed limits is far too slow,
and Newton's method spends its first steps on getting from there to the limits.
"""

import numpy as np

from riem_planner.arrays import Array
from riem_planner.costs.default import BLEND_TIME, RAMP_TIME
from riem_planner.curves.spline import Spline
from riem_planner.planning.grids import usual_grid
from riem_planner.planning.seeding import Seeding
from riem_planner.planning.seeds.quintics import SHORTEST_PHASE

_SHARE = 0.95
"""Of each limit. The interior point needs some room at first."""
_ROOTS = 1 / np.arange(1.0, 4.0)
_GRID = usual_grid(phases=1, duration=None, swinging=False)


def _unit_moves() -> tuple[Array, Array]:
    """Moves from 0 to 1 in unit time. Their ramps end at a node, so the grid holds them exactly.

    Returns their states [move, node, 3], and their peaks [move, 3] of speed, acceleration and jerk.
    """
    ramp = _GRID[1 : len(_GRID) // 2 + 1, None]
    top_speed, from_end = 1 / (1 - ramp), np.minimum(_GRID, 1 - _GRID)
    along = np.minimum(from_end / ramp, 1.0)
    position = top_speed * (ramp * (along**3 - along**4 / 2) + np.maximum(from_end - ramp, 0.0))
    speed = top_speed * along**2 * (3 - 2 * along)
    acceleration = top_speed / ramp * 6 * along * (1 - along)
    late = _GRID > 0.5
    states = np.where(late, 1 - position, position), speed, np.where(late, -1, 1) * acceleration
    peaks = top_speed, 1.5 * top_speed / ramp, 6 * top_speed / ramp**2
    return np.stack(states, axis=-1), np.hstack(peaks)


_STATES, _PEAKS = _unit_moves()


def can_cruise(seeding: Seeding) -> bool:
    """Whether it is one move from rest to rest, whose pace the limits on rates decide."""
    problem, task = seeding.problem, seeding.task
    if problem.limits is None or problem.duration is not None or len(problem.phases) > 1:
        return False
    if problem.phases[0].constraints or problem.stops or task.robot.has_passive:
        return False
    paced = task.objective is None or (seeding.objective.only_time and seeding.restrained)
    return paced and problem.rests


def cruise(seeding: Seeding) -> Spline:
    """The quickest such move within those limits. It pays no heed to torque."""
    limits = seeding.task.limits
    most = _SHARE * np.array([limits.velocity, limits.acceleration, limits.jerk])
    if seeding.task.objective is None:  # the default motion keeps to about these by itself
        rates = seeding.speeds / RAMP_TIME
        most[1:] = np.minimum(most[1:], [rates, rates / BLEND_TIME])
    start, goal = seeding.postures
    move = goal - start
    durations = ((_PEAKS * (abs(move) / most).max(axis=1)) ** _ROOTS).max(axis=1)
    best = durations.argmin()
    duration = max(durations[best], SHORTEST_PHASE)
    knots = (_STATES[best] / (1.0, duration, duration**2))[:, None] * move[:, None]
    knots[..., 0] += start
    knots[-1, :, 0] = goal
    return Spline(duration * _GRID, knots, np.array([0, len(_GRID) - 1]))

"""Grids that are fine enough for the passive joints' swings.

On a coarser one the solver finds false optima, which use torque between their equations.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from riem_planner.arrays import Mask
from riem_planner.constraints.passive_torque import PassiveTorque
from riem_planner.curves.spline import Spline
from riem_planner.model.equilibria import swing_rates
from riem_planner.signals.enclosures import Enclosures
from riem_planner.solver.interior_point import Schedule
from riem_planner.solver.problem import Problem
from riem_planner.solver.weak_form import Solution

_LONGEST, _SHORTEST = 1 / 11, 1 / 64
"""A seed's segment is halved if it takes more than the first share of the motion, but never for
its swing if it takes less than the second."""
_PHASE_ANGLE = 0.7
"""The most of the quickest small swing that one segment covers, in rad."""
_RESOLVED = 0.02
"""The torque between the equations, as a share of its scale, up to which a grid is trusted."""
_HALVINGS, _MOST_SEGMENTS = 3, 100
_SHORT = 0.3
"""Segments are left whole that have less than this share of the worst one's length."""
_LATER_BARRIER = 1e-2
_NEAR_TOLERANCE, _AT_TOLERANCE = 0.3, 0.8
"""Shares of the torque that counts as none."""
_NEIGHBOURS = 2


def solve_resolved(
    problem: Problem,
    seed: Spline,
    schedule: Schedule,
    solve: Callable[[Problem, Spline, Schedule], Solution],
) -> Solution:
    """Solve from a seed, on a grid that is halved until the passive torque is small all along."""
    solution = solve(problem, _divided(problem, seed), schedule)
    schedule = replace(schedule, barrier=min(schedule.barrier, _LATER_BARRIER))
    for _ in range(_HALVINGS):
        program, lengths = solution.program, solution.spline.lengths
        assert program.passive is not None
        peaks = program.passive.peaks(program.elements)
        if (
            peaks.max() < _RESOLVED
            or len(peaks) > _MOST_SEGMENTS
            or not solution.is_nearly_feasible
        ):
            break
        finer = solution.spline.split(lengths > _SHORT * lengths[peaks.argmax()])
        solution = solve(program.problem, finer, schedule)
    return solution


def unresolved(solution: Solution) -> Mask:
    """[segment]: those to halve for the passive torque's sake; none if it is small everywhere.

    The solver would move a quick swing from a halved segment into a long one next to it, where it
    can use more of that torque. So those near the tolerance are halved too, and their neighbours.
    """
    program, spline = solution.program, solution.spline
    assert program.passive is not None
    tolerated = PassiveTorque.along([Enclosures(program.problem.robot, spline)]).most
    peaks = program.passive.peaks(program.elements, tolerated[program.problem.robot.passive])
    marked = (peaks > _NEAR_TOLERANCE) & (peaks.max() > _AT_TOLERANCE)
    for _ in range(_NEIGHBOURS):
        lengths = np.pad(np.where(marked, spline.lengths, np.inf), 1, constant_values=np.inf)
        marked |= spline.lengths > 0.7 * np.minimum(lengths[:-2], lengths[2:])
    return np.asarray(marked)


def _divided(problem: Problem, seed: Spline) -> Spline:
    rate = max(abs(swing_rates(problem.robot, q)).max() for q in seed.knots[seed.waypoints, :, 0])
    share = np.clip(_PHASE_ANGLE / (rate * seed.duration + 1e-9), _SHORTEST, _LONGEST)
    while (marked := seed.lengths > share * seed.duration).any():
        seed = seed.split(marked)
    return seed

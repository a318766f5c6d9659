"""Giving back the solver's margin near a waypoint that lies on the edge of a constraint.

The solver keeps a formula a little inside its range. But a request may start or end right on the
edge, as in "never lower than at the start". The margin then grows from what the waypoint has, over
a part of the phase.
"""

import numpy as np

from riem_planner.arrays import Array
from riem_planner.curves.spline import Spline
from riem_planner.solver.evaluator import Evaluator
from riem_planner.solver.kernel.elements import Indices
from riem_planner.solver.problem import Problem
from riem_planner.solver.rows import FORMULA
from riem_planner.solver.terms import MARGIN

_TAPER = 0.2
"""The share of its phase over which the margin comes back."""
_ROUNDING = 1e-7
_DECIDED = 0.15
"""Bernstein points within this share of a segment follow from the state at its end alone."""


def relief(problem: Problem, seed: Spline, segment: Indices, source: Indices) -> Array | float:
    """What to add to the bound of each of a program's rows, as a fraction of its limit."""
    rows, terms = problem.rows, problem.terms
    states = np.nan_to_num(problem.waypoints)  # a rate that the solver chooses forces nothing
    states[..., 0] = seed.knots[seed.waypoints, :, 0]
    values = Evaluator(problem.robot, terms.running).values(states)[1]
    shortfalls = np.array([values - terms.usable[1], terms.usable[0] - values]) / terms.sizes
    on_edge = (shortfalls > _ROUNDING) & (shortfalls <= MARGIN + _ROUNDING)
    if not on_edge.any():
        return 0.0
    extra, stops = np.zeros(len(source)), seed.times[seed.waypoints]
    times = seed.times[segment] + rows.along[source] * seed.lengths[segment]
    spans = np.diff(stops)[np.searchsorted(seed.waypoints, segment, "right") - 1]
    for side, waypoint, formula in np.argwhere(on_edge):
        own = (rows.kind == FORMULA) & (rows.entry == formula) & ((rows.scale < 0) == side)
        away = abs(times - stops[waypoint])
        near = np.minimum(away / (_TAPER * spans), 1.0)
        given = shortfalls[side, waypoint, formula] * (1 - near**3)
        given[away < _DECIDED * seed.lengths[segment]] = 2 * MARGIN
        extra = np.maximum(extra, given * own[source])
    return extra

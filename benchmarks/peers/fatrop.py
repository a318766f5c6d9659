"""CasADi and Fatrop at their best: on the coarsest grid that reaches the known optimum.

This is generous on purpose, for the peer is told the answer. It tries grids from coarse to fine,
each from the quintic, and keeps the first whose plan is safe and within 1e-3 of the reference.
Only the solver's call on that grid is timed: compiling, set-up, judging and failed tries are free.
"""

import numpy as np
from judge import Cell, score

from peers.symbolic_dynamics import check_dynamics, point_functions
from peers.transcription import Transcription

WITHIN = 1e-3
_INTERVALS = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192)
_GRADINGS = (0.0, 0.8)
"""How much shorter than the mean the first and the last interval are."""
_EFFORT_TRIES = ((False, 0.0), (True, 0.0), (True, 2e-3), (True, 2e-2))
"""Whether torque is also bounded at the intervals' ends, and the share of its limit kept free."""


def prepare(request, cache):
    """A function that solves the request and returns the CPU seconds; None if no grid will do.

    `cache` is a folder for the compiled derivatives.
    """
    cell = Cell(request)
    check_dynamics(cell)
    functions = point_functions(cell, cache)
    for intervals in _INTERVALS:
        even = np.linspace(0, 1, intervals + 1)
        for grading in _GRADINGS:
            nodes = even - grading * np.sin(2 * np.pi * even) / (2 * np.pi)
            if solve := _on_grid(cell, functions, nodes):
                return solve
    return None


def _on_grid(cell, functions, nodes):
    request = cell.request
    for check_ends, margin in _EFFORT_TRIES:
        problem = Transcription(cell, functions, nodes, check_ends)
        points = problem.points(problem.solve(margin)[0])
        cost, faults = score(request, {"joint_names": request["joints"], "points": points})
        if cost is None or not cost <= request["notes"]["reference_cost"] * (1 + WITHIN):
            return None
        if not faults:
            return lambda problem=problem, margin=margin: problem.solve(margin)[1]
        if not all("effort limit" in fault for fault in faults):
            return None
    return None

"""Choosing the segments of a grid that refinement halves next."""

import numpy as np

from riem_planner.arrays import Array, Mask
from riem_planner.curves.spline import Spline
from riem_planner.model.limits import Limits
from riem_planner.solver.problem import Problem, typical_inertias

_MULTIPLE = 4
"""Grids get a multiple of this many segments, since the kernel works on several at once anyway.

It is a number of its own, so that a plan does not depend on how the kernel is vectorised.
"""
_ROUNDING_GAINS = (20.0, 100.0)
"""An error ε in a knot's position moves a segment's acceleration by about the first of these times
ε/h², and its jerk by the second times ε/h³, where h is its length."""
_RUN, _LEAST_SAMPLED = 4, 48
_SMALL_MOTION = 1e3
"""An acceleration limit counts as at most this many times the motion's own acceleration."""


def worst_segments(errors: Array, allowed: float) -> Mask:
    """The segments to halve so that the others hold little of the error, or of what is allowed."""
    if np.isinf(errors[0]):
        return np.ones(len(errors), bool)
    order = errors.argsort()
    marked = np.empty(len(errors), bool)
    marked[order] = errors[order].cumsum() > max(0.25 * allowed, 0.1 * errors.sum())
    marked[order[-1]] = True
    return marked


def sample(count: int) -> Mask:
    """One in four of so many segments, in runs. All of them, if that would be too few to tell."""
    return np.asarray((np.arange(count) // _RUN % 4 == 0) | (count < _LEAST_SAMPLED))


def can_halve(problem: Problem, spline: Spline) -> Mask:
    """Per segment, whether it is a large enough share of its phase, in a grid that has room."""
    settings, stops = problem.settings, spline.waypoints
    most = settings.most_passive_segments if problem.robot.has_passive else settings.most_segments
    if len(spline.lengths) >= most * (len(stops) - 1):
        return np.zeros(len(spline.lengths), bool)
    if len(stops) == 2:
        return np.asarray(spline.lengths > settings.shortest_segment * spline.duration)
    times = spline.times[stops]
    phases = (times[1:] - times[:-1]).repeat(stops[1:] - stops[:-1])
    return np.asarray(spline.lengths > settings.shortest_segment * phases)


def shortest_length(problem: Problem, spline: Spline) -> float:
    """The length of a segment, in seconds, below which its rates are lost in rounding.

    Positions are stored with 16 digits, and the rates are differences of them. That matters for
    moves that take milliseconds or cover micrometres.
    """
    limits = problem.reserve or problem.limits or Limits.unbounded(problem.joints)
    inertias, sizes = typical_inertias(problem.robot), abs(spline.knots).max(axis=0)
    own = _SMALL_MOTION * sizes[:, 2].max() or np.inf
    acceleration = np.minimum(np.minimum(limits.acceleration, limits.effort / inertias), own)
    jerk = np.minimum(limits.jerk, limits.effort_rate / inertias)
    error = np.spacing(sizes[:, 0]) / problem.settings.rounding_noise
    square, cube = (error / acceleration).max(), (error / jerk).max()
    return float(max((_ROUNDING_GAINS[0] * square) ** 0.5, (_ROUNDING_GAINS[1] * cube) ** (1 / 3)))


def rounded_up(marked: Mask, errors: Array, possible: Mask) -> Mask:
    """The marked segments and the next worst ones, for a round number of segments afterwards."""
    marked = marked.copy()
    if spare := -(len(marked) + np.count_nonzero(marked)) % _MULTIPLE:
        others = np.flatnonzero(possible & ~marked)
        marked[others[np.argsort(-errors[others], kind="stable")[:spare]]] = True
    return marked

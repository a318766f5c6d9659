"""Between a spline and the solver's vector of unknowns."""

import numpy as np

from riem_planner.arrays import Array
from riem_planner.curves.spline import Spline
from riem_planner.solver.kernel.elements import Layout
from riem_planner.solver.kernel.layout import number, unpack
from riem_planner.solver.kernel.steps import move
from riem_planner.solver.problem import Problem


class Unknowns:
    """The free values of one grid: the knots' states and the waypoints' times.

    Attributes:
        layout: for the kernel.
        initial: the given spline, as such a vector.
        timed: whether any waypoint's time is free.
    """

    def __init__(self, problem: Problem, spline: Spline) -> None:
        self._stops, shape = spline.arrays[2], spline.knots.shape
        count, stops = shape[0], len(spline.waypoints)
        self.layout = Layout(
            *(np.empty(shape, np.int64), np.empty(shape), np.empty((count, 3), np.int64)),
            *(np.empty(stops, np.int64), np.empty(stops)),
            *(np.empty(count - 1, np.int64), np.empty(count - 1)),
        )
        x, fixed = np.empty(spline.knots.size + stops), problem.duration is not None
        self.initial = x[: number(*spline.arrays, problem.given, fixed, self.layout, x)]
        self.timed = stops > 2 or not fixed

    def moved(self, x: Array, step: Array, share: float) -> Array:
        result = np.empty_like(x)
        move(self.layout, self._stops, x, step, share, result)
        return result

    def has_grid_of(self, other: "Unknowns") -> bool:
        """Whether one problem's two splines divide their phases alike, and so share a program."""
        ours, theirs = self.layout.fraction, other.layout.fraction
        return len(ours) == len(theirs) and bool(abs(ours - theirs).max() < 1e-12)

    def spline(self, x: Array) -> Spline:
        times, knots = np.empty(len(self.layout.known)), np.empty_like(self.layout.known)
        unpack(self.layout, self._stops, x, times, knots)
        return Spline(times, knots, self._stops)

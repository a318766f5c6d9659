"""What an actuator does in time. Every curve is linear in its values, which are duals."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import PPoly, make_interp_spline

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError
from riem_planner.inputs.values import mapping, non_negative, record, sequence
from riem_planner.mechanisms.formulas import DualReader


@dataclass(frozen=True)
class TimeFunction:
    """A piecewise polynomial, held before its first break and after `end`."""

    coefficients: Array
    """[power, from the highest; piece; dual]"""
    breaks: Array
    end: float = math.inf

    def values(self, times: Array, order: int = 0) -> Array:
        return self._at(self.coefficients[..., 0], times, order)

    def slopes(self, times: Array, order: int = 0) -> Array:
        """[time, parameter]"""
        return self._at(self.coefficients, times, order)[:, 1:]

    def _at(self, coefficients: Array, times: Array, order: int) -> Array:
        return PPoly(coefficients, self.breaks)(np.clip(times, self.breaks[0], self.end), order)


def polynomial(*coefficients: Array) -> TimeFunction:
    """One polynomial for all time, from its highest power."""
    return TimeFunction(np.array(coefficients)[:, None], np.array([0.0, 1.0]))


def read_effort(given: object, formulas: DualReader) -> TimeFunction:
    """A constant, or straight lines between values, so that bounds on those bound the curve."""
    if not isinstance(given, dict):
        return polynomial(formulas.scalar(given, "effort"))
    times, values = _table(given, "effort", formulas, angular=False)
    rates = np.diff(values, axis=0) / np.diff(times)[:, None]
    return TimeFunction(np.array([rates, values[:-1]]), times, times[-1])


def read_motion(given: object, formulas: DualReader, *, angular: bool) -> TimeFunction:
    """A steady speed, or the quintic spline through values, from rest to rest."""
    if "speed" in mapping(given, "motion"):
        steady = record(given, "motion", ("start", "speed"))
        return polynomial(
            *(formulas.scalar(steady[key], key, angular=angular) for key in ("speed", "start"))
        )
    times, values = _table(given, "motion", formulas, angular=angular)
    rest = [(order, np.zeros(formulas.width)) for order in (1, 2)]
    try:
        spline = make_interp_spline(times, values, k=5, bc_type=(rest, rest))
    except (np.linalg.LinAlgError, ValueError):
        raise PlannerError("the motion's times are too unevenly spaced for a spline.") from None
    taylor = [spline(times[:-1], order) / math.factorial(order) for order in range(5, -1, -1)]
    return TimeFunction(np.array(taylor), times, times[-1])


def _table(given: object, what: str, formulas: DualReader, *, angular: bool) -> tuple[Array, Array]:
    table = record(given, what, ("times", "values"))
    times = np.array([non_negative(time, "times") for time in sequence(table["times"], "times")])
    if len(times) < 2 or np.diff(times).min() < 1e-9:
        raise PlannerError("times needs two or more numbers, each above the one before.")
    return times, formulas.vector(table["values"], "values", len(times), angular=angular)

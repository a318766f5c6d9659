"""Choosing the parameters that minimise the sum of the objectives."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError
from riem_planner.inputs.values import quote
from riem_planner.mechanisms.mechanism import Mechanism
from riem_planner.mechanisms.simulation import Simulation, simulate

STATIONARY = 1e-4
"""The largest slope at an optimum, as a share of its cost per whole range of a parameter."""
NEGLIGIBLE = 1e-4
"""A cost that tends to 0 counts as at least this share of the first."""


@dataclass(frozen=True)
class Optimum:
    """The best design that `optimize` found.

    Attributes:
        first: The run with the parameters that the search began from.
        best: The run of least cost. Its `parameters` are the design.
        costs: The least sum of the objectives at the start, and after each iteration.
        converged: Whether `best` is a local minimum.
        message: "converged", or why the search ended short and what to do about it.
    """

    first: Simulation
    best: Simulation
    costs: tuple[float, ...]
    converged: bool
    message: str


def optimize(
    mechanism: Mechanism,
    *,
    parameters: Mapping[str, float] | None = None,
    duration: float | None = None,
    step: float | None = None,
    iterations: int = 100,
    progress: Callable[[int, float], None] | None = None,
) -> Optimum:
    """Find the parameters that minimise the sum of a mechanism's objectives.

    Only parameters with bounds change. The method is L-BFGS-B with the adjoint's gradients, so the
    minimum is a local one.

    Args:
        mechanism: What to optimise.
        parameters: Name → a first value in SI units, in place of the file's.
        duration: How long each run lasts, in s, in place of the file's.
        step: The time step in s, in place of the file's.
        iterations: The most iterations to take.
        progress: Called after each iteration with its number and the least cost so far.

    Raises:
        PlannerError: For bad input, or if the first design cannot be simulated.
    """
    if not mechanism.bounds:
        raise PlannerError("no parameter may change. Write one as {value: 1, min: 0, max: 2}.")
    if isinstance(iterations, bool) or not isinstance(iterations, int) or iterations < 1:
        raise PlannerError(f"iterations must be a whole number above 0, not {quote(iterations)}.")
    first = simulate(mechanism, parameters=parameters, duration=duration, step=step)
    search = _Search(mechanism, first)
    costs = [search.least]

    def iterated(_: Array) -> None:
        costs.append(search.least)
        if progress is not None:
            progress(len(costs) - 1, search.least)
        if search.slope <= STATIONARY / 10:
            raise StopIteration

    minimize(
        search.evaluate,
        search.start,
        jac=True,
        method="L-BFGS-B",
        bounds=[(0.0, 1.0)] * len(search.start),
        callback=iterated,
        options={"maxiter": iterations, "ftol": 1e-15, "gtol": 0.0},
    )
    costs[-1] = search.least
    converged = search.slope <= STATIONARY
    if converged:
        message = "converged"
    elif len(costs) > iterations:
        message = f"the cost was still falling after {iterations} iterations. Allow more."
    elif search.failure is not None:
        message = f"the search ended at designs that fail. Narrow the bounds. {search.failure}"
    else:
        message = "the cost stopped falling before its gradient vanished. Try a smaller step."
    return Optimum(first, search.best, tuple(costs), converged, message)


class _Search:
    """The cost on the unit box, in units of the first cost. Keeps the best run."""

    def __init__(self, mechanism: Mechanism, first: Simulation) -> None:
        self.mechanism, self.first, self.best = mechanism, first, first
        self.names = list(mechanism.bounds)
        self.columns = [list(mechanism.parameters).index(name) for name in self.names]
        self.lower, self.upper = np.transpose(list(mechanism.bounds.values()))
        for name, (least, most) in mechanism.bounds.items():
            if not least <= first.parameters[name] <= most:
                raise PlannerError(
                    f"parameter {name!r} starts at {first.parameters[name]:g}, outside its "
                    f"bounds [{least:g}, {most:g}]."
                )
        values = np.array([first.parameters[name] for name in self.names])
        self.start = (values - self.lower) / (self.upper - self.lower)
        self.scale = sum(map(abs, first.objectives.values())) or 1.0
        self.least, self.slope = math.inf, math.inf
        self.failure: str | None = None
        self._at_start = self._judge(first, self.start)

    def evaluate(self, x: Array) -> tuple[float, Array]:
        if np.array_equal(x, self.start):
            return self._at_start
        values = np.clip(self.lower + x * (self.upper - self.lower), self.lower, self.upper)
        changes = dict(zip(self.names, values.tolist(), strict=True))
        try:
            run = simulate(
                self.mechanism,
                parameters=self.first.parameters | changes,
                duration=self.first.times[-1],
                step=self.first.step,
            )
            return self._judge(run, x)
        except PlannerError as error:  # a cost above the first makes the line search step back
            self.failure = f"At {quote(changes)}, {error}"
            return self._at_start[0] + 1.0, np.zeros_like(x)

    def _judge(self, run: Simulation, x: Array) -> tuple[float, Array]:
        cost = sum(run.objectives.values())
        slopes = run.gradients().sum(axis=0)[self.columns] * (self.upper - self.lower) / self.scale
        if cost < self.least:
            self.best, self.least = run, cost
            relative = slopes / max(abs(cost) / self.scale, NEGLIGIBLE)
            self.slope = float(abs(np.clip(x - relative, 0.0, 1.0) - x).max())
        return cost / self.scale, slopes

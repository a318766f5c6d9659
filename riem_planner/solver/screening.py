"""Leaving limits out of a problem until a solution breaks them.

Most limits of most motions are far from active, and their rows cost as much as the dynamics. A
minimum without them that keeps them is a minimum with them.
"""

from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache

import numpy as np

from riem_planner.arrays import Array
from riem_planner.model.limits import Limits
from riem_planner.solver.kernel import elements
from riem_planner.solver.problem import Problem
from riem_planner.solver.program import Program

SCREENED = ("position", "velocity", "acceleration", "effort")
_NEAR = 0.1
"""When one limit comes back, so do those that have less than this share left."""
_FAR = 0.35
"""A limit that has more than this share left on the first grid is left out of the finer ones."""


def _names(kind: str) -> tuple[str, ...]:
    return ("lower", "upper") if kind == "position" else (kind,)


_IN_RESERVE = [name for kind in SCREENED for name in _names(kind)]
_NO_BOUNDS = np.array([[-np.inf if name == "lower" else np.inf] for name in _IN_RESERVE])


def relaxed(problem: Problem, kinds: Collection[str]) -> Problem:
    """The problem with these kinds of limit held in reserve."""
    if (limits := problem.limits) is None:
        return problem
    some = _without(limits, tuple(kinds))
    return replace(problem, limits=some, reserve=problem.reserve or limits)


@lru_cache(maxsize=16)
def _without(limits: Limits, kinds: tuple[str, ...]) -> Limits | None:
    none = np.full(len(limits.lower), np.inf)
    gone = {name: -none if name == "lower" else none for kind in kinds for name in _names(kind)}
    return _unless_empty(replace(limits, **gone))


def _unless_empty(limits: Limits) -> Limits | None:
    return None if np.isinf(np.concatenate(list(vars(limits).values()))).all() else limits


def without_far_limits(program: Program) -> Problem:
    """The program's problem, less the limits that its last evaluation stays far from.

    All stay where the cost leaves accelerations open, or where obstacles make a solve costly.
    """
    problem = program.problem
    if (limits := problem.limits) is None or problem.smoothing is not None or problem.clearance:
        return problem
    bounds, least = _margins(program, limits)
    near = least <= _FAR * bounds[1:]
    near[0] = least[0] <= _FAR
    kept = np.where(near[[0, 0, 1, 2, 3]], bounds, _NO_BOUNDS)
    some = _unless_empty(replace(limits, **dict(zip(_IN_RESERVE, kept, strict=True))))
    return replace(problem, limits=some, reserve=problem.reserve or limits)


def with_broken_limits(program: Program) -> Problem | None:
    """The problem with the left-out limits that the last evaluation breaks; None if it has none."""
    problem = program.problem
    if problem.reserve is None or (least := _margins(program, problem.reserve)[1]).min() >= 0:
        return None
    return tightened(problem, dict(zip(SCREENED, least, strict=True)))


def _margins(program: Program, limits: Limits) -> tuple[Array, Array]:
    """The bounds [name, joint] that can be in reserve, and the room [kind, joint] at the nodes."""
    bounds = _bounds_of(limits)
    least = np.empty((len(SCREENED), program.problem.joints))
    program.measure_torques()
    elements.margins(program.nodes, bounds, least)
    return bounds, least


@lru_cache(maxsize=16)
def _bounds_of(limits: Limits) -> Array:
    return np.array([getattr(limits, name) for name in _IN_RESERVE])


def tightened(problem: Problem, margins: dict[str, Array]) -> Problem | None:
    """The problem with more of its limits; None if the margins show that it lacks none."""
    reserve, kinds = problem.reserve, [kind for kind in SCREENED if kind in margins]
    if reserve is None or not any(margins[kind].min() < 0 for kind in kinds):
        return None
    limits, back, broken = problem.limits or Limits.unbounded(problem.joints), {}, False
    for kind in kinds:
        for name in _names(kind):
            full, now = getattr(reserve, name), getattr(limits, name)
            near = margins[kind] <= _NEAR * (1.0 if kind == "position" else full)
            broken |= bool(((margins[kind] < 0) & (full != now)).any())
            back[name] = np.where(near, full, now)
    return replace(problem, limits=replace(limits, **back)) if broken else None

"""A problem's costs and constraints, recorded as formulas for the kernel."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from riem_planner.arrays import Array
from riem_planner.constraints.constraint import Constraint, ParametricConstraint
from riem_planner.costs.objective import Objective
from riem_planner.errors import PlannerError
from riem_planner.signals.bound import Bound, is_lopsided, sizes_of
from riem_planner.signals.symbols import symbolic_parameters, symbolic_state
from riem_planner.solver.formulas import Formulas

MARGIN = 4e-4
"""The share of a formula's range that the solver leaves for what happens between its nodes."""


@dataclass(frozen=True, eq=False)
class Terms:
    """What the kernel computes beside the torques.

    Attributes:
        running: the running cost, and one formula for each entry of each constraint. An entry
            with a lopsided range has one for each end.
        owners: per such formula, its constraint and which entry of it that is.
        range: [2, formula]: the ends of its range.
        sizes: [formula]: the scale of which its margin and its violation are fractions.
        parameters: for each family of parametric constraints, its part of the tape's parameters.
        terminal: the cost of the final state, if there is one.
    """

    running: Formulas
    owners: list[tuple[Constraint, int]]
    range: Array
    sizes: Array
    parameters: dict[Hashable, slice]
    terminal: Formulas | None

    @cached_property
    def usable(self) -> Array:
        """[2, formula]: the range less the solver's margin."""
        return np.asarray(self.range + np.outer([MARGIN, -MARGIN], self.sizes))


_MOST_KEPT = 8
_RECORDED: WeakKeyDictionary[Objective, dict[tuple[Constraint, ...], Terms]] = WeakKeyDictionary()


def recorded_terms(objective: Objective, constraints: tuple[Constraint, ...]) -> Terms:
    """The terms of an objective under one constraint of each family. They are recorded once."""
    known = _RECORDED.setdefault(objective, {})
    if (terms := known.get(constraints)) is None:
        if len(known) >= _MOST_KEPT:  # the default objective outlives its plans
            known.clear()
        terms = known[constraints] = _record(objective, constraints)
    return terms


def _record(objective: Objective, constraints: tuple[Constraint, ...]) -> Terms:
    robot, state = objective.robot, symbolic_state(objective.robot)
    owners, entries, pairs, sizes = [], [], [], []
    parameters, count = {}, 0
    for constraint in constraints:
        if isinstance(constraint, ParametricConstraint):
            own = parameters[constraint.family] = slice(count, count + len(constraint.parameters))
            bound, count = constraint.formula(state, symbolic_parameters(own)), own.stop
        else:
            bound = constraint.bound(state)
        for entry, ends, size in _ranges(bound):
            owners.append((constraint, entry))
            entries.append(bound.entries[entry])
            pairs.append(ends)
            sizes.append(size)
    terminal = None
    if objective.terminal is not None:
        terminal = Formulas(robot, objective.terminal(state))
        if not terminal.uses_only("position", "velocity", "kinetic_norm"):
            raise PlannerError(
                "terminal_cost may depend on positions and velocities, but not on accelerations or "
                "torques, which can jump at the end."
            )
    running = Formulas(robot, objective.formula, entries, torques=True)
    ranges = np.reshape(pairs, (-1, 2)).T.copy()
    return Terms(running, owners, ranges, np.array(sizes, float), parameters, terminal)


def _ranges(bound: Bound) -> Iterator[tuple[int, Array, float]]:
    """Each entry with its range [2] and size. A lopsided range comes as one for each end."""
    for entry, ends in enumerate(bound.range.T):
        if bound.size is None and is_lopsided(ends):
            for half in np.array([[ends[0], np.inf], [-np.inf, ends[1]]]):
                yield entry, half, sizes_of(half[:, None])[0]
        else:
            yield entry, ends, bound.sizes[entry]

"""A problem's costs and constraints, recorded as formulas for the kernel."""

from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from riem_planner.arrays import Array
from riem_planner.constraints.constraint import Constraint
from riem_planner.costs.objective import Objective
from riem_planner.errors import PlannerError
from riem_planner.signals.bound import is_lopsided, sizes_of
from riem_planner.signals.symbols import symbolic_state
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
        terminal: the cost of the final state, if there is one.
    """

    running: Formulas
    owners: list[tuple[Constraint, int]]
    range: Array
    sizes: Array
    terminal: Formulas | None

    @cached_property
    def usable(self) -> Array:
        """[2, formula]: the range less the solver's margin."""
        return np.asarray(self.range + np.outer([MARGIN, -MARGIN], self.sizes))


_MOST_KEPT = 8
_RECORDED: WeakKeyDictionary[Objective, dict[tuple[Constraint, ...], Terms]] = WeakKeyDictionary()


def recorded_terms(objective: Objective, constraints: tuple[Constraint, ...]) -> Terms:
    """The terms of an objective under some constraints. They are recorded once."""
    known = _RECORDED.setdefault(objective, {})
    if (terms := known.get(constraints)) is None:
        if len(known) >= _MOST_KEPT:  # the default objective outlives its plans
            known.clear()
        terms = known[constraints] = _record(objective, constraints)
    return terms


def _record(objective: Objective, constraints: tuple[Constraint, ...]) -> Terms:
    robot, state = objective.robot, symbolic_state(objective.robot)
    owners, entries, pairs = [], [], []
    for constraint in constraints:
        bound = constraint.bound(state)
        for entry, (least, most) in enumerate(bound.range.T.tolist()):
            apart = is_lopsided(bound.range[:, entry])
            for pair in [(least, np.inf), (-np.inf, most)] if apart else [(least, most)]:
                owners.append((constraint, entry))
                entries.append(bound.entries[entry])
                pairs.append(pair)
    terminal = None
    if objective.terminal is not None:
        terminal = Formulas(robot, objective.terminal(state))
        if not terminal.uses_only("position", "velocity", "kinetic_norm"):
            raise PlannerError(
                "terminal_cost may depend on positions and velocities, but not on accelerations or "
                "torques, which can jump at the end."
            )
    running = Formulas(robot, objective.formula, entries, torques=True)
    ends = np.reshape(pairs, (-1, 2)).T.copy()
    return Terms(running, owners, ends, sizes_of(ends), terminal)

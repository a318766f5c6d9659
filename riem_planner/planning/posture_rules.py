"""The constraints that depend on the posture alone, and so can be kept before any motion exists."""

from collections.abc import Iterable
from functools import partial

from riem_planner.constraints.constraint import Constraint
from riem_planner.goals.goal import Goal
from riem_planner.goals.narrowed import NarrowedGoal
from riem_planner.signals.bound import Bound
from riem_planner.signals.state import State
from riem_planner.signals.symbols import signals_in, symbol, symbolic_state
from riem_planner.task import Phase

_INSET = 0.05
"""Inverse kinematics aims this share of a constraint's size inside its range."""


def within_constraints(goal: Goal, phases: Iterable[Phase]) -> Goal | None:
    """The goal, narrowed to postures that keep the phases' constraints with a little room.

    Constraints on rates or torques are left out. None if that leaves no constraint.
    """
    constraints = dict.fromkeys(
        one
        for phase in phases
        for one in phase.constraints
        if isinstance(one, Constraint) and _is_of_posture(one, phase)
    )
    bounds = tuple(partial(_inset, one) for one in constraints)
    return NarrowedGoal(goal, bounds) if bounds else None


def _is_of_posture(constraint: Constraint, phase: Phase) -> bool:
    entries = constraint.bound(symbolic_state(phase.robot)).entries
    return all(signal.kind == "position" for signal in signals_in(map(symbol, entries)))


def _inset(constraint: Constraint, state: State) -> Bound:
    bound = constraint.bound(state)
    inset = _INSET * bound.sizes * (bound.range[0] < bound.range[1])
    return Bound(bound.value, bound.range[0] + inset, bound.range[1] - inset)

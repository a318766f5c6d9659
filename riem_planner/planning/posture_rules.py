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

    None if they have no constraint on the posture.
    """
    constraints = dict.fromkeys(one for phase in phases for one in posture_constraints(phase))
    bounds = tuple(partial(_inset, one) for one in constraints)
    return NarrowedGoal(goal, bounds) if bounds else None


def posture_constraints(phase: Phase) -> list[Constraint]:
    """What a phase's constraints ask of a slow motion. Limits on rates or torques are left out."""
    slow = (one.at_rest or one for one in phase.constraints if isinstance(one, Constraint))
    return [one for one in slow if _is_of_posture(one, phase)]


def needs_settling(phase: Phase) -> bool:
    """Whether a constraint could hold while the arm brakes, and break once it stands still."""
    return any(isinstance(one, Constraint) and one.at_rest for one in phase.constraints)


def _is_of_posture(constraint: Constraint, phase: Phase) -> bool:
    entries = constraint.bound(symbolic_state(phase.robot)).entries
    return all(signal.kind == "position" for signal in signals_in(map(symbol, entries)))


def _inset(constraint: Constraint, state: State) -> Bound:
    bound = constraint.bound(state)
    inset = _INSET * bound.sizes * (bound.range[0] < bound.range[1])
    return Bound(bound.value, bound.range[0] + inset, bound.range[1] - inset)

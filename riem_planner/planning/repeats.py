"""Leaving out via points that repeat their neighbours."""

from dataclasses import replace
from itertools import pairwise

from riem_planner.goals.goal import Goal
from riem_planner.goals.joints import JointGoal
from riem_planner.task import Phase, Task

SMALL_MOVE = 1e-3
"""Waypoints that are closer than this count as one, in rad or m."""


def without_repeats(task: Task) -> Task:
    """Without the via points that all but repeat the waypoint before them, or the goal.

    Between two such points the duration would be lost in the rounding of the others.
    """
    kept: list[Phase] = []
    previous: Goal = JointGoal(task.start)
    for phase, following in pairwise(task.phases):
        if not (_alike(phase, following) and phase.goal.distance(previous) < SMALL_MOVE):
            kept.append(phase)
            previous = phase.goal
    last = task.phases[-1]
    if kept and _alike(kept[-1], last) and previous.distance(last.goal) < SMALL_MOVE:
        kept.pop()
    if not (dropped := len(task.phases) - 1 - len(kept)):
        return task
    note = f"{dropped} via points lie within {SMALL_MOVE:g} of a neighbour, and count as it."
    return replace(task, phases=(*kept, last), warnings=(*task.warnings, note))


def _alike(one: Phase, other: Phase) -> bool:
    """Whether two phases differ in nothing but their goals."""
    same_cell = one.robot is other.robot and one.scene is other.scene
    if one.step != other.step or one.path or other.path:
        return False
    return same_cell and one.constraints == other.constraints

"""Warnings about the constraints of a plan that an early stop may break."""

from riem_planner.constraints.constraint import Constraint, Limit
from riem_planner.model.robot import Robot
from riem_planner.signals.symbols import signals_in, symbol, symbolic_state
from riem_planner.task import Task

_KEPT = {"position", "velocity", "kinetic_norm"}
"""A stop passes the plan's own postures, and none of them faster."""


def holds_when_slower(limit: Limit, robot: Robot) -> bool:
    """Whether a constraint or a joint limit is on postures and speeds alone."""
    if not isinstance(limit, Constraint):
        return limit.name in _KEPT
    entries = limit.bound(symbolic_state(robot)).entries
    return {signal.kind for signal in signals_in(map(symbol, entries))} <= _KEPT


def stop_warnings(task: Task) -> list[str]:
    """One warning for each constraint on accelerations or torques, which a stop does not heed.

    A robot with passive joints gets none. Its stop is planned anew, and says what it breaks.
    """
    if task.robot.has_passive:
        return []
    found = [
        f"a stop after a cancel or before an obstacle brakes as hard as the joints "
        f"allow, and may break {one.describe(task.robot, 0)}."
        for one in dict.fromkeys(one for phase in task.phases for one in phase.constraints)
        if isinstance(one, Constraint) and not holds_when_slower(one, task.robot)
    ]
    return list(dict.fromkeys(found))

"""Warnings about the constraints of a plan that an early stop may break."""

from riem_planner.constraints.constraint import Constraint
from riem_planner.signals.symbols import signals_in, symbol, symbolic_state
from riem_planner.task import Task

_KEPT = {"position", "velocity", "kinetic_norm"}
"""A stop passes the plan's own postures, and none of them faster."""
_PLANNED_ANEW = (
    "with passive joints, a stop after a cancel or before an obstacle is a new plan. It keeps the "
    "joints' limits and avoids the obstacles, but may break what the steps are asked to keep."
)


def stop_warnings(task: Task) -> list[str]:
    """One warning for each constraint on accelerations or torques, which a stop does not heed."""
    if task.robot.has_passive:
        asked = any(phase.constraints or phase.scene.clearance for phase in task.phases)
        return [_PLANNED_ANEW] if task.steps and asked else []
    found = []
    for one in dict.fromkeys(one for phase in task.phases for one in phase.constraints):
        if isinstance(one, Constraint):
            entries = one.bound(symbolic_state(task.robot)).entries
            if {signal.kind for signal in signals_in(map(symbol, entries))} - _KEPT:
                found.append(
                    f"a stop after a cancel or before an obstacle brakes as hard as the joints "
                    f"allow, and may break {one.describe(task.robot, 0)}."
                )
    return list(dict.fromkeys(found))

"""Whether single states keep a task's constraints: its given waypoints, or postures to choose."""

from collections.abc import Iterator

import numpy as np

from riem_planner.arrays import Array, Mask
from riem_planner.constraints.constraint import Constraint
from riem_planner.errors import PlannerError, Status
from riem_planner.signals.enclosures import Enclosure
from riem_planner.signals.measured import Measurements
from riem_planner.task import Phase, Task
from riem_planner.verification.limits import TOLERANCE


def check_waypoints_keep(task: Task) -> None:
    """Refuse a waypoint that breaks a constraint by what the request itself says of it."""
    if not any(phase.constraints for phase in task.phases):
        return
    for index, posture in enumerate(task.waypoints):
        for constraint, amounts, broken in _measured(task, index, posture[None]):
            if broken.any():
                entry, robot = int(broken[0].argmax()), task.robot
                raise PlannerError(
                    f"{task.waypoint_name(index)} exceeds {constraint.describe(robot, entry)} by "
                    f"{constraint.amount(amounts[0, entry], robot, entry)}. Change its position"
                    f"{_or_velocity(task, index)}, or loosen the limit.",
                    Status.GOAL_OUT_OF_RANGE if index else Status.START_OUT_OF_RANGE,
                )


def keep_constraints(task: Task, index: int, postures: Array, resting: bool = False) -> Mask:
    """[row]: whether each of some postures for a waypoint may keep the constraints there.

    With `resting`, they also have to suit an arm that stands still, even if it only passes.
    """
    kept = np.ones(len(postures), bool)
    for _, _, broken in _measured(task, index, postures, resting):
        kept &= ~broken.any(axis=1)
    return kept


def broken_constraints(task: Task, index: int, posture: Array) -> list[str]:
    """What to call the constraints that a posture for a waypoint breaks."""
    names = (
        constraint.describe(task.robot, int(broken[0].argmax()))
        for constraint, _, broken in _measured(task, index, posture[None])
        if broken.any()
    )
    return list(dict.fromkeys(names))


def _measured(
    task: Task, index: int, postures: Array, resting: bool = False
) -> Iterator[tuple[Constraint, Array, Mask]]:
    """Each constraint of the phases that meet at a waypoint, its excess, and where that counts.

    The arrays are [row, entry]. What depends on a value that the solver chooses is NaN.
    """
    for phase in _meeting_at(task, index):
        constraints = [one.plain for one in phase.constraints if isinstance(one, Constraint)]
        if not constraints:
            continue
        if resting or _rests(task, index):
            constraints += [
                one.at_rest
                for one in phase.constraints
                if isinstance(one, Constraint) and one.at_rest
            ]
        rates = (np.broadcast_to(rate, postures.shape) for rate in _rates(task, index))
        measured = Measurements(phase.robot, postures, *rates)
        for constraint in constraints:
            with np.errstate(all="ignore"):
                bound = constraint.bound(measured.state)
                values = measured.values(bound.entries)
                amounts, sizes, _ = constraint.excess(Enclosure(values[None]), bound.range)
            yield constraint, amounts, amounts > TOLERANCE * sizes


def _rests(task: Task, index: int) -> bool:
    """Whether the arm stands still at a waypoint, or before or after it."""
    if index == 0:
        given = task.start_acceleration
        return not (task.start_velocity.any() or (given is not None and given.any()))
    return task.phases[index - 1].rest or not _rates(task, index)[0].any()


def _meeting_at(task: Task, index: int) -> list[Phase]:
    phases = task.phases[max(index - 1, 0) : index + 1]
    return list({(phase.robot, phase.constraints): phase for phase in phases}.values())


def _rates(task: Task, index: int) -> tuple[Array, Array]:
    """The velocity and the acceleration that the request gives at a waypoint; NaN if none."""
    free = np.full(len(task.start), np.nan)
    if index == 0:
        given = task.start_acceleration
        return task.start_velocity, free if given is None else given
    if task.phases[index - 1].rest:
        return np.zeros_like(free), np.zeros_like(free)
    return task.goal_velocity if index == len(task.phases) else free, free


def _or_velocity(task: Task, index: int) -> str:
    if not np.nan_to_num(_rates(task, index)[0]).any():
        return ""
    return f" or lower {'goal' if index else 'start'}_velocity"

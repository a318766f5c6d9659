"""A job's waits, which are left out while it is optimised, and spliced in afterwards."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from riem_planner.arrays import Array
from riem_planner.costs.objective import Objective
from riem_planner.curves.spline import Spline
from riem_planner.errors import PlannerError, Status
from riem_planner.planning.optimum import VerifiedOptimum
from riem_planner.signals.measured import Measurements
from riem_planner.task import Task
from riem_planner.verification.ends import missed_waypoint

_ROUNDING = 1e-9
_LEAST_TIME = 1e-3
"""For each step that has no duration of its own, in seconds."""


def without_waits(task: Task) -> Task:
    """The task of the motion alone. Its duration is given if those of all its steps are.

    Raises:
        PlannerError: if the steps' durations and waits do not fit the request's duration.
    """
    if not task.steps:
        return task
    waited = sum(step.wait for step in task.steps)
    timed = sum(step.duration or 0.0 for step in task.steps)
    untimed = sum(step.duration is None for step in task.steps)
    duration = None if task.duration is None else task.duration - waited
    if not untimed:
        if duration is not None and abs(duration - timed) > _ROUNDING:
            raise PlannerError(
                f"the steps' durations and waits add up to {timed + waited:g} s, but the duration "
                f"is {task.duration:g} s. Leave it out, or leave out one step's."
            )
        duration = timed
    elif duration is not None and duration < timed + untimed * _LEAST_TIME:
        raise PlannerError(
            f"the duration of {task.duration:g} s is too short: the steps' own durations and waits "
            f"take {timed + waited:g} s of it. Ask for more, or leave it out.",
            Status.DURATION_TOO_SHORT,
        )
    steps = tuple(replace(step, wait=0.0) for step in task.steps)
    return replace(task, steps=steps, duration=duration, waited=waited)


def with_waits(
    asked: Task, task: Task, optimum: VerifiedOptimum, objective: Objective
) -> tuple[Task, VerifiedOptimum]:
    """A solved task and its optimum, with the waits of the task that was asked.

    A wait is one more segment at the end of its step's last phase. The arm stays in a state that
    has been verified with the loads and the scenes on both sides of it.
    """
    if not task.waited:
        return task, optimum
    duration = asked.duration or (task.duration and task.duration + task.waited)
    task = replace(task, steps=asked.steps, duration=duration, waited=0.0)
    moving, waits = optimum.spline, np.zeros(len(optimum.spline.times))
    for step, phases in task.step_phases():
        waits[moving.waypoints[phases.stop]] = step.wait
    copies = 1 + (waits > 0)
    last = np.cumsum(copies) - 1
    times = np.repeat(moving.times + np.cumsum(waits) - waits, copies)
    times[last] = moving.times + np.cumsum(waits)
    spline = Spline(times, np.repeat(moving.knots, copies, axis=0), last[moving.waypoints])
    if miss := missed_waypoint(task, spline):
        raise PlannerError(f"with its waits, the motion {miss}.", Status.NOT_CONVERGED)
    adjoint = _Delayed(optimum.adjoint, times, np.repeat(moving.times, copies))
    cost = optimum.cost + sum(wait * rate for wait, rate in wait_costs(task, spline, objective))
    return task, replace(optimum, spline=spline, cost=cost, adjoint=adjoint)


def wait_costs(task: Task, spline: Spline, objective: Objective) -> list[tuple[float, float]]:
    """For each wait, its seconds and what each of them costs, with the load of its own step."""
    costs = []
    for step, phases in task.step_phases():
        if step.wait:
            posture = spline.knots[None, spline.waypoints[phases.stop], :, 0]
            still = np.zeros_like(posture)
            state = Measurements(task.phases[phases[-1]].robot, posture, still, still, jerk=still)
            costs.append((step.wait, float(np.ravel(state.evaluate(objective.rate))[0])))
    return costs


@dataclass(frozen=True)
class _Delayed:
    """The costates on a clock that runs on during the waits, in which they stand still."""

    adjoint: Callable[[Array], Array]
    times: Array
    moving_times: Array

    def __call__(self, t: Array) -> Array:
        return self.adjoint(np.interp(t, self.times, self.moving_times))

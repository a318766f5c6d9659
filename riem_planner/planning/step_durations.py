"""Telling which step's duration is too short, when a job has no plan."""

import math
from collections.abc import Callable
from dataclasses import replace

from riem_planner.costs.objective import Objective
from riem_planner.costs.time import Time
from riem_planner.errors import PlannerError, Status
from riem_planner.planning.in_hand import Found
from riem_planner.planning.watch import Watch
from riem_planner.task import Task

_SPARE = 1.005
"""The duration that is offered is this multiple of the fastest job's."""
_DOUBTFUL = (Status.NOT_CONVERGED, Status.DURATION_TOO_SHORT)

Searcher = Callable[[Task, Watch], tuple[Task, Found]]


def explaining_durations(search: Searcher, task: Task, watch: Watch) -> tuple[Task, Found]:
    """The result of a search. If that fails, the steps' durations are held to the fastest job's."""
    try:
        return search(task, watch)
    except PlannerError as error:
        timed = any(step.duration and not step.stands_still for step in task.steps)
        if error.status in _DOUBTFUL and timed and task.check_limits and not watch.stopped:
            _check_durations(search, task, watch)
        raise


def _check_durations(search: Searcher, task: Task, watch: Watch) -> None:
    steps = tuple(one if one.stands_still else replace(one, duration=None) for one in task.steps)
    untimed = replace(task, steps=steps, duration=None, objective=Objective(task.robot, (Time(),)))
    try:
        solved, found = search(untimed, watch)
    except PlannerError:
        if watch.cancelled:
            raise
        return
    spline = found.result.solution.spline
    times = spline.times[spline.waypoints]
    for number, (step, (_, phases)) in enumerate(
        zip(task.steps, solved.step_phases(), strict=True), 1
    ):
        needed = times[phases.stop] - times[phases.start]
        if step.duration and not step.stands_still and step.duration < needed:
            raise PlannerError(
                f"step {number}: the duration of {step.duration:g} s is too short: in the fastest "
                f"job found, this step takes {math.ceil(1e3 * _SPARE * needed) / 1e3:g} s. "
                "Ask for that or more, or leave it out.",
                Status.DURATION_TOO_SHORT,
            )

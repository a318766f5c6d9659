"""Whether the solver chooses the duration, and if not, what it is."""

from dataclasses import replace

import numpy as np

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError
from riem_planner.goals.joints import JointGoal
from riem_planner.planning.default_motion import default_objective
from riem_planner.planning.search import Search
from riem_planner.planning.watch import Watch
from riem_planner.task import Task
from riem_planner.worlds import Worlds

STANDSTILL = 0.1
"""The duration of a plan that has nowhere to go, in seconds."""
_NEARLY = 1e-6


def duration_of(
    task: Task, routes: list[Array], worlds: Worlds | None, watch: Watch
) -> float | None:
    """None if the cost weighs time. If it does not, and none is given, the default motion's."""
    if task.duration is not None:
        return task.duration
    terms = task.objective
    if terms is not None and not terms.time:
        open_ended = isinstance(task.goal, JointGoal) and np.isnan(task.waypoints[-1]).any()
        if open_ended and (terms.terminal is not None or terms.custom):
            raise PlannerError(
                "nothing says how long a motion to a free goal should take. Give a 'duration', or "
                "a weight on 'time'."
            )
    if (terms is None or terms.terminal is None) and abs(routes[0] - task.start).max() < _NEARLY:
        if abs(np.nan_to_num([task.start_velocity, task.goal_velocity])).max() < 100 * _NEARLY:
            return STANDSTILL
        if not (abs(task.goal_velocity - task.start_velocity) > _NEARLY).any():
            raise PlannerError("the start already is the goal, in motion. Give a 'duration'.")
    if terms is None or terms.time:
        return None
    default = replace(task, objective=None)
    search = Search(default, routes, worlds, default_objective(task), None, watch)
    return search.best().solution.spline.duration

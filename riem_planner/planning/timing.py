"""Whether the solver chooses the duration, and if not, what it is."""

from dataclasses import replace

import numpy as np

from riem_planner.errors import PlannerError
from riem_planner.planning.branch import Branch
from riem_planner.planning.default_motion import default_objective
from riem_planner.planning.in_hand import Found
from riem_planner.planning.search import Search
from riem_planner.planning.watch import Watch
from riem_planner.solver.conditions import goal_formulas
from riem_planner.task import Task

STANDSTILL = 0.1
"""The duration of a plan that has nowhere to go, in seconds."""
_NEARLY = 1e-6
_NEARLY_AT_REST = 1e-4


def duration_of(
    task: Task, branches: list[Branch], watch: Watch
) -> tuple[float | None, Found | None]:
    """The duration, which is None if the cost weighs time.

    If the cost does not, and no duration is given, it is that of the default motion. That motion
    is then returned too.
    """
    if task.duration is not None:
        return task.duration, None
    terms = task.objective
    if terms is not None and not terms.time:
        goal = task.goal.met_by(task.robot, branches[0].postures[-1])
        free = np.isnan(goal.joints(len(task.start))).any()
        open_ended = free and goal_formulas(task.robot, goal) is None
        if open_ended and (terms.terminal is not None or terms.custom):
            raise PlannerError(
                "nothing says how long a motion to a free goal should take. Give a 'duration', or "
                "a weight on 'time'."
            )
    if (terms is None or terms.terminal is None) and abs(
        branches[0].postures - task.start
    ).max() < _NEARLY:
        if abs(np.nan_to_num([task.start_velocity, task.goal_velocity])).max() < _NEARLY_AT_REST:
            return STANDSTILL, None
        if not (abs(task.goal_velocity - task.start_velocity) > _NEARLY).any():
            raise PlannerError("the start already is the goal, in motion. Give a 'duration'.")
    if terms is None or terms.time:
        return None, None
    default = replace(task, objective=None)
    found = Search(default, branches, default_objective(task), None, watch).best()
    return found.result.solution.spline.duration, found

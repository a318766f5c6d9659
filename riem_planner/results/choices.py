"""Warnings about the postures that the planner chose for a plan's goals."""

from collections.abc import Iterator

import numpy as np

from riem_planner.constraints.folds import folds_of, sides
from riem_planner.curves.spline import Spline
from riem_planner.goals.rounded import RoundedGoal
from riem_planner.task import Task


def choice_warnings(task: Task, spline: Spline) -> Iterator[str]:
    """Tell of a change of branch, and of an entry of `any_of` that is met only nearly."""
    chosen = task.chosen
    if not np.count_nonzero(chosen):
        return
    postures = spline.knots[spline.waypoints, :, 0]
    for index, phase in enumerate(task.phases, 1):
        goal = phase.goal.met_by(phase.robot, postures[index])
        if goal is not phase.goal and isinstance(goal, RoundedGoal):
            shortfall = goal.goal.shortfall(phase.robot, postures[index])[0]
            yield (
                f"{task.waypoint_name(index)} cannot be met exactly: {shortfall}. That is taken "
                "for a rounding error."
            )
    for fold, signs in zip(folds_of(task.robot), sides(task.robot, postures).T, strict=True):
        definite = signs.nonzero()[0]
        flips = definite[1:][np.diff(signs[definite]) != 0]
        if names := [task.waypoint_name(index) for index in flips[chosen[flips]].tolist()]:
            first, *later = dict.fromkeys(names)
            again = f" It flips again before {', '.join(later)}." if later else ""
            yield (
                f"the {fold.name} flips to its other branch on the way to {first}.{again} "
                "To forbid that, give `configuration: keep`."
            )

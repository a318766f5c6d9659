"""Choosing the poses that later steps are built on, where a goal leaves them open.

An object is gripped where it stands, so the grasp decides how it is carried. And a shift starts
from the pose before. Such a pose is fixed here, before the motion is optimised.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError, Status
from riem_planner.goals.goal import Goal
from riem_planner.goals.rounded import RoundedGoal
from riem_planner.planning.passive.balancing import balanced
from riem_planner.planning.postures import find_branches
from riem_planner.request.staging import Staging
from riem_planner.task import Phase, Task

_RETRIES = 12
"""How many other choices are tried for each open pose, on average, if later steps fail."""
_SAME_POSE = 1e-3
_NO_POSTURE = (Status.GOAL_OUT_OF_REACH, Status.GOAL_IN_COLLISION, Status.CANNOT_HOLD)

_Choice = tuple[Task, int, Array]
"""A task that is built up to the next open pose, the waypoint just fixed, and its posture."""


def settled(task: Task, watch: Callable[[], None]) -> Task:
    """The task with all its phases built.

    Each open pose is the quickest to get to of those for which the later steps have postures.

    Raises:
        PlannerError: the refusal of the first choice that got furthest, if none will do.
    """
    if task.pending is None:
        return task
    stack: list[Iterator[_Choice]] = [iter([(task, 0, task.start)])]
    refusal, furthest, failures = None, -1, 0
    while stack and failures <= _RETRIES * (furthest + 1):
        if (choice := next(stack[-1], None)) is None:
            stack.pop()
            continue
        built, first, posture = choice
        try:
            stretch, postures = _postures_ahead(built, first, posture, watch)
        except PlannerError as error:
            if error.status not in _NO_POSTURE:
                raise
            if len(stack) - 1 > furthest:
                refusal, furthest = error, len(stack) - 1
            failures += 1
            continue
        if built.pending is None:
            return built
        stack.append(_choices(built.pending, stretch, postures))
    assert refusal is not None
    raise refusal


def _postures_ahead(
    task: Task, first: int, start: Array, watch: Callable[[], None]
) -> tuple[Task, Array]:
    """The stretch from a waypoint to the next open pose or the end, and the postures there."""
    stage: Staging | None = task.pending
    phases: tuple[Phase, ...] = task.phases[first:]
    if stage is not None:
        phases = (*task.phases[first : stage.index], stage.open_phase())
    if not phases:
        return task, start[None]
    stretch = replace(task, phases=phases, start=start, steps=(), pending=None, warnings=())
    if first:
        stretch = replace(stretch, start_velocity=0 * start, start_acceleration=None)
    if stage is not None and stage.index + 1 < len(task.phases):
        stretch = replace(stretch, goal_velocity=np.full(len(start), np.nan))
    try:
        stretch, branches = balanced(*find_branches(stretch, watch))
    except PlannerError as error:
        if first and error.status == Status.START_IN_COLLISION:
            text = str(error).replace("the start", task.waypoint_name(first))
            raise PlannerError(text, Status.GOAL_IN_COLLISION, error.exhibit) from None
        raise
    ranked = sorted(branches, key=lambda branch: branch.awkward)
    return stretch, np.array([branch.postures[-1] for branch in ranked])


def _choices(stage: Staging, stretch: Task, postures: Array) -> Iterator[_Choice]:
    """One for each of the postures that leads to another goal than those before it."""
    tried: list[Goal] = []
    for posture in postures:
        following = stage.with_choice(posture, isinstance(stretch.goal, RoundedGoal))
        fixed = following.task.phases[stage.index].goal
        if all(fixed.distance(other) > _SAME_POSE for other in tried):
            tried.append(fixed)
            built = following.as_far_as_known()
            if isinstance(stretch.goal, RoundedGoal):
                built = _warned(built, stretch.warnings[-1])
            yield built, stage.index + 1, posture


def _warned(task: Task, warning: str) -> Task:
    if (stage := task.pending) is not None:
        task = replace(task, pending=replace(stage, task=_warned(stage.task, warning)))
    return replace(task, warnings=(*task.warnings, warning))

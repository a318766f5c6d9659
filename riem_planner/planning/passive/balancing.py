"""Moving the postures that the planner chose to where the passive joints can rest."""

from dataclasses import replace
from functools import partial

import numpy as np

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError
from riem_planner.model.equilibria import stiffness, unbalanced
from riem_planner.model.robot import Robot
from riem_planner.planning.branch import Branch
from riem_planner.planning.passive.admission import no_equilibrium, rests
from riem_planner.planning.passive.swings import swings_up
from riem_planner.solver.conditions import Conditions, goal_formulas
from riem_planner.task import Phase, Task
from riem_planner.worlds import Worlds

SWING_UP_STARTS = 8
"""A swing-up has many minima, so it gets at least this many starts."""
_ITERATIONS = 40
_LONGEST_STEP = 0.3
_SOLVED, _SAME = 1e-10, 1e-3
"""These three are in rad or m."""


def balanced(task: Task, branches: list[Branch]) -> tuple[Task, list[Branch]]:
    """The branches with an equilibrium wherever the arm rests, and the task to search them with.

    Where some branch needs no swing-up, those that do are left out.

    Raises:
        PlannerError: CANNOT_HOLD, if no branch has such postures.
    """
    if not task.robot.has_passive:
        return task, branches
    kept: list[Branch] = []
    refusals = []
    for branch in branches:
        try:
            moved = _balanced(task, branch)
        except PlannerError as refusal:
            refusals.append(refusal)
            continue
        if all(abs(moved.postures - other.postures).max() > _SAME for other in kept):
            kept.append(moved)
    if not kept:
        raise refusals[0]
    if calm := [branch for branch in kept if not swings_up(task.robot, branch.postures)]:
        return task, calm
    return replace(task, starts=max(task.starts, SWING_UP_STARTS)), kept


def _balanced(task: Task, branch: Branch) -> Branch:
    """A posture that is only passed is balanced too if it can be, since that makes a calm seed."""
    if not task.chosen.any():
        return branch
    postures = branch.postures.copy()
    for index in map(int, task.chosen.nonzero()[0]):
        phase, found = task.phases[index - 1], branch.postures[index]
        loads = {robot: tolerance for other, robot, tolerance in rests(task) if other == index}
        moved = found if phase.pinned else _descended(phase, [*loads] or [phase.robot], found)
        inside = ((task.limits.lower <= moved) & (moved <= task.limits.upper)).all()
        if inside and not phase.goal.miss(phase.robot, moved):
            postures[index] = moved
        for robot, tolerance in loads.items():
            if why := unbalanced(robot, postures[index], tolerance):
                raise no_equilibrium(task, index, robot, postures[index], why)
    chosen = [(int(index), postures[index]) for index in task.chosen.nonzero()[0]]
    worlds = partial(Worlds, task, chosen) if task.check_collisions else lambda: None
    return Branch(postures, worlds, branch.awkward)


def _descended(phase: Phase, loads: list[Robot], q: Array) -> Array:
    """Gauss-Newton steps toward a posture that meets the goal, and balances with each load."""
    goal = phase.goal.met_by(phase.robot, q)
    conditions = Conditions(phase.robot, goal) if goal_formulas(phase.robot, goal) else None
    free, q = np.isnan(goal.joints(len(q))), q.copy()
    for _ in range(_ITERATIONS):
        rows = [_imbalance(robot, q) for robot in loads]
        if conditions is not None:
            misses, jacobians = conditions(q[None])
            rows.append(np.column_stack([jacobians[0], misses[0]]))
        table = np.vstack(rows)
        step = np.linalg.lstsq(table[:, :-1][:, free], table[:, -1], rcond=1e-7)[0]
        largest = abs(step).max(initial=0.0)
        q[free] -= step / max(largest / _LONGEST_STEP, 1.0)
        if largest < _SOLVED:
            break
    return q


def _imbalance(robot: Robot, q: Array) -> Array:
    """[passive joint, joint + 1]: the slopes and the value of gravity's torque, scaled to 1."""
    rows = np.column_stack([stiffness(robot, q), robot.gravity_torque(q)[robot.passive]])
    inertias = robot.mass_matrix(q).diagonal()[robot.passive, None]
    return np.asarray(rows / (abs(rows).max(axis=1, keepdims=True) + 1e-3 * inertias))

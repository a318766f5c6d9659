"""Stopping a robot with passive joints, by a new plan.

Slowing the clock on its path, as other arms stop, would need torque at the passive joints.
"""

from dataclasses import replace

import numpy as np

from riem_planner.budget import watched_by
from riem_planner.control.reference import Reference, whole_nanoseconds
from riem_planner.errors import PlannerError
from riem_planner.goals.joints import JointGoal
from riem_planner.planning.default_motion import default_objective
from riem_planner.planning.passive.balancing import balanced
from riem_planner.planning.postures import find_branches
from riem_planner.planning.search import Search
from riem_planner.planning.watch import Watch
from riem_planner.task import Phase, Task

_WORTH_IT = 0.9
"""A stop has to take less than this share of the time that the motion has left."""


def planned_stop(task: Task, reference: Reference, join: float, seconds: float) -> Reference | None:
    """The reference until `join`, and then the default motion to whichever equilibrium is best.

    It is verified like any plan: against the task's limits, its first scene, and what all its
    phases have to keep.

    Args:
        task: what `reference` was planned for.
        join: a time at which `reference` can be cut.
        seconds: how long the search may take.

    Returns:
        `reference` itself if that ends about as soon. None if no stop was found in time.
    """
    (q, v, a), first = reference.state(join), task.phases[0]
    kept = (one for one in first.constraints if all(one in p.constraints for p in task.phases))
    phase = Phase(first.robot, JointGoal(np.full(len(q), np.nan)), first.scene, tuple(kept))
    task = Task(
        (phase,),
        task.limits,
        q,
        v,
        a,
        0 * v,
        stops=task.stops,
        check_collisions=task.check_collisions,
    )
    watch = Watch(seconds)
    try:
        with watched_by(watch):
            task, branches = balanced(*find_branches(task, watch))
            search = Search(replace(task, starts=1), branches, default_objective(task), None, watch)
            spline = search.best().result.solution.spline
    except PlannerError:
        return None
    if spline.duration > _WORTH_IT * (reference.end - join):
        return reference
    times = np.unique(whole_nanoseconds(spline.times))
    states = spline.states(times.clip(max=spline.duration))
    states[-1, :, 1:] = 0.0
    return reference.then(Reference(times, *states.transpose(2, 0, 1)).shifted(join))

"""plan(): from a request to a verified trajectory."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from riem_planner.budget import clock, watched_by
from riem_planner.collision.clouds.tries import with_second_try
from riem_planner.collision.warm_up import prepare
from riem_planner.errors import PlannerError
from riem_planner.goals.any_of import AnyOf
from riem_planner.inputs.values import positive
from riem_planner.model.robot import Robot
from riem_planner.planning import effort
from riem_planner.planning.branch import Branch
from riem_planner.planning.checks import check_task, usable_effort
from riem_planner.planning.default_motion import default_objective
from riem_planner.planning.following.search import best_along_paths
from riem_planner.planning.formulation import formulate
from riem_planner.planning.in_hand import Found
from riem_planner.planning.lead_in import with_lead_in
from riem_planner.planning.near_stops import admit_stops
from riem_planner.planning.optimum import strong_optimum, weak_optimum
from riem_planner.planning.passive.admission import admit_passive
from riem_planner.planning.passive.balancing import balanced
from riem_planner.planning.postures import find_branches
from riem_planner.planning.refinement import Result
from riem_planner.planning.repeats import without_repeats
from riem_planner.planning.rests import check_steps
from riem_planner.planning.rounded_targets import admit_targets
from riem_planner.planning.search import Search
from riem_planner.planning.settling import settled
from riem_planner.planning.start_state import admit_start
from riem_planner.planning.step_durations import explaining_durations
from riem_planner.planning.tidying import tidied
from riem_planner.planning.timing import duration_of
from riem_planner.planning.waits import with_waits, without_waits
from riem_planner.planning.warm_start import Memory, replan
from riem_planner.planning.warm_up import warm_up
from riem_planner.planning.watch import Progress, Watch
from riem_planner.request.keys import DURATIONS, PlanKeywords
from riem_planner.request.keywords import make_task
from riem_planner.results.cautions import cautions
from riem_planner.results.trajectory import Trajectory
from riem_planner.solver.kernel.tree import packing
from riem_planner.solver.problem import typical_inertias
from riem_planner.task import Task
from riem_planner.verification.passive import passive_entries
from riem_planner.worlds import Worlds


def plan(
    robot: Robot,
    start: Any,
    goal: Any = None,
    *,
    warm_start: Trajectory | None = None,
    progress: Callable[[Progress], None] | None = None,
    **request: Unpack[PlanKeywords],
) -> Trajectory:
    """Plan the motion of least cost from `start` to `goal`, within the robot's limits.

    Args:
        robot: From `Robot.from_urdf`. It has n planned joints.
        start: Joint positions in rad or m: n values, joint → value, or an SRDF state's name.
        goal: The same, where `free` leaves a joint to the planner; or a pose, such as
            {"frame": "tool0", "position": [x, y, z]}. It is left out if there are `steps`.
        warm_start: An earlier plan of nearly the same motion, to begin from.
        progress: Called at every iteration. It may raise to cancel.
        **request: The other keys of a request, such as `duration`, `cost`, `via` and `keep`.
            `PlanKeywords` and docs/requests.md give the meaning, unit and default of each.

    Returns:
        The motion, verified against the limits, the constraints and the scene.

    Raises:
        PlannerError: For bad input, or when there is no verified plan. Its `status` says which.
    """
    watch = Watch(_time_budget(request), progress)
    with watched_by(watch):
        return _plan(robot, start, goal, request, warm_start, watch)


def _time_budget(request: Mapping[str, Any]) -> float:
    """Read ahead of the other keys, since reading a scene counts against it."""
    try:
        return positive(request.get("time_budget"), "time_budget")
    except PlannerError:  # it is left out, or `make_task` refuses it
        return Task.time_budget


def _plan(
    robot: Robot,
    start: Any,
    goal: Any,
    request: Mapping[str, Any],
    warm_start: object,
    watch: Watch,
) -> Trajectory:
    began, watch.stage = clock(), "preparing"
    asked = settled(admit_passive(make_task(robot, start, goal, **request)), watch)
    task = without_repeats(without_waits(asked))
    task = admit_targets(admit_start(task)) if task.check_limits else task
    check_steps(task)
    check_task(task)
    task = admit_stops(task)
    loading = clock()
    _load(robot, task)
    began += clock() - loading
    watch.stage, watch.easy_work = "seeding", effort.easy_work(task)
    replanned = _replanned(task, warm_start, watch)
    search = partial(with_lead_in, _searched_twice)
    task, (result, branch, seed) = replanned or explaining_durations(search, task, watch)
    worlds, problem = branch.worlds, result.solution.program.problem
    result = _tidied(task, result, worlds, watch)
    strong = task.method == "strong"
    optimum = strong_optimum(task, result, worlds, watch) if strong else weak_optimum(task, result)
    task, optimum = with_waits(asked, task, optimum, problem.objective)
    spline = optimum.spline
    certificate: dict[str, Any] = {
        "margins": {
            kind: [value if value < np.inf else None for value in values.tolist()]
            for kind, values in optimum.verdict.margins.items()
        },
        "clearance": optimum.verdict.clearance,
        "cost_error": optimum.cost_error,
        "costate_residual": optimum.costate_residual,
        "hamiltonian_drift": optimum.hamiltonian_drift,
        "method": task.method,
        "seed": seed,
        "iterations": watch.iterations,
    }
    if task.robot.has_passive:
        certificate |= passive_entries(task, spline)
    warnings = (*task.robot.warnings, *task.warnings, *(() if worlds is None else worlds.warnings))
    warnings += tuple(cautions(task, optimum, result.solution.solver.size, watch.spent))
    seconds = clock() - began
    return Trajectory(
        optimum.cost,
        seconds,
        certificate,
        warnings,
        task,
        Memory.of(result, problem),
        spline,
        optimum.adjoint,
        None if worlds is None else worlds.of(0).leeway,
    )


def _load(robot: Robot, task: Task) -> None:
    """Do what is done once for a robot. The budget pays for it, but `solve_time` leaves it out."""
    warm_up(task.check_collisions and any(phase.scene.solids for phase in task.phases))
    if task.robot.model is robot.model:
        packing(task.robot)
        typical_inertias(task.robot)
    if task.check_collisions and prepare(task.robot).solids:
        warm_up()


def _searched_twice(task: Task, watch: Watch) -> tuple[Task, Found]:
    """As `_searched`, and again with closer boxes if those round a cloud leave no way."""
    solids = (solid for phase in task.phases for solid in phase.scene.solids)
    return with_second_try(solids, partial(_searched, task, watch), lambda: watch.stopped)


def _searched(task: Task, watch: Watch) -> tuple[Task, Found]:
    """The best motion, and the task that it solves, in which a goal may have been rounded."""
    if any(phase.path for phase in task.phases):
        return best_along_paths(task, watch)
    task, branches = balanced(*find_branches(task, watch))
    found = _best(task, branches, watch)
    if not task.settle and not _can_stay(task, found.result):
        # With no final acceleration, the torque limit at the end is the condition for holding.
        found = _best(replace(task, settle=True), branches, watch)
    return task, found


def _best(task: Task, branches: list[Branch], watch: Watch) -> Found:
    objective = task.objective or default_objective(task)
    duration, default_motion = duration_of(task, branches, watch)
    search = Search(task, branches, objective, duration, watch)
    if default_motion is not None:
        search.offer(default_motion)
    found = search.best()
    if duration is None and found.result.solution.spline.duration < DURATIONS[0]:
        found = Search(task, branches, objective, DURATIONS[0], watch).best()
    return found


def _tidied(task: Task, result: Result, worlds: Worlds | None, watch: Watch) -> Result:
    """A plan is in hand, so the budget may cut this short without harm."""
    if watch.spent or not result.usable or task.method == "strong":
        return result
    if effort.is_exhausted(watch):
        return result
    fixed = not result.solution.program.problem.goals
    if task.steps and fixed and watch.is_heavy:
        return result  # holding an idle joint still would mean solving a long job again
    try:
        with watched_by(watch):
            return tidied(task, result, worlds, watch)
    except PlannerError:
        if watch.cancelled:
            raise
        return result


def _can_stay(task: Task, result: Result) -> bool:
    """False if the solver chose to come to rest where the arm cannot be held."""
    if not math.isnan(result.solution.program.problem.waypoints[-1, :, :2].sum()):
        return True
    q, v, _ = result.solution.spline.knots[-1].T
    holding = abs(task.phases[-1].robot.gravity_torque(q))
    return bool(v.any() or (holding < usable_effort(task)).all())


def _replanned(task: Task, earlier: object, watch: Watch) -> tuple[Task, Found] | None:
    if earlier is None:
        return None
    if not isinstance(earlier, Trajectory) or earlier.joint_names != task.robot.joint_names:
        raise PlannerError("warm_start must be a Trajectory that plan() gave for the same joints.")
    memory = earlier._memory
    if any(phase.path or isinstance(phase.goal, AnyOf) for phase in task.phases):
        return None
    if (hints := memory.waypoints_for(task)) is None or task.starts > 1:
        return None
    task, branches = find_branches(task, watch, hints)
    objective = task.objective or default_objective(task)
    branch, duration = branches[0], duration_of(task, branches, watch)[0]
    problem = formulate(task, branch.postures, objective, duration)
    result = replan(task, problem, branch.postures, branch.worlds, memory, watch)
    if result is None or not _can_stay(task, result):
        return None
    return task, Found(result, branch, "warm_start")

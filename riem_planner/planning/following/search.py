"""The best verified motion of a task that has paths."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, pairwise

import numpy as np

from riem_planner.arrays import Array
from riem_planner.constraints.tool_speed import SteadySpeed
from riem_planner.costs.objective import Objective
from riem_planner.costs.time import Time
from riem_planner.curves.spline import Spline
from riem_planner.errors import Exhibit, PlannerError, Status
from riem_planner.planning import diagnosis, effort
from riem_planner.planning.branch import Branch
from riem_planner.planning.default_motion import default_objective
from riem_planner.planning.following.courses import Courses
from riem_planner.planning.following.expansion import Expansion, expanded
from riem_planner.planning.following.timing import Stride, timed
from riem_planner.planning.in_hand import Found, InHand
from riem_planner.planning.kept_routes import kept_route
from riem_planner.planning.postures import find_branches
from riem_planner.planning.refinement import Result, refine, solve_first
from riem_planner.planning.seeding import STRONG_BARRIER, USUAL_BARRIER, Seeding
from riem_planner.planning.watch import Watch
from riem_planner.task import Task
from riem_planner.verification.limits import check_limits

SEED = "traced"
_BRANCHES = 4
"""How many branches are solved at most, until one gives an optimum."""
_LINE_SAMPLES = 40
_NEARLY_STEADY = 0.05
"""A seed that falls short of a steady speed by less than this share is used as it is."""
_ATTEMPTS = ((USUAL_BARRIER, 1.0), (STRONG_BARRIER, 1.5))
"""The first barrier of each attempt, and by what factor its seed is slowed down."""
_OF_ONE_BRANCH = (Status.NO_ROUTE, Status.COLLISION, Status.GOAL_IN_COLLISION, Status.NOT_CONVERGED)


def best_along_paths(task: Task, watch: Watch) -> tuple[Task, Found]:
    """The motion, and the task that it solves, in which each path has become several phases.

    Raises:
        PlannerError: if there is none. A path that cannot be followed is told with the place.
    """
    courses = Courses(task, watch)
    task, branches = find_branches(task, watch, follow=courses.follow)
    branches.sort(key=lambda branch: branch.awkward)
    errors, solved = [], 0
    for branch in chain(branches, _steered(task, branches, courses)):
        expansion = expanded(task, branch.postures, courses)
        try:
            _check_clear(expansion)
            solved += 1
            return expansion.task, _best(expansion, watch)
        except PlannerError as error:
            if watch.stopped or error.status not in _OF_ONE_BRANCH:
                raise
            errors.append(error)
        if solved == _BRANCHES:
            break
    raise errors[0]


def _steered(task: Task, branches: list[Branch], courses: Courses) -> Iterator[Branch]:
    """Some of the branches again, once the arm's freedom takes their paths clear of obstacles."""
    paths = [index for index, phase in enumerate(task.phases) if phase.path is not None]
    for branch in branches[:_BRANCHES]:
        if (worlds := branch.worlds) is None:
            return
        steerings = [courses.steer(at, branch.postures[at], worlds.of(at)) for at in paths]
        if any(steerings):
            yield branch


def _check_clear(expansion: Expansion) -> None:
    """Refuse a branch on which the arm meets something while it follows a path."""
    task, branch, legs = expansion
    if branch.worlds is None or branch.clearance is None:
        return
    for phase, leg in legs.items():
        world = branch.worlds.of(phase)
        if not world.pair_count:
            continue
        world.fit_clouds_along(leg.postures)
        near = world.rooms(leg.postures, 0.0)
        if len(hits := np.flatnonzero(near.distance <= 0)):
            first = hits[near.sample[hits].argmin()]
            names, row = world.names(near.pair[first]), near.sample[first]
            meet = "collide" if world.touching(leg.postures[row]) else "come too close"
            raise PlannerError(
                f"on the way to {task.goal_name(phase)}, {leg.track.describe(leg.stations[row])}, "
                f"{names[0]!r} and {names[1]!r} {meet}. Shift the path. {world.cure(names)}",
                Status.COLLISION,
                Exhibit(leg.postures[row], task.phases[phase].scene, names),
            )


def _best(expansion: Expansion, watch: Watch) -> Found:
    task = expansion.task
    objective = task.objective or default_objective(task)
    if task.duration is None and not objective.time:
        default = _spline(_solved(expansion, default_objective(task), None, watch))
        return _solved(expansion, objective, default.duration, watch, default)
    try:
        return _solved(expansion, objective, task.duration, watch)
    except PlannerError as error:
        if error.status != Status.NOT_CONVERGED or task.duration is None or not task.check_limits:
            raise
    untimed = expansion._replace(task=replace(task, duration=None))
    fastest = _solved(untimed, Objective(task.robot, (Time(),)), None, watch)
    if _spline(fastest).duration > task.duration:
        raise diagnosis.TooShort(task, task.duration, fastest.result.solution)
    return _solved(expansion, objective, task.duration, watch, _spline(fastest))


def _spline(found: Found) -> Spline:
    return found.result.solution.spline


def _solved(
    expansion: Expansion,
    objective: Objective,
    duration: float | None,
    watch: Watch,
    seed: Spline | None = None,
) -> Found:
    """The optimum next to `seed` or the traced motion; or else a verified motion on the way."""
    task, branch, _ = expansion
    seeding = Seeding(task, branch, objective, duration, watch, _no_search)
    strides, blocked = _strides(expansion, watch)
    if seed is None:
        seed = timed(task, strides, hurried=not seeding.bounded)
        seed = _rounded_for_steady_speed(expansion, seed, blocked, watch)
    in_hand, closest = InHand(), None
    try:
        for barrier, slowing in _ATTEMPTS:
            spline = seed.retimed(duration or slowing * seed.duration)
            in_hand.add_seed(seeding, SEED, spline)
            result = _optimised(seeding, spline, barrier, blocked, in_hand)
            if result.verdict.collision and not blocked:
                blocked = True
                result = _optimised(seeding, spline, barrier, blocked, in_hand)
            if result.usable:
                return Found(result, branch, SEED)
            if result.verdict.safe and effort.is_exhausted(watch):
                break
            closest = closest or result.verdict
    except PlannerError:
        if watch.cancelled or not watch.spent or not (found := in_hand.best_verified()):
            raise
        return found
    if found := in_hand.best(np.inf):
        return found
    raise diagnosis.not_converged(task, closest, len(_ATTEMPTS))


def _rounded_for_steady_speed(
    expansion: Expansion, seed: Spline, blocked: bool, watch: Watch
) -> Spline:
    """The fastest motion with no lower limit on speed, if the seed breaks such a limit.

    The traced motion slows down in corners. From there the solver cannot find its way up to a
    steady speed, since a lower limit on speed is not convex.
    """
    task, branch, _ = expansion
    steady = {one for phase in task.phases for one in phase.constraints if type(one) is SteadySpeed}
    if not steady:
        return seed
    shortfall = -check_limits(task, seed).margins[SteadySpeed.name].min()
    if shortfall < _NEARLY_STEADY * min(one.limit for one in steady):
        return seed
    phases = tuple(
        replace(phase, constraints=tuple(one for one in phase.constraints if one not in steady))
        for phase in task.phases
    )
    fastest, unsteady = (
        Objective(task.robot, (Time(),)),
        replace(task, phases=phases, duration=None),
    )
    seeding = Seeding(unsteady, branch, fastest, None, watch, _no_search)
    result = _optimised(seeding, seed, USUAL_BARRIER, blocked, InHand())
    return result.solution.spline if result.solution.converged else seed


def _optimised(
    seeding: Seeding, seed: Spline, barrier: float, blocked: bool, in_hand: InHand
) -> Result:
    problem = seeding.smoothed(seeding.problem, seed)
    if not blocked:
        solution = solve_first(problem, seed, seeding.watch, barrier=barrier)
        blocked = not seeding.branch.looks_clear(solution.spline)
    if blocked:
        seeding.collided = True
        solution = seeding.solve(seeding.problem, seed, barrier)
    in_hand.add_solution(seeding, SEED, solution)
    result = refine(seeding.task, solution, seeding.branch.worlds, seeding.watch)
    if result.verdict.safe and not result.usable:
        in_hand.add_result(seeding, SEED, result)
    return result


def _strides(expansion: Expansion, watch: Watch) -> tuple[list[Stride], bool]:
    """The postures of the whole seed, and whether it has to go round an obstacle."""
    task, branch, legs = expansion
    strides, blocked = [], False
    for phase, line in enumerate(branch.lines):
        if phase in legs:
            strides.append(Stride(phase, legs[phase].postures, legs[phase].flows))
            continue
        route: Array = line
        if not branch.least_room_at([(phase, np.linspace(line[0], line[1], _LINE_SAMPLES))]) > 0:
            route, blocked = branch.route(phase, line, watch, 0, False), True
            route = kept_route(task, branch, phase, route, watch)
        strides += [Stride(phase, np.array(edge), False) for edge in pairwise(route)]
    return strides, blocked


def _no_search(*_: object) -> Result:
    raise AssertionError("the traced seed searches no related task")

"""Joint positions for every waypoint: whole turns chosen, and poses solved."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from riem_planner.arrays import Array, Mask
from riem_planner.collision.world import World
from riem_planner.errors import PlannerError
from riem_planner.goals.goal import Goal
from riem_planner.goals.joints import JointGoal
from riem_planner.goals.pose import PoseGoal as Pose
from riem_planner.planning import inverse_kinematics as ik
from riem_planner.planning.checks import check_hold, usable_effort
from riem_planner.planning.default_motion import brisk_speeds
from riem_planner.solver.clearance import least_rooms
from riem_planner.solver.problem import typical_inertias
from riem_planner.task import Phase, Task
from riem_planner.worlds import Worlds

ROUTES = 6
"""How many choices of inverse-kinematics branches the solver gets to compare."""
_GUESSES_AMONG_MANY = 8
_SMALL_MOVE = 1e-3


def find_routes(
    task: Task, watch: Callable[[], None], hints: Array | None = None
) -> tuple[list[Array], Worlds | None]:
    """[waypoint, joint] per route, the most promising first; and the world fitted to them all.

    A free joint stays where it was, unless that collides. There is no world if collisions are
    ignored. `hints` are positions near those that are wanted after the start, to spare the search.
    """
    worlds, chosen = Worlds(task) if task.check_collisions else None, []
    targets = [phase.goal for phase in task.phases]
    poses = sum(isinstance(target, Pose) for target in targets)
    wrapping = task.robot.continuous & task.shortest_way
    routes = [[task.start]]
    for index, target in enumerate(targets, 1):
        last, world = index == len(targets), worlds.of(index - 1) if worlds else None
        given = task.waypoints[index]
        if isinstance(target, Pose):
            near = [route[-1] for route in routes]
            what = "the goal" if last else f"via point {index}"
            guesses = ik.GUESSES if poses < 4 or index == 1 else _GUESSES_AMONG_MANY
            if hints is not None:
                near, guesses = [hints[index - 1]], 0
            options = ik.solutions(task, target, near, what, watch, guesses, world)
            if last and task.check_limits and not task.goal_velocity.any():
                options = _holdable(task, target, options, world)
            options, turning = _roomy(task, world, options), ik.periodic_joints(task)
            chosen.append(index)
        elif world is not None and np.isnan(given).any():
            options, turning = [_completed(task, world, given, routes[0][-1])], wrapping
            chosen.append(index)
        else:
            options, turning = [given], wrapping
        if hints is not None and isinstance(target, Pose):
            turning = np.zeros_like(turning)
        routes = [
            [*route, _placed(task, option, route[-1], turning)]
            for route in routes
            for option in options
        ]
        if len(routes) > 1:
            routes = _most_promising(task, routes, ROUTES + task.starts - 1)
    if abs(np.array(routes[0]) - task.start).max() < _SMALL_MOVE:
        routes = routes[:1]
    if worlds is not None and chosen:
        worlds = Worlds(task, [(index, route[index]) for route in routes for index in chosen])
    return [np.array(route) for route in routes], worlds


def without_repeats(task: Task) -> Task:
    """Without the via points that all but repeat the waypoint before them, or the goal.

    Between two such points the duration would be lost in the rounding of the others.
    """
    kept: list[Phase] = []
    previous: Goal = JointGoal(task.start)
    for phase, following in pairwise(task.phases):
        if not (_alike(phase, following) and phase.goal.distance(previous) < _SMALL_MOVE):
            kept.append(phase)
            previous = phase.goal
    last = task.phases[-1]
    if kept and _alike(kept[-1], last) and previous.distance(last.goal) < _SMALL_MOVE:
        kept.pop()
    if not (dropped := len(task.phases) - 1 - len(kept)):
        return task
    note = f"{dropped} via points lie within {_SMALL_MOVE:g} of a neighbour, and count as it."
    return replace(task, phases=(*kept, last), warnings=(*task.warnings, note))


def _alike(one: Phase, other: Phase) -> bool:
    """Whether two phases differ in nothing but their goals."""
    same_cell = one.robot is other.robot and one.scene is other.scene
    return same_cell and one.constraints == other.constraints


def _roomy(task: Task, world: World | None, options: list[Array]) -> list[Array]:
    """Those that keep the whole clearance, if any does."""
    if world is None or not task.scene.clearance or not world.pair_count:
        return options
    rooms = least_rooms(world, np.array(options))
    return [option for option, room in zip(options, rooms, strict=True) if room > 0] or options


def _completed(task: Task, world: World, goal: Array, previous: Array) -> Array:
    """Some values for a goal's free joints at which nothing collides."""
    draws = np.random.default_rng(0).uniform(*ik.position_range(task), (ik.MOST_GUESSES, len(goal)))
    candidates = np.where(np.isnan(goal), np.vstack([previous, draws]), goal)
    return np.asarray(next(filter(world.is_free, candidates), candidates[0]))


def _placed(task: Task, position: Array, previous: Array, turning: Mask) -> Array:
    position = np.where(np.isnan(position), previous, position)
    return ik.nearest_turn(task, position, previous, turning) if turning.any() else position


def _holdable(task: Task, pose: Pose, options: list[Array], world: World | None) -> list[Array]:
    strength = usable_effort(task)
    loads = (abs(task.robot.gravity_torque(options)) / strength).max(axis=1)
    if loads.min() >= 1:
        lighter = (ik.lightened(task, pose, options[i], strength) for i in loads.argsort()[:ROUTES])
        options = [*options, *(q for q in lighter if world is None or world.is_free(q))]
        loads = (abs(task.robot.gravity_torque(options)) / strength).max(axis=1)
    try:
        check_hold(task, options[loads.argmin()], "goal")
    except PlannerError as error:
        raise PlannerError(
            f"{error} That is the lightest of the {len(options)} postures found for the pose.",
            error.status,
        ) from None
    return [option for option, load in zip(options, loads, strict=True) if load < 1]


def _most_promising(task: Task, routes: list[list[Array]], count: int) -> list[list[Array]]:
    """Alternately the quickest routes, and those that move the least inertia."""
    moves = np.diff(routes, axis=1)
    moves[:, 0] -= 0.2 * task.start_velocity
    seconds = abs(moves) / brisk_speeds(task)
    quick = (seconds.max(axis=2) + 0.2 * np.linalg.norm(seconds, axis=2)).sum(axis=1)
    inertias = typical_inertias(task.robot)
    light = np.sqrt(moves**2 @ (inertias + 0.01 * inertias.max())).sum(axis=1)
    order = np.column_stack([quick.argsort(kind="stable"), light.argsort(kind="stable")]).ravel()
    return [routes[index] for index in list(dict.fromkeys(order.tolist()))[:count]]

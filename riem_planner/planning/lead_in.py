"""The forced first part of a motion that starts on a jerk ramp.

A joint that accelerates toward its speed limit has to ease off in time. On the last ramp of a
jerk-limited move there is only one way to do so: at the jerk limit, until the acceleration is 0.
An interior point cannot solve a problem that leaves it no room. So that ramp is written down, the
rest is planned from its end, and the whole is verified like any other motion.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from riem_planner.curves.spline import Spline
from riem_planner.errors import PlannerError, Status
from riem_planner.planning.formulation import formulate
from riem_planner.planning.in_hand import Found, standing
from riem_planner.planning.refinement import Result
from riem_planner.planning.start_state import ramp_peaks
from riem_planner.planning.watch import Watch
from riem_planner.task import Task
from riem_planner.verification.verdict import verify

Searcher = Callable[[Task, Watch], tuple[Task, Found]]

_NO_ROOM, _LITTLE_ROOM = 1e-4, 1e-2
"""Shares of a speed limit that the ramp leaves. The solver cannot, or may not, cope with less."""
_FORCED = 0.9
"""A ramp is as good as forced if it takes this share of the room below the speed limit."""
_SHORTEST = 1e-3
"""In seconds. The jerk of a shorter ramp would be lost in rounding."""
_NEARLY_ALL = 1 - 1e-6


def with_lead_in(search: Searcher, task: Task, watch: Watch) -> tuple[Task, Found]:
    """What `search` gives, after a forced ramp if the start leaves the solver too little room."""
    if (ramp := _forced_ramp(task, _NO_ROOM)) and (led := _led_in(search, task, ramp, watch)):
        return led
    try:
        return search(task, watch)
    except PlannerError as error:
        if ramp or watch.stopped or error.status != Status.NOT_CONVERGED:
            raise
        ramp = _forced_ramp(task, _LITTLE_ROOM)
        if ramp is None or (led := _led_in(search, task, ramp, watch)) is None:
            raise
        return led


def _led_in(search: Searcher, task: Task, ramp: Spline, watch: Watch) -> tuple[Task, Found] | None:
    """The ramp and the best motion from its end, if that is safe.

    The other joints are not optimised during the ramp, so its distance from the optimum is unknown.
    """
    try:
        remainder, (result, branch, seed) = with_lead_in(search, _after(task, ramp), watch)
    except PlannerError:
        if watch.stopped:
            raise
        return None
    task = replace(task, phases=remainder.phases, warnings=remainder.warnings)
    spline, problem = _joined(task, ramp, result.solution.spline), result.solution.program.problem
    postures = spline.knots[spline.waypoints, :, 0]
    whole = standing(formulate(task, postures, problem.objective, task.duration, True), spline)
    if not (verdict := verify(task, whole.spline, branch.worlds, watch)).safe:
        return None
    return task, Found(Result(whole, verdict, whole.solver.size), branch, seed)


def _forced_ramp(task: Task, room: float) -> Spline | None:
    """The shortest forced ramp of a joint whose peak comes within `room` of its speed limit.

    Meanwhile the other joints ease off too. None if there is no such ramp.
    """
    q, v, a, limits = task.start, task.start_velocity, task.start_acceleration, task.limits
    if a is None or not a.any() or np.isinf(limits.jerk).all():
        return None
    with np.errstate(divide="ignore", invalid="ignore"):
        needed = np.nan_to_num(a**2 / (2 * (limits.velocity - np.sign(a) * v)))
        times = abs(a) / needed
    forced = (needed > _FORCED * limits.jerk) & (ramp_peaks(task) > (1 - room) * limits.velocity)
    if not (forced := forced & (times > _SHORTEST)).any():
        return None
    time = float(times[forced].min())
    if task.duration is not None and task.duration < time + _SHORTEST:
        return None
    easing = np.minimum(np.maximum(abs(a) / time, needed), _NEARLY_ALL * limits.jerk)
    jerk = -np.sign(a) * np.where(forced, needed, easing)
    end = np.stack(
        [
            q + v * time + a * time**2 / 2 + jerk * time**3 / 6,
            (v + a * time + jerk * time**2 / 2).clip(-limits.velocity, limits.velocity),
            np.where(forced & (times <= time), 0.0, a + jerk * time),
        ],
        axis=1,
    )
    return Spline(np.array([0, time]), np.array([np.stack([q, v, a], axis=1), end]), np.arange(2))


def _after(task: Task, ramp: Spline) -> Task:
    """What remains of a task at the end of its ramp."""
    q, v, a = ramp.knots[-1].T.copy()
    duration = task.duration and task.duration - ramp.duration
    return replace(task, start=q, start_velocity=v, start_acceleration=a, duration=duration)


def _joined(task: Task, ramp: Spline, rest: Spline) -> Spline:
    """The ramp and then the rest, in whose first phase it counts."""
    times = np.concatenate([[0], ramp.duration + rest.times])
    times[-1] = task.duration or times[-1]
    waypoints = np.concatenate([[0], rest.waypoints[1:] + 1])
    return Spline(times, np.concatenate([ramp.knots[:1], rest.knots]), waypoints)

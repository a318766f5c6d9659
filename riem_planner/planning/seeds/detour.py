"""The seed `detour`."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from riem_planner.arrays import Array
from riem_planner.curves.spline import Spline
from riem_planner.errors import PlannerError, Status
from riem_planner.lanes import LANES
from riem_planner.planning.seeding import Seeding
from riem_planner.planning.seeds.quintics import move_times, slowed
from riem_planner.planning.seeds.seed import Seed
from riem_planner.solver.problem import Problem
from riem_planner.solver.screening import relaxed
from riem_planner.solver.weak_form import Solution

_SEGMENTS = 8
_BRAKING_TIMES = (0.3, 0.15, 0.08, 0.04, 0.02)
_BRAKING_SAMPLES = 200
_FIRST_SLOWING = 1.9
"""A move from rest to rest peaks at about this multiple of its mean speed."""
_TIGHT = 4e-3
"""With less room at a waypoint, in metres, the solver cannot move its posture at first."""


class Detour(Seed):
    """A route round the obstacles, with a stop at each of its corners. Each spline takes another.

    A moving start first brakes, and a moving goal gets a run-up.
    """

    name = "detour"
    rescues = 3

    def applies(self, seeding: Seeding) -> bool:
        return seeding.blocked and not seeding.too_hurried

    def splines(self, seeding: Seeding) -> Iterator[Spline]:
        for attempt in count():
            try:
                routes = find_routes(seeding, attempt, quick=True)
            except PlannerError as error:
                if error.status != Status.NO_ROUTE or seeding.watch.stopped:
                    raise
                return  # `pinned_detour` searches for longer
            yield along(seeding, routes)

    def solve(self, seeding: Seeding, spline: Spline) -> Solution:
        if not (seeding.problem.goals and seeding.branch.least_room < _TIGHT):
            return seeding.solve(screened(seeding, seeding.problem), spline)
        pinned = seeding.solve(screened(seeding, seeding.pinned), spline)
        return seeding.unpinned(pinned)


def screened(seeding: Seeding, problem: Problem) -> Problem:
    """The problem with the torque limits in reserve, if the solver is free to slow down."""
    tame = seeding.bounded or seeding.restrained
    return relaxed(problem, ["effort"]) if tame and not seeding.duration else problem


def find_routes(seeding: Seeding, attempt: int, quick: bool) -> list[Array]:
    """[corner, joint] for each phase, from where the arm rests first to where it rests last."""
    first, last = (_standstill(seeding, sign)[0] for sign in (1, -1))
    stops = np.array([first, *seeding.postures[1:-1], last])
    return [
        seeding.branch.route(phase, stops[phase : phase + 2], seeding.watch, attempt, quick)
        for phase in range(len(stops) - 1)
    ]


def along(seeding: Seeding, routes: list[Array]) -> Spline:
    """The motion that follows the routes."""
    problem = seeding.problem
    braking, run_up = (_standstill(seeding, sign)[1] for sign in (1, -1))
    corners = np.vstack([routes[0][0], *(route[1:] for route in routes)])
    knots = np.zeros((*corners.shape, 3))
    knots[..., 0] = corners
    waypoints = np.cumsum([0, *(len(route) - 1 for route in routes)])
    before, after = [], []
    if braking:
        knots, before = np.concatenate([_end_state(seeding, 0)[None], knots]), [braking]
        waypoints[1:] += 1
    if run_up:
        knots, after = np.concatenate([knots, _end_state(seeding, -1)[None]]), [run_up]
        waypoints[-1] += 1
    edges = move_times(problem, corners, seeding.speeds)

    def timed(factor: float) -> Spline:
        times = np.cumsum([0, *before, *(factor * edges), *after])
        times[-1] = problem.duration or times[-1]
        return _gridded(Spline(times, knots, waypoints))

    if problem.duration is None and (braking or run_up):
        return slowed(problem, timed, _FIRST_SLOWING)
    if problem.duration is None:
        brisk = timed(_FIRST_SLOWING)
        return slowed(problem, brisk.retimed, brisk.duration)
    if problem.duration <= braking + run_up:
        raise _cannot_stop("start" if braking else "goal")
    return timed((problem.duration - braking - run_up) / edges.sum())


def _gridded(spline: Spline) -> Spline:
    """Every edge is halved, and then the longest segments, until the kernel's lanes are full."""
    lengths = []
    for length in spline.lengths.tolist():
        lengths += [length / 2] * 2
    while len(lengths) < _SEGMENTS or len(lengths) % LANES:
        longest = lengths.index(max(lengths))
        lengths[longest : longest + 1] = [lengths[longest] / 2] * 2
    times = np.cumsum([0.0, *lengths])
    corners = abs(times - spline.times[:, None]).argmin(axis=1)
    times[corners] = spline.times
    return Spline(times, spline.states(times), corners[spline.waypoints])


def _end_state(seeding: Seeding, index: int) -> Array:
    """[joint, 3] at the start (0) or the goal (−1). A rate that is left open is 0."""
    given = seeding.problem.waypoints[index]
    state = np.where(np.isnan(given), 0.0, given)
    state[:, 0] = seeding.postures[index]
    return state


def _standstill(seeding: Seeding, sign: int) -> tuple[Array, float]:
    """Where the arm comes to rest after the start (1), or sets off for the goal (−1), and when."""
    end = _end_state(seeding, 0 if sign > 0 else -1)
    q, v, a = end.T
    if not np.count_nonzero(end[:, 1:]):
        return q, 0.0
    limits, phase = seeding.task.limits, 0 if sign > 0 else len(seeding.task.phases) - 1
    gentle = (2 * abs(v) / limits.acceleration).max()
    for time in sorted({max(gentle, _BRAKING_TIMES[0]), *_BRAKING_TIMES}, reverse=True):
        rest = np.zeros_like(end)
        rest[:, 0] = q + sign * v * time / 2 + a * time**2 / 12
        ramp = Spline(np.array([0, time]), np.array([end, rest][::sign]), np.arange(2))
        inside = ((limits.lower <= rest[:, 0]) & (rest[:, 0] <= limits.upper)).all()
        samples = ramp(np.linspace(0, time, _BRAKING_SAMPLES))
        if inside and seeding.branch.has_room_at([(phase, samples)]):
            return rest[:, 0], time
    raise _cannot_stop("start" if sign > 0 else "goal")


def _cannot_stop(end: str) -> PlannerError:
    return PlannerError(
        f"no route was found: at its {end}_velocity the arm has no room to "
        f"{'brake' if end == 'start' else 'get up to speed'} clear of the obstacles. Lower it.",
        Status.NO_ROUTE,
    )

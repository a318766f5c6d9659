"""Seeds that are clear of everything: a sampled path, with a stop at each of its corners."""

from itertools import pairwise

import numpy as np

from riem_planner.arrays import Array
from riem_planner.collision.paths import find_path
from riem_planner.curves.spline import Spline
from riem_planner.errors import PlannerError, Status
from riem_planner.planning.seeds.quintics import move_times, slowed
from riem_planner.planning.watch import Watch
from riem_planner.solver.clearance import Clearance
from riem_planner.solver.kernel.lanes import LANES
from riem_planner.solver.problem import Problem

_SEGMENTS = 12
_BRAKING_TIMES = (0.3, 0.15, 0.08, 0.04, 0.02)


def is_clear(clearance: Clearance, spline: Spline, phase: int) -> bool:
    """A quick look, which proves nothing."""
    times = np.linspace(0, spline.duration, 200)
    return bool(clearance.rooms(spline(times), phase).min() > 0)


def detour(
    problem: Problem, route: Array, clearance: Clearance, speeds: Array, watch: Watch, attempt: int
) -> Spline:
    """A moving start first brakes, and a moving goal gets a run-up."""
    watch.stage = "searching for a route"
    ends = np.nan_to_num(problem.waypoints[[0, -1]])
    ends[..., 0] = route[[0, -1]]
    (first, braking), (last, run_up) = (
        _standstill(problem, clearance, end, sign) for end, sign in zip(ends, (1, -1), strict=True)
    )
    stops = [first, *route[1:-1], last]
    paths = [
        find_path(clearance.worlds.of(phase), here, there[None], watch, attempt)[1:]
        for phase, (here, there) in enumerate(pairwise(stops))
    ]
    corners = np.vstack([first, *paths])
    knots = np.zeros((*corners.shape, 3))
    knots[..., 0] = corners
    knots = np.concatenate([ends[: bool(braking)], knots, ends[2 - bool(run_up) :]])
    waypoints = np.cumsum([0, *map(len, paths)]) + bool(braking)
    waypoints[[0, -1]] = 0, len(knots) - 1
    edges = move_times(problem, corners, speeds)

    def timed(factor: float) -> Spline:
        lengths = np.array(
            [*[braking][: bool(braking)], *(factor * edges), *[run_up][: bool(run_up)]]
        )
        times = np.r_[0, np.cumsum(lengths)]
        times[-1] = problem.duration or times[-1]
        return Spline(times, knots, waypoints)

    if problem.duration is None:
        return slowed(problem, lambda factor: _gridded(timed(factor)), 1.9)
    if problem.duration <= braking + run_up:
        raise _cannot_stop("start" if braking else "goal")
    return _gridded(timed((problem.duration - braking - run_up) / edges.sum()))


def _gridded(spline: Spline) -> Spline:
    """Every edge is halved, and then the longest segments, until the kernel's lanes are full."""
    spline = spline.split(np.ones(len(spline.lengths), bool))
    while len(spline.lengths) < _SEGMENTS or len(spline.lengths) % LANES:
        spline = spline.split(np.arange(len(spline.lengths)) == spline.lengths.argmax())
    return spline


def _standstill(
    problem: Problem, clearance: Clearance, end: Array, sign: int
) -> tuple[Array, float]:
    """Where the arm comes to rest after the start (1), or sets off for the goal (−1), and when."""
    q, v, a = end.T
    if not (v.any() or a.any()):
        return q, 0.0
    limits = problem.limits
    gentle = 0.0 if limits is None else (2 * abs(v) / limits.acceleration).max()
    for time in sorted({max(gentle, _BRAKING_TIMES[0]), *_BRAKING_TIMES}, reverse=True):
        rest = np.zeros_like(end)
        rest[:, 0] = q + sign * v * time / 2 + a * time**2 / 12
        ramp = Spline(np.array([0, time]), np.array([end, rest][::sign]), np.arange(2))
        inside = (
            limits is None or ((limits.lower <= rest[:, 0]) & (rest[:, 0] <= limits.upper)).all()
        )
        if inside and is_clear(clearance, ramp, 0 if sign > 0 else len(problem.phases) - 1):
            return rest[:, 0], time
    raise _cannot_stop("start" if sign > 0 else "goal")


def _cannot_stop(end: str) -> PlannerError:
    return PlannerError(
        f"no route was found: at its {end}_velocity the arm has no room to "
        f"{'brake' if end == 'start' else 'get up to speed'} clear of the obstacles. Lower it.",
        Status.NO_ROUTE,
    )

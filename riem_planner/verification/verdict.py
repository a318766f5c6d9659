"""The verdict on a spline, by Pinocchio and Coal, apart from the solver's kernel.

Position, velocity, acceleration and jerk are polynomials, and their Bernstein points bound them
at every instant. Torque and tool speed are analytic on each segment: they are sampled at Chebyshev
nodes, and bounded by the interpolant's Bernstein points plus the size of its last terms.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import NDArray

from riem_planner.arrays import Array
from riem_planner.collision.world import World
from riem_planner.curves.spline import (
    HERMITE,
    HERMITE_SLOPE,
    Spline,
    basis,
    bernstein,
    interpolation,
)
from riem_planner.model.robot import Robot, smooth_torques
from riem_planner.model.stop_limits import StopLimit
from riem_planner.model.units import amount, limit_name
from riem_planner.solver.rows import KINDS
from riem_planner.task import Task
from riem_planner.verification.collisions.check import TooClose, check_motion
from riem_planner.verification.ends import missed_waypoint

TOLERANCE = 1e-8
"""For rounding, as a fraction of the limit (of 1 rad or m for a position)."""
_PIECES = 8
_DEGREE = 9
_NODES = (1 - np.cos(np.pi * np.arange(_DEGREE + 1) / _DEGREE)) / 2
_POLYNOMIAL = [bernstein(HERMITE, order, _PIECES) for order in range(4)]
_PAIRED_VELOCITY = bernstein(HERMITE_SLOPE, 0, _PIECES)
_SAMPLED = [bernstein(interpolation(_NODES), order, _PIECES) for order in range(2)]
_TAIL = np.linalg.inv(chebyshev.chebvander(2 * _NODES - 1, _DEGREE))[-2:]
_STATES = np.concatenate([basis(_NODES, order) for order in range(3)])


class Breach(NamedTuple):
    """The worst excess over a limit."""

    kind: str
    joint: int
    time: float
    excess: float

    def describe(self, task: Task) -> str:
        robot = task.robot
        return (
            f"exceeds {limit_name(self.kind, robot, self.joint)} by "
            f"{amount(self.excess, self.kind, robot, self.joint)} at t = {self.time:.4g} s"
        )


@dataclass(frozen=True)
class Verdict:
    """How a spline stands to its limits and, if it keeps them, to the obstacles.

    Attributes:
        margins: kind → per joint, the least distance to the limit; infinite with no limit.
        unsafe: per segment, whether it may break a limit.
        clearance: the least distance between checked bodies; None if there are none.
        miss: which of the request's waypoints it misses, in words.
    """

    margins: dict[str, Array]
    unsafe: NDArray[np.bool_]
    breach: Breach | None
    collision: TooClose | None = None
    clearance: float | None = None
    miss: str | None = None

    @property
    def safe(self) -> bool:
        return self.breach is None and self.collision is None and self.miss is None

    def describe(self, task: Task) -> str:
        if self.collision is not None:
            return f"is unsafe: {str(self.collision).partition('. ')[0]}"
        if self.breach is not None:
            return self.breach.describe(task)
        return self.miss or "is safe, but is no minimum"


def verify(task: Task, spline: Spline, world: World | None, watch: Callable[[], None]) -> Verdict:
    """Bound every limited quantity, check the waypoints, and then bound every distance."""
    verdict = replace(verify_limits(task, spline), miss=missed_waypoint(task, spline))
    if world is None or not verdict.safe:
        return verdict
    try:
        return replace(
            verdict, clearance=check_motion(world, spline.polynomial(), spline.duration, watch)[0]
        )
    except TooClose as collision:
        return replace(verdict, collision=collision)


def verify_limits(task: Task, spline: Spline) -> Verdict:
    margins, unsafe = {}, np.zeros(len(spline.lengths), bool)
    worst, breach = TOLERANCE, None
    for kind, points, peaks, limit in _bounds(task, spline) if task.check_limits else ():
        margins[kind] = limit - peaks.max(axis=0)
        if margins[kind].min() >= 0:
            continue
        excess = peaks - limit
        relative = excess / np.where(np.isfinite(limit) & (limit > 0), limit, 1.0)
        unsafe |= ~(relative <= TOLERANCE).all(axis=1)
        if not relative.max() <= worst:
            worst = relative.max()
            segment, joint = np.unravel_index(relative.argmax(), relative.shape)
            along = points[:, segment, joint].argmax() / (len(points) - 1)
            time = spline.times[segment] + along * spline.lengths[segment]
            breach = Breach(kind, int(joint), float(time), float(excess[segment, joint]))
    return Verdict(margins, unsafe, breach)


def _bounds(task: Task, spline: Spline) -> Iterator[tuple[str, Array, Array, Array]]:
    """Per kind: where it peaks [point, segment, joint], its bound [segment, joint], its limit."""
    limits, robot = task.limits, task.robot
    y, origins = spline.segments.transpose(2, 0, 1).copy(), spline.knots[:-1, :, 0]
    rates = spline.lengths[:, None] ** -np.arange(4.0)[:, None, None]
    moves = _times(_POLYNOMIAL[0], y)
    points = np.maximum(moves + (origins - limits.upper), (limits.lower - origins) - moves)
    yield "position", points, points.max(axis=0), np.zeros(1)
    for order, kind in enumerate(KINDS[1:4], 1):
        if (limit := getattr(limits, kind)).min() < np.inf:
            points = abs(_times(_POLYNOMIAL[order], y))
            yield kind, points, points.max(axis=0) * rates[order], limit
    if task.stops:
        velocities = _times(_PAIRED_VELOCITY, y) * rates[1]
        points = _beyond_stop_limits(task.stops, moves + origins, velocities)
        yield "speed_near_stop", points, points.max(axis=0), np.zeros(1)
    q, v, a = _times(_STATES, y).reshape(3, -1, *origins.shape) * rates[:3, None]
    q += origins
    if (rated := limits.effort_rate.min() < np.inf) or limits.effort.min() < np.inf:
        torques = _torques(robot, q, v, a)
        points, peaks = _enclose(torques, 0)
        yield "effort", points, peaks + robot.friction, limits.effort
        if rated:
            points, peaks = _enclose(torques, 1)
            yield "effort_rate", points, peaks * rates[1], limits.effort_rate
    if task.tool_speed is not None:
        states = zip(q.reshape(-1, q.shape[2]), v.reshape(-1, q.shape[2]), strict=True)
        speeds = [robot.frame_jacobian(at, task.tool_speed.frame)[:3] @ rate for at, rate in states]
        points, peaks = _enclose(np.square(speeds).sum(axis=1).reshape(len(q), -1, 1), 0)
        yield "tool_speed", points, np.sqrt(peaks), np.array([task.tool_speed.limit])


def _beyond_stop_limits(stops: tuple[StopLimit, ...], q: Array, v: Array) -> Array:
    """[piece, segment, joint]: a bound on how far the speed is above its limit near a stop.

    `q` and `v` are Bernstein points in the same degree. Outside the dead zone the limit is concave
    in the position, so the points may be compared one by one. A piece that reaches into that zone
    has to move away from the stop all along.
    """
    pieces = 5 * np.arange(_PIECES)[:, None] + np.arange(6)
    excess = np.full((_PIECES, *q.shape[1:]), -np.inf)
    for stop in stops:
        allowed = stop.speed(q[..., stop.joint])[pieces]
        allowed *= (allowed > 0).all(axis=1, keepdims=True)
        above = (stop.sign * v[..., stop.joint][pieces] - allowed).max(axis=1)
        excess[..., stop.joint] = np.maximum(excess[..., stop.joint], above)
    return excess


def _torques(robot: Robot, *states: Array) -> Array:
    """At [node, segment]. A segment's last node is the next one's first."""
    shape, count = states[0].shape, states[0].shape[1]
    rows = [state.reshape(-1, shape[2]) for state in states]
    distinct = np.arange(_DEGREE * count + 1)
    distinct[-1] += count - 1
    found = smooth_torques(robot, *(part.take(distinct, axis=0) for part in rows))
    return np.concatenate([found[:-1], found[1:count], found[-1:]]).reshape(shape)


def _enclose(samples: Array, derivative: int) -> tuple[Array, Array]:
    """From its samples, the Bernstein points and a bound on the size of a smooth function.

    Or those of its derivative by s.
    """
    changes = samples - samples[0]
    points = _times(_SAMPLED[derivative], changes)
    points = abs(points if derivative else points + samples[0])
    tail = abs(_times(_TAIL, changes)).sum(axis=0) * (2 * _DEGREE**2) ** derivative
    return points, points.max(axis=0) + tail


def _times(matrix: Array, values: Array) -> Array:
    """Along the first axis, as one product."""
    return np.asarray(matrix @ values.reshape(len(values), -1)).reshape(-1, *values.shape[1:])

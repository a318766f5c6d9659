"""One step of the clock that runs along a path, and the limits on that step.

A *place* s on the path is the time at which the plan passes it. A stop runs through the same places
on a slower clock s(t). Its *rate* r = ds/dt is 1 on the plan and 0 at rest, its *change* is
u = dr/dt, and w = du/dt is constant during a step. With ′ for a derivative by s,

    acceleration = q″ r² + q′ u
    jerk         = q‴ r³ + 3 q″ r u + q′ w
    torque       = g + c r² + damping q′ r + m u

where g is gravity's torque, m = M q′, and c is the rest of the plan's rigid-body torque.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from riem_planner.arrays import Array
from riem_planner.compiler import borrowing, inline

TERMS = 9
"""The functions of the place that a `Path` holds: q′, q″, q‴, then m, c, g, then m′, c′, g′."""
_CHECKS = 4
"""A step is checked at its beginning, and after each of this many equal parts."""
_STRETCH = 1.5
"""A step may be this much longer than usual to reach an edge, so that no sliver is left."""
_CORRECTIONS = 5
"""How often a step is corrected by the linearised limits before it is given up."""
_SETTLED = 1e-5
"""Corrections end below this part of the change. Coarser ones leave stairs, which cost points."""
_ROUNDING = 1e-10
"""The part of a limit by which rounding alone may pass it."""
_NEARLY = 0.04
"""Within this part of a limit, a value counts as nearly riding it."""
_LEEWAY = 0.25
"""The part of the margin to a limit that a step may use up, since its corrections are inexact."""


class Path(NamedTuple):
    """A stretch of the plan, as polynomials of the place, with the limits that apply on it."""

    edges: Array
    """The places between which the terms are smooth."""
    terms: Array
    """[piece, power, term × joint]: coefficients in the distance from the piece's first edge."""
    limits: Array
    """[kind, joint]: acceleration, jerk, torque less Coulomb friction, and torque rate."""
    damping: Array
    scratch: Array
    """Room for the terms at one place."""
    work: NDArray[np.int64]
    """One number: how many steps have been checked since the search began."""


class BrakeSettings(NamedTuple):
    """How finely and how hard to brake."""

    step: float
    """The usual length of a step, in seconds."""
    share: float
    """The part of each limit to aim at."""


class Clock(NamedTuple):
    """The state of the clock."""

    time: float
    place: float
    rate: float
    change: float
    piece: int
    """The piece of the path that lies ahead."""


class Room(NamedTuple):
    """Whether a step keeps the limits, and by how much its final change could differ."""

    kept: bool
    least: float
    most: float


@inline
def step_length(path: Path, settings: BrakeSettings, clock: Clock) -> float:
    """How long the next step is, unless it meets an edge."""
    longest = _STRETCH * settings.step
    near_edge = path.edges[clock.piece + 1] - clock.place <= clock.rate * longest
    return longest if near_edge else settings.step


@borrowing
def advance(path: Path, clock: Clock, change: float, length: float) -> tuple[Clock, float]:
    """Step to a new change, within `length` seconds or up to the next edge. Also gives the time."""
    edge, piece = path.edges[clock.piece + 1], clock.piece
    bend = (2 * clock.change + change) / 6
    place = clock.place + length * (clock.rate + length * bend)
    if place >= edge:
        left = edge - clock.place
        length = 2 * left / (clock.rate + np.sqrt(max(clock.rate**2 + 4 * bend * left, 0.0)))
        place, piece = edge, piece + 1
    rate = clock.rate + length * (clock.change + change) / 2
    return Clock(clock.time + length, place, rate, change, piece), length


@inline
def _at_most(room: Room, value: float, slope: float, bound: float, leeway: float) -> Room:
    """Also keep a value below a bound. The step still counts as kept within the leeway."""
    kept = room.kept and value <= bound + leeway
    if slope > 0:
        return Room(kept, room.least, min(room.most, (bound - value) / slope))
    if slope < 0:
        return Room(kept, max(room.least, (bound - value) / slope), room.most)
    return Room(kept, room.least, room.most)


@inline
def _limited(
    room: Room,
    steady: float,
    planned: float,
    extra: float,
    slope: float,
    limit: float,
    share: float,
) -> Room:
    """Also keep `steady + extra` within ± a limit, where `steady` is the value at a constant rate.

    Where the `planned` value nearly rides the limit, the little that is left decides how soon the
    arm can stop. So the margin on that side shrinks with what is left, and is never more than that.
    """
    for side in (1.0, -1.0):
        left = max(limit - min(side * steady, side * planned), 0.0)
        margin = min((1 - share) * min(limit, left / _NEARLY), left)
        leeway = _LEEWAY * margin + _ROUNDING * limit
        room = _at_most(room, side * extra, side * slope, limit - margin - side * steady, leeway)
    return room


@inline
def _evaluate(path: Path, piece: int, place: float) -> None:
    """Put the terms at a place into the path's scratch array."""
    terms, values, along = path.terms, path.scratch, place - path.edges[piece]
    for index in range(len(values)):
        values[index] = 0.0
    for power in range(terms.shape[1] - 1, -1, -1):
        for index in range(len(values)):
            values[index] = values[index] * along + terms[piece, power, index]


@borrowing
def check(path: Path, share: float, clock: Clock, change: float, length: float) -> Room:
    """Hold a step of a known length against every limit. Slopes are by the final change."""
    path.work[0] += 1
    values, limits, n = path.scratch, path.limits, len(path.damping)
    room = Room(True, -np.inf, np.inf)
    w, dw = (change - clock.change) / length, 1 / length
    for part in range(_CHECKS + 1):
        t = length * part / _CHECKS
        u, du = clock.change + w * t, t * dw
        r, dr = clock.rate + t * (clock.change + u) / 2, t * du / 2
        place = clock.place + t * (clock.rate + t * (2 * clock.change + u) / 6)
        _evaluate(path, clock.piece, place)
        room = _at_most(room, r, dr, 1.0, _ROUNDING)
        room = _at_most(room, -r, -dr, 0.0, _ROUNDING)
        for j in range(n):
            q1, q2, q3 = values[j], values[n + j], values[2 * n + j]
            m, c, g = values[3 * n + j], values[4 * n + j], values[5 * n + j]
            viscous = path.damping[j] * q1
            if limits[0, j] < np.inf:
                slope = q1 * du + 2 * q2 * r * dr
                room = _limited(room, q2 * r * r, q2, q1 * u, slope, limits[0, j], share)
            if limits[1, j] < np.inf:
                extra = 3 * q2 * r * u + q1 * w
                slope = q1 * dw + 3 * q2 * (r * du + u * dr) + 3 * q3 * r * r * dr
                room = _limited(room, q3 * r**3, q3, extra, slope, limits[1, j], share)
            if limits[2, j] < np.inf:
                steady, slope = g + (c * r + viscous) * r, m * du + (2 * c * r + viscous) * dr
                room = _limited(room, steady, g + c + viscous, m * u, slope, limits[2, j], share)
            if limits[3, j] < np.inf:
                m1, c1, g1 = values[6 * n + j], values[7 * n + j], values[8 * n + j]
                steady = r * (g1 + r * (path.damping[j] * q2 + r * c1))
                by_change = (m1 + 2 * c) * r + viscous
                by_rate = g1 + r * (2 * path.damping[j] * q2 + 3 * r * c1) + (m1 + 2 * c) * u
                slope = m * dw + by_change * du + by_rate * dr
                planned, extra = g1 + path.damping[j] * q2 + c1, m * w + by_change * u
                room = _limited(room, steady, planned, extra, slope, limits[3, j], share)
    return room


@borrowing
def steer(path: Path, settings: BrakeSettings, clock: Clock, wanted: float) -> tuple[bool, Clock]:
    """The step whose final change is nearest to `wanted`, and whether it keeps the limits."""
    longest = step_length(path, settings, clock)
    change = wanted if abs(wanted) < np.inf else clock.change
    kept, found = False, clock
    for _ in range(_CORRECTIONS):
        after, length = advance(path, clock, change, longest)
        room = check(path, settings.share, clock, change, length)
        better = min(max(wanted, change + room.least), change + room.most)
        if room.kept:
            kept, found = True, after
            if abs(better - change) <= _SETTLED * abs(change) + _ROUNDING:
                break
        if not abs(better) < np.inf:
            break
        change = better
    return kept, found

"""The hardest stop on a path, and a stop's faults, both found apart from the product's own code.

A place s on a path is the time at which the plan passes it, and x = (ds/dt)² is 1 on the plan. On a
fine grid of places, acceleration and torque are linear in x and u = d²s/dt². The values of x that
can be reached at each place are an interval. The hardest stop ends at the first place where that
interval reaches 0 and the motors can hold the arm. It uses the limits in full, lets acceleration
jump, and knows no jerk or torque rate, so no real stop is shorter.
"""

from typing import NamedTuple

import numba
import numpy as np
from scipy.interpolate import BPoly
from scipy.spatial import KDTree

_PLACES = 2000


class Stop(NamedTuple):
    """From the cancel to rest: seconds, and the length of the path in joint space."""

    time: float
    distance: float


def measure(reference, begin):
    """How long and how far a reference goes on after a time."""
    times = np.union1d(np.linspace(begin, reference.end, 2000), reference.times)
    steps = np.diff(reference.at(times[times >= begin]), axis=0)
    return Stop(reference.end - begin, np.linalg.norm(steps, axis=1).sum())


def hardest_stop(robot, reference, begin):
    """The hardest stop from a time on, or None if there is none before the reference's end."""
    end = reference.end
    while True:
        s = np.linspace(begin, end, _PLACES + 1)
        x = _slowest(robot, reference, s)
        if x is None:
            return None
        if len(x) > _PLACES / 2:
            break
        end = s[2 * len(x) - 1]  # look again, more finely
    s = s[: len(x)]
    s[-1] = s[-2] + (s[-1] - s[-2]) * x[-2] / (x[-2] - x[-1])  # where x passes 0
    x[-1] = 0.0
    time = (2 * np.diff(s) / (np.sqrt(x[:-1]) + np.sqrt(x[1:]))).sum()
    return Stop(time, np.linalg.norm(np.diff(reference.at(s), axis=0), axis=1).sum())


def _slowest(robot, reference, s):
    """x at each place up to the first with x ≤ 0. The limits hold midway between places."""
    q, v, a = reference.state((s[:-1] + s[1:]) / 2)
    rigid, limits = robot.without_friction(), robot.limits
    gravity, most = rigid.gravity_torque(q), limits.effort - robot.friction
    by_u = np.hstack([v, rigid.inverse_dynamics(q, 0 * v, v) - gravity])
    by_x = np.hstack([a, rigid.inverse_dynamics(q, v, a) - gravity])
    by_root = np.hstack([0 * v, robot.damping * v])
    rest, bounds = np.hstack([0 * v, gravity]), np.hstack([limits.acceleration, most])
    held = (abs(gravity) <= most).all(axis=1)
    x = _reach(by_u, by_x, by_root, rest, bounds, held, s[1] - s[0])
    return x if len(x) else None


@numba.njit
def _next(by_u, by_x, by_root, rest, bounds, x, step):
    """The least and the greatest x that one step from x can reach; a negative step goes back."""
    low, high = -np.inf, 1.0
    for j in range(len(bounds)):
        slope = by_u[j] / (2 * step) + by_x[j] / 2
        value = (by_x[j] / 2 - by_u[j] / (2 * step)) * x + by_root[j] * np.sqrt(x) + rest[j]
        if slope != 0:
            one, other = (-bounds[j] - value) / slope, (bounds[j] - value) / slope
            low, high = max(low, min(one, other)), min(high, max(one, other))
    return low, high


@numba.njit
def _reach(by_u, by_x, by_root, rest, bounds, held, step):
    """Forwards for the least x that can be reached, then backwards for a motion that gets there."""
    least = np.ones(len(held) + 1)
    for i in range(len(held) - 1):
        row = by_u[i], by_x[i], by_root[i], rest[i], bounds
        x = least[i]
        low, high = _next(*row, x, step)
        if low <= 0 <= high and held[i]:
            least[i + 1] = low
            for k in range(i - 1, 0, -1):
                back = _next(by_u[k], by_x[k], by_root[k], rest[k], bounds, least[k + 1], -step)
                least[k] = min(max(least[k], back[0]), 1.0)
            return least[: i + 2]
        if max(low, 0.0) > high:  # so slow an x is a dead end: find the least that is not
            dead, x = x, 1.0
            for _ in range(40):
                low, high = _next(*row, (dead + x) / 2, step)
                if max(low, 0.0) > high:
                    dead = (dead + x) / 2
                else:
                    x = (dead + x) / 2
            least[i] = x
            low, _ = _next(*row, x, step)
        least[i + 1] = min(max(low, 1e-12), 1.0)
    return least[:0]


def faults(robot, reference, stop, begin):
    """What is wrong with a stop, judged by dense sampling of the quintics through its points."""
    found, limits = [], robot.limits
    before = np.linspace(reference.times[0], begin, 200)[:-1]
    if abs(np.subtract(stop.state(before), reference.state(before))).max() > 1e-6:
        found.append("changed before the cancel")
    nanoseconds = stop.times[stop.times > begin] * 1e9
    if abs(nanoseconds - nanoseconds.round()).max() > 1e-2 or (np.diff(nanoseconds) < 1).any():
        found.append("times")
    if stop.velocities[-1].any() or stop.accelerations[-1].any():
        found.append("rest")
    if (abs(robot.gravity_torque(stop.positions[-1])) + robot.friction > limits.effort).any():
        found.append("hold")

    first = np.searchsorted(stop.times, begin, "right") - 1
    knots = stop.times[first:]
    ends = np.stack([stop.positions, stop.velocities, stop.accelerations], axis=1)[first:]
    ends[:, 0] -= stop.positions[-1]  # small numbers, for the jerk between close points
    curve = BPoly.from_derivatives(knots, ends)
    t = np.union1d(np.linspace(knots[:-1], knots[1:], 17), np.linspace(begin, stop.end, 500))
    t = t[t >= begin]
    q, v, a, jerk = (curve(t, order) for order in range(4))
    q += stop.positions[-1]

    def torque(q, v, a):
        return robot.inverse_dynamics(q, v, a) - robot.friction * np.sign(v)

    values = {"velocity": v, "acceleration": a, "jerk": jerk}
    values["effort"] = abs(torque(q, v, a)) + robot.friction
    if np.isfinite(limits.effort_rate).any():
        later, sooner = (torque(q + h * v, v + h * a, a + h * jerk) for h in (1e-6, -1e-6))
        values["effort_rate"] = (later - sooner) / 2e-6
    for kind, rows in values.items():
        if (abs(rows) > getattr(limits, kind) * (1 + 1e-6)).any():
            found.append(kind)
    if (q < limits.lower - 1e-8).any() or (q > limits.upper + 1e-8).any():
        found.append("position")

    s = _places(reference, begin, stop.end, q)
    if abs(reference.at(s) - q).max() > 1e-5:
        found.append("path")
    if (abs(v) > abs(reference.curve(s, 1)) + 1e-4).any():
        found.append("faster than the plan")
    return found


def _places(reference, begin, end, q):
    """The nearest place on the path to each position. A slower clock never gets past `end`."""
    grid = np.linspace(begin, min(end, reference.end), 20_000)
    s = grid[KDTree(reference.at(grid)).query(q)[1]]
    for _ in range(4):
        v = reference.curve(s, 1)
        move = ((q - reference.at(s)) * v).sum(axis=1) / ((v * v).sum(axis=1) + 1e-30)
        s = np.clip(s + move.clip(grid[0] - grid[1], grid[1] - grid[0]), grid[0], grid[-1])
    return s

"""Random motions that keep every limit. One proves that the request made from it is feasible."""

from dataclasses import dataclass

import numpy as np
from plan_checker import limit_shares, quintics, sample_times

ROOM = 0.95
"""A witness uses at most this share of any limit."""
_SLOWING_POWER = {"velocity": 1, "tool_speed": 1, "acceleration": 2, "jerk": 3}
_ON_A_STOP = 0.08
"""The chance that a via point has a joint right at the end of its range."""


@dataclass(frozen=True)
class Witness:
    """Quintics through `states` [point, derivative, joint] at `times`.

    The even points are the start, the via points and the goal. The odd ones bend the path away
    from the straight line, which leaves room for obstacles there.
    """

    times: np.ndarray
    states: np.ndarray

    @property
    def waypoints(self):
        """[waypoint, joint]."""
        return self.states[::2, 0]

    @property
    def points(self):
        """The motion as a plan gives it."""
        return [
            {"time_from_start": time, "positions": q, "velocities": v, "accelerations": a}
            for time, (q, v, a) in zip(self.times, self.states, strict=True)
        ]

    def positions(self):
        """Dense samples of the path."""
        return quintics(self.times, self.states)(sample_times(self.times))

    def slowed(self, factor):
        """The same path, in `factor` times the time."""
        return Witness(self.times * factor, self.states / factor ** np.arange(3)[:, None])


def random_path(random, lower, upper, via_count, moving):
    """A Witness of any speed, or None if it leaves the range from `lower` to `upper`."""
    low, high = np.maximum(lower, -np.pi), np.minimum(upper, 2 * np.pi)
    size = np.minimum((high - low) / 2, 0.95 * np.pi)
    reach = size * random.uniform(0.1, 1) / np.sqrt(1 + via_count)
    waypoints = [random.uniform(low, high)]
    for _ in range(via_count + 1):
        last = waypoints[-1]
        waypoints.append(
            random.uniform(np.maximum(low, last - reach), np.minimum(high, last + reach))
        )
    waypoints = np.array(waypoints)
    for via in waypoints[1:-1]:
        joint = random.integers(len(via))
        stop = min(lower[joint], upper[joint], key=lambda end: abs(end - via[joint]))
        if abs(stop - via[joint]) < size[joint] and random.random() < _ON_A_STOP:
            via[joint] = stop
    bends = (waypoints[1:] + waypoints[:-1]) / 2
    bends += 0.5 * reach * random.uniform(-1, 1, bends.shape)
    states = np.zeros((2 * len(waypoints) - 1, 3, len(low)))
    states[::2, 0], states[1::2, 0] = waypoints, np.clip(bends, low + size / 20, high - size / 20)
    steps = np.diff(states[:, 0], axis=0)
    before, after = steps[:-1], steps[1:]
    states[1:-1, 1] = np.sign(after) * np.minimum(abs(before), abs(after)) * (before * after > 0)
    if moving:
        room = np.minimum(waypoints[0] - lower, upper - waypoints[0])
        states[0, 1:] = random.uniform(-1, 1, (2, len(low))) * np.minimum(0.8 * reach, 2 * room)
    path = Witness(np.arange(len(states), dtype=float), states)
    q = path.positions()
    return path if ((lower - 1e-12 <= q) & (q <= upper + 1e-12)).all() else None


def within_limits(path, model, rates, request):
    """The path about as fast as the limits allow; None if gravity alone takes too much."""
    path = path.slowed(0.05)
    for _ in range(12):
        curve, times = quintics(path.times, path.states), sample_times(path.times, 120)
        shares = limit_shares(model, rates, request, curve, times)
        if max(shares.values()) <= ROOM:
            return path
        needed = [(shares.get(kind, 0) / ROOM) ** (1 / p) for kind, p in _SLOWING_POWER.items()]
        path = path.slowed(1.001 * max(needed) if max(needed) > 1 else 1.25)
    return None

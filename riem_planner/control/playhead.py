"""Where a controller is on a trajectory, when it may run it slower than the clock."""

import math
from collections import deque

import numpy as np

from riem_planner.arrays import Array, Mask
from riem_planner.control.reference import Reference

SLACK = 0.25
"""Seconds by which the controller may be off where it was expected."""
STEADY_TIME = 0.2
"""Seconds over which the speed scaling is averaged, to tell whether it is steady."""
LEAST_BOUND = 0.1
"""The least speed scaling for which a stop is made."""
_SHORTEST_INTERVAL = 5e-4
_SAME_RATE = 0.02
_ON_CURVE, _NEAR_CURVE = 1e-6, 1e-3
_MOVING = 1e-3


def difference(first: Array, second: Array, continuous: Mask) -> Array:
    """`first` − `second`, the short way round for continuous joints, which some drivers wrap."""
    error = first - second
    return np.where(continuous, (error + math.pi) % math.tau - math.pi, error)


class Playhead:
    """Tracks how far along its trajectory a controller is, from the set points that it reports.

    Not every controller reports its time, and some report a speed scaling that is not the one they
    use. So the time is checked against where the set point lies on the curve, and the scaling is
    taken from how that advances. Until there is a report, the trajectory is taken to run with the
    clock.

    Attributes:
        stamp, time: by the clock and on the reference, the latest report.
        rate: the speed scaling.
        origin: the reference's time that the controller calls 0.
        following: whether the latest report shows the controller running the reference, or paused
            on it. One that was restarted may hold a point of the curve, and is not following.
    """

    def __init__(self, reference: Reference, continuous: Mask, stamp: float, time: float) -> None:
        self.reference, self._continuous = reference, continuous
        self.stamp, self.time, self.rate, self.origin = stamp, time, 1.0, 0.0
        self.following = True
        self._history: deque[tuple[float, float]] = deque()
        self._stated, self._states_time = 0.0, False

    def at(self, stamp: float) -> float:
        """The reference's time, when the clock shows `stamp`."""
        return self.time + self.rate * (stamp - self.stamp)

    @property
    def is_measured(self) -> bool:
        """Whether `rate` comes from reports since the latest change of trajectory."""
        return len(self._history) > 1

    @property
    def steady_rate(self) -> float | None:
        """The mean speed scaling of the last `STEADY_TIME`; None if it was not watched so long."""
        if not self.is_measured or self.stamp - self._history[0][0] < STEADY_TIME:
            return None
        return self._rate_since(0)

    @property
    def rate_bound(self) -> float:
        """The speed scaling that a stop has to allow for.

        That is twice the present one, up to full speed. It is full speed while the scaling rises,
        as it does after a pause.
        """
        steady = self.steady_rate
        if steady is None or self.rate > 1.2 * steady:
            return max(self.rate, 1.0)
        return max(min(2 * self.rate, 1.0), self.rate, LEAST_BOUND)

    def change(self, reference: Reference, origin: float) -> None:
        """Note that the controller has taken another trajectory, which is the same for now."""
        self.reference, self.origin = reference, origin
        self._history.clear()

    def see(
        self,
        stamp: float,
        positions: Array,
        time_from_start: float,
        velocities: Array | None = None,
    ) -> None:
        """Take in a set point. A `time_from_start` of 0 is one that is not given."""
        if stamp < self.stamp + _SHORTEST_INTERVAL:
            return
        time, reference = self.origin + time_from_start, self.reference
        low, high = self.time - SLACK, self.time + max(self.rate, 1) * (stamp - self.stamp) + SLACK
        plausible = time_from_start != 0 and low <= time <= high
        states_time = plausible and self._distance(positions, time) < _ON_CURVE
        if states_time:
            self.following = True
        else:
            time = self._locate(positions, self.at(stamp), low, high)
            if self._distance(positions, time) > _NEAR_CURVE:
                self.following = False
                return
            # A pause stops the controller's time, and leaves the curve's velocities in the report.
            stands = time == self.time and time < reference.end
            holds = stands and (velocities is None or time_from_start != self._stated)
            self.following = not holds and self._fits(velocities, time)
        if states_time != self._states_time:  # it has entered a trajectory, perhaps with a shift
            self._history.clear()
        self._stated, self._states_time = time_from_start, states_time
        self.stamp, self.time = stamp, time
        self._measure_rate()

    def _measure_rate(self) -> None:
        """Measure the speed scaling from the last two reports.

        A longer window would blur a pause, which begins and ends within one control cycle.
        """
        history = self._history
        history.append((self.stamp, self.time))
        while len(history) > 2 and self.stamp - history[1][0] >= STEADY_TIME:
            history.popleft()
        if len(history) < 2 or self.time >= self.reference.end:
            return
        latest, mean = self._rate_since(-2), self._rate_since(0)
        rate = mean if abs(latest - mean) <= _SAME_RATE * latest else latest  # stamps jitter
        self.rate = 0.0 if rate < 1e-3 else 1.0 if abs(rate - 1) < _SAME_RATE else rate

    def _rate_since(self, index: int) -> float:
        stamp, time = self._history[index]
        return (self.time - time) / (self.stamp - stamp)

    def _fits(self, velocities: Array | None, time: float) -> bool:
        """Whether reported velocities can be those of the curve at this time."""
        if velocities is None:
            return True
        speed, wanted = abs(velocities).max(), abs(self.reference.at(time, 1)).max()
        return bool(speed <= 1.1 * wanted + 10 * _MOVING and (speed > 1e-9 or wanted < _MOVING))

    def _miss(self, positions: Array, t: float | Array) -> Array:
        return difference(positions, self.reference.at(t), self._continuous)

    def _distance(self, positions: Array, t: float) -> float:
        return float(abs(self._miss(positions, t)).max())

    def _locate(self, positions: Array, expected: float, low: float, high: float) -> float:
        """The time between `low` and `high` at which the curve is nearest to these positions."""
        reference = self.reference
        for exact in (expected, self.time, min(reference.end, high)):
            if self._distance(positions, exact) < 1e-12:
                return exact
        times = np.linspace(max(low, reference.times[0]), max(high, reference.times[0]), 101)
        distances = np.linalg.norm(self._miss(positions, times), axis=1)
        distances = np.pad(distances, 1, constant_values=np.inf)
        times = times[(distances[1:-1] < distances[:-2]) & (distances[1:-1] <= distances[2:])]
        reach = (high - low) / 100
        for _ in range(6):  # Gauss-Newton from each dip; a path may pass a point twice
            v = reference.at(times, 1)
            along = (self._miss(positions, times) * v).sum(axis=1)
            times = times + (along / np.maximum((v * v).sum(axis=1), 1e-30)).clip(-reach, reach)
        distances = np.linalg.norm(self._miss(positions, times), axis=1)
        found = float(times[(distances + _ON_CURVE * abs(times - expected)).argmin()])
        return self.time if abs(found - self.time) < 1e-9 else found

"""A joint's velocity from its recent readings, so that noise is not taken for motion."""

import math
from collections import deque

import numpy as np

WINDOW = 0.1
"""Seconds of readings that are used."""
LONGEST_GAP = 0.5
"""Seconds after which a reading says nothing about the present velocity."""


class RecentReadings:
    """One joint's positions and velocities of the last `WINDOW`, each with its stamp."""

    def __init__(self) -> None:
        self._positions: deque[tuple[float, float]] = deque(maxlen=1000)
        self._velocities: deque[tuple[float, float]] = deque(maxlen=1000)

    def add_position(self, stamp: float, position: float) -> None:
        """Add a measured position, undoing a driver's wrapping of the angle.

        A wrap is a jump by a turn, which no joint moves between readings.
        """
        if self._positions:
            last = self._positions[-1][1]
            position = last + math.remainder(position - last, math.tau)
        _append(self._positions, stamp, position)

    def add_velocity(self, stamp: float, velocity: float) -> None:
        """Add a measured velocity. NaN says that it is not measured."""
        if math.isfinite(velocity):
            _append(self._velocities, stamp, velocity)
        else:
            self._velocities.clear()

    def velocity(self, rest: float) -> float:
        """The measured velocity, or else the slope of the line that fits the positions, or else 0.

        A measured velocity above `rest` is noise if its mean is below that and the positions stay
        as close together as that speed implies. Then the mean is returned.
        """
        positions, velocities = self._positions, self._velocities
        if not velocities or (
            positions and abs(positions[-1][0] - velocities[-1][0]) > LONGEST_GAP
        ):
            return self._slope()
        latest = velocities[-1][1]
        if abs(latest) <= rest or len(positions) < 2:
            return latest
        mean = sum(value for _, value in velocities) / len(velocities)
        places = [value for _, value in positions]
        still = max(places) - min(places) <= rest * (positions[-1][0] - positions[0][0])
        return mean if still and abs(mean) <= rest else latest

    def _slope(self) -> float:
        if len(self._positions) < 2:
            return 0.0
        times, positions = (np.array(self._positions) - self._positions[-1]).T
        times -= times.mean()
        return float(times @ positions / (times @ times))


def _append(readings: deque[tuple[float, float]], stamp: float, value: float) -> None:
    """Add a reading, and drop those that the window no longer needs.

    Of several with one stamp, the latest counts.
    """
    if readings and not 0 <= stamp - readings[-1][0] <= LONGEST_GAP:
        readings.clear()
    if readings and stamp == readings[-1][0]:
        readings.pop()
    readings.append((stamp, value))
    while len(readings) > 2 and stamp - readings[1][0] >= WINDOW:
        readings.popleft()

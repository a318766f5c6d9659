"""The timing of a change of trajectory: how early it must be sent, and where it will be entered."""

import statistics
from collections import deque
from dataclasses import dataclass

from riem_planner.control.playhead import Playhead
from riem_planner.control.reference import Reference

LONGEST_CYCLE = 0.01
"""Seconds. A controller that reports less often is taken to run several cycles for each report."""
LONGEST_DELIVERY = 0.25
"""Seconds beyond which a delivery is not timed."""
LONGEST_FORESEEN = 0.02
"""Seconds. A longer delivery is allowed for, but not counted on: it may have been a hiccup."""
_KEPT = 5
_PAST = 0.05
"""Seconds of the trajectory before the controller's place that a stamped message begins with."""


@dataclass(frozen=True)
class Entry:
    """Where a controller is to enter a new reference, so that its command does not jump.

    Attributes:
        points: what to send, with times from 0.
        origin: the reference's time that the points call 0.
        stamp: for the message's header. With 0 the controller begins at the first point.
        time: the reference's time at which the controller is expected to enter.
    """

    points: Reference
    origin: float
    stamp: float
    time: float

    def shift(self, playhead: Playhead, arrival: float, late: float) -> float:
        """Seconds by which the controller would jump, if it entered so much after `arrival`."""
        entered = self.time + late if self.stamp else self.time
        return abs(entered - playhead.at(arrival + late))


def entry_at(playhead: Playhead, reference: Reference, arrival: float) -> Entry:
    """The entry into `reference` for a message that the controller takes in the cycle `arrival`.

    A controller enters a stamped trajectory by the clock, and an unstamped one at its beginning,
    while the old one runs at the scaled speed s. An error δ in the time of arrival therefore shifts
    the first by (1 − s) δ and the second by s δ; the smaller is chosen.
    """
    time, stamped = playhead.at(arrival), playhead.rate >= 0.5
    part = reference.after(playhead.time - _PAST if stamped else time)
    origin = float(part.times[0])
    return Entry(part.shifted(-origin), origin, arrival - (time - origin) if stamped else 0.0, time)


class Timing:
    """Learns how long a trajectory takes to reach the controller, and a stop to be prepared.

    Attributes:
        margin: seconds to spare between a trajectory's expected arrival and its taking effect.
    """

    def __init__(self, margin: float) -> None:
        self.margin = margin
        self._deliveries: deque[float] = deque(maxlen=_KEPT)
        self._preparations: deque[float] = deque(maxlen=_KEPT)

    def delivered(self, seconds: float) -> None:
        """Note the time from one of the controller's reports to its entering the answer to it."""
        if seconds <= LONGEST_DELIVERY:
            self._deliveries.append(max(seconds, 0.0))

    def prepared(self, seconds: float) -> None:
        """Note the time from the decision to stop until the stop was ready to be sent."""
        self._preparations.append(max(seconds, 0.0))

    @property
    def preparation(self) -> float | None:
        """Seconds to allow for preparing a stop; None until one has been timed."""
        return 1.5 * statistics.median(self._preparations) if self._preparations else None

    def delivery(self, period: float) -> float:
        """The time of delivery to expect, for a controller that reports at this period."""
        return min(self._usual_delivery(period), LONGEST_FORESEEN)

    def deadline(self, period: float) -> float:
        """The time of delivery that `earliest` allows for."""
        return self._usual_delivery(period) + self.margin

    def earliest(self, playhead: Playhead, sent_at: float, period: float) -> float:
        """The reference's earliest time that a trajectory sent at `sent_at` may change.

        The controller commands one cycle ahead of its set point, whatever the speed scaling.
        """
        delay = playhead.rate_bound * self.deadline(period)
        return playhead.at(sent_at) + delay + min(period, LONGEST_CYCLE)

    def _usual_delivery(self, period: float) -> float:
        if not self._deliveries:
            return min(period, LONGEST_CYCLE)
        return statistics.median_low(self._deliveries)

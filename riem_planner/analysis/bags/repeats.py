"""Joint states that are no measurements: those of a second publisher, and republished ones.

A posture is reduced to one number, its *signature*, so that an hour of them is small in memory.
Equal postures have equal signatures, and the two differ by about as much.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from riem_planner.arrays import Array, Mask

FEWEST_TIMES = 4
"""What happens less often than this is no pattern."""
JUMP = 0.02
"""In rad or m. No arm goes this far and back again between samples."""
LONGEST_HOLD = 0.6
"""Seconds. A posture that is repeated for longer is a rest."""
HELD_SHARE = 0.15
"""Of the fastest steps, the share that has to follow a repeat for the samples to count as held."""


class _Runs(NamedTuple):
    """The rows in which one signature is repeated: each run's first row, and each row's run."""

    firsts: NDArray[np.intp]
    of_row: NDArray[np.intp]

    @classmethod
    def of(cls, signatures: Array) -> "_Runs":
        changes = np.diff(signatures, prepend=np.nan) != 0
        return cls(np.flatnonzero(changes), np.cumsum(changes) - 1)

    @property
    def lengths(self) -> NDArray[np.intp]:
        return np.diff(self.firsts, append=len(self.of_row))


def signatures_of(rows: Array) -> Array:
    """One number for each row. Whole turns hardly change it, and it is NaN for an empty row."""
    total = np.zeros(len(rows))
    for index, values in enumerate(np.nan_to_num(rows).T):
        total += np.sin(values + 0.4 + 2.4 * index) + 0.7 * np.sin(2 * values + 1.1 * index)
    return np.where(np.isnan(rows).all(axis=1), np.nan, total)


def intruders(signatures: Array) -> Mask:
    """Find the rows of a second publisher that repeats one posture, as joint_state_publisher does.

    That is the posture to which the topic jumps most often, if it is far calmer without it.
    """
    runs, none = _Runs.of(signatures), np.zeros(len(signatures), bool)
    values = signatures[runs.firsts]
    jumps = abs(np.diff(values))
    candidates, counts = np.unique(values[1:][jumps > JUMP], return_counts=True)
    if counts.max(initial=0) < FEWEST_TIMES:
        return none
    suspect = values == candidates[counts.argmax()]
    if abs(np.diff(values[~suspect])).sum() > 0.7 * jumps.sum():
        return none
    # An arm that steps between a few postures, as mock hardware does, stays in each for long.
    lengths = runs.lengths
    others = np.diff(runs.firsts[suspect]) - lengths[suspect][:-1]
    if min(np.median(lengths[suspect]), np.median(others)) > 2:
        return none
    # A long run is the arm itself, at rest in that very posture.
    return np.asarray((suspect & (lengths <= 3 * np.median(lengths[suspect]) + 2))[runs.of_row])


def zigzags(signatures: Array) -> float:
    """The share of all the way that is spent in jumping away and straight back."""
    steps = np.diff(signatures[_Runs.of(signatures).firsts])
    back = (abs(steps[1:]) > JUMP) & (abs(steps[1:] + steps[:-1]) < 0.3 * abs(steps[1:]))
    if np.count_nonzero(back) < 2 * FEWEST_TIMES:
        return 0.0
    return float(abs(steps[1:][back]).sum() / abs(steps).sum())


def held(times: Array, signatures: Array) -> tuple[Mask, float]:
    """Find the rows that only repeat the hardware's last reading, and the seconds between readings.

    They show where the arm is fastest: it seems to stand, and then to jump on in the same
    direction. At rest, one row is kept for each reading.
    """
    runs, none = _Runs.of(signatures), (np.zeros(len(times), bool), 0.0)
    steps, spans = np.diff(signatures[runs.firsts]), np.diff(times[runs.firsts])
    onward = np.r_[False, steps[1:] * steps[:-1] > 0]
    if np.count_nonzero(onward) < FEWEST_TIMES:
        return none
    fast = abs(steps) >= np.quantile(abs(steps), 0.99) / 3
    if np.count_nonzero(fast & onward) < max(FEWEST_TIMES, np.count_nonzero(fast) / 2):
        return none
    fast &= onward
    period = float(np.mean(spans[fast].clip(max=2 * np.median(spans[fast]))))
    if np.mean(runs.lengths[:-1][fast] > 1) < HELD_SHARE or period > LONGEST_HOLD:
        return none
    began = times[runs.firsts][runs.of_row]
    ends = np.r_[times[runs.firsts[1:]], times[-1] + period][runs.of_row]
    readings = np.floor((times - began) / period + 1e-6)
    fresh = (np.diff(readings, prepend=-1) > 0) & (ends - times > 0.6 * period)
    fresh[runs.firsts] = True
    return ~fresh, period

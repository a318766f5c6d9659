"""Using an arm's freedom along a tool path, so that it ends in one given posture.

A redundant arm, or one with a free spin, can follow a path in many ways. A trace takes the one that
moves least at each station, and so ends in some posture of the last pose, but seldom in the goal's.
"""

from collections.abc import Callable, Iterator

import numpy as np

from riem_planner.arrays import Array, Mask
from riem_planner.planning.following.tracing import LONGEST_MOVE

_BENDS, _LONGEST_BEND, _THERE = 30, 0.3, 1e-3
"""A trace is bent in at most so many steps of this size, until its end is this near the goal."""
_SMOOTHINGS, _PASSES = 6, 8

Settle = Callable[[Array], tuple[Array, Mask]]
"""Takes a guess for each station to the postures on the path next to them; see `Tracer.settle`."""


def bent(postures: Array, settle: Settle, target: Array) -> Array | None:
    """[row, joint]: postures of the same poses that end in `target`; None if none are found."""
    most = LONGEST_MOVE + 3 * abs(target - postures[-1]).max() / len(postures)
    for guesses in _guesses(postures, target, settle):
        for _ in range(_SMOOTHINGS):
            guesses, on_path = settle(guesses)
            guesses[[0, -1]] = postures[0], target
            if on_path.all() and abs(np.diff(guesses, axis=0)).max() <= most:
                return guesses
            for _ in range(_PASSES):  # spreads a jump over its neighbours
                guesses[1:-1] = (guesses[:-2] + guesses[1:-1] + guesses[2:]) / 3
    return None


def _guesses(postures: Array, target: Array, settle: Settle) -> Iterator[Array]:
    """Rows from the first posture to the target, which are not yet on the path."""
    travel = np.r_[0, np.cumsum(np.linalg.norm(np.diff(postures, axis=0), axis=1))]
    shares, left = travel / max(travel[-1], 1e-300), target - postures[-1]
    yield postures + np.outer(shares, left)
    yield postures[0] + np.outer(shares, target - postures[0])
    for _ in range(_BENDS):  # a little at a time, since the postures of one pose lie on a curve
        step = left / max(abs(left).max() / _LONGEST_BEND, 1.0)
        postures = settle(postures + np.outer(shares, step))[0]
        before, left = left, target - postures[-1]
        if abs(left).max() < _THERE or left @ left >= before @ before:
            break
    yield postures + np.outer(shares, left)

"""Using an arm's freedom along a tool path to keep it clear of obstacles.

A trace takes no notice of them. If a redundant arm's elbow, or a tool that may spin, runs into one,
other postures of the same poses may pass it. They are found by trial: one joint is swung aside
about the collision, and the others bring the tool back to the path.
"""

from itertools import product

import numpy as np

from riem_planner.arrays import Array, Mask
from riem_planner.collision.world import World
from riem_planner.planning.following.bending import Settle
from riem_planner.planning.following.tracing import LONGEST_MOVE

_SWINGS = (0.2, -0.2, 0.6, -0.6, 1.2, -1.2)
"""In rad or m."""
_ROUNDS = 4
_ROOM = 0.01
"""In metres: the room that steering aims for, above the required distance."""
_NO_FREEDOM = 1e-3
_BETWEEN = 3
"""How many postures are looked at from one station to the next."""


def steered(postures: Array, settle: Settle, world: World) -> Array | None:
    """[row, joint]: postures with the same ends and poses that are clear, if any are found."""
    longest = max(2 * LONGEST_MOVE, abs(np.diff(postures, axis=0)).max())
    for _ in range(_ROUNDS):
        if not (colliding := _shortfalls(world, postures) >= _ROOM).any():
            return postures
        window, candidates = _window(colliding), [postures]
        for joint, swing in product(np.eye(postures.shape[1]), _SWINGS):
            moved, on_path = settle(postures + np.outer(window, swing * joint))
            moved[[0, -1]] = postures[[0, -1]]
            smooth = abs(np.diff(moved, axis=0)).max() <= longest
            if on_path.all() and smooth and abs(moved - postures).max() > _NO_FREEDOM:
                candidates.append(moved)
        best = min(candidates, key=lambda candidate: _shortfalls(world, candidate).sum())
        if best is postures:
            break
        postures = best
    return postures if _shortfalls(world, postures).max() < _ROOM else None


def _shortfalls(world: World, postures: Array) -> Array:
    """[row]: by how much each posture lacks `_ROOM`, on its way to the next.

    A collision counts as much more, since the distance does not tell how deep it is.
    """
    dense = np.linspace(postures[:-1], postures[1:], _BETWEEN, endpoint=False, axis=1)
    near = world.rooms(dense.reshape(-1, postures.shape[1]), _ROOM)
    lacking = np.where(near.distance > 0, np.maximum(_ROOM - near.distance, 0.0), 1.0)
    worst = np.zeros(len(postures))
    np.maximum.at(worst, near.sample // _BETWEEN, lacking)
    return worst


def _window(colliding: Mask) -> Array:
    """[row]: 1 from the first collision to the last, and smoothly down to 0 at both ends."""
    rows, hits = np.arange(len(colliding)), np.flatnonzero(colliding)
    first, last = np.clip([hits[0], hits[-1] + 1], 1, max(len(rows) - 2, 1))
    ramp = np.interp(rows, [0, first, last, len(rows) - 1], [0.0, 1.0, 1.0, 0.0])
    return np.asarray(ramp**2 * (3 - 2 * ramp))

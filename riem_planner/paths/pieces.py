"""Cuts a track into pieces, each of which one polynomial follows to within part of the tolerance.

On a piece, the *progress* σ of a posture is its features' projection on the piece's chord: 0 at its
beginning and 1 at its end. The piece's centre is a polynomial of σ. So the distance from the centre
is a smooth formula of the posture, and no nearest point has to be searched for. A corner ends a
piece, and the solver rounds it within the tolerance of the two pieces that meet there.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.polynomial import polynomial

from riem_planner.arrays import Array
from riem_planner.budget import checkpoint
from riem_planner.errors import PlannerError
from riem_planner.paths.tracks import Track

DEGREE = 5
MOST_PIECES = 2000
OVERLAP = 0.08
"""How far the progress may run beyond a piece's ends, in tolerances, to leave room at the joins."""
_GOOD, _FAIR = 0.12, 0.4
"""A piece may use the first share of a tolerance; or the second, if cutting it hardly helps."""
_HELPS = 0.6
_BETWEEN_SAMPLES = 1.05
"""Allows for the error between the samples at which it is measured."""
_SAMPLES = 33
_ALIGNED = 0.8
"""The least cosine between a piece's direction and its chord."""
_CORNER = 0.05
"""A point is a corner if the track turns there by this many radians more than is usual."""
_BUBBLES = np.array(
    [np.convolve([0, 1, -1], np.eye(DEGREE - 1)[k]) for k in range(DEGREE - 1)], float
).T
"""[power, k]: σ^(k + 1) (1 − σ). They vanish at both ends."""


@dataclass(frozen=True, eq=False)
class PathPiece:
    """A stretch of a track.

    Attributes:
        first, last: its stations.
        length: that of its chord, in tolerances.
        direction: [feature]: σ = direction · (features − coefficients[0]).
        coefficients: [power, feature]: of the centre, which is exact at both ends.
        errors: [group]: the shares of the tolerances by which the centre may be off the track.
    """

    first: float
    last: float
    length: float
    direction: Array
    coefficients: Array
    errors: Array

    def centre(self, progress: Array) -> Array:
        """[row, feature]."""
        return np.asarray(polynomial.polyvander(progress, DEGREE) @ self.coefficients)

    def tangent(self, progress: float) -> Array:
        """[feature]: the centre's derivative by the progress."""
        return np.asarray(polynomial.polyval(progress, polynomial.polyder(self.coefficients)))


def cut(track: Track, breaks: tuple[float, ...] = ()) -> list[PathPiece]:
    """The pieces of a track, in order. One ends at each of the stations `breaks`."""
    turns = _turns(track)
    waiting = [(a, b, _fit(track, a, b)) for a, b in pairwise([0.0, *breaks, track.edges])][::-1]
    pieces: list[PathPiece] = []
    while waiting:
        checkpoint()
        first, last, piece = waiting.pop()
        error = _error(piece)
        if error > _GOOD:
            middle = _place_to_cut(first, last, turns)
            halves = [(a, b, _fit(track, a, b)) for a, b in ((middle, last), (first, middle))]
            if error > _FAIR or max(_error(half) for _, _, half in halves) < _HELPS * error:
                waiting += halves
                piece = None
        if piece is not None:
            pieces.append(piece)
        if len(pieces) + len(waiting) > MOST_PIECES:
            raise PlannerError(
                f"the path has more than {MOST_PIECES} corners that its tolerance does not cover. "
                "Widen 'tolerance', or give its points with more digits."
            )
    return pieces


def turn_between(track: Track, before: PathPiece, after: PathPiece) -> float:
    """The angle by which the centre turns where two pieces meet."""
    ends = np.array([before.tangent(1.0), after.tangent(0.0)]) * track.weights
    return float(_angles(ends)[0])


def _error(piece: PathPiece | None) -> float:
    return np.inf if piece is None else float(piece.errors.max())


def _fit(track: Track, first: float, last: float) -> PathPiece | None:
    """None if the stretch turns too far from its chord."""
    halves = np.arange(np.ceil(2 * first), 2 * last) / 2
    stations = np.union1d(np.linspace(first, last, _SAMPLES), halves)
    stations = stations[np.r_[np.diff(stations) > 1e-9 * (last - first), True]]
    wanted = track.at(stations)
    chord, steps = wanted[-1] - wanted[0], np.diff(wanted, axis=0) * track.weights
    length = float(np.linalg.norm(chord * track.weights))
    ahead, sizes = steps @ (chord * track.weights), np.linalg.norm(steps, axis=1)
    # Points that scatter by less than the tolerance may step back a little.
    wavering = (_ALIGNED * length * sizes - ahead).clip(0).max()
    if (
        not length > 0
        or wavering > _FAIR * length
        or ahead.sum() < _ALIGNED * length * sizes.sum() / 2
    ):
        return None
    direction = chord * track.weights**2 / length**2
    progress = (wanted - wanted[0]) @ direction
    bubbles = polynomial.polyvander(progress, DEGREE) @ _BUBBLES
    bulges = wanted - wanted[0] - np.outer(progress, chord)
    coefficients = _BUBBLES @ np.linalg.lstsq(bubbles, bulges, rcond=None)[0]
    coefficients[:2] += wanted[0], chord
    progress = np.r_[-OVERLAP / length, progress, 1 + OVERLAP / length]
    wanted = np.vstack([wanted[0], wanted, wanted[-1]])
    offsets = polynomial.polyvander(progress, DEGREE) @ coefficients - wanted
    errors = _BETWEEN_SAMPLES * track.errors(wanted, offsets)
    return PathPiece(first, last, length, direction, coefficients, errors)


def _turns(track: Track) -> Array:
    """[point]: the angle by which a track turns at each of its points, and 0 at its ends."""
    edges = np.diff(track.at(np.arange(track.edges + 1.0)), axis=0) * track.weights
    return np.r_[0, _angles(edges), 0] if track.edges > 1 else np.zeros(2)


def _angles(vectors: Array) -> Array:
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(2 * np.arcsin(np.linalg.norm(np.diff(units, axis=0), axis=1).clip(0, 2) / 2))


def _place_to_cut(first: float, last: float, turns: Array) -> float:
    """A corner, or else the point nearest the middle, or else the middle of the one edge."""
    points, middle = np.arange(int(first) + 1, int(np.ceil(last))), (first + last) / 2
    if not len(points):
        return middle
    corners = points[turns[points] > 2 * np.median(turns[points]) + _CORNER]
    choices = corners if len(corners) else points
    return float(choices[abs(choices - middle).argmin()])

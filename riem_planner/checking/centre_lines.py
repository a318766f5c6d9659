"""A request's path as a curve of states, and how far a motion's states are from it.

It shares no geometry with `paths/` and `constraints/tubes.py`, by which the planner follows a path.
A *state* is a row: the joints, or a frame's position and quaternion. *Features* are states scaled
so that a tolerance is about 1 long, and a *place* is the length along the path in that scale.
"""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError
from riem_planner.paths.path import GivenPath

_MOST_MARKS = 100_000
_CANDIDATES, _AT_ONCE = 12, 128
_ZOOMS, _GRID = 9, np.linspace(-1, 1, 9)


class CentreLine(ABC):
    """The middle of a path's tube.

    Attributes:
        names, units, tolerances: of the ways to be off it. A free tolerance is infinite.
        corners: [point]: the place of each of its given points, with the two ends.
    """

    names: tuple[str, ...]
    units: tuple[str, ...]
    tolerances: Array
    corners: Array

    @abstractmethod
    def at(self, places: Array) -> Array:
        """[place, …]: its states."""

    @abstractmethod
    def errors(self, wanted: Array, actual: Array) -> Array:
        """[row, tolerance]: how far some states are from as many others."""

    @abstractmethod
    def features(self, states: Array) -> Array:
        """[row, feature]."""

    def worst_error(self, states: Array, allowed: Array) -> tuple[int, Array]:
        """The row that is furthest off in shares of `allowed` [tolerance], and its errors.

        Each state is measured from the place that suits it best. The search for those places ends
        as soon as all are within `allowed`.
        """
        length = self.corners[-1]
        marks = np.linspace(0, length, int(np.clip(2 * length, _CANDIDATES, _MOST_MARKS)))
        tree, features = KDTree(self.features(self.at(marks))), self.features(states)
        nearest = tree.query(features)[1]
        tangents = np.gradient(tree.data, axis=0)[nearest]
        ahead = ((features - tree.data[nearest]) * tangents).sum(axis=1)
        ahead = (ahead / ((tangents**2).sum(axis=1) + 1e-300)).clip(-1, 1)
        errors = self.errors(self.at(marks[nearest] + ahead * marks[1]), states)
        searched = np.zeros(len(states), bool)
        while True:
            shares = (errors / allowed).max(axis=1)
            if shares[worst := int(shares.argmax())] <= 1 or searched[worst]:
                return worst, errors[worst]
            rows = np.argsort(-shares)[:_AT_ONCE]
            rows = np.union1d(rows[~searched[rows]], [worst])
            places = marks[tree.query(features[rows], _CANDIDATES)[1]]
            errors[rows] = self._least_errors(states[rows], places, max(marks[1], 2.0), allowed)
            searched[rows] = True

    def _least_errors(self, states: Array, places: Array, reach: float, allowed: Array) -> Array:
        """[row, tolerance]: at the best place within reach of any of `places` [row, candidate]."""
        actual = np.repeat(states, places.shape[1] * len(_GRID), axis=0)
        for _ in range(_ZOOMS):
            grid = places[..., None] + reach * _GRID
            errors = self.errors(self.at(grid.ravel()), actual).reshape(*grid.shape, -1)
            shares = (errors / allowed).max(axis=3)
            # Beyond an end all places are alike, so of equals take the one nearest the path.
            best = (shares + 1e-9 * abs(grid - grid.clip(0, self.corners[-1]))).argmin(axis=2)
            places = np.take_along_axis(grid, best[..., None], axis=2)[..., 0]
            reach *= _GRID[1] - _GRID[0]
        best = shares.reshape(len(states), -1).argmin(axis=1)
        return np.asarray(errors.reshape(len(states), -1, len(allowed))[range(len(states)), best])

    def _edges(self, places: Array) -> tuple[NDArray[np.intp], Array]:
        """The edge of each place, and the share of it that lies behind, as a column."""
        points = np.interp(places, self.corners, np.arange(len(self.corners)))
        edges = np.minimum(points.astype(int), len(self.corners) - 2)
        return edges, (points - edges)[:, None]


class JointLine(CentreLine):
    """The straight lines between rows of joint positions."""

    names, units = ("joints",), ("rad or m",)

    def __init__(self, path: GivenPath, start: Array, end: Array) -> None:
        self.tolerances = np.array([path.tolerance.joints])
        self._rows = np.vstack([start, *path.points, end])
        self.corners = _lengths_along(np.diff(self.features(self._rows), axis=0))

    def at(self, places: Array) -> Array:
        edges, shares = self._edges(places)
        return np.asarray((1 - shares) * self._rows[edges] + shares * self._rows[edges + 1])

    def errors(self, wanted: Array, actual: Array) -> Array:
        return np.asarray(np.linalg.norm(actual - wanted, axis=1, keepdims=True))

    def features(self, states: Array) -> Array:
        return np.asarray(states / self.tolerances)


class ToolLine(CentreLine):
    """The straight lines from pose to pose, or an arc. The orientation turns the shortest way.

    Attributes:
        distances: [point]: the metres along it up to each of its given points.
    """

    names, units = ("position", "tilt", "spin"), ("m", "rad", "rad")

    def __init__(self, path: GivenPath, start: Array, end: Array) -> None:
        self.tolerances = np.array([getattr(path.tolerance, name) for name in self.names])
        position, tilt, spin = self.tolerances
        self._weights = 1 / np.array([position, tilt, spin + min(tilt, 1.0)])
        self._positions = np.vstack([start[:3], *path.points, end[:3]])
        self._arc = _Arc(*self._positions) if path.kind == "arc" else None
        self.distances = _lengths_along(np.diff(self._positions, axis=0))
        if self._arc:
            self._positions, self.distances = self._positions[::2], np.r_[0, self._arc.length]
        rotations = self._rotations_at_corners(path, start[3:], end[3:])
        self._rotations, turns = rotations[:-1], rotations[:-1].inv() * rotations[1:]
        self._turns = _tilts_of(turns) if spin == np.inf else turns.as_rotvec()
        steps = np.column_stack([np.diff(self.distances), self._turns])
        self.corners = _lengths_along(steps * self._weights[[0, 1, 1, 2]])

    def at(self, places: Array) -> Array:
        edges, shares = self._edges(places)
        positions = (1 - shares) * self._positions[edges] + shares * self._positions[edges + 1]
        turned = self._rotations[edges] * Rotation.from_rotvec(shares * self._turns[edges])
        return np.hstack([self._arc.at(shares) if self._arc else positions, turned.as_quat()])

    def errors(self, wanted: Array, actual: Array) -> Array:
        turns = Rotation.from_quat(wanted[:, 3:]).inv() * Rotation.from_quat(actual[:, 3:])
        x, y, z, w = abs(turns.as_quat()).T
        distances = np.linalg.norm(actual[:, :3] - wanted[:, :3], axis=1)
        tilts, spins = 2 * np.arctan2(np.hypot(x, y), np.hypot(z, w)), 2 * np.arctan2(z, w)
        return np.column_stack([distances, tilts, spins])

    def features(self, states: Array) -> Array:
        axes = Rotation.from_quat(states[:, 3:]).as_matrix()
        parts = np.hstack([states[:, :3], axes[..., 2], axes[..., 0]])
        return np.asarray(parts * np.repeat(self._weights, 3))

    def _rotations_at_corners(self, path: GivenPath, start: Array, end: Array) -> Rotation:
        """Points that have no orientation share the turn from end to end, by their distance."""
        first, last = Rotation.from_quat(start), Rotation.from_quat(end)
        if path.rotations is not None:
            return Rotation.concatenate([first, Rotation.from_matrix(path.rotations), last])
        shares = np.r_[self.distances[:-1] / (self.distances[-1] + 1e-300), 1.0]
        return first * Rotation.from_rotvec(np.outer(shares, (first.inv() * last).as_rotvec()))


class _Arc:
    """The part of a circle that runs from one point through a second to a third."""

    def __init__(self, first: Array, middle: Array, last: Array) -> None:
        chords = np.array([middle - first, last - first])
        normal = np.cross(*chords)
        if np.linalg.norm(normal) <= 1e-6 * np.linalg.norm(chords, axis=1).prod():
            raise PlannerError(
                "the arc's start, its 'through' point and its goal lie on one line, so they give "
                "no circle. Move that point, or for a whole circle give two arcs."
            )
        normal /= np.linalg.norm(normal)
        inward = np.linalg.solve([*chords, normal], [*(chords**2).sum(axis=1) / 2, 0])
        self._centre, self._axes = first + inward, np.array([-inward, np.cross(inward, normal)])
        x, y = self._axes @ (last - self._centre)
        self._angle = np.arctan2(y, x) % (2 * np.pi)
        self.length = float(self._angle * np.linalg.norm(inward))

    def at(self, shares: Array) -> Array:
        """[row, 3], for a column of shares of its length."""
        angles = self._angle * shares
        return np.asarray(self._centre + np.hstack([np.cos(angles), np.sin(angles)]) @ self._axes)


def _lengths_along(steps: Array) -> Array:
    return np.r_[0, np.cumsum(np.linalg.norm(steps, axis=1))]


def _tilts_of(turns: Rotation) -> Array:
    """[turn, 3]: the rotation vectors that take the z axis the shortest way to the same place."""
    axes = turns.apply([0, 0, 1])
    normals = np.cross([0, 0, 1], axes)
    sines = np.linalg.norm(normals, axis=1, keepdims=True)
    return np.asarray(normals * np.arctan2(sines, axes[:, 2:]) / (sines + 1e-300))

"""A path between two known ends, as a curve of *features*.

The features of a joint path are the joints. Those of a tool path are the frame's position and its
x, y and z axes. A *station* runs from 0 at the start to the number of edges at the end, and is a
whole number at each given point.
"""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
import pinocchio as pin
from numpy.typing import NDArray

from riem_planner.arrays import Array
from riem_planner.budget import off_the_clock
from riem_planner.errors import PlannerError
from riem_planner.paths.path import GivenPath, PathTolerance

POSITION, X_AXIS, Y_AXIS, Z_AXIS = (slice(3 * k, 3 * k + 3) for k in range(4))
"""The parts of a tool path's features."""
WIDEST_ANGLE = np.pi / 3
"""A tolerance on tilt or spin counts as this at most, unless it is free."""
Indices = NDArray[np.intp]
_SAME = 1e-3
"""Points that are closer than this share of the tolerance count as one."""
_STRAIGHT = 1e-6
_SAMPLES_PER_ARC = 256


class Track(ABC):
    """A curve of features, and how closely it has to be followed.

    Attributes:
        weights: [feature]: 1 over its tolerance, or 0 if it is not followed. Lengths that are
            measured with these weights are *in tolerances*.
        numbers: [edge + 1]: the number that the user knows each point by. The start is 0.
    """

    weights: Array
    numbers: Array

    @property
    def edges(self) -> int:
        """The station of its end."""
        return len(self.numbers) - 1

    @abstractmethod
    def at(self, stations: Array) -> Array:
        """[station, feature]."""

    @abstractmethod
    def errors(self, wanted: Array, offsets: Array) -> Array:
        """[group]: the most of each tolerance that some offsets from the track's features use."""

    def describe(self, station: float) -> str:
        """A place on it, for a message."""
        stations, distances = self._distances
        share = np.interp(station, stations, distances) / max(distances[-1], 1e-300)
        place = f"{share if distances[-1] else station / self.edges:.0%} along its path"
        if self.edges == 1:
            return place
        return (
            f"{place}, near point {int(self.numbers[min(max(round(station), 1), self.edges - 1)])}"
        )

    def station_at(self, distance: float) -> float:
        """The station at a distance from the start, in m for a tool path."""
        return float(np.interp(distance, *self._distances[::-1]))

    @property
    def length(self) -> float:
        """In m for a tool path, and in rad and m for a joint path."""
        return float(self._distances[1][-1])

    def _measured(self, features: Array) -> Array:
        """The features in which distances are told to the user."""
        return features

    @cached_property
    def _distances(self) -> tuple[Array, Array]:
        stations = np.linspace(
            0, self.edges, 1 + (self.edges if self.edges > 1 else _SAMPLES_PER_ARC)
        )
        steps = np.linalg.norm(np.diff(self._measured(self.at(stations)), axis=0), axis=1)
        return stations, np.r_[0, np.cumsum(steps)]

    def _edge_of(self, stations: Array) -> tuple[Indices, Array]:
        """The edge of each station, and how far along it that is, as a column."""
        edge = np.clip(np.floor(stations), 0, self.edges - 1).astype(int)
        return edge, (stations - edge)[:, None]

    def _distinct(self, features: Array) -> Indices:
        """The indices of the points that do not repeat the next one. It sets `numbers`."""
        steps = np.linalg.norm(np.diff(features, axis=0) * self.weights, axis=1)
        self.numbers = np.flatnonzero(np.r_[steps > _SAME, True]).astype(float)
        if len(self.numbers) < 2:
            raise PlannerError(
                "the path has no length, since it starts at its goal. Leave out 'path', or give "
                "points in 'through'."
            )
        return self.numbers.astype(int)


class JointTrack(Track):
    """The straight lines between rows of joint positions."""

    def __init__(self, path: GivenPath, start: Array, end: Array) -> None:
        rows = np.vstack([start, path.points.reshape(-1, len(start)), end])
        self.tolerance = path.tolerance.joints
        self.weights = np.full(len(start), 1 / self.tolerance)
        self._rows = rows[self._distinct(rows)]

    def at(self, stations: Array) -> Array:
        edge, along = self._edge_of(stations)
        return np.asarray(self._rows[edge] + along * (self._rows[edge + 1] - self._rows[edge]))

    def errors(self, wanted: Array, offsets: Array) -> Array:
        return np.array([np.linalg.norm(offsets, axis=1).max() / self.tolerance])


class ToolTrack(Track):
    """The straight lines from pose to pose. The orientation turns the shortest way on each.

    Attributes:
        tolerance: the path's, with its angles cut down to WIDEST_ANGLE where they are not free.
    """

    def __init__(self, path: GivenPath, start: pin.SE3, end: pin.SE3) -> None:
        self.frame, self.tolerance = path.frame, _usable(path.tolerance)
        tolerances = self.tolerance.position, self.tolerance.spin, np.inf, self.tolerance.tilt
        self.weights = 1 / np.repeat(tolerances, 3)
        positions = np.vstack([start.translation, *self._corners(path), end.translation])
        rotations = _rotations(path, positions, start.rotation, end.rotation)
        if self.tolerance.spin == np.inf:
            rotations = _without_spin(rotations)
        kept = self._distinct(features_of(positions, rotations))
        self._positions, self._rotations = positions[kept], rotations[kept]
        relative = self._rotations[:-1].transpose(0, 2, 1) @ self._rotations[1:]
        self._turns = _rotation_type().from_matrix(relative).as_rotvec()

    def at(self, stations: Array) -> Array:
        edge, along = self._edge_of(stations)
        turned = (
            self._rotations[edge]
            @ _rotation_type().from_rotvec(along * self._turns[edge]).as_matrix()
        )
        return features_of(self._positions_at(edge, along), turned)

    def errors(self, wanted: Array, offsets: Array) -> Array:
        """Of position, tilt and spin, as they are measured from the x and y axes that are given."""
        position, tilt, spin, _ = vars(self.tolerance).values()
        x, y, z = (wanted[:, axis] for axis in (X_AXIS, Y_AXIS, Z_AXIS))
        dx, dy = offsets[:, X_AXIS], offsets[:, Y_AXIS]
        size = np.sqrt((dx**2 + dy**2).sum(axis=1))
        tilted = np.hypot((dx * z).sum(axis=1), (dy * z).sum(axis=1)) + size * min(tilt, 1)
        spun = abs((dy * x - dx * y).sum(axis=1)) / 2 + size * min(tilt + spin, 2)
        moved = np.linalg.norm(offsets[:, POSITION], axis=1)
        return np.array([moved.max() / position, tilted.max() / tilt, spun.max() / spin])

    def _corners(self, path: GivenPath) -> Array:
        return path.points

    def _positions_at(self, edge: Indices, along: Array) -> Array:
        here = self._positions[edge]
        return np.asarray(here + along * (self._positions[edge + 1] - here))

    def _measured(self, features: Array) -> Array:
        return features[:, POSITION]


class ArcTrack(ToolTrack):
    """The circle from the start through one point to the end."""

    def __init__(self, path: GivenPath, start: pin.SE3, end: pin.SE3) -> None:
        near, far = path.points[0] - start.translation, end.translation - start.translation
        normal = np.cross(near, far)
        if not np.linalg.norm(normal) > _STRAIGHT * np.linalg.norm(near) * np.linalg.norm(far) > 0:
            raise PlannerError(
                "the arc's start, its 'through' point and its goal lie on one line, so they give "
                "no circle. Move that point, or for a whole circle give two arcs."
            )
        super().__init__(path, start, end)
        to_centre = np.cross(near @ near * far - far @ far * near, normal) / (2 * normal @ normal)
        self._centre = start.translation + to_centre
        self._radii = np.array([-to_centre, np.cross(to_centre, normal / np.linalg.norm(normal))])
        cosine, sine = self._radii @ (far - to_centre)
        self._angle = np.arctan2(sine, cosine) % (2 * np.pi)

    def _corners(self, path: GivenPath) -> Array:
        return path.points[:0]

    def _positions_at(self, edge: Indices, along: Array) -> Array:
        angles = self._angle * along
        return np.asarray(self._centre + np.hstack([np.cos(angles), np.sin(angles)]) @ self._radii)


def tool_track(path: GivenPath, start: pin.SE3, end: pin.SE3) -> ToolTrack:
    """A line's or an arc's track between two poses of its frame."""
    return (ArcTrack if path.kind == "arc" else ToolTrack)(path, start, end)


def features_of(positions: Array, rotations: Array) -> Array:
    """[row, 12] from positions [row, 3] and rotations [row, 3, 3]."""
    return np.hstack([positions, rotations.transpose(0, 2, 1).reshape(-1, 9)])


def _usable(given: PathTolerance) -> PathTolerance:
    """A spin has no meaning near half a turn of tilt, so a limit on it limits the tilt too."""
    tilt, spin = given.tilt, given.spin
    if min(tilt, spin) < np.inf:
        tilt, spin = min(tilt, WIDEST_ANGLE), min(spin, WIDEST_ANGLE) if spin < np.inf else spin
    return PathTolerance(given.position, tilt, spin)


def _rotations(path: GivenPath, positions: Array, start: Array, end: Array) -> Array:
    """[point, 3, 3]. Points that have none get the turn from end to end, in step with distance."""
    if path.rotations is not None or len(positions) == 2:
        return np.array([start, *(() if path.rotations is None else path.rotations), end])
    distances = np.r_[0, np.cumsum(np.linalg.norm(np.diff(positions, axis=0), axis=1) + 1e-300)]
    turns = np.outer(distances / distances[-1], pin.log3(start.T @ end))
    return np.asarray(start @ _rotation_type().from_rotvec(turns).as_matrix())


def _without_spin(rotations: Array) -> Array:
    """The same z axes, with each frame turned from the one before by as little as possible."""
    chain = [rotations[0]]
    for axis in rotations[1:, :, 2]:
        turn = pin.Quaternion.FromTwoVectors(chain[-1][:, 2].copy(), axis.copy())
        chain.append(turn.normalized().matrix() @ chain[-1])
    return np.array(chain)


def _rotation_type() -> Any:
    """SciPy's, which is slow to import, and which only paths need."""
    with off_the_clock():
        from scipy.spatial.transform import Rotation
    return Rotation

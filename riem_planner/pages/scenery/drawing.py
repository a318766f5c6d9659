"""What a 3D view shows, as plain data: rigid nodes with their parts, and where each is when."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from riem_planner.arrays import Array, Mask

Colour = tuple[float, ...]
"""Red, green, blue and opacity, from 0 to 1."""


def hex_colour(text: str, opacity: float = 1.0) -> Colour:
    """Read a colour such as "#c8a165"."""
    return (*(byte / 255 for byte in bytes.fromhex(text[1:])), opacity)


class Skin(NamedTuple):
    """Triangles of one colour. Those that share their vertices look smooth."""

    vertices: Array
    faces: NDArray[np.integer]
    colour: Colour

    def placed(self, pose: Array) -> "Skin":
        """A copy that is moved by a 4 × 4 matrix."""
        return self._replace(vertices=moved(pose, self.vertices))


class Wire(NamedTuple):
    """Straight lines [line, end, coordinate], whose width is in pixels."""

    segments: Array
    colour: Colour
    width: float


class Caption(NamedTuple):
    """Plain text that faces the viewer, above a point or below it."""

    text: str
    at: Array
    below: bool = False


class Triad(NamedTuple):
    """The x, y and z axes of a frame, in red, green and blue."""

    pose: Array
    length: float


Part = Skin | Wire | Caption | Triad


@dataclass(frozen=True, eq=False)
class RigidNode:
    """Parts that move together.

    Attributes:
        poses: [frame, 4, 4] in the root frame. A node that stands still has only one.
        shown: [frame]: whether it is there. A node that always is has only one entry.
        grip: the name of what a click on it selects for dragging, if anything.
    """

    parts: list[Part]
    poses: Array = field(default_factory=lambda: np.eye(4)[None])
    shown: Mask = field(default_factory=lambda: np.ones(1, bool))
    grip: str = ""


@dataclass(frozen=True, eq=False)
class Drawing:
    """A scene and its animation.

    Attributes:
        nodes: by paths such as "/robot/3". The first word is a layer, which can be hidden.
        times: [frame], in seconds.
        eye, centre, up: where the camera is at first, what it looks at, and which way is up.
    """

    nodes: dict[str, RigidNode]
    times: Array
    eye: Array
    centre: Array
    up: Array

    @property
    def distance(self) -> float:
        """From the camera to what it looks at, in metres."""
        return float(np.linalg.norm(self.eye - self.centre))


def moved(poses: Array, points: Array) -> Array:
    """Points [point, 3], moved by one 4 × 4 matrix or by each of several."""
    return np.asarray(points @ poses[..., :3, :3].swapaxes(-1, -2) + poses[..., None, :3, 3])


def shifts(points: Array) -> Array:
    """[..., 4, 4]: the poses that are at some points [..., 3], and are not turned."""
    poses = np.tile(np.eye(4), (*points.shape[:-1], 1, 1))
    poses[..., :3, 3] = points
    return poses


def pointing(origins: Array, directions: Array) -> Array:
    """[..., 4, 4]: poses whose z axes have some directions [..., 3]."""
    lengths = np.linalg.norm(directions, axis=-1, keepdims=True)
    z = np.where(lengths > 1e-12, directions / np.maximum(lengths, 1e-12), [0.0, 0.0, 1.0])
    y = np.cross(z, np.where(abs(z[..., :1]) < 0.9, [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]))
    y /= np.linalg.norm(y, axis=-1, keepdims=True)
    poses = shifts(origins)
    poses[..., :3, :3] = np.stack([np.cross(y, z), y, z], axis=-1)
    return poses


def polyline(points: Array) -> Array:
    """The segments of a `Wire` through some points."""
    return np.stack([points[:-1], points[1:]], axis=1)

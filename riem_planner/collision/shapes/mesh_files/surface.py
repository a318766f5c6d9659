"""What a mesh file holds, and placing and joining its parts."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from riem_planner.arrays import Array
from riem_planner.budget import checkpoint
from riem_planner.errors import PlannerError

MAX_TRIANGLES = 500_000
MAX_BYTES = 128 << 20
"""Of one file, or of what a compressed one unpacks to."""
ROWS_PER_CHECKPOINT = 20_000
MAX_PARTS = 100_000
"""Nodes that repeat each other can describe any number of parts in a few lines."""
EXPORT_AGAIN = "Export it again as plain triangles, such as an STL in metres."
_SIMPLIFY = "Simplify it, as MeshLab's decimation does, or replace it by a few boxes."


@dataclass(frozen=True)
class Surface:
    """Triangles, and whatever else a file draws."""

    triangles: Array = field(default_factory=lambda: np.zeros((0, 3, 3)))
    """[triangle, corner, coordinate]"""
    strays: Array = field(default_factory=lambda: np.zeros((0, 3)))
    """[point, coordinate]: lone points, and points along lines."""
    unit: float = 1.0
    """The length in metres of one unit of the coordinates."""
    doubt: str = ""
    """Why its size may not be the one that was meant."""

    def placed(self, matrix: Array) -> "Surface":
        """A copy moved by a 4 × 4 matrix.

        The order of a triangle's corners tells its outside, and so a solid from a cavity. A
        mirror would swap the two, so the order is then reversed.
        """
        linear, shift = np.asarray(matrix[:3, :3], float), matrix[:3, 3]
        triangles = self.triangles @ linear.T + shift
        if np.linalg.det(linear) < 0:
            triangles = triangles[:, ::-1]
        return Surface(triangles, self.strays @ linear.T + shift, self.unit)


def joined(parts: Iterable[Surface], unit: float = 1.0) -> Surface:
    """All the parts as one surface."""
    found, triangle_count, point_count = [Surface()], 0, 0
    for part in parts:
        checkpoint()
        triangle_count += len(part.triangles)
        point_count += len(part.strays)
        require_few(triangle_count, point_count)
        if len(found) > MAX_PARTS:
            raise PlannerError(f"it has more than {MAX_PARTS} parts. Simplify it.")
        found.append(part)
    triangles = np.concatenate([part.triangles for part in found])
    return Surface(triangles, np.concatenate([part.strays for part in found]), unit)


def require_few(triangles: int, points: int = 0) -> None:
    """Refuse a mesh that is too large. Readers call this as soon as they know a count."""
    for count, most, what in (
        (triangles, MAX_TRIANGLES, "triangles"),
        (points, 3 * MAX_TRIANGLES, "points"),
    ):
        if count > most:
            raise PlannerError(f"it has more than the limit of {most:,} {what}. {_SIMPLIFY}")


def require_small(size: int) -> None:
    """Refuse a file of too many bytes, before it is read or unpacked."""
    if size > MAX_BYTES:
        raise PlannerError(f"it holds more than the limit of {MAX_BYTES >> 20} MB. {_SIMPLIFY}")


def read_bytes(path: Path) -> bytes:
    """The content of a file that is within the limit."""
    size = path.stat().st_size
    require_small(size)
    with path.open("rb") as stream:
        content = stream.read(size or MAX_BYTES + 1)  # a pipe or a device states no size
    require_small(len(content))
    return content


def cut_short(evidence: str) -> PlannerError:
    """The error for a file that holds less than it should."""
    return PlannerError(f"it is cut short or damaged: {evidence}. Copy or export it again.")


def unsupported(feature: str) -> PlannerError:
    """The error for a file that would be read wrongly, or only in part."""
    return PlannerError(f"it has {feature}, which cannot be read. {EXPORT_AGAIN}")


def as_text(content: bytes) -> str:
    """A text file's content, with plain line ends. Only its ASCII has to come out right."""
    text = content.decode(json.detect_encoding(content), errors="replace")
    return text.rstrip("\0\x1a").replace("\r\n", "\n").replace("\r", "\n")

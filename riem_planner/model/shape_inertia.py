"""The inertia of a link's collision shapes, as if they were solid."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import numpy as np
import pinocchio as pin
from numpy.typing import NDArray

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError, Status
from riem_planner.inputs.files import locate_mesh
from riem_planner.inputs.sources import version
from riem_planner.model.description import Description, Shape

_VOLUMES: dict[str, Callable[..., float]] = {
    "box": lambda x, y, z: x * y * z,
    "sphere": lambda radius: 4 / 3 * np.pi * radius**3,
    "cylinder": lambda radius, length: np.pi * radius**2 * length,
    "capsule": lambda radius, length: np.pi * radius**2 * (length + 4 / 3 * radius),
}


def shape_inertia(shape: Shape, description: Description) -> pin.Inertia | None:
    """Compute a shape's inertia at 1 kg/m³, in its link's frame. A mesh counts as its convex hull.

    It is None for a shape that is flat or cannot be read. The collision check reports the latter.
    """
    if shape.kind in _VOLUMES and min(shape.size) > 0:
        solid = getattr(pin.Inertia, f"From{shape.kind.title()}")
        return shape.placement.act(solid(_VOLUMES[shape.kind](*shape.size), *shape.size))
    if shape.kind != "mesh":
        return None
    try:
        path = locate_mesh(shape.uri, description.folder)
    except PlannerError:
        return None
    description.sources.add(path)
    hull = _mesh_inertia(path.absolute(), shape.size, version(path))
    return None if hull is None else shape.placement.act(hull)


def hull_inertia(points: Array, faces: NDArray[np.integer]) -> pin.Inertia:
    """Compute the inertia at 1 kg/m³ of a convex hull: `faces` (f, 3) index `points` (p, 3)."""
    inside = points.mean(axis=0)
    cones = points[faces] - inside
    volumes, sums = abs(np.linalg.det(cones)) / 6, cones.sum(axis=1)
    centre = volumes @ sums / 4 / volumes.sum()
    corners = np.concatenate([cones, sums[:, None]], axis=1)
    spread = np.einsum("t,tci,tcj->ij", volumes / 20, corners, corners)
    spread = (spread + spread.T) / 2 - volumes.sum() * np.outer(centre, centre)
    return pin.Inertia(volumes.sum(), inside + centre, np.trace(spread) * np.eye(3) - spread)


@lru_cache(maxsize=512)
def _mesh_inertia(path: Path, scale: tuple[float, ...], _content: object) -> pin.Inertia | None:
    """Kept by the file's content, since the ROS node loads a robot again when a gripper moves."""
    from scipy.spatial import ConvexHull, QhullError  # a robot with masses needs neither import

    from riem_planner.collision.shapes.mesh_files.reading import read_surface

    try:
        hull = ConvexHull(read_surface(path, scale).triangles.reshape(-1, 3))
    except QhullError:
        return None
    except PlannerError as error:
        if error.status is not Status.INVALID_INPUT:  # a budget has run out
            raise
        return None
    return hull_inertia(hull.points, hull.simplices)

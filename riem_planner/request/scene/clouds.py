"""Reading a collision object's `points` or `octomap`, and taking known things out of a cloud."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pinocchio as pin

from riem_planner.collision.clouds.files import coordinates, read_points
from riem_planner.collision.clouds.filtering import without_points_on
from riem_planner.collision.clouds.octomaps import occupied_cells, read_octomap
from riem_planner.collision.clouds.voxels import Voxels, require_few_points
from riem_planner.collision.distances import Posture
from riem_planner.collision.fitting import link_covers
from riem_planner.collision.pairing import listing
from riem_planner.collision.pairs import checked_pairs
from riem_planner.collision.shapes.solids import Solid, cloud_solid, locate_mesh
from riem_planner.errors import PlannerError
from riem_planner.inputs.schema import check_keys, read_fields, read_record
from riem_planner.inputs.sources import version
from riem_planner.inputs.values import blaming, components, quote, sequence
from riem_planner.model.robot import Robot
from riem_planner.request.files import is_name
from riem_planner.request.scene.cloud_keys import SELF_MARGIN, VOXEL, OctomapMessage
from riem_planner.request.scene.messages import CollisionObject
from riem_planner.request.scene.planning_scene import PlanningScene

_WIDEST = 100.0
"""Metres. A cloud that reaches farther may be in millimetres."""


def read_voxels(item: CollisionObject, folder: Path | None) -> Voxels | None:
    """The voxels of an object's `points` or `octomap`, if any. Paths start at `folder`."""
    if item.points is None and item.octomap is None:
        if item.voxel is not None or item.self_margin is not None:
            raise PlannerError("'voxel' and 'self_margin' apply to 'points', and it has none.")
        return None
    if isinstance(item.points, Voxels):
        return item.points
    if item.octomap is not None and (item.points is not None or item.voxel is not None):
        raise PlannerError("an octomap has its own cells. Give it without 'points' and 'voxel'.")
    if item.points is not None and item.voxel is None:
        raise PlannerError("'points' needs 'voxel', the side of a cube in metres, such as 0.01.")
    margin = SELF_MARGIN if item.self_margin is None else item.self_margin
    source = item.octomap if item.points is None else item.points
    if is_name(source):
        path = locate_mesh(source, folder)
        with blaming(f"cannot read {path}"):
            return _from_file(path, version(path) or object(), item.voxel, margin)
    if item.voxel is not None:
        return from_points(_rows(source), item.voxel, margin)
    message = read_record(OctomapMessage, source, "octomap")
    with blaming("octomap"):
        cells = occupied_cells(message.data, message.id, message.binary)
    return _from_cells(message.resolution * cells, message.resolution, margin)


def from_points(points: Any, side: float, margin: float) -> Voxels:
    """The voxels of an array [point, 3]. One in which no point is finite is refused."""
    voxels = Voxels(points, side, margin)
    if voxels.skipped and voxels.is_empty:
        raise PlannerError(
            f"none of its {voxels.skipped:,} points is finite, so the sensor has seen nothing. "
            "Check that it is not covered, or too close."
        )
    return voxels


def with_clouds_read(scene: PlanningScene) -> PlanningScene:
    """A copy whose clouds are read now, and from then on taken as they are.

    That is for a scene which outlasts a request: the robot is no longer where the sensor saw it.
    """
    with blaming(scene.source):
        return replace(scene, objects=[_read_now(item, scene.folder) for item in scene.objects])


def _read_now(item: Any, folder: Path | None) -> Any:
    if not isinstance(item, Mapping) or (
        item.get("points") is None and item.get("octomap") is None
    ):
        return item
    if isinstance(item.get("points"), Voxels):
        return item
    with blaming(f"object {quote(item.get('id'))}"):
        given = check_keys(CollisionObject, item, "collision object")
        voxels = read_voxels(read_fields(CollisionObject, given, False), folder)
    assert voxels is not None
    return {**given, "points": voxels.as_final(), "octomap": None}


def cloud_warnings(name: str, voxels: Voxels) -> Iterator[str]:
    """What a user has to know about a cloud as it was given."""
    yield from voxels.warnings
    if not len(voxels.points):
        yield f"{name!r} has no points or occupied cells, so it is no obstacle."
    if voxels.skipped:
        yield (
            f"{name!r}: {voxels.skipped:,} of its {len(voxels.points):,} points are not finite, "
            "and are skipped. What the sensor has not seen counts as free."
        )
    if (farthest := abs(voxels.bounds).max()) > _WIDEST:
        yield f"{name!r} reaches {farthest:.0f} m out. If it is in millimetres, give it in metres."


def placed_robot(robot: Robot, posture: Posture) -> list[tuple[Solid, pin.SE3]]:
    """The robot's own solids, each with its pose in the root frame."""
    return [(solid, posture.pose(solid)) for solid in checked_pairs(robot).solids]


def without_known(
    robot: Robot, solids: Iterable[Solid], known: list[tuple[Solid, pin.SE3]]
) -> tuple[list[Solid], list[str]]:
    """The solids, with the points on known things taken out of those that are clouds; and warnings.

    Args:
        known: solids of the robot or of objects, each with its pose in the root frame.
    """
    left, warnings = [], []
    for solid in solids:
        if solid.voxels is None:
            left.append(solid)
            continue
        frame = solid.grid_frame
        placed = [(one, frame.actInv(pose)) for one, pose in known]
        voxels, taken = without_points_on(solid.voxels, placed, link_covers(robot))
        if not voxels.is_empty:
            left.append(cloud_solid(solid.link, frame, voxels) if taken else solid)
        if taken:
            warnings.append(
                f"{solid.link!r}: {taken.total():,} points are taken to be part of "
                f"{listing(list(taken))}, and are skipped. Anything else within "
                f"{1e3 * voxels.margin:.3g} mm of them there is not avoided; see 'self_margin'."
            )
    return left, warnings


@lru_cache(maxsize=2)
def _from_file(path: Path, _content: object, side: float | None, margin: float) -> Voxels:
    """Kept by the file's content, since the lines of a batch often share one cloud."""
    if side is None:
        return _from_cells(*read_octomap(path), margin)
    return from_points(coordinates(read_points(path)), side, margin)


def _from_cells(centres: Any, side: float, margin: float) -> Voxels:
    """What made a cell occupied may be anywhere in it, so the margin grows by half its diagonal."""
    return Voxels(centres, VOXEL(side, "its resolution"), margin and margin + side * 3**0.5 / 2)


def _rows(value: object) -> Any:
    """[point, 3], from an array, or from a list of rows or of {x, y, z}."""
    if isinstance(value, np.ndarray):
        return coordinates(value)
    rows = sequence(value, "points", np.iinfo(np.int64).max)
    require_few_points(len(rows))
    try:
        return coordinates(np.array(rows))
    except (ValueError, PlannerError):
        return np.array([_point(row, f"point {number}") for number, row in enumerate(rows, 1)])


def _point(row: Any, what: str) -> Any:
    """As any vector, but that it may be NaN or infinite. JSON and YAML write that in many ways."""
    values = list(row.values()) if isinstance(row, Mapping) else sequence(row, what)
    missing = ("nan", "inf", "infinity", "none")
    if len(values) == 3 and any(str(one).lower().lstrip("+-.") in missing for one in values):
        return np.full(3, np.nan)
    return components(row, what)

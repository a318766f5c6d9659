"""A plan's shapes and their motion, as the data that plan.html draws."""

import itertools
from typing import Any

import numpy as np

from riem_planner.arrays import Array
from riem_planner.collision.distances import Posture
from riem_planner.collision.fitting import OBJECT_FIT
from riem_planner.collision.shapes.pieces import CORNERS, convex_hull
from riem_planner.collision.shapes.solids import Solid
from riem_planner.model.robot import Robot
from riem_planner.pages.voxel_faces import voxel_triangles

MAX_TRIANGLES = 6000
"""A mesh with more is drawn as its convex pieces."""
_AROUND = np.linspace(0, 2 * np.pi, 24, endpoint=False)


def scene_data(
    robot: Robot, links: list[Solid], objects: list[Solid], positions: Array
) -> dict[str, Any]:
    """Triangles in their bodies' frames, the bodies' poses in each frame, and where to look."""
    postures = [Posture(robot.tree, robot.coupling @ q + robot.offset) for q in positions]
    poses = np.array([[body.homogeneous[:3] for body in at.bodies] for at in postures])
    roles = ["link"] * len(links) + ["carried" if solid.body else "obstacle" for solid in objects]
    shapes, moving, fixed = [], list[Array](), list[Array]()
    for solid, role in zip([*links, *objects], roles, strict=True):
        corners = _triangles(solid).reshape(-1, 3) @ solid.placement.rotation.T
        corners = (corners + solid.placement.translation).round(4)
        points, faces = np.unique(corners, axis=0, return_inverse=True)
        shapes.append(
            {
                "body": solid.body,
                "role": role,
                "points": points.tolist(),
                "faces": faces.reshape(-1, 3).tolist(),
            }
        )
        extremes = points[np.r_[points.argmin(axis=0), points.argmax(axis=0)]]
        (fixed if role == "obstacle" else moving).append(_placed(poses[:, solid.body], extremes))
    bars = _bars(robot, {solid.body for solid in links})
    moving += [_placed(poses[:, body], np.array(ends)) for body, *ends in bars]
    swept = np.vstack(moving)
    low, high = swept.min(axis=0), swept.max(axis=0)
    spare = 0.2 * np.linalg.norm(high - low)
    seen = np.vstack([swept, *(points.clip(low - spare, high + spare) for points in fixed)])
    centre = (seen.min(axis=0) + seen.max(axis=0)) / 2
    tip = max((frame.placement.translation for frame in _frames(robot, robot.model.nv)), key=_size)
    return {
        "shapes": shapes,
        "bars": bars,
        "poses": poses.round(4).reshape(*poses.shape[:2], 12).tolist(),
        "trace": _placed(poses[:, -1], tip[None]).round(4).tolist(),
        "centre": centre.tolist(),
        "radius": float(np.linalg.norm(seen - centre, axis=1).max()) or 1.0,
    }


def _size(vector: Array) -> float:
    return float(np.linalg.norm(vector))


def _frames(robot: Robot, body: int) -> list[Any]:
    return [frame for frame in robot.model.frames if frame.parentJoint == body]


def _placed(poses: Array, points: Array) -> Array:
    return (points @ poses[:, :, :3].swapaxes(1, 2) + poses[:, None, :, 3]).reshape(-1, 3)


def _bars(robot: Robot, shaped: set[int]) -> list[list[Any]]:
    """Bars to draw for bodies that have no shape, from their joints to what they carry.

    Each is a body and two points.
    """
    model, bars = robot.model, []
    for body in set(range(model.njoints)) - shaped:
        children = [child for child in range(1, model.njoints) if model.parents[child] == body]
        ends = [model.jointPlacements[child].translation for child in children]
        if not children:
            ends = [frame.placement.translation for frame in _frames(robot, body)]
            ends = [max([*ends, model.inertias[body].lever], key=_size)]
        bars += [[body, [0.0, 0.0, 0.0], end.round(4).tolist()] for end in ends]
    return bars


def _triangles(solid: Solid) -> Array:
    if solid.voxels is not None:
        return voxel_triangles(solid.voxels)
    if solid.mesh is not None:
        if len(solid.mesh.triangles) <= MAX_TRIANGLES:
            return solid.mesh.triangles
        return np.concatenate([p.points[p.faces] for p in solid.mesh.patches(*OBJECT_FIT)])
    if solid.kind == "box":
        points = CORNERS * solid.size
    else:
        radius, length = (*solid.size, 0.0)[:2]
        latitudes = [0.0] if solid.kind == "cylinder" else np.linspace(0, np.pi / 2, 5)
        rings = itertools.product(latitudes, _AROUND, (-1, 1))
        up, angle, side = np.array(list(rings)).T
        across, height = radius * np.cos(up), length / 2 + radius * np.sin(up)
        points = np.column_stack([across * np.cos(angle), across * np.sin(angle), side * height])
    hull = convex_hull(points)
    return np.asarray(hull.points[hull.simplices])

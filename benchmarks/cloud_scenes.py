"""Cells as primitives, points on their surfaces as a sensor gives them, and a judge for both.

The judge uses Pinocchio, Coal and SciPy, and nothing of the planner's own for clouds.
"""

import coal
import numpy as np
import pinocchio as pin
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation


def shape(kind, dimensions, position, rpy=(0, 0, 0)):
    """A primitive, as MoveIt states its dimensions, and its pose."""
    return kind, dimensions, pin.SE3(pin.rpy.rpyToMatrix(*rpy), np.array(position, float))


def _moved(shapes, position, yaw):
    frame = shape("", (), position, (0, 0, yaw))[2]
    return [(kind, dimensions, frame * pose) for kind, dimensions, pose in shapes]


def _bin(width=0.5, depth=0.4, height=0.25):
    walls = [shape("box", (depth, width, 0.01), (0, 0, 0.005))]
    for side in (-1, 1):
        walls.append(shape("box", (depth, 0.01, height), (0, side * width / 2, height / 2)))
        walls.append(shape("box", (0.01, width, height), (side * depth / 2, 0, height / 2)))
    return walls


def _shelf():
    boards = [shape("box", (0.4, 1.0, 0.03), (0, 0, z)) for z in (0.15, 0.55, 0.95)]
    sides = [shape("box", (0.4, 0.03, 1.0), (0, y, 0.47)) for y in (-0.5, 0.5)]
    cans = [shape("cylinder", (0.14, 0.035), (0.05, y, 0.235)) for y in (-0.3, 0.0, 0.25)]
    return [*boards, *sides, *cans, shape("box", (0.02, 1.0, 1.0), (0.2, 0, 0.47))]


_TABLE = shape("box", (1.6, 1.8, 0.04), (0.3, 0, -0.055))
CELLS = {
    "bins": [
        _TABLE,
        *_moved(_bin(), (0.5, -0.3, -0.03), 0),
        *_moved(_bin(), (0.4, 0.45, -0.03), 0.6),
    ],
    "shelf": [_TABLE, *_moved(_shelf(), (0.65, 0.2, 0), 0.35)],
    "curved": [
        _TABLE,
        shape("sphere", (0.25,), (0.55, 0.05, 0.2)),
        shape("sphere", (0.12,), (0.1, 0.55, 0.5)),
        shape("cylinder", (0.9, 0.15), (0.3, -0.6, 0.4)),
        shape("cylinder", (1.4, 0.05), (0.45, 0, 0.85), (1.3, 0.3, 0)),
    ],
}


def as_primitives(shapes):
    """The `scene` of a request."""
    poses = [pin.SE3ToXYZQUAT(pose).tolist() for *_, pose in shapes]
    return [
        {
            "id": "cell",
            "primitives": [{"type": kind, "dimensions": list(size)} for kind, size, _ in shapes],
            "primitive_poses": [{"position": pose[:3], "orientation": pose[3:]} for pose in poses],
        }
    ]


def surface_points(shapes, count, random, noise=0.0):
    """[count, 3]: points spread evenly over the shapes, each off by a normal error in metres."""
    areas = np.array([_areas(kind, size).sum() for kind, size, _ in shapes])
    counts = random.multinomial(count, areas / areas.sum())
    points = [
        _on_surface(kind, size, number, random) @ pose.rotation.T + pose.translation
        for (kind, size, pose), number in zip(shapes, counts, strict=True)
    ]
    return np.vstack(points) + random.normal(0, noise, (count, 3))


def _areas(kind, size):
    if kind == "box":
        return 2 * np.prod(size) / np.array(size)
    if kind == "sphere":
        return np.array([4 * np.pi * size[0] ** 2])
    return 2 * np.pi * size[1] * np.array(size)  # the side, and both ends


def _on_surface(kind, size, count, random):
    areas = _areas(kind, size)
    face, sign = (
        random.choice(len(areas), count, p=areas / areas.sum()),
        random.choice([-1, 1], count),
    )
    if kind == "box":
        points = random.uniform(-1, 1, (count, 3))
        points[np.arange(count), face] = sign
        return points * size / 2
    if kind == "sphere":
        return size[0] * Rotation.random(count, random).apply([0, 0, 1]).reshape(-1, 3)
    radius = size[1] * np.where(face, np.sqrt(random.random(count)), 1)
    angle, up = (
        random.uniform(0, 2 * np.pi, count),
        np.where(face, sign, random.uniform(-1, 1, count)),
    )
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle), up * size[0] / 2])


class CubeJudge:
    """Measures Coal's shapes against every cube that holds a point, and could be within reach."""

    def __init__(self, points, side):
        self.centres = (np.unique(np.floor(points / side), axis=0) + 0.5) * side
        self._tree, self._cube, self._corner = KDTree(self.centres), coal.Box(*[side] * 3), side

    def distance(self, geometry, pose, reach=np.inf):
        """The distance of a shape at a pose, or `reach` if that is less."""
        geometry.computeLocalAABB()
        box, here = geometry.aabb_local, coal.Transform3s(pose.rotation, pose.translation)
        wide = reach + self._corner
        near = self._tree.query_ball_point(
            pose.act(geometry.aabb_center), geometry.aabb_radius + wide
        )
        local = (self.centres[near] - pose.translation) @ pose.rotation
        within = ((local > box.min_ - wide) & (local < box.max_ + wide)).all(axis=1)
        request, least = coal.DistanceRequest(), reach
        for centre in self.centres[near][within]:
            there, result = coal.Transform3s(centre), coal.DistanceResult()
            least = min(least, coal.distance(geometry, here, self._cube, there, request, result))
        return least

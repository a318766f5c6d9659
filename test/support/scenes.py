"""Scenes for tests, and a gantry that carries a ball among them."""

import itertools

import numpy as np
from robots import cartesian, collision, random_tree, urdf
from scipy.interpolate import PPoly
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from riem_planner.collision.fitting import OBJECT_FIT, fitted
from riem_planner.collision.pairing import pair_up
from riem_planner.collision.proxies import Proxies
from riem_planner.collision.world import World
from riem_planner.model.robot import Robot
from riem_planner.request.keywords import make_task


def primitive(name, kind, dimensions, position=(0, 0, 0), orientation=(0, 0, 0, 1)):
    """A collision object, as a request lists it."""
    return {
        "id": name,
        "primitives": [{"type": kind, "dimensions": list(dimensions)}],
        "primitive_poses": [{"position": list(position), "orientation": list(orientation)}],
    }


def box(name, low, high):
    """A box between two corners."""
    return primitive(name, "box", np.subtract(high, low).tolist(), (np.add(low, high) / 2).tolist())


def mesh(name, triangles):
    """A collision object from [triangle, corner, coordinate]."""
    vertices = np.reshape(triangles, (-1, 3))
    faces = np.arange(len(vertices)).reshape(-1, 3)
    return {"id": name, "meshes": [{"vertices": vertices.tolist(), "triangles": faces.tolist()}]}


def hull_triangles(points):
    """The faces of a convex hull, turning anticlockwise as seen from outside."""
    hull = ConvexHull(points)
    faces = hull.points[hull.simplices]
    normals = np.cross(faces[:, 1] - faces[:, 0], faces[:, 2] - faces[:, 0])
    outward = (normals * hull.equations[:, :3]).sum(axis=1) > 0
    return np.where(outward[:, None, None], faces, faces[:, ::-1])


def box_triangles(low, high):
    return hull_triangles(list(itertools.product(*zip(low, high, strict=True))))


def turned(profile, sides):
    """The closed surface that a polygon of (radius, height) sweeps round z."""
    angles = 2 * np.pi * (np.arange(sides) + 0.5) / sides
    rings = np.array([[(r * np.cos(a), r * np.sin(a), z) for a in angles] for r, z in profile])
    a, b = rings, np.roll(rings, -1, axis=1)
    c, d = np.roll(b, -1, axis=0), np.roll(a, -1, axis=0)
    faces = np.concatenate([np.stack([a, b, c], 2), np.stack([a, c, d], 2)]).reshape(-1, 3, 3)
    return faces[np.cross(faces[:, 1] - faces[:, 0], faces[:, 2] - faces[:, 0]).any(axis=1)]


def bin_triangles(sides=4, inner=0.2, wall=0.02, height=0.3):
    """An open bin on z = 0, whose walls are `inner` from its axis."""
    r, outer = np.array([inner, inner + wall]) / np.cos(np.pi / sides)
    return turned([(0, 0), (outer, 0), (outer, height), (r, height), (r, wall), (0, wall)], sides)


def gantry(radius=0.05, **keys):
    """Its joint positions are the centre of a ball, within 1 m of the origin on each axis."""
    head, tail = cartesian(lower=-1, upper=1, effort=200, velocity=1).rsplit("</link>", 1)
    ball = collision(f'<sphere radius="{radius}"/>')
    return Robot.from_urdf(f"{head}{ball}</link>{tail}", **keys)


def world(robot, start, goal, **request):
    return World(make_task(robot, start, goal, **request))


def polyline(*points):
    """A curve that takes a second for each edge, and its duration."""
    points = np.array(points, float)
    curve = PPoly(np.array([np.diff(points, axis=0), points[:-1]]), np.arange(len(points)))
    return curve, len(points) - 1.0


SHAPES = (
    '<box size="0.2 0.02 0.05"/>',
    '<cylinder radius="0.04" length="0.2"/>',
    '<sphere radius="0.05"/>',
    '<capsule radius="0.02" length="0.15"/>',
)


def cluttered(seed):
    """A random tree with mimic joints, among shapes of every kind and carrying a convex mesh."""
    random = np.random.default_rng(seed)
    *parts, tail = random_tree(seed, 5, mimic=True).split("</link>")
    shapes = [
        collision(SHAPES[index % 4], random.uniform(-0.1, 0.1, 3), random.uniform(-3, 3, 3))
        for index in range(len(parts))
    ]
    text = "".join(f"{part}{shape}</link>" for part, shape in zip(parts, shapes, strict=True))
    srdf = urdf('<disable_collisions link1="base" link2="tool"/>')
    robot = Robot.from_urdf(text + tail, srdf=srdf)
    objects = [
        {"id": "box", "primitives": [{"type": "box", "dimensions": [0.5, 0.3, 0.001]}]},
        {"id": "can", "primitives": [{"type": "cylinder", "dimensions": [0.01, 0.3]}]},
        {"id": "ball", "primitives": [{"type": "sphere", "dimensions": [0.1]}]},
        mesh("rock", hull_triangles(random.normal(0, 0.06, (200, 3)))),
        mesh("egg", hull_triangles(Rotation.random(300, seed).apply([0, 0, 1]) * [0.2, 0.1, 0.05])),
    ]
    for item in objects:
        turn = Rotation.from_rotvec(random.normal(size=3)).as_quat()
        item["pose"] = {"position": random.uniform(-0.5, 0.5, 3), "orientation": turn}
    held = {"link_name": "tool", "object": objects.pop(), "mass": 1}
    scene = make_task(robot, [0] * 5, [0] * 5, scene=objects, attached=[held]).scene
    pairing = pair_up(robot, scene, [])
    proxies = Proxies(robot.tree, pairing.solids, fitted(scene.solids, OBJECT_FIT), pairing.pairs)
    return robot, pairing, proxies, random.uniform(-1, 1, (12, 5)) * np.where(robot.angular, 3, 0.3)

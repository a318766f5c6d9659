"""Files, shapes, poses and polylines, for the judge and for the checkers of random requests."""

import sys
from pathlib import Path

import coal
import numpy as np
import pinocchio as pin

SHARES = [
    str(share)
    for share in (Path(sys.prefix, "share"), *(Path(p, "cmeel.prefix/share") for p in sys.path))
    if share.is_dir()
]
"""The folders that hold installed packages."""
_SHAPES = {
    "box": lambda size: coal.Box(*size),
    "cylinder": lambda size: coal.Cylinder(size[1], size[0]),
    "sphere": lambda size: coal.Sphere(size[0]),
}


def locate(name):
    """The file of an absolute path or of a package:// address."""
    if not name.startswith("package://"):
        return name
    for share in SHARES:
        if (path := Path(share, name.removeprefix("package://"))).exists():
            return str(path)
    raise FileNotFoundError(name)


def placement(pose):
    """A pose of a request, as Pinocchio has it."""
    orientation = pose.get("orientation", (0, 0, 0, 1))
    return pin.XYZQUATToSE3(np.r_[pose.get("position", (0, 0, 0)), orientation].astype(float))


def shapes_of(entry):
    """A scene object's primitives, each as its place and one of Coal's shapes."""
    origin = placement(entry.get("pose", {}))
    return [
        (origin * placement(pose), _SHAPES[solid["type"]](solid["dimensions"]))
        for solid, pose in zip(entry["primitives"], entry["primitive_poses"], strict=True)
    ]


def tilt_and_spin(wanted, actual):
    """The angle between the two z axes, and the turn about z that is left once they are aligned."""
    x, y, z, w = abs((wanted.inv() * actual).as_quat()).T
    return 2 * np.arctan2(np.hypot(x, y), np.hypot(z, w)), 2 * np.arctan2(z, w)


def project(points, corners):
    """Each point's distance from a polyline and its place along it; and the corners' places."""
    edges = np.diff(corners, axis=0)
    lengths = np.linalg.norm(edges, axis=1)
    offsets = points[:, None] - corners[:-1]
    shares = (np.sum(offsets * edges, axis=2) / np.maximum(lengths**2, 1e-300)).clip(0, 1)
    distances = np.linalg.norm(offsets - shares[..., None] * edges, axis=2)
    edge, stations = distances.argmin(axis=1), np.r_[0, np.cumsum(lengths)]
    along = stations[edge] + shares[np.arange(len(points)), edge] * lengths[edge]
    return distances.min(axis=1), along.clip(0, stations[-1]), stations


def farthest(points, corners):
    """The greatest distance of any point from a polyline."""
    return project(points, corners)[0].max()

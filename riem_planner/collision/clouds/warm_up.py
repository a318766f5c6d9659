"""Compiling the kernels for clouds, before the first cloud comes."""

import numpy as np
import pinocchio as pin

from riem_planner.collision.clouds.covers import cloud_covers
from riem_planner.collision.clouds.filtering import without_points_on
from riem_planner.collision.clouds.measuring import CloudGauge
from riem_planner.collision.clouds.voxels import Voxels
from riem_planner.collision.shapes.solids import Solid, cloud_solid

_POINTS = np.repeat(0.2 * np.eye(3), 2, axis=0) + np.tile([[0.0], [0.03]], (3, 1))
"""Three pairs, which have to be cut apart."""


def warm_up_clouds() -> None:
    """Compile them, or load them from the cache."""
    origin = pin.SE3.Identity()
    ball = Solid("ball", 1, origin, "sphere", (0.01,))
    voxels, _ = without_points_on(Voxels(_POINTS, 0.01), [(ball, origin)], {})
    cloud = cloud_solid("cloud", origin, voxels)
    cloud_covers([cloud], None)
    CloudGauge(ball, cloud).distance(np.eye(4))

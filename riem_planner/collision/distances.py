"""Distances between solids, and how fast the joints can change them."""

import math
from typing import Any

import coal
import numpy as np
import pinocchio as pin

from riem_planner.arrays import Array
from riem_planner.collision.clouds.measuring import CloudGauge
from riem_planner.collision.shapes.solids import Solid
from riem_planner.model.tree import Tree

CONTACT = 1e-4
"""Solids closer than this, in metres, count as touching."""
SLACK = CONTACT / 2
"""Between two checks, a pair is only shown to keep its required distance less this."""
_LEAST_LEVER = 1e-9
"""A lever of 0 means that a joint plays no part. Yet a slide can take a point off its axis."""


class Posture:
    """Where the solids are at one configuration of the model."""

    def __init__(self, tree: Tree, configuration: Array) -> None:
        data = tree.data
        pin.forwardKinematics(tree.model, data, configuration)
        self.bodies: list[pin.SE3] = data.oMi.tolist(True)  # copies
        self._placed: dict[Solid, Any] = {}

    def hull_distance(self, first: Solid, second: Solid) -> float:
        """A quick lower bound on the distance; exact for primitives."""
        return self._distance(first.hull, first, second.hull, second)

    def distance(self, first: Solid, second: Solid) -> float:
        """The distance between the true shapes; 0 or less if they meet."""
        if cloud := self.in_cloud(first, second):
            return cloud[0].distance(cloud[1])
        return self._distance(first.exact, first, second.exact, second)

    def nested(self, first: Solid, second: Solid) -> bool:
        """Whether part of one is inside the other's closed mesh, which `distance` cannot see."""
        if cloud := self.in_cloud(first, second):
            return cloud[0].encloses_a_cube(cloud[1])
        for inner, outer in ((first, second), (second, first)):
            if outer.mesh is not None:
                pose = self.pose(outer).actInv(self.pose(inner))
                own = inner.mesh.landmarks if inner.mesh else np.zeros((1, 3))
                if outer.mesh.contains_any(own @ pose.rotation.T + pose.translation):
                    return True
        return False

    def gap(self, first: Solid, second: Solid, enough: float) -> float:
        """A lower bound on the distance, which is exact unless it exceeds `enough`."""
        if cloud := self.in_cloud(first, second):
            return cloud[0].distance(cloud[1], enough)
        bound = self.hull_distance(first, second)
        if bound > enough or (first.hull is first.exact and second.hull is second.exact):
            return bound
        return self.distance(first, second)

    def in_cloud(self, first: Solid, second: Solid) -> tuple[CloudGauge, Array] | None:
        """If one of two solids is a cloud: their gauge, and the other's pose as that takes it."""
        solid, cloud = (second, first) if first.voxels else (first, second)
        if cloud.voxels is None:
            return None
        return CloudGauge(solid, cloud), self.pose(cloud).actInv(self.pose(solid)).homogeneous

    def ways_out(self, first: Solid, second: Solid) -> list[Array]:
        """The direction in which the first's hull leaves the second's soonest, if there is one."""
        result, here, there = coal.DistanceResult(), self._place(first), self._place(second)
        coal.distance(first.hull, here, second.hull, there, coal.DistanceRequest(), result)
        return [-np.array(result.normal)] if np.linalg.norm(result.normal) > 0.5 else []

    def _distance(self, shape: Any, solid: Solid, other_shape: Any, other: Solid) -> float:
        request, result = coal.DistanceRequest(), coal.DistanceResult()
        request.enable_signed_distance = False
        here, there = self._place(solid), self._place(other)
        return float(coal.distance(shape, here, other_shape, there, request, result))

    def pose(self, solid: Solid) -> pin.SE3:
        """The solid's pose in the root frame."""
        return self.bodies[solid.body] * solid.placement

    def _place(self, solid: Solid) -> Any:
        if solid not in self._placed:
            pose = self.pose(solid)
            self._placed[solid] = coal.Transform3s(pose.rotation, pose.translation)
        return self._placed[solid]


def joints_between(tree: Tree, first: int, second: int) -> tuple[list[int], list[int]]:
    """The model's joints from one body up to the common ancestor, and from there to the other."""
    ours, theirs = list(tree.model.supports[first]), list(tree.model.supports[second])
    return [j for j in reversed(ours) if j not in theirs], [j for j in theirs if j not in ours]


def reach(tree: Tree, solid: Solid, other_body: int) -> Array:
    """[coordinate]: how far the solid can be from the axis of each joint on the way to a body.

    Such a *lever* bounds |∂ distance / ∂ coordinate| between the solid and anything on that body.
    It holds at any angles, with sliding joints at zero; their travel has to be added to it.
    """
    joints = [tree.description.joints[name] for name in tree.selection.moving]
    rising, falling = joints_between(tree, solid.body, other_body)
    lengths, points, padding = np.zeros(len(joints)), solid.points, solid.padding
    for index in (*rising, *falling):
        joint, placement = joints[index - 1], tree.model.jointPlacements[index]
        if index in falling:
            points = (points - placement.translation) @ placement.rotation
        if joint.angular:
            along = points @ joint.axis
            across = _longest(points - along[:, None] * joint.axis) + padding
            lengths[index - 1] = max(across, _LEAST_LEVER)
            centre = joint.axis * (along.min() + along.max()) / 2
            padding += _longest(points - centre)
            points = centre[None]
        else:
            lengths[index - 1] = 1.0
        if index in rising:
            points = points @ placement.rotation.T + placement.translation
    return lengths


def _longest(vectors: Array) -> float:
    return math.sqrt((vectors * vectors).sum(axis=1).max())

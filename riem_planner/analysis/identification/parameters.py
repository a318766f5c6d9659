"""The unknowns of an identification. Every value of them is a physically possible robot."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pinocchio as pin

from riem_planner.arrays import Array
from riem_planner.model.description import Link
from riem_planner.model.robot import Robot

SPREAD = 0.3
"""By what share a URDF's masses and sizes are expected to be wrong."""
THINNEST = 1e-7
"""The least variance of a body's mass along any axis, in m²."""
LIGHTEST = 1e-3
JOINT_TERMS = {"damping": "friction", "friction": "friction", "armature": "armature"}
"""Each joint's parameters, and the part of a fit to which they belong."""
BODY_TERMS = ("mass", *(f"com {axis}" for axis in "xyz"), "ixx", "ixy", "iyy", "ixz", "iyz", "izz")


def pseudo_inertia(link: Link, placement: pin.SE3) -> Array:
    """A link's 4 × 4 pseudo-inertia ∫ [x 1]ᵀ[x 1] dm, in a body's frame.

    It is positive definite for real bodies alone.
    """
    variances, axes = np.linalg.eigh(np.trace(link.tensor) / 2 * np.eye(3) - link.tensor)
    moments = np.zeros((4, 4))
    moments[:3, :3] = axes * np.maximum(variances, THINNEST * link.mass) @ axes.T
    moments += link.mass * np.outer([*link.centre, 1], [*link.centre, 1])
    return np.asarray(placement.homogeneous @ moments @ placement.homogeneous.T)


def as_link(name: str, moments: Array, placement: pin.SE3) -> Link:
    """The link that has this pseudo-inertia: the inverse of `pseudo_inertia`."""
    back = placement.inverse().homogeneous
    own = back @ moments @ back.T
    mass, centre = own[3, 3], own[:3, 3] / own[3, 3]
    spread = own[:3, :3] - mass * np.outer(centre, centre)
    return Link(name, float(mass), centre, np.trace(spread) * np.eye(3) - spread)


def dynamic_parameters(moments: Array) -> Array:
    """A body's ten inertial parameters, in which torques are linear, in Pinocchio's order."""
    tensor = np.trace(moments[:3, :3]) * np.eye(3) - moments[:3, :3]
    return np.array([moments[3, 3], *moments[:3, 3], *tensor[np.tril_indices(3)]])


@dataclass(frozen=True)
class WeldedLinks:
    """Links that are welded together, or a payload.

    Ten numbers scale its mass, move its centre and stretch it. That is a map A of pseudo-inertias,
    P → A P Aᵀ, which keeps each link a real body and is the identity at 0.

    Attributes:
        joint: the model's joint that carries it.
        links: each link's placement and pseudo-inertia, in that joint's frame.
        spreads: the expected changes of its mass's logarithm, its centre, and its shape.
        frame: where its `terms` are stated, in that joint's frame.
    """

    name: str
    joint: int
    links: dict[str, tuple[pin.SE3, Array]]
    spreads: tuple[float, float, float]
    frame: pin.SE3

    @classmethod
    def of(cls, robot: Robot, joint: int) -> "WeldedLinks":
        first = robot.description.joints[robot.model.names[joint]].child
        links = [
            link
            for link in robot.description.links.values()
            if link.mass and robot.tree.body_of(link.name) == joint
        ]
        placed = {}
        for link in links or [Link(first, LIGHTEST)]:
            placement = robot.model.frames[robot.frame_id(link.name)].placement.copy()
            placed[link.name] = placement, pseudo_inertia(link, placement)
        total = np.sum([moments for _, moments in placed.values()], axis=0)
        size = max(np.sqrt(np.trace(total[:3, :3]) / total[3, 3]), 0.05)
        return cls(first, joint, placed, (SPREAD, SPREAD * size / 2, SPREAD), pin.SE3.Identity())

    @classmethod
    def payload(cls, robot: Robot, frame: str, name: str, mass: float) -> "WeldedLinks":
        """An unknown payload. It may have any mass.

        It is expected to be a ball of about 5 cm, within 10 cm of the frame.
        """
        held = robot.model.frames[robot.frame_id(frame)]
        ball, placement = Link(name, mass, tensor=1e-3 * mass * np.eye(3)), held.placement.copy()
        links = {name: (placement, pseudo_inertia(ball, placement))}
        return cls(name, held.parentJoint, links, (3.0, 0.1, 0.7), placement)

    def moments(self, x: Array) -> dict[str, Array]:
        """Each link's pseudo-inertia, for `x` in units of the spreads."""
        total = np.sum([moments for _, moments in self.links.values()], axis=0)
        centre = total[:3, 3] / total[3, 3]
        root = np.linalg.cholesky(total[:3, :3] / total[3, 3] - np.outer(centre, centre))
        stretch = np.diag(np.exp(np.clip(self.spreads[2] * x[4:7], -20, 20)))
        stretch[np.tril_indices(3, -1)] = self.spreads[2] * x[7:]
        change = np.eye(4)
        change[:3, :3] = root @ stretch @ np.linalg.inv(root)
        change[:3, 3] = centre + self.spreads[1] * x[1:4] - change[:3, :3] @ centre
        scale = np.exp(np.clip(self.spreads[0] * x[0], -30, 30))
        return {name: scale * change @ own @ change.T for name, (_, own) in self.links.items()}

    def whole(self, x: Array) -> Array:
        return np.asarray(sum(self.moments(x).values()))

    def terms(self, x: Array) -> Array:
        """Its mass, centre and inertia for `x`, in the order of BODY_TERMS."""
        link = as_link(self.name, self.whole(x), self.frame)
        return np.array([link.mass, *link.centre, *link.tensor[np.tril_indices(3)]])


class FitVector:
    """The unknowns of a fit, as one vector x.

    It is 0 for the robot as given, and its unit is the change that is to be expected.

    Torques are linear in `linear(x)`: ten values for each body of the model, then each of
    JOINT_TERMS for each joint.
    """

    def __init__(
        self, robot: Robot, parts: Collection[str], payload: WeldedLinks | None, scales: Array
    ) -> None:
        """`scales` is [term, joint]: a plausible size for each joint's parameters."""
        count = robot.model.nv
        self.bodies = [
            WeldedLinks.of(robot, 1 + joint) for joint in range(count) if "inertia" in parts
        ]
        given = [inertia.toDynamicParameters() for inertia in robot.model.inertias]
        self._rest = np.zeros((count, 10)) if "inertia" in parts else np.array(given[1:])
        self.bodies += [payload] if payload else []
        self._joint_values = np.array([getattr(robot, term) for term in JOINT_TERMS])
        self._free = np.outer([part in parts for part in JOINT_TERMS.values()], scales[0] > 0)
        self._scales, self._split = scales[self._free], 10 * len(self.bodies)
        # What mimic joints add stays, so a leader's own share is all that can be taken away.
        joints = [robot.description.joints[name] for name in robot.joint_names]
        own = np.array([[getattr(joint, term) for joint in joints] for term in JOINT_TERMS])
        self._own = own + (self._joint_values - own) * (robot.coupling.shape[0] == len(joints))
        self.lower = np.r_[np.full(self._split, -np.inf), -self._own[self._free] / self._scales]
        self.names = [(body.name, term) for body in self.bodies for term in BODY_TERMS]
        self.names += [
            (robot.joint_names[joint], list(JOINT_TERMS)[term])
            for term, joint in zip(*np.nonzero(self._free), strict=True)
        ]

    def linear(self, x: Array) -> Array:
        inertial = self._rest.copy()
        for body, own in self.by_body(x):
            inertial[body.joint - 1] += dynamic_parameters(body.whole(own))
        return np.r_[inertial.ravel(), (self._joint_values + self._changes(x)).ravel()]

    def values(self, x: Array) -> Array:
        """The physical value of each parameter for `x`, in the order of `names`."""
        joints = (self._joint_values + self._changes(x))[self._free]
        return np.concatenate([*(body.terms(own) for body, own in self.by_body(x)), joints])

    def dynamics(self, x: Array) -> Array:
        """[term, joint]: the fitted values, as each joint's <dynamics> must state them."""
        return np.maximum(self._own + self._changes(x), 0)

    def by_body(self, x: Array) -> list[tuple[WeldedLinks, Array]]:
        return list(zip(self.bodies, x[: self._split].reshape(-1, 10), strict=True))

    def _changes(self, x: Array) -> Array:
        changes = np.zeros_like(self._joint_values)
        changes[self._free] = self._scales * x[self._split :]
        return changes

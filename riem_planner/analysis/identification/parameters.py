"""The unknowns of an identification. Every value of them is a physically possible robot."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pinocchio as pin
from scipy.linalg import block_diag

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
_LOWER = np.tril_indices(3)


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
    trace = np.trace(moments[..., :3, :3], axis1=-2, axis2=-1)[..., None, None]
    tensor = trace * np.eye(3) - moments[..., :3, :3]
    return np.concatenate([moments[..., 3, [3, 0, 1, 2]], tensor[..., *_LOWER]], axis=-1)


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
        is_payload: if so, its mass is the first number times the first spread. A logarithm would
            make the doubt about a mass vanish with the mass.
    """

    name: str
    joint: int
    links: dict[str, tuple[pin.SE3, Array]]
    spreads: tuple[float, float, float]
    frame: pin.SE3
    is_payload: bool = False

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
    def payload(cls, robot: Robot, frame: str, name: str) -> "WeldedLinks":
        """An unknown payload. It may be a few times as heavy as the arm.

        It is expected to be a ball of very roughly 5 cm, within 10 cm of the frame.
        """
        held = robot.model.frames[robot.frame_id(frame)]
        ball, placement = Link(name, 1.0, tensor=1e-3 * np.eye(3)), held.placement.copy()
        links = {name: (placement, pseudo_inertia(ball, placement))}
        heavy = 3 * max(pin.computeTotalMass(robot.model), 1.0)
        return cls(name, held.parentJoint, links, (heavy, 0.1, 2.0), placement, True)

    def moments(self, x: Array) -> dict[str, Array]:
        """Each link's pseudo-inertia, for `x` in units of the spreads."""
        change = self._change(x)
        return {name: change @ own @ change.T for name, (_, own) in self.links.items()}

    def whole(self, x: Array) -> Array:
        """[..., 4, 4]: the pseudo-inertia of all its links, for one `x` or for rows of them."""
        change = self._change(x)
        return np.asarray(change @ self._total @ change.swapaxes(-1, -2))

    def linear(self, x: Array) -> Array:
        """[..., 10]: its parameters in which torques are linear."""
        return dynamic_parameters(self.whole(x))

    def terms(self, x: Array) -> Array:
        """[..., 10]: its mass, centre and inertia, in the order of BODY_TERMS."""
        links = (as_link(self.name, one, self.frame) for one in self.whole(x).reshape(-1, 4, 4))
        rows = [[link.mass, *link.centre, *link.tensor[_LOWER]] for link in links]
        return np.reshape(rows, x.shape)

    @cached_property
    def _total(self) -> Array:
        return np.asarray(sum(moments for _, moments in self.links.values()))

    @cached_property
    def _shape(self) -> tuple[Array, Array, Array]:
        """Its centre, and the root of its mass's covariance with the inverse of that."""
        centre = self._total[:3, 3] / self._total[3, 3]
        root = np.linalg.cholesky(
            self._total[:3, :3] / self._total[3, 3] - np.outer(centre, centre)
        )
        return centre, root, np.linalg.inv(root)

    def _change(self, x: Array) -> Array:
        """[..., 4, 4]: the map A."""
        (centre, root, inverse), (mass, place, shape) = self._shape, self.spreads
        stretch, change = np.zeros((*x.shape[:-1], 3, 3)), np.zeros((*x.shape[:-1], 4, 4))
        stretch[..., [0, 1, 2], [0, 1, 2]] = np.exp((shape * x[..., 4:7]).clip(-20, 20))
        stretch[..., [1, 2, 2], [0, 0, 1]] = shape * x[..., 7:]
        change[..., :3, :3], change[..., 3, 3] = root @ stretch @ inverse, 1.0
        change[..., :3, 3] = centre + place * x[..., 1:4] - change[..., :3, :3] @ centre
        scale = mass * x[..., :1, None]
        scale = np.maximum(scale, 1e-9) if self.is_payload else np.exp(scale.clip(-30, 30))
        return np.asarray(np.sqrt(scale) * change)


def joint_scales(torque: Array, speed: Array, acceleration: Array) -> Array:
    """[term, joint]: the value at which each of JOINT_TERMS takes half of a typical torque."""
    return np.asarray(torque / 2 / np.maximum([speed, np.ones_like(torque), acceleration], 0.1))


class FitVector:
    """A robot's parameters, as one vector x.

    It is 0 for the robot as given, and its unit is the change that is to be expected.

    Torques are linear in `linear(x)`: ten values for each body of the model, then each of
    JOINT_TERMS for each joint.

    Attributes:
        groups: for each entry, "mass" or "shape" of a link, "load" or "load shape" of the payload,
            "friction" or "armature".
        lower: the least value of each entry.
        names: the owner and the name of each of `values`, which are as many as the entries.
    """

    def __init__(self, robot: Robot, payload: WeldedLinks | None, scales: Array) -> None:
        """`scales` is [term, joint]: a plausible size for each joint's parameters, or 0."""
        self.payload, self._count = payload, robot.model.nv
        self.bodies = [WeldedLinks.of(robot, 1 + joint) for joint in range(self._count)]
        # Loads that the robot is known to carry are in its model, and in none of its links.
        given = np.array([inertia.toDynamicParameters() for inertia in robot.model.inertias][1:])
        self._rest = given - [body.linear(np.zeros(10)) for body in self.bodies]
        self.groups = ["mass", *["shape"] * 9] * self._count + ["load", *["load shape"] * 9] * bool(
            payload
        )
        self.bodies += [payload] if payload else []
        self._joint_values = np.array([getattr(robot, term) for term in JOINT_TERMS])
        self._free = scales > 0
        self._scales, self._split = scales[self._free], 10 * len(self.bodies)
        # What mimic joints add stays, so a leader's own share is all that can be taken away.
        joints = [robot.description.joints[name] for name in robot.joint_names]
        own = np.array([[getattr(joint, term) for joint in joints] for term in JOINT_TERMS])
        self._own = own + (self._joint_values - own) * (robot.coupling.shape[0] == len(joints))
        self.lower = np.r_[np.full(self._split, -np.inf), -self._own[self._free] / self._scales]
        if payload:
            self.lower[self._split - 10] = LIGHTEST / 10 / payload.spreads[0]
        self.names = [(body.name, term) for body in self.bodies for term in BODY_TERMS]
        for term, joint in zip(*np.nonzero(self._free), strict=True):
            self.names.append((robot.joint_names[joint], list(JOINT_TERMS)[term]))
            self.groups.append(list(JOINT_TERMS.values())[term])

    def linear(self, x: Array) -> Array:
        inertial = self._rest.copy()
        for body, own in self.by_body(x):
            inertial[body.joint - 1] += body.linear(own)
        return np.r_[inertial.ravel(), (self._joint_values + self._changes(x)).ravel()]

    def slopes(self, x: Array) -> Array:
        """[linear parameter, entry]: the derivatives of `linear`."""
        inertial = np.zeros((self._count, 10, len(self.bodies), 10))
        for index, (body, own) in enumerate(self.by_body(x)):
            inertial[body.joint - 1, :, index] = _differences(body.linear, own)
        joints = np.eye(self._free.size)[:, self._free.ravel()] * self._scales
        return np.asarray(block_diag(inertial.reshape(10 * self._count, -1), joints))

    def values(self, x: Array) -> Array:
        """The physical value of each parameter for `x`, in the order of `names`."""
        joints = (self._joint_values + self._changes(x))[self._free]
        return np.concatenate([*(body.terms(own) for body, own in self.by_body(x)), joints])

    def value_slopes(self, x: Array) -> Array:
        """[value, entry]: the derivatives of `values`."""
        bodies = (_differences(body.terms, own) for body, own in self.by_body(x))
        return np.asarray(block_diag(*bodies, np.diag(self._scales)))

    def dynamics(self, x: Array) -> Array:
        """[term, joint]: the fitted values, as each joint's <dynamics> must state them."""
        return np.maximum(self._own + self._changes(x), 0)

    def by_body(self, x: Array) -> list[tuple[WeldedLinks, Array]]:
        return list(zip(self.bodies, x[: self._split].reshape(-1, 10), strict=True))

    def _changes(self, x: Array) -> Array:
        changes = np.zeros_like(self._joint_values)
        changes[self._free] = self._scales * x[self._split :]
        return changes


def _differences(function: Callable[[Array], Array], x: Array) -> Array:
    """[value, entry]: the derivatives of a function of rows, by forward differences."""
    step = 1e-7
    values = function(x + step * np.eye(len(x) + 1, len(x), -1))
    return np.asarray((values[1:] - values[0]).T / step)

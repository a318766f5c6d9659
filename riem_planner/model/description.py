"""What a URDF says, once it has been checked."""

import math
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pinocchio as pin

from riem_planner.arrays import Array
from riem_planner.inputs.sources import Sources
from riem_planner.model.stop_limits import Braking

GRAVITY = (0.0, 0.0, -9.81)


@dataclass(frozen=True)
class Shape:
    """One piece of a link's geometry."""

    kind: str
    placement: pin.SE3
    size: tuple[float, ...] = ()
    """A box's sides, a radius and perhaps a length, or a mesh's scale."""
    uri: str = ""


@dataclass(frozen=True)
class Visual:
    """One piece of a link's visual geometry. Only pictures use it."""

    link: str
    shape: Shape
    colour: tuple[float, ...] | None
    """Red, green, blue and opacity, from 0 to 1."""


@dataclass(frozen=True)
class Link:
    """A rigid body."""

    name: str
    mass: float = 0.0
    centre: Array = field(default_factory=lambda: np.zeros(3))
    tensor: Array = field(default_factory=lambda: np.zeros((3, 3)))
    """About the centre of mass, along the link's axes."""
    shapes: tuple[Shape, ...] = ()
    visible: bool = False
    """Whether it has a <visual>."""
    estimated: bool = False
    """Whether its mass or its inertia is an estimate, since the URDF has none."""

    @property
    def inertia(self) -> pin.Inertia:
        """The inertia for Pinocchio, whose own constructor refuses a moment rounded below 0."""
        (xx, xy, xz), (_, yy, yz), (_, _, zz) = self.tensor.tolist()
        body = pin.Inertia.FromDynamicParameters(np.array([1.0, 0, 0, 0, xx, xy, yy, xz, yz, zz]))
        body.mass, body.lever = self.mass, self.centre
        return body


@dataclass(frozen=True)
class Mimic:
    """How a joint follows another: position = multiplier · the leader's position + offset."""

    leader: str
    multiplier: float
    offset: float


@dataclass(frozen=True)
class Joint:
    """A joint. Limits that the file does not give are infinite."""

    name: str
    kind: str
    parent: str
    child: str
    placement: pin.SE3
    axis: Array
    lower: float = -math.inf
    upper: float = math.inf
    soft_lower: float = -math.inf
    soft_upper: float = math.inf
    soft_gain: float = 0.0
    """`k_position`: a driver may hold its speed to this times its distance from a soft limit."""
    velocity: float = math.inf
    acceleration: float = math.inf
    jerk: float = math.inf
    effort: float = math.inf
    effort_rate: float = math.inf
    damping: float = 0.0
    friction: float = 0.0
    armature: float = 0.0
    mimic: Mimic | None = None
    """Its leader mimics no other joint: chains are resolved."""
    brakings: tuple[Braking, ...] = ()
    """Limits on its speed toward `lower` and `upper`."""
    overridden: frozenset[str] = frozenset()
    """The fields that are those of `override_limits`, and not the URDF's."""

    @property
    def angular(self) -> bool:
        """Whether its coordinate is an angle."""
        return self.kind != "prismatic"


@dataclass(frozen=True)
class NamedFrame:
    """A frame that a request has added: the link that it is fixed to, and its pose there."""

    link: str
    placement: pin.SE3 = field(default_factory=pin.SE3.Identity)


@dataclass(frozen=True)
class Description:
    """A robot as its URDF describes it: a tree of links and joints."""

    name: str
    source: str
    """Its name in messages: the file's path, or "the URDF text"."""
    folder: Path | None
    """Where relative mesh paths start."""
    root: str
    links: dict[str, Link]
    joints: dict[str, Joint]
    """Depth first from the root, with siblings by name, as Pinocchio orders them."""
    warnings: tuple[str, ...]
    sources: Sources = field(default_factory=Sources, compare=False)
    """Its files. The SRDF, the limits file and the meshes join them when they are read."""
    xacro_arguments: frozenset[str] | None = None
    """The names of the arguments that its xacro uses. None if it is not xacro."""
    frames: dict[str, NamedFrame] = field(default_factory=dict)
    """Those of which the URDF knows nothing: the request's `frames`, and a virtual joint's."""
    gravity: tuple[float, ...] = GRAVITY
    """The acceleration of free fall along the root link's axes, in m/s²."""
    visuals: tuple[Visual, ...] = field(default=(), compare=False, repr=False)

    def link_of(self, frame: str) -> NamedFrame:
        """Give the link to which a link, a joint or a named frame is fixed, and its pose there."""
        if frame in self.frames:
            return self.frames[frame]
        return NamedFrame(frame if frame in self.links else self.joints[frame].child)

    @property
    def movable(self) -> dict[str, Joint]:
        """The joints that are not fixed."""
        return {name: joint for name, joint in self.joints.items() if joint.kind != "fixed"}

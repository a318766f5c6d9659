"""A mechanism at given values of its parameters, once it has been checked.

Fields marked "dual" have a last axis of the value and its derivatives: see formulas.py.
"""

from dataclasses import dataclass, field

from riem_planner.arrays import Array
from riem_planner.mechanisms.curves import TimeFunction
from riem_planner.model.description import Description


@dataclass(frozen=True)
class Marker:
    """A point, or a unit vector, fixed in a link."""

    link: str
    at: Array
    """Dual."""
    point: bool = True


@dataclass(frozen=True)
class Body:
    """A link's inertia in its own frame, the tensor about the centre. All are dual."""

    mass: Array
    centre: Array
    tensor: Array


@dataclass(frozen=True)
class Closure:
    """Pairs of markers that coincide: two points, and then any directions."""

    name: str
    pairs: tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Spring:
    """A spring and a damper side by side, between two markers."""

    name: str
    pair: tuple[int, int]
    constants: Array
    """Stiffness, natural length and damping. Dual."""


@dataclass(frozen=True)
class Drive:
    """The constraint gearing · q = curve(t): a prescribed motion, or a mimic joint."""

    label: str
    joint: int
    gearing: Array
    curve: TimeFunction


@dataclass(frozen=True)
class Motor:
    """A prescribed torque or force on a joint."""

    joint: int
    curve: TimeFunction


@dataclass(frozen=True)
class Observable:
    """A quantity of a joint, marker, closure, drive or motor, which is given by its index."""

    quantity: str
    source: str
    index: int

    @property
    def width(self) -> int:
        return 3 if self.source in ("marker", "closure") else 1


@dataclass(frozen=True)
class DesignObjective:
    """weight · |signals − target|², integrated over the run or taken at its end."""

    signals: tuple[Observable, ...]
    target: Array
    weight: float
    final: bool


@dataclass(frozen=True)
class Start:
    """Initial positions or velocities: `held` joints keep theirs, and the others are guesses."""

    wanted: Array
    """Dual."""
    held: tuple[int, ...]


@dataclass
class Parts:
    """Everything that the equations need. Joints are counted in the order of the URDF's tree."""

    description: Description
    """The URDF, with the origins and inertias below put in."""
    parameters: dict[str, float]
    gravity: Array
    origins: dict[str, Array]
    """Of the joints whose origin the file gives. Dual."""
    bodies: dict[str, Body]
    """Of the links whose inertia the file changes."""
    joint_springs: Array
    """[stiffness, rest position or damping; joint; dual]"""
    position: Start
    velocity: Start
    markers: list[Marker] = field(default_factory=list)
    closures: list[Closure] = field(default_factory=list)
    springs: list[Spring] = field(default_factory=list)
    drives: list[Drive] = field(default_factory=list)
    motors: list[Motor] = field(default_factory=list)
    actuators: dict[str, Observable] = field(default_factory=dict)
    objectives: dict[str, DesignObjective] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

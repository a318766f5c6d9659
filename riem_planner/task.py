"""What is asked, once it has been checked: SI units, and vectors in the robot's joint order."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from riem_planner.arrays import Array
from riem_planner.collision.scene import Scene
from riem_planner.model.limits import Limits
from riem_planner.model.robot import Robot
from riem_planner.model.stop_limits import StopLimit


@dataclass(frozen=True)
class Pose:
    """Where a frame of the robot has to be, in the root frame."""

    frame: str
    position: Array
    rotation: Array | None = None
    """3 × 3; None leaves the orientation free."""


@dataclass(frozen=True)
class ToolSpeed:
    """A bound on the speed of a frame's origin, in m/s."""

    frame: str
    limit: float


@dataclass(frozen=True)
class Objective:
    """The weights of the running cost's terms, and the cost of the final state."""

    covariant: float = 0.0
    acceleration: float = 0.0
    frictionless: bool = False
    """Whether the `acceleration` term leaves out the torque of viscous friction."""
    kinetic: float = 0.0
    time: float = 0.0
    torque: Array | None = None
    """One weight per joint."""
    jerk: Array | None = None
    """One weight per joint."""
    covariant_power: tuple[float, float] | None = None
    """(w, p) of w (uᵀM⁻¹u)^p."""
    custom: tuple[tuple[float, Callable[..., Any]], ...] = ()
    """Pairs of a weight and a user's γ(q, v, u)."""
    terminal: Callable[..., Any] | None = None
    """φ(q, v) at the final time."""

    @property
    def swinging(self) -> bool:
        """Whether it may count gravity's torque, and so favour letting the arm fall and swing."""
        on_torque = self.covariant or self.covariant_power or self.torque is not None
        return bool(on_torque or self.custom)


@dataclass(frozen=True)
class Task:
    """One motion to plan."""

    robot: Robot
    """With the request's payload and attached masses, and without friction if that is ignored."""
    limits: Limits
    """After scaling; all infinite if limits are ignored."""
    start: Array
    start_velocity: Array
    start_acceleration: Array | None
    """None when the request does not give it."""
    goal: Array | Pose
    """NaN marks a joint whose final position is free."""
    goal_velocity: Array
    """NaN marks a joint whose final velocity is free."""
    settle: bool = False
    """Whether the final acceleration has to be zero, whatever the cost."""
    via: tuple[Array | Pose, ...] = ()
    duration: float | None = None
    objective: Objective | None = None
    """None asks for the default motion."""
    tool_speed: ToolSpeed | None = None
    stops: tuple[StopLimit, ...] = ()
    """The robot's speed limits near its stops; none if limits are ignored."""
    scene: Scene = field(default_factory=Scene)
    """Empty if collisions are ignored."""
    shortest_way: bool = True
    check_limits: bool = True
    check_collisions: bool = True
    method: Literal["weak", "strong"] = "weak"
    starts: int = 1
    time_budget: float = 60.0
    warnings: tuple[str, ...] = ()

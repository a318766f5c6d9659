"""The robot at one instant, as the formula of a cost, a constraint or a goal sees it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError
from riem_planner.inputs.values import components
from riem_planner.model.robot import Robot

Vector = NDArray[np.object_]
"""A NumPy array whose entries are the numbers of a formula."""

DERIVATIVES = ("position", "velocity", "acceleration")
NORMS = ("covariant_norm", "acceleration_norm", "frictionless_norm", "kinetic_norm")


class Probe(NamedTuple):
    """A point or a direction that is fixed in a frame. `frame` is Pinocchio's index of it."""

    frame: int
    local: tuple[float, ...]
    is_point: bool


class Signal(NamedTuple):
    """The name of one scalar quantity of the state.

    Attributes:
        kind: one of DERIVATIVES or NORMS, "jerk" or "torque".
        index: the joint; or with a probe, the root frame's axis.
        probe: if given, `kind` is the derivative of this probe, and not of a joint.
    """

    kind: str
    index: int = 0  # type: ignore[assignment]
    probe: Probe | None = None


class State:
    """The robot at one instant, as the function of your own cost or constraint receives it.

    It has the joints' `position`, `velocity`, `acceleration` and `torque`, each of shape (n,) in SI
    units, and `frame(name)` for the motion of a link. docs/python.md#the-state lists all members.

    The values are not floats. They support arithmetic and NumPy's smooth functions, such as
    `np.sin`, but cannot be compared or branched on. Each array is a copy, which you may change.

    Attributes:
        robot: The robot, with the load that it carries at this instant.
    """

    def __init__(self, robot: Robot, source: Callable[[Signal], Any]) -> None:
        self.robot, self._source = robot, source
        self._joints: dict[str, Vector] = {}

    @property
    def position(self) -> Vector:
        """[joint], in rad or m."""
        return self._per_joint("position")

    @property
    def velocity(self) -> Vector:
        """[joint], in rad/s or m/s."""
        return self._per_joint("velocity")

    @property
    def acceleration(self) -> Vector:
        """[joint], in rad/s² or m/s²."""
        return self._per_joint("acceleration")

    @property
    def jerk(self) -> Vector:
        """[joint], in rad/s³ or m/s³. Only a cost may use it, as a weighted sum of its squares."""
        return self._per_joint("jerk")

    @property
    def torque(self) -> Vector:
        """[joint]: u, in N·m or N. It includes viscous friction, but not Coulomb friction."""
        return self._per_joint("torque")

    @property
    def covariant_norm(self) -> Any:
        """uᵀM⁻¹u: the squared size of the torque, in the metric of the mass matrix M."""
        return self._source(Signal("covariant_norm"))

    @property
    def acceleration_norm(self) -> Any:
        """(u − g)ᵀM⁻¹(u − g): the same for the torque beyond that which holds the arm up."""
        return self._source(Signal("acceleration_norm"))

    @property
    def frictionless_norm(self) -> Any:
        """As `acceleration_norm`, and also without the torque of viscous friction."""
        return self._source(Signal("frictionless_norm"))

    @property
    def kinetic_norm(self) -> Any:
        """vᵀMv: twice the kinetic energy, in J."""
        return self._source(Signal("kinetic_norm"))

    @property
    def gravity(self) -> Array:
        """[3]: the acceleration of free fall along the root frame's axes, in m/s². Plain floats."""
        return np.array(self.robot.model.gravity.linear)

    @property
    def up(self) -> Array:
        """[3]: the unit vector against gravity. Plain floats. With no gravity it is refused."""
        if not (size := np.linalg.norm(self.gravity)):
            raise PlannerError(
                "gravity is zero, so no direction is up. Give the robot its 'gravity', or leave "
                "out what has to stay upright or level."
            )
        return -self.gravity / size

    def frame(self, name: str) -> "Frame":
        """The frame of this name: a link's, a joint's, or one of the robot's `frames`."""
        return Frame(self._source, self.robot.frame_id(name))

    def _per_joint(self, kind: str) -> Vector:
        if kind not in self._joints:
            joints = range(len(self.robot.angular))
            self._joints[kind] = _vector([self._source(Signal(kind, j)) for j in joints])
        return self._joints[kind].copy()


class Frame:
    """A frame of the robot at one instant. Its vectors are along the root frame's axes."""

    def __init__(self, source: Callable[[Signal], Any], index: int) -> None:
        self._source, self._index = source, index

    @property
    def position(self) -> Vector:
        """[3]: of its origin, in m."""
        return self._probe((0.0, 0.0, 0.0), True, "position")

    @property
    def velocity(self) -> Vector:
        """[3]: of its origin, in m/s."""
        return self._probe((0.0, 0.0, 0.0), True, "velocity")

    @property
    def acceleration(self) -> Vector:
        """[3]: of its origin, in m/s². It is zero at rest."""
        return self._probe((0.0, 0.0, 0.0), True, "acceleration")

    @property
    def rotation(self) -> Vector:
        """[3, 3]: the columns are its x, y and z axes."""
        return np.column_stack(self._axes("position"))

    @property
    def angular_velocity(self) -> Vector:
        """[3], in rad/s."""
        return self._turning("velocity")

    @property
    def angular_acceleration(self) -> Vector:
        """[3], in rad/s²."""
        return self._turning("acceleration")

    def direction(self, local: ArrayLike) -> Vector:
        """[3]: where a vector points that is `local` along this frame's own axes."""
        return self._probe(tuple(components(local, "a direction").tolist()), False, "position")

    def point(self, local: ArrayLike) -> Vector:
        """[3]: where the point is that lies at `local` in this frame, in m."""
        return self._probe(tuple(components(local, "a point").tolist()), True, "position")

    def _probe(self, local: tuple[float, ...], is_point: bool, kind: str) -> Vector:
        probe = Probe(self._index, local, is_point)
        return _vector([self._source(Signal(kind, axis, probe)) for axis in range(3)])

    def _axes(self, kind: str) -> list[Vector]:
        return [self._probe(tuple(axis), False, kind) for axis in np.eye(3).tolist()]

    def _turning(self, kind: str) -> Vector:
        """ω = ½ Σ e × ė over the three axes e, and its derivative is ½ Σ e × ë."""
        x, y, z = map(cross, self._axes("position"), self._axes(kind))
        return np.asarray((x + y + z) * 0.5)


def cross(a: Any, b: Any) -> Vector:
    """The cross product of two vectors of a formula. It is many times quicker than `np.cross`."""
    return _vector([a[i - 2] * b[i - 1] - a[i - 1] * b[i - 2] for i in range(3)])


def _vector(numbers: list[Any]) -> Vector:
    return np.fromiter(numbers, object, len(numbers))

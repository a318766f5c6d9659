"""The robot: its planned joints, limits, dynamics and geometry."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self, Unpack

import numpy as np
import pinocchio as pin
from numpy.typing import ArrayLike, NDArray

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError
from riem_planner.inputs.files import FileName
from riem_planner.inputs.schema import check_keys, read_fields
from riem_planner.inputs.values import choice, frozen, mapping, quote
from riem_planner.model.building import robot_parts
from riem_planner.model.description import Description, Link
from riem_planner.model.geometry import Geometry
from riem_planner.model.keys import RobotKeywords
from riem_planner.model.limits import Limits
from riem_planner.model.loading.moveit_config import MoveItConfig
from riem_planner.model.loading.srdf import Semantics
from riem_planner.model.loading.urdf import is_xml
from riem_planner.model.payload import add_payload
from riem_planner.model.stop_limits import StopLimit
from riem_planner.model.tree import Tree


@dataclass(frozen=True, eq=False, repr=False)
class Robot:
    """A robot arm: a tree of revolute, continuous and prismatic joints on a fixed base.

    Load one with `Robot.from_urdf`. It never changes, and may be used from several threads.

    Its dynamics are τ = M(q) a + C(q, v) v + g(q) + damping · v + friction · sign(v), where M
    includes `armature`. A vector has one value for each of the n planned joints, in the order of
    `joint_names`. Units are SI: rad and N·m for a joint that turns, m and N for one that slides.

    Attributes:
        limits: The limits of the planned joints, each of shape (n,).
        armature: The rotor inertia as seen at each joint, shape (n,), in kg·m² or kg.
        damping: Viscous friction, shape (n,), in N·m·s/rad or N·s/m.
        friction: Coulomb friction, shape (n,), in N·m or N.
        angular: Whether each joint turns rather than slides, shape (n,).
        continuous: Whether each joint has no range and repeats after a whole turn, shape (n,).
        estimated: Whether each joint's inertia is estimated from shapes, since the URDF lacks
            masses, shape (n,). Its torques are then not the real arm's, and have no limit.
        passive: Whether each joint has no motor, shape (n,). It then has no limit on its torque,
            since plans give it none.
        warnings: What was doubtful or left unused in the robot's files.
        stops: The limits on speed that fall toward the joints' stops.
        payloads: The loads that it carries, each named after its frame.
        semantics: The groups, named states and collision pairs of the SRDF.
        model: Pinocchio's model, for reading only. It has the payloads, but no rotor inertia,
            friction or limits.
        tree: What it shares with its copies that differ only in payload or friction.
    """

    tree: Tree
    model: pin.Model
    payloads: tuple[Link, ...]
    semantics: Semantics
    limits: Limits
    armature: Array
    damping: Array
    friction: Array
    angular: NDArray[np.bool_]
    continuous: NDArray[np.bool_]
    estimated: NDArray[np.bool_]
    passive: NDArray[np.bool_]
    warnings: tuple[str, ...]
    stops: tuple[StopLimit, ...] = ()

    @classmethod
    def from_urdf(cls, urdf: FileName, **keywords: Unpack[RobotKeywords]) -> Self:
        """Load a robot from a URDF or xacro file, or from a URDF's text.

        Args:
            urdf: A path, a package:// or file:// URI, or the URDF itself as text.
            **keywords: The keys of a request that describe the robot. `RobotKeywords` declares
                them, and docs/robots.md has the formats.

        Keyword Args:
            moveit_config: A MoveIt configuration's folder or package, for the keys left out.
            srdf: An SRDF, given like `urdf`.
            limits: A MoveIt joint_limits.yaml, or its content.
            override_limits: The same, for limits that replace the URDF's.
            xacro_args: Name → value, for the URDF and the SRDF.
            joints: The names of the n joints to plan, in the order of all vectors.
            group: An SRDF group, in place of `joints`.
            locked: Joint → position in rad or m, for joints that are not planned.
            passive: The names of the planned joints that have no motor.
            armature: Joint → rotor inertia as seen at the joint, in kg·m² or kg.
            frames: Name → `parent`, `position` in m, and `orientation` or `rpy`.
            gravity: The acceleration of free fall along the root link's axes, in m/s².
            payload: A load that is always carried, as for `with_payload`.
            units: "degrees" if the angles in `locked` and `frames` are in degrees.

        Raises:
            PlannerError: If a file cannot be read, or describes no robot that can be planned.
        """
        given = read_fields(RobotKeywords, check_keys(RobotKeywords, keywords, "robot"))
        robot = cls(**robot_parts(urdf, given))
        if robot.has_passive:
            robot.require_masses("'passive'")
        return robot

    @classmethod
    def from_moveit_config(cls, moveit_config: FileName, **keywords: Any) -> Self:
        """Load the robot of a MoveIt configuration, with the URDF that it names or holds.

        Args:
            moveit_config: A folder, a package's name, or a package:// URI.
            **keywords: As for `from_urdf`. They come before the configuration's.
        """
        config = MoveItConfig(moveit_config)
        arguments = mapping(keywords.get("xacro_args") or {}, "xacro_args")
        keywords["xacro_args"] = {**config.urdf_arguments(), **arguments}
        return cls.from_urdf(config.urdf(), moveit_config=config.folder, **keywords)

    @classmethod
    def from_description(cls, text: str, **keywords: Unpack[RobotKeywords]) -> Self:
        """Load a robot from a URDF's text that came from another process, such as a ROS topic.

        The text is never taken for a path, nor run as xacro.

        Args:
            text: The URDF.
            **keywords: As for `from_urdf`.
        """
        if not is_xml(text):
            raise PlannerError(f"the robot description is not a URDF's text: {quote(text)}.")
        return cls.from_urdf(text, **keywords)

    @property
    def joint_names(self) -> list[str]:
        """The names of the n planned joints, in the order of all vectors."""
        return list(self.tree.selection.planned)

    @cached_property
    def has_passive(self) -> bool:
        """Whether some planned joint has no motor."""
        return bool(self.passive.any())

    @property
    def description(self) -> Description:
        """The links and joints as the URDF gives them, planned or not."""
        return self.tree.description

    @property
    def coupling(self) -> Array:
        """The matrix that spreads the planned joints over the joints that mimic them.

        Its shape is (model.nv, n). Pinocchio's configuration is `coupling @ q + offset`.
        """
        return self.tree.coupling

    @property
    def offset(self) -> Array:
        """Pinocchio's configuration at q = 0, shape (model.nv,), in rad or m."""
        return self.tree.offset

    def with_payload(self, payload: Mapping[str, Any] | None) -> Self:
        """Make a copy of the robot that also carries a load. Loads add up.

        Args:
            payload: A mapping with `frame` (the link that holds it), `mass` (kg), and optionally
                `com` (x, y, z in that frame, m) and `inertia` (about `com`, kg·m²: three principal
                moments, a 3 × 3 matrix, or the URDF's `ixx` … `izz`). None adds nothing.
        """
        if payload is None:
            return self
        model, load = add_payload(self.model, self.tree, payload)
        return replace(self, model=model, payloads=(*self.payloads, load))

    def require_masses(self, purpose: str) -> None:
        """Refuse a robot whose torques are estimates.

        Args:
            purpose: What needs the real ones, as the subject of a sentence.
        """
        if self.estimated.any():
            names = ", ".join(map(repr, np.array(self.joint_names)[self.estimated].tolist()))
            raise PlannerError(
                f"{purpose} needs the arm's real masses, and {self.description.source} has too few "
                f"for the torque of {names}. Give each link an <inertial>, or lock those joints."
            )

    def without_friction(self) -> Self:
        """Make a copy of the robot that has neither viscous nor Coulomb friction."""
        return self._frictionless or self

    def mass_matrix(self, q: ArrayLike) -> Array:
        """Compute the mass matrix M(q), rotor inertia included.

        Args:
            q: Joint positions, shape (n,), in rad or m.

        Returns:
            Shape (n, n), in kg·m² between joints that turn and kg between joints that slide.
        """
        upper = np.triu(pin.crba(self.model, self.tree.data, self._configuration(q)))
        mass = self.coupling.T @ (upper + np.triu(upper, 1).T) @ self.coupling
        return np.asarray(mass + np.diag(self.armature))

    def inverse_dynamics(self, q: ArrayLike, v: ArrayLike, a: ArrayLike) -> Array:
        """Compute the joint torques that a motion takes, with gravity, rotor inertia and friction.

        Args:
            q: Joint positions, shape (n,) or (..., n) for many states, in rad or m.
            v: Velocities, in rad/s or m/s. Its shape broadcasts with that of `q`.
            a: Accelerations, in rad/s² or m/s². Its shape broadcasts too.

        Returns:
            The torques, in the broadcast shape, in N·m or N.
        """
        q, v, a = self._rows(q, "q"), self._rows(v, "v"), self._rows(a, "a")
        if not q.shape == v.shape == a.shape:
            try:
                q, v, a = np.broadcast_arrays(q, v, a)
            except ValueError:
                raise PlannerError(
                    f"q, v and a have the shapes {q.shape}, {v.shape} and {a.shape}, which differ."
                ) from None
        return np.asarray(smooth_torques(self, q, v, a) + self.friction * np.sign(v))

    def gravity_torque(self, q: ArrayLike) -> Array:
        """Compute g(q) = ∂V/∂q, the joint torques that hold the robot still.

        Args:
            q: Joint positions, shape (n,) or (..., n) for many postures, in rad or m.

        Returns:
            The torques, in the shape of `q`, in N·m or N.
        """
        q, model, data = self._rows(q, "q"), self.model, self.tree.data
        if q.ndim == 1:
            rigid = pin.computeGeneralizedGravity(model, data, self.coupling.dot(q) + self.offset)
            return np.asarray(rigid.dot(self.coupling))
        rows = (q @ self.coupling.T + self.offset).reshape(-1, model.nv)
        rigid = np.array([pin.computeGeneralizedGravity(model, data, row) for row in rows])
        return np.asarray((rigid.reshape(-1, model.nv) @ self.coupling).reshape(q.shape))

    def frame_id(self, frame: str) -> int:
        """Find a frame's index in `model.frames`.

        Args:
            frame: The name of a link, a joint or one of `frames`.

        Raises:
            PlannerError: If there is no such frame. The message offers the nearest name.
        """
        return self.tree.frames[choice(frame, self.tree.frames, "frame")]

    def frame_pose(self, q: ArrayLike, frame: str) -> pin.SE3:
        """Compute where a frame is, relative to the root link.

        Args:
            q: Joint positions, shape (n,), in rad or m.
            frame: The name of a link, a joint or one of `frames`.

        Returns:
            A pose with `translation`, shape (3,), in m, and `rotation`, shape (3, 3).
        """
        index, data = self.frame_id(frame), self.tree.data
        pin.forwardKinematics(self.model, data, self._configuration(q))
        return pin.updateFramePlacement(self.model, data, index).copy()

    def frame_jacobian(self, q: ArrayLike, frame: str) -> Array:
        """Compute the matrix that turns joint velocities into a frame's velocity.

        Args:
            q: Joint positions, shape (n,), in rad or m.
            frame: The name of a link, a joint or one of `frames`.

        Returns:
            Shape (6, n). The first three rows give the velocity of the frame's origin in m/s, and
            the last three its angular velocity in rad/s, both along the root link's axes.
        """
        model, data, index = self.model, self.tree.data, self.frame_id(frame)
        pin.computeJointJacobians(model, data, self._configuration(q))
        jacobian = pin.getFrameJacobian(model, data, index, pin.LOCAL_WORLD_ALIGNED)
        return np.asarray(jacobian.reshape(6, model.nv) @ self.coupling)

    def geometry(self, q: ArrayLike) -> Geometry:
        """Get all the tensors of the mass matrix's geometry at one position.

        Each is computed when it is first read, and they share their work. That is faster than
        calling `christoffel`, `riemann` and `potential_hessian` one by one.

        Args:
            q: Joint positions, shape (n,), in rad or m.
        """
        return Geometry(self.tree, self.model, self.armature, self._vector(q, "q"))

    def christoffel(self, q: ArrayLike) -> Array:
        """Compute the Christoffel symbols of the mass matrix.

        Args:
            q: Joint positions, shape (n,), in rad or m.

        Returns:
            Shape (n, n, n), where [j, i, k] is Γ^j_ik.
        """
        return self.geometry(q).christoffel

    def riemann(self, q: ArrayLike) -> Array:
        """Compute the curvature tensor of the mass matrix. Its sign is opposite to most texts'.

        Args:
            q: Joint positions, shape (n,), in rad or m.

        Returns:
            Shape (n, n, n, n), where [j, i, k, l] is R^j_ikl = ∂_l Γ^j_ik − ∂_k Γ^j_il + ….
        """
        return self.geometry(q).riemann

    def potential_hessian(self, q: ArrayLike) -> Array:
        """Compute ∇²V, the covariant Hessian of the potential energy.

        Args:
            q: Joint positions, shape (n,), in rad or m.

        Returns:
            Shape (n, n), in J/rad² between joints that turn and J/m² between joints that slide.
        """
        return self.geometry(q).potential_hessian

    def sectional_curvature(self, q: ArrayLike, first: ArrayLike, second: ArrayLike) -> float:
        """Compute the curvature of the plane that two directions of motion span.

        Args:
            q: Joint positions, shape (n,), in rad or m.
            first: Joint velocities, shape (n,). Only their direction matters.
            second: Another such vector, not parallel to the first.

        Returns:
            The curvature, in 1/(kg·m²). It is positive on a sphere.
        """
        plane = self._vector(first, "first"), self._vector(second, "second")
        return self.geometry(q).sectional_curvature(*plane)

    def covariant_derivative(
        self,
        q: ArrayLike,
        v: ArrayLike,
        value: ArrayLike,
        rate: ArrayLike,
        *,
        covector: bool = False,
    ) -> Array:
        """Compute D/dt, the rate of change of a vector along a motion, allowing for curvature.

        Args:
            q: Joint positions, shape (n,), in rad or m.
            v: Joint velocities, shape (n,), in rad/s or m/s.
            value: The vector's components, shape (n,).
            rate: The plain time derivatives of those components, shape (n,).
            covector: Whether `value` is a covector, such as a torque or a momentum.

        Returns:
            Shape (n,), in the units of `rate`.
        """
        given = self._vector(v, "v"), self._vector(value, "value"), self._vector(rate, "rate")
        return self.geometry(q).covariant_derivative(*given, covector)

    def parallel_transport(
        self,
        curve: Callable[[float, int], ArrayLike],
        value: ArrayLike,
        start: float,
        end: float,
        *,
        covector: bool = False,
    ) -> Array:
        """Carry a vector along a motion, so that its covariant derivative stays zero.

        Args:
            curve: The motion. `curve(t, 0)` gives the joint positions and `curve(t, 1)` the
                velocities, each of shape (n,), as SciPy's splines do.
            value: The vector's components at `start`, shape (n,).
            start: The time at which `value` is given, in s.
            end: The time to carry it to, in s.
            covector: Whether `value` is a covector, such as a torque or a momentum.

        Returns:
            The components at `end`, shape (n,), in the units of `value`.
        """
        from scipy.integrate import solve_ivp

        initial = self._vector(value, "value")
        still, size = np.zeros_like(initial), abs(initial).max() or 1.0

        def rate(t: float, now: Array) -> Array:
            q, v = curve(t, 0), curve(t, 1)
            return -self.covariant_derivative(q, v, now, still, covector=covector)

        path = solve_ivp(rate, (start, end), initial, "DOP853", rtol=1e-11, atol=1e-13 * size)
        if not path.success:
            raise PlannerError(f"parallel transport failed at t = {path.t[-1]:g}: {path.message}")
        return np.array(path.y[:, -1])

    def __repr__(self) -> str:
        return f"<Robot {self.description.name!r}: {', '.join(self.joint_names)}>"

    @cached_property
    def _frictionless(self) -> Self | None:
        if not self.damping.any() and not self.friction.any():
            return None
        none = frozen(np.zeros_like(self.damping))
        return replace(self, damping=none, friction=none)

    def _configuration(self, q: ArrayLike) -> Array:
        return self.coupling @ self._vector(q, "q") + self.offset

    def _vector(self, values: ArrayLike, what: str) -> Array:
        vector = self._rows(values, what)
        if vector.ndim != 1:
            raise PlannerError(f"{what} must be one vector, and has the shape {vector.shape}.")
        return vector

    def _rows(self, values: ArrayLike, what: str) -> Array:
        try:
            rows = np.asarray(values, dtype=float)
        except (TypeError, ValueError):
            raise PlannerError(f"{what} must hold numbers, not {quote(values)}.") from None
        if rows.shape[-1:] != self.armature.shape:
            raise PlannerError(
                f"{what} has the shape {rows.shape}, but needs one value for each of "
                f"{', '.join(self.joint_names)}."
            )
        if not np.isfinite(rows).all():
            raise PlannerError(f"{what} must be finite, and holds NaN or infinity.")
        return rows


def smooth_torques(robot: Robot, q: Array, v: Array, a: Array) -> Array:
    """Compute the joint torques without Coulomb friction, quickly.

    `q`, `v` and `a` have one shape, (..., n), and are not checked.
    """
    model, spread, flat = robot.model, robot.coupling.T, (-1, q.shape[-1])
    states = (
        q.reshape(flat) @ spread + robot.offset,
        v.reshape(flat) @ spread,
        a.reshape(flat) @ spread,
    )
    rigid = np.array(list(map(partial(pin.rnea, model, robot.tree.data), *states)))
    torque: Array = (rigid.reshape(-1, model.nv) @ robot.coupling).reshape(q.shape)
    return torque + robot.armature * a + robot.damping * v

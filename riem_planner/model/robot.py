"""The robot: its planned joints, limits, dynamics and geometry."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pinocchio as pin
from numpy.typing import ArrayLike, NDArray

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError
from riem_planner.inputs.files import FileName
from riem_planner.inputs.values import blaming, choice, frozen, in_degrees, quote, record
from riem_planner.model.description import Description, Link
from riem_planner.model.folding import (
    fold_limits,
    fold_stop_limits,
    repeats_every_turn,
    rotor_inertias,
)
from riem_planner.model.geometry import Geometry
from riem_planner.model.limits import Limits
from riem_planner.model.loading.limit_files import joint_bounds
from riem_planner.model.loading.srdf import Semantics, read_srdf
from riem_planner.model.loading.urdf import is_xml, read_urdf_file, read_urdf_text
from riem_planner.model.loading.xacro_files import unused_arguments
from riem_planner.model.payload import add_payload
from riem_planner.model.selection import select_joints
from riem_planner.model.stop_limits import StopLimit
from riem_planner.model.tree import Tree, check_masses

ROBOT_KEYWORDS = ("srdf", "limits", "xacro_args", "joints", "group", "locked", "armature")
"""The keys of a request, beside `urdf`, that go to `Robot.from_urdf` alone."""


@dataclass(frozen=True, eq=False, repr=False)
class Robot:
    """A fixed-base tree of revolute, continuous and prismatic joints.

    Its dynamics are τ = M(q) a + C(q, v) v + g(q) + damping · v + friction · sign(v), where M
    includes `armature`. Vectors have one SI value per planned joint, in the order of
    `joint_names`. A robot never changes, and may be used from several threads.
    """

    tree: Tree
    model: pin.Model
    """For reading only. It has the payload, and no rotor inertia, friction or limits."""
    payloads: tuple[Link, ...]
    semantics: Semantics
    limits: Limits
    armature: Array
    damping: Array
    friction: Array
    angular: NDArray[np.bool_]
    """Which joints turn rather than slide."""
    continuous: NDArray[np.bool_]
    """Which joints have no range, and give the same pose after a whole turn."""
    warnings: tuple[str, ...]
    stops: tuple[StopLimit, ...] = ()
    """Limits on speed that fall toward the joints' stops."""

    @classmethod
    def from_urdf(
        cls,
        urdf: FileName,
        *,
        srdf: FileName | None = None,
        limits: FileName | Mapping[str, Any] | None = None,
        xacro_args: Mapping[str, Any] | None = None,
        joints: Sequence[str] | None = None,
        group: str | None = None,
        locked: Mapping[str, Any] | None = None,
        armature: Mapping[str, Any] | None = None,
        payload: Mapping[str, Any] | None = None,
        units: str | None = None,
        **unknown: Any,
    ) -> "Robot":
        """Load a URDF or xacro file by path or package:// URI, or a URDF's text.

        The keywords are those of a request; `units` applies to `locked`.
        """
        record(unknown, "robot", (), (*ROBOT_KEYWORDS, "payload", "units"))
        description = (
            read_urdf_text(str(urdf)) if is_xml(urdf) else read_urdf_file(urdf, xacro_args)
        )
        semantics = Semantics() if srdf is None else read_srdf(srdf, description, xacro_args)
        bounds, warnings = joint_bounds(description, limits)
        warnings += unused_arguments(
            xacro_args, description.xacro_arguments, semantics.xacro_arguments
        )
        with blaming(description.source):
            selection = select_joints(
                description,
                semantics,
                bounds,
                joints=joints,
                group=group,
                locked=locked,
                degrees=in_degrees(units),
            )
            tree = Tree(description, selection)
            model, *loads = (
                (tree.model,) if payload is None else add_payload(tree.model, tree, payload)
            )
            rotors = frozen(rotor_inertias(description, selection, armature) @ tree.coupling**2)
            warnings += check_masses(tree, model, rotors)
            folded, missing = fold_limits(selection, bounds)
        moving = [description.joints[name] for name in selection.moving]
        endless = [repeats_every_turn(name, description, selection) for name in selection.planned]
        return cls(
            tree=tree,
            model=model,
            payloads=tuple(loads),
            semantics=semantics,
            limits=folded,
            armature=rotors,
            damping=frozen([joint.damping for joint in moving] @ tree.coupling**2),
            friction=frozen([joint.friction for joint in moving] @ abs(tree.coupling)),
            angular=frozen([description.joints[name].angular for name in selection.planned], bool),
            continuous=frozen(endless & np.isinf(folded.lower) & np.isinf(folded.upper), bool),
            warnings=(
                *(*description.warnings, *semantics.warnings, *selection.warnings),
                *(*warnings, *missing),
            ),
            stops=fold_stop_limits(description, selection, bounds),
        )

    @classmethod
    def from_description(cls, text: str, **keywords: Any) -> "Robot":
        """Load a URDF's text, such as a topic's. It is never taken for a path, nor run as xacro."""
        if not is_xml(text):
            raise PlannerError(f"the robot description is not a URDF's text: {quote(text)}.")
        return cls.from_urdf(text, **keywords)

    @property
    def joint_names(self) -> list[str]:
        """The planned joints, in the order of all vectors."""
        return list(self.tree.selection.planned)

    @property
    def description(self) -> Description:
        """What the URDF says."""
        return self.tree.description

    @property
    def coupling(self) -> Array:
        """model.nv × n: the model's configuration is `coupling @ q + offset`."""
        return self.tree.coupling

    @property
    def offset(self) -> Array:
        """The model's configuration at q = 0."""
        return self.tree.offset

    def with_payload(self, payload: Mapping[str, Any] | None) -> "Robot":
        """This robot, also carrying {frame, mass, com, inertia}."""
        if payload is None:
            return self
        model, load = add_payload(self.model, self.tree, payload)
        return replace(self, model=model, payloads=(*self.payloads, load))

    def without_friction(self) -> "Robot":
        """This robot, with neither viscous nor Coulomb friction."""
        return self._frictionless or self

    def mass_matrix(self, q: ArrayLike) -> Array:
        """M(q), with rotor inertia."""
        upper = np.triu(pin.crba(self.model, self.tree.data, self._configuration(q)))
        mass = self.coupling.T @ (upper + np.triu(upper, 1).T) @ self.coupling
        return np.asarray(mass + np.diag(self.armature))

    def inverse_dynamics(self, q: ArrayLike, v: ArrayLike, a: ArrayLike) -> Array:
        """The joint torques, for one state or for each row of states."""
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
        """g(q) = ∂V/∂q, the torque that holds the robot still; also for rows of positions."""
        q, model, data = self._rows(q, "q"), self.model, self.tree.data
        rows = (q @ self.coupling.T + self.offset).reshape(-1, model.nv)
        rigid = np.array([pin.computeGeneralizedGravity(model, data, row) for row in rows])
        return np.asarray((rigid.reshape(-1, model.nv) @ self.coupling).reshape(q.shape))

    def frame_id(self, frame: str) -> int:
        """The index in `model.frames` of a link or a joint."""
        return self.tree.frames[choice(frame, self.tree.frames, "frame")]

    def frame_pose(self, q: ArrayLike, frame: str) -> pin.SE3:
        """Where a link or a joint is, in the frame of the root link."""
        index, data = self.frame_id(frame), self.tree.data
        pin.forwardKinematics(self.model, data, self._configuration(q))
        return pin.updateFramePlacement(self.model, data, index).copy()

    def frame_jacobian(self, q: ArrayLike, frame: str) -> Array:
        """6 × n: the linear, then the angular velocity of a frame, along the root link's axes."""
        model, data, index = self.model, self.tree.data, self.frame_id(frame)
        pin.computeJointJacobians(model, data, self._configuration(q))
        jacobian = pin.getFrameJacobian(model, data, index, pin.LOCAL_WORLD_ALIGNED)
        return np.asarray(jacobian.reshape(6, model.nv) @ self.coupling)

    def geometry(self, q: ArrayLike) -> Geometry:
        """All tensors at q, sharing their work."""
        return Geometry(self.tree, self.model, self.armature, self._vector(q, "q"))

    def christoffel(self, q: ArrayLike) -> Array:
        """[j, i, k] = Γ^j_ik."""
        return self.geometry(q).christoffel

    def riemann(self, q: ArrayLike) -> Array:
        """[j, i, k, l] = R^j_ikl = ∂_l Γ^j_ik − ∂_k Γ^j_il + …, minus the usual sign."""
        return self.geometry(q).riemann

    def potential_hessian(self, q: ArrayLike) -> Array:
        """∇²V, the covariant Hessian of the potential energy."""
        return self.geometry(q).potential_hessian

    def sectional_curvature(self, q: ArrayLike, first: ArrayLike, second: ArrayLike) -> float:
        """The curvature at q of the plane that two vectors span; positive on a sphere."""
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
        """D/dt of a vector or covector, from its value and time derivative, passing q at v."""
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
        """Carry a vector or covector from time `start` to `end` with no covariant derivative.

        `curve(t, 0)` is the position and `curve(t, 1)` the velocity, as with SciPy's splines.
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
    def _frictionless(self) -> "Robot | None":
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
    """The joint torques less Coulomb friction, for arrays of one shape, which are not checked."""
    model, spread, flat = robot.model, robot.coupling.T, (-1, q.shape[-1])
    states = (
        q.reshape(flat) @ spread + robot.offset,
        v.reshape(flat) @ spread,
        a.reshape(flat) @ spread,
    )
    rigid = np.array(list(map(partial(pin.rnea, model, robot.tree.data), *states)))
    torque: Array = (rigid.reshape(-1, model.nv) @ robot.coupling).reshape(q.shape)
    return torque + robot.armature * a + robot.damping * v

"""Signals as Pinocchio measures them, at many states at once. It uses none of the kernels."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pinocchio as pin

from riem_planner.arrays import Array
from riem_planner.model.robot import Robot, smooth_torques
from riem_planner.signals.numbers import Number
from riem_planner.signals.state import DERIVATIVES, NORMS, Probe, Signal, State


class Samples(Number):
    """One number of a formula, with a value for each of many states.

    Attributes:
        degree: that of the formula as a polynomial in the signals; infinite if it is none.
    """

    __slots__ = ("degree", "values")

    def __init__(self, values: Array, degree: float = 1) -> None:
        self.values, self.degree = values, degree

    def plus(self, other: Any) -> "Samples":
        degree = max(self.degree, getattr(other, "degree", 0))
        return Samples(self.values + getattr(other, "values", other), degree)

    def times(self, other: Any) -> "Samples":
        degree = self.degree + getattr(other, "degree", 0)
        return Samples(self.values * getattr(other, "values", other), degree)

    def power(self, exponent: float) -> "Samples":
        return Samples(self.values**exponent, 2 * self.degree if exponent == 2 else np.inf)

    def apply(self, function: str) -> "Samples":
        return Samples(getattr(np, function)(self.values), np.inf)


class Measurements:
    """The signals of some states. Each is computed when a formula first asks for it.

    The arguments have the shape [state, joint]. What is not given, or is NaN, is unknown, and
    makes NaN of all that depends on it. The torque comes from the model unless it is given.
    """

    def __init__(
        self,
        robot: Robot,
        position: Array,
        velocity: Array | None = None,
        acceleration: Array | None = None,
        *,
        jerk: Array | None = None,
        torque: Array | None = None,
    ) -> None:
        unknown = np.full(position.shape, np.nan)
        given = zip((*DERIVATIVES, "jerk"), (position, velocity, acceleration, jerk), strict=True)
        self._joints = {kind: unknown if rows is None else rows for kind, rows in given}
        self._robot, self._count, self._given_torque = robot, len(position), torque
        self._frames: dict[tuple[int, str], tuple[Array, Array]] = {}
        self.state = State(robot, lambda signal: Samples(self.of(signal)))

    def evaluate(self, formula: Callable[[State], Any]) -> Array:
        """[state] or [state, entry]: the values of a formula that gives a number or a vector."""
        with np.errstate(all="ignore"):
            return self.values(formula(self.state))

    def values(self, result: Any) -> Array:
        """The same for the result of a formula that has been run on `self.state`."""
        numbers = np.asarray(result, object)
        table = np.empty((self._count, numbers.size))
        for column, number in enumerate(numbers.flat):
            table[:, column] = getattr(number, "values", number)
        return table if numbers.ndim else table[:, 0]

    def of(self, signal: Signal) -> Array:
        """[state]: one signal."""
        if signal.probe is not None:
            return self._of_probe(signal.probe, signal.kind, signal.index)
        if signal.kind in NORMS:
            return self._norm(signal.kind)
        return (self._torque if signal.kind == "torque" else self._joints[signal.kind])[
            :, signal.index
        ]

    @cached_property
    def _torque(self) -> Array:
        if self._given_torque is not None:
            return self._given_torque
        return smooth_torques(self._robot, *(self._joints[kind] for kind in DERIVATIVES))

    @cached_property
    def _masses(self) -> Array:
        positions = self._joints["position"]
        masses = np.full((*positions.shape, positions.shape[1]), np.nan)
        for row in np.flatnonzero(np.isfinite(positions).all(axis=1)):
            masses[row] = self._robot.mass_matrix(positions[row])
        return masses

    def _norm(self, kind: str) -> Array:
        robot, q, v = self._robot, self._joints["position"], self._joints["velocity"]
        if kind == "kinetic_norm":
            return np.asarray(np.einsum("ti,tij,tj->t", v, self._masses, v))
        torque = self._torque
        if kind != "covariant_norm":
            torque = torque - robot.gravity_torque(np.nan_to_num(q))
        if kind == "frictionless_norm":
            torque = torque - robot.damping * v
        raised = np.linalg.solve(self._masses, torque[..., None])[..., 0]
        return np.asarray((torque * raised).sum(axis=1))

    def _of_probe(self, probe: Probe, kind: str, axis: int) -> Array:
        origin, rotation = self._frame(probe.frame, kind)
        return np.asarray(rotation[:, axis] @ probe.local + probe.is_point * origin[:, axis])

    def _frame(self, frame: int, kind: str) -> tuple[Array, Array]:
        """A derivative of a frame's origin [state, 3] and of its rotation [state, 3, 3]."""
        if (frame, kind) not in self._frames:
            self._measure_frame(frame, DERIVATIVES.index(kind))
        return self._frames[frame, kind]

    def _measure_frame(self, frame: int, order: int) -> None:
        robot, aligned = self._robot, pin.LOCAL_WORLD_ALIGNED
        model, data = robot.model, robot.tree.data
        rows = [self._joints[kind] @ robot.coupling.T for kind in DERIVATIVES[: order + 1]]
        rows[0] += robot.offset
        poses, twists = np.empty((self._count, 4, 4)), np.zeros((2, self._count, 6))
        for row, state in enumerate(zip(*rows, strict=True)):
            pin.forwardKinematics(model, data, *state)
            poses[row] = pin.updateFramePlacement(model, data, frame).homogeneous
            if order > 0:
                twists[0, row] = pin.getFrameVelocity(model, data, frame, aligned).vector
            if order > 1:
                twists[1, row] = pin.getFrameClassicalAcceleration(
                    model, data, frame, aligned
                ).vector
        rotation = poses[:, :3, :3]
        self._frames[frame, "position"] = poses[:, :3, 3], rotation
        if order > 0:
            rate = _turned(twists[0], rotation)
            self._frames[frame, "velocity"] = twists[0, :, :3], rate
        if order > 1:
            bend = _turned(twists[1], rotation) + _turned(twists[0], rate)
            self._frames[frame, "acceleration"] = twists[1, :, :3], bend


def _turned(twists: Array, matrices: Array) -> Array:
    """The angular part of each twist, crossed with each column of its matrix."""
    return np.cross(twists[:, 3:, None], matrices, axis=1)

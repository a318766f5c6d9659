"""Riccati gains on the motors alone, for a robot with passive joints."""

from dataclasses import dataclass

import numpy as np
import pinocchio as pin
from scipy.linalg import expm, solve_discrete_are

from riem_planner.arrays import Array
from riem_planner.control.reference import Reference
from riem_planner.errors import PlannerError
from riem_planner.model.robot import Robot

MOST_STEPS = 800
"""A longer trajectory is swept in steps of more than one period."""
_DISCOUNT = 0.01
"""Per second. Without it, a swing that no motor can reach would cost without end."""


@dataclass(frozen=True)
class MotorGains:
    """The regulator along a trajectory: the motors get u* + K(t) (q* − q, v* − v).

    It minimises ∫ ω⁴ |δq|² + 2ω² |δv|² + |δa|² dt under the linearised dynamics, where δa is what
    the feedback adds to the motors' own accelerations.

    Attributes:
        times: [step]: when each step begins. The last is the trajectory's end.
        feedback: [step, motor, 2 · joint]: K. The last one balances at the end for ever.
    """

    times: Array
    feedback: Array

    def at(self, t: float) -> Array:
        """K at a time. Beyond either end it stays as it is there."""
        return np.asarray(self.feedback[max(int(self.times.searchsorted(t, "right")) - 1, 0)])


def balancing_gains(robot: Robot, q: Array, period: float, bandwidth: float) -> MotorGains:
    """The constant gains that keep a robot at an equilibrium.

    Raises:
        PlannerError: if the motors cannot keep it from falling over.
    """
    return MotorGains(np.zeros(1), _balance(robot, q, period, bandwidth)[0][None])


def tracking_gains(
    robot: Robot, reference: Reference, period: float, bandwidth: float
) -> MotorGains:
    """The gains along a trajectory, by a sweep back from those that balance at its end."""
    span = reference.end - reference.times[0]
    steps = int(np.clip(span / period, 1, MOST_STEPS))
    times, step = np.linspace(reference.times[0], reference.end, steps + 1), span / steps
    gain, cost_to_go = _balance(robot, reference.positions[-1], period, bandwidth)
    on_state, feedback = step * _state_weights(robot, bandwidth), [gain]
    models = _linearised(robot, *reference.state(times[:-1] + step / 2), step)
    for a, b, on_torque in zip(*(rows[::-1] for rows in models), strict=True):
        pull = b.T @ cost_to_go
        gain = np.linalg.solve(on_torque + pull @ b, pull @ a)
        closed = a - b @ gain
        cost_to_go = on_state + gain.T @ on_torque @ gain + closed.T @ cost_to_go @ closed
        feedback.append(gain)
    return MotorGains(times, np.array(feedback[::-1]))


def _balance(robot: Robot, q: Array, period: float, bandwidth: float) -> tuple[Array, Array]:
    """K and the cost to go, at rest."""
    rest = np.zeros((1, len(q)))
    a, b, on_torque = (rows[0] for rows in _linearised(robot, q[None], rest, rest, period))
    try:
        cost_to_go = solve_discrete_are(a, b, period * _state_weights(robot, bandwidth), on_torque)
        gain = np.linalg.solve(on_torque + b.T @ cost_to_go @ b, b.T @ cost_to_go @ a)
        if abs(np.linalg.eigvals(a - b @ gain)).max() < 1:
            return gain, cost_to_go
    except (np.linalg.LinAlgError, ValueError):
        pass
    raise PlannerError("the motors cannot balance the passive joints in its last posture")


def _state_weights(robot: Robot, bandwidth: float) -> Array:
    return np.diag(np.repeat([bandwidth**4, 2 * bandwidth**2], len(robot.passive)))


def _linearised(
    robot: Robot, q: Array, v: Array, a: Array, step: float
) -> tuple[Array, Array, Array]:
    """For states [row, joint]: A and B of δx′ = A δx + B δu over a step, and the weight of δu."""
    (rows, n), spread, motors = q.shape, robot.coupling, ~robot.passive
    slopes = np.empty((3, rows, robot.model.nv, robot.model.nv))
    states = q @ spread.T + robot.offset, v @ spread.T, a @ spread.T
    for row, state in enumerate(zip(*states, strict=True)):
        slopes[:, row] = pin.computeRNEADerivatives(robot.model, robot.tree.data, *state)
    slopes[2] = np.triu(slopes[2]) + np.triu(slopes[2], 1).transpose(0, 2, 1)
    by_q, by_v, mass = spread.T @ slopes @ spread
    inverse = np.linalg.inv(mass + np.diag(robot.armature))
    rates = np.zeros((rows, *[2 * n + motors.sum()] * 2))
    rates[:, :n, n : 2 * n] = np.eye(n)
    rates[:, n : 2 * n] = np.concatenate(
        [-inverse @ by_q, -inverse @ (by_v + np.diag(robot.damping)), inverse[..., motors]], axis=2
    )
    moved = expm(step * rates)[:, : 2 * n] * np.exp(-_DISCOUNT * step)
    own = inverse[:, motors][..., motors]
    return moved[..., : 2 * n], moved[..., 2 * n :], step * own @ own

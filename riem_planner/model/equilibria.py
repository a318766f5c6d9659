"""Where a robot's passive joints can rest, and how fast they swing."""

import numpy as np

from riem_planner.arrays import Array
from riem_planner.model.robot import Robot
from riem_planner.model.units import amount

START_TOLERANCE, GOAL_TOLERANCE, REST_TOLERANCE = 1e-2, 2e-3, 2e-5
"""How far from an equilibrium a start may be measured, a goal be rounded, and a step stop, in rad
or m. At a start or a goal the joint then accelerates a little. During a stop it cannot."""
_NEGLIGIBLE = 1e-9
"""In rad or m, and the same per second squared."""
_ITERATIONS, _LONGEST_STEP = 30, 0.5
_STEP = 1e-5
"""For differences of the gravity torque, in rad or m."""


def stiffness(robot: Robot, q: Array) -> Array:
    """[passive joint, joint]: the derivative of gravity's torque by the positions."""
    steps = _STEP * np.eye(len(q))
    change = robot.gravity_torque(q + steps) - robot.gravity_torque(q - steps)
    return np.asarray(change.T[robot.passive] / (2 * _STEP))


def swing_rates(robot: Robot, q: Array) -> Array:
    """[mode]: how fast the passive joints swing, or topple, while the motors hold still.

    They are angular frequencies in rad/s, and negative for a mode that topples.
    """
    own = np.ix_(robot.passive, robot.passive)
    matrix = np.linalg.solve(robot.mass_matrix(q)[own], stiffness(robot, q)[:, robot.passive])
    squares = np.sort(np.linalg.eigvals(matrix).real)
    return np.asarray(np.sign(squares) * np.sqrt(abs(squares)))


def unbalanced(robot: Robot, q: Array, tolerance: float) -> str | None:
    """Why the passive joints cannot rest in a posture, in words; None if they can.

    They can if an equilibrium is within about `tolerance` of it, in rad or m.
    """
    joints, torques = np.flatnonzero(robot.passive), robot.gravity_torque(q)[robot.passive]
    allowed = tolerance * abs(stiffness(robot, q)).max(axis=1)
    allowed += _NEGLIGIBLE * robot.mass_matrix(q).diagonal()[joints]
    if (abs(torques) <= allowed).all():
        return None
    worst = int((abs(torques) / allowed).argmax())
    joint = int(joints[worst])
    return (
        f"the passive joint {robot.joint_names[joint]!r} would need "
        f"{amount(abs(torques[worst]), 'effort', robot, joint)} to stay at {q[joint]:.6g}"
    )


def nearest_equilibrium(robot: Robot, q: Array) -> Array | None:
    """The posture with its passive joints moved to where they can rest; None if none is found."""
    q = q.copy()
    for _ in range(_ITERATIONS):
        slopes = stiffness(robot, q)[:, robot.passive]
        step = np.linalg.lstsq(slopes, robot.gravity_torque(q)[robot.passive], rcond=1e-7)[0]
        q[robot.passive] -= step / max(abs(step).max() / _LONGEST_STEP, 1.0)
        if abs(step).max() < _NEGLIGIBLE:
            break
    return None if unbalanced(robot, q, _NEGLIGIBLE) else q

"""The running cost of given states and torques, by Pinocchio."""

import numpy as np
from numpy.typing import ArrayLike

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError
from riem_planner.model.robot import Robot
from riem_planner.request.costs import read_objective
from riem_planner.request.joint_values import JointReader
from riem_planner.solver import jets
from riem_planner.task import Objective


def running_cost(robot: Robot, cost: object, q: ArrayLike, v: ArrayLike, u: ArrayLike) -> Array:
    """γ at each row, for a `cost` as in a request. The torques `u` have no Coulomb friction."""
    terms = read_objective(JointReader(robot, False), cost, None)
    if terms is None or terms.jerk is not None:
        raise PlannerError("positions, velocities and torques do not give a cost with jerk in it.")
    return gamma(robot, terms, *np.atleast_2d(np.asarray(q), np.asarray(v), np.asarray(u)))


def gamma(robot: Robot, terms: Objective, q: Array, v: Array, u: Array) -> Array:
    """γ at each row, without its jerk term."""
    masses = np.array([robot.mass_matrix(position) for position in q])

    def squared(covectors: Array) -> Array:
        return np.asarray(
            (covectors * np.linalg.solve(masses, covectors[..., None])[..., 0]).sum(1)
        )

    total = np.full(len(q), terms.time)
    if terms.covariant:
        total += terms.covariant * squared(u) / 2
    if terms.covariant_power:
        total += terms.covariant_power[0] * squared(u) ** terms.covariant_power[1]
    if terms.acceleration:
        moving = u - robot.gravity_torque(q) - terms.frictionless * robot.damping * v
        total += terms.acceleration * squared(moving) / 2
    if terms.kinetic:
        total += terms.kinetic * np.einsum("ti,tij,tj->t", v, masses, v) / 2
    if terms.torque is not None:
        total += u**2 @ terms.torque / 2
    for weight, function in terms.custom:
        total += weight * jets.values(function, np.stack([q, v, u], axis=1))
    return total

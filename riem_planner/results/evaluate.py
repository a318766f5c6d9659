"""The running cost of given states and torques, by Pinocchio."""

import numpy as np
from numpy.typing import ArrayLike

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError
from riem_planner.model.robot import Robot
from riem_planner.request.costs import read_objective
from riem_planner.signals.measured import Measurements


def running_cost(robot: Robot, cost: object, q: ArrayLike, v: ArrayLike, u: ArrayLike) -> Array:
    """γ at each row, for a `cost` as in a request. The torques `u` have no Coulomb friction."""
    objective = read_objective(robot, cost)
    if objective is None or objective.jerk is not None:
        raise PlannerError("positions, velocities and torques do not give a cost with jerk in it.")
    q, v, u = (np.atleast_2d(np.asarray(rows, float)) for rows in (q, v, u))
    return Measurements(robot, q, v, torque=u).evaluate(objective.rate)

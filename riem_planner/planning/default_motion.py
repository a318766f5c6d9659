"""The objective of a request that names no cost."""

from functools import lru_cache

import numpy as np

from riem_planner.arrays import Array
from riem_planner.costs.default import default_costs, passive_default_costs
from riem_planner.costs.objective import Objective
from riem_planner.model.equilibria import swing_rates
from riem_planner.model.robot import Robot
from riem_planner.solver.problem import typical_inertias
from riem_planner.task import Task

BRISK_SPEEDS = (np.pi, 1.0)
"""In rad/s and m/s. A speed limit above this, or none, does not make the motion more abrupt."""


def brisk_speeds(task: Task) -> Array:
    """[joint]: the speed that each joint can be expected to reach."""
    limit = task.limits.velocity if task.check_limits else task.robot.limits.velocity
    return np.asarray(np.minimum(limit, np.where(task.robot.angular, *BRISK_SPEEDS)))


def default_objective(task: Task) -> Objective:
    """The default costs, sized for this task's speed limits and load."""
    if task.robot.has_passive:
        swing = float(abs(swing_rates(task.robot, task.start)).min())
        return Objective(task.robot, passive_default_costs(task.robot, brisk_speeds(task), swing))
    return _default_objective(task.robot, brisk_speeds(task).tobytes())


@lru_cache(maxsize=8)
def _default_objective(robot: Robot, speeds: bytes) -> Objective:
    """Kept, so that it is recorded once for many plans."""
    return Objective(robot, default_costs(np.frombuffer(speeds), typical_inertias(robot)))

"""The cost of the motion that a request gets when it names none."""

import numpy as np

from riem_planner.arrays import Array
from riem_planner.solver.problem import typical_inertias
from riem_planner.task import Objective, Task

RAMP_TIME = 0.25
"""About how long the heaviest joint takes to reach its speed limit, in seconds."""
BLEND_TIME = 0.12
"""About how long the acceleration takes to build up, in seconds."""
BRISK_SPEEDS = (np.pi, 1.0)
"""In rad/s and m/s. A speed limit above this, or none, does not make the motion more abrupt."""


def brisk_speeds(task: Task) -> Array:
    limit = task.limits.velocity if task.check_limits else task.robot.limits.velocity
    return np.asarray(np.minimum(limit, np.where(task.robot.angular, *BRISK_SPEEDS)))


def default_objective(task: Task) -> Objective:
    """γ = 1 + e / e₀ + ½ Σ (jerk / j₀)², with e the `acceleration` cost.

    With the duration free, H = 0 makes each of the other terms peak near 1, however far the arm
    goes. So e₀ and j₀ are the acceleration and the jerk that the motion will have, and they follow
    from the arm's own speed limits and inertia. e leaves out viscous friction, which on a light
    wrist would outweigh all else and make the arm crawl.
    """
    rates = brisk_speeds(task) / RAMP_TIME
    inertias = typical_inertias(task.robot)
    return Objective(
        time=1.0,
        frictionless=True,
        acceleration=float(2 / (inertias * rates**2).max()),
        jerk=(BLEND_TIME / rates) ** 2,
    )

"""Cheap estimates of what a move costs, by which postures and routes are ranked."""

import numpy as np

from riem_planner.arrays import Array
from riem_planner.planning.default_motion import brisk_speeds
from riem_planner.solver.problem import typical_inertias
from riem_planner.task import Task

_OTHER_JOINTS = 0.2
"""How much the joints that are not the slowest add to a move's time."""
_LEAST_INERTIA = 0.01
"""A wrist counts as at least this share of the heaviest joint."""


class Estimator:
    """Two measures of a move: its time at brisk speeds, and the inertia that it shifts.

    The first ranks moves well if time costs, and the second if effort does.
    """

    def __init__(self, task: Task) -> None:
        inertias = typical_inertias(task.robot)
        self._speeds = brisk_speeds(task)
        self._inertias = inertias + _LEAST_INERTIA * inertias.max()

    def __call__(self, moves: Array) -> Array:
        """[…, 2] from the joints' travel […, joint]."""
        seconds = abs(moves) / self._speeds
        time = seconds.max(axis=-1) + _OTHER_JOINTS * np.sqrt((seconds**2).sum(axis=-1))
        return np.stack([time, np.sqrt(moves**2 @ self._inertias)], axis=-1)

    def of_paths(self, paths: list[Array]) -> Array:
        """[2] for one path [point, joint] in each phase."""
        travel = np.array([abs(np.diff(path, axis=0)).sum(axis=0) for path in paths])
        return np.asarray(self(travel).sum(axis=0))

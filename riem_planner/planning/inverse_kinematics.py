"""Postures that meet a goal, by descent from many guesses at once."""

from collections.abc import Callable

import numpy as np

from riem_planner.arrays import Array, Mask
from riem_planner.budget import off_the_clock
from riem_planner.goals.goal import Goal
from riem_planner.model.robot import Robot
from riem_planner.planning.turns import periodic_joints
from riem_planner.solver.conditions import Conditions, goal_formulas
from riem_planner.solver.kernel.descents import REACHED
from riem_planner.task import Task

_RANK = 1e-9
_SPANS = (np.pi, 1.0)
"""How far from the start a joint with no limit is guessed to be, in rad and in m."""


def position_range(task: Task) -> tuple[Array, Array]:
    """A finite range per joint, to draw positions from."""
    lower, upper = task.limits.lower, task.limits.upper
    span = np.where(task.robot.angular, *_SPANS)
    return (
        np.where(np.isfinite(lower), lower, task.start - span),
        np.where(np.isfinite(upper), upper, task.start + span),
    )


class InverseKinematics:
    """Levenberg-Marquardt on a goal's bound, within the joints' ranges.

    Attributes:
        periodic: [joint]: whether the goal is met just as well after a whole turn of it.
    """

    def __init__(self, task: Task, robot: Robot, goal: Goal, watch: Callable[[], None]) -> None:
        self._robot, self._watch = robot, watch
        self.conditions = Conditions(robot, goal)
        fixed = goal.joints(len(task.start))
        self._lower = np.where(np.isnan(fixed), task.limits.lower, fixed)
        self._upper = np.where(np.isnan(fixed), task.limits.upper, fixed)
        recorded = goal_formulas(robot, goal)
        assert recorded is not None
        self.periodic: Mask = periodic_joints(task) & np.isnan(fixed)
        self.periodic[[one.index for one in recorded.formulas.signals if one.probe is None]] = False

    def descend(
        self, guesses: Array, weights: Array | float = 1.0, targets: Array | None = None
    ) -> tuple[Array, Array]:
        """From guesses [row, joint], the postures of least miss and their misses [row, entry].

        `weights` [entry] say how much each miss counts, where they cannot all be 0. `targets`
        [row, entry] shift the goal's equations for each guess.
        """
        bounds = np.array([self._lower, self._upper])
        return self.conditions.descend(
            guesses, bounds, self.periodic, weights, targets, self._watch
        )

    def lightened(self, posture: Array, strength: Array) -> Array:
        """A posture of the goal, near this one, in which gravity takes least of the strength."""

        def spare(x: Array) -> Array:
            self._watch()
            loads = self._robot.gravity_torque(x[:-1]) / strength
            return np.concatenate([x[-1] - loads, x[-1] + loads])

        # Only the directions in which joints can miss the goal, or the constraints are redundant.
        jacobian = self.conditions(posture[None])[1][0]
        directions, sizes, _ = np.linalg.svd(jacobian, full_matrices=False)
        directions = directions[:, sizes > _RANK]
        if directions.shape[1] == len(posture):
            return posture
        with off_the_clock():
            from scipy.optimize import minimize  # slow to import, and seldom needed
        found = minimize(
            lambda x: x[-1],
            np.append(posture, 1.0),
            method="SLSQP",
            bounds=[*zip(self._lower, self._upper, strict=True), (0, np.inf)],
            constraints=[
                {"type": "ineq", "fun": spare},
                {"type": "eq", "fun": lambda x: self.conditions(x[None, :-1])[0][0] @ directions},
            ],
        )
        moved, misses = self.descend(found.x[None, :-1])
        return np.asarray(moved[0]) if abs(misses).max() < REACHED else posture

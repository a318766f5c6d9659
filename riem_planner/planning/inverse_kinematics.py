"""Postures that meet a goal, by descent from many guesses at once."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import minimize

from riem_planner.arrays import Array, Mask
from riem_planner.goals.goal import Goal
from riem_planner.model.robot import Robot
from riem_planner.planning.turns import nearest_turn, periodic_joints
from riem_planner.solver.conditions import Conditions, goal_formulas
from riem_planner.task import Task

REACHED = 1e-11
"""A posture meets its goal if it misses no entry of the bound by more than this."""
_ITERATIONS = 200
_PATIENCE, _PROGRESS = 8, 0.9
"""A descent ends if this many steps leave more than this share of its squared miss."""
_FIRST_DAMPING = 0.3
"""Per unit of the squared miss."""
_LEAST_DAMPING = 1e-15
_EASING, _STIFFENING = 0.5, 8.0
"""What a step that succeeds, or fails, does to the damping."""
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
        self._task, self._robot, self._watch = task, robot, watch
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
        postures, scale = self._within_range(guesses), np.reshape(weights, (-1, 1))

        def measure(trials: Array, rows: Any) -> tuple[Array, Array, Array]:
            misses, jacobians = self.conditions(trials)
            misses = (misses if targets is None else misses - targets[rows]) * weights
            return misses, jacobians * scale, np.nan_to_num((misses**2).sum(axis=1), nan=np.inf)

        misses, jacobians, sizes = measure(postures, slice(None))
        damping, earlier = np.full(len(postures), _FIRST_DAMPING), np.full(len(postures), np.inf)
        going = np.isfinite(sizes) & np.isfinite(jacobians).all(axis=(1, 2))
        for iteration in range(1, _ITERATIONS):
            going &= sizes >= REACHED**2
            if iteration % _PATIENCE == 0:
                self._watch()
                going &= sizes <= _PROGRESS * earlier
                earlier = sizes.copy()
            if not len(rows := going.nonzero()[0]):
                break
            state = postures[rows], misses[rows], jacobians[rows], damping[rows] * sizes[rows]
            trials = self._within_range(postures[rows] - self._steps(*state))
            measured = measure(trials, rows)
            better = measured[2] < sizes[rows]
            damping[rows] *= np.where(better, _EASING, _STIFFENING)
            for kept, new in zip(
                (postures, misses, jacobians, sizes), (trials, *measured), strict=True
            ):
                kept[rows[better]] = new[better]
        return postures, misses / weights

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

    def _steps(self, postures: Array, misses: Array, jacobians: Array, damping: Array) -> Array:
        """[row, joint], to be subtracted. A joint that a limit holds takes no part."""
        slopes = (misses[:, None] @ jacobians)[:, 0]
        held = ((postures <= self._lower) & (slopes > 0)) | (
            (postures >= self._upper) & (slopes < 0)
        )
        free = jacobians * ~(held | (self._lower == self._upper))[:, None]
        normal = free @ free.transpose(0, 2, 1)
        diagonal = np.einsum("rii->ri", normal)
        diagonal += damping[:, None] + _LEAST_DAMPING * (1 + diagonal)
        return np.asarray((np.linalg.solve(normal, misses[..., None]) * free).sum(axis=1))

    def _within_range(self, postures: Array) -> Array:
        if ((postures < self._lower) | (postures > self._upper)).any():
            postures = nearest_turn(self._task, postures, postures, self.periodic)
        return np.asarray(np.clip(postures, self._lower, self._upper))

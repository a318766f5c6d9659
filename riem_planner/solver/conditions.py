"""A goal's bound, with derivatives by the joints, for many postures at once."""

from collections.abc import Callable
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from riem_planner.arrays import Array, Mask
from riem_planner.errors import PlannerError
from riem_planner.goals.goal import Goal
from riem_planner.model.robot import Robot
from riem_planner.model.tree import Tree
from riem_planner.signals.symbols import symbolic_state
from riem_planner.solver.evaluator import Evaluator
from riem_planner.solver.formulas import Formulas
from riem_planner.solver.kernel import descents

_ITERATIONS = 200


class GoalFormulas(NamedTuple):
    """The entries of a goal's bound, and their ranges [2, entry]."""

    formulas: Formulas
    range: Array

    @property
    def exact(self) -> Mask:
        """[entry]: whether it is an equation."""
        return np.asarray(self.range[0] == self.range[1])


_RECORDED: WeakKeyDictionary[Goal, dict[Tree, GoalFormulas | None]] = WeakKeyDictionary()


def goal_formulas(robot: Robot, goal: Goal) -> GoalFormulas | None:
    """A goal's bound for the kernel, or None if it has none. It is recorded once."""
    known = _RECORDED.setdefault(goal, {})
    if robot.tree not in known:
        known[robot.tree] = _record(robot, goal)
    return known[robot.tree]


def _record(robot: Robot, goal: Goal) -> GoalFormulas | None:
    if (bound := goal.bound(symbolic_state(robot))) is None:
        return None
    formulas = Formulas(robot, 0.0, bound.entries)
    if not formulas.uses_only("position"):
        raise PlannerError("a goal may depend on the positions of joints and frames alone.")
    return GoalFormulas(formulas, bound.range)


class Conditions:
    """How far postures are from meeting a goal's bound. One thread uses it at a time.

    Attributes:
        exact: [entry]: whether it is an equation, and not a range.
    """

    def __init__(self, robot: Robot, goal: Goal) -> None:
        recorded = goal_formulas(robot, goal)
        assert recorded is not None
        self._evaluator, self._range = Evaluator(robot, recorded.formulas), recorded.range
        self.exact = recorded.exact

    def descend(
        self,
        guesses: Array,
        bounds: Array,
        periodic: Mask,
        weights: Array | float,
        targets: Array | None,
        watch: Callable[[], None],
    ) -> tuple[Array, Array]:
        """Levenberg-Marquardt from guesses [row, joint]. Gives the best postures and their misses.

        `bounds` [2, joint] are the joints' ranges, and `periodic` says which may gain whole turns.
        `weights` and `targets` are as in `kernel.descents.Aim`.
        """
        (going, joints), entries, lanes = guesses.shape, len(self.exact), self._evaluator
        weights = np.full(entries, weights, float)
        shifts = np.zeros((going, entries)) + (0.0 if targets is None else targets)
        aim = descents.Aim(np.array(self._range, order="C"), weights, shifts, bounds, periodic)
        best = descents.Descents(
            np.array(guesses, float, order="C"),
            misses=np.zeros((going, entries)),
            jacobians=np.zeros((going, entries, joints)),
            progress=np.zeros((going, 3)),
            going=np.empty(going, np.int64),
            normal=np.zeros((entries + 1, entries)),
            moving=np.empty(joints),
        )
        if going:
            lanes.make_room(going)
            descents.begin(aim, best, lanes.states)
        for steps in range(_ITERATIONS):
            if not going:
                break
            if (steps + 1) % descents.PATIENCE == 0:
                watch()
            lanes.differentiate(going, curved=False)
            measured = lanes.states, lanes.outputs, lanes.jacobians
            going = descents.advance(aim, best, going, steps, measured)
        return best.postures, best.misses / weights

    def __call__(self, positions: Array) -> tuple[Array, Array]:
        """For postures [row, joint], the misses [row, entry] and their Jacobians.

        An entry that is within its range has a miss and a Jacobian of 0.
        """
        values, jacobians = self._evaluator.slopes(positions)
        misses = values - np.minimum(np.maximum(values, self._range[0]), self._range[1])
        return misses, jacobians * (self.exact | (misses != 0))[..., None]

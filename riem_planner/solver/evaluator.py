"""Formulas and their derivatives at any states, outside a grid."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from riem_planner.arrays import Array
from riem_planner.lanes import LANES, allocate
from riem_planner.model.robot import Robot
from riem_planner.solver.formulas import Formulas
from riem_planner.solver.kernel import signals
from riem_planner.solver.kernel.elements import Indices
from riem_planner.solver.kernel.tree import packed_tree


class Derivatives(NamedTuple):
    """By the state, whose 3 n entries are (q, v, a) of each joint in turn.

    Attributes:
        gradient: [row, 3 n], of the cost.
        jacobian: [row, formula, 3 n], of the other formulas.
    """

    gradient: Array
    jacobian: Array


class Evaluator:
    """Runs the kernel on rows of states [row, joint, 3]. One thread uses it at a time.

    Compiled callers use `make_room`, `evaluate` and `differentiate`, and the arrays on lanes that
    `kernel.signals` describes: states, costs, outputs, multipliers, gradients, jacobians, hessians.
    """

    def __init__(self, robot: Robot, formulas: Formulas) -> None:
        self._formulas, self._kernel = formulas, (packed_tree(robot), formulas.tape())
        self._joints, self._rows, self._blocks = len(robot.angular), 0, 0

    def values(self, states: Array) -> tuple[Array, Array]:
        """The cost [row] and the other formulas [row, formula]. Derivatives then refer to these."""
        self.make_room(len(states))
        self._by_row(self.states, states)
        self.evaluate()
        others = self.outputs[:, self._formulas.torques :]
        return self._as_rows(self.costs)[:, 0], self._as_rows(others)

    def derivatives(self, multipliers: Array | None = None) -> Derivatives:
        """First derivatives at the last states. `multipliers` [row, formula] are for `hessian`."""
        torques, size = self._formulas.torques, 3 * self._joints
        if multipliers is not None:
            self._by_row(self.multipliers[:, torques:], multipliers)
        self.differentiate()
        jacobian = self._as_rows(self.jacobians[:, torques:])
        return Derivatives(
            self._as_rows(self.gradients).reshape(self._rows, size),
            jacobian.reshape(*jacobian.shape[:2], size),
        )

    def slopes(self, positions: Array) -> tuple[Array, Array]:
        """At rest in postures [row, joint]: the other formulas, and [row, formula, joint] ∂/∂q."""
        self.make_room(len(positions))
        self.states[...] = 0.0
        self._by_row(self.states[:, :, 0], positions)
        self.differentiate(curved=False)
        first = self._formulas.torques
        return self._as_rows(self.outputs[:, first:]), self._as_rows(
            self.jacobians[:, first:, :, 0]
        )

    def hessian(self) -> Array:
        """[row, 3 n, 3 n]: of cost + multipliers · formulas, as of the last `derivatives`."""
        blocks = self._as_rows(self.hessians).reshape(self._rows, -1)
        return blocks[:, _symmetric(self._joints)]

    def make_room(self, rows: int) -> None:
        """Size the arrays for this many states."""
        self._rows, blocks = rows, -(-rows // LANES)
        if blocks != self._blocks:
            self._allocate(blocks)

    def evaluate(self, rows: int | None = None) -> None:
        """Compute the values on the lanes, for all states or for the first ones."""
        states = self.states if rows is None else self.states[: -(-rows // LANES)]
        signals.evaluate(*self._kernel, True, states, self.costs, self.outputs)

    def differentiate(self, rows: int | None = None, curved: bool = True) -> None:
        """The same for the outputs with their derivatives: the second ones too, if `curved`."""
        states = self.states if rows is None else self.states[: -(-rows // LANES)]
        signals.differentiate(
            *(*self._kernel, True, curved, states, self._scales, self.multipliers, self.outputs),
            *(self.gradients, self.jacobians, self.hessians, self._weights),
        )

    def _allocate(self, blocks: int) -> None:
        n, outputs, count = self._joints, self._formulas.outputs, len(self._formulas.signals)
        values, slopes = ((n, 3), (1,), (outputs,)), ((n, 3), (outputs, n, 3), (n, n, 9), (count,))
        arrays = allocate(*((blocks, *shape) for shape in (*values, (1,), (outputs,), *slopes)))
        self.states, self.costs, self.outputs, self._scales, self.multipliers = arrays[:5]
        self.gradients, self.jacobians, self.hessians, self._weights = arrays[5:]
        self.states[...] = self.multipliers[...] = 0.0
        self._scales[...], self._blocks = 1.0, blocks

    def _by_row(self, lanes: Array, rows: Array) -> None:
        """Write rows into [block, …, lane]."""
        if self._rows == 1:
            lanes[0, ..., 0] = rows[0]
        else:
            block, lane = np.divmod(np.arange(self._rows), LANES)
            lanes[block, ..., lane] = rows

    def _as_rows(self, lanes: Array) -> Array:
        """A copy of [block, …, lane] as [row, …]."""
        if self._rows == 1:
            return lanes[..., 0].copy()
        order = 0, -1, *range(1, lanes.ndim - 1)
        rows = lanes.transpose(order).reshape(len(lanes) * LANES, *lanes.shape[1:-1])
        return rows[: self._rows].copy()


@lru_cache(maxsize=16)
def _symmetric(joints: int) -> Indices:
    """[3 n, 3 n]: where each entry is in the kernel's lower triangle of 3 × 3 blocks."""
    index = np.arange(9 * joints**2).reshape(joints, joints, 3, 3).transpose(0, 2, 1, 3)
    square = index.reshape(3 * joints, 3 * joints)
    return np.asarray(np.tril(square) + np.tril(square, -1).T)

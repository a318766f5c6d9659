"""The equations that leave the passive joints without torque, as rows of the kernel's elements.

A joint's spline has three unknowns for each segment, so a passive one gets exactly three equations:
its torque is 0 at each knot, and so are the torque's mean and first moment over each segment. With
fewer, the solver would find torque between them to use. With more, there would be no solution.
"""

import numpy as np

from riem_planner.arrays import Array, Mask
from riem_planner.curves.spline import Spline
from riem_planner.lanes import LANES
from riem_planner.model.robot import Robot
from riem_planner.solver.kernel.elements import CHANNEL, PATTERN, Elements, Indices, Layout, Rows
from riem_planner.solver.problem import Problem
from riem_planner.solver.rows import PASSIVE

_LEAST_SHARE, _LEAST_ACCELERATION = 0.1, 1e-4
"""A joint's scale is at least this share of the liveliest one's, and this many rad/s² or m/s²."""
_POSTURES = 4


class PassiveRows:
    """Those equations on one grid. They follow all else in the kernel's list of constraints.

    Attributes:
        count: how many equations there are.
        shares: [equation]: its share of the motion. Its value is that times a scaled torque.
    """

    def __init__(self, problem: Problem, spline: Spline, layout: Layout) -> None:
        table, passive = problem.rows.table, problem.robot.passive
        self._rows = np.flatnonzero(problem.rows.row_kind == PASSIVE)
        scales = torque_scales(problem.robot, spline)
        self._channels, self._scales = problem.joints + np.flatnonzero(passive), scales[passive]
        self._segments = len(spline.lengths)
        place = table[self._rows, PATTERN] - table[self._rows[0], PATTERN]
        segment, own = np.nonzero(_wanted(problem, spline, layout)[:, place])
        (block, lane), row = np.divmod(segment, LANES), self._rows[own]
        self.count, self.shares = len(own), (spline.lengths / spline.duration)[segment] / 3
        self._slot: Indices = (block * len(table) + row) * LANES + lane
        self._scale = self.shares / scales[table[row, CHANNEL] - problem.joints]

    def added_to(self, rows: Rows) -> Rows:
        """The kernel's rows with these equations."""
        penalty = rows.penalty.copy()
        penalty[self._rows] = 0.0
        return rows._replace(
            penalty=penalty,
            slot=np.concatenate([rows.slot, self._slot]),
            scale=np.concatenate([rows.scale, self._scale]),
            bound=np.concatenate([rows.bound, np.zeros(self.count)]),
        )

    def own(self, values: Array) -> Array:
        """The last entries of a list, which are those of these equations."""
        return values[len(values) - self.count :]

    def parted(self, listed: Array) -> tuple[Array, Array]:
        """From the kernel's list, what precedes the equations, and the equations."""
        return listed[: len(listed) - self.count], self.own(listed)

    def peaks(self, elements: Elements, sizes: Array | None = None) -> Array:
        """[segment]: the largest passive torque at its nodes, over its scale or a given size."""
        sizes = self._scales if sizes is None else sizes
        shares = abs(elements.channels[:, self._channels]) / sizes[:, None, None]
        return np.asarray(shares.max(axis=(1, 2)).ravel()[: self._segments])


def torque_scales(robot: Robot, spline: Spline) -> Array:
    """[joint]: about how large the terms are that have to cancel in each passive joint's torque."""
    times = np.linspace(0, spline.duration, _POSTURES)
    masses = np.mean([abs(robot.mass_matrix(q)) for q in spline(times)], axis=0)
    sampled = spline(spline.times[:-1] + 0.3 * spline.lengths, 2)
    typical = np.sqrt(np.average(sampled**2, axis=0, weights=spline.lengths))
    weights = np.sqrt(np.mean(robot.gravity_torque(spline.knots[..., 0]) ** 2, axis=0))
    rates = (masses @ typical + weights) / masses.diagonal()
    least = max(_LEAST_SHARE * rates[robot.passive].max(), _LEAST_ACCELERATION)
    return np.asarray(masses.diagonal() * np.maximum(rates, least))


def _wanted(problem: Problem, spline: Spline, layout: Layout) -> Mask:
    """[segment, 4]: whether its start, its mean, its moment and its end each get an equation.

    A knot gets one, or one for each side if the load changes there. It gets none if its whole state
    is given, since the solver could not mend what rounding has left.
    """
    wanted = np.ones((len(spline.lengths), 4), bool)
    wanted[1:, 0] = False
    for index, knot in enumerate(spline.waypoints[1:-1]):
        wanted[knot, 0] = problem.phases[index].robot is not problem.phases[index + 1].robot
    free = layout.unknown.max(axis=(1, 2)) >= 0
    wanted[:, 0] &= free[:-1]
    wanted[:, 3] &= free[1:]
    return wanted

"""One optimal-control problem, as the solver takes it."""

from dataclasses import dataclass, field
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from riem_planner.arrays import Array
from riem_planner.model.limits import Limits
from riem_planner.model.robot import Robot
from riem_planner.model.stop_limits import StopLimit
from riem_planner.solver.clearance import Clearance
from riem_planner.solver.kernel.running_cost import Weights
from riem_planner.solver.kernel.tree import PackedTree, describe, with_scratch
from riem_planner.solver.rows import RowSet, make_rows
from riem_planner.task import Objective, Pose, ToolSpeed

SMOOTHING = 1e-4
"""The share of the smoothing term in the cost."""
_DESCRIPTIONS: WeakKeyDictionary[Robot, dict[str | None, tuple[NDArray[np.int64], Array]]]
_DESCRIPTIONS = WeakKeyDictionary()
_INERTIAS: WeakKeyDictionary[Robot, Array] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimise the objective over motions through the waypoints, within the limits.

    Attributes:
        waypoints: [waypoint, joint, 3]: position, velocity and acceleration at the start, the via
            points and the goal. NaN where the solver chooses.
        poses: waypoint → where a frame has to be then.
        duration: None if the solver chooses.
        limits: None to solve without any. The torque that they bound has no Coulomb friction.
        smoothing: per joint, w of a term ½ w a² that picks a calm motion among equally good ones.
            It is not part of the reported cost.
        clearance: None to solve without regard to collisions. With it, the seed must be clear.
        reserve: all the limits, if `limits` leaves some out until they are needed.
        stops: the speed limits near the joints' stops. They are never held in reserve.
    """

    robot: Robot
    objective: Objective
    waypoints: Array
    duration: float | None
    limits: Limits | None
    poses: dict[int, Pose] = field(default_factory=dict)
    tool_speed: ToolSpeed | None = None
    smoothing: Array | None = None
    clearance: Clearance | None = None
    reserve: Limits | None = None
    stops: tuple[StopLimit, ...] = ()

    @cached_property
    def tree(self) -> PackedTree:
        tool = self.tool_speed.frame if self.tool_speed else None
        return with_scratch(*described(self.robot, tool), self.joints)

    @property
    def joints(self) -> int:
        return int(self.waypoints.shape[1])

    @cached_property
    def weights(self) -> Weights:
        terms = self.objective
        power, exponent = terms.covariant_power or (0.0, 1.0)
        scalars = terms.covariant, power, exponent, terms.acceleration, terms.frictionless
        scalars += terms.kinetic, terms.time  # type: ignore[assignment]
        torque = np.zeros(self.joints) if terms.torque is None else np.array(terms.torque, float)
        return Weights(*map(float, scalars), torque, self.tool_speed is not None)  # type: ignore[call-arg,arg-type]

    @cached_property
    def rows(self) -> RowSet:
        speed = self.tool_speed.limit if self.tool_speed else np.inf
        stopped = tuple(stop.joint for stop in self.stops)
        weights = self.objective.jerk, self.smoothing
        return make_rows(self.joints, self.limits, speed, stopped, *weights)

    @cached_property
    def given(self) -> Array:
        """The waypoints and then a row for all other knots, with joints that have no range held."""
        given = np.concatenate([self.waypoints, np.full((1, self.joints, 3), np.nan)])
        if self.limits is not None:
            for joint in (self.limits.lower >= self.limits.upper).nonzero()[0]:
                given[:, joint] = self.waypoints[0, joint, 0], 0, 0
        return given


def described(robot: Robot, tool: str | None = None) -> tuple[NDArray[np.int64], Array]:
    """The kernel's arrays for a robot, made once."""
    known = _DESCRIPTIONS.setdefault(robot, {})
    if tool not in known:
        known[tool] = describe(robot, tool)
    return known[tool]


def typical_inertias(robot: Robot) -> Array:
    """The mean diagonal of M over a few postures, to weigh the joints against each other."""
    if robot not in _INERTIAS:
        lower, upper = np.clip([robot.limits.lower, robot.limits.upper], -np.pi, np.pi)
        shares = np.sin(np.outer(np.arange(1, 7), np.arange(2, len(lower) + 2))) / 2 + 0.5
        postures = lower + shares * (upper - lower)
        _INERTIAS[robot] = np.mean([robot.mass_matrix(q).diagonal() for q in postures], axis=0)
    return _INERTIAS[robot]

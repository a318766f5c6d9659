"""One optimal-control problem, as the solver takes it."""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from weakref import WeakKeyDictionary

import numpy as np

from riem_planner.arrays import Array
from riem_planner.constraints.constraint import Constraint, Limit, ParametricConstraint
from riem_planner.constraints.joint_limits import KINDS, JointLimit, joint_limit
from riem_planner.constraints.speed_near_stop import SpeedNearStops
from riem_planner.costs.objective import Objective
from riem_planner.goals.goal import Goal
from riem_planner.model.limits import Limits
from riem_planner.model.robot import Robot
from riem_planner.model.stop_limits import StopLimit
from riem_planner.solver.clearance import Clearance
from riem_planner.solver.cushions import Cushion
from riem_planner.solver.rows import FORMULA, STOP, STRIDE, RowSet, make_rows, no_ranges
from riem_planner.solver.settings import DEFAULT_SETTINGS, Settings
from riem_planner.solver.spans import Span
from riem_planner.solver.terms import Terms, recorded_terms
from riem_planner.task import Phase

SMOOTHING = 1e-4
"""The share of the smoothing term in the cost."""
_INERTIAS: WeakKeyDictionary[Robot, Array] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimise the objective over motions through the waypoints, within the limits.

    Attributes:
        phases: each one's load and constraints. Their goals are in `waypoints` and `goals`.
        waypoints: [waypoint, joint, 3]: position, velocity and acceleration at the start and at
            the end of each phase. NaN where the solver chooses.
        duration: None if the solver chooses.
        limits: the joints' limits in all phases, less the solver's margins; None to solve without
            any. The torque that they bound has no Coulomb friction.
        goals: waypoint → the goal within whose bound the solver chooses the posture there.
        smoothing: per joint, w of a term ½ w a² that picks a calm motion among equally good ones.
            It is not part of the reported cost.
        clearance: None to solve without regard to collisions. With it, the seed must be clear.
        reserve: all the limits, if `limits` leaves some out until they are needed.
        stops: the speed limits near the joints' stops. They are never held in reserve.
        spans: the durations that are given between some of the waypoints.
        cushion: extra margin on the constraints that are formulas.
        settings: the tolerances and schedules to solve it with.
    """

    phases: tuple[Phase, ...]
    objective: Objective
    waypoints: Array
    duration: float | None
    limits: Limits | None
    goals: dict[int, Goal] = field(default_factory=dict)
    smoothing: Array | None = None
    clearance: Clearance | None = None
    reserve: Limits | None = None
    stops: tuple[StopLimit, ...] = ()
    spans: tuple[Span, ...] = ()
    cushion: Cushion | None = None
    settings: Settings = DEFAULT_SETTINGS

    @property
    def robot(self) -> Robot:
        """The robot as it is at the start."""
        return self.phases[0].robot

    @property
    def joints(self) -> int:
        """The number of planned joints."""
        return int(self.waypoints.shape[1])

    @property
    def rests(self) -> bool:
        """Whether each velocity and acceleration that is given at a waypoint is 0."""
        return not np.count_nonzero(abs(self.waypoints[..., 1:]) > 0)

    @cached_property
    def terms(self) -> Terms:
        """The objective, and the constraints of all phases that are formulas."""
        every = (one for phase in self.phases for one in phase.constraints)
        families = {one.family: one for one in every if isinstance(one, Constraint)}
        return recorded_terms(self.objective, tuple(families.values()))

    @cached_property
    def parameters(self) -> Array:
        """[phase, parameter]: the numbers of the parametric constraints; 0 where one is absent."""
        places = self.terms.parameters
        table = np.zeros((len(self.phases), max((own.stop for own in places.values()), default=0)))
        for row, phase in zip(table, self.phases, strict=True):
            for one in phase.constraints:
                if isinstance(one, ParametricConstraint):
                    row[places[one.family]] = one.parameters
        return table

    @cached_property
    def uniform(self) -> bool:
        """Whether all phases have the same load and the same constraints."""
        return len({(phase.robot, phase.constraints) for phase in self.phases}) == 1

    @cached_property
    def rows(self) -> RowSet:
        """The limits, the constraints, the jerk cost and the smoothing term, for the kernel."""
        phases = self.phases[:1] if self.uniform else self.phases
        if len(phases) == 1 and not phases[0].constraints:
            ranges = _plain_ranges(self.limits, self.joints)[None]
        else:
            ranges = np.array([self._ranges(phase) for phase in phases])
        return make_rows(
            ranges,
            self.terms.sizes,
            tuple(stop.joint for stop in self.stops),
            self.joints,
            self.objective.jerk,
            self.smoothing,
            self.robot.passive,
        )

    @cached_property
    def given(self) -> Array:
        """The waypoints and then a row for all other knots, with joints that have no range held."""
        given = np.empty((len(self.waypoints) + 1, self.joints, 3))
        given[:-1], given[-1] = self.waypoints, np.nan
        if self.limits is not None:
            for joint in (self.limits.lower >= self.limits.upper).nonzero()[0]:
                given[:, joint] = self.waypoints[0, joint, 0], 0, 0
        return given

    def limit_of(self, kind: int, entry: int) -> tuple[Limit, int]:
        """The limit that rows of this kind and entry stand for, and which of its own entries."""
        if kind == FORMULA:
            return self.terms.owners[entry]
        if kind == STOP:
            return SpeedNearStops(self.stops), entry
        return joint_limit(self.limits or Limits.unbounded(self.joints), list(KINDS)[kind]), entry

    def _ranges(self, phase: Phase) -> Array:
        """[2, kind, entry]: the least and the most of everything that rows bound in a phase."""
        joints, terms = self.joints, self.terms
        ranges = _plain_ranges(self.limits, max(joints, len(terms.owners))).copy()
        least, most = ranges[:, : len(KINDS), :joints]
        for limit in phase.constraints:
            if isinstance(limit, JointLimit):
                kind, (low, high) = list(KINDS).index(limit.kind), limit.usable(phase.robot)
                least[kind], most[kind] = np.maximum(least[kind], low), np.minimum(most[kind], high)
        families = {limit.family for limit in phase.constraints}
        for entry, (owner, _) in enumerate(terms.owners):
            if owner.family in families:
                ranges[:, FORMULA, entry] = terms.usable[:, entry]
                stride = self.settings.longest_stride
                ranges[0, STRIDE, :joints], ranges[1, STRIDE, :joints] = -stride, stride
        return ranges


@lru_cache(maxsize=16)
def _plain_ranges(limits: Limits | None, entries: int) -> Array:
    """[2, kind, entry]: the ranges of the joints' limits alone. The array is shared."""
    ranges = no_ranges(entries)
    if limits is not None:
        least, most = ranges[:, : len(KINDS), : len(limits.lower)]
        lower, *most[:] = vars(limits).values()
        least[0], least[1:] = lower, -most[1:]
    return ranges


def typical_inertias(robot: Robot) -> Array:
    """The mean diagonal of M over a few postures, to weigh the joints against each other."""
    if robot not in _INERTIAS:
        lower, upper = np.clip([robot.limits.lower, robot.limits.upper], -np.pi, np.pi)
        shares = np.sin(np.outer(np.arange(1, 7), np.arange(2, len(lower) + 2))) / 2 + 0.5
        postures = lower + shares * (upper - lower)
        _INERTIAS[robot] = np.mean([robot.mass_matrix(q).diagonal() for q in postures], axis=0)
    return _INERTIAS[robot]

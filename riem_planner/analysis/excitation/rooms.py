"""How much room a motion has to its torque limits, its constraints and the obstacles, at samples.

This guides the search. Only the verdict decides whether a motion is safe.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from riem_planner.analysis.excitation.envelope import RATE_SHARE, Envelope
from riem_planner.arrays import Array
from riem_planner.collision.world import World
from riem_planner.constraints.constraint import Constraint
from riem_planner.model.robot import smooth_torques
from riem_planner.signals.measured import Measurements
from riem_planner.task import Task

BERTH = 0.03
"""Metres beyond the clearance: an arm with a wrong model does not follow exactly."""
REACH = 0.12
"""Metres. Bodies that are further apart than this are not watched during one step."""
SPARE = 0.1
"""Of a constraint's range."""
NUDGE = 1e-6


class Rooms(NamedTuple):
    """The quantities that are near 0, and must not fall below it.

    Attributes:
        samples: [room]: the sample that each belongs to.
        wanted: [room]: the room that the search tries to keep.
        slopes: [room, order, joint]: the derivatives by the state.
    """

    samples: NDArray[np.intp]
    values: Array
    wanted: Array
    slopes: Array


class RoomGauge:
    """Measures states [order, time, joint] of one task."""

    def __init__(self, task: Task, envelope: Envelope, world: World | None) -> None:
        self._task, self._effort = task, envelope.effort
        self._world = world if world is not None and world.pair_count else None
        rest = np.array([task.start, 0 * task.start, 0 * task.start])[:, None]
        # What has little room at the start can keep only a part of that.
        self._spare = np.minimum(SPARE, self._formulas(rest)[0].clip(0) / 2)
        if self._world is not None:
            near = self._world.rooms(task.start[None], 2 * BERTH)
            self._berths = np.full(self._world.pair_count, BERTH)
            self._berths[near.pair] = np.minimum(near.distance / 2, BERTH)

    def fits(self, states: Array) -> bool:
        """Whether states that are spread evenly over the motion keep half of the wanted room."""
        if not self._keeps_effort_rate(states):
            return False
        if not (self._formulas(states) >= self._spare / 2 - 1e-9).all():
            return False
        if self._world is None:
            return True
        near = self._world.rooms(states[0], BERTH)
        return bool((near.distance >= self._berths[near.pair] / 2).all())

    def near(self, states: Array) -> Rooms:
        """The rooms that one step of the search could use up, with their derivatives."""
        values = self._formulas(states)
        samples, kinds = np.nonzero(values < 5 * SPARE)
        times, rows = np.unique(samples, return_inverse=True)
        slopes = np.zeros((len(samples), 3, states.shape[2]))
        for order, joint in np.ndindex(slopes.shape[1:]) if len(times) else ():
            nudged = states[:, times]
            nudged[order, :, joint] += NUDGE
            change = self._formulas(nudged)[rows, kinds] - values[samples, kinds]
            slopes[:, order, joint] = change / NUDGE
        found = Rooms(samples, values[samples, kinds], self._spare[kinds], slopes)
        if self._world is None:
            return found
        both = zip(found, self._distances(states[0]), strict=True)
        return Rooms._make(map(np.concatenate, both))

    def _keeps_effort_rate(self, states: Array) -> bool:
        task = self._task
        if np.isinf(task.limits.effort_rate).all():
            return True
        assert task.duration is not None
        changes = abs(np.diff(smooth_torques(task.robot, *states), axis=0))
        step = task.duration / states.shape[1]
        return bool((changes <= RATE_SHARE * task.limits.effort_rate * step).all())

    def _distances(self, positions: Array) -> Rooms:
        """Of the nearest pieces of each pair of solids, in units of REACH."""
        assert self._world is not None
        near = self._world.rooms(positions, REACH)
        berths = self._berths[near.pair]
        order = np.argsort(near.distance - berths)
        keys = np.column_stack([near.sample, self._world.proxies.parents[near.pair]])[order]
        kept = order[np.unique(keys, axis=0, return_index=True)[1]]
        kept = kept[near.distance[kept] < REACH]
        slopes = np.zeros((len(kept), 3, positions.shape[1]))
        slopes[:, 0] = near.gradient[kept] / REACH
        return Rooms(near.sample[kept], near.distance[kept] / REACH, berths[kept] / REACH, slopes)

    def _formulas(self, states: Array) -> Array:
        """[time, kind]: the rooms other than distances, each as a share of its range."""
        task, (q, v, a) = self._task, states
        torque = smooth_torques(task.robot, q, v, a)
        rooms = [1 + SPARE + sign * torque / self._effort for sign in (1, -1)]
        for stop in task.stops:
            toward, allowed = stop.sign * v[:, stop.joint], stop.speed(q[:, stop.joint])
            rooms.append((RATE_SHARE * allowed - toward)[:, None])
        measured = Measurements(task.robot, q, v, a, torque=torque)
        for constraint in task.phases[0].constraints:
            if isinstance(constraint, Constraint):
                bound = constraint.bound(measured.state)
                values, (least, most) = measured.values(bound.entries), bound.range
                rooms += [(values - least) / bound.sizes, (most - values) / bound.sizes]
        return np.minimum(np.hstack(rooms), 1e3)

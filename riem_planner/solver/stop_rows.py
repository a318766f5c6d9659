"""Speed limits near a joint's stops, as constraints on pairs of rows.

With w the speed toward a stop and x the distance from it, the limit is

    (w + offset)² / (2 · deceleration) − x ≤ 0    wherever w > −offset.

That is convex in (x, w), so it holds along a segment if it holds at the Bernstein points of the
position and the velocity, taken in the same degree. The kernel knows only constraints that are
linear in one row. So it is given the two rows of each pair, and the chain rule is applied here.
"""

import numpy as np

from riem_planner.arrays import Array
from riem_planner.lanes import LANES
from riem_planner.model.stop_limits import StopLimit
from riem_planner.solver.kernel.elements import PARTNER, Elements, Indices
from riem_planner.solver.rows import RowSet

_RETREAT = 0.2
"""Seconds. In a dead zone, they turn the speed into a length like the constraint's other form."""


class StopRows:
    """Those constraints of one grid that are limits near stops.

    In the kernel's list of constraints, each stands as its velocity row. The position rows follow
    all the constraints. The methods translate between that longer list and the solver's.

    Attributes:
        partners: the slots of the position rows.
    """

    def __init__(
        self,
        limits: tuple[StopLimit, ...],
        start: Array,
        rows: RowSet,
        source: Indices,
        slot: Indices,
    ) -> None:
        self._count, self._own = len(source), np.flatnonzero(rows.stop[source] >= 0)
        source, self._slot = source[self._own], slot[self._own]
        row = rows.row[source]
        self.partners: Indices = self._slot + LANES * (rows.table[row, PARTNER] - row)
        table = [
            (one.sign, one.stop, one.offset, one.deceleration, one.speed(start[one.joint]))
            for one in limits
        ]
        self._sign, self._stop, self._offset, self._deceleration, at_start = np.transpose(
            np.array(table, float)[rows.stop[source]]
        )
        self._from_dead_zone = at_start == 0

    def values(self, listed: Array) -> Array:
        """The constraints, from the kernel's list. The other methods then refer to this point."""
        toward = self._sign * listed[self._own]
        shifted = np.maximum(toward + self._offset, 0.0)
        room = self._sign * (self._stop - listed[self._count :])
        value = shifted**2 / (2 * self._deceleration) - room
        # A joint that starts in the dead zone breaks that form. Moving away is always allowed.
        curved = ~self._from_dead_zone | (value < _RETREAT * toward)
        self._by_velocity = self._sign * np.where(curved, shifted / self._deceleration, _RETREAT)
        self._by_position = self._sign * curved
        self._bend = (curved & (shifted > 0)) / self._deceleration
        listed[self._own] = np.where(curved, value, _RETREAT * toward)
        return listed[: self._count]

    def changes(self, listed: Array) -> Array:
        """The constraints' first-order changes, from those of the kernel's list."""
        listed[self._own] *= self._by_velocity
        listed[self._own] += self._by_position * listed[self._count :]
        return listed[: self._count]

    def multipliers(self, z: Array) -> Array:
        """The multipliers of the kernel's list, from those of the constraints."""
        listed = np.concatenate([z, z[self._own] * self._by_position])
        listed[self._own] *= self._by_velocity
        return listed

    def stiffness(self, z: Array, stiffness: Array, elements: Elements) -> Array:
        """The same for the weights in the Newton matrix. The mixed ones go into `elements`."""
        own = stiffness[self._own]
        listed = np.concatenate([stiffness, own * self._by_position**2])
        listed[self._own] = own * self._by_velocity**2 + z[self._own] * self._bend
        mixed, flat = own * self._by_velocity * self._by_position, elements.coupling.reshape(-1)
        flat[:] = np.bincount(self._slot, mixed, len(flat))
        flat[self.partners] = flat[self._slot]
        return listed

"""Limits and least-squares costs as rows of the kernel's elements.

A limit bounds the Bernstein points of its quantity, so it holds between the nodes too. For
position, velocity, acceleration and jerk that is exact. For torque, torque rate and tool speed it
is the polynomial through the nodes that is bounded, and verification checks the true curve.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from riem_planner.arrays import Array
from riem_planner.curves.spline import (
    HERMITE,
    HERMITE_SLOPE,
    basis,
    bernstein,
    interpolation,
    lobatto,
)
from riem_planner.model.limits import Limits
from riem_planner.solver.kernel.elements import NODES, Indices
from riem_planner.solver.kernel.lanes import broadcast

KINDS = (
    *("position", "velocity", "acceleration", "jerk", "effort", "effort_rate", "tool_speed"),
    "speed_near_stop",
)
_JERK_COST, _SMOOTHING = range(len(KINDS), len(KINDS) + 2)
_TORQUE, _TOOL, _STOP = map(KINDS.index, ("effort", "tool_speed", "speed_near_stop"))
_CONTINUOUS = [0, 1, 2, _TORQUE, _TOOL, _STOP]


def _squares(derivative: int) -> Array:
    """Rows whose squares add up to the integral of a derivative's square over [0, 1]."""
    nodes, weights = np.polynomial.legendre.leggauss(6 - derivative)
    return np.asarray(np.sqrt(weights / 2)[:, None] * basis((nodes + 1) / 2, derivative))


_NODAL = interpolation(lobatto(NODES)[0])
_FAMILIES = [  # per kind: the patterns, and twice the power of 1/h
    *((bernstein(HERMITE, order, 2), 2 * order) for order in range(4)),
    (bernstein(_NODAL, 0, 2), 0),
    (bernstein(_NODAL, 1, 2), 2),
    (bernstein(_NODAL, 0, 2), 0),
    (bernstein(HERMITE_SLOPE, 0, 2), 2),
    (_squares(3), 5),
    (_squares(2), 3),
]
COEFFICIENTS = np.concatenate([patterns for patterns, _ in _FAMILIES])
_FIRST_PATTERN = np.cumsum([0, *(len(patterns) for patterns, _ in _FAMILIES)])


def _patterns() -> Array:
    nodes, weights = lobatto(NODES)
    states = np.stack([basis(nodes, order) for order in range(3)], axis=1)
    tables = np.zeros((3, max(COEFFICIENTS.size, states.size)))
    for slot, table in enumerate((COEFFICIENTS, states, weights)):
        tables[slot, : table.size] = table.ravel()
    return broadcast(tables)


PATTERNS = _patterns()


@dataclass(frozen=True)
class RowSet:
    """The rows of one element, and the one-sided constraints `scale · row ≤ bound` on them.

    Attributes:
        table, starts, penalty: as the kernel's `Rows`.
        smoothing: which rows belong to the smoothing term.
        row, scale, bound: per constraint. Its value is a fraction of the limit.
        kind, joint: per constraint. The kind is an index into KINDS.
        weight: per constraint, its share of its element in the barrier.
        repeated: per constraint, whether the element before has the same one at its end.
        stop: per constraint, the index of its limit near a stop, or −1. Such a constraint is only
            the velocity, of which `stop_rows` makes the limit.
    """

    table: Indices
    starts: Indices
    penalty: Array
    smoothing: NDArray[np.bool_]
    row: Indices
    scale: Array
    bound: Array
    kind: Indices
    joint: Indices
    weight: Array
    repeated: NDArray[np.bool_]
    stop: Indices


@lru_cache(maxsize=64)
def _structure(joints: int, present: bytes) -> tuple[Indices, Indices, Indices, Indices]:
    """The table, its starts, and each row's kind and joint, for a [kind, joint] mask."""
    rows = []
    for kind, joint in np.argwhere(np.frombuffer(present, bool).reshape(-1, joints)):
        channel = joint + joints * ((_TORQUE <= kind <= _TOOL) + int(kind == _TOOL))
        for pattern in range(*_FIRST_PATTERN[kind : kind + 2]):
            rows.append((channel, pattern, _FAMILIES[kind][1], kind, joint))
    table = np.array(sorted(rows), np.int64).reshape(-1, 5)
    starts = np.searchsorted(table[:, 0], np.arange(2 * joints + 2))
    kinds, partners = table[:, 3], np.full(len(table), -1)
    velocities = np.flatnonzero(kinds == _STOP)
    positions = starts[table[velocities, 0]] + table[velocities, 1] - _FIRST_PATTERN[_STOP]
    partners[velocities], partners[positions] = positions, velocities
    return np.column_stack([table[:, :3], partners]), starts, kinds, table[:, 4]


def make_rows(
    joints: int,
    limits: Limits | None,
    tool_speed: float,
    stopped: tuple[int, ...],
    jerk: Array | None,
    smoothing: Array | None,
) -> RowSet:
    """The rows for these limits, and for the weights of the jerk and the smoothing term.

    `stopped` gives the joint of each speed limit near a stop.
    """
    given = [*vars(limits).values()] if limits else [None] * 7
    parts = (None if part is None else tuple(part.tolist()) for part in (*given, jerk, smoothing))
    return _make_rows(joints, tool_speed, stopped, *parts)


@lru_cache(maxsize=256)
def _make_rows(
    joints: int, tool_speed: float, stopped: tuple[int, ...], *parts: tuple[float, ...] | None
) -> RowSet:
    lowest, *highest, jerk, smoothing = parts
    upper, weights = np.full((len(_FAMILIES), joints), np.inf), np.zeros((len(_FAMILIES), joints))
    lower = -upper
    if lowest is not None:
        upper[:_TOOL] = highest
        lower[0], lower[1:_TOOL] = lowest, -upper[1:_TOOL]
    upper[_TOOL, 0] = tool_speed**2 / 2
    for term, weight in ((_JERK_COST, jerk), (_SMOOTHING, smoothing)):
        weights[term] = 0.0 if weight is None else weight
    bounds = np.stack([upper, -lower])
    finite = np.isfinite(bounds) & (upper > lower)
    present = finite.any(0) | (weights > 0)
    present[0, list(stopped)] = present[_STOP, list(stopped)] = True
    table, starts, kinds, owners = _structure(joints, present.tobytes())
    side, row = np.nonzero(finite[:, kinds, owners])
    stop, stop_row = np.nonzero((kinds == _STOP) & (owners == np.array(stopped)[:, None]))
    stop = np.r_[np.full(len(row), -1), stop]
    side, row = np.r_[side, 0 * stop_row], np.r_[row, stop_row]
    bounds[:, _STOP] = 0.0
    kind, joint = kinds[row], owners[row]
    size = np.where(finite.all(0), (upper - lower) / 2, 1.0)
    size[0], size[_TOOL] = np.minimum(size[0], np.pi), upper[_TOOL]
    size = size[kind, joint]
    continuous = np.zeros(len(_FAMILIES), bool)
    continuous[_CONTINUOUS] = True
    return RowSet(
        table=table,
        starts=starts,
        penalty=weights[kinds, owners],
        smoothing=kinds == _SMOOTHING,
        row=row,
        scale=(1 - 2 * side) / size,
        bound=bounds[side, kind, joint] / size,
        kind=kind,
        joint=joint,
        weight=1 / (_FIRST_PATTERN[kind + 1] - _FIRST_PATTERN[kind]),
        repeated=continuous[kind] & (table[row, 1] == _FIRST_PATTERN[kind]),
        stop=stop,
    )

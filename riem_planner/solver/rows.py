"""Limits and least-squares costs as rows of the kernel's elements.

A limit bounds the Bernstein points of its quantity, so it holds between the nodes too. For
position, velocity, acceleration and jerk that is exact. For torque, torque rate and formulas it
is the polynomial through the nodes that is bounded, and verification checks the true curve.
"""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from riem_planner.arrays import Array, Mask
from riem_planner.constraints.joint_limits import KINDS
from riem_planner.curves.spline import (
    HERMITE,
    HERMITE_SLOPE,
    Spline,
    basis,
    bernstein,
    interpolation,
    lobatto,
)
from riem_planner.lanes import broadcast
from riem_planner.solver.kernel.elements import NODES, Indices

FORMULA, STOP, STRIDE, _JERK_COST, _SMOOTHING, PASSIVE = range(len(KINDS), len(KINDS) + 6)
"""The kinds of row after the joints' KINDS: a constraint's formula, a speed near a stop, a joint's
speed times the segment's length (see `Settings.longest_stride`), two costs, and a passive joint's
torque (see `passive_rows`)."""
_TORQUE = list(KINDS).index("effort")
SAMPLED = [*(index for index, kind in enumerate(KINDS.values()) if kind.of_torque), FORMULA]
"""The kinds that bound a polynomial through the nodes, which the true curve may overshoot."""
_CONTINUOUS = [0, 1, 2, _TORQUE, FORMULA, STOP]


def _squares(derivative: int) -> Array:
    """Rows whose squares add up to the integral of a derivative's square over [0, 1]."""
    nodes, weights = np.polynomial.legendre.leggauss(6 - derivative)
    return np.asarray(np.sqrt(weights / 2)[:, None] * basis((nodes + 1) / 2, derivative))


def _ends_and_moments() -> Array:
    """Rows for a channel's first node, its mean, its first moment and its last node."""
    (nodes, weights), each = lobatto(NODES), np.eye(NODES)
    return np.array([each[0], weights, np.sqrt(3) * weights * (2 * nodes - 1), each[-1]])


_NODAL = interpolation(lobatto(NODES)[0])
_FAMILIES = [  # per kind: the patterns, and twice the power of 1/h
    *(
        (bernstein(_NODAL if kind.of_torque else HERMITE, kind.derivative, 2), 2 * kind.derivative)
        for kind in KINDS.values()
    ),
    (bernstein(_NODAL, 0, 2), 0),
    (bernstein(HERMITE_SLOPE, 0, 2), 2),
    (bernstein(HERMITE, 1, 1), 0),
    (_squares(3), 5),
    (_squares(2), 3),
    (_ends_and_moments(), 0),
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


@dataclass(frozen=True, eq=False)
class RowSet:
    """The rows of one element, and the one-sided constraints `scale · row ≤ bound` on them.

    Attributes:
        table, starts, penalty: as the kernel's `Rows`.
        smoothing: which rows belong to the smoothing term.
        row_kind, row_entry: per row, its kind and its joint or formula.
        row, scale: per constraint. Its value is a fraction of the limit.
        bound: [phase, constraint], infinite where a phase lacks it. One phase stands for all.
        kind, entry: per constraint: an index into KINDS and the joint, or FORMULA and which one,
            or STOP or STRIDE and the joint.
        weight: per constraint, its share of its element in the barrier.
        repeated: per constraint, whether the element before has the same one at its end.
        stop: per constraint, the index of its limit near a stop, or −1. Such a constraint is only
            the velocity, of which `stop_rows` makes the limit.
        along: per constraint, where its Bernstein point is in the element, from 0 to 1.
        unweighted: the same without penalties. Sets that differ only in those share it.
        recipe: what it was made from. Sets with equal recipes are equal, in any process.
    """

    table: Indices
    starts: Indices
    penalty: Array
    smoothing: NDArray[np.bool_]
    row_kind: Indices
    row_entry: Indices
    row: Indices
    scale: Array
    bound: Array
    kind: Indices
    entry: Indices
    weight: Array
    repeated: NDArray[np.bool_]
    stop: Indices
    along: Array
    unweighted: "RowSet | None" = None
    recipe: tuple[object, ...] = ()


@lru_cache(maxsize=64)
def _structure(
    joints: int, formulas: int, present: bytes
) -> tuple[Indices, Indices, Indices, Indices]:
    """The table, its starts, and each row's kind and entry, for a [kind, entry] mask."""
    rows = []
    for kind, entry in np.argwhere(np.frombuffer(present, bool).reshape(len(_FAMILIES), -1)):
        of_output = _TORQUE <= kind <= FORMULA or kind == PASSIVE
        channel = entry + joints * (int(of_output) + int(kind == FORMULA))
        for pattern in range(*_FIRST_PATTERN[kind : kind + 2]):
            rows.append((channel, pattern, _FAMILIES[kind][1], kind, entry))
    table = np.array(sorted(rows), np.int64).reshape(-1, 5)
    starts = np.searchsorted(table[:, 0], np.arange(2 * joints + formulas + 1))
    kinds, partners = table[:, 3], np.full(len(table), -1)
    velocities = np.flatnonzero(kinds == STOP)
    positions = starts[table[velocities, 0]] + table[velocities, 1] - _FIRST_PATTERN[STOP]
    partners[velocities], partners[positions] = positions, velocities
    return np.column_stack([table[:, :3], partners]), starts, kinds, table[:, 4]


def longest_stride(spline: Spline) -> float:
    """The largest value that a row of the kind STRIDE has on a spline."""
    return float(abs(spline.segments @ _FAMILIES[STRIDE][0].T).max())


def no_ranges(entries: int) -> Array:
    """[2, kind, entry]: the least and the most of each kind of row, for nothing limited."""
    ranges = np.full((2, len(_FAMILIES), entries), np.inf)
    ranges[0] = -np.inf
    return ranges


def make_rows(
    ranges: Array,
    sizes: Array,
    stopped: tuple[int, ...],
    joints: int,
    jerk: Array | None,
    smoothing: Array | None,
    passive: Mask | None = None,
) -> RowSet:
    """The rows for some limits and costs. They are shared, and must not be changed.

    Args:
        ranges: [phase, 2, kind, entry], as from `no_ranges`. One phase stands for all.
        sizes: [formula]: the scale of each formula.
        stopped: the joint of each speed limit near a stop.
        jerk, smoothing: [joint]: the weights of those terms.
        passive: [joint]: whether it has no motor. `passive_rows` makes equations of its rows.
    """
    weights = np.zeros(ranges.shape[2:])
    for term, weight in ((_JERK_COST, jerk), (_SMOOTHING, smoothing), (PASSIVE, passive)):
        if weight is not None:
            weights[term, :joints] = weight
    return _make_rows(
        joints, stopped, ranges.shape, ranges.tobytes(), weights.tobytes(), sizes.tobytes()
    )


@lru_cache(maxsize=256)
def _make_rows(
    joints: int, stopped: tuple[int, ...], shape: tuple[int, ...], *packed: bytes
) -> RowSet:
    ranges, weights, sizes = packed
    penalties = np.frombuffer(weights).reshape(shape[2:])
    rows = _unweighted(joints, stopped, shape, ranges, (penalties > 0).tobytes(), sizes)
    penalty, recipe = penalties[rows.row_kind, rows.row_entry], (joints, stopped, shape, *packed)
    return replace(rows, penalty=penalty, unweighted=rows, recipe=recipe)


@lru_cache(maxsize=256)
def _unweighted(
    joints: int, stopped: tuple[int, ...], shape: tuple[int, ...], *packed: bytes
) -> RowSet:
    """The rows without their penalties, which differ from one solve to the next."""
    ranges, sizes = np.frombuffer(packed[0]), np.frombuffer(packed[2])
    lower, upper = ranges.reshape(shape).swapaxes(0, 1)
    bounds = np.where(upper > lower, [upper, -lower], np.inf)  # [side, phase, kind, entry]
    tightest = bounds.min(axis=1)
    finite = np.isfinite(tightest)
    present = finite.any(0) | np.frombuffer(packed[1], bool).reshape(shape[2:])
    present[0, list(stopped)] = present[STOP, list(stopped)] = True
    table, starts, kinds, entries = _structure(joints, len(sizes), present.tobytes())
    side, row = np.nonzero(finite[:, kinds, entries])
    stop, stop_row = np.nonzero((kinds == STOP) & (entries == np.array(stopped)[:, None]))
    stop = np.r_[np.full(len(row), -1), stop]
    side, row = np.r_[side, 0 * stop_row], np.r_[row, stop_row]
    bounds[:, :, STOP] = 0.0
    kind, entry = kinds[row], entries[row]
    half_widths = bounds.sum(axis=0).min(axis=0) / 2
    size = np.where(np.isfinite(half_widths) & (half_widths > 0), half_widths, 1.0)
    size[0], size[FORMULA, : len(sizes)] = np.minimum(size[0], np.pi), sizes
    size = size[kind, entry]
    continuous = np.zeros(len(_FAMILIES), bool)
    continuous[_CONTINUOUS] = True
    return RowSet(
        table=table,
        starts=starts,
        penalty=np.zeros(len(kinds)),
        smoothing=kinds == _SMOOTHING,
        row_kind=kinds,
        row_entry=entries,
        row=row,
        scale=(1 - 2 * side) / size,
        bound=np.ascontiguousarray(bounds[side, :, kind, entry].T / size),
        kind=kind,
        entry=entry,
        weight=1 / (_FIRST_PATTERN[kind + 1] - _FIRST_PATTERN[kind]),
        repeated=continuous[kind] & (table[row, 1] == _FIRST_PATTERN[kind]),
        stop=stop,
        along=(table[row, 1] - _FIRST_PATTERN[kind]) / (np.diff(_FIRST_PATTERN)[kind] - 1),
    )

"""Starting a solve on a finer grid from the multipliers of the coarser one.

Without them, the first steps run into the limits that are active, and are cut to almost nothing.
"""

from functools import lru_cache

import numpy as np

from riem_planner.arrays import Mask
from riem_planner.solver.interior_point import Duals
from riem_planner.solver.kernel.elements import Indices
from riem_planner.solver.kernel.inheriting import inherit
from riem_planner.solver.program import Program
from riem_planner.solver.rows import RowSet


def inherited(duals: Duals, coarse: Program, marked: Mask, fine: Program) -> Duals:
    """The multipliers of a program for the one in which the `marked` segments are halved.

    The two have the same goals. A limit that only the finer one has gets 0. There are no slacks.
    """
    z, rows, before = np.empty(len(fine.weights)), fine.problem.rows, coarse.problem.rows
    z[: fine.of_rows.start] = duals.z[: coarse.of_rows.start]
    inherit(
        (coarse.segment, coarse.source, duals.z[coarse.of_rows]),
        (fine.segment, fine.source, z[fine.of_rows]),
        marked,
        _links(before.unweighted, rows.unweighted),
        np.zeros((coarse.count, len(before.row))),
    )
    return Duals(z[:0], z, duals.y)


@lru_cache(maxsize=64)
def _links(coarse: RowSet, fine: RowSet) -> Indices:
    """As `kernel.inheriting.inherit` takes them."""
    starts = np.flatnonzero(coarse.along == 0)
    firsts = dict(zip(_limits(coarse)[starts].tolist(), starts.tolist(), strict=True))
    starts, last = np.flatnonzero(fine.along == 0), np.rint(1 / fine.weight).astype(np.int64) - 1
    first = np.array([firsts.get(limit, -1) for limit in _limits(fine)[starts].tolist()], np.int64)
    start = starts.repeat(last[starts] + 1)
    columns = first.repeat(last[starts] + 1), np.arange(len(last)) - start, last
    return np.column_stack([*columns, fine.repeated[start]])


def _limits(rows: RowSet) -> Indices:
    """[source]: a number that only the points of one side of one limit share."""
    return np.asarray((rows.stop + 1) << 32 | rows.entry << 8 | rows.kind << 1 | (rows.scale < 0))

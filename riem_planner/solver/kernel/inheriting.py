"""Carrying the rows' multipliers over to a grid on which some segments are halved."""

import numpy as np

from riem_planner.arrays import Array, Mask
from riem_planner.compiler import direct
from riem_planner.solver.kernel.elements import Indices

FIRST, PLACE, LAST, JOINED = range(4)
"""The columns of `links`."""


@direct
def inherit(
    coarse: tuple[Indices, Indices, Array],
    fine: tuple[Indices, Indices, Array],
    marked: Mask,
    links: Indices,
    table: Array,
) -> None:
    """Fill the fine multipliers, by interpolation between the coarse ones of the same limit.

    Args:
        coarse, fine: per constraint, its segment, its source and its multiplier.
        marked: [coarse segment]: whether it is halved.
        links: per fine source: the coarse source of its limit's first point, or −1; which point it
            is; the last point; and whether the first one is the last of the segment before.
        table: [coarse segment, coarse source], of zeros.
    """
    segments, sources, values = coarse
    for i in range(len(values)):
        table[np.uint64(segments[i]), np.uint64(sources[i])] = values[i]
    segments, sources, values = fine
    parent = begins = 0
    for i in range(len(values)):
        while segments[i] > begins + marked[parent]:
            parent, begins = parent + 1, begins + 1 + marked[parent]
        source = np.uint64(sources[i])
        first, last, total = links[source, FIRST], links[source, LAST], 0.0
        halves = 2 * links[source, PLACE]
        if marked[parent]:
            halves = (segments[i] - begins) * last + links[source, PLACE]
        for point in (halves // 2, (halves + 1) // 2):
            if first >= 0 and point == 0 and parent and links[source, JOINED]:
                total += table[parent - 1, first + last]
            elif first >= 0:
                total += table[np.uint64(parent), np.uint64(first + point)]
        values[i] = total * (0.25 if marked[parent] else 0.5)

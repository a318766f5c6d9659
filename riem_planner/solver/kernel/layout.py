"""Numbering the unknowns and the constraints of one grid."""

import numpy as np
from numpy.typing import NDArray

from riem_planner.arrays import Array
from riem_planner.compiler import borrowing, direct
from riem_planner.lanes import LANES
from riem_planner.solver.kernel.elements import (
    CHANNEL,
    HALF_ORDER,
    PARTNER,
    PATTERN,
    Indices,
    Layout,
    has_free_time,
)


@direct
def number(
    times: Array,
    knots: Array,
    stops: Indices,
    given: Array,
    fixed_duration: bool,
    layout: Layout,
    x: Array,
) -> int:
    """Fill the layout, and x with a spline's free values; return how many there are.

    `given` holds the values at the waypoints, NaN where they are free, and then those of all other
    knots. The order is knot by knot. A waypoint's time acts on the phases on both sides of it, so
    it comes after both: then only its own row of the Newton matrix is long.
    """
    size = phase = 0
    for knot in range(len(times)):
        if knot == stops[phase + 1] and knot < len(times) - 1:
            phase += 1
        duration = times[stops[phase + 1]] - times[stops[phase]]
        if knot < len(times) - 1:
            layout.phase[knot] = phase
            layout.fraction[knot] = (times[knot + 1] - times[knot]) / duration
        stop = phase if knot == stops[phase] else phase + 1 if knot == stops[phase + 1] else -1
        for order in range(3):
            physical = stop >= 0 and (order < 2 or 0 < stop < len(stops) - 1)
            for joint in range(knots.shape[1]):
                physical |= stop >= 0 and not np.isnan(given[stop, joint, order])
            layout.power[knot, order] = order * physical
        for joint in range(knots.shape[1]):
            for order in range(3):
                layout.known[knot, joint, order] = value = given[stop, joint, order]
                layout.unknown[knot, joint, order] = size if np.isnan(value) else -1
                if np.isnan(value):
                    x[size] = knots[knot, joint, order] * _stretch(layout, knot, order, duration)
                    size += 1
        if stop >= 0:
            layout.time_known[stop], layout.time_unknown[stop] = times[knot], -1
            chooses_end = knot == len(times) - 1 and not fixed_duration
            for earlier in range(max(stop - 1, 1), stop + 1 if chooses_end else stop):
                layout.time_unknown[earlier], x[size] = size, layout.time_known[earlier]
                size += 1
    return size


@borrowing
def _stretch(layout: Layout, knot: int, order: int, duration: float) -> float:
    return float(duration ** (order - layout.power[knot, order]))


@direct
def unpack(layout: Layout, stops: Indices, x: Array, times: Array, knots: Array) -> None:
    """The spline that a vector of unknowns stands for."""
    for stop in range(len(stops)):
        index = layout.time_unknown[stop]
        times[stops[stop]] = x[index] if index >= 0 else layout.time_known[stop]
    for knot in range(len(times)):
        phase = layout.phase[min(knot, len(times) - 2)]
        duration = times[stops[phase + 1]] - times[stops[phase]]
        if stops[phase] < knot < stops[phase + 1]:
            times[knot] = times[knot - 1] + duration * layout.fraction[knot - 1]
        for joint in range(knots.shape[1]):
            for order in range(3):
                index = layout.unknown[knot, joint, order]
                knots[knot, joint, order] = layout.known[knot, joint, order]
                if index >= 0:
                    knots[knot, joint, order] = x[index] / _stretch(layout, knot, order, duration)


@direct
def select(
    layout: Layout,
    table: Indices,
    coefficients: Array,
    row: Indices,
    repeated: NDArray[np.bool_],
    given: tuple[Array, Array, Array],
    shares: Array,
    chosen: Indices,
    numbers: Array,
) -> int:
    """Fill `chosen` with the segment, the source and the slot of each constraint; count them.

    `given` has the sources' weights, scales and bounds, and `numbers` gets the constraints'. A
    weight is multiplied by its segment's share.

    Left out are repeats, and those that the waypoints alone decide: one of these may lie right
    on its limit, where a barrier has no room. The bounds have one row for all phases, or one for
    each if they differ. They are infinite where a phase lacks a constraint.
    """
    count, joints, timed = 0, layout.known.shape[1], has_free_time(layout)
    weight, scale, bound = given
    for segment in range(len(layout.phase)):
        all_free = True
        for joint in range(joints):
            for i in range(6):
                all_free &= layout.unknown[segment + i // 3, joint, i % 3] >= 0
        phase = min(layout.phase[segment], len(bound) - 1)
        continues = segment > 0 and phase == min(layout.phase[segment - 1], len(bound) - 1)
        for source in range(len(row)):
            if np.isinf(bound[phase, source]):
                continue
            joint, partner = table[row[source], CHANNEL], table[row[source], PARTNER]
            moves = all_free or joint >= joints
            for i in range(0 if moves else 6):
                if coefficients[table[row[source], PATTERN], i]:
                    value = layout.known[segment + i // 3, joint, i % 3]
                    grows = timed and value != 0 and 2 * (i % 3) > table[row[source], HALF_ORDER]
                    if grows or np.isnan(value):
                        moves = True
                        break
                if partner >= 0 and coefficients[table[partner, PATTERN], i]:
                    moves |= np.isnan(layout.known[segment + i // 3, joint, i % 3])
            if moves and not (continues and repeated[source]):
                chosen[0, count], chosen[1, count] = segment, source
                block, lane = divmod(segment, LANES)
                chosen[2, count] = (block * len(table) + row[source]) * LANES + lane
                numbers[0, count] = shares[segment] * weight[source]
                numbers[1, count], numbers[2, count] = scale[source], bound[phase, source]
                count += 1
    return count

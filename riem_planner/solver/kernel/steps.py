"""Newton steps: a norm to damp them with, how much of one to try, and taking it."""

import numpy as np

from riem_planner.arrays import Array
from riem_planner.compiler import borrowing, direct
from riem_planner.lanes import LANES
from riem_planner.solver.kernel.elements import Elements, Indices, Layout
from riem_planner.solver.kernel.skyline import place

LONGEST_STEP = 1.0
"""The most that one step moves a position, in rad or m. It keeps a solve near its seed."""
_SHORT = 0.02
"""A phase is very short if it takes less than this share of the mean."""


@direct
def damp(
    layout: Layout,
    elements: Elements,
    gram: Array,
    weights: Array,
    offsets: Indices,
    matrix: Array,
) -> None:
    """Add a norm that is free of the grid: ∫ Σ weight · (δq′)² dτ + largest weight · (δT/T)².

    τ is each phase's normalised time, and `gram` holds the integrals over a segment of the products
    of the basis's slopes. Unlike a norm of the accelerations, it leaves fine detail to Newton.
    T is each phase's duration. A norm of the waypoints' times would hold back a long job, in which
    shortening one phase shifts all the later ones. Only a very short phase is held in place too,
    since its stiffness drowns the cost of shifting it in rounding errors.
    """
    largest = 0.0
    for weight in weights:
        largest = max(largest, weight)
    short = 0.0
    for element in range(len(layout.phase)):
        short += elements.length[element // LANES, 0, element % LANES]
    short *= _SHORT / (len(layout.time_unknown) - 1)
    for element in range(len(layout.phase)):
        block, lane = divmod(element, LANES)
        for a in range(6):
            for b in range(a + 1):
                entry = elements.stretch[block, a, lane] * elements.stretch[block, b, lane]
                entry *= gram[a, b] / layout.fraction[element]
                for joint in range(len(weights)):
                    row = layout.unknown[element + a // 3, joint, a % 3]
                    column = layout.unknown[element + b // 3, joint, b % 3]
                    if row >= 0 and column >= 0:
                        matrix[place(offsets, row, column)] += weights[joint] * entry
        phase = layout.phase[element]
        duration = elements.length[block, 1, lane]
        share = largest * layout.fraction[element] / duration**2
        begin, end = layout.time_unknown[phase], layout.time_unknown[phase + 1]
        for row in (begin, end):
            if row >= 0:
                matrix[place(offsets, row, row)] += share
        if begin >= 0 and end >= 0:
            matrix[place(offsets, end, begin)] -= share * min(duration / short, 1.0)


@direct
def reach(layout: Layout, elements: Elements, step: Array) -> float:
    """The most of a step to try: no position moves far, and no phase halves or doubles."""
    excess = 1.0
    for knot in range(len(layout.unknown)):
        for joint in range(layout.unknown.shape[1]):
            if layout.unknown[knot, joint, 0] >= 0:
                excess = max(excess, abs(step[layout.unknown[knot, joint, 0]]) / LONGEST_STEP)
    for element in range(len(layout.phase)):
        growth = 0.0
        for side in range(2):
            index = layout.time_unknown[layout.phase[element] + side]
            growth = (step[index] if index >= 0 else 0.0) - growth
        growth /= elements.length[element // LANES, 1, element % LANES]
        excess = max(excess, growth, -2 * growth)
    return 1 / excess


@direct
def move(layout: Layout, stops: Indices, x: Array, step: Array, share: float, out: Array) -> None:
    """x + share · step, but with a via point's rates stepped in its shorter phase's own time.

    Across a short phase, velocity × duration has to match the distance closely. A straight step in
    both would leave that valley at once; to first order the two steps are the same.
    """
    for i in range(len(x)):
        out[i] = x[i] + share * step[i]
    for stop in range(1, len(stops) - 1):
        shortest = growth = np.inf
        for phase in (stop - 1, stop):
            before, after = _duration(layout, x, phase), _duration(layout, out, phase)
            if before < shortest:
                shortest, growth = before, after / before - 1
        for joint in range(layout.unknown.shape[1]):
            for order in (1, 2):
                index = layout.unknown[stops[stop], joint, order]
                if index >= 0:
                    out[index] = (out[index] + order * growth * x[index]) / (1 + growth) ** order


@borrowing
def _duration(layout: Layout, x: Array, phase: int) -> float:
    duration = 0.0
    for stop in (phase, phase + 1):
        index = layout.time_unknown[stop]
        duration = (x[index] if index >= 0 else layout.time_known[stop]) - duration
    return duration

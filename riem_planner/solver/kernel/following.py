"""Carrying the nodes' gradients along a short step by their Hessians, to spare the dynamics.

Most steps of a solve hardly move the motion: they lower the barrier, or show that it has converged.
The Lagrangian is then quadratic in the step, but for terms of third order.
"""

import math

from riem_planner.arrays import Array
from riem_planner.compiler import direct
from riem_planner.lanes import LANES, Pack, formula, view, where_less
from riem_planner.solver.kernel.algebra import times, transposed_times, zero3
from riem_planner.solver.kernel.elements import Nodes

_OF_ACCELERATION = 0.25
"""A change of the accelerations counts for less, since the torques are linear in them."""


@formula
def _larger_size(most: Pack, values: Pack) -> Pack:
    return [where_less(a, abs(b), abs(b), a) for a, b in zip(most, values, strict=True)]


@direct
def follow(nodes: Nodes, states: Array, scales: Array, peaks: Array, most: float) -> float:
    """How far the nodes are from the `states` and `scales` that their gradients belong to.

    That is the largest change of a position, or relative change of a rate or a length. Unless it
    exceeds `most`, the gradients are carried along. Those two arguments are then brought up to
    date. `peaks` [2, 3, lane] is scratch.
    """
    joints, moved, stretched = states.shape[1], zero3(0.0), 0.0
    sizes = zero3(0.0)
    for at in range(len(states) if most > 0 else 0):
        for joint in range(joints):
            state = view(nodes.states, at, 3)[joint]
            moved = _larger_size(moved, state - view(states, at, 3)[joint])
            sizes = _larger_size(sizes, state)
    view(peaks, 0, 3)[0], view(peaks, 1, 3)[0] = moved, sizes
    for at in range(len(states) if most > 0 else 0):
        for lane in range(LANES):
            stretched = max(stretched, abs(nodes.scales[at, 0, lane] / scales[at, 0, lane] - 1))
    distance = stretched if most > 0 else math.inf
    for order in range(3):
        change, size = 0.0, 1e-300 if order else 1.0
        for lane in range(LANES):
            change = max(change, peaks[0, order, lane])
            size = max(size, peaks[1, order, lane]) if order else size
        distance = max(distance, change / size * (_OF_ACCELERATION if order == 2 else 1.0))
    for at in range(len(states)):
        now, before = view(nodes.states, at, 3), view(states, at, 3)
        if distance <= most:
            gradient, hessian = view(nodes.gradients, at, 3), view(nodes.hessians, at, 9)
            growth = view(nodes.scales, at, 1)[0] / view(scales, at, 1)[0]
            for i in range(joints):
                total = growth * gradient[i]
                for j in range(i + 1):
                    total += times(hessian[i, j], now[j] - before[j])
                for j in range(i + 1, joints):
                    total += transposed_times(hessian[j, i], now[j] - before[j])
                gradient[i] = total
        for i in range(joints):
            before[i] = now[i]
        view(scales, at, 1)[0] = view(nodes.scales, at, 1)[0]
    return distance

"""What is read off the elements once a solve has ended: costates, and where the cost fell."""

from riem_planner.arrays import Array
from riem_planner.compiler import direct
from riem_planner.lanes import LANES
from riem_planner.solver.kernel.elements import Elements, Indices


@direct
def costates(elements: Elements, ends: Array, hamiltonians: Array) -> None:
    """Fill [segment, joint, 6] with p at each segment's two ends, and [segment] with H."""
    for segment in range(len(ends)):
        block, lane = divmod(segment, LANES)
        length, stretching = elements.length[block, 0, lane], 0.0
        for joint in range(ends.shape[1]):
            for i in range(6):
                slope, order = elements.gradient[block, joint, i, lane], i % 3
                ends[segment, joint, i] = (slope if i >= 3 else -slope) * length**order
                stretching += order * slope * elements.channels[block, joint, i, lane]
        hamiltonians[segment] = -elements.gradient_h[block, 0, lane] - stretching / length


@direct
def largest_jump(
    ends: Array, knots: Array, stops: Indices, duration: float, inertias: Array
) -> float:
    """The most by which p jumps at a knot, as a share of its largest size.

    A via point pushes on the position, and a rest on everything, so those jumps do not count.
    """
    size = jump = 0.0
    stop = 1
    for segment in range(len(ends)):
        lowest_order = 0 if segment else 3
        if segment == stops[stop]:
            stop, lowest_order = stop + 1, 3
            for joint in range(len(inertias)):
                if knots[segment, joint, 1] != 0 or knots[segment, joint, 2] != 0:
                    lowest_order = 1
        for joint in range(len(inertias)):
            unit = inertias[joint] ** -0.5
            for order in range(3):
                start, end = ends[segment, joint, order], ends[segment, joint, 3 + order]
                size = max(size, unit * abs(start), unit * abs(end))
                if order >= lowest_order:
                    jump = max(jump, unit * abs(start - ends[segment - 1, joint, 3 + order]))
                unit /= duration
    return jump / size if size else 0.0


@direct
def gains(elements: Elements, costs: Array, y: Array, lengths: Array, gained: Array) -> None:
    """Fill [segment] with the fall of each one's cost, less what its ends' movement explains.

    `costs`, `y` and `lengths` are the seed's, the last two laid out as the elements.
    """
    for segment in range(len(gained)):
        block, lane = divmod(segment, LANES)
        shorter = lengths[block, lane] - elements.length[block, 0, lane]
        moved = elements.gradient_h[block, 0, lane] * shorter
        for joint in range(y.shape[1]):
            for i in range(6):
                change = y[block, joint, i, lane] - elements.channels[block, joint, i, lane]
                moved += elements.gradient[block, joint, i, lane] * change
        gained[segment] = costs[segment] - elements.cost[block, 0, lane] - moved

"""Points and directions that move with a body: their motion, with exact derivatives.

A *probe* x is a point (w = 1) or a direction (w = 0). A twist M = (m, ω) moves it at
M·x = w m + ω × x. So a joint with the axis S changes it by J = S·x. If joint i carries joint j,
the second derivative by the two is H = ω_i × J_j. The velocity and the acceleration of x are time
derivatives, and so their derivatives by the state are time derivatives of J and H:

    by        q     v     a          by    qq    qv    qa    vv
    x         J     0     0                H     0     0     0
    ẋ         J̇     J     0                Ḣ     H     0     0
    ẍ         J̈     2 J̇   J                Ḧ     2 Ḣ   H     2 H
"""

import numpy as np

from riem_planner.compiler import borrowing, inline
from riem_planner.lanes import Pack, Table, formula, view
from riem_planner.solver.kernel.dynamics import (
    ACCELERATION,
    AXIS,
    AXIS_RATE,
    POSE,
    VELOCITY,
    add_pair,
)
from riem_planner.solver.kernel.spatial import cross, cross_motion
from riem_planner.solver.kernel.tape import VALUE, WEIGHT, Tape
from riem_planner.solver.kernel.tree import JOINT, ORIGIN, PARENT, PackedTree

_VALUES, _WEIGHTS, _SLOPES = range(3)
"""The slots of Tape.probe_work."""


def _moved(twist: Pack, vector: Pack, w: Pack = None) -> Pack:
    """M·x. Without `w`, x is a direction."""
    turned = cross(twist[3:], vector)
    return turned if w is None else turned + twist[:3] * w


@formula
def _motion(pose: Pack, velocity: Pack, acceleration: Pack, local: Pack) -> Pack:
    """(x, ẋ, ẍ, w) of a probe on a body."""
    w = local[3]
    x = pose[:9].reshape(3, 3) @ local[:3] + pose[9:] * w
    rate = _moved(velocity, x, w)
    return [*x, *rate, *(_moved(acceleration, x, w) + _moved(velocity, rate)), w]


@formula
def _in_root_frame(motion: Pack, origin: Pack) -> Pack:
    return [*(motion[:3] + origin * motion[9]), *motion[3:9]]


@formula
def _columns(axis: Pack, rate: Pack, curve: Pack, motion: Pack) -> Pack:
    """(J, J̇, J̈) from (S, Ṡ, S̈)."""
    x, velocity, acceleration, w = motion[:3], motion[3:6], motion[6:9], motion[9]
    return [
        *_moved(axis, x, w),
        *(_moved(rate, x, w) + _moved(axis, velocity)),
        *(_moved(curve, x, w) + 2 * _moved(rate, velocity) + _moved(axis, acceleration)),
    ]


@formula
def _slopes(columns: Pack) -> Pack:
    """For each of the nine values, its derivatives by one joint's (q, v, a)."""
    (column, rate, curve), none = columns.reshape(3, 3), np.zeros(3)
    table = [[column, none, none], [rate, column, none], [curve, 2 * rate, column]]
    return np.array(table, object).transpose(0, 2, 1)


@formula
def _levers(columns: Pack, weights: Pack) -> Pack:
    """The vectors whose products with another joint's ω, ω̇ and ω̈ make up the weighted Hessian."""
    (column, rate, curve), (on_x, on_rate, on_curve) = columns.reshape(3, 3), weights.reshape(3, 3)
    return [
        *(cross(column, on_x) + cross(rate, on_rate) + cross(curve, on_curve)),
        *(cross(column, on_rate) + 2 * cross(rate, on_curve)),
        *cross(column, on_curve),
    ]


@formula
def _block(axis: Pack, rate: Pack, curve: Pack, levers: Pack) -> Pack:
    first, second, third = levers.reshape(3, 3)
    qq = axis[3:] @ first + rate[3:] @ second + curve[3:] @ third
    qv, qa = axis[3:] @ second + 2 * (rate[3:] @ third), axis[3:] @ third
    return [qq, qv, qa, qv, 2 * qa, 0, qa, 0, 0]


@inline
def _acceleration(tree: PackedTree, body: int) -> Pack:
    """A body's true acceleration. The stored one includes the root's, which stands for gravity."""
    stored = view(tree.bodies, ACCELERATION, 6)
    return stored[body] - stored[0]


@inline
def _motion_of(tree: PackedTree, tape: Tape, probe: int) -> Pack:
    body = tape.probes[probe, 0]
    pose, velocity = view(tree.bodies, POSE, 12)[body], view(tree.bodies, VELOCITY, 6)[body]
    return _motion(pose, velocity, _acceleration(tree, body), view(tape.points, 0, 4)[probe])


@inline
def _axis_acceleration(tree: PackedTree, body: int) -> Pack:
    """S̈."""
    axis, rate = view(tree.bodies, AXIS, 6)[body], view(tree.bodies, AXIS_RATE, 6)[body]
    velocity = view(tree.bodies, VELOCITY, 6)[body]
    return cross_motion(_acceleration(tree, body), axis) + cross_motion(velocity, rate)


@inline
def measure(tree: PackedTree, tape: Tape) -> None:
    """Give the tape the values of its probes' signals. Needs `dynamics.move`."""
    origin = view(tree.constants, ORIGIN, 3)[0]
    for probe in range(len(tape.probes)):
        view(tape.probe_work, _VALUES, 9)[0] = _in_root_frame(_motion_of(tree, tape, probe), origin)
        for entry in range(9):
            signal = tape.probes[probe, 1 + entry]
            if signal >= 0:
                view(tape.work, VALUE, 1)[signal] = view(tape.probe_work, _VALUES, 1)[entry]


@borrowing
def differentiate(tree: PackedTree, tape: Tape, probe: int, hessian: Table, curved: bool) -> None:
    """Add one probe's signals' Jacobians to the tape's, and if `curved` their weighted Hessians."""
    links, work = tree.links, tape.probe_work
    axis, rate = view(tree.bodies, AXIS, 6), view(tree.bodies, AXIS_RATE, 6)
    view(work, _WEIGHTS, 9)[0] = 0.0
    for entry in range(9):
        signal = tape.probes[probe, 1 + entry]
        if signal >= 0:
            view(work, _WEIGHTS, 1)[entry] = view(tape.work, WEIGHT, 1)[signal]
    motion, j = _motion_of(tree, tape, probe), tape.probes[probe, 0]
    while j:
        columns = _columns(axis[j], rate[j], _axis_acceleration(tree, j), motion)
        view(work, _SLOPES, 27)[0] = _slopes(columns)
        for entry in range(9):
            signal = tape.probes[probe, 1 + entry]
            if signal >= 0:
                view(tape.jacobians, 0, 3)[signal, links[j, JOINT]] += view(work, _SLOPES, 3)[entry]
        levers, i = _levers(columns, view(work, _WEIGHTS, 9)[0]), j
        while i and curved:
            block = _block(axis[i], rate[i], _axis_acceleration(tree, i), levers)
            add_pair(hessian, links[j, JOINT], links[i, JOINT], i == j, block)
            i = links[i, PARENT]
        j = links[j, PARENT]

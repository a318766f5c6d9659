"""Runs recorded formulas, and takes their first and second derivatives by their signals.

A *tape* is a list of steps, each of which computes one number from earlier ones. It is data, so a
new formula compiles nothing. First derivatives are carried forward along it, and each step's
weight in the results backward. The Hessian is then the sum, over the steps, of that weight times
the step's own curvature.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from riem_planner.arrays import Array
from riem_planner.compiler import borrowing, inline
from riem_planner.lanes import LANES, view
from riem_planner.signals.numbers import FUNCTIONS

OPERATIONS = ("signal", "constant", "parameter", "add", "multiply", "power", *FUNCTIONS)
_CONSTANT, _PARAMETER, _ADD, _MULTIPLY, _POWER = range(1, 6)
_EXP, _LOG, _LOG1P, _SIN, _COS, _TAN, _SINH, _COSH, _TANH = map(
    OPERATIONS.index, ("exp", "log", "log1p", "sin", "cos", "tan", "sinh", "cosh", "tanh")
)
OPERATION, LEFT, RIGHT, FIRST, LAST = range(5)
"""The columns of `Tape.steps`."""
KIND, INDEX, ORDER, FIRST_PARTNER, LAST_PARTNER = range(5)
"""The columns of `Tape.signals`."""
JOINT_STATE, JOINT_TORQUE, NORM, PROBE = range(4)
"""The kinds of signal."""
VALUE, WEIGHT, _LEFT_SLOPE, _RIGHT_SLOPE, _BEND = range(5)
"""The slots of `Tape.work`."""


class Tape(NamedTuple):
    """Some formulas, and the memory in which they are run. One thread uses a tape at a time.

    Attributes:
        steps: per step, its operation, its operands or −1, and the range FIRST ≤ i < LAST of the
            signals on which it may depend. The first steps are the signals, in order.
        numbers: per step, its constant, the index of its parameter, or its exponent.
        results: the step that gives the cost, and then the one for each other formula.
        signals: per signal, its kind; which joint, norm or probe; which derivative of a joint's
            position; and the range of the signals with which its row of `curvature` may be
            other than 0.
        probes: per probe, its body, and then the signal or −1 for each of its nine values: the
            position, the velocity and the acceleration, along the three axes.
        points: [1, probe, 4]: each probe in its body's frame, and 1 for a point or 0 for a
            direction.
        parameters: [load, parameter], shared out among the states as the tree's inertias are.
        torques: how many torques come before the formulas among the outputs: all, or none.
        dynamic: whether any signal is a torque or a norm.
        work: [slot, step]: its value, its weight, and its derivatives by its operands.
        slopes: [1, step, signal]: each step's derivatives by the signals.
        curvature: [1, signal, signal]: the Hessian of the weighted results.
        jacobians: [2, signal, joint, 3]: the signals' derivatives by the state, and scratch.
        probe_work: [3, 27]: scratch for one probe.
    """

    steps: NDArray[np.int64]
    numbers: Array
    results: NDArray[np.int64]
    signals: NDArray[np.int64]
    probes: NDArray[np.int64]
    points: Array
    parameters: Array
    torques: int
    dynamic: bool
    work: Array
    slopes: Array
    curvature: Array
    jacobians: Array
    probe_work: Array


@borrowing
def _function(operation: int, x: float, exponent: float) -> tuple[float, float, float]:
    """f, f′ and f″."""
    if operation == _POWER:
        slope = exponent * x ** (exponent - 1)
        return x**exponent, slope, exponent * (exponent - 1) * x ** (exponent - 2)
    if operation == _EXP:
        return math.exp(x), math.exp(x), math.exp(x)
    if operation == _LOG:
        return math.log(x), 1 / x, -1 / (x * x)
    if operation == _LOG1P:
        return math.log1p(x), 1 / (1 + x), -1 / ((1 + x) * (1 + x))
    if operation == _SIN:
        return math.sin(x), math.cos(x), -math.sin(x)
    if operation == _COS:
        return math.cos(x), -math.sin(x), -math.cos(x)
    if operation == _TAN:
        y = math.tan(x)
        return y, 1 + y * y, 2 * y * (1 + y * y)
    if operation == _SINH:
        return math.sinh(x), math.cosh(x), math.sinh(x)
    if operation == _COSH:
        return math.cosh(x), math.sinh(x), math.cosh(x)
    if operation == _TANH:
        y = math.tanh(x)
        return y, 1 - y * y, -2 * y * (1 - y * y)
    return math.atan(x), 1 / (1 + x * x), -2 * x / ((1 + x * x) * (1 + x * x))


@inline
def run(tape: Tape, load: int) -> None:
    """From the signals' values, each step's value and its derivatives by its operands."""
    steps, work = tape.steps, tape.work
    value = view(work, VALUE, 1)
    left_slope, right_slope = view(work, _LEFT_SLOPE, 1), view(work, _RIGHT_SLOPE, 1)
    for k in range(len(tape.signals), len(steps)):
        operation, left, right = steps[k, OPERATION], steps[k, LEFT], steps[k, RIGHT]
        if operation == _CONSTANT:
            value[k] = tape.numbers[k]
        elif operation == _PARAMETER:
            value[k] = view(tape.parameters, load, 1)[int(tape.numbers[k])]
        elif operation == _ADD:
            value[k] = value[left] + value[right]
            left_slope[k] = right_slope[k] = 1.0
        elif operation == _MULTIPLY:
            value[k] = value[left] * value[right]
            left_slope[k], right_slope[k] = value[right], value[left]
        else:
            for lane in range(LANES):
                y, slope, bend = _function(operation, work[VALUE, left, lane], tape.numbers[k])
                # A norm has no derivatives at 0, where a motion from rest begins. 0 is a
                # subgradient there.
                work[VALUE, k, lane] = y
                work[_LEFT_SLOPE, k, lane] = slope if math.isfinite(slope) else 0.0
                work[_BEND, k, lane] = bend if math.isfinite(bend) else 0.0


@inline
def carry_slopes(tape: Tape) -> None:
    """Each step's derivatives by the signals in its range. Needs `run`."""
    steps, slopes = tape.steps, view(tape.slopes, 0, 1)
    for k in range(len(tape.signals)):
        slopes[k, k] = 1.0
    for k in range(len(tape.signals), len(steps)):
        for i in range(steps[k, FIRST], steps[k, LAST]):
            slopes[k, i] = 0.0
        for side in range(2):
            operand = steps[k, LEFT + side]
            if operand >= 0:
                factor = view(tape.work, _LEFT_SLOPE + side, 1)[k]
                for i in range(steps[operand, FIRST], steps[operand, LAST]):
                    slopes[k, i] += factor * slopes[operand, i]


@inline
def carry_weights(tape: Tape) -> None:
    """From the results' weights, those of all steps, and `curvature`. Needs `carry_slopes`."""
    steps, count = tape.steps, len(tape.signals)
    weight, slopes = view(tape.work, WEIGHT, 1), view(tape.slopes, 0, 1)
    curvature = view(tape.curvature, 0, 1)
    for i in range(count * count):
        curvature[i] = 0.0
    for k in range(len(steps) - 1, count - 1, -1):
        operation, left, right = steps[k, OPERATION], steps[k, LEFT], steps[k, RIGHT]
        if left < 0:
            continue
        weight[left] += weight[k] * view(tape.work, _LEFT_SLOPE, 1)[k]
        if right >= 0:
            weight[right] += weight[k] * view(tape.work, _RIGHT_SLOPE, 1)[k]
        if operation == _ADD:
            continue
        factor = weight[k]
        if operation != _MULTIPLY:
            factor, right = 0.5 * factor * view(tape.work, _BEND, 1)[k], left
        for i in range(steps[left, FIRST], steps[left, LAST]):
            for j in range(steps[right, FIRST], steps[right, LAST]):
                entry = factor * slopes[left, i] * slopes[right, j]
                curvature[i, j] += entry
                curvature[j, i] += entry

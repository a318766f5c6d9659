"""Turns recorded formulas into a tape that the kernel runs."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError
from riem_planner.lanes import allocate, broadcast
from riem_planner.model.robot import Robot
from riem_planner.signals.state import DERIVATIVES, NORMS, Probe, Signal
from riem_planner.signals.symbols import Symbol, steps, symbol
from riem_planner.solver.kernel.tape import (
    JOINT_STATE,
    JOINT_TORQUE,
    NORM,
    OPERATIONS,
    PROBE,
    Tape,
)
from riem_planner.solver.kernel.tree import packing

MOST_STEPS = 20_000
MOST_SIGNALS = 300
_POLYNOMIAL = ("signal", "constant", "parameter", "add", "multiply")
_CODES = {name: code for code, name in enumerate(OPERATIONS)}


class Formulas:
    """A cost and some other formulas of one robot's state, ready for the kernel.

    Args:
        cost, others: the results of formulas that were run on a symbolic state.
        torques: whether the torques are wanted, even if no formula uses them.

    Attributes:
        signals: those that the formulas use, in the kernel's order.
        torques: the number of torques among the outputs; the other formulas follow them.
        outputs: the number of all outputs.
        dynamic: whether they use a torque or a norm.
        linear, polynomial: whether they are linear in the state; and polynomials of their signals.
    """

    def __init__(
        self, robot: Robot, cost: Any, others: Sequence[Any] = (), torques: bool = False
    ) -> None:
        results = [symbol(cost), *map(symbol, others)]
        recorded = steps(results)
        curved = _curved_signals(recorded)
        used = dict.fromkeys(step.datum for step in recorded if step.operation == "signal")
        self.signals: list[Signal] = sorted(used, key=lambda signal: signal not in curved)
        _check(self.signals, len(recorded))
        self._joints = len(robot.angular)
        self.dynamic = any(signal.kind in ("torque", *NORMS) for signal in self.signals)
        self.torques = self._joints if torques or self.dynamic else 0
        self.linear = not (curved or self.dynamic or any(one.probe for one in self.signals))
        self.polynomial = all(step.operation in _POLYNOMIAL for step in recorded)
        self.outputs = self.torques + len(others)
        parameters = [step.datum for step in recorded if step.operation == "parameter"]
        self._threads = threading.local()
        table, numbers, ends = _step_tables(recorded, results, self.signals)
        self._arrays = (
            *(table, numbers, ends),
            *_signal_tables(robot, self.signals, _partners(table, len(self.signals))),
            broadcast(np.zeros((1, max(parameters, default=-1) + 1))),
        )

    def __getstate__(self) -> dict[str, Any]:
        """A plan holds its formulas, and may be pickled. The threads' tapes stay behind."""
        return vars(self) | {"_threads": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _threads=threading.local())

    def tape(self) -> Tape:
        """This thread's tape. Its scratch memory holds nothing between calls of the kernel."""
        if not hasattr(self._threads, "tape"):
            length, count, n = len(self._arrays[0]), len(self.signals), self._joints
            shapes = (5, length), (1, length, count), (1, count, count), (2, count, n, 3), (3, 27)
            constants = *self._arrays, self.torques, self.dynamic
            self._threads.tape = Tape._make([*constants, *allocate(*shapes)])
        tape: Tape = self._threads.tape
        return tape

    def uses_only(self, *kinds: str) -> bool:
        """Whether it uses no signals but of these kinds."""
        return all(signal.kind in kinds for signal in self.signals)


def _check(signals: list[Signal], length: int) -> None:
    if any(signal.kind == "jerk" for signal in signals):
        raise PlannerError(
            "only a running cost may use state.jerk. To bound it, give max_jerk in a limits file."
        )
    if length > MOST_STEPS or len(signals) > MOST_SIGNALS:
        raise PlannerError(
            f"the costs and constraints take {length} operations on {len(signals)} quantities; at "
            f"most {MOST_STEPS} on {MOST_SIGNALS} are accepted. Simplify them."
        )


def _curved_signals(recorded: list[Symbol]) -> set[Signal]:
    """The signals that enter some product of two variables, or some function."""
    inside: set[int] = set()
    for step in reversed(recorded):
        scaled = step.operation == "multiply" and any(
            operand.operation in ("constant", "parameter") for operand in step.operands
        )
        if step.serial in inside or not (scaled or step.operation == "add"):
            inside.update(operand.serial for operand in step.operands)
    return {step.datum for step in recorded if step.operation == "signal" and step.serial in inside}


def _step_tables(
    recorded: list[Symbol], results: list[Symbol], signals: list[Signal]
) -> tuple[Any, Array, Any]:
    """The tape's `steps`, `numbers` and `results`."""
    position_of = {signal: index for index, signal in enumerate(signals)}
    rows = [(_CODES["signal"], -1, -1, index, index + 1) for index in range(len(signals))]
    numbers, row_of = [0.0] * len(signals), {}
    for step in recorded:
        if step.operation == "signal":
            row_of[step.serial] = position_of[step.datum]
            continue
        operands, first, last = [-1, -1], len(signals), 0
        for side, operand in enumerate(step.operands):
            operands[side] = row = row_of[operand.serial]
            first, last = min(first, rows[row][3]), max(last, rows[row][4])
        row_of[step.serial] = len(rows)
        rows.append((_CODES[step.operation], operands[0], operands[1], first, last))
        numbers.append(step.datum)
    ends = [row_of[result.serial] for result in results]
    return np.array(rows, np.int64), np.array(numbers, float), np.array(ends, np.int64)


def _partners(table: Any, count: int) -> list[list[int]]:
    """For each signal, the range of those with which some step of the tape multiplies it."""
    rows, partners = table.tolist(), [[count, 0] for _ in range(count)]
    pairs = set()
    for operation, left, right, _, _ in rows[count:]:
        if left >= 0 and operation != _CODES["add"]:
            spans = tuple(rows[left][3:]), tuple(rows[left if right < 0 else right][3:])
            pairs |= {spans, spans[::-1]}
    for own, (first, last) in pairs:
        for signal in range(*own) if first < last else ():
            partners[signal] = [min(partners[signal][0], first), max(partners[signal][1], last)]
    return partners


def _signal_tables(
    robot: Robot, signals: list[Signal], partners: list[list[int]]
) -> tuple[Any, Any, Array]:
    """The tape's `signals`, `probes` and `points`."""
    rows, probes = [], dict[Probe, list[int]]()
    for position, signal in enumerate(signals):
        if signal.probe is not None:
            entry = 3 * DERIVATIVES.index(signal.kind) + signal.index
            probes.setdefault(signal.probe, [-1] * 9)[entry] = position
            row = PROBE, 0, 0
        elif signal.kind in NORMS:
            row = NORM, NORMS.index(signal.kind), 0
        elif signal.kind == "torque":
            row = JOINT_TORQUE, signal.index, 0
        else:
            row = JOINT_STATE, signal.index, DERIVATIVES.index(signal.kind)
        rows.append((*row, *partners[position]))
    table, points = np.empty((len(probes), 10), np.int64), np.empty((1, len(probes), 4))
    for index, (probe, entries) in enumerate(probes.items()):
        frame = robot.model.frames[probe.frame]
        placement = packing(robot).frames[frame.parentJoint].actInv(frame.placement)
        table[index] = frame.parentJoint, *entries
        points[0, index] = placement.homogeneous @ (*probe.local, probe.is_point)
    return np.array(rows, np.int64).reshape(-1, 5), table, broadcast(points)

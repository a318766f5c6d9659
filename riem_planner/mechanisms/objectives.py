"""Signals, the objectives made of them, and their partial derivatives."""

from dataclasses import dataclass

import numpy as np

from riem_planner.arrays import Array
from riem_planner.mechanisms.linearization import Chunk
from riem_planner.mechanisms.parts import DesignObjective, Observable
from riem_planner.mechanisms.reading import MOTION


def measure(chunk: Chunk, signal: Observable) -> Array:
    """A signal's values [time, component]."""
    linkage, index = chunk.linkage, signal.index
    if signal.source == "joint":
        return (chunk.q, chunk.v, chunk.a)[MOTION.index(signal.quantity)][:, [index]]
    if signal.source == "motor":
        return linkage.parts.motors[index].curve.values(chunk.times)[:, None]
    if signal.source == "drive":
        return -linkage.drive_scales[index] * chunk.multipliers[:, [linkage.closure_rows + index]]
    if signal.source == "closure":
        if signal.quantity == "force":
            return -chunk.multipliers[:, linkage.first_rows[index] :][:, :3]
        moment = np.zeros((len(chunk.times), 3))
        for marker, rows in _directions(chunk, index):
            moment += np.cross(chunk.multipliers[:, rows], chunk.poses.markers[:, marker])
        return moment
    poses = chunk.poses
    if signal.quantity == "position":
        return poses.markers[:, index]
    if signal.quantity == "velocity":
        return poses.along(poses.jacobians[:, [index]], chunk.v)[:, 0]
    jacobian, rate, _ = (rows[:, [index]] for rows in chunk.rates)
    return (poses.along(jacobian, chunk.a) + poses.along(rate, chunk.v))[:, 0]


def contribution(chunk: Chunk, objective: DesignObjective) -> float:
    """What these steps add to an objective."""
    weights, errors = _weighted_errors(chunk, objective)
    return float((weights * errors**2).sum())


@dataclass(frozen=True)
class Partials:
    """Of each objective, which is the last axis."""

    by_state: Array
    """[time, (q, v*, v, a, λ), objective]"""
    by_parameter: Array


def partials(chunk: Chunk) -> Partials:
    """The derivatives of these steps' contributions."""
    objectives = chunk.linkage.parts.objectives.values()
    sums = [_Sum(chunk, objective) for objective in objectives]
    return Partials(
        np.stack([found.by_state for found in sums], axis=-1),
        np.stack([found.by_parameter for found in sums], axis=-1),
    )


def _weighted_errors(chunk: Chunk, objective: DesignObjective) -> tuple[Array, Array]:
    """The weights [time, 1] of the trapezoidal rule or of the end, and signals − target."""
    nodes, steps = np.arange(chunk.nodes.start, chunk.nodes.stop), chunk.history.steps
    if objective.final:
        weights = 1.0 * (nodes == len(steps) - 1)
    else:
        weights = (steps[nodes] + steps.take(nodes + 1, mode="wrap")) / 2  # steps[0] is 0
    signals = np.hstack([measure(chunk, signal) for signal in objective.signals])
    return objective.weight * weights[:, None], signals - objective.target[:, 0]


def _directions(chunk: Chunk, closure: int) -> list[tuple[int, slice]]:
    """The first marker and the rows of each of a closure's pairs of directions."""
    first = chunk.linkage.first_rows[closure]
    pairs = chunk.linkage.parts.closures[closure].pairs
    return [(a, slice(first + 3 * i, first + 3 * i + 3)) for i, (a, _) in enumerate(pairs) if i]


class _Sum:
    """Gathers one objective's derivatives, signal by signal."""

    def __init__(self, chunk: Chunk, objective: DesignObjective) -> None:
        self.chunk = chunk
        linkage, times = chunk.linkage, len(chunk.times)
        weights, errors = _weighted_errors(chunk, objective)
        pulls = 2 * weights * errors
        self.by_parameter = -pulls.sum(axis=0) @ objective.target[:, 1:]
        self._motion = np.zeros((3, times, linkage.model.nv))
        self._multipliers = np.zeros((times, linkage.rows))
        ends = np.cumsum([signal.width for signal in objective.signals])
        for signal, pull in zip(objective.signals, np.split(pulls, ends[:-1], axis=1), strict=True):
            self._add(signal, pull)
        if self._multipliers.any():
            self._follow_least_multipliers()
        by_q, by_lengths = chunk.split(self._motion[0])
        self.by_parameter += by_lengths.sum(axis=0)
        by_v, by_a = self._motion[1:, :, linkage.joints]
        self.by_state = np.hstack([by_q, np.zeros_like(by_q), by_v, by_a, self._multipliers])

    def _add(self, signal: Observable, pull: Array) -> None:
        chunk, linkage, index = self.chunk, self.chunk.linkage, signal.index
        if signal.source == "joint":
            self._motion[MOTION.index(signal.quantity), :, linkage.joints[index]] += pull[:, 0]
        elif signal.source == "marker":
            order = MOTION.index(signal.quantity)
            for by in range(order + 1):
                factor = 2 if (order, by) == (2, 1) else 1
                rows = chunk.rates[order - by][:, index]
                self._motion[by] += factor * np.einsum("ti,tij->tj", pull, rows)
        elif signal.source == "motor":
            self.by_parameter += pull[:, 0] @ linkage.parts.motors[index].curve.slopes(chunk.times)
        elif signal.source == "drive":
            row = linkage.closure_rows + index
            self._multipliers[:, row] -= linkage.drive_scales[index] * pull[:, 0]
        elif signal.quantity == "force":
            self._multipliers[:, linkage.first_rows[index] :][:, :3] -= pull
        else:
            for marker, span in _directions(chunk, index):
                self._multipliers[:, span] += np.cross(chunk.poses.markers[:, marker], pull)
                turning = np.cross(pull, chunk.multipliers[:, span])
                self._motion[0] += np.einsum("ti,tij->tj", turning, chunk.rates[0][:, marker])

    def _follow_least_multipliers(self) -> None:
        """λ = Φq y stays in the range of Φq, so it gains δΦq y along the redundant rows."""
        poses = self.chunk.poses
        idle = np.einsum("tij,tj->ti", poses.redundancy, self._multipliers)
        y = poses.widen(poses.preimage(self.chunk.multipliers))
        self._motion[0] += np.einsum("tij,tj->ti", poses.stiffness(poses.loads(idle)), y)
        self._multipliers -= idle

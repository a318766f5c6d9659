"""What the arm was told to do: trajectories, or the reference in a controller's state."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from riem_planner.analysis.bags.decoding import nanoseconds
from riem_planner.analysis.bags.streams import Stream
from riem_planner.arrays import Array
from riem_planner.control.reference import Reference
from riem_planner.errors import PlannerError

Span = tuple[float, float]
BLOCK = 60.0
"""The most seconds of samples that are in memory at once."""
SHORTEST_REST = 0.25


class Plan(Protocol):
    """A reference motion, and the topic that it came from."""

    topic: str

    @property
    def spans(self) -> list[Span]:
        """The spans of time in which the reference moves."""

    def at(self, times: Array) -> Array:
        """Positions at increasing times; NaN where there is none."""


class Points(NamedTuple):
    """A JointTrajectory, without the bulk of a message object."""

    stamp: int
    received: int
    names: list[str]
    times: Array
    rows: list[Array | None]
    """Positions, velocities and accelerations."""

    @classmethod
    def of(cls, message: Any, received: int) -> "Points":
        def rows(field: str) -> Array | None:
            values = [getattr(point, field) for point in message.points]
            whole = values and all(len(row) == len(message.joint_names) for row in values)
            return np.array(values) if whole else None

        times = np.array([nanoseconds(point.time_from_start) for point in message.points]) * 1e-9
        fields = [rows(field) for field in ("positions", "velocities", "accelerations")]
        return cls(nanoseconds(message.header.stamp), received, message.joint_names, times, fields)


class Trajectories:
    """Each trajectory holds from its start until the next one's, as in a controller."""

    def __init__(self, topic: str, joints: Sequence[str]) -> None:
        self.topic, self._joints = topic, list(joints)
        self._starts: list[float] = []
        self._pieces: list[tuple[float, list[int], Any, Span]] = []

    def add(self, points: Points, start: float, arrival: float, measured: Array) -> None:
        """Add a trajectory that begins at `start`.

        `measured` is where the arm was then. A first point that is due later is reached from there.
        """
        taken = [index for index, name in enumerate(points.names) if name in self._joints]
        columns = [self._joints.index(points.names[index]) for index in taken]
        times, rows = points.times, [None if r is None else r[:, taken] for r in points.rows]
        if not taken:
            return
        if rows[0] is None:
            raise PlannerError("it has no positions")
        if times[0] > 0 or len(times) == 1:
            first = (measured[columns], *np.zeros((2, len(taken))))
            times = np.array([0.0, *np.maximum(times, 1e-9)])
            rows = [
                None if r is None else np.vstack([x, r]) for x, r in zip(first, rows, strict=True)
            ]
        q, v, a = rows
        assert q is not None
        curve: Any = Reference(times, q, 0 * q if v is None else v, a).at
        if v is None:

            def curve(t: Array) -> Array:
                return np.column_stack([np.interp(t, times, joint) for joint in q.T])

        # Points that stand still at either end are no part of the motion.
        speeds = np.zeros(len(q)) if v is None else abs(v).max(axis=1)
        moves = np.flatnonzero(
            abs(np.diff(q, axis=0)).max(axis=1) + speeds[1:] + speeds[:-1] > 1e-12
        )
        first_move, last_move = times[[moves[0], moves[-1] + 1]] if len(moves) else (0.0, 0.0)
        replaces = self._pieces and self._pieces[-1][-1][1] > start
        begins = max(start, arrival) if replaces else start
        while self._starts and self._starts[-1] >= begins:
            del self._starts[-1], self._pieces[-1]
        self._starts.append(begins)
        self._pieces.append((start, columns, curve, (start + first_move, start + last_move)))

    @property
    def spans(self) -> list[Span]:
        moving = np.reshape([piece[-1] for piece in self._pieces], (-1, 2))
        starts = np.maximum(moving[:, 0], self._starts).tolist()
        ends = np.minimum(moving[:, 1], [*self._starts[1:], np.inf]).tolist()
        return merged([(a, b) for a, b in zip(starts, ends, strict=True) if b > a], 1e-6)

    def at(self, times: Array) -> Array:
        rows = np.full((len(times), len(self._joints)), np.nan)
        active = np.searchsorted(self._starts, times + 1e-9, "right") - 1
        for index in np.unique(active[active >= 0]):
            start, columns, curve, _ = self._pieces[index]
            rows[np.ix_(active == index, columns)] = curve(times[active == index] - start)
        return rows


class ControllerReference:
    """The reference that a controller published. It has its speed scaling and splices in it."""

    def __init__(self, stream: Stream, joints: Sequence[str], wrapping: Any) -> None:
        self.topic, self._stream, self._joints = stream.topic.name, stream, joints
        self._wrapping = wrapping
        spans: list[Span] = []
        for start, end in blocks(stream.times(joints)):
            for t, q in stream.between("reference", joints, start - 1, end):
                moved = np.flatnonzero((abs(np.diff(q)) > 1e-9) & (np.diff(t) < 1))
                breaks = np.flatnonzero(t[moved[1:]] - t[moved[:-1] + 1] > 0)
                if len(moved):
                    firsts, lasts = moved[[0, *(breaks + 1)]], moved[[*breaks, -1]]
                    spans += zip(t[firsts].tolist(), t[lasts + 1].tolist(), strict=True)
        self.spans = merged(spans, SHORTEST_REST / 5)

    def at(self, times: Array) -> Array:
        series = self._stream.between("reference", self._joints, times[0] - 1, times[-1] + 1)
        columns = [
            resampled(t, np.unwrap(q) if wraps else q, times)
            for (t, q), wraps in zip(series, self._wrapping, strict=True)
        ]
        return np.column_stack(columns)


def resampled(t: Array, values: Array, times: Array) -> Array:
    """Linear interpolation, with NaN at times that are far from any sample."""
    if len(t) < 2:
        return np.full(len(times), np.nan)
    reach = longest_step(t)
    after = np.searchsorted(t, times).clip(1, len(t) - 1)
    distance = np.minimum(abs(times - t[after - 1]), abs(t[after] - times))
    return np.where(distance <= reach / 2, np.interp(times, t, values), np.nan)


def longest_step(t: Array) -> float:
    """The longest time between samples that is not a gap."""
    return max(0.05, 5 * float(np.quantile(np.diff(t), 0.9, method="lower")))


def blocks(times: Array) -> list[Span]:
    """Spans of at most BLOCK seconds that cover increasing times, and skip what is empty."""
    spans, index = [], 0
    while index < len(times):
        spans.append((float(times[index]), float(times[index]) + BLOCK))
        index = max(index + 1, int(np.searchsorted(times, spans[-1][1], "right")))
    return spans


def merged(spans: list[Span], within: float) -> list[Span]:
    """The spans in order, with those joined that are no further apart than `within`."""
    result: list[Span] = []
    for start, end in sorted(spans):
        if result and start - result[-1][1] <= within:
            result[-1] = result[-1][0], max(end, result[-1][1])
        else:
            result.append((start, end))
    return result

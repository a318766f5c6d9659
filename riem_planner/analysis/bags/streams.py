"""One topic's samples. They wait in temporary files, so memory hardly grows with the bag."""

import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from riem_planner.analysis.bags import repeats
from riem_planner.analysis.bags.decoding import FIELDS, Decoder, MessageRows, Nanoseconds
from riem_planner.analysis.bags.storage import Topic
from riem_planner.arrays import Array, Mask
from riem_planner.errors import PlannerError

BATCH = 2048
MIXED = 0.25
"""The share of the way that is spent in zigzags, from which a topic counts as mixed."""
RESTART = 10**9
"""Stamps that go back by this many nanoseconds mean that the clock was restarted."""
Series = tuple[Array, Array]
"""Increasing times, and a finite value for each."""


@dataclass(frozen=True)
class TimeAxis:
    """Puts stamps on one axis of seconds, from the first joint state.

    Attributes:
        received: times of receipt of some joint states, in order.
        seconds: the same states on the axis.
        restarts: the times of receipt from which the second and later `origins` hold.
        origins: the stamp of time 0, in each run of the clock. Empty if stamps are of no use.
    """

    received: Nanoseconds
    seconds: Array
    restarts: Nanoseconds
    origins: Nanoseconds

    @classmethod
    def of(cls, stamps: Nanoseconds, received: Nanoseconds, warnings: list[str]) -> "TimeAxis":
        order = np.argsort(received, kind="stable")
        stamps, received = stamps[order], received[order]
        stamped = _stamped(stamps)
        if 2 * np.count_nonzero(np.diff(stamps[stamped])) < min(len(stamps) - 1, 4):
            warnings.append("the joint states have no stamps, so times of receipt are used.")
            ends, none = received[[0, -1]], received[:0]
            return cls(ends, (ends - ends[0]) * 1e-9, none, none)
        stamps, received = stamps[stamped], received[stamped]
        steps = np.diff(stamps)
        back = np.flatnonzero(steps < -RESTART)
        if len(back):
            warnings.append(
                f"the stamps jump back {len(back)} time(s), as when a simulation restarts; each "
                "later run is put 1 s after the one before."
            )
        origins = stamps[0] + np.cumsum([0, *(steps[back] - RESTART)])
        restarts, some = received[back + 1], slice(None, None, 1 + len(stamps) // 200_000)
        seconds = (stamps - origins[np.searchsorted(restarts, received, "right")]) * 1e-9
        return cls(received[some].copy(), seconds[some].copy(), restarts, origins)

    def __call__(self, stamps: Nanoseconds, received: Nanoseconds) -> Array:
        """Convert stamps to seconds on this axis.

        A message with no stamp gets the time of the joint states that came with it.
        """
        first = self.received[0]
        beyond = (received - np.clip(received, first, self.received[-1])) * 1e-9
        arrival = np.interp(received - first, self.received - first, self.seconds) + beyond
        if not len(self.origins):
            return np.asarray(arrival)
        stated = (stamps - self.origins[np.searchsorted(self.restarts, received, "right")]) * 1e-9
        # Stamps from another clock, such as a wall clock's in a simulation, are of no use either.
        usable = np.where(stamps == 0, abs(stated - arrival) < 1e-3, abs(stated - arrival) < 1e6)
        return np.where(usable, stated, arrival)


def _stamped(stamps: Nanoseconds) -> Mask:
    """Which messages have a stamp. 0 means none, unless the clock itself starts there."""
    given = stamps != 0
    return np.asarray(given | (given.any() and stamps[given].min() < RESTART))


class _Spool:
    """The messages that name one set of joints."""

    def __init__(self, names: tuple[str, ...], fields: int) -> None:
        self.names, self.times = names, np.empty(0)
        self.known = np.zeros((fields, len(names)), bool)
        self.nonzero = self.known.copy()
        self.first: dict[str, float] = {}
        self.stamps: list[Nanoseconds] = []
        self.hidden: dict[int, Mask] = {}
        """Field → the rows, in the order of time, that are left out of it."""
        self.file = tempfile.TemporaryFile()  # noqa: SIM115 (Stream.close)

    def add(self, rows: MessageRows, received: Nanoseconds) -> None:
        values = rows.values[:, :, [rows.names.index(name) for name in self.names]]
        first = zip(self.names, values[0, 0].tolist(), strict=True)
        self.first = {name: q for name, q in first if not np.isnan(q)} | self.first
        self.known |= ~np.isnan(values).all(axis=0)
        self.nonzero |= (abs(values) > 0).any(axis=0)
        self.stamps.append(np.array([rows.stamps, received[rows.messages]]))
        try:
            self.file.write(values.tobytes())
            self.file.flush()
        except OSError as error:
            raise PlannerError(
                f"cannot write a temporary file: {error.strerror}. Set TMPDIR to a folder with "
                "as much room as the bag takes."
            ) from None

    def sort(self, clock: TimeAxis) -> None:
        times = np.concatenate([clock(*stamps) for stamps in self.stamps])
        self._order = np.argsort(times, kind="stable").astype(np.uint32)
        self.times, self.stamps = times[self._order], []

    def between(self, field: int, start: float, end: float) -> tuple[Array, Array]:
        low, high = np.searchsorted(self.times, start), np.searchsorted(self.times, end, "right")
        shown = ~self.hidden[field][low:high] if field in self.hidden else slice(None)
        return self.times[low:high][shown], self._rows(self._order[low:high][shown], field)

    def signatures(self, field: int, joints: Sequence[str]) -> Array:
        """One number for each row, in the order of time, which stands for these joints' values."""
        columns = [self.names.index(name) for name in joints]
        batches = np.array_split(self._order, 1 + len(self._order) // (16 * BATCH))
        rows = (self._rows(batch, field)[:, columns] for batch in batches)
        return np.concatenate([repeats.signatures_of(part) for part in rows])

    def _rows(self, indices: NDArray[np.uint32], field: int) -> Array:
        table = np.memmap(self.file, float, "r", shape=(len(self.times), *self.known.shape))
        return np.asarray(table[indices, field])


class Stream:
    """A JointState topic or a controller_state. Add its messages, `flush`, `sort`, then read.

    Attributes:
        not_torque: the joints whose effort is stated to be something else, such as a current.
        mixed: whether its positions jump between two sources that cannot be told apart.
    """

    def __init__(self, topic: Topic, *, decoded: bool = False) -> None:
        """A stream that is `decoded` takes rows, and no messages."""
        self.topic, self.count, self.malformed = topic, 0, 0
        self.not_torque, self.mixed = set[str](), False
        self._decoder, self._fields = None if decoded else Decoder(topic), list(FIELDS[topic.kind])
        self._spools: dict[frozenset[str], _Spool] = {}
        self._batch: list[bytes] = []
        self._received: list[int] = []

    def add(self, received: int, data: bytes) -> None:
        assert self._decoder is not None
        self._batch.append(self._decoder.as_cdr(data))
        self._received.append(received)
        if len(self._batch) == BATCH:
            self.flush()

    def flush(self) -> None:
        received, before = np.array(self._received, np.int64), self.count
        for rows in self._decoder.rows(self._batch) if self._decoder else ():
            self.add_rows(rows, received)
        self.malformed += len(received) - (self.count - before)
        self._batch, self._received = [], []

    def add_rows(self, rows: MessageRows, received: Nanoseconds) -> None:
        if rows.names:
            if (key := frozenset(rows.names)) not in self._spools:
                self._spools[key] = _Spool(rows.names, len(self._fields))
            self._spools[key].add(rows, received)
            self.count += len(rows.stamps)

    def close(self) -> None:
        for spool in self._spools.values():
            spool.file.close()

    def joints(self, field: str, *, nonzero: bool = False) -> set[str]:
        """The joints that ever have a value in `field`; with `nonzero`, one other than 0."""
        if field not in self._fields:
            return set()
        row = self._fields.index(field)
        return {
            name
            for spool in self._spools.values()
            for name, known in zip(
                spool.names, (spool.nonzero if nonzero else spool.known)[row], strict=True
            )
            if known
        }

    def first_positions(self, joints: Iterable[str]) -> dict[str, float]:
        """The first recorded position of each of `joints` that has any."""
        firsts = {n: q for spool in self._spools.values() for n, q in spool.first.items()}
        return {name: firsts[name] for name in joints if name in firsts}

    def clock(self, joints: Sequence[str], warnings: list[str]) -> TimeAxis:
        """The time axis of the publisher that says most about these joints."""
        stamps, received = np.concatenate(self._main(joints).stamps, axis=1)
        return TimeAxis.of(stamps, received, warnings)

    def sort(self, clock: TimeAxis) -> None:
        for spool in self._spools.values():
            spool.sort(clock)

    def drop_repeats(self, joints: Sequence[str], warnings: list[str]) -> None:
        """Leave out a second publisher's constant posture, and readings that are only repeated."""
        main = self._main(joints)
        shared = [name for name in joints if name in main.names]
        if len(main.times) < 2:
            return
        # A second publisher may name further joints, and so have a spool of its own.
        spools = [one for one in self._naming(shared) if {*shared} <= {*one.names}]
        times = np.concatenate([one.times for one in spools])
        position, effort = (self._fields.index(field) for field in ("position", "effort"))
        postures = np.concatenate([one.signatures(position, shared) for one in spools])
        rows = np.argsort(times, kind="stable")
        rows = rows[~np.isnan(postures[rows])]
        foreign, stale = np.zeros((2, len(times)), bool)

        foreign[rows] = repeats.intruders(postures[rows])
        if foreign.any():
            warnings.append(
                f"{self.topic.name} mixes two sources: {foreign.sum()} messages repeat one "
                "posture, as from a joint_state_publisher, and are left out."
            )
        rows = rows[~foreign[rows]]
        if repeats.zigzags(postures[rows]) > MIXED:
            self.mixed = True
            warnings.append(
                f"{self.topic.name} jumps back and forth, as if it mixed two sources, so no figure "
                "can be trusted. Stop one of its publishers, or give each a topic of its own."
            )
        stale[rows], period = repeats.held(times[rows], postures[rows])
        if period:
            warnings.append(
                f"the positions change only every {period:.3g} s, and are repeated in between. "
                f"{stale.sum()} repeats are left out."
            )
        if not (foreign | stale).any():
            return
        ends = np.cumsum([len(one.times) for one in spools])[:-1]
        for one, other, old in zip(
            spools, *(np.split(x, ends) for x in (foreign, stale)), strict=True
        ):
            same_effort = (
                np.diff(np.nan_to_num(one.signatures(effort, shared)), prepend=np.nan) == 0
            )
            one.hidden = dict.fromkeys(range(len(self._fields)), other)
            one.hidden |= {position: other | old, effort: other | (old & same_effort)}

    def times(self, joints: Sequence[str]) -> Array:
        """The times of the messages that name any of these joints, each once."""
        return np.unique(np.concatenate([spool.times for spool in self._naming(joints)]))

    def between(self, field: str, joints: Sequence[str], start: float, end: float) -> list[Series]:
        """Each joint's samples. Of several with one stamp, the last counts."""
        parts: dict[str, list[Series]] = {name: [(np.empty(0), np.empty(0))] for name in joints}
        for spool in self._naming(joints):
            times, table = spool.between(self._fields.index(field), start, end)
            for name, values in zip(spool.names, table.T, strict=True):
                if name in parts:
                    known = ~np.isnan(values)
                    parts[name].append((times[known], values[known]))
        series = []
        for own in parts.values():
            times, values = map(np.concatenate, zip(*own, strict=True))
            order = np.argsort(times, kind="stable")
            order = order[np.diff(times[order], append=np.inf) > 0]
            series.append((times[order], values[order]))
        return series

    def _main(self, joints: Sequence[str]) -> _Spool:
        def said(spool: _Spool) -> int:
            count = len(spool.times) or sum(part.shape[1] for part in spool.stamps)
            return len({*spool.names} & {*joints}) * count

        return max(self._naming(joints), key=said)

    def _naming(self, joints: Sequence[str]) -> list[_Spool]:
        return [spool for names, spool in self._spools.items() if not names.isdisjoint(joints)]

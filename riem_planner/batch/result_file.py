"""The file of a batch's results, which survives any interruption."""

import fcntl
import json
import logging
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Self

from riem_planner.batch.request_lines import Line
from riem_planner.errors import PlannerError, Status
from riem_planner.inputs.files import FileName

_SYNC_PERIOD = 5.0
_LOG = logging.getLogger(__name__)
_CLAIMS: dict[Path, object] = {}


class ResultFile:
    """Records are appended to NAME.partial, which becomes NAME when the `with` block succeeds.

    That file is the only state: each record holds its request's digest, and counts once its
    newline is written. A pipe or a device is written directly, and cannot resume.
    """

    def __init__(self, name: FileName) -> None:
        self._name = os.fspath(name)
        self._path = Path(os.path.realpath(name))
        self._direct = os.path.exists(name) and not os.path.isfile(name)
        self._partial = Path(f"{self._path}.partial")
        self._synced = time.monotonic()
        self._refused = False

    def __enter__(self) -> Self:
        with self._writing(), ExitStack() as stack:
            if self._direct:
                self._stream: BinaryIO = stack.enter_context(open(self._name, "wb", buffering=0))
            else:
                self._stream = stack.enter_context(self._locked())
            self._release = stack.pop_all()
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        with self._writing(), self._release:
            if self._direct or self._refused:
                return
            if failure is None:
                os.fsync(self._stream.fileno())
                with suppress(FileNotFoundError):
                    self._partial.chmod(self._path.stat().st_mode)
                self._partial.replace(self._path)
            elif os.fstat(self._stream.fileno()).st_size:
                _LOG.warning(
                    "the results so far are in %s. Run the same batch again to resume.",
                    self._partial,
                )
            else:
                self._partial.unlink(missing_ok=True)

    def resume(self, lines: Iterator[Line]) -> Iterator[Status]:
        """The status of each record that is already there, taking its request from `lines`."""
        if self._direct:
            return
        self._stream.seek(0)
        count = size = 0
        for record in self._stream:
            if not record.endswith(b"\n") and record.startswith((b"{", b"\0")):
                break  # cut off as it was written
            count, size = count + 1, size + len(record)
            yield self._status(record, count, next(lines, None))
        with self._writing():
            self._stream.truncate(size)
        if count:
            _LOG.info("resuming after the %d results in %s", count, self._partial)

    def write(self, record: str) -> None:
        """Append one record, past any buffer."""
        with self._writing():
            rest = record.encode()
            while rest:
                rest = rest[os.write(self._stream.fileno(), rest) :]
            if not self._direct and time.monotonic() > self._synced + _SYNC_PERIOD:
                os.fsync(self._stream.fileno())
                self._synced = time.monotonic()

    def _status(self, record: bytes, count: int, line: Line | None) -> Status:
        try:
            found = json.loads(record)
            status, digest = Status(found["status"]), found["request_digest"]
        except (ValueError, LookupError, TypeError, RecursionError):
            reason = f"its line {count} is not a batch's result"
        else:
            if line is not None and line.digest == digest:
                return status
            reason = (
                "it holds more results than there are requests"
                if line is None
                else f"the request on line {line.number}, or a file that it names, has changed"
            )
        self._refused = True
        raise PlannerError(
            f"cannot resume from {self._partial}: {reason}. Give the same requests as before, "
            "name another output, or delete that file to start again."
        )

    @contextmanager
    def _locked(self) -> Iterator[BinaryIO]:
        """Open the partial file, and refuse if another batch has it.

        The lock is `lockf`, since a forked worker that outlived us would keep a `flock`.

        It does not tell the threads of one process apart, so they claim the name first.
        """
        busy = PlannerError(f"another batch is writing {self._name}. Wait, or name another output.")
        if _CLAIMS.setdefault(self._partial, self) is not self:
            raise busy
        try:
            with self._partial.open("a+b") as stream:
                try:
                    fcntl.lockf(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    if not os.path.samestat(os.fstat(stream.fileno()), self._partial.stat()):
                        raise busy  # it finished between our opening and our locking
                except (BlockingIOError, PermissionError, FileNotFoundError):
                    raise busy from None
                yield stream
        finally:
            del _CLAIMS[self._partial]

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise PlannerError(f"cannot write {self._name}: {error.strerror or error}.") from None

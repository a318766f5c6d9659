"""Telling whether the files that something was read from have changed since."""

import hashlib
import os
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from pathlib import Path

from riem_planner.errors import PlannerError

_NOTED: ContextVar[list[Path] | None] = ContextVar("noted", default=None)
_SETTLING = 3.0
"""Seconds after a change during which another might leave a file's timestamps as they are."""


def version(path: Path) -> bytes | None:
    """The SHA-256 of a file's content, or of a folder's list of names.

    It is None for what is missing, unreadable or a pipe. A file at rest is hashed only once.
    """
    try:
        status = os.stat(path)
        if stat.S_ISDIR(status.st_mode):
            return hashlib.sha256(repr(sorted(os.listdir(path))).encode()).digest()
        if not stat.S_ISREG(status.st_mode):
            return None
        if time.time() - status.st_ctime < _SETTLING:
            return _hash(path)
        identity = status.st_dev, status.st_ino, status.st_size
        return _kept_hash(path, (*identity, status.st_mtime_ns, status.st_ctime_ns))
    except OSError:
        return None


class Sources:
    """Files, each as it was when it was first read."""

    def __init__(self) -> None:
        self._versions: dict[Path, bytes | None] = {}

    def add(self, path: Path) -> None:
        """Note a file. Call this before reading it, so that a change in between is seen."""
        self._versions.setdefault(path.absolute(), version(path))
        if (noted := _NOTED.get()) is not None:
            noted.append(path.absolute())

    @property
    def paths(self) -> list[Path]:
        """All the files that were noted."""
        return list(self._versions)

    def changed(self) -> bool:
        """Whether any of them now has another content, or is gone."""
        return any(version(path) != then for path, then in list(self._versions.items()))


@contextmanager
def noting_sources() -> Iterator[list[Path]]:
    """List what any `Sources` notes in the block, even for a robot that then fails to load."""
    noted: list[Path] = []
    token = _NOTED.set(noted)
    try:
        yield noted
    finally:
        _NOTED.reset(token)


def refuse_overwriting(output: str | Path, inputs: Iterable[str | Path]) -> None:
    """Refuse an output that is one of the inputs, under any name.

    `inputs` is not gone through unless the output exists, so it may be a slow generator.
    """
    if os.path.isfile(output) and any(
        os.path.exists(file) and os.path.samefile(file, output) for file in inputs
    ):
        raise PlannerError(f"the output {output} is also an input. Name another file.")


def _hash(path: Path) -> bytes:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()


@lru_cache(maxsize=4096)
def _kept_hash(path: Path, _stamp: tuple[int, ...]) -> bytes:
    return _hash(path)

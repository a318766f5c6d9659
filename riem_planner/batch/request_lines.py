"""The lines of a batch, read one at a time."""

import io
import json
import os
import sys
import threading
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from queue import Empty, Queue
from typing import Any, NamedTuple

from riem_planner.errors import PlannerError
from riem_planner.inputs.files import decode

MAX_LINE_LENGTH = 2**20
_PAUSE = 0.01


class Line(NamedTuple):
    """A request as JSON text, or the `fault` that kept it from becoming text."""

    number: int
    text: str
    fault: str = ""
    digest: str = ""


def numbered_lines(path: Path | None) -> Generator[Line | None, None, None]:
    """Yield each line that is not blank, from a file or, with no path, standard input.

    A line that is too long is cut just past the limit. While a pipe has no line ready this gives
    None, since its writer may be waiting for an answer.
    """
    lines = _read(path)
    yield from lines if path and path.is_file() else _with_pauses(lines)


def numbered_requests(requests: Iterable[object]) -> Generator[Line, None, None]:
    """Requests from Python as lines, so that they travel and are hashed as a file's do."""
    for number, request in enumerate(requests, 1):
        if isinstance(request, str):
            if request.strip():
                yield Line(number, request.strip())
            continue
        try:
            line = Line(number, json.dumps(request, default=_plain))
        except (TypeError, ValueError, RecursionError) as error:
            name = request.get("id") if isinstance(request, Mapping) else None
            text = json.dumps({"id": name if isinstance(name, (str, int, float)) else None})
            line = Line(number, text, f"a batch takes only what JSON can hold: {error}.")
        yield line


def count_requests(path: Path | None) -> int | None:
    """How many requests a file holds; None for a stream, which can be read only once."""
    return sum(1 for _ in _read(path)) if path and path.is_file() else None


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"this request has a {type(value).__name__}")


def _read(path: Path | None) -> Iterator[Line]:
    try:
        with open(path or sys.stdin.fileno(), "rb", closefd=path is not None) as raw:
            # This only finds the ends of lines. Bytes that it cannot read are kept for `decode`.
            encoding = json.detect_encoding(raw.peek(4))
            with io.TextIOWrapper(raw, encoding, "surrogateescape") as text:
                yield from _split(text)
    except (OSError, UnicodeError) as error:
        raise PlannerError(f"cannot read {path or 'standard input'}: {error}.") from None


def _with_pauses(lines: Iterator[Line]) -> Iterator[Line | None]:
    ready: Queue[Line | Exception] = Queue(16)
    abandoned = threading.Event()

    def read() -> None:
        try:
            while not abandoned.is_set():
                ready.put(next(lines))
        except Exception as end:
            ready.put(end)

    threading.Thread(target=read, daemon=True).start()
    try:
        while True:
            item = None
            with suppress(Empty):
                item = ready.get(timeout=_PAUSE)
            if isinstance(item, StopIteration):
                return
            if isinstance(item, Exception):
                raise item
            yield item
    finally:
        abandoned.set()
        with suppress(Empty):
            ready.get_nowait()  # frees a reader that waits for room


def _split(text: io.TextIOWrapper) -> Iterator[Line]:
    for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_LENGTH + 1), ""), 1):
        rest = line
        while rest and not rest.endswith("\n"):
            rest = text.readline(MAX_LINE_LENGTH)
        if len(line) > MAX_LINE_LENGTH:
            yield Line(number, line)
        elif content := line.strip("\ufeff\x1a \t\r\n"):
            yield Line(number, decode(content.encode(errors="surrogateescape")))

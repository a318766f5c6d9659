"""Where results go: standard output, or a file that appears only when it is complete."""

import io
import os
import secrets
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

from riem_planner.errors import PlannerError
from riem_planner.inputs.sources import refuse_overwriting


class Outputs(ExitStack):
    """The files of a command that prints its result. They appear once the block has succeeded."""

    def __init__(self, inputs: Iterable[str | Path]) -> None:
        super().__init__()
        self._inputs, self._names = list(inputs), dict[str, str]()

    def output(self, name: str | None) -> TextIO | None:
        """Open a file before the work, so that a bad name costs none."""
        if name is None:
            return None
        if name == "-":
            raise PlannerError("standard output takes the summary or the JSON. Name a file.")
        if (path := os.path.realpath(name)) in self._names:
            raise PlannerError(f"two outputs are named {name}. Name two files.")
        self._names[path] = name
        refuse_overwriting(name, self._inputs)
        return self.enter_context(open_output(name))

    def protect(self, inputs: Iterable[str | Path]) -> None:
        """Add inputs that have come to light since the outputs were opened."""
        self._inputs += inputs
        for name in self._names.values():
            refuse_overwriting(name, self._inputs)


def print_result(text: str) -> None:
    """Write a line on standard output. A failure to do so is an error that gives the cause."""
    with open_output("-") as stream:
        stream.write(f"{text}\n")


@contextmanager
def open_output(name: str) -> Iterator[TextIO]:
    """A stream to the file `name`, or to standard output for "-".

    If the block fails, an older file stays as it was. A write that fails raises a PlannerError
    that names this output, so no other file is blamed for it, nor this one for another.
    """
    if name == "-":
        if sys.stdout is None:
            raise PlannerError("cannot write standard output: it is closed.")
        yield _Stream(sys.stdout, "standard output")
    elif os.path.exists(name) and not os.path.isfile(name):  # a pipe or a device
        with _opened(Path(name), "w", name) as file:
            yield _Stream(file, name)
    else:
        path = Path(os.path.realpath(name))
        partial = path.with_name(f"{path.name[:100]}.{secrets.token_hex(4)}.partial")
        try:
            with _opened(partial, "x", name) as file:
                yield _Stream(file, name)
                with _writing(name):
                    os.fsync(file.fileno())
            with _writing(name):
                with suppress(FileNotFoundError):
                    partial.chmod(path.stat().st_mode)
                partial.replace(path)
        except BaseException:
            with suppress(OSError):
                partial.unlink()
            raise


class _Stream(io.StringIO):
    """Passes each write straight on, so that a full disk shows before a file is put in place."""

    def __init__(self, file: TextIO, name: str) -> None:
        super().__init__()
        self._file, self._name = file, name

    def write(self, text: str) -> int:
        with _writing(self._name):
            self._file.write(text)
            self._file.flush()
        return len(text)


@contextmanager
def _opened(path: Path, mode: str, name: str) -> Iterator[Any]:
    with _writing(name):
        file = path.open(mode, encoding="utf-8")
    try:
        yield file
    finally:
        with suppress(OSError):  # only what a failed write left in the buffer is still unwritten
            file.close()


@contextmanager
def _writing(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if isinstance(error, BrokenPipeError) and name == "standard output":
            raise  # a reader such as `head` has had enough, and Click ends quietly
        raise PlannerError(f"cannot write {name}: {error.strerror or error}.") from None

"""What a person reads: warnings, tables and progress."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click


def warn(warnings: Iterable[str]) -> None:
    """Print each warning once, on standard error."""
    for warning in dict.fromkeys(warnings):
        click.echo(f"warning: {printable(warning)}", err=True)


def table(rows: Sequence[dict[str, Any]]) -> str:
    cells = [list(rows[0]), *([_cell(value) for value in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(("  " + "  ".join(map(str.ljust, row, widths))).rstrip() for row in cells)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.5g}"
    if isinstance(value, tuple):
        value = ", ".join(value)
    return "-" if value is None else printable(str(value))


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def progress_bar(**options: Any) -> Any:
    """Make a progress bar. A quick run never shows it, and a log gets it only now and then."""
    from tqdm import tqdm

    return tqdm(delay=1, mininterval=0.1 if sys.stderr.isatty() else 10, leave=False, **options)


@contextmanager
def progress(what: str) -> Iterator[Callable[[float], object]]:
    """Show a progress bar, and yield the function that takes the fraction done."""
    layout = "{l_bar}{bar}| {elapsed}<{remaining}"
    with progress_bar(total=1.0, desc=what, bar_format=layout) as bar:
        yield lambda done: bar.update(max(min(done, 1 - 1e-9) - bar.n, 0))

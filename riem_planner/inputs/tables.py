"""Tables of numbers in CSV, as programs and spreadsheets save them.

Cells may be separated by commas, semicolons, tabs, bars or spaces, and have decimal commas. Empty
rows, comments and a title above the header are passed over. No row below the header ever is.
"""

import csv
import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError
from riem_planner.inputs.files import read_text
from riem_planner.inputs.values import blaming, quote

MAX_TABLE_BYTES = 64 * 2**20
_DELIMITERS = "\t;|, "
_COMMENTS = ("#", "%", "//")
_TRIAL_LINES = 200
_NO_VALUE = ("", "nan", "-nan", "na", "n/a", "#n/a", "null", "none")
_NUMBER = re.compile(r"[-+−]?(?:[0-9]+(?:\.[0-9]*|,[0-9]+)?|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?")
_BRACKETED = re.compile(r"(.*?)[\s_]*[\[(]([^\[\]()]*)[\])]", re.S)
_PER_SECOND = re.compile(r"(.+?)(?:/s(?:ec)?(?:\^?([23])|([²³]))?)?")
_UNITS = {
    name: (base, factor)
    for base, factor, names in (
        ("rad", 1.0, "rad radian radians"),
        ("rad", math.pi / 180, "deg degree degrees °"),
        ("m", 1.0, "m metre metres meter meters"),
        ("m", 1e-2, "cm"),
        ("m", 1e-3, "mm"),
        ("s", 1.0, "s sec second seconds"),
        ("s", 1e-3, "ms"),
        ("s", 1e-6, "us µs μs"),
        ("s", 1e-9, "ns"),
    )
    for name in names.split()
}


class Heading(NamedTuple):
    """A column's heading: its whole `text`, and the `name` and `unit` in it, as in "x [mm]"."""

    text: str
    name: str
    unit: str = ""

    def factor(self, wanted: str, default: float = 1.0) -> float:
        """Give what turns the column's numbers into the SI unit `wanted`.

        Args:
            wanted: "s", "m" or "rad"; the last two perhaps with "/s" or "/s²".
            default: The factor for a column that states no unit.
        """
        if not self.unit:
            return default
        stated, expected = _unit(self.unit), _unit(wanted)
        if stated is None or expected is None or stated[:2] != expected[:2]:
            raise PlannerError(
                f"the column {quote(self.text)} is in {quote(self.unit)}, which cannot be turned "
                f"into {wanted}. Give it in {wanted}."
            )
        return stated[2]


class _Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Table:
    """The cells of a CSV file. Only the columns that are asked for have to hold numbers.

    Attributes:
        headings: One for each column, or none at all if the file has no header.
        width: The number of columns.
        lines: For each row, its line in the file, from 1.
        cells: [row][column], as text.
    """

    headings: tuple[Heading, ...]
    width: int
    lines: list[int]
    cells: list[list[str]]

    def column(self, index: int, *, gaps: bool = False) -> Array:
        """Read a column's finite numbers, shape (rows,), in the file's own unit.

        With `gaps`, a cell that is empty or says that it has no value gives NaN.
        """
        values = np.array([_number(row[index]) for row in self.cells])
        for row in np.flatnonzero(~np.isfinite(values)):
            if gaps and self.cells[row][index].lower() in _NO_VALUE:
                continue
            name = quote(self.headings[index].text) if self.headings else index + 1
            cell = self.cells[row][index]
            found = f"holds {quote(cell)}" if cell else "is empty"
            raise PlannerError(
                f"line {self.lines[row]}: the column {name} {found}. Give a finite number there."
            )
        if self._mixed_marks:
            raise PlannerError(self._mixed_marks)
        return values

    @cached_property
    def _mixed_marks(self) -> str | None:
        """Where numbers have points and commas, one of the two may separate thousands."""
        found = []
        for mark in ",.":
            marked = (
                f"{cell} on line {line}"
                for line, row in zip(self.lines, self.cells, strict=True)
                for cell in row
                if mark in cell and _NUMBER.fullmatch(cell)
            )
            if (first := next(marked, None)) is None:
                return None
            found.append(first)
        return (
            f"numbers have both commas and points: {' and '.join(found)}. Use one decimal mark, "
            "and no separator of thousands."
        )


def read_table(path: Path) -> Table:
    """Read a CSV file. Errors name it, but those of `Table.column` do not."""
    with blaming(path):
        return parse_table(read_text(path, MAX_TABLE_BYTES))


def parse_table(text: str) -> Table:
    """Split the text of a CSV file into its header, if it has one, and its rows."""
    lines = list(enumerate(text.lstrip("\ufeff").rstrip("\0\x1a").splitlines(), 1))
    content = [(n, line) for n, line in lines if line.strip() and not _is_comment(line)]
    delimiter = max(_DELIMITERS, key=lambda one: _fit(content[-_TRIAL_LINES:], one))
    rows = list(_split(content, delimiter))
    widths = Counter(len(row.cells) for row in rows if _is_data(row))
    if not widths:
        raise PlannerError("there are no rows of numbers. Give CSV, with one number in each cell.")
    width = widths.most_common(1)[0][0]
    first = next(i for i, row in enumerate(rows) if _is_data(row) and len(row.cells) >= width)
    titles = [i for i in range(first) if not _is_data(rows[i]) and len(rows[i].cells) >= width]
    header: list[list[str]] = []
    if titles:
        first = titles[-1] + 1
        header = [rows[first - 1].cells]
        if len(titles) > 1 and _is_units(header[0]):
            header.insert(0, rows[titles[-2]].cells)
    else:
        first = next(i for i, row in enumerate(rows) if _is_data(row))
        # NumPy and MATLAB write the header as a comment.
        above = [(n, line.lstrip("#%/ ")) for n, line in lines[: rows[first].line - 1]]
        if (last := list(_split(above, delimiter))[-1:]) and not _is_data(last[0]):
            if len(last[0].cells) == width:
                header = [last[0].cells]
            elif first and len(last[0].cells) > 1 and delimiter != " ":
                raise PlannerError(
                    f"line {last[0].line}: the header has {len(last[0].cells)} names, and the rows "
                    f"have {width} cells. Name every column, and with decimal commas separate the "
                    "cells by semicolons."
                )
    width = len(header[0]) if header else width
    for line, cells in rows[first:]:
        if len(cells) > width:
            raise PlannerError(f"line {line} has {len(cells)} cells, where {width} are expected.")
        cells += [""] * (width - len(cells))
    units = (header[1] if len(header) > 1 else []) + [""] * width
    headings = tuple(map(_heading, header[0], units)) if header else ()
    return Table(headings, width, [r.line for r in rows[first:]], [r.cells for r in rows[first:]])


def _is_comment(line: str) -> bool:
    """A spreadsheet's error value, such as #REF!, is a cell and no comment."""
    text = line.lstrip(' \t"')
    return text.startswith(_COMMENTS) and not re.match(r"#(N/A|[A-Z/0]+[!?]|##+[,;\t])", text)


def _split(lines: list[tuple[int, str]], delimiter: str) -> Iterator[_Row]:
    """The rows that are not empty, without the empty cells at their ends."""
    for number, line in lines:
        if delimiter == " ":
            line = re.sub(r"\s+(?=[\[(])", "", line.strip()).replace("\t", " ")
        try:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
        except csv.Error as error:
            raise PlannerError(f"line {number} is not CSV: {error}.") from None
        cells = [cell.strip() for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield _Row(number, cells)


def _fit(lines: list[tuple[int, str]], delimiter: str) -> int:
    """How well a delimiter splits some lines into numbers."""
    rows = (row for row in _split(lines, delimiter) if len(row.cells) > 1)
    return sum(max(_numbers_over_words(row), 0) for row in rows)


def _numbers_over_words(row: _Row) -> int:
    cells = (cell for cell in row.cells if cell.lower() not in _NO_VALUE)
    return sum(1 if _NUMBER.fullmatch(cell) else -1 for cell in cells)


def _is_data(row: _Row) -> bool:
    return _numbers_over_words(row) >= 0


def _number(cell: str) -> float:
    return float(cell.replace(",", ".").replace("−", "-")) if _NUMBER.fullmatch(cell) else math.nan


def _unit(text: str) -> tuple[str, int, float] | None:
    """A unit's SI base, how often it is divided by seconds, and its factor; None if unknown."""
    text = text.lower().replace(" ", "")
    found = _PER_SECOND.fullmatch(text)
    if found is None or found[1] not in _UNITS:
        return None
    order = {"2": 2, "²": 2, "3": 3, "³": 3}.get(found[2] or found[3], int(found[1] != text))
    return _UNITS[found[1]][0], order, _UNITS[found[1]][1]


def _is_units(cells: list[str]) -> bool:
    texts = (cell.strip("[]()") for cell in cells)
    return 2 * sum(text == "-" or _unit(text) is not None for text in texts) > len(cells)


def _heading(text: str, unit: str) -> Heading:
    if unit := unit.strip("[]()-"):
        return Heading(text, text, unit)
    if (found := _BRACKETED.fullmatch(text)) and not found[2].isdigit():
        return Heading(text, found[1], found[2].strip())
    if (found := re.fullmatch(r"(.+?)(?: in | ?/ ?|[ _])([^ _]+)", text)) and _unit(found[2]):
        return Heading(text, found[1], found[2])
    return Heading(text, text)

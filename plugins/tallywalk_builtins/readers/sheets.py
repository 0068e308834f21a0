"""From CSV text to a rectangle of cells: empty rows and columns, titles, the header and the footer."""

import csv
import re
from dataclasses import dataclass, replace
from itertools import islice

from tallywalk import SpecError, limits
from tallywalk.wording import counted
from tallywalk_builtins.readers.delimiters import find_delimiter
from tallywalk_builtins.readers.headers import NUMBER_LIKE, has_header
from tallywalk_builtins.readers.lines import Lines
from tallywalk_builtins.readers.values import shown

MINUS_SIGNS = "\u2212\u2013"  # the typographic one, and the dash that word processors put for it
PICK_COLUMNS = "`columns: [...]` beside `file:` picks columns, by name or by position from 0."


@dataclass(frozen=True)
class Layout:
    """What the spec says of where the table is. None leaves it to the file."""

    header: bool | None
    skip: int
    footer: int
    delimiter: str | None
    decimal: str | None
    mixed: bool


@dataclass(frozen=True)
class Sheet:
    """Rows of equal length, each with the number of its line. `names` is empty if there is no header."""

    lines: Lines
    layout: Layout  # with the delimiter that was used
    names: list[str]
    rows: list[list[str]]
    line_numbers: list[int]
    remarks: list[str]

    def column(self, position: int) -> list[str]:
        return [row[position] for row in self.rows]

    def only(self, positions: list[int]) -> "Sheet":
        names = self.names and [self.names[position] for position in positions]
        return replace(self, names=names, rows=[[row[position] for position in positions] for row in self.rows])

    def refusal(self, row: int, cause: str, hint: str = "") -> SpecError:
        return SpecError(cause, self.lines.place(self.line_numbers[row]), hint)


def read_sheet(lines: Lines, layout: Layout) -> Sheet:
    delimiter, skip = layout.delimiter, layout.skip
    if declared := re.match(r'"?sep=(.)"?\n', lines.text):  # Excel's way to name the delimiter
        delimiter, skip = delimiter or declared[1], max(skip, 1)
    delimiter = delimiter or find_delimiter(lines, skip, layout.decimal)
    rows, line_numbers, empty = _split(lines, delimiter, skip)
    titles = _count_titles(rows, line_numbers, layout.header)
    kept = slice(titles, max(len(rows) - layout.footer, 0))
    rows, line_numbers = rows[kept], line_numbers[kept]
    if not any(map(any, rows)):
        raise SpecError("the file has no rows")
    _make_rectangle(lines, rows, line_numbers)
    header = has_header(rows, layout.mixed) if layout.header is None else layout.header
    if header is None:
        hint = (
            "Write `header: true` or `header: false` beside `file:`. `skip: N` leaves out N lines of titles or units."
        )
        cause = "cannot tell whether the first row is a header: it is neither names above numbers nor plainly data"
        raise SpecError(cause, lines.place(line_numbers[0]), hint)
    names = rows.pop(0) if header else []
    if not rows:
        raise SpecError("the file has a header and no rows")
    remarks = [f"header {shown(', '.join(names))}" if header else "no header"]
    remarks += [f"{counted(n, what)} left out" for what, n in (("title", titles), ("empty row", empty)) if n]
    return Sheet(lines, replace(layout, delimiter=delimiter), names, rows, line_numbers[header:], remarks)


def _split(lines: Lines, delimiter: str, skip: int) -> tuple[list[list[str]], list[int], int]:
    """The rows, the line that each starts on, and the number of rows that were only delimiters."""
    source = (line.rstrip(" ") + "\n" for line in islice(lines.raw(), skip, None))
    reader = csv.reader(source, delimiter=delimiter, skipinitialspace=True, strict=True)
    has_minus = any(sign in lines.text for sign in MINUS_SIGNS)
    rows: list[list[str]] = []
    line_numbers, empty, start = [], 0, skip + 1
    try:
        for row in reader:
            # A lone "" is how a missing value is written in a table of one column.
            if any(cells := list(map(str.strip, row))) or (row == [""] and rows and len(rows[-1]) == 1):
                rows.append(list(map(_plain_minus, cells)) if has_minus else cells)
                line_numbers.append(start)
                if len(rows) > limits.FILE_ROWS:
                    raise SpecError(f"the file has more than the limit of {limits.FILE_ROWS:,} rows")
            else:
                empty += len(row) > 1
            start = skip + reader.line_num + 1
    except csv.Error as error:
        raise SpecError(f"this row is not valid CSV ({error}); check its quotes", lines.place(start)) from None
    return rows, line_numbers, empty


def _plain_minus(cell: str) -> str:
    return f"-{cell[1:]}" if cell and cell[0] in MINUS_SIGNS and NUMBER_LIKE.fullmatch(cell[1:]) else cell


def _count_titles(rows: list[list[str]], line_numbers: list[int], header: bool | None) -> int:
    """Leading rows with one cell of text are titles, where what follows shows that they are not data."""
    titles = 0
    for row in rows:
        filled = list(filter(None, row))
        if len(filled) != 1 or NUMBER_LIKE.fullmatch(filled[0]):
            break
        titles += 1
    if titles in (0, len(rows)):
        return 0
    first = list(filter(None, rows[titles]))
    if len(first) < 2:  # in one column, only a blank line tells a title from a name or a faulty value
        return max((k for k in range(1, titles) if line_numbers[k] > line_numbers[k - 1] + 1), default=0)
    last = rows[titles - 1]
    if len(last) == len(rows[titles]) and len(first) == 2 and last[-1]:  # a Series, whose index has no name
        return titles - 1
    return titles if header or NUMBER_LIKE.fullmatch(first[0]) or has_header(rows[titles:]) else 0


def _make_rectangle(lines: Lines, rows: list[list[str]], line_numbers: list[int]) -> None:
    """Drop the empty columns on either side, and refuse a ragged row."""
    if rows[0][0] and rows[0][-1] and len(set(map(len, rows))) == 1:
        return
    start, stop = len(rows[0]), 0
    for row in rows:
        if any(row[:start]):
            start = next(column for column, cell in enumerate(row) if cell)
        if any(row[stop:]):
            stop = max(column for column, cell in enumerate(row) if cell) + 1
    width = min(len(rows[0]), stop)
    for row, line_number in zip(rows, line_numbers):
        if min(len(row), stop) != width:
            cause = f"this row has {len(row)} cells, but the row on line {line_numbers[0]} has {len(rows[0])}"
            hint = "Rows must be of equal length. `skip: N` beside `file:` leaves out N lines above the table."
            hint += ' For one column with decimal commas, write `decimal: ","`.' * (max(len(row), len(rows[0])) == 2)
            raise SpecError(cause, lines.place(line_number), hint)
        del row[stop:], row[:start]

"""From CSV text to a rectangle of cells: the delimiter, empty rows and columns, titles and the header."""

import csv
import re
from dataclasses import dataclass
from itertools import islice

from tallywalk import SpecError, limits
from tallywalk_builtins.readers.lines import Lines

DELIMITERS = ("\t", ";", ",")
SAMPLE_LINES = 50
# What a person would call a number, under either decimal mark and with digits in groups.
NUMBER_LIKE = re.compile(r"[+-]?[.,]?[0-9][0-9.,]*(?:[eE][+-]?[0-9]+)?")
NUMBER_COLUMN = re.compile(rf"(?:{NUMBER_LIKE.pattern}\0|\0)*+")  # no file holds a NUL, so it can end each cell


@dataclass(frozen=True)
class Sheet:
    """Rows of equal length, each with the number of its line. `names` is empty if there is no header."""

    names: list[str]
    rows: list[list[str]]
    line_numbers: list[int]
    delimiter: str


def read_sheet(lines: Lines, delimiter: str | None, header: bool | None, skip: int) -> Sheet:
    if declared := re.match(r'"?sep=(.)"?\n', lines.text):  # Excel's way to name the delimiter
        delimiter, skip = delimiter or declared[1], max(skip, 1)
    delimiter = delimiter or _delimiter(lines, skip)
    rows, line_numbers = _split(lines, delimiter, skip)
    titles = _count_titles(rows, header)
    del rows[:titles], line_numbers[:titles]
    if not rows:
        raise SpecError("the file has no rows")
    _make_rectangle(lines, rows, line_numbers)
    if header is None:
        header = _has_header(rows)
    if header is None:
        hint = (
            "Write `header: true` or `header: false` beside `file:`. `skip: N` leaves out N lines of titles or units."
        )
        cause = "cannot tell whether the first row is a header: it is neither names above numbers nor plainly data"
        raise SpecError(cause, lines.place(line_numbers[0]), hint)
    if header:
        return Sheet(rows[0], rows[1:], line_numbers[1:], delimiter)
    return Sheet([], rows, line_numbers, delimiter)


def _delimiter(lines: Lines, skip: int) -> str:
    """The one that parts every line alike, or else most lines. Commas come last, as they may be decimal marks."""
    first_lines = islice(filter(str.strip, islice(lines.raw(), skip, None)), SAMPLE_LINES)
    sample = [re.sub(r'"[^"]*"', "", line[:100_000]).replace(",\t", ",") for line in first_lines]
    counts = {delimiter: [line.count(delimiter) for line in sample] for delimiter in DELIMITERS}
    even = (delimiter for delimiter in DELIMITERS if len(set(counts[delimiter])) == 1 and all(counts[delimiter]))
    common = (delimiter for delimiter in DELIMITERS if 2 * counts[delimiter].count(0) < len(sample))
    return next(even, None) or next(common, ",")


def _split(lines: Lines, delimiter: str, skip: int) -> tuple[list[list[str]], list[int]]:
    source = (line.rstrip(" ") + "\n" for line in islice(lines.raw(), skip, None))
    reader = csv.reader(source, delimiter=delimiter, skipinitialspace=True, strict=True)
    rows, line_numbers = [], []
    start = skip + 1
    try:
        for row in reader:
            if any(cells := list(map(str.strip, row))):
                rows.append(cells)
                line_numbers.append(start)
                if len(rows) > limits.FILE_ROWS:
                    raise SpecError(f"the file has more than the limit of {limits.FILE_ROWS:,} rows")
            start = skip + reader.line_num + 1
    except csv.Error as error:
        raise SpecError(f"this row is not valid CSV ({error}); check its quotes", lines.place(start)) from None
    return rows, line_numbers


def _count_titles(rows: list[list[str]], header: bool | None) -> int:
    """Leading rows with one cell of text are titles, where what follows shows that they are not data."""
    titles = 0
    for row in rows:
        filled = list(filter(None, row))
        if len(filled) > 1 or NUMBER_LIKE.fullmatch(filled[0]):
            break
        titles += 1
    if titles in (0, len(rows)):
        return 0
    first = list(filter(None, rows[titles]))
    if len(first) == 1:  # one column: the last of them is its header
        return 0 if header is False else titles - 1
    return titles if header or NUMBER_LIKE.fullmatch(first[0]) or _has_header(rows[titles:]) else 0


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
            raise SpecError(cause, lines.place(line_number), hint)
        del row[stop:], row[:start]


def _has_header(rows: list[list[str]]) -> bool | None:
    """True if the first row holds text above a column of numbers. None if the cells cannot tell."""
    first, body = rows[0], rows[1:]
    above_numbers = [cell for column, cell in enumerate(first) if _holds_numbers(body, column)]
    numbers = [cell for cell in first if NUMBER_LIKE.fullmatch(cell)]
    if any(cell and not NUMBER_LIKE.fullmatch(cell) for cell in above_numbers):
        return None if any(map(NUMBER_LIKE.fullmatch, above_numbers)) else True
    if not first[0] and len(numbers) == len(first) - 1:  # an empty corner, as above a labelled matrix
        return None
    cells = set(filter(None, first))
    if numbers or any(not cells.isdisjoint(row) for row in body):  # a column's name would not recur
        return False
    return None


def _holds_numbers(rows: list[list[str]], column: int) -> bool:
    cells = [row[column] for row in rows if column < len(row)]
    return any(cells) and has_no_text(cells)


def has_no_text(cells: list[str]) -> bool:
    """Whether each cell is like a number or empty. One match of them all is far quicker than a match of each."""
    return bool(NUMBER_COLUMN.fullmatch("\0".join(cells) + "\0"))

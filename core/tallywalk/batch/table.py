"""results.csv: a row for each run, with a column for each param that was swept or set, and for each quantity."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from typing import Any

from tallywalk.batch.rows import ANSWER, METHOD, Row
from tallywalk.batch.store import CURRENT

HOW = ("reason", "name", "seed", *METHOD)
NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
# Where semicolons or tabs part the cells, a formula could also begin after one of those, or after a line end.
FORMULA = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[ \"]*[-+=@\uff0b\uff0d\uff1d\uff20])|^(?=[\t\r\n])")
CELL_LENGTH = 32_000  # spreadsheets take little more


def table_lines(rows: Sequence[Row]) -> Iterator[str]:
    params = list(dict.fromkeys(name for row in rows for name in row.params))
    quantities = [name for name in _quantities(rows) if name != "log_z"]
    header = ["spec", "status", *ANSWER, "expect_log_z", "verdict", "failed", *HOW, "file"]
    header += [f"param.{name}" for name in params] + _headings(quantities)
    yield _line(header)
    for row in rows:
        yield _line(
            [
                row.spec,
                row.status,
                *(
                    row.short_z if key == "z" and len(row.z or "") > CELL_LENGTH else getattr(row, key)
                    for key in ANSWER
                ),
                row.expect and row.expect.log_z,
                row.verdict,
                str(row.failed).lower(),
                *(getattr(row, key) for key in HOW),
                row.file and f"{CURRENT}/{row.file}",
                *(row.params.get(name) for name in params),
                *_estimates(row, quantities),
            ]
        )


def average_lines(rows: Sequence[Row]) -> Iterator[str]:
    """averages.csv"""
    params, quantities = list(dict.fromkeys(name for row in rows for name in row.params)), _quantities(rows)
    yield _line(["spec", "status", "reason", "runs", *(f"param.{name}" for name in params), *_headings(quantities)])
    for row in rows:
        cells = [row.spec, row.status, row.reason, row.runs, *map(row.params.get, params)]
        yield _line([*cells, *_estimates(row, quantities)])


def _quantities(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row.quantities))


def _headings(quantities: list[str]) -> list[str]:
    headings = []
    for kind, dot, name in (quantity.partition(".") for quantity in quantities):
        ends = ("low", "high") if kind == "mean" else (f"{kind}_low", f"{kind}_high")
        headings += [f"{word}{dot}{name}" for word in (kind, *ends)]
    return headings


def _estimates(row: Row, quantities: list[str]) -> list[float | None]:
    return [number for name in quantities for number in row.quantities.get(name, (None,) * 3)]


def as_text(cell: str) -> str:
    """With an apostrophe before whatever a spreadsheet would take for a formula. A number is left alone."""
    return cell if NUMBER.fullmatch(cell) else FORMULA.sub("'", cell[:CELL_LENGTH])


def _line(cells: list[Any]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(as_text(cell) if isinstance(cell, str) else cell for cell in cells)
    return line.getvalue()

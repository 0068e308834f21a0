"""CSV, as rows, as a matrix or as a graph."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tallywalk import SpecError
from tallywalk_builtins.knapsack.reader import is_pisinger, read_knapsack
from tallywalk_builtins.readers.graphs import GraphBuilder, vertices_of
from tallywalk_builtins.readers.lines import Lines
from tallywalk_builtins.readers.sheets import DELIMITERS, NUMBER_LIKE, Sheet, has_no_text, read_sheet
from tallywalk_builtins.readers.values import check_option, number, shown

if TYPE_CHECKING:
    import networkx

NOTATIONS = {
    mark: re.compile(
        rf"[+-]?(?:[0-9]*|[1-9][0-9]{{0,2}}(?:[{group}][0-9]{{3}})+)(?:[{mark}][0-9]*)?(?:[eE][+-]?[0-9]+)?"
    )
    for mark, group in (".,", ",.")
}
PLAIN_DECIMAL = re.compile(r"-?[0-9]{1,15}+\.[0-9]{1,30}+")
TO_PLAIN = {".": str.maketrans("", "", ","), ",": str.maketrans(",", ".", ".")}
TOTALS = re.compile(r"(?:(?:grand |sub)?totals?|sum|average|mean):?", re.IGNORECASE)
PICK_COLUMNS = "`columns: [...]` beside `file:` picks columns, by name or by position from 0."


def read_csv(
    path: Path,
    as_: str = "rows",
    header: bool | None = None,
    columns: Sequence[str | int] | None = None,
    skip: int = 0,
    delimiter: str | None = None,
    decimal: str | None = None,
    mixed: bool = False,
    loops: str = "refuse",
    directed: bool = False,
    instance: int | str | None = None,
) -> Any:
    """Pisinger's knapsack instances share the extension without being CSV, and go to their own reader."""
    check_option("as", as_, ("rows", "matrix", "graph"))
    check_option("header", header, (True, False, None))
    check_option("delimiter", delimiter, (*DELIMITERS, "|", " ", None))
    check_option("decimal", decimal, (*NOTATIONS, None))
    check_option("mixed", mixed, (True, False))
    lines = Lines(path, separators="".join(DELIMITERS) + (delimiter or ""))
    if is_pisinger(lines.text):
        return read_knapsack(path, instance)
    if instance is not None:
        raise SpecError("the option `instance` is for Pisinger's knapsack files, and this is not one")
    if type(skip) is not int or not 0 <= skip <= len(lines.text):
        raise SpecError(f"the option `skip` must be a number of lines in the file, not {shown(skip)}")
    sheet = read_sheet(lines, delimiter, header, skip)
    if not sheet.rows:
        raise SpecError("the file has a header and no rows")
    if not mixed:
        _refuse_totals(lines, sheet)
    _keep_columns(sheet, _default_columns(sheet, as_) if columns is None else columns)
    if not mixed:
        _refuse_mixed_columns(lines, sheet)
    if as_ == "graph":
        return _graph(lines, sheet, decimal, GraphBuilder(loops, directed))
    return _values(lines, sheet, decimal, numbers_only=as_ == "matrix")


def _default_columns(sheet: Sheet, form: str) -> list[int]:
    names = [name.lower() for name in sheet.names]
    if form == "graph" and "source" in names and "target" in names:
        return [names.index(name) for name in ("source", "target", "weight") if name in names]
    # A first column with no name is an index, and a matrix's column of text labels its rows.
    is_index = form != "rows" and names[:1] == [""]
    is_labels = form == "matrix" and all(row[0] and not NUMBER_LIKE.fullmatch(row[0]) for row in sheet.rows)
    width = len(sheet.rows[0])
    return list(range(1 if (is_index or is_labels) and width > 1 else 0, width))


def _keep_columns(sheet: Sheet, columns: Sequence[str | int]) -> None:
    width = len(sheet.rows[0])
    if not isinstance(columns, list | tuple) or not 0 < len(columns) <= width:
        raise SpecError(f"the option `columns` must be a list of 1 to {width} columns, not {shown(columns)}")
    positions = []
    for column in columns:
        if type(column) is int and 0 <= column < width:
            positions.append(column)
        elif isinstance(column, str) and sheet.names.count(column) == 1:
            positions.append(sheet.names.index(column))
        else:
            named = f", named {', '.join(map(shown, sheet.names[:20]))}" if sheet.names else ", with no header"
            raise SpecError(f"no one column is {shown(column)}", hint=f"The columns are 0 to {width - 1}{named}.")
    if positions != list(range(width)):
        for row in sheet.rows:
            row[:] = [row[position] for position in positions]


def _refuse_totals(lines: Lines, sheet: Sheet) -> None:
    first, *others = filter(None, sheet.rows[-1])
    if TOTALS.fullmatch(first) and others and all(map(NUMBER_LIKE.fullmatch, others)):
        hint = "Remove it, or write `mixed: true` beside `file:` if it is data."
        raise SpecError("the last row looks like a row of totals", lines.place(sheet.line_numbers[-1]), hint)


def _refuse_mixed_columns(lines: Lines, sheet: Sheet) -> None:
    """Text among numbers is most often a note, a total or a second header, and not data."""
    for column in range(len(sheet.rows[0])):
        cells = [row[column] for row in sheet.rows]
        if has_no_text(cells):
            continue
        texts = [position for position, cell in enumerate(cells) if cell and not NUMBER_LIKE.fullmatch(cell)]
        if texts and 2 * len(texts) <= len(cells) - cells.count(""):
            hint = f"Write `mixed: true` beside `file:` if the column holds both. {PICK_COLUMNS}"
            place = lines.place(sheet.line_numbers[texts[0]])
            raise SpecError(f"{shown(cells[texts[0]])} is text in a column of numbers", place, hint)


def _decimal_mark(lines: Lines, sheet: Sheet) -> str:
    """The mark under which the numbers make sense. `1,234` does under both, and so may `1.234` amid semicolons."""
    doubtful = None
    for row, line_number in zip(sheet.rows, sheet.line_numbers):
        for cell in row:
            if ("," in cell or "." in cell) and NUMBER_LIKE.fullmatch(cell):
                marks = [mark for mark, notation in NOTATIONS.items() if notation.fullmatch(cell)]
                if len(marks) == 1:
                    return marks[0]
                if marks and not doubtful and ("," in cell or sheet.delimiter == ";"):
                    doubtful = cell, line_number
    if doubtful:
        hint = 'Name the decimal mark beside `file:`, with `decimal: "."` or `decimal: ","`.'
        raise SpecError(f"{shown(doubtful[0])} could be a decimal or thousands", lines.place(doubtful[1]), hint)
    return "."


def _values(lines: Lines, sheet: Sheet, decimal: str | None, numbers_only: bool) -> list[list[Any]]:
    """The rows, changed in place: a cell becomes a number, stays text, or is None if empty."""
    mark = decimal or _decimal_mark(lines, sheet)

    def value(cell: str) -> Any:
        if cell.isdigit() and cell.isascii() and len(cell) < 20:  # the two usual cases, without the cost of the checks
            return int(cell)
        if mark == "." and PLAIN_DECIMAL.fullmatch(cell) and not (plain := float(cell)).is_integer():
            return plain
        if not NUMBER_LIKE.fullmatch(cell):
            if numbers_only:
                raise SpecError(f"expected a number, not {shown(cell) if cell else 'an empty cell'}", hint=PICK_COLUMNS)
            return cell or None
        if not NOTATIONS[mark].fullmatch(cell):
            raise SpecError(f"{shown(cell)} is not a number with the decimal mark {mark!r}", hint=PICK_COLUMNS)
        result = number(cell.translate(TO_PLAIN[mark]), "a cell")
        return int(result) if abs(result) < 2**53 and result % 1 == 0 else result  # 12.0 is only 12, formatted

    for row, line_number in zip(sheet.rows, sheet.line_numbers):
        try:
            row[:] = map(value, row)
        except SpecError as error:
            raise error.at(lines.place(line_number)) from None
    return sheet.rows


def _graph(lines: Lines, sheet: Sheet, decimal: str | None, builder: GraphBuilder) -> "networkx.Graph":
    width = len(sheet.rows[0])
    if width not in (2, 3):
        raise SpecError(
            f"a graph needs two columns of ends and may have one of weights, not {width}", hint=PICK_COLUMNS
        )
    vertices = vertices_of(label for row in sheet.rows for label in row[:2])
    builder.add_vertices(vertices.values())
    no_weight: list[str] = []
    third_column = replace(sheet, rows=[row[2:] if width == 3 and row[2] else no_weight for row in sheet.rows])
    weights = _values(lines, third_column, decimal, numbers_only=True)
    for row, weight, line_number in zip(sheet.rows, weights, sheet.line_numbers):
        try:
            if not (row[0] and row[1]):
                raise SpecError("an edge needs both of its ends")
            builder.add_edge(vertices[row[0]], vertices[row[1]], {"weight": weight[0]} if weight else None)
        except SpecError as error:
            raise error.at(lines.place(line_number)) from None
    return builder.graph

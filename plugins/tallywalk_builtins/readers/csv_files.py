"""CSV, as rows, as a matrix or as a graph."""

from collections.abc import Sequence
from pathlib import Path

from tallywalk import Reading, SpecError
from tallywalk_builtins.knapsack.reader import is_pisinger, read_knapsack
from tallywalk_builtins.readers.cells import NOTATIONS, refuse_mixed_columns, values_of
from tallywalk_builtins.readers.csv_graphs import INDEX_NAMES, table_graph
from tallywalk_builtins.readers.delimiters import DELIMITERS
from tallywalk_builtins.readers.graphs import GraphOptions
from tallywalk_builtins.readers.headers import NUMBER_LIKE
from tallywalk_builtins.readers.labels import declared_vertices
from tallywalk_builtins.readers.lines import Lines
from tallywalk_builtins.readers.matrices import adjacency_graph
from tallywalk_builtins.readers.sheets import PICK_COLUMNS, Layout, Sheet, read_sheet
from tallywalk_builtins.readers.totals import TOTALS, refuse_totals
from tallywalk_builtins.readers.values import check_option, shown


def read_csv(
    path: Path,
    as_: str = "rows",
    header: bool | None = None,
    columns: Sequence[str | int] | None = None,
    skip: int = 0,
    footer: int = 0,
    delimiter: str | None = None,
    decimal: str | None = None,
    mixed: bool = False,
    loops: str = "refuse",
    directed: bool | None = None,
    multigraph: bool | None = None,
    labels: str | None = None,
    instance: int | str | None = None,
) -> Reading:
    """Pisinger's knapsack instances share the extension without being CSV, and go to their own reader."""
    check_option("as", as_, ("rows", "matrix", "graph", "adjacency"))
    check_option("header", header, (True, False, None))
    check_option("delimiter", delimiter, (*DELIMITERS, "|", " ", None))
    check_option("decimal", decimal, (*NOTATIONS, None))
    check_option("mixed", mixed, (True, False))
    options = GraphOptions(loops, directed, multigraph)
    lines = Lines(path, separators="".join(DELIMITERS) + (delimiter or ""))
    if is_pisinger(lines.text):
        return read_knapsack(path, instance)
    if instance is not None:
        raise SpecError("the option `instance` is for Pisinger's knapsack files, and this is not one")
    for name, value in ("skip", skip), ("footer", footer):
        if type(value) is not int or not 0 <= value <= len(lines.text):
            raise SpecError(f"the option `{name}` must be a number of lines in the file, not {shown(value)}")
    sheet = read_sheet(lines, Layout(header, skip, footer, delimiter, decimal, mixed))
    if not mixed:
        refuse_totals(sheet, check_sums=as_ in ("rows", "matrix"))
    chosen = None if columns is None else _positions(sheet, columns)
    if as_ == "graph":
        return table_graph(sheet, chosen, options, labels)
    if as_ != "rows" and not chosen and (chosen := _beside_labels(sheet, as_)):
        sheet.remarks.append("a first column of labels")
    vertices = (sheet.only(chosen).names if chosen else sheet.names) if as_ == "adjacency" else []
    sheet = sheet.only(chosen) if chosen else sheet
    refuse_mixed_columns(sheet, range(len(sheet.rows[0])))
    rows = values_of(sheet, numbers_only=as_ != "rows")
    if as_ != "adjacency":
        return Reading(rows, sheet.remarks)
    if len(set(vertices)) < len(vertices):
        raise SpecError("two columns have the same name")
    return adjacency_graph(rows, options, list(declared_vertices(vertices).values()))


def _positions(sheet: Sheet, columns: Sequence[str | int]) -> list[int]:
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
    return positions


def _beside_labels(sheet: Sheet, form: str) -> list[int] | None:
    """A matrix's columns, if the first one only labels the rows: it holds text, or is an index with no name."""
    width, first, names = len(sheet.rows[0]), sheet.column(0), sheet.names
    if names and width > 2 and TOTALS.fullmatch(names[-1]) and not sheet.layout.mixed:
        raise SpecError(f"the column {shown(names[-1])} looks like a column of totals", hint=PICK_COLUMNS)
    is_index = (bool(names) and names[0].lower() in INDEX_NAMES) or (form == "adjacency" and width == len(first) + 1)
    if width == 1 or not (is_index or all(cell and not NUMBER_LIKE.fullmatch(cell) for cell in first)):
        return None
    is_square = bool(names) and (form == "adjacency" or sorted(first) == sorted(names[1:]))
    is_shuffled = all(cell.isascii() and cell.isdigit() for cell in first) and first != sorted(first, key=float)
    if first != names[1:] and (is_square or is_shuffled):
        hint = (
            f"Sort the rows, or take them as they stand with `columns: {shown(list(range(1, width)))}` beside `file:`."
        )
        raise SpecError("the rows are not in the order of their labels, and would be taken by position", hint=hint)
    return list(range(1, width))

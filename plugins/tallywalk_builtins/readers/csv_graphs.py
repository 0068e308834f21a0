"""A table as a graph: an edge in each row."""

from collections.abc import Iterator
from typing import Any

from tallywalk import Reading, SpecError
from tallywalk_builtins.readers.cells import refuse_mixed_columns, values_of
from tallywalk_builtins.readers.counts_line import all_vertices, counts_in, may_be_counts
from tallywalk_builtins.readers.graphs import GraphBuilder, GraphOptions, parallel_question, repeated_pair
from tallywalk_builtins.readers.headers import end_columns, has_no_text
from tallywalk_builtins.readers.labels import vertices_of
from tallywalk_builtins.readers.matrices import adjacency_question, may_be_adjacency
from tallywalk_builtins.readers.sheets import PICK_COLUMNS, Sheet

INDEX_NAMES = ("", "unnamed: 0")  # as pandas writes an index, and as it writes one that it has read back
ID_NAMES = ("id", "key", "index", "edge", "edge_id", "edgeid", "edge id", "link", "no", "nr", "#")


def table_graph(sheet: Sheet, chosen: list[int] | None, options: GraphOptions, labels: str | None) -> Reading:
    """`chosen` are the columns of the ends, and perhaps of the weights."""
    names = [name.lower() for name in sheet.names]
    columns = chosen or _edge_columns(sheet, names)
    if len(columns) not in (2, 3):
        hint = f"{PICK_COLUMNS} For an adjacency matrix, write `as: adjacency`."
        raise SpecError(f"a graph needs two columns of ends and may have one of weights, not {len(columns)}", hint=hint)
    refuse_mixed_columns(sheet, columns)
    ends = list(zip(*map(sheet.column, columns[:2])))
    if sheet.layout.header is None and not names and may_be_counts(list(filter(None, sheet.rows[0])), ends[1:]):
        hint = "Write `header: true` beside `file:` if it is one, or `header: false` if it is an edge."
        raise sheet.refusal(0, "the first row may be a header that counts the vertices and edges", hint)
    vertex = vertices_of((label for pair in ends for label in pair if label), labels)
    ids = [column for column, name in enumerate(names) if name in ID_NAMES and column not in columns]
    if ids and options.multigraph is None and (pair := repeated_pair(ends, bool(options.directed))):
        raise parallel_question(pair)

    builder, counts = GraphBuilder(options), counts_in(names)
    builder.add_vertices(all_vertices(counts.vertices, set(vertex.values())) if counts else vertex.values())
    attributes = dict(_attribute_columns(sheet, columns, with_others=not chosen))
    for row, (u, v) in enumerate(ends):
        try:
            if not (u and v):
                raise SpecError("an edge needs both of its ends")
            found = {name: values[row] for name, values in attributes.items() if values[row] is not None}
            builder.add_edge(vertex[u], vertex[v], found)
        except SpecError as error:
            raise error.at(sheet.lines.place(sheet.line_numbers[row])) from None
    if counts:
        builder.check_edge_count(counts.edges, len(ends))
    return builder.reading(*sheet.remarks, f"ends in columns {columns[0]} and {columns[1]}")


def _edge_columns(sheet: Sheet, names: list[str]) -> list[int]:
    """The ends, and the weights if there are any."""
    width = len(sheet.rows[0])
    columns = [column for column in range(width) if column or not names or names[0] not in INDEX_NAMES]
    if ends := end_columns(names):
        others = [column for column in columns if column not in ends and names[column] not in ID_NAMES]
        if "weight" in names:
            return [*ends, names.index("weight")]
        return ends + others if len(others) == 1 and has_no_text(sheet.column(others[0])) else ends
    is_labelled = sheet.names[1:] == sheet.column(0)
    if is_labelled or (len(columns) == len(sheet.rows) and may_be_adjacency(sheet.only(columns).rows)):
        raise adjacency_question("pick the ends with `columns: [...]`")
    if len(columns) == 3 == width and _may_number_rows(sheet, names):
        hint = "Write `columns: [1, 2]` beside `file:` if it does, or `columns: [0, 1, 2]` for two ends and a weight."
        raise SpecError("the first column may number the edges", hint=hint)
    return columns


def _may_number_rows(sheet: Sheet, names: list[str]) -> bool:
    if names and names[0] != "0":
        return names[0] in ID_NAMES or (names[2] != "weight" and _runs_from(sheet, (0, 1)))
    return _runs_from(sheet, (0,))


def _runs_from(sheet: Sheet, starts: tuple[int, ...]) -> bool:
    """Whether the first column counts up, while the last could hold labels."""
    counts_up = any(all(row[0] == str(k) for k, row in enumerate(sheet.rows, start)) for start in starts)
    return counts_up and (not has_no_text(sheet.column(2)) or all(map(str.isdigit, sheet.column(2))))


def _attribute_columns(sheet: Sheet, columns: list[int], with_others: bool) -> Iterator[tuple[str, list[Any]]]:
    for column, name in enumerate(sheet.names if with_others else ()):
        if column not in columns[:2] and name.lower() not in (*INDEX_NAMES, "weight"):
            try:
                yield name, [value for (value,) in values_of(sheet.only([column]), numbers_only=False)]
            except SpecError:  # dates and the like stay text, which stops only a spec that takes them for numbers
                yield name, sheet.column(column)
    if columns[2:]:
        weights = sheet.only(columns[2:])
        for row in weights.rows:
            row[:] = filter(None, row)
        yield "weight", [row[0] if row else None for row in values_of(weights, numbers_only=True)]

"""Edge lists: on each line two labels, and then more columns or NetworkX's dict of attributes, if any."""

import ast
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from tallywalk import Reading, SpecError
from tallywalk_builtins.readers.counts_line import all_vertices, counts_in, may_be_counts
from tallywalk_builtins.readers.edge_rows import Row, split_rows
from tallywalk_builtins.readers.graphs import Attributes, GraphBuilder, GraphOptions, sides
from tallywalk_builtins.readers.headers import end_columns
from tallywalk_builtins.readers.konect import Konect, read_konect
from tallywalk_builtins.readers.labels import vertices_of
from tallywalk_builtins.readers.lines import Lines
from tallywalk_builtins.readers.matrix_market import BANNER, read_matrix_market
from tallywalk_builtins.readers.values import DECIMAL, INTEGER, check_option, number, shown

LONGEST_DICT = 10_000
NUMPY_SCALAR = re.compile(r"\bnp\.(?:float|u?int)[0-9]+\(([^()]*)\)")  # how NumPy 2 prints a number inside a dict
MEANT_AS_NUMBER = re.compile(r"\W?[0-9]")


def read_edge_list(
    path: Path,
    loops: str = "refuse",
    directed: bool = False,
    multigraph: bool | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    hash: str | None = None,
    labels: str | None = None,
) -> Reading:
    check_option("header", header, (True, False, None))
    options, lines = GraphOptions(loops, directed, multigraph), Lines(path, separators=",;|")
    if BANNER.match(lines.text):
        return read_matrix_market(path, "graph", loops, directed, multigraph)
    with lines:
        rows, line_numbers = split_rows(lines, delimiter, hash)
    if not rows:
        raise SpecError("the file lists no edges")
    konect, counts, remarks = read_konect(lines), None, []
    with lines.at(line_numbers[0]):
        if header:
            first = rows.pop(0)
            _check_names(first, rows)
            counts, remarks = counts_in(first), [f"header {shown(' '.join(first))}"]
        elif header is None and not konect.kind:
            _refuse_likely_header(rows[0], rows[1:])
    header_line = line_numbers.pop(0) if header else 0
    _check_widths(lines, rows, line_numbers)

    left, right, vertices = _vertices(rows, konect, labels)
    if konect.is_multigraph:
        options = options.keeping(((left[row[0]], right[row[1]]) for row in rows), konect.kind == "asym")
    builder = GraphBuilder(options)
    builder.add_vertices(all_vertices(counts.vertices, vertices) if counts else vertices)
    # Parted at blanks, a third column of text is more likely the rest of a label.
    may_be_text = delimiter is not None or all(map(INTEGER.fullmatch, left))
    weighted = not may_be_text or any(MEANT_AS_NUMBER.match(row[2]) for row in rows if len(row) > 2)
    for row, line_number in zip(rows, line_numbers):
        try:
            builder.add_edge(left[row[0]], right[row[1]], _attributes(row[2:], weighted) if len(row) > 2 else None)
        except SpecError as error:
            raise error.at(lines.place(line_number)) from None
    if counts or konect.sizes:
        with lines.at(header_line or konect.line_number):
            builder.check_edge_count(counts.edges if counts else konect.sizes[0], len(rows))
    return builder.reading(*remarks, *["two sides"] * (konect.kind == "bip"))


def _refuse_likely_header(first: Row, rows: list[Row]) -> None:
    """A title, names or counts, read as an edge, would change Z without a sign."""
    hint = "Write `header: true` beside `file:` if it is one, or `header: false` if it is an edge."
    if may_be_counts(first, rows):
        raise SpecError("the first line may be a header that counts the vertices and edges", hint=hint)
    if not rows or all(map(DECIMAL.fullmatch, first[:2])) or first[-1].startswith("{"):
        return
    ends = set(first[:2])
    above_weights = len(first) > 2 and not DECIMAL.fullmatch(first[2]) and DECIMAL.fullmatch(rows[0][-1])
    if end_columns(first) or above_weights or all(ends.isdisjoint(row[:2]) for row in rows):  # a name would not recur
        raise SpecError("the first line may be a header that names the columns", hint=hint)


def _check_names(names: Row, rows: list[Row]) -> None:
    is_indexed = not counts_in(names) and all(len(row) > len(names) and row[0] == str(k) for k, row in enumerate(rows))
    if end_columns(names) not in (None, [0, 1]) or (is_indexed and len(rows) > 1):
        hint = "Save it as CSV without an index, whose columns can be chosen by name."
        raise SpecError("by this header, the ends of the edges are not the first two columns", hint=hint)


def _check_widths(lines: Lines, rows: list[Row], line_numbers: list[int]) -> None:
    """A weight may be missing. Longer lines of unequal length are lists of neighbours, or labels with blanks."""
    for row, line_number in zip(rows, line_numbers):
        if len(row) < 2 or not (row[0] and row[1]) or row[1].startswith(("{'", "{}")):
            raise SpecError("this line is not understood: expected two labels", lines.place(line_number))
        if len(row) != len(rows[0]) and max(len(row), len(rows[0])) > 3:
            cause = f"this line has {len(row)} columns, but line {line_numbers[0]} has {len(rows[0])}"
            hint = "Each line is one edge. Labels that hold blanks need tabs between them."
            raise SpecError(cause, lines.place(line_number), hint)


def _vertices(
    rows: list[Row], konect: Konect, kind: str | None
) -> tuple[dict[str, Any], dict[str, Any], Collection[Any]]:
    """The vertex for each label of the first column, the same for the second, and all the vertices."""
    if konect.kind != "bip":
        vertex = vertices_of((label for row in rows for label in row[:2]), kind)
        seen = dict.fromkeys(vertex.values())
        return vertex, vertex, all_vertices(konect.sizes[1], seen) if konect.sizes else seen.keys()
    left, right = (vertices_of((row[column] for row in rows), kind) for column in (0, 1))
    both: list[Collection[Any]] = [set(left.values()), set(right.values())]
    both = list(map(all_vertices, konect.sizes[1:], both)) or both
    return (
        {label: ("left", u) for label, u in left.items()},
        {label: ("right", v) for label, v in right.items()},
        sides(*map(sorted, both)),
    )


def _attributes(words: Row, weighted: bool) -> Attributes | None:
    if words == ("{}",):
        return None
    if words[-1].startswith("{"):
        if len(words) == 1 and len(words[0]) <= LONGEST_DICT:
            with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
                if isinstance(found := ast.literal_eval(NUMPY_SCALAR.sub(r"\1", words[0])), dict):
                    return found
        hint = "Labels that hold blanks need tabs between them." if len(words) > 1 else ""
        raise SpecError(f"expected a dict such as {{'weight': 2}}, not {shown(' '.join(words))}", hint=hint)
    attributes: Attributes = {}
    for column, word in enumerate(words, 3):
        if column == 3 and weighted and word:
            if not DECIMAL.fullmatch(word):
                hint = "If it is text, name what parts the columns with `delimiter:` beside `file:`."
                raise SpecError(f"the third column, an edge's weight, must be a number, not {shown(word)}", hint=hint)
            attributes["weight"] = number(word, "a weight")
        elif word:
            attributes[f"column{column}"] = number(word, "a value") if DECIMAL.fullmatch(word) else word
    return attributes

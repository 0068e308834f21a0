"""A square matrix as a graph: each entry other than 0 is an edge, and its weight."""

from collections.abc import Sequence
from typing import Any

from tallywalk import Reading, SpecError
from tallywalk_builtins.readers.graphs import GraphBuilder, GraphOptions


def is_square(rows: Any) -> bool:
    return isinstance(rows, list) and all(isinstance(row, list) and len(row) == len(rows) for row in rows)


def may_be_adjacency(rows: Any) -> bool:
    """Two or three edges may form a square too, but seldom one with only zeros on its diagonal."""
    return is_square(rows) and len(rows) > 1 and all(row[k] in (0, "0", "0.0") for k, row in enumerate(rows))


def adjacency_question(other_answer: str) -> SpecError:
    hint = f"Write `as: adjacency` beside `file:` if it is, or {other_answer} if each row is an edge."
    return SpecError("this square table may be an adjacency matrix", hint=hint)


def adjacency_graph(rows: Any, options: GraphOptions, vertices: Sequence[Any] = ()) -> Reading:
    """Without `vertices` they are numbered from 0."""
    if not is_square(rows) or not all(type(entry) in (int, float, bool) for row in rows for entry in row):
        raise SpecError("an adjacency matrix is a square of numbers")
    vertices = vertices or range(len(rows))
    entries = [(i, j, entry) for i, row in enumerate(rows) for j, entry in enumerate(row) if entry]
    is_symmetric = all(rows[j][i] == entry for i, j, entry in entries)
    if options.directed is None and not is_symmetric:
        hint = "Write `directed: true` beside `file:` to keep the directions, or `directed: false` to ignore them."
        raise SpecError("the adjacency matrix is not symmetric", hint=hint)
    if options.multigraph:
        raise SpecError("a matrix cannot list parallel edges: its entries are weights")
    builder = GraphBuilder(options)
    builder.add_vertices(vertices)
    for i, j, entry in entries:
        if options.directed or not is_symmetric or i <= j:
            builder.add_edge(vertices[i], vertices[j], {"weight": entry})
    return builder.reading("from an adjacency matrix")

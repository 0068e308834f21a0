"""Gset and QUBO lists: a line of counts, and then a term `I J VALUE` on each line."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from tallywalk import Reading, SpecError, limits
from tallywalk_builtins.readers.graphs import GraphBuilder, GraphOptions, parallel_question
from tallywalk_builtins.readers.lines import Lines
from tallywalk_builtins.readers.values import count, index, number


def read_gset(path: Path, loops: str = "refuse", multigraph: bool | None = None) -> Reading:
    """`N M`, then M edges on the vertices 1 to N."""
    builder, listed = GraphBuilder(GraphOptions(loops, multigraph=multigraph)), 0
    with Lines(path) as lines:
        content = _content(lines)
        vertex_count, declared = _counts(next(content, []))
        header = lines.number
        builder.add_vertices(range(1, vertex_count + 1))
        for words in content:
            u, v = _ends(words, 1, vertex_count)
            builder.add_edge(u, v, {"weight": number(words[2], "a weight")})
            listed += 1
    with lines.at(header):
        builder.check_edge_count(declared, listed)
    return builder.reading()


def read_qubo(path: Path, multigraph: bool | None = None) -> Reading:
    """A graph in which a vertex's `weight` is its linear term, and an edge's is the term of its two ends."""
    builder = GraphBuilder(GraphOptions(multigraph=multigraph))
    graph, linear, listed = builder.graph, {}, 0
    with Lines(path) as lines:
        content = _content(lines)
        variables, declared = _qubo_header(first := next(content, []))
        header = lines.number
        if declared is not None:
            builder.add_vertices(variables)
        for words in chain([first] if declared is None else [], content):
            u, v = _ends(words, variables.start, variables.stop - 1)
            value, listed = number(words[2], "a term"), listed + 1
            if u != v:
                if multigraph is None and graph.has_edge(u, v):  # both halves of a symmetric matrix may count
                    raise parallel_question((u, v))
                builder.add_edge(u, v, {"weight": value})
            elif u in linear:
                raise SpecError(f"variable {u} has a linear term already")
            else:
                linear[u] = value
    if declared not in (None, listed):
        raise SpecError(f"the header declares {declared} terms, but the file lists {listed}", lines.place(header))
    graph.add_nodes_from([(vertex, {"weight": linear.get(vertex, 0)}) for vertex in chain(graph, linear)])
    return builder.reading()


def _qubo_header(words: list[str]) -> tuple[range, int | None]:
    """The variables' numbers, and how many terms there are. A bare list of terms says neither."""
    match words:
        case ["p", "qubo", _, size, linear, quadratic]:
            terms = sum(count(word, "a number of terms", limits.FILE_ITEMS) for word in (linear, quadratic))
            return range(count(size, "the number of variables", limits.FILE_VERTICES)), terms
        case [_, _, _]:
            return range(limits.FILE_VERTICES), None
        case [_, _]:
            variable_count, terms = _counts(words)
            return range(1, variable_count + 1), terms
    raise SpecError("expected `p qubo 0 VARIABLES LINEAR QUADRATIC`, `VARIABLES TERMS` or a term `I J VALUE`")


def _content(lines: Lines) -> Iterator[list[str]]:
    return (words for words in lines if words[0][0] not in "#%c")


def _counts(words: list[str]) -> tuple[int, int]:
    if len(words) != 2:
        raise SpecError("expected the header `VERTICES EDGES`")
    return (
        count(words[0], "the number of vertices", limits.FILE_VERTICES),
        count(words[1], "the number of edges", limits.FILE_ITEMS),
    )


def _ends(words: list[str], first: int, last: int) -> tuple[int, int]:
    if len(words) != 3:
        raise SpecError("this line is not understood: expected `I J VALUE`")
    return index(words[0], "vertex", first, last), index(words[1], "vertex", first, last)

"""DIMACS (.col) and PACE (.gr) graphs: a `p` line with the counts, then edges on the vertices 1 to N."""

from pathlib import Path

from tallywalk import Reading, SpecError, limits
from tallywalk_builtins.readers.graphs import GraphBuilder, GraphOptions
from tallywalk_builtins.readers.lines import Lines
from tallywalk_builtins.readers.values import Parsed, count, index, number


def read_col(path: Path, loops: str = "refuse") -> Reading:
    """Edges are `e U V`, and `n V VALUE` gives a vertex the attribute `value`."""
    return _read(path, loops, tagged=True)


def read_gr(path: Path, loops: str = "refuse") -> Reading:
    """Edges are bare pairs."""
    return _read(path, loops, tagged=False)


def _read(path: Path, loops: str, tagged: bool) -> Reading:
    builder = GraphBuilder(GraphOptions(loops))
    with Lines(path) as lines:
        content = (words for words in lines if words[0][0] != "c")
        vertex_count, declared = _header(next(content, []), tagged)
        header = lines.number
        builder.add_vertices(range(1, vertex_count + 1))
        vertex = Parsed(lambda word: index(word, "vertex", 1, vertex_count))
        listed = 0
        for words in content:
            if (len(words) == 3 and words[0] == "e") if tagged else len(words) == 2:
                builder.add_edge(vertex[words[-2]], vertex[words[-1]])
                listed += 1
            elif tagged and len(words) == 3 and words[0] == "n":
                value = number(words[2], "a vertex's value")
                if builder.graph.nodes[vertex[words[1]]].setdefault("value", value) != value:
                    raise SpecError(f"vertex {vertex[words[1]]} has another value already")
            else:
                expected = "`e U V`, `n V VALUE`" if tagged else "a pair `U V`"
                raise SpecError(f"this line is not understood: expected {expected} or a comment that starts with `c`")
    with lines.at(header):
        builder.check_edge_count(declared, listed)
    return builder.reading()


def _header(words: list[str], tagged: bool) -> tuple[int, int]:
    if len(words) != 4 or words[0] != "p":
        raise SpecError(f"expected the header `p {'edge' if tagged else 'tw'} VERTICES EDGES` before any edge")
    if words[1] == "sp":
        raise SpecError("`p sp` is a directed shortest-path file, which is not supported")
    if tagged and words[1] not in ("edge", "edges", "col"):
        raise SpecError(f"`p {words[1][:20]}` is another problem: a graph starts with `p edge` or `p col`")
    return (
        count(words[2], "the number of vertices", limits.FILE_VERTICES),
        count(words[3], "the number of edges", limits.FILE_ITEMS),
    )

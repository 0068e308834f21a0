"""DIMACS (.col) and PACE (.gr) graphs: a `p` line with the counts, then edges on the vertices 1 to N."""

from pathlib import Path
from typing import TYPE_CHECKING

from tallywalk import SpecError, limits
from tallywalk_builtins.readers.graphs import GraphBuilder
from tallywalk_builtins.readers.lines import Lines
from tallywalk_builtins.readers.values import Parsed, count, integer, number, shown

if TYPE_CHECKING:
    import networkx


def read_col(path: Path, loops: str = "refuse") -> "networkx.Graph":
    """Edges are `e U V`, and `n V VALUE` gives a vertex the attribute `value`."""
    return _read(path, loops, tagged=True)


def read_gr(path: Path, loops: str = "refuse") -> "networkx.Graph":
    """Edges are bare pairs."""
    return _read(path, loops, tagged=False)


def _read(path: Path, loops: str, tagged: bool) -> "networkx.Graph":
    builder = GraphBuilder(loops)
    with Lines(path) as lines:
        content = (words for words in lines if words[0][0] != "c")
        vertex_count, declared = _header(next(content, []), tagged)
        header = lines.place()
        builder.add_vertices(range(1, vertex_count + 1))
        vertex = Parsed(lambda word: _vertex(word, vertex_count))
        listed = 0
        for words in content:
            if (len(words) == 3 and words[0] == "e") if tagged else len(words) == 2:
                builder.add_edge(vertex[words[-2]], vertex[words[-1]])
                listed += 1
            elif tagged and len(words) == 3 and words[0] == "n":
                builder.graph.nodes[vertex[words[1]]]["value"] = number(words[2], "a vertex's value")
            else:
                expected = "`e U V`, `n V VALUE`" if tagged else "a pair `U V`"
                raise SpecError(f"this line is not understood: expected {expected} or a comment that starts with `c`")

    # Files count lines, edges, or both directions of each edge, with or without their self-loops.
    edges, looped = builder.edge_count, len(builder.looped)
    if declared not in (listed, edges, edges + looped, 2 * edges, 2 * edges + looped, 2 * (edges + looped)):
        cause = f"the header declares {declared} edges, but the file lists {listed} ({edges + looped} distinct)"
        raise SpecError(cause, header, "Is the file truncated?" if declared > listed else "")
    return builder.graph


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


def _vertex(word: str, vertex_count: int) -> int:
    if not 1 <= (vertex := integer(word, "a vertex")) <= vertex_count:
        raise SpecError(f"vertex {shown(vertex)} is out of range: the header declares 1 to {vertex_count}")
    return vertex

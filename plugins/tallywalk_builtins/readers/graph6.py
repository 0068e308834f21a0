"""graph6 and sparse6: a graph on each line, with the vertices 0 to N - 1."""

import re
from pathlib import Path

from tallywalk import Reading, SpecError, limits
from tallywalk_builtins.readers.graphs import GraphOptions, declared_graph
from tallywalk_builtins.readers.lines import Lines
from tallywalk_builtins.readers.values import shown

# NetworkX would take characters below `?` for bits.
GRAPH = re.compile(r"(?:>>graph6<<|>>sparse6<<)?(?P<code>:?[?-~]+)")
MOST_VERTICES = 258_047  # a size that starts with ~~ is larger


def read_graph6(
    path: Path, instance: int | None = None, loops: str = "refuse", multigraph: bool | None = None
) -> Reading:
    import networkx

    options = GraphOptions(loops, multigraph=multigraph)
    with Lines(path) as lines:
        total, position, chosen = 0, 1 if instance is None else instance, ("", 0)
        for total, _ in enumerate(lines, 1):
            if not (found := GRAPH.fullmatch(lines.line.strip())):
                raise SpecError("this line is not a graph in graph6 or sparse6")
            if total == position:
                chosen = found["code"], lines.number
    code, line_number = chosen
    if not total:
        raise SpecError("the file holds no graph")
    if not code or type(position) is not int or (instance is None and total > 1):
        fault = "" if instance is None else f", and {shown(instance)} does not pick one"
        hint = f"Choose one with `instance:` beside `file:`: a position from 1 to {total}."
        raise SpecError(f"the file holds {total:,} graph{'s' * (total > 1)}{fault}", hint=hint)
    with lines.at(line_number):
        if len(code) > limits.PACKED_GRAPH_LENGTH or code.lstrip(":").startswith("~~"):
            most = f"{limits.PACKED_GRAPH_LENGTH:,} characters or {MOST_VERTICES:,} vertices"
            raise SpecError(f"the graph passes the limit of {most}", hint="Save a large graph as an edge list.")
        try:
            graph = (networkx.from_sparse6_bytes if code[0] == ":" else networkx.from_graph6_bytes)(code.encode())
        except (networkx.NetworkXError, IndexError):
            raise SpecError("the length of this line does not fit its number of vertices; is it truncated?") from None
        remarks = [f"graph {position} of {total:,}"] * (total > 1)
        return declared_graph(
            list(graph.nodes(data=True)), list(graph.edges(data=True)), options, False, True, *remarks
        )

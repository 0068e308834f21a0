"""GML, parsed by NetworkX once its numbers are spelt in NetworkX's way."""

import re
import warnings
from pathlib import Path

from tallywalk import Place, Reading, SpecError
from tallywalk_builtins.readers.graphs import GraphOptions, declared_graph
from tallywalk_builtins.readers.labels import declared_vertices
from tallywalk_builtins.readers.lines import read_markup
from tallywalk_builtins.readers.values import real

# Strings and comments come first, so that nothing inside them is taken for the others.
TOKENS = re.compile(
    r'"[^"]*"|#.*|(?P<graph>\bgraph\s*\[)|(?P<parallel>\bmultigraph\s+1\b|\bkey\s)'
    r"|(?<![\w.])(?:(?P<decimal>[0-9.]++[eE][+-]?[0-9]+)|(?P<special>(?i:inf|infinity|nan)))(?![\w.])"
)


def read_gml(
    path: Path, loops: str = "refuse", directed: bool | None = None, multigraph: bool | None = None
) -> Reading:
    """Vertices are the nodes' labels if each has its own, or else their ids."""
    import networkx

    options, seen = GraphOptions(loops, directed, multigraph), set()

    def respelt(token: re.Match[str]) -> str:
        kind, is_first = token.lastgroup, token.lastgroup not in seen
        seen.add(kind)
        if kind == "graph" and is_first:  # NetworkX refuses an edge that is listed twice, except in a multigraph
            return f"{token[0]} multigraph 1 "
        if kind == "decimal":  # without a point, it reads 1e-05 as 1 and an attribute e
            return f"{real(token[0], 'a value'):.17e}"
        return token[0][:3].upper() if kind == "special" else token[0]

    lines = [line.rstrip() for line in TOKENS.sub(respelt, read_markup(path)).split("\n")]
    try:
        with warnings.catch_warnings(action="ignore"):
            source = networkx.parse_gml(lines, label="id")
    except Exception as error:  # a malformed file surfaces from NetworkX as almost any exception
        position = re.search(r"at \((\d+)", str(error)[-60:])
        place = Place(str(path), int(position[1]) if position else 0)
        raise SpecError(f"the file is not valid GML: {str(error)[:200]}", place) from None
    labels = {node: str(label) for node, label in source.nodes(data="label") if label is not None}
    by_id = len(set(labels.values())) < len(source)
    remarks = ["vertices named by id, as their labels repeat or are missing"] * (by_id and bool(labels))
    labels = {node: str(node) for node in source} if by_id else labels
    named = declared_vertices(labels.values())
    vertices = [(named[labels[node]], attributes) for node, attributes in source.nodes(data=True)]
    links = [(named[labels[u]], named[labels[v]], attributes) for u, v, attributes in source.edges(data=True)]
    by_igraph = any(line.startswith('Creator "igraph') for line in lines[:5])  # it writes each edge once, unmarked
    return declared_graph(vertices, links, options, source.is_directed(), "parallel" in seen or by_igraph, *remarks)

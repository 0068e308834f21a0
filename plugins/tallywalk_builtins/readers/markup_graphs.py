"""GraphML, GML and node-link JSON: formats that declare their vertices and whether edges have a direction."""

import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tallywalk import Place, SpecError, limits
from tallywalk.compiler.files import read_text
from tallywalk_builtins.readers.graphs import GraphBuilder, vertices_of
from tallywalk_builtins.readers.values import check_option, shown

if TYPE_CHECKING:
    import networkx

Attributes = dict[str, Any]


def read_graphml(path: Path, loops: str = "refuse", directed: bool | None = None) -> "networkx.Graph":
    """Vertices are the nodes' ids."""
    import networkx

    text = _markup(path)
    if "<!ENTITY" in text:
        raise SpecError("XML entities are not supported")
    graphs = len(re.findall(r"<graph[\s>/]", text))
    if graphs > 1:  # NetworkX would keep the first and say nothing
        raise SpecError(f"the file holds {graphs} graphs, side by side or nested; save the one to count on its own")
    source = _parse(path, "GraphML", lambda: networkx.parse_graphml(text.lstrip(), force_multigraph=True))
    for *_, attributes in source.edges(data=True):  # NetworkX reads the declared defaults without applying them
        attributes.update(source.graph.get("edge_default", {}) | attributes)
    return _rebuild(source, {node: node for node in source}, loops, directed)


def read_gml(path: Path, loops: str = "refuse", directed: bool | None = None) -> "networkx.Graph":
    """Vertices are the nodes' labels if each has its own, or else their ids."""
    import networkx

    # NetworkX refuses an edge that is listed twice, except in a multigraph.
    text = re.sub(r"\bgraph\s*\[", r"\g<0> multigraph 1 ", _markup(path), count=1)
    lines = [line.rstrip() for line in text.split("\n")]
    source = _parse(path, "GML", lambda: networkx.parse_gml(lines, label="id"))
    labels = {node: str(label) for node, label in source.nodes(data="label") if label is not None}
    if len(set(labels.values())) < len(source):
        labels = {node: str(node) for node in source}
    return _rebuild(source, labels, loops, directed)


def declared_graph(
    vertices: Sequence[tuple[Any, Attributes]],
    edges: Sequence[tuple[Any, Any, Attributes]],
    is_directed: bool,
    loops: str,
    directed: bool | None,
) -> "networkx.Graph":
    """The option `directed` overrides what the file says, and must be given if that changes the number of edges."""
    check_option("directed", directed, (True, False, None))
    builder = GraphBuilder(loops, is_directed if directed is None else directed)
    builder.add_vertices(vertices)
    for u, v, attributes in edges:
        builder.add_edge(u, v, attributes)
        if directed is None and is_directed and builder.graph.has_edge(v, u):
            hint = "Write `directed: false` beside `file:` to make them one edge, or `directed: true` to keep both."
            raise SpecError(
                f"the graph is directed, and has edges both ways between {shown(u)} and {shown(v)}", hint=hint
            )
    return builder.graph


def _markup(path: Path) -> str:
    text = read_text(path)
    if len(text) > limits.MARKUP_BYTES:
        cause = f"the file holds more than the limit of {limits.MARKUP_BYTES // 2**20} MiB for GraphML and GML"
        raise SpecError(cause, hint="Save a large graph as an edge list.")
    return text


def _parse(path: Path, language: str, parse: Callable[[], "networkx.Graph"]) -> "networkx.Graph":
    try:
        with warnings.catch_warnings(action="ignore"):
            return parse()
    except Exception as error:  # a malformed file surfaces from NetworkX as almost any exception
        position = re.search(r"(?:at \(|: line )(\d+)", str(error)[-60:])
        place = Place(str(path), int(position[1]) if position else 0)
        raise SpecError(f"the file is not valid {language}: {str(error)[:200]}", place) from None


def _rebuild(
    source: "networkx.Graph", labels: Mapping[Any, str], loops: str, directed: bool | None
) -> "networkx.Graph":
    vertex_of = vertices_of(labels.values())
    if len(set(vertex_of.values())) < len(vertex_of):  # `1` and `01` were declared as two vertices
        vertex_of = {label: label for label in vertex_of}
    vertex = {node: vertex_of[label] for node, label in labels.items()}
    if len(set(vertex.values())) < len(vertex):
        raise SpecError("two nodes have the same id")
    vertices = [(vertex[node], attributes) for node, attributes in source.nodes(data=True)]
    edges = [(vertex[u], vertex[v], attributes) for u, v, attributes in source.edges(data=True)]
    return declared_graph(vertices, edges, source.is_directed(), loops, directed)

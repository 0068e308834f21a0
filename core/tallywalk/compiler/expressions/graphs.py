"""What an expression can ask of a graph, and `graph(...)` itself. Graphs are NetworkX's."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

from tallywalk.compiler.expressions.containers import Edge, KeyedEdges, Listing, field, hashable, is_graph, items_of
from tallywalk.compiler.expressions.source import show, suggest
from tallywalk.compiler.expressions.work import ITEM, derive, spend, weigh
from tallywalk.errors import SpecError

GRAPH_ITEM = 50  # the steps charged for each vertex and edge of a new graph
LISTED_TWICE = "Its value is null, or two listings disagree. `multigraph: true` beside `file:` keeps parallel edges."


def nodes(graph: Any, data: Any = None, default: Any = None) -> Listing:
    spend(len(graph))
    return Listing(graph if data is None else _with_data(graph.nodes(data=True), "nodes", data, default))


def _edges(graph: Any) -> Listing:
    return edges(graph, keys=graph.is_multigraph())


def edges(graph: Any, data: Any = None, default: Any = None, keys: Any = False) -> Listing:
    """As in NetworkX, parallel edges are listed one by one, and `keys` tells them apart."""
    if keys and not graph.is_multigraph():
        raise SpecError("only a multigraph's edges have keys", hint="Write `multigraph: true` beside `file:`.")
    listed = iter(graph.edges(data=data is not None, **({"keys": True} if keys else {})))
    listed = listed if data is None else _with_data(listed, "edges", data, default)
    found = (KeyedEdges if keys else Listing)(listed if graph.is_directed() else map(Edge, listed))
    spend(ITEM * len(found))
    return found


def _with_data(listed: Iterable[Any], what: str, name: Any, default: Any) -> Iterator[tuple[Any, ...]]:
    """Each vertex or edge, followed by its attribute `name`."""
    if not isinstance(name, str):
        raise SpecError(f"data names an attribute of the {what}", hint=f"Write {what}(data='weight').")
    for *parts, attributes in listed:
        if (value := attributes.get(name, default)) is None:
            item = f"the vertex {show(parts[0])}" if what == "nodes" else f"the edge {show(tuple(parts[:2]))}"
            hint = LISTED_TWICE if name in attributes else f"Write {what}(data='{name}', default=1)."
            raise SpecError(f"{item} has no '{name}'", hint=hint)
        yield (*parts, value)


def _around(adjacency: Any, vertex: Any) -> Any:
    if vertex not in adjacency:
        raise SpecError(f"{show(vertex)} is not a vertex of this graph")
    spend(2 * len(around := adjacency[vertex]))
    return around


def _adjacency(graph: Any) -> dict[Any, Any]:
    return dict(graph.adjacency())


def _has_loops(graph: Any) -> bool:
    return any(vertex in around for vertex, around in graph.adjacency())


def _incidence(graph: Any) -> dict[Any, list[Any]]:
    incidence: dict[Any, list[Any]] = {vertex: [] for vertex in graph}
    for edge in derive(_edges, graph):
        incidence[edge[0]].append(edge)
        if edge[0] != edge[1]:
            incidence[edge[1]].append(edge)
    return incidence


def neighbors(graph: Any, vertex: Any) -> list[Any]:
    return list(_around(derive(_adjacency, graph), vertex))


def degree(graph: Any, vertex: Any) -> int:
    _around(derive(_adjacency, graph), vertex)
    return graph.degree(vertex)


def incident(graph: Any, vertex: Any) -> list[Any]:
    return _around(derive(_incidence, graph), vertex)


def _arcs(graph: Any, vertex: Any, end: int) -> list[Any]:
    if not graph.is_directed():
        raise SpecError("this graph is not directed", hint="Write incident(v), or graph(edges, directed=True).")
    return [edge for edge in incident(graph, vertex) if edge[end] == vertex]


METHODS: dict[str, Callable[..., Any]] = {
    "nodes": nodes,
    "edges": edges,
    "neighbors": neighbors,
    "degree": degree,
    "incident": incident,
    "in_edges": lambda graph, vertex: _arcs(graph, vertex, 1),
    "out_edges": lambda graph, vertex: _arcs(graph, vertex, 0),
    "is_directed": lambda graph: graph.is_directed(),
    "is_multigraph": lambda graph: graph.is_multigraph(),
    "has_loops": lambda graph: derive(_has_loops, graph),
}


@cache
def method(name: str) -> Callable[..., Any]:
    def call(graph: Any, /, *arguments: Any, **options: Any) -> Any:
        if not is_graph(graph):
            raise SpecError(f"{name}(...) needs a graph, not {show(graph)}")
        return METHODS[name](graph, *arguments, **options)

    return call


def attribute(value: Any, name: str) -> Any:
    """`value.name`: a graph's vertices or edges, or a record's field. Nothing else is reachable."""
    if not is_graph(value):
        return field(value, name)
    if name in ("nodes", "edges"):
        return derive(nodes if name == "nodes" else _edges, value)
    if name in METHODS:
        raise SpecError(f"{name} must be called", hint=f"Write {name}(...).")
    raise SpecError(f"a graph has no attribute '{name}'", hint=suggest(name, METHODS, "It has"))


def build_graph(edges: Any, nodes: Any = (), directed: Any = False, multigraph: Any = False) -> Any:
    import networkx

    edges, nodes = weigh(items_of(edges)), weigh(items_of(nodes))
    spend(GRAPH_ITEM * (len(edges) + len(nodes)))
    kinds = (networkx.MultiGraph, networkx.MultiDiGraph) if multigraph else (networkx.Graph, networkx.DiGraph)
    graph = kinds[bool(directed)]()
    graph.add_nodes_from((hashable(vertex), {}) for vertex in nodes)
    for edge in map(hashable, edges):
        if not isinstance(edge, tuple) or len(edge) not in (2, 3):
            raise SpecError(f"an edge is (u, v) or (u, v, weight), not {show(edge)}")
        if len(edge) == 3 and graph.get_edge_data(*edge[:2], default={}).get("weight", edge[2]) != edge[2]:
            hint = "For a weight each way, add directed=True; for parallel edges, multigraph=True."
            raise SpecError(f"the edge {show(edge[:2])} is given two different weights", hint=hint)
        graph.add_edge(edge[0], edge[1], **({"weight": edge[2]} if len(edge) == 3 else {}))
    return graph

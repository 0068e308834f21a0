"""Graphs in JSON: a list of edges, NetworkX's node-link and adjacency forms, or a dict of neighbours."""

from collections import Counter
from typing import Any

from tallywalk import Reading, SpecError
from tallywalk_builtins.readers.graphs import Attributes, GraphOptions, Link, declared_graph
from tallywalk_builtins.readers.labels import declared_vertices
from tallywalk_builtins.readers.values import shown

GRAPH_FORMS = (
    'A graph is a list of [u, v] or [u, v, weight]; {"nodes": [{"id": ...}]} with "edges", "links" or "adjacency"; '
    "or a dict from each vertex to its neighbours."
)


def json_graph(data: Any, options: GraphOptions) -> Reading:
    parts = data if isinstance(data, dict) else {"edges": data}
    forms = [name for name in ("edges", "links", "adjacency") if name in parts]
    if not forms and parts and "nodes" not in parts:
        return _from_neighbours(parts, options)
    nodes = parts.get("nodes", [])
    if len(forms) != 1 or not isinstance(nodes, list) or not isinstance(listed := parts[forms[0]], list):
        raise SpecError("the data is not a graph", hint=GRAPH_FORMS)
    is_directed, is_multigraph = (_flag(parts, name) for name in ("directed", "multigraph"))
    vertices = list(map(_vertex, nodes))
    if forms == ["adjacency"]:
        if len(listed) != len(vertices) or not all(isinstance(around, list) for around in listed):
            raise SpecError('"adjacency" must hold a list of neighbours for each of the "nodes"')
        links = [(u, *_vertex(neighbour)) for (u, _), around in zip(vertices, listed) for neighbour in around]
        links = links if is_directed else _once(links)
    else:
        links = list(map(_link, listed))
        vertices = vertices or [(end, {}) for end in dict.fromkeys(end for link in links for end in link[:2])]
    return declared_graph(vertices, links, options, is_directed, is_multigraph)


def _from_neighbours(data: dict[str, Any], options: GraphOptions) -> Reading:
    """JSON's keys are text, so a neighbour 1 is the vertex "1". The form cannot say whether it is directed."""
    named, links = declared_vertices(data), []
    for label, around in data.items():
        if not isinstance(around, list | dict):
            raise SpecError("the data is not a graph", hint=GRAPH_FORMS)
        for other in around:
            attributes = around[other] if isinstance(around, dict) else {}
            if str(other) not in named or not isinstance(attributes, dict):
                raise SpecError(f"{shown(other)} is not a vertex with a dict or list of its own", hint=GRAPH_FORMS)
            is_keyed = attributes and all(key.isdigit() and isinstance(each, dict) for key, each in attributes.items())
            parallel = [each | {"key": key} for key, each in attributes.items()] if is_keyed else [attributes]
            links += [(named[label], named[str(other)], each) for each in parallel]
    vertices: list[tuple[Any, Attributes]] = [(vertex, {}) for vertex in named.values()]
    return declared_graph(vertices, links if options.directed else _once(links), options, bool(options.directed), False)


def _once(links: list[Link]) -> list[Link]:
    """Each end lists an undirected edge, so leave out a listing that mirrors an earlier one."""
    unmatched: Counter[tuple[Any, Any, str]] = Counter()
    kept = []
    for u, v, attributes in links:
        if unmatched[v, u, text := repr(sorted(attributes.items()))]:
            unmatched[v, u, text] -= 1
        else:
            unmatched[u, v, text] += 1
            kept.append((u, v, attributes))
    return kept


def _flag(parts: dict[str, Any], name: str) -> bool:
    if parts.get(name) not in (True, False, None):
        raise SpecError(f'"{name}" must be true or false, not {shown(parts[name])}')
    return bool(parts.get(name))


def _vertex(node: Any) -> tuple[Any, Attributes]:
    return (_label(node.pop("id")), node) if isinstance(node, dict) and "id" in node else (_label(node), {})


def _link(link: Any) -> Link:
    match link:
        case {"source": _, "target": _}:
            return _label(link.pop("source")), _label(link.pop("target")), link
        case {"from": _, "to": _}:
            return _label(link.pop("from")), _label(link.pop("to")), link
        case [u, v]:
            return _label(u), _label(v), {}
        case [u, v, int() | float() as weight]:
            return _label(u), _label(v), {"weight": weight}
        case [u, v, dict() as attributes]:
            return _label(u), _label(v), attributes
    raise SpecError(f"{shown(link)} is not an edge", hint=GRAPH_FORMS)


def _label(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_label, value))
    if value is None or isinstance(value, dict) or value != value:
        raise SpecError(f"{shown(value)} cannot name a vertex", hint=GRAPH_FORMS)
    return value

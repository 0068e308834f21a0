"""JSON, as plain data or as a graph."""

import json
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tallywalk import Place, SpecError, limits
from tallywalk_builtins.readers.lines import Lines
from tallywalk_builtins.readers.markup_graphs import declared_graph
from tallywalk_builtins.readers.values import check_option, real, shown

if TYPE_CHECKING:
    import networkx

GRAPH_FORMS = (
    "A graph is a list of [u, v] or [u, v, weight], "
    'or {"nodes": [{"id": ...}], "edges": [{"source": ..., "target": ...}]}.'
)


def read_json(path: Path, as_: str = "data", loops: str = "refuse", directed: bool | None = None) -> Any:
    check_option("as", as_, ("data", "graph"))
    lines = Lines(path, separators=",:[{")
    try:
        data = json.loads(lines.text, object_pairs_hook=_object, parse_float=_real, parse_constant=_real)
    except json.JSONDecodeError as error:
        place = Place(lines.file, error.lineno, error.colno, lines.place(error.lineno).text)
        raise SpecError(f"the file is not valid JSON: {error.msg}", place) from None
    except ValueError:
        raise SpecError("an integer has too many digits") from None
    except RecursionError:
        raise _too_deep() from None
    _check_depth(data)
    return _graph(data, loops, directed) if as_ == "graph" else data


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        raise SpecError(f"duplicate key {shown(Counter(key for key, _ in pairs).most_common(1)[0][0])}")
    return result


def _real(word: str) -> float:
    return real(word, "a value")


def _check_depth(data: Any) -> None:
    level = [data]
    for _ in range(limits.JSON_DEPTH + 1):
        containers = (
            item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list)
        )
        level = [child for container in containers for child in container]
    if level:
        raise _too_deep()


def _too_deep() -> SpecError:
    return SpecError(f"the data is nested deeper than the limit of {limits.JSON_DEPTH} levels")


def _graph(data: Any, loops: str, directed: bool | None) -> "networkx.Graph":
    parts = data if isinstance(data, dict) else {"edges": data}
    nodes, links = parts.get("nodes", []), parts.get("edges", parts.get("links"))
    if not isinstance(nodes, list) or not isinstance(links, list):
        raise SpecError("the data is not a graph", hint=GRAPH_FORMS)
    vertices = dict(map(_vertex, nodes))
    edges = [_edge(link) for link in links]
    for end in (end for edge in edges for end in edge[:2] if end not in vertices):
        if nodes:
            raise SpecError(f'an edge ends at {shown(end)}, which is not among the "nodes"')
        vertices[end] = {}
    return declared_graph(list(vertices.items()), edges, parts.get("directed") is True, loops, directed)


def _vertex(node: Any) -> tuple[Any, dict[str, Any]]:
    return (_label(node.pop("id")), node) if isinstance(node, dict) and "id" in node else (_label(node), {})


def _edge(link: Any) -> tuple[Any, Any, dict[Any, Any]]:
    match link:
        case {"source": u, "target": v, **attributes}:
            return _label(u), _label(v), attributes
        case [u, v]:
            return _label(u), _label(v), {}
        case [u, v, int() | float() as weight]:
            return _label(u), _label(v), {"weight": weight}
    raise SpecError(f"{shown(link)} is not an edge", hint=GRAPH_FORMS)


def _label(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_label, value))
    if value is None or isinstance(value, dict):
        raise SpecError(f"{shown(value)} cannot name a vertex", hint=GRAPH_FORMS)
    return value

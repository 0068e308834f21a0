"""GraphML. NetworkX's reader is not used: it ignores defaults, and merges nodes or edges that share an id."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from tallywalk import Place, Reading, SpecError, limits
from tallywalk_builtins.readers.graphs import Attributes, GraphOptions, declared_graph, have_own_ids
from tallywalk_builtins.readers.labels import declared_vertices
from tallywalk_builtins.readers.lines import read_markup
from tallywalk_builtins.readers.values import integer, real, shown

TRUTHS = {"true": True, "1": True, "false": False, "0": False}


def _truth(word: str, what: str) -> bool:
    if word.lower() not in TRUTHS:
        raise SpecError(f"{what} must be true or false, not {shown(word)}")
    return TRUTHS[word.lower()]


def _float(word: str, what: str) -> float:
    return float(word) if word.lower() in ("inf", "+inf", "-inf", "infinity", "-infinity", "nan") else real(word, what)


PARSERS: dict[str, Callable[[str, str], Any]] = {
    "boolean": _truth,
    **dict.fromkeys(("int", "long", "integer"), integer),
    **dict.fromkeys(("float", "double"), _float),
}


class _Key(NamedTuple):
    name: str
    type: str
    domain: str
    default: str | None

    def value(self, text: str) -> Attributes:
        """The attribute, or none if a number is left empty."""
        if self.type not in PARSERS:
            return {self.name: text}
        return {self.name: PARSERS[self.type](text.strip(), shown(self.name))} if text.strip() else {}


def read_graphml(
    path: Path, loops: str = "refuse", directed: bool | None = None, multigraph: bool | None = None
) -> Reading:
    """Vertices are the nodes' ids."""
    options, text = GraphOptions(loops, directed, multigraph), read_markup(path)
    root = _root(path, text)
    if len(graphs := root.findall(".//{*}graph")) != 1:
        raise SpecError(f"the file holds {len(graphs)} graphs; save the one to count on its own, with none nested")
    if root.find(".//{*}hyperedge") is not None:
        raise SpecError("hyperedges are not supported")
    keys = {key.get("id"): _key(key) for key in root.iterfind("{*}key")}
    nodes, edges = root.findall(".//{*}node"), root.findall(".//{*}edge")
    default = "true" if graphs[0].get("edgedefault") == "directed" else "false"
    directions = {_truth(edge.get("directed", default), "`directed`") for edge in edges} or {TRUTHS[default]}
    if len(directions) > 1 and directed is not False:
        hint = "Write `directed: false` beside `file:` to ignore the directions."
        raise SpecError("some edges are directed and some are not", hint=hint)
    named = declared_vertices(_required(node, "id") for node in nodes)
    vertices = [(named[node.get("id", "")], found) for node, found in zip(nodes, _attributes(nodes, "node", keys))]
    links = []
    for edge, found in zip(edges, _attributes(edges, "edge", keys)):
        u, v = _required(edge, "source"), _required(edge, "target")
        links.append((named.get(u, u), named.get(v, v), found))
    ids = [{"id": edge.get("id")} for edge in edges]  # kept apart, as an edge may have an attribute `id` too
    has_own_ids = have_own_ids(((u, v, name) for (u, v, _), name in zip(links, ids)), all(directions))
    by_igraph = "<!-- Created by igraph" in text[:1000]  # it writes each edge once, with no id
    return declared_graph(vertices, links, options, all(directions), has_own_ids or by_igraph)


def _root(path: Path, text: str) -> Element:
    if "<!ENTITY" in text:
        raise SpecError("XML entities are not supported")
    try:
        return ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise SpecError(f"the file is not valid GraphML: {error}", Place(str(path), error.position[0])) from None


def _key(key: Element) -> _Key:
    name = key.get("attr.name") or key.get("id", "")
    return _Key(name, key.get("attr.type", "string"), key.get("for", "all"), key.findtext("{*}default"))


def _required(element: Element, name: str) -> str:
    if (value := element.get(name)) is None:
        raise SpecError(f"a node or an edge has no `{name}`")
    return value


def _attributes(elements: list[Element], domain: str, keys: dict[str | None, _Key]) -> list[Attributes]:
    defaults: Attributes = {}
    for key in keys.values():
        if key.default is not None and key.domain in (domain, "all"):
            defaults |= key.value(key.default)
    if len(defaults) * len(elements) > limits.FILE_ITEMS:
        raise SpecError(
            f"with its defaults written out, the file has more than the limit of {limits.FILE_ITEMS:,} values"
        )
    return [defaults | _data(element, keys) for element in elements]


def _data(element: Element, keys: dict[str | None, _Key]) -> Attributes:
    found: Attributes = {}
    for data in element.iterfind("{*}data"):
        if (key := keys.get(data.get("key"))) is None:
            raise SpecError(f"the key {shown(data.get('key'))} is used but not declared")
        if len(data):  # yEd's drawing, with the label inside it
            labels = (part.text for part in data.iter() if part.tag.endswith(("NodeLabel", "EdgeLabel")))
            found.setdefault("label", next(labels, None))
        elif key.name in found:
            raise SpecError(f"a node or an edge has two values of {shown(key.name)}")
        else:
            found |= key.value(data.text or "")
    return found

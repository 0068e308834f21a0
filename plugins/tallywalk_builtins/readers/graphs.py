"""The rules that hold for a graph from any file."""

import re
import unicodedata
from collections.abc import Collection, Hashable, Iterable
from typing import Any

from tallywalk import SpecError, limits
from tallywalk_builtins.readers.values import INTEGER, check_option, shown

WHOLE_LABEL = re.compile(rf"{INTEGER.pattern}(?:\.0|\.00)?")  # a table of floats writes vertex 7 as 7.0


class GraphBuilder:
    """An edge listed twice is one edge, and a self-loop is refused unless `loops` is "drop"."""

    def __init__(self, loops: str = "refuse", directed: bool = False) -> None:
        import networkx

        check_option("loops", loops, ("refuse", "drop"))
        check_option("directed", directed, (True, False))
        self.graph: networkx.Graph = networkx.DiGraph() if directed else networkx.Graph()
        self.edge_count = 0
        self.looped: set[Hashable] = set()
        self._drop_loops = loops == "drop"

    def add_vertices(self, vertices: Collection[Any]) -> None:
        """Labels, or (label, attributes) pairs."""
        check_vertex_count(len(vertices))
        self.graph.add_nodes_from(vertices)

    def add_edge(self, u: Hashable, v: Hashable, attributes: dict[str, Any] | None = None) -> None:
        if u == v:
            if not self._drop_loops:
                hint = "To leave self-loops out, write `loops: drop` beside `file:`."
                raise SpecError(f"vertex {shown(u)} has a self-loop", hint=hint)
            self.looped.add(u)
        elif not self.graph.has_edge(u, v):
            self.edge_count += 1
            if self.edge_count > limits.FILE_EDGES:
                raise SpecError(f"the graph has more than the limit of {limits.FILE_EDGES:,} edges")
            self.graph.add_edge(u, v)
            if attributes:
                self.graph.get_edge_data(u, v).update(attributes)
        elif attributes:
            # Where two listings disagree neither is right. None stops a spec that uses the value, and no other.
            known = self.graph.get_edge_data(u, v)
            known.update(
                {name: value if known.get(name, value) == value else None for name, value in attributes.items()}
            )


def check_vertex_count(count: int) -> None:
    if count > limits.FILE_VERTICES:
        raise SpecError(f"the graph has more than the limit of {limits.FILE_VERTICES:,} vertices")


def vertices_of(labels: Iterable[str]) -> dict[str, Any]:
    """The vertex for each label, in order of first use: integers if all of them are, or else text."""
    vertices: dict[str, None] = {}
    for label in labels:
        if label not in vertices:
            vertices[label] = None
            check_vertex_count(len(vertices))
    if all(map(WHOLE_LABEL.fullmatch, vertices)):
        return {label: int(label.partition(".")[0]) for label in vertices}
    return {label: unicodedata.normalize("NFC", label) for label in vertices}  # an accent has two spellings

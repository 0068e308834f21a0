"""The rules that hold for a graph from any file."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from tallywalk import Reading, SpecError, limits
from tallywalk.wording import counted
from tallywalk_builtins.readers.values import check_option, shown

Attributes = dict[str, Any]
Link = tuple[Any, Any, Attributes]  # an edge as a file lists it

PARALLEL = "Write `multigraph: true` beside `file:` to count each, or `multigraph: false` to make them one edge."


@dataclass(frozen=True)
class GraphOptions:
    """What the spec says beside `file:`. None leaves it to the file."""

    loops: str = "refuse"
    directed: bool | None = None
    multigraph: bool | None = None

    def __post_init__(self) -> None:
        check_option("loops", self.loops, ("refuse", "drop"))
        check_option("directed", self.directed, (True, False, None))
        check_option("multigraph", self.multigraph, (True, False, None))

    def keeping(self, ends: Iterable[Sequence[Any]], is_directed: bool) -> "GraphOptions":
        """For a file that marks each of these listings as an edge of its own."""
        if self.multigraph is not None or not (pair := repeated_pair(ends, is_directed)):
            return self
        if bool(self.directed) != is_directed:  # then edges that run both ways may or may not be parallel too
            raise parallel_question(pair)
        return replace(self, multigraph=True)


def repeated_pair(ends: Iterable[Sequence[Any]], is_directed: bool) -> tuple[Any, Any] | None:
    """The first two vertices that are joined a second time."""
    seen = set()
    for u, v, *_ in ends:
        if u != v and ((u, v) in seen or (not is_directed and (v, u) in seen)):
            return u, v
        seen.add((u, v))
    return None


def parallel_question(pair: tuple[Any, Any]) -> SpecError:
    return SpecError(f"the file may hold parallel edges between {shown(pair[0])} and {shown(pair[1])}", hint=PARALLEL)


class GraphBuilder:
    """An edge listed twice is one edge, except in a multigraph. A self-loop is refused unless `loops` is "drop"."""

    def __init__(self, options: GraphOptions) -> None:
        import networkx

        simple, multiple = (networkx.Graph, networkx.DiGraph), (networkx.MultiGraph, networkx.MultiDiGraph)
        self.graph: networkx.Graph = (multiple if options.multigraph else simple)[bool(options.directed)]()
        self.edge_count = 0
        self.looped: Counter[Hashable] = Counter()
        self._options, self._merged = options, 0

    def add_vertices(self, vertices: Collection[Any]) -> None:
        """Labels, or (label, attributes) pairs."""
        check_vertex_count(len(vertices))
        self.graph.add_nodes_from(vertices)

    def add_edge(self, u: Hashable, v: Hashable, attributes: Attributes | None = None) -> None:
        if u == v:
            if self._options.loops != "drop":
                hint = "To leave self-loops out, write `loops: drop` beside `file:`."
                raise SpecError(f"vertex {shown(u)} has a self-loop", hint=hint)
            self.looped[u] += 1
        elif self._options.multigraph or not self.graph.has_edge(u, v):
            self.edge_count += 1
            if self.edge_count > limits.FILE_EDGES:
                raise SpecError(f"the graph has more than the limit of {limits.FILE_EDGES:,} edges")
            key = self.graph.add_edge(u, v)
            if attributes:
                self.graph.edges[(u, v) if key is None else (u, v, key)].update(attributes)
        else:
            self._merged += 1
            if attributes:
                # Where two listings disagree neither is right. None stops a spec that uses the value, and no other.
                known = self.graph.get_edge_data(u, v)
                known.update(
                    {name: value if known.get(name, value) == value else None for name, value in attributes.items()}
                )

    def check_edge_count(self, declared: int | None, listed: int) -> None:
        """Files count lines, edges, or both directions of each edge, with or without their self-loops."""
        edges, looped = self.edge_count, len(self.looped)
        tallies = (listed, edges, edges + looped, 2 * edges, 2 * edges + looped, 2 * (edges + looped))
        if declared is not None and declared not in tallies:
            cause = f"the header declares {declared} edges, but the file lists {listed} ({edges + looped} distinct)"
            raise SpecError(cause, hint="Is the file truncated?" if declared > listed else "")

    def reading(self, *remarks: str) -> Reading:
        changes = {
            "parallel edges kept": self._options.multigraph,
            f"{counted(self._merged, 'repeated edge')} merged": self._merged,
            f"{counted(self.looped.total(), 'self-loop')} dropped": self.looped,
        }
        return Reading(self.graph, [*(words for words, happened in changes.items() if happened), *remarks])


def declared_graph(
    vertices: Sequence[tuple[Any, Attributes]],
    links: Sequence[Link],
    options: GraphOptions,
    is_directed: bool,
    is_multigraph: bool,
    *remarks: str,
) -> Reading:
    """For a format that lists its vertices and says what kind of graph it holds. `options` override what it says."""
    known: set[Hashable] = set()
    for vertex, _ in vertices:
        if vertex in known:
            raise SpecError(f"two nodes have the id {shown(vertex)}")
        known.add(vertex)
    for end in (end for link in links for end in link[:2] if end not in known):
        raise SpecError(f"an edge ends at {shown(end)}, which is not among the nodes")
    asked = options.directed is not None
    options = options if asked else replace(options, directed=is_directed)
    if is_multigraph or have_own_ids(links, is_directed):
        options = options.keeping(links, is_directed)
    builder = GraphBuilder(options)
    builder.add_vertices(vertices)
    for u, v, attributes in links:
        builder.add_edge(u, v, attributes)
        if is_directed and not asked and builder.graph.has_edge(v, u):
            cause = f"the graph is directed, and has edges both ways between {shown(u)} and {shown(v)}"
            hint = "Write `directed: true` beside `file:` to keep both, or `directed: false` to make them one edge."
            raise SpecError(cause, hint=hint)
    return builder.reading(*remarks)


def have_own_ids(links: Iterable[Link], is_directed: bool) -> bool:
    """Whether two edges with the same ends differ in their id or key."""
    names: dict[Hashable, Any] = {}
    for u, v, attributes in links:
        name = attributes.get("id"), attributes.get("key")
        if names.setdefault((u, v) if is_directed else frozenset((u, v)), name) != name:
            return True
    return False


def sides(left: Iterable[Any], right: Iterable[Any]) -> list[tuple[Any, Attributes]]:
    """The vertices of a bipartite graph whose sides are numbered apart."""
    return [(("left", u), {"bipartite": 0}) for u in left] + [(("right", v), {"bipartite": 1}) for v in right]


def check_vertex_count(count: int) -> None:
    if count > limits.FILE_VERTICES:
        raise SpecError(f"the graph has more than the limit of {limits.FILE_VERTICES:,} vertices")

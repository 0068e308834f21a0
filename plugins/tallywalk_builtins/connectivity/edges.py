"""`connected(G, edges)`: true when the edges, whatever their direction, join all vertices of G, or its `terminals`."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tallywalk import UNSET, Diagram, Factor, KernelData, Maybe, Model, SpecError, Tables, Unknown
from tallywalk.model import Compiled
from tallywalk_builtins.connectivity import frontier
from tallywalk_builtins.connectivity.records import EDGES, HEADER, TERMINALS, VERTICES, edges_of

USAGE = "Write it as connected(G, [e for e in G.edges if x[e]]), with variables only after `if`."
FOR_VERTICES = "For chosen vertices, write connected_vertices(G, [v for v in G.nodes if x[v]])."
ALWAYS = Unknown((), np.array(True))
# The kernels. To the first, an edge that reads UNSET is present, and each further set of terminals is a violation.
JOINED, APART, SHARE = range(3)


def bind(graph: Any, edges: Any, terminals: Any = None) -> tuple[list[int], KernelData]:
    if not hasattr(graph, "nodes") or not isinstance(edges, Iterable):
        raise SpecError("connected takes a graph and a list of edges", hint=USAGE)
    if not isinstance(terminals, Iterable | None) or isinstance(terminals, str):
        raise SpecError("the terminals of connected are a list of vertices")
    joined = list(graph.nodes if terminals is None else terminals)
    for vertex in joined:
        if isinstance(vertex, Unknown | Maybe) or vertex not in graph:
            shown = "that depends on variables" if isinstance(vertex, Unknown | Maybe) else f"{vertex!r:.60}"
            raise SpecError(f"connected got the terminal {shown}, which is not a vertex of the graph")
    vertices = {vertex: position for position, vertex in enumerate(dict.fromkeys([*joined, *graph.nodes]))}
    items = conditional_items(edges)
    ends = [_ends(edge, vertices) for edge, _ in items]
    variables, ints = with_conditions(
        [len(vertices), len(set(joined)), len(items)], ends, [present for _, present in items]
    )
    return variables, KernelData(ints, scratch=len(vertices))


def conditional_items(items: Iterable[Any]) -> list[tuple[Any, Unknown]]:
    return [(item.item, item.present) if isinstance(item, Maybe) else (item, ALWAYS) for item in items]


def with_conditions(
    start: list[int], heads: Sequence[Sequence[int]], conditions: Sequence[Unknown]
) -> tuple[list[int], NDArray[np.int64]]:
    """The variables read; and `start`, then a record for each head and its condition, then the truth tables."""
    tables_start = len(start) + sum(len(head) + 2 + 2 * len(each.variables) for head, each in zip(heads, conditions))
    positions: dict[int, int] = {}
    table_starts: dict[bytes, int] = {}
    records, tables = list(start), bytearray()
    for head, present in zip(heads, conditions):
        table = np.array(present.values, bool, order="C")
        if (entries := table.tobytes()) not in table_starts:
            table_starts[entries] = tables_start + len(tables)
            tables += entries
        records += [*head, table_starts[entries], len(present.variables)]
        for variable, stride in zip(present.variables, table.strides):
            records += [positions.setdefault(variable, len(positions)), stride]
    return list(positions), np.array([*records, *tables], np.int64)


def _ends(edge: Any, vertices: Mapping[Any, int]) -> tuple[int, int]:
    parts = edge if isinstance(edge, tuple | list) else [edge]
    if any(isinstance(part, Unknown) for part in parts):
        raise SpecError("the ends of an edge in connected cannot depend on variables", hint=USAGE)
    try:
        u, v = parts[:2]
        return vertices[u], vertices[v]
    except (KeyError, TypeError, ValueError):
        cause = f"connected got {edge!r:.60}, which is not a pair of the graph's vertices"
        raise SpecError(cause, hint=f"{USAGE}\n{FOR_VERTICES}") from None


def _components(kind: int) -> Callable[..., tuple[int, float]]:
    """A kernel that finds the components by union-find in `scratch`, and then answers as its `kind` does."""

    def score(
        values: NDArray[np.uint16], ints: NDArray[np.int64], reals: NDArray[np.float64], scratch: NDArray[np.int64]
    ) -> tuple[int, float]:
        components, with_terminals, cursor = ints[VERTICES], ints[TERMINALS], HEADER
        for vertex in range(components):
            scratch[vertex] = vertex
        for _ in range(ints[EDGES]):
            if with_terminals <= 1:
                break
            u, v, entry, arity = ints[cursor], ints[cursor + 1], ints[cursor + 2], ints[cursor + 3]
            cursor += 4
            undecided = False
            for _ in range(arity):
                value = values[ints[cursor]]
                undecided = undecided or value == UNSET
                entry += value * ints[cursor + 1]
                cursor += 2
            if undecided or ints[entry]:
                # Rem's algorithm: a parent is never above its child, and the two paths are spliced as they are walked.
                while scratch[u] != scratch[v]:
                    if scratch[u] < scratch[v]:
                        u, v = v, u
                    above = scratch[u]
                    scratch[u] = scratch[v]
                    if above == u:  # a root is its component's least vertex, and the greater of two has gone
                        components, with_terminals = components - 1, with_terminals - int(u < ints[TERMINALS])
                        break
                    u = above
        if kind == JOINED:
            return max(with_terminals - 1, 0), 0.0
        if kind == APART or with_terminals <= 1:
            return int(with_terminals <= 1), 0.0
        return 0, (1 - components) * math.log(2) - math.log1p(-(2.0 ** (1 - with_terminals)))

    score.__qualname__ += f"_{kind}"
    return score


def cuts(ints: NDArray[np.int64], reals: NDArray[np.float64], sizes: NDArray[np.int64]) -> Iterator[Model]:
    """Falling apart, as a sum over the cuts that no edge crosses (Karp and Luby). Each vertex gets a side.

    A state weighs 1 / its number of such cuts at each. Case k has terminal k as the first on another side than 0.
    """
    first, is_crossed = len(sizes), ~np.eye(2, dtype=bool)
    uncrossed = (
        ([*scope, first + u, first + v], np.where(present[..., None, None] & is_crossed, -np.inf, 0.0))
        for u, v, scope, present in edges_of(ints, sizes)
    )
    share = Compiled("cuts", _share, np.arange(first), KernelData(ints, scratch=int(ints[VERTICES])))
    model = Model(np.append(sizes, np.full(ints[VERTICES], 2)), Tables.of(uncrossed), compiled=(share,))
    for terminal in range(1, ints[TERMINALS]):
        yield model.given(first + np.arange(terminal + 1), [0] * terminal + [1])


_share = Factor(bind, _components(SHARE), is_chance=True)
_apart = Factor(
    bind,
    _components(APART),
    is_constraint=True,
    cases=cuts,
    diagram=Diagram(frontier.ties, partial(frontier.layers, frontier.APART)),
)
connected = Factor(
    bind,
    _components(JOINED),
    partial=True,
    is_constraint=True,
    negation=_apart,
    diagram=Diagram(frontier.ties, partial(frontier.layers, frontier.JOINED)),
)

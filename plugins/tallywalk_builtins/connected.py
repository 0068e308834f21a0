"""`connected(G, edges)`: true when the edges, whatever their direction, join all the vertices of G.

`ints` holds the number of vertices, the number of edges, a record for each edge, and then the truth tables. A record
is the two ends, where the edge's table starts, the number of variables that it reads, and for each of those its
position in `values` and its stride in the table.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tallywalk import UNSET, Factor, KernelData, Maybe, SpecError, Unknown

USAGE = "Write it as connected(G, [e for e in G.edges if x[e]]), with variables only after `if`."
FOR_VERTICES = "For chosen vertices, write connected_vertices(G, [v for v in G.nodes if x[v]])."
ALWAYS = Unknown((), np.array(True))


def bind(graph: Any, edges: Any) -> tuple[list[int], KernelData]:
    if not hasattr(graph, "nodes") or not isinstance(edges, Iterable):
        raise SpecError("connected takes a graph and a list of edges", hint=USAGE)
    vertices = {vertex: position for position, vertex in enumerate(graph.nodes)}
    items = conditional_items(edges)
    ends = [_ends(edge, vertices) for edge, _ in items]
    variables, ints = with_conditions([len(vertices), len(items)], ends, [present for _, present in items])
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


def score(
    values: NDArray[np.uint16], ints: NDArray[np.int64], reals: NDArray[np.float64], scratch: NDArray[np.int64]
) -> tuple[int, float]:
    """The number of components less one, by union-find in `scratch`. An edge that reads UNSET is present."""
    components = ints[0]
    for vertex in range(components):
        scratch[vertex] = vertex
    cursor = 2
    for _ in range(ints[1]):
        if components <= 1:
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
                if above == u:
                    components -= 1
                    break
                u = above
    return max(components - 1, 0), 0.0


connected = Factor(bind, score, partial=True, is_constraint=True)

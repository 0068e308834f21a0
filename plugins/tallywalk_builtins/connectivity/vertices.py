"""`connected_vertices(G, vertices)`: true when the edges of G among those vertices join them all, or there are none.

`ints` holds the number of vertices, the number of items, where each vertex's neighbours start (and the last end), the
neighbours, and then a record for each item and the truth tables, as for `connected` but with one vertex to a record.
"""

from collections.abc import Iterable
from itertools import accumulate, chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tallywalk import UNSET, Factor, KernelData, SpecError
from tallywalk_builtins.connectivity.edges import conditional_items, with_conditions

USAGE = "Write it as connected_vertices(G, [v for v in G.nodes if x[v]]), with variables only after `if`."
OUT, UNDECIDED, CHOSEN = 0, 1, 2


def bind(graph: Any, vertices: Any) -> tuple[list[int], KernelData]:
    if not hasattr(graph, "nodes") or not isinstance(vertices, Iterable):
        raise SpecError("connected_vertices takes a graph and a list of its vertices", hint=USAGE)
    positions = {vertex: position for position, vertex in enumerate(graph.nodes)}
    items = conditional_items(vertices)
    for vertex, _ in items:
        if vertex not in graph:
            raise SpecError(f"connected_vertices got {vertex!r:.60}, which is not a vertex of the graph", hint=USAGE)
    undirected = graph.to_undirected(as_view=True)
    around = [sorted(positions[other] for other in undirected[vertex]) for vertex in positions]
    starts = accumulate(map(len, around), initial=3 + len(positions))
    start = [len(positions), len(items), *starts, *chain.from_iterable(around)]
    variables, ints = with_conditions(start, [[positions[v]] for v, _ in items], [present for _, present in items])
    return variables, KernelData(ints, scratch=2 * len(positions))


def score(
    values: NDArray[np.uint16], ints: NDArray[np.int64], reals: NDArray[np.float64], scratch: NDArray[np.int64]
) -> tuple[int, float]:
    """The number of components with a chosen vertex, less one. A vertex that reads UNSET may join others.

    `scratch` holds each vertex's standing, and then the stack of the search.
    """
    count = ints[0]
    for vertex in range(count):
        scratch[vertex] = OUT
    cursor = ints[2 + count]
    for _ in range(ints[1]):
        vertex, entry, stop = ints[cursor], ints[cursor + 1], cursor + 3 + 2 * ints[cursor + 2]
        standing = CHOSEN
        for read in range(cursor + 3, stop, 2):
            if values[ints[read]] == UNSET:
                standing = UNDECIDED
            entry += values[ints[read]] * ints[read + 1]
        cursor = stop
        if standing == UNDECIDED or ints[entry]:
            scratch[vertex] = max(scratch[vertex], standing)
    components = 0
    for root in range(count):
        if scratch[root] == CHOSEN:
            components += 1
            scratch[root], scratch[count], top = OUT, root, count + 1
            while top > count:
                top -= 1
                vertex = scratch[top]
                for link in range(ints[2 + vertex], ints[3 + vertex]):
                    if scratch[ints[link]] != OUT:
                        scratch[ints[link]], scratch[top] = OUT, ints[link]
                        top += 1
    return max(components - 1, 0), 0.0


connected_vertices = Factor(bind, score, partial=True, is_constraint=True)

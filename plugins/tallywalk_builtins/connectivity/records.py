"""The data of `connected`.

`ints` holds the numbers of vertices, terminals and edges, a record for each edge, and then the truth tables. Terminals
are numbered first. A record is the two ends, where the edge's table starts, the number of variables that it reads, and
for each of those its position in `values` and its stride in the table.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from numpy.typing import NDArray

Array = NDArray[Any]
VERTICES, TERMINALS, EDGES, HEADER = range(4)


class Edge(NamedTuple):
    """It is `present[a, b]` when the variables of `scope` have those values."""

    u: int
    v: int
    scope: list[int]
    present: Array


def edges_of(ints: Array, sizes: Array) -> Iterator[Edge]:
    """Loops join nothing, and are left out."""
    cursor = HEADER
    for _ in range(ints[EDGES]):
        u, v, start, arity = ints[cursor : cursor + 4].tolist()
        scope, cursor = ints[cursor + 4 : cursor + 4 + 2 * arity : 2], cursor + 4 + 2 * arity
        if u != v:
            yield Edge(u, v, scope.tolist(), ints[start : start + sizes[scope].prod()].reshape(sizes[scope]) > 0)

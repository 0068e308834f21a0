"""A first line that gives the numbers of vertices and edges, above a list of edges that has no other header."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from tallywalk import SpecError
from tallywalk_builtins.readers.graphs import check_vertex_count
from tallywalk_builtins.readers.values import INTEGER


class Counts(NamedTuple):
    vertices: int
    edges: int | None


def counts_in(words: Sequence[str]) -> Counts | None:
    """From `N`, `N M` or `N N M`. With N = 0 they are pandas's numbers for the columns."""
    words = [word for word in words if word]
    if not (0 < len(words) <= 3 and all(map(INTEGER.fullmatch, words))) or len(set(words[:-1])) > 1:
        return None
    return Counts(int(words[0]), int(words[-1]) if words[1:] else None) if int(words[0]) > 0 else None


def may_be_counts(first: Sequence[str], rows: Sequence[Sequence[str]]) -> bool:
    """Whether the first line would serve as the counts of these edges, even if some of them were cut off."""
    if not rows or not (counts := counts_in(first)):
        return False
    if counts.edges is None:
        return True
    labels = {label for row in rows for label in row[:2]}
    are_numbered = all(INTEGER.fullmatch(label) and 0 <= int(label) <= counts.vertices for label in labels)
    if len(rows) in (counts.edges, 2 * counts.edges) or len(first) < min(map(len, rows)):
        return are_numbered or len(labels) <= counts.vertices
    return are_numbered and counts.vertices < counts.edges


def all_vertices(count: int, seen: Collection[Any]) -> Collection[Any]:
    """The `count` vertices that a header declares. They start at 1 unless an edge names 0."""
    check_vertex_count(count)
    start = 0 if 0 in seen else 1
    numbered = range(start, start + count)
    if all(type(vertex) is int and vertex in numbered for vertex in seen):
        return numbered
    if len(set(seen)) != count:
        raise SpecError(f"the header declares {count} vertices, and the {len(set(seen))} labels are not their numbers")
    return seen

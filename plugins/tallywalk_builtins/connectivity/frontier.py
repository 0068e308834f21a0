"""`connected` as a decision diagram. A state says which frontier vertices are joined, and which to a terminal."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from tallywalk_builtins.connectivity.records import TERMINALS, VERTICES, Array, Edge, edges_of

OPEN, JOINED, APART = range(3)
WIDEST = 60  # vertices of a frontier


def ties(ints: Array, reals: Array, sizes: Array) -> list[list[int]] | None:
    """The variables at each vertex."""
    around = defaultdict(set)
    for edge in edges_of(ints, sizes):
        if len(edge.scope) > 1:
            return None
        for vertex in edge[:2]:
            around[vertex].update(edge.scope)
    return [sorted(variables) for variables in around.values() if variables]


def layers(accepted: int, ints: Array, reals: Array, sizes: Array, order: Array) -> Iterator[Array]:
    """After the first layer, state 0 is that the verdict is already the `accepted` one."""
    edges, terminals = _contracted(ints, sizes)
    read = defaultdict(list)
    for edge in edges:
        read[edge.scope[0]].append(edge)
    last = {vertex: variable for variable in order.tolist() for edge in read[variable] for vertex in edge[:2]}
    known = JOINED if len(terminals) <= 1 else APART if terminals.difference(last) else OPEN
    if known != OPEN:
        yield from (np.full((1, sizes[variable]), 0 if known == accepted else -1) for variable in order)
        return
    frontier, unmet = list[int](), set(terminals)
    labels, marks = np.zeros((1, 0), np.int8), np.zeros((1, 0), bool)
    for place, variable in enumerate(order.tolist()):
        fresh = list(dict.fromkeys(v for edge in read[variable] for v in edge[:2] if v not in frontier))
        if len(frontier := frontier + fresh) > WIDEST:
            return
        unmet.difference_update(fresh)
        size, added = sizes[variable], (len(labels), 1)
        labels = np.hstack([labels, np.tile(np.arange(labels.shape[1], len(frontier), dtype=np.int8), added)])
        marks = np.hstack([marks, np.tile(np.array([vertex in terminals for vertex in fresh], bool), added)])
        labels, marks = labels.repeat(size, axis=0), marks.repeat(size, axis=0)
        for edge in read[variable]:
            _join(labels, marks, frontier.index(edge.u), frontier.index(edge.v), np.resize(edge.present, len(labels)))
        stays = np.array([last[vertex] != variable for vertex in frontier], bool)
        verdicts = _verdicts(labels, marks, stays, bool(unmet))
        successors = np.where(verdicts == accepted, 0, -1)
        labels, marks, numbers = _distinct(labels[verdicts == OPEN][:, stays], marks[verdicts == OPEN][:, stays])
        successors[verdicts == OPEN], frontier = 1 + numbers, [v for v, own in zip(frontier, stays) if own]
        yield np.vstack([np.zeros((min(place, 1), size), np.int64), successors.reshape(-1, size)])


def _contracted(ints: Array, sizes: Array) -> tuple[list[Edge], set[int]]:
    """The edges that read a variable, and the terminals, once the edges that are always there are contracted."""
    from networkx.utils import UnionFind

    edges, merged = list(edges_of(ints, sizes)), UnionFind(range(ints[VERTICES]))
    for edge in edges:
        if edge.present.all():
            merged.union(edge.u, edge.v)
    moved = (edge._replace(u=merged[edge.u], v=merged[edge.v]) for edge in edges if edge.present.any())
    return [edge for edge in moved if edge.u != edge.v], {merged[vertex] for vertex in range(ints[TERMINALS])}


def _join(labels: Array, marks: Array, one: int, other: int, where: Array) -> None:
    both = ((labels == labels[:, [one]]) | (labels == labels[:, [other]])) & where[:, None]
    marks |= both & (marks[:, [one]] | marks[:, [other]])
    np.copyto(labels, labels[:, [one]], where=both)


def _verdicts(labels: Array, marks: Array, stays: Array, is_any_unmet: bool) -> Array:
    """The terminals are joined once one component has them all, and apart once one with only some is closed."""
    bits = np.where(marks, 1 << labels.astype(np.int64), 0)
    marked, staying = np.bitwise_or.reduce(bits, axis=1), np.bitwise_or.reduce(bits[:, stays], axis=1)
    return np.select([(np.bitwise_count(marked) == 1) & (not is_any_unmet), marked != staying], [JOINED, APART], OPEN)


def _distinct(labels: Array, marks: Array) -> tuple[Array, Array, Array]:
    """With each component named by its first place: the distinct states, and the number of each given one."""
    if not labels.size:
        return labels[:1], marks[:1], np.zeros(len(labels), np.int64)
    firsts, rows = np.zeros((len(labels), WIDEST), np.int8), np.arange(len(labels))
    for place in reversed(range(labels.shape[1])):
        firsts[rows, labels[:, place]] = place
    labels = np.take_along_axis(firsts, labels, axis=1)
    codes = np.ascontiguousarray(2 * labels + marks).view(f"V{labels.shape[1]}").ravel()
    _, chosen, numbers = np.unique(codes, return_index=True, return_inverse=True)
    return labels[chosen], marks[chosen], numbers

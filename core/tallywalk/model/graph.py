"""The graph that joins variables which share a factor."""

from typing import NamedTuple

import numpy as np

from tallywalk.jit import kernel
from tallywalk.model import Model
from tallywalk.model.factors import Array, starts_of
from tallywalk.model.flat import joined, owners, scopes

# A wider Sum or Compiled factor says little about which variables are near each other, and its clique is costly.
WIDEST_CLIQUE = 24


class Graph(NamedTuple):
    """The neighbours of v are neighbours[starts[v] : starts[v + 1]], in rising order."""

    starts: Array
    neighbours: Array


def graph_of_edges(count: int, ends: Array, other_ends: Array) -> Graph:
    """Loops and repeated edges are dropped."""
    codes = np.sort(np.concatenate([ends * count + other_ends, other_ends * count + ends]))
    sources, targets = np.divmod(codes[np.diff(codes, prepend=-1) > 0], max(count, 1))
    proper = sources != targets
    return Graph(starts_of(np.bincount(sources[proper], minlength=count)), targets[proper])


def local_scopes(model: Model) -> tuple[Array, Array]:
    """As `scopes`, for the factors on 2 to WIDEST_CLIQUE variables, not counting variables with one value."""
    starts, variables = scopes(model)
    factors, varies = owners(np.diff(starts)), model.sizes[variables] > 1
    widths = np.bincount(factors[varies], minlength=len(starts) - 1)
    local = (widths > 1) & (widths <= WIDEST_CLIQUE)
    return starts_of(widths[local]), variables[varies & local[factors]]


def graph_of_cliques(count: int, starts: Array, variables: Array) -> Graph:
    widths, ends, other_ends = np.diff(starts), [], []
    for width in np.flatnonzero(np.bincount(widths)).tolist():
        firsts = starts[:-1][widths == width, None]
        left, right = np.triu_indices(width, 1)
        ends.append(variables[firsts + left])
        other_ends.append(variables[firsts + right])
    return graph_of_edges(count, joined(ends), joined(other_ends))


def breadth_first(graph: Graph, seeds: Array) -> tuple[Array, Array]:
    """The order of a search that restarts at the first unseen of `seeds`, and each vertex's component."""
    order, labels = np.empty(len(seeds), np.int64), np.full(len(seeds), -1)
    _breadth_first(graph.starts, graph.neighbours, np.array(seeds, np.int64), order, labels)
    return order, labels


@kernel
def _breadth_first(starts: Array, neighbours: Array, seeds: Array, order: Array, labels: Array) -> None:
    head = tail = label = 0
    for seed in seeds:
        if labels[seed] >= 0:
            continue
        labels[seed], order[tail] = label, seed
        tail += 1
        while head < tail:
            for edge in range(starts[order[head]], starts[order[head] + 1]):
                if labels[neighbours[edge]] < 0:
                    labels[neighbours[edge]], order[tail] = label, neighbours[edge]
                    tail += 1
            head += 1
        label += 1

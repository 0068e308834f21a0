"""A bounding chain for matchings that resamples all the edges at a vertex together.

The model needs two-valued variables (the edges) and factors that each say "at most one of these" (the vertices). At
a vertex, each edge and "none" draw an exponential key, and the least key among the free options wins. An edge that
is free in only some of the possible states may or may not compete.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tallywalk.certify.from_the_past import Coupling, FromThePast, uniform_at
from tallywalk.certify.sampler import Unsuitable
from tallywalk.chains.kernels.arithmetic import draw_key
from tallywalk.clock import Clock
from tallywalk.jit import allocating_kernel, inlined
from tallywalk.model import Model
from tallywalk.model.factors import Array, starts_of
from tallywalk.model.flat import grouped, joined, owners
from tallywalk.model.patterns import AtMostOne

OUT, IN, UNKNOWN = 1, 2, 3  # the masks of an edge
NAME = 'a bounding chain that resamples each "at most one" group, as for matchings'


class Incidence(NamedTuple):
    vertex_starts: Array
    edges: Array  # by vertex
    edge_starts: Array
    vertices: Array  # by edge
    scales: Array  # 1 / activity


@inlined
def _tally(graph: Incidence, edge: int, status: int, change: int, counts: Array) -> None:
    for end in range(graph.edge_starts[edge], graph.edge_starts[edge + 1]):
        counts[graph.vertices[end], status] += change


@allocating_kernel
def _sweep(graph: Incidence, bounds: Array, seeds: Array, first: int, last: int) -> None:
    vertex_count = len(graph.vertex_starts) - 1
    counts, keys = np.empty((vertex_count, UNKNOWN + 1), np.int64), np.empty(bounds.shape[1])
    for sample in range(len(bounds)):
        statuses = bounds[sample]
        counts[:] = 0
        for edge in range(len(statuses)):
            _tally(graph, edge, statuses[edge], 1, counts)
        for time in range(first, last, -1):
            stream = draw_key(seeds[sample], time)
            for vertex in range(vertex_count):
                start, stop = graph.vertex_starts[vertex], graph.vertex_starts[vertex + 1]
                for place in range(start, stop):
                    _tally(graph, graph.edges[place], statuses[graph.edges[place]], -1, counts)
                cut = unmatched = -math.log(uniform_at(stream, len(graph.edges) + vertex))
                for place in range(start, stop):
                    edge, taken, doubtful = graph.edges[place], 0, 0
                    for end in range(graph.edge_starts[edge], graph.edge_starts[edge + 1]):
                        taken += counts[graph.vertices[end], IN]
                        doubtful += counts[graph.vertices[end], UNKNOWN]
                    keys[edge] = math.inf if taken else -math.log(uniform_at(stream, place)) * graph.scales[edge]
                    cut = cut if doubtful else min(cut, keys[edge])
                candidates = int(unmatched <= cut)
                for place in range(start, stop):
                    candidates += keys[graph.edges[place]] <= cut
                for place in range(start, stop):
                    edge = graph.edges[place]
                    statuses[edge] = OUT if keys[edge] > cut else IN if candidates == 1 else UNKNOWN
                    _tally(graph, edge, statuses[edge], 1, counts)


@dataclass(frozen=True, eq=False)
class VertexBlocks(Coupling):
    graph: Incidence
    chosen: Array  # the value that puts each edge in

    def sweep(self, bounds: Array, seeds: Array, first: int, last: int) -> float:
        _sweep(self.graph, bounds, seeds, first, last)
        return len(bounds) * (first - last) * float((20 + 5 * (ends := np.diff(self.graph.edge_starts))) @ ends)

    def states(self, bounds: Array, rng: np.random.Generator) -> Array:
        return np.where(bounds == IN, self.chosen, 1 - self.chosen)


def matching_sampler(model: Model, rng: np.random.Generator, clock: Clock) -> FromThePast:
    """An edge may have any number of ends, which covers set packing."""
    form = AtMostOne.of(model)
    if form is None or max(map(len, form.groups), default=0) <= 2:  # on pairs, single sites do as well for less
        raise Unsuitable
    grouped_edges = np.bincount(joined(form.groups), minlength=model.variable_count) > 0
    groups = [*form.groups, *np.flatnonzero(~grouped_edges)[:, None]]
    edges, degrees = joined(groups), [len(group) for group in groups]
    edge_starts, order = grouped(edges, model.variable_count)
    with np.errstate(over="ignore"):
        scales = np.exp(-form.log_activities)
    graph = Incidence(starts_of(degrees), edges, edge_starts, owners(degrees)[order], scales)
    chain = VertexBlocks(NAME, np.full(model.variable_count, UNKNOWN, np.uint8), graph, form.chosen)
    return FromThePast.tried(chain, model, rng, clock)

"""Orders in which to eliminate variables (first eliminated first), and what they cost."""

import math
from collections.abc import Iterator

import numpy as np

from tallywalk.jit import kernel
from tallywalk.model import Model
from tallywalk.model.factors import Array, starts_of
from tallywalk.model.flat import grouped, owners, ranks_of, scopes
from tallywalk.model.graph import graph_of_cliques, local_scopes
from tallywalk.model.greedy_orders import least_fill_order, least_front_order

FILL_EFFORT = 500_000
FILL_EFFORT_PER_VARIABLE = 30


def elimination_orders(model: Model) -> Iterator[tuple[str, Array]]:
    """A few named orders, the quickest to find first. Each takes time near linear in the size of the model."""
    yield "declared", np.arange(model.variable_count)[::-1].copy()
    factors = local_scopes(model)
    graph = graph_of_cliques(model.variable_count, *factors)
    if len(graph.neighbours) == 0:
        return
    sweep = least_front_order(graph, factors, model.sizes)
    yield "sweep", sweep
    order = least_fill_order(graph, sweep, FILL_EFFORT + FILL_EFFORT_PER_VARIABLE * model.variable_count)
    if not np.array_equal(order, sweep):
        yield "min-fill", order


def elimination_work(model: Model, order: Array, cap: float) -> float:
    """The entries of all buckets, were every factor a table; inf if that passes `cap`.

    A variable's bucket is a table over itself and the variables that it is joined to when it is eliminated.
    """
    count = model.variable_count
    starts, variables = scopes(model)
    varies = model.sizes[variables] > 1
    factors, ranks = owners(np.diff(starts))[varies], ranks_of(order)[variables[varies]]
    bucket_of = np.full(len(starts) - 1, count)
    np.minimum.at(bucket_of, factors, ranks)
    bucket_starts, members = grouped(bucket_of[factors], count)
    sizes, cap = model.sizes[order].astype(np.float64), min(float(cap), 1e300)
    widest = min(count, int(math.log2(max(cap, 1))) + 1)
    # Only the pages that the kernel reaches take memory.
    messages = np.empty(count * widest + count, np.int32)
    links = np.full((3, count), -1)
    return _work(bucket_starts, ranks[members], sizes, cap, messages, starts_of(np.zeros(count, np.int64)), links)


@kernel
def _work(starts: Array, members: Array, sizes: Array, cap: float, messages: Array, ends: Array, links: Array) -> float:
    """Variables are named by rank. Bucket b sends on messages[ends[b] : ends[b + 1]] to the first of them."""
    seen_in, first_child, next_sibling = links[0], links[1], links[2]
    work = 0.0
    for bucket in range(len(sizes)):
        seen_in[bucket] = bucket
        entries, end, parent = sizes[bucket], ends[bucket], len(sizes)
        child, first, last = -1, starts[bucket], starts[bucket + 1]
        while True:
            for position in range(first, last):
                variable = members[position] if child < 0 else messages[position]
                if seen_in[variable] != bucket:
                    seen_in[variable], messages[end] = bucket, variable
                    end += 1
                    entries *= sizes[variable]
                    parent = min(parent, variable)
            child = first_child[bucket] if child < 0 else next_sibling[child]
            if child < 0:
                break
            first, last = ends[child], ends[child + 1]
        work += entries
        if work > cap:
            return np.inf
        ends[bucket + 1] = end
        if parent < len(sizes):
            next_sibling[bucket], first_child[parent] = first_child[parent], bucket
    return work

"""Greedy elimination orders: least growth of the front, and least fill.

Each keeps its candidates' keys in a tournament tree, whose root is the least key. A key's low bits hold the
candidate's rank in an earlier order, which breaks ties.
"""

from typing import Any

import numpy as np

from tallywalk.jit import kernel, shared
from tallywalk.model.factors import Array
from tallywalk.model.flat import grouped, owners, ranks_of
from tallywalk.model.graph import Graph, breadth_first

RANK_BITS = 30
RANK_MASK = (1 << RANK_BITS) - 1
OUTSIDE = 1 << 61  # added to the key of a variable that is not yet in the front
GONE: Any = np.int64(1 << 62)  # a plain int would make Numba compile `_set_key` again, for that literal
SWEEPS = 3


def least_front_order(graph: Graph, factors: tuple[Array, Array], sizes: Array) -> Array:
    """An order whose front (the remaining neighbours of the eliminated variables) stays small.

    The first sweep starts at a far end of the graph. It grows from a point, but ends with a straight front, so each
    later sweep starts from where the last one ended. Sweeps take a variable at a time. Where factors are wider than
    pairs, others take a factor at a time, and so see that one step can free several variables.
    """
    count, (starts, variables) = len(sizes), factors
    order, _ = breadth_first(graph, np.arange(count))
    first_order = order = breadth_first(graph, order[::-1])[0]
    log_sizes, sweeps = np.log(sizes.astype(np.float64)), []
    for _ in range(SWEEPS):
        ties, order = order[::-1].copy(), np.empty_like(order)
        growth, tree = np.diff(graph.starts), np.full(2 * count, GONE)
        sweeps.append((_sweep_variables(*graph, log_sizes, ties, ranks_of(ties), growth, tree, order), order))
    widths = np.diff(starts)
    if widths.max() > 2:
        middles = np.add.reduceat(ranks_of(first_order)[variables], starts[:-1]) / widths
        log_work, taken = least_cut_order(starts, variables, log_sizes, np.argsort(middles, kind="stable"))
        last_uses = np.full(count, -1)
        np.maximum.at(last_uses, variables, np.repeat(ranks_of(taken), widths))
        sweeps.append((log_work, np.argsort(last_uses, kind="stable")))
    return min(sweeps, key=lambda sweep: sweep[0])[1]


def least_cut_order(starts: Array, links: Array, log_sizes: Array, order: Array) -> tuple[float, Array]:
    """Improve an `order` of items, so that few links are shared by items taken and items to come.

    Item i has links[starts[i] : starts[i + 1]]. Also returns ln of the summed sizes of the cuts.
    """
    use_starts, uses = grouped(links, len(log_sizes))
    items, degrees, sweeps = owners(np.diff(starts)), np.diff(use_starts), []
    for _ in range(SWEEPS):
        ties, order = order[::-1].copy(), np.empty_like(order)
        growth, tree = np.bincount(items[degrees[links] > 1], minlength=len(ties)), np.full(2 * len(ties), GONE)
        incidence = starts, links, use_starts, items[uses]
        log_work = _sweep_items(*incidence, log_sizes, ties, ranks_of(ties), degrees.copy(), growth, tree, order)
        sweeps.append((log_work, order))
    return min(sweeps, key=lambda sweep: sweep[0])


def least_fill_order(graph: Graph, ties: Array, effort: int) -> Array:
    """Eliminate the variable that adds the fewest edges, until `effort` steps are spent; then follow `ties`."""
    count, degrees = len(ties), np.diff(graph.starts)
    ends = np.repeat(np.arange(count), degrees)
    if np.minimum(degrees[ends], degrees[graph.neighbours]).sum() > 8 * effort:
        return ties
    room = len(ends) // 2 + min(effort // 8, count * count // 2) + 1
    edges = np.full(1 << (2 * room).bit_length(), -1)
    lists, nodes = np.empty((2, 2 * room), np.int64), np.zeros((4, count), np.int64)
    nodes[0] = -1
    pending = np.zeros(room, np.int64)
    pending[: len(ends) // 2] = (ends * count + graph.neighbours)[ends < graph.neighbours]
    order, ties, tree = np.empty(count, np.int64), np.array(ties), np.full(2 * count, GONE)
    done = _fill(pending, len(ends) // 2, ties, ranks_of(ties), effort, edges, lists, nodes, tree, order)
    return np.concatenate([order[:done], ties[~np.isin(ties, order[:done])]])


@shared
def _set_key(tree: Array, leaf: int, key: int) -> None:
    node = len(tree) // 2 + leaf
    while node > 0 and tree[node] != key:
        tree[node] = key
        key = min(key, tree[node ^ 1])
        node >>= 1


@kernel
def _sweep_variables(
    starts: Array,
    neighbours: Array,
    log_sizes: Array,
    ties: Array,
    ranks: Array,
    growth: Array,
    tree: Array,
    order: Array,
) -> float:
    """Fill `order`, and return ln of the summed sizes of the fronts. `growth` counts neighbours outside the front."""
    count, log_front, log_work = len(ties), 0.0, 0.0
    for rank in range(count):
        _set_key(tree, rank, OUTSIDE + rank)
    for step in range(count):
        chosen = order[step] = ties[tree[1] & RANK_MASK]
        for edge in range(starts[chosen] - 1, starts[chosen + 1]):
            joining = chosen if edge < starts[chosen] else neighbours[edge]
            if not OUTSIDE <= tree[count + ranks[joining]] < GONE:
                continue
            log_front += log_sizes[joining]
            _set_key(tree, ranks[joining], (growth[joining] << RANK_BITS) + ranks[joining])
            for far_edge in range(starts[joining], starts[joining + 1]):
                other = neighbours[far_edge]
                growth[other] -= 1
                if tree[count + ranks[other]] < OUTSIDE:
                    _set_key(tree, ranks[other], (growth[other] << RANK_BITS) + ranks[other])
        log_work = np.logaddexp(log_work, log_front)
        log_front -= log_sizes[chosen]
        _set_key(tree, ranks[chosen], GONE)
    return log_work


@kernel
def _sweep_items(
    starts: Array,
    links: Array,
    use_starts: Array,
    users: Array,
    log_sizes: Array,
    ties: Array,
    ranks: Array,
    uses_left: Array,
    growth: Array,
    tree: Array,
    order: Array,
) -> float:
    """As `_sweep_variables`. `growth` is the links that an item would bring in, less those that it would free."""
    count, log_front, log_work = len(ties), 0.0, 0.0
    for rank in range(count):
        _set_key(tree, rank, OUTSIDE + rank)
    for step in range(count):
        chosen = order[step] = ties[tree[1] & RANK_MASK]
        _set_key(tree, ranks[chosen], GONE)
        log_freed = 0.0
        for link in links[starts[chosen] : starts[chosen + 1]]:
            joins = uses_left[link] == use_starts[link + 1] - use_starts[link]
            uses_left[link] -= 1
            log_front += log_sizes[link] * joins
            log_freed += log_sizes[link] * (uses_left[link] == 0)
            if joins or uses_left[link] == 1:
                for other in users[use_starts[link] : use_starts[link + 1]]:
                    if tree[count + ranks[other]] < GONE:
                        growth[other] -= joins + (uses_left[link] == 1)
                        _set_key(tree, ranks[other], (growth[other] << RANK_BITS) + ranks[other])
        if log_freed > 0:
            log_work = np.logaddexp(log_work, log_front)
        log_front -= log_freed
    return log_work


@shared
def _edge_slot(edges: Array, count: int, end: int, other_end: int) -> int:
    """Where the hash set `edges` holds this edge, or would hold it."""
    code = min(end, other_end) * count + max(end, other_end)
    slot = (code * 0x2545F4914F6CDD1D >> 24) & (len(edges) - 1)
    while edges[slot] >= 0 and edges[slot] != code:
        slot = (slot + 1) & (len(edges) - 1)
    return slot


@shared
def _rescore(tree: Array, rank: int, degree: int, triangles: int) -> None:
    fill = min(degree * (degree - 1) // 2 - triangles, (1 << 20) - 1)
    _set_key(tree, rank, (((fill << 10) + min(degree, 1023)) << RANK_BITS) + rank)


@kernel
def _fill(
    pending: Array,
    pending_count: int,
    ties: Array,
    ranks: Array,
    effort: int,
    edges: Array,
    lists: Array,
    nodes: Array,
    tree: Array,
    order: Array,
) -> int:
    """Fill a prefix of `order` and return its length. `pending` holds edges to add: at first, the graph's own.

    A variable's fill is its pairs of neighbours less its triangles, and triangles are counted as edges arrive.
    """
    heads, degrees, triangles, clique = nodes[0], nodes[1], nodes[2], nodes[3]
    targets, links = lists[0], lists[1]
    count, used, width, chosen = len(ties), 0, 0, -1
    for rank in range(count):
        _set_key(tree, rank, rank)
    for step in range(count):
        for position in range(pending_count):
            low, high = pending[position] // count, pending[position] % count
            near, far = (low, high) if degrees[low] < degrees[high] else (high, low)
            link = heads[near]
            while link >= 0:
                third = targets[link]
                effort -= step > 0
                if degrees[third] >= 0 and edges[_edge_slot(edges, count, third, far)] >= 0:
                    triangles[near] += 1
                    triangles[far] += 1
                    triangles[third] += 1
                    _rescore(tree, ranks[third], degrees[third], triangles[third])
                link = links[link]
            edges[_edge_slot(edges, count, low, high)] = pending[position]
            for _ in range(2):
                targets[used], links[used], heads[near] = far, heads[near], used
                used += 1
                degrees[near] += 1
                _rescore(tree, ranks[near], degrees[near], triangles[near])
                near, far = far, near
        if chosen >= 0:
            degrees[chosen] = -1
            _set_key(tree, ranks[chosen], GONE)
            for member in clique[:width]:
                degrees[member] -= 1
                triangles[member] -= width - 1
                _rescore(tree, ranks[member], degrees[member], triangles[member])
        chosen = order[step] = ties[tree[1] & RANK_MASK]
        pairs = degrees[chosen] * (degrees[chosen] - 1) // 2
        effort -= pairs
        if effort < 0 or used // 2 + pairs - triangles[chosen] > len(pending):
            return step
        width, pending_count, link = 0, 0, heads[chosen]
        while link >= 0:
            member = targets[link]
            if degrees[member] >= 0:
                for other in clique[:width]:
                    if edges[_edge_slot(edges, count, member, other)] < 0:
                        pending[pending_count] = min(member, other) * count + max(member, other)
                        pending_count += 1
                clique[width] = member
                width += 1
            link = links[link]
    return count

"""Greedy elimination orders: least growth of the front, and least fill."""

from typing import Any, NamedTuple

import numpy as np

from tallywalk.jit import inlined, kernel, shared
from tallywalk.model.factors import Array
from tallywalk.model.flat import grouped, owners, ranks_of
from tallywalk.model.graph import Graph, breadth_first

RANK_BITS = 30
RANK_MASK = (1 << RANK_BITS) - 1
# These scores are not plain ints, which would make Numba compile `_set_score` again for each.
OUTSIDE: Any = np.int64(1 << 31)  # not yet in the front
GONE: Any = np.int64(1 << 32)
SWEEPS = 3


class Queue(NamedTuple):
    """Candidates in a tournament tree, whose root is the least key: a score, and then the rank in `ties`."""

    ties: Array
    ranks: Array
    tree: Array
    order: Array  # of those taken

    @staticmethod
    def of(ties: Array) -> "Queue":
        return Queue(ties.copy(), ranks_of(ties), np.full(2 * len(ties), GONE << RANK_BITS), np.empty_like(ties))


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
        queue = Queue.of(order[::-1])
        sweeps.append((_sweep_variables(graph, log_sizes, np.diff(graph.starts), queue), order := queue.order))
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
        queue, growth = Queue.of(order[::-1]), np.bincount(items[degrees[links] > 1], minlength=len(order))
        incidence = Graph(starts, links), Graph(use_starts, items[uses])
        sweeps.append((_sweep_items(*incidence, log_sizes, degrees.copy(), growth, queue), order := queue.order))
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
    done = _fill(pending, len(ends) // 2, effort, edges, lists, nodes, queue := Queue.of(ties))
    return np.concatenate([queue.order[:done], ties[~np.isin(ties, queue.order[:done])]])


@shared
def _set_score(queue: Queue, item: int, score: int) -> None:
    tree, node, key = queue.tree, len(queue.ties) + queue.ranks[item], (score << RANK_BITS) + queue.ranks[item]
    while node > 0 and tree[node] != key:
        tree[node] = key
        key = min(key, tree[node ^ 1])
        node >>= 1


@inlined
def _score(queue: Queue, item: int) -> int:
    return queue.tree[len(queue.ties) + queue.ranks[item]] >> RANK_BITS


@kernel
def _sweep_variables(graph: Graph, log_sizes: Array, growth: Array, queue: Queue) -> float:
    """Fill the order, and return ln of the summed sizes of the fronts. `growth` counts neighbours outside the front."""
    (starts, neighbours), log_front, log_work = graph, 0.0, 0.0
    for variable in queue.ties:
        _set_score(queue, variable, OUTSIDE)
    for step in range(len(growth)):
        chosen = queue.order[step] = queue.ties[queue.tree[1] & RANK_MASK]
        for edge in range(starts[chosen] - 1, starts[chosen + 1]):
            joining = chosen if edge < starts[chosen] else neighbours[edge]
            if _score(queue, joining) != OUTSIDE:
                continue
            log_front += log_sizes[joining]
            _set_score(queue, joining, growth[joining])
            for far_edge in range(starts[joining], starts[joining + 1]):
                other = neighbours[far_edge]
                growth[other] -= 1
                if _score(queue, other) < OUTSIDE:
                    _set_score(queue, other, growth[other])
        log_work = np.logaddexp(log_work, log_front)
        log_front -= log_sizes[chosen]
        _set_score(queue, chosen, GONE)
    return log_work


@kernel
def _sweep_items(items: Graph, uses: Graph, log_sizes: Array, uses_left: Array, growth: Array, queue: Queue) -> float:
    """As `_sweep_variables`. `growth` is the links that an item would bring in, less those that it would free."""
    (starts, links), (use_starts, users), log_front, log_work = items, uses, 0.0, 0.0
    for item in queue.ties:
        _set_score(queue, item, OUTSIDE)
    for step in range(len(growth)):
        chosen = queue.order[step] = queue.ties[queue.tree[1] & RANK_MASK]
        _set_score(queue, chosen, GONE)
        log_freed = 0.0
        for link in links[starts[chosen] : starts[chosen + 1]]:
            joins = uses_left[link] == use_starts[link + 1] - use_starts[link]
            uses_left[link] -= 1
            log_front += log_sizes[link] * joins
            log_freed += log_sizes[link] * (uses_left[link] == 0)
            if joins or uses_left[link] == 1:
                for other in users[use_starts[link] : use_starts[link + 1]]:
                    if _score(queue, other) < GONE:
                        growth[other] -= joins + (uses_left[link] == 1)
                        _set_score(queue, other, growth[other])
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
def _rescore(queue: Queue, variable: int, degree: int, triangles: int) -> None:
    fill = min(degree * (degree - 1) // 2 - triangles, (1 << 20) - 1)
    _set_score(queue, variable, (fill << 10) + min(degree, 1023))


@kernel
def _fill(
    pending: Array, pending_count: int, effort: int, edges: Array, lists: Array, nodes: Array, queue: Queue
) -> int:
    """Fill a prefix of the order and return its length. `pending` holds edges to add: at first, the graph's own.

    A variable's fill is its pairs of neighbours less its triangles, and triangles are counted as edges arrive.
    """
    heads, degrees, triangles, clique = nodes[0], nodes[1], nodes[2], nodes[3]
    targets, links = lists[0], lists[1]
    count, used, width, chosen = len(queue.ties), 0, 0, -1
    for variable in queue.ties:
        _rescore(queue, variable, degrees[variable], triangles[variable])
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
                    _rescore(queue, third, degrees[third], triangles[third])
                link = links[link]
            edges[_edge_slot(edges, count, low, high)] = pending[position]
            for _ in range(2):
                targets[used], links[used], heads[near] = far, heads[near], used
                used += 1
                degrees[near] += 1
                _rescore(queue, near, degrees[near], triangles[near])
                near, far = far, near
        if chosen >= 0:
            degrees[chosen] = -1
            _set_score(queue, chosen, GONE)
            for member in clique[:width]:
                degrees[member] -= 1
                triangles[member] -= width - 1
                _rescore(queue, member, degrees[member], triangles[member])
        chosen = queue.order[step] = queue.ties[queue.tree[1] & RANK_MASK]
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

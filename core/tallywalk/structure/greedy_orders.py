"""Two greedy elimination orders: least growth of the front (King), and least fill.

Both keep a key for each variable in a tournament tree, whose root is the least key. A key's low bits hold the
variable's rank in an earlier order, which breaks ties.
"""

import numpy as np

from tallywalk.jit import kernel, shared
from tallywalk.model.factors import Array
from tallywalk.structure.graph import Graph, breadth_first

RANK_BITS = 30
RANK_MASK = (1 << RANK_BITS) - 1
OUTSIDE = 1 << 61  # added to the key of a variable that is not yet in the front
GONE = 1 << 62
SWEEPS = 3


def least_front_order(graph: Graph, sizes: Array) -> Array:
    """An order whose front (the remaining neighbours of the eliminated variables) stays small.

    The first sweep starts at a far end of the graph. It grows from a point, but ends with a straight front, so each
    later sweep starts from where the last one ended.
    """
    order, _ = breadth_first(graph, np.arange(len(sizes)))
    order, _ = breadth_first(graph, order[::-1])
    log_sizes, sweeps = np.log(sizes.astype(np.float64)), []
    for _ in range(SWEEPS):
        ties, order = order[::-1].copy(), np.empty_like(order)
        growth, tree = np.diff(graph.starts), np.full(2 * len(sizes), GONE)
        sweeps.append((_sweep(*graph, log_sizes, ties, _ranks(ties), growth, tree, order), order))
    return min(sweeps, key=lambda sweep: sweep[0])[1]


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
    done = _fill(pending, len(ends) // 2, ties, _ranks(ties), effort, edges, lists, nodes, tree, order)
    return np.concatenate([order[:done], ties[~np.isin(ties, order[:done])]])


def _ranks(order: Array) -> Array:
    ranks = np.empty(len(order), np.int64)
    ranks[order] = np.arange(len(order))
    return ranks


@shared
def _set_key(tree: Array, leaf: int, key: int) -> None:
    node = len(tree) // 2 + leaf
    while node > 0 and tree[node] != key:
        tree[node] = key
        key = min(key, tree[node ^ 1])
        node >>= 1


@kernel
def _sweep(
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
        _set_key(tree, ranks[chosen], np.int64(GONE))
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
            _set_key(tree, ranks[chosen], np.int64(GONE))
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

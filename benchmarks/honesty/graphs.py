"""Colours and independent sets on random and dense graphs, and networks that fail."""

import math
from collections.abc import Callable, Hashable
from functools import cache
from itertools import combinations

import networkx as nx
import numpy as np

from benchmarks.honesty.drawing import Case, Draw, spec
from benchmarks.honesty.truths import AFFORDABLE, APART, greedy_order, log_factorial, log_product, log_sum


def narrow_graph(make: Callable[[], nx.Graph], values: int) -> tuple[nx.Graph, list[Hashable]]:
    """The first graph from `make` that is cheap enough to eliminate, and the order for that."""
    while True:
        order, entries = greedy_order(graph := make(), values)
        if entries <= AFFORDABLE:
            return graph, order


def colourings(draw: Draw) -> Case:
    """Of a random regular graph, with as many colours as its degree."""
    q = draw.integer(3, 4)
    low, high = {3: (38, 44), 4: (19, 23)}[q]
    graph, order = narrow_graph(lambda: nx.random_regular_graph(q, 2 * draw.size(low, high, tiny=3), draw.seed()), q)
    log_z = log_sum([(edge, 1 - np.eye(q)) for edge in graph.edges], order)
    return Case({"problem": "colorings", "params": draw.graph(graph) | {"q": q}}, log_z)


def independent_sets(draw: Draw) -> Case:
    """Of a random 4-regular graph, on both sides of 27 / 16, the fugacity where correlations stop decaying."""
    graph, order = narrow_graph(lambda: nx.random_regular_graph(4, draw.size(70, 90, tiny=9), draw.seed()), 2)
    fugacity = draw.scale(1, 20)
    tables = [(edge, APART) for edge in graph.edges] + [((v,), np.array([1, fugacity])) for v in graph]
    params = draw.graph(graph) | {"fugacity": fugacity}
    return Case({"problem": "independent_sets", "params": params}, log_sum(tables, order))


def planted_independent_set(draw: Draw) -> Case:
    """One set, a little larger than any that chance makes, weighs about as much as all the others."""
    n, planted = draw.size(120, 160, tiny=10), draw.size(11, 14, tiny=4)
    graph = nx.gnp_random_graph(n, 0.5, draw.seed())
    graph.remove_edges_from(combinations(range(planted), 2))
    neighbours = [sum(1 << u for u in graph[v]) for v in range(n)]
    fugacity = draw.scale(2, 60)

    @cache
    def z(free: int) -> float:
        if not free:
            return 1.0
        last = free.bit_length() - 1
        rest = free ^ 1 << last
        return z(rest) + fugacity * z(rest & ~neighbours[last])

    params = draw.graph(graph) | {"fugacity": fugacity}
    return Case({"problem": "independent_sets", "params": params}, math.log(z(2**n - 1)))


def rival_sides(draw: Draw) -> Case:
    """Independent sets that lie either in some cliques or in a set of loose vertices, which weigh about the same."""
    cliques, size, fugacity = draw.size(10, 20, tiny=2), draw.size(3, 6, tiny=2), draw.scale(2, 20)
    log_cliques = cliques * math.log1p(size * fugacity)
    loose = round(log_cliques / math.log1p(fugacity)) + draw.integer(-1, 1)
    graph = nx.full_join(nx.caveman_graph(cliques, size), nx.empty_graph(loose), rename=("clique", "loose"))
    log_z = math.log(math.exp(log_cliques) + (1 + fugacity) ** loose - 1)
    return Case({"problem": "independent_sets", "params": draw.graph(graph) | {"fugacity": fugacity}}, log_z)


def ring_of_cliques(draw: Draw) -> Case:
    """A Potts model in which each clique is near its own first-order transition."""
    cliques, size, q = draw.size(4, 8, tiny=2), draw.size(18, 30, tiny=3), draw.size(5, 10, tiny=3)
    beta = draw.real(1, 1.25) * 2 * (q - 1) / (q - 2) * math.log(q - 1) / size

    def log_clique(pinned: int) -> float:
        """With so many vertices held at the first colour."""
        k = np.arange(size - pinned + 1)
        classes = [beta * m * (m - 1) / 2 - log_factorial(k) for m in [k + pinned, *[k] * (q - 1)]]
        return log_product(classes)[k[-1]] + log_factorial(k[-1])

    # A clique and a link each act on the colours as a matrix with two eigenvalues, of which the second repeats.
    alike = math.exp(log_clique(2) - log_clique(1))
    first, second = math.expm1(beta) + q, math.expm1(beta) * (q * alike - 1) / (q - 1)
    log_z = cliques * log_clique(1) + math.log(first**cliques + (q - 1) * second**cliques)
    params = draw.graph(nx.ring_of_cliques(cliques, size)) | {"q": q, "beta": beta}
    return Case({"problem": "potts", "params": params}, log_z)


def network_falls_apart(draw: Draw) -> Case:
    """The chance that failing links disconnect a graph. `near` marks the vertices that vertex 0 still reaches."""
    n, p = draw.size(8, 11, tiny=5), draw.scale(1e-7, 1e-2)
    graph = nx.connected_watts_strogatz_graph(n, 4, 0.6, seed=draw.seed())
    sets = np.arange(2**n)
    inside = sum(sets >> u & sets >> v & 1 for u, v in graph.edges)
    apart = np.zeros(2**n)  # the chance for each set that holds vertex 0, summed over the component of that vertex
    for whole in sets[1::2]:
        parts = sets[1:whole:2][sets[1:whole:2] & ~whole == 0]
        apart[whole] = (1 - apart[parts]) @ p ** (inside[whole] - inside[parts] - inside[whole ^ parts])
    params = draw.graph(graph) | {"p": p, "bits": draw.shuffled([0, 1])}
    params["wired"] = "graph(list(graph.edges) + [(0, v) for v in range(1, n)])"
    variables = ["works[e] in bits for e in graph.edges", "near[v] in bits for v in range(n)"]
    constraints = [
        "near[0] == 1",
        "not all(near)",
        "near[u] == near[v] or not works[u, v] for u, v in graph.edges",
        "connected(wired, [e for e in graph.edges if works[e]] + [(0, v) for v in range(1, n) if not near[v]])",
    ]
    weight = "1 - p if works[e] else p for e in graph.edges"
    return Case(spec(params, variables, constraints, weight), math.log(apart[-1]))


FAMILIES = (colourings, independent_sets, planted_independent_set, rival_sides, ring_of_cliques, network_falls_apart)

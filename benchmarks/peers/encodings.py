"""The instances as CNF: one-hot with pairwise at-most-one, and a chain of binary adders for a knapsack."""

import math
from collections import defaultdict
from collections.abc import Hashable
from itertools import combinations, count, product

from benchmarks.peers.instances import POTTS_BETA, graph, knapsack

Clauses = list[list[int]]


def at_most_one(literals: list[int]) -> Clauses:
    return [[-a, -b] for a, b in combinations(literals, 2)]


def exactly_one(literals: list[int]) -> Clauses:
    return [literals, *at_most_one(literals)]


def adders(weights: list[int], capacity: int) -> Clauses:
    """Ripple-carry adders that start at 2 ** bits - 1 - capacity and must not overflow."""
    bits = max(capacity, *weights).bit_length()
    fresh = count(len(weights) + 1)
    true = next(fresh)
    clauses = [[true]]
    total = [-true if capacity >> k & 1 else true for k in range(bits)]
    for item, weight in enumerate(weights, 1):
        carry = -true
        for k in range(bits):
            inputs = total[k], item if weight >> k & 1 else -true, carry
            total[k], carry = next(fresh), next(fresh)
            for signs in product((1, -1), repeat=3):
                clauses.append([-s * x for s, x in zip(signs, inputs)] + [math.prod(signs) * total[k]])
            for a, b in combinations(inputs, 2):
                clauses += [[-a, -b, carry], [a, b, -carry]]
        clauses.append([-carry])
    return clauses


def cnf(instance: str) -> tuple[Clauses, list[int], dict[int, float]]:
    """The clauses, the variables that determine a solution, and the weights of positive literals."""
    family, size = instance.split("-")[:2]
    ids: dict[Hashable, int] = defaultdict(count(1).__next__)
    clauses, weights = [], {}
    if family == "knap":
        return adders(*knapsack(int(size))), list(range(1, int(size) + 1)), {}
    if family == "queens":
        lines = defaultdict(list)
        for r, c in product(range(int(size)), repeat=2):
            for line in ("row", r), ("column", c), ("up", r + c), ("down", r - c):
                lines[line].append(ids[r, c])
        for (kind, _), literals in lines.items():
            clauses += exactly_one(literals) if kind in ("row", "column") else at_most_one(literals)
    elif family == "latin":
        side = range(int(size))
        for a, b in product(side, repeat=2):
            clauses += exactly_one([ids[a, b, k] for k in side])
            clauses += exactly_one([ids[a, k, b] for k in side])
            clauses += exactly_one([ids[k, a, b] for k in side])
    elif family.startswith("col"):
        network, colours = graph(instance), range(int(family[3:]))
        for v in network:
            clauses += exactly_one([ids[v, c] for c in colours])
        clauses += [[-ids[u, c], -ids[v, c]] for u, v in network.edges for c in colours]
    elif family == "ind":
        clauses = [[-ids[u], -ids[v]] for u, v in graph(instance).edges]
    elif family == "match":
        network = graph(instance)
        for v in network:
            clauses += at_most_one([ids[frozenset((u, v))] for u in network[v]])
    else:
        for u, v in graph(instance).edges:
            a, b, equal = ids[u], ids[v], ids[u, v]
            clauses += [[a, b, equal], [-a, -b, equal], [a, -b, -equal], [-a, b, -equal]]
            weights[equal] = math.exp(POTTS_BETA)
    return clauses, list(ids.values()), weights

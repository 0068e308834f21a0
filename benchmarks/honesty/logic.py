"""Clauses, parity checks and Bayesian networks."""

import math
from itertools import combinations
from typing import Any

import networkx as nx
import numpy as np
from scipy.special import logsumexp

from benchmarks.honesty.drawing import Case, Draw, spec
from benchmarks.honesty.graphs import narrow_graph
from benchmarks.honesty.truths import log_sum

Clause = list[tuple[Any, int]]  # it holds if some variable has the value beside it


def _cnf(draw: Draw, clauses: list[Clause]) -> dict[str, Any]:
    """The spec that counts solutions, with the variables renamed and some of them negated."""
    label = draw.labels(dict.fromkeys(name for clause in clauses for name, _ in clause))
    flip = {name: draw.integer(0, 1) for name in label}
    listed = draw.shuffled([[label[name], value ^ flip[name]] for name, value in clause] for clause in clauses)
    constraint = "any(x[v] == value for v, value in clause) for clause in clauses"
    return spec({"n": len(label), "clauses": listed}, "x[v] in [0, 1] for v in range(n)", constraint)


def flat_colouring(draw: Draw) -> Case:
    """A planted 3-colouring near the threshold, hidden by even degrees, with a bit for each vertex and colour."""

    def planted() -> nx.Graph:
        graph = nx.empty_graph(n := draw.size(42, 54, tiny=6))
        for _ in range(round(n * (1.5 if draw.tiny else draw.real(2.1, 2.4)))):
            u = min(draw.shuffled(graph), key=graph.degree)
            others = [v for v in graph if (u - v) % 3 and v not in graph[u]]
            graph.add_edge(u, min(draw.some(others, 3), key=graph.degree))
        return graph

    graph, order = narrow_graph(planted, 3)
    clauses = [[((v, c), 1) for c in range(3)] for v in graph]
    clauses += [[((v, c), 0), ((v, d), 0)] for v in graph for c, d in combinations(range(3), 2)]
    clauses += [[((u, c), 0), ((v, c), 0)] for u, v in graph.edges for c in range(3)]
    return Case(_cnf(draw, clauses), log_sum([(edge, 1 - np.eye(3)) for edge in graph.edges], order))


def circuit(draw: Draw) -> Case:
    """The inputs at which a few outputs of a random circuit take given values, by Tseitin's clauses."""
    inputs, gates = draw.size(16, 20, tiny=4), draw.size(80, 250, tiny=8)
    cases = np.arange(2**inputs, dtype=np.uint32)
    wires = [np.packbits((cases >> i & 1).astype(bool)) for i in range(inputs)]  # each one's value at every input
    clauses: list[Clause] = []
    for out in range(inputs, inputs + gates):
        a = out - inputs  # so that every input is read
        b = draw.some((wire for wire in range(out) if wire != a), 1)[0]
        if draw.real(0, 1) < 0.2:
            wires.append(wires[a] ^ wires[b])
            clauses += [[(a, 1 - i), (b, 1 - j), (out, i ^ j)] for i in (0, 1) for j in (0, 1)]
        else:
            i, j = draw.integer(0, 1), draw.integer(0, 1)
            wires.append((wires[a] if i else ~wires[a]) & (wires[b] if j else ~wires[b]))
            clauses += [[(out, 0), (a, i)], [(out, 0), (b, j)], [(out, 1), (a, 1 - i), (b, 1 - j)]]
    met, witness = np.full_like(wires[0], 255), draw.integer(0, 2**inputs - 1)
    for out in draw.some(range(gates, gates + inputs), draw.size(3, 12, tiny=2)):
        value = int(np.unpackbits(wires[out])[witness])
        met &= wires[out] if value else ~wires[out]
        clauses.append([(out, value)])
    return Case(_cnf(draw, clauses), math.log(np.bitwise_count(met).sum()))


def planted_p_spin(draw: Draw) -> Case:
    """Noisy parity checks on a hidden state, which weighs about as much as all the rest and has no wide basin."""
    n, degree = draw.size(21, 23, tiny=7), draw.integer(3, 5)
    hidden, terms, gains = draw.signs(n), [], np.zeros(2**n, dtype=np.int16)
    for _ in range(draw.integer(3 * n, 8 * n)):
        sites = draw.some(range(n), degree)
        sign = math.prod(hidden[i] for i in sites) * (-1 if draw.real(0, 1) < 0.05 else 1)
        terms.append([sign, sites])
        gains[sum(1 << i for i in sites)] += sign
    for _ in range(n):  # the Walsh-Hadamard transform turns the coefficients into each state's total
        gains = np.concatenate([gains[::2] + gains[1::2], gains[::2] - gains[1::2]])
    levels, counts = np.unique(gains, return_counts=True)
    beta = draw.near_transition(np.log(counts), levels, 1)
    params = {"n": n, "beta": beta, "terms": terms, "spins": draw.shuffled([-1, 1])}
    weight = "exp(beta * sign * prod(s[i] for i in sites)) for sign, sites in terms"
    log_z = logsumexp(np.log(counts) + beta * levels)
    return Case(spec(params, "s[i] in spins for i in range(n)", weight=weight), log_z)


def bayesian_network(draw: Draw) -> Case:
    """The chance of arbitrary findings, each with three hidden parents. Many of the tables are nearly certain."""
    parents: dict[int, list[int]] = {}
    hidden, findings = draw.size(50, 60, tiny=6), draw.size(25, 33, tiny=3)

    def moral() -> nx.Graph:
        for v in range(hidden + findings):
            parents[v] = draw.some(range(min(v, hidden)), draw.integer(0, 2) if v < hidden else 3)
        graph = nx.empty_graph(hidden)
        for v, above in parents.items():
            graph.add_edges_from(combinations([*above, v] if v < hidden else above, 2))
        return graph

    _, order = narrow_graph(moral, 2)
    label, sharpness, tables = draw.labels(range(hidden)), draw.scale(0.15, 1), []
    for v, above in parents.items():
        chances = draw.rng.beta(sharpness, sharpness, [2] * len(above)).clip(1e-5, 1 - 1e-5).round(6)
        scope, weights = ([*above, v], np.stack([1 - chances, chances], axis=-1)) if v < hidden else (above, chances)
        tables.append(([label[u] for u in scope], weights))
    params = {"n": hidden, "tables": draw.shuffled([scope, weights.T.ravel().tolist()] for scope, weights in tables)}
    weight = "chances[sum(2 ** k * x[v] for k, v in enumerate(scope))] for scope, chances in tables"
    log_z = log_sum(tables, [label[v] for v in order])
    return Case(spec(params, "x[v] in [0, 1] for v in range(n)", weight=weight), log_z)


FAMILIES = (flat_colouring, circuit, planted_p_spin, bayesian_network)

"""Constraints on sums, most of which make a rare event."""

import math
from itertools import combinations

import networkx as nx
import numpy as np
from scipy.special import expit, logsumexp

from benchmarks.honesty.drawing import Case, Draw, spec
from benchmarks.honesty.truths import log_item, log_product, log_strip_by_count

BITS = "x[i] in bits for i in range(n)"


def ising_tail(draw: Draw) -> Case:
    """Many spins of a cold strip go against the field: as a droplet, or all together."""
    length, width = draw.size(12, 24, tiny=4), draw.size(4, 8, tiny=3)
    coupling, field, n = draw.real(0.8, 1.5), draw.scale(0.03, 0.3), length * width
    least = round(n * draw.real(0.25, 0.6))
    log_weights = log_strip_by_count(length, width, np.exp(coupling * np.eye(2))) - field * np.arange(n + 1)
    params = draw.graph(nx.grid_2d_graph(length, width)) | {"J": coupling, "h": field, "bits": draw.shuffled([0, 1])}
    weight = ["exp(J * (x[u] == x[v])) for u, v in graph.edges", "exp(-h * x[i]) for i in range(n)"]
    return Case(spec(params, BITS, f"sum(x) >= {least}", weight), logsumexp(log_weights[least:]))


def portfolio_tail(draw: Draw) -> Case:
    """A large loss from loans in two sectors. Each sector has a hidden level of stress, and high levels are rare."""
    n, levels = draw.size(50, 140, tiny=6), np.arange(draw.size(5, 8, tiny=2))
    loans = draw.shuffled([i % 2, draw.integer(1, 15)] for i in range(n))
    log_prior = -draw.real(0.4, 0.9) * levels**2
    prior, chances = np.exp(log_prior - logsumexp(log_prior)), expit(draw.real(1, 1.6) * levels - draw.real(6, 8))

    def log_losses(sector: int) -> np.ndarray:
        sizes = [size for where, size in loans if where == sector]
        given = [log_product(log_item(size, math.log1p(-p), math.log(p)) for size in sizes) for p in chances]
        return logsumexp(np.log(prior)[:, None] + given, axis=0)

    least = round(sum(size for _, size in loans) * draw.real(0.15, 0.45))
    params = {"n": n, "loans": loans, "prior": prior.tolist(), "p": chances.tolist(), "bits": draw.shuffled([0, 1])}
    variables = [BITS, "stress[k] in range(len(p)) for k in range(2)"]
    weight = [
        "prior[stress[k]] for k in range(2)",
        "p[stress[loans[i][0]]] if x[i] else 1 - p[stress[loans[i][0]]] for i in range(n)",
    ]
    constraint = f"sum(loans[i][1] * x[i] for i in range(n)) >= {least}"
    log_z = logsumexp(log_product([log_losses(0), log_losses(1)])[least:])
    return Case(spec(params, variables, constraint, weight), log_z)


def rare_any(draw: Draw) -> Case:
    """Both ends of some edge fail. Inclusion and exclusion up to three vertices is right to a part in 10^7."""
    graph = nx.random_regular_graph(draw.integer(3, 5), 2 * draw.size(20, 60, tiny=4), draw.seed())
    p, wedges = draw.scale(1e-11, 1e-5), sum(math.comb(degree, 2) for _, degree in graph.degree)
    chance = len(graph.edges) * p**2 - (wedges - sum(nx.triangles(graph).values()) / 3) * p**3
    params = draw.graph(graph) | {"p": p, "bits": draw.shuffled([0, 1])}
    constraint, weight = "any(x[u] + x[v] == 2 for u, v in graph.edges)", "p if x[i] else 1 - p for i in range(n)"
    return Case(spec(params, BITS, constraint, weight), math.log(chance))


def penalised_choice(draw: Draw) -> Case:
    """A steep penalty on (sum - k)^2, multiplied out into pairs, so that no sum is to be seen."""
    n, penalty = draw.size(24, 44, tiny=7), draw.scale(2, 100)
    k, gains, taken = draw.integer(n // 4, n // 2), [draw.real(-2, 2) for _ in range(n)], np.arange(n + 1)
    log_z = logsumexp(log_product(log_item(1, 0, gain) for gain in gains) - penalty * taken * (taken - 2 * k))
    params = {"n": n, "k": k, "penalty": penalty, "gains": gains, "bits": draw.shuffled([0, 1])}
    weight = [
        "exp((gains[i] - penalty * (1 - 2 * k)) * x[i]) for i in range(n)",
        "exp(-2 * penalty * x[i] * x[j]) for i in range(n) for j in range(i)",
    ]
    return Case(spec(params, BITS, weight=weight), log_z)


def knapsack(draw: Draw) -> Case:
    """Sizes of mixed magnitudes, and a capacity from tight to loose."""
    sizes = [round(draw.scale(1, 400)) for _ in range(draw.size(40, 150, tiny=8))]
    capacity = round(sum(sizes) * draw.scale(0.03, 0.5))
    params = {"n": len(sizes), "sizes": sizes, "bits": draw.shuffled([0, 1])}
    log_z = logsumexp(log_product(map(log_item, sizes))[: capacity + 1])
    return Case(spec(params, BITS, f"sum(size * v for size, v in zip(sizes, x)) <= {capacity}"), log_z)


def contingency_tables(draw: Draw) -> Case:
    """Tables of bits with the margins of a random one, whose rows and columns differ in density."""
    height, width = draw.size(5, 6, tiny=3), draw.size(10, 15, tiny=4)
    table = draw.rng.logistic(size=(height, width)) < draw.rng.normal(size=(height, 1)) + draw.rng.normal(size=width)
    rows, columns = table.sum(axis=1), table.sum(axis=0)
    ways = np.zeros(rows + 1)  # for each list of row totals so far
    ways.flat[0] = 1
    for total in columns:
        before, ways = ways, np.zeros_like(ways)
        for ones in combinations(range(height), total):
            source = tuple(slice(-1 if row in ones else None) for row in range(height))
            ways[tuple(slice(int(row in ones), None) for row in range(height))] += before[source]
    params = {"m": height, "n": width, "rows": rows.tolist(), "columns": columns.tolist()}
    constraints = [
        "sum(x[i, j] for j in range(n)) == rows[i] for i in range(m)",
        "sum(x[i, j] for i in range(m)) == columns[j] for j in range(n)",
    ]
    variables = "x[i, j] in [0, 1] for i in range(m) for j in range(n)"
    return Case(spec(params, variables, constraints), math.log(ways.flat[-1]))


FAMILIES = (ising_tail, portfolio_tail, rare_any, penalised_choice, knapsack, contingency_tables)

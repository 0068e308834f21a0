"""Weights that are functions of sums, near first-order transitions, where a sampler can lose a whole phase."""

import math
from itertools import product

import networkx as nx
import numpy as np
from scipy.special import logsumexp

from benchmarks.honesty.drawing import Case, Draw, spec
from benchmarks.honesty.truths import APART, log_choose, log_factorial, log_product, log_strip_by_count

SPINS = "s[i] in spins for i in range(n)"


def p_spin(draw: Draw) -> Case:
    """A power of the overlap with one pattern."""
    n, power = draw.size(50, 250, tiny=8), draw.integer(3, 6)
    agreeing = np.arange(n + 1)
    log_counts, gains = log_choose(n, agreeing), n * (2 * agreeing / n - 1) ** power
    beta = draw.near_transition(log_counts, gains, 1)
    params = {"n": n, "beta": beta, "pattern": draw.signs(n), "spins": draw.shuffled([-1, 1])}
    weight = f"exp(beta * n * (sum(a * b for a, b in zip(pattern, s)) / n) ** {power})"
    return Case(spec(params, SPINS, weight=weight), logsumexp(log_counts + beta * gains))


def hopfield(draw: Draw) -> Case:
    """Fourth powers of the overlaps with two patterns, which agree on some sites and differ on the rest."""
    n = draw.size(50, 140, tiny=8)
    patterns = [draw.signs(n), draw.signs(n)]
    alike = sum(a == b for a, b in zip(*patterns))
    i, j = np.ogrid[: alike + 1, : n - alike + 1]
    shared, opposed = 2 * i - alike, 2 * j - (n - alike)
    log_counts = log_choose(alike, i) + log_choose(n - alike, j)
    gains = n * (((shared + opposed) / n) ** 4 + ((shared - opposed) / n) ** 4)
    beta = draw.near_transition(log_counts, gains, 1)
    params = {"n": n, "beta": beta, "patterns": patterns, "spins": draw.shuffled([-1, 1])}
    weight = "exp(beta * n * (sum(a * b for a, b in zip(pattern, s)) / n) ** 4) for pattern in patterns"
    return Case(spec(params, SPINS, weight=weight), logsumexp(log_counts + beta * gains))


def spins_with_vacancies(draw: Draw) -> Case:
    """The Blume-Emery-Griffiths model: a nearly empty phase against two that are full and magnetised."""
    n, cost, attraction = draw.size(60, 180, tiny=6), draw.real(2, 4.5), draw.real(0, 1.5)
    up, down = np.array([pair for pair in product(range(n + 1), repeat=2) if sum(pair) <= n]).T
    log_weights = log_choose(n, up) + log_choose(n - up, down) - cost * (up + down)
    gains = ((up - down) ** 2 + attraction * (up + down) ** 2) / n
    beta = draw.near_transition(log_weights, gains, 5 / (1 + attraction))
    params = {"n": n, "beta": beta, "cost": cost, "attraction": attraction, "spins": draw.shuffled([-1, 0, 1])}
    weight = [
        "exp(beta * sum(s) ** 2 / n)",
        "exp(beta * attraction * sum(abs(v) for v in s) ** 2 / n)",
        "exp(-cost * abs(s[i])) for i in range(n)",
    ]
    return Case(spec(params, SPINS, weight=weight), logsumexp(log_weights + beta * gains))


def potts_by_class_sizes(draw: Draw) -> Case:
    """The Potts model on a complete graph, with a sum for each colour."""
    n, q = draw.size(30, 80, tiny=5), draw.size(3, 10, tiny=3)
    beta, sizes = draw.real(0.95, 1.1) * (q - 1) / (q - 2) * math.log(q - 1), np.arange(n + 1)
    log_z = log_factorial(n) + log_product([beta * sizes**2 / n - log_factorial(sizes)] * q)[n]
    params = {"n": n, "beta": beta, "colours": draw.shuffled(range(q))}
    weight = "exp(beta * sum(v == c for v in x) ** 2 / n) for c in colours"
    return Case(spec(params, "x[i] in colours for i in range(n)", weight=weight), log_z)


def chain_with_mean_field(draw: Draw) -> Case:
    """A chain or a narrow strip of spins, whose bonds compete with a power of the magnetisation."""
    width, power = draw.integer(1, 3), 2 * draw.integer(1, 3)
    length = draw.size(60 // width, 200 // width, tiny=4)
    coupling, n = draw.real(-0.8, -0.4) if power == 2 else draw.real(-0.3, 0.25), length * width
    log_weights = log_strip_by_count(length, width, np.exp(coupling * (2 * np.eye(2) - 1)))
    gains = n * (2 * np.arange(n + 1) / n - 1) ** power
    beta = draw.near_transition(log_weights, gains, 3.5)
    params = draw.graph(nx.grid_2d_graph(length, width)) | {"J": coupling, "beta": beta}
    params["spins"] = draw.shuffled([-1, 1])
    weight = ["exp(J * s[u] * s[v]) for u, v in graph.edges", f"exp(beta * n * (sum(s) / n) ** {power})"]
    return Case(spec(params, SPINS, weight=weight), logsumexp(log_weights + beta * gains))


def condensing_gas(draw: Draw) -> Case:
    """Hard squares that attract each other at any distance: a thin gas against a crystal."""
    length, width, fugacity = draw.size(12, 24, tiny=4), draw.size(4, 8, tiny=3), draw.scale(0.01, 0.08)
    counts = np.arange(length * width + 1)
    log_weights = log_strip_by_count(length, width, APART) + counts * math.log(fugacity)
    gains = counts**2 / counts[-1]
    beta = draw.near_transition(log_weights, gains, 12)
    params = draw.graph(nx.grid_2d_graph(length, width)) | {"fugacity": fugacity, "beta": beta}
    extended = {"problem": "independent_sets", "params": params, "weight": "exp(beta * sum(x) ** 2 / n)"}
    return Case(extended, logsumexp(log_weights + beta * gains))


FAMILIES = (p_spin, hopfield, spins_with_vacancies, potts_by_class_sizes, chain_with_mean_field, condensing_gas)

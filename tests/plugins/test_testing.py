"""The authors' checks pass on what ships, and fail on what is wrong."""

import math
from dataclasses import replace
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pytest

import tallywalk
from spec_files import load
from tallywalk import KernelData, Move, Reduction, hookimpl, uniform
from tallywalk.contract.registry import build_registry
from tallywalk.model import Tables
from tallywalk.testing import check_move, check_problem, check_reduction
from tallywalk_builtins.swendsen_wang import swendsen_wang

GRAPH = nx.house_graph()
EDGES = list(GRAPH.edges)


def potts(beta=0.8):
    return tallywalk.problem("potts", graph=GRAPH, q=2, beta=beta, field=0.3)


def flip_unevenly(state, ints, reals, scratch, beta, rng):
    """Draws a new value of one bit, 1 with chance 0.6. It returns reals[0] times the right ratio."""
    variable = int(uniform(rng) * len(state))
    old, new = int(state[variable]), int(uniform(rng) < 0.6)
    state[variable] = new
    return reals[0] * (old - new) * math.log(0.6 / 0.4)


def uneven_move(ratio_factor):
    return Move(lambda model: KernelData(reals=np.array([ratio_factor])), flip_unevenly)


def test_right_moves_pass():
    check_move("swendsen_wang", potts())
    check_move(uneven_move(1.0), tallywalk.problem("independent_sets", graph=GRAPH, fugacity=2))


@pytest.mark.parametrize("ratio_factor", [0.0, -1.0, 0.8])
def test_a_wrong_hastings_ratio_fails(ratio_factor):
    with pytest.raises(AssertionError, match="Hastings ratio"):
        check_move(uneven_move(ratio_factor), tallywalk.problem("independent_sets", graph=GRAPH, fugacity=2))


def test_a_wrong_law_fails():
    def scaled(power, share):
        return lambda states, ints, reals, beta: share * swendsen_wang.law(states, ints, reals, power * beta)

    with pytest.raises(AssertionError, match="disagrees with its stated law"):
        check_move(replace(swendsen_wang, law=scaled(1.2, 1)), potts())
    with pytest.raises(AssertionError, match="its chance should be"):
        check_move(replace(swendsen_wang, law=scaled(1, 0.8)), potts())


def test_a_problem_too_large_for_brute_force_is_refused():
    large = tallywalk.problem("potts", graph="path_graph(30)", q=2, beta=1)
    for check in (check_problem, lambda problem: check_move("swendsen_wang", problem)):
        with pytest.raises(ValueError, match="needs a problem with"):
            check(large)


def is_matching(x):
    ends = [end for edge, chosen in x.items() if chosen for end in edge]
    return len(ends) == len(set(ends))


BUILTINS = {
    "colorings": ({"graph": GRAPH, "q": 3}, lambda x: all(x[u] != x[v] for u, v in EDGES)),
    "independent_sets": (
        {"graph": GRAPH, "fugacity": 2},
        lambda x: all(x[u] + x[v] <= 1 for u, v in EDGES) * 2 ** sum(x.values()),
    ),
    "matchings": ({"graph": GRAPH, "activity": 3}, lambda x: is_matching(x) * 3 ** sum(x.values())),
    "knapsack": ({"weights": [1, 2, 3, 4], "capacity": 5}, lambda x: sum((i + 1) * x[i] for i in x) <= 5),
    "potts": (
        {"graph": GRAPH, "q": 3, "beta": 0.5, "field": 2},
        lambda x: math.exp(0.5 * sum(x[u] == x[v] for u, v in EDGES) + sum(x[v] == 0 for v in x)),
    ),
}


@pytest.mark.parametrize("name", BUILTINS)
def test_the_builtins_agree_with_brute_force(name):
    params, weight = BUILTINS[name]
    check_problem(tallywalk.problem(name, **params), weight)


@pytest.mark.parametrize(
    ("name", "text", "weight"),
    [
        ("a.cnf", "p cnf 3 2\n1 -2 0\n2 3 0\n", lambda x: (x[1] or not x[2]) and (x[2] or x[3])),
        ("a.uai", "MARKOV\n2\n2 3\n1\n2 0 1\n6\n1 2 3 4 5 6\n", lambda x: 1 + 3 * x[0] + x[1]),
    ],
)
def test_the_file_builtins_agree_with_brute_force(name, text, weight, tmp_path):
    (tmp_path / name).write_text(text)
    check_problem(tallywalk.load(tmp_path / name), weight)


def test_a_plugin_factor_agrees_with_brute_force():
    text = """
        params: {G: house_graph()}
        state:
          variables:
            - x[e] in [0, 1] for e in G.edges
          constraints: connected(G, [e for e in G.edges if x[e]])
    """
    check_problem(
        tallywalk.Problem(load(text)),
        lambda x: nx.is_connected(nx.restricted_view(GRAPH, [], [e for e in x if not x[e]])),
    )


def test_a_problem_that_means_something_else_fails():
    with pytest.raises(AssertionError, match="has ln weight"):
        check_problem(tallywalk.problem("independent_sets", graph=GRAPH), BUILTINS["independent_sets"][1])


def test_a_wrong_count_fails(monkeypatch):
    count = tallywalk.Problem.count
    monkeypatch.setattr(tallywalk.Problem, "count", lambda self, **options: count(potts(0.83), **options))
    with pytest.raises(AssertionError, match="brute force gives"):
        check_reduction("anneal", potts())


@pytest.mark.parametrize("name", ["add_constraints", "add_variables", "anneal", "pin"])
def test_the_core_reductions_agree_with_brute_force(name):
    check_reduction(name, potts())


def test_a_plugins_reduction(monkeypatch):
    def halves(model, options):
        return [replace(model, tables=model.tables.select(np.arange(count))) for count in (0, len(model.tables) // 2)]

    def crossed(model, options):
        return [replace(model, tables=Tables.of([((0,), np.array([0, -np.inf]))]))]

    reductions = {"halves": Reduction(halves), "crossed": Reduction(crossed)}
    built = build_registry({"mine": SimpleNamespace(tallywalk_reductions=hookimpl(lambda: reductions))})
    monkeypatch.setattr(tallywalk.contract.registry, "build_registry", lambda: built)
    tallywalk.contract.registry.registry.cache_clear()
    try:
        problem = tallywalk.problem("independent_sets", graph=GRAPH)
        check_reduction("halves", problem)
        with pytest.raises(AssertionError, match="neither of stages 0 and 1"):
            check_reduction("crossed", problem)
    finally:
        tallywalk.contract.registry.registry.cache_clear()

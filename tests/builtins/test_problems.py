"""Each built-in's Model gives every state the weight that its definition does."""

import math
from itertools import product

import networkx as nx
import numpy as np
import pytest

from tallywalk import SpecError
from tallywalk.compiler.files import read_data
from tallywalk.compiler.grounding import ground
from tallywalk.compiler.spec import builtin_spec

GRAPH = nx.Graph([(0, 1), (1, 2), (2, 0), (2, 3), (3, 0)])
WITH_ISOLATED = nx.compose(GRAPH, nx.empty_graph(5))


def check(name, params, weight):
    """Compare state by state, and return Z."""
    model = ground(builtin_spec(name, params)).model
    states = np.array(list(product(*map(range, model.sizes))), np.int64)
    expected = [weight(dict(model.describe(state).get("x", []))) for state in states]
    np.testing.assert_allclose(np.exp(model.log_weights(states)), expected, rtol=1e-12)
    return sum(expected)


def parse(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    return read_data(tmp_path / name).value


@pytest.mark.parametrize(("q", "z"), [(2, 0), (3, 18), (4, 192)])
def test_colorings(q, z):
    assert (
        check("colorings", {"graph": WITH_ISOLATED, "q": q}, lambda x: all(x[u] != x[v] for u, v in GRAPH.edges)) == z
    )


@pytest.mark.parametrize(("params", "z"), [({}, 12), ({"fugacity": 0}, 1), ({"fugacity": 2}, 39)])
def test_independent_sets(params, z):
    def weight(x):
        return params.get("fugacity", 1) ** sum(x.values()) * all(not (x[u] and x[v]) for u, v in GRAPH.edges)

    assert check("independent_sets", {"graph": WITH_ISOLATED, **params}, weight) == z


@pytest.mark.parametrize(
    ("graph", "activity", "perfect", "z"),
    [(WITH_ISOLATED, 1, False, 8), (GRAPH, 3, False, 34), (GRAPH, 3, True, 18), (WITH_ISOLATED, 1, True, 0)],
)
def test_matchings(graph, activity, perfect, z):
    def weight(x):
        chosen = {tuple(edge) for edge in x if x[edge]}
        return activity ** len(chosen) * (nx.is_perfect_matching if perfect else nx.is_matching)(graph, chosen)

    assert check("matchings", {"graph": graph, "activity": activity, "perfect": perfect}, weight) == z


@pytest.mark.parametrize(
    ("tenths", "capacity", "z"), [([1, 2, 0, 3], 3, 10), ([10, -20, 30], 10, 5), ([], 0, 1), ([10], -10, 0)]
)
def test_knapsack(tenths, capacity, z):
    params = {"weights": [weight / 10 for weight in tenths], "capacity": capacity / 10}
    assert check("knapsack", params, lambda x: sum(tenths[i] * x[i] for i in x) <= capacity) == z


@pytest.mark.parametrize(("beta", "field"), [(0.7, 0), (-0.4, 1.5), (0, 1)])
def test_potts(beta, field):
    def weight(x):
        return math.exp(beta * (sum(x[u] == x[v] for u, v in GRAPH.edges) + field * list(x.values()).count(0)))

    assert check("potts", {"graph": WITH_ISOLATED, "q": 3, "beta": beta, "field": field}, weight) > 0


@pytest.mark.parametrize(
    ("clauses", "z"), [([], 14), ([(1, -2, 1), (3, -3), (2, 3)], 5.25), ([(1, 2), ()], 0), ([(1,), (-1,)], 0)]
)
def test_cnf(tmp_path, clauses, z):
    lines = [
        f"p cnf 5 {len(clauses)}",
        "c p weight 1 0.25",
        "c p weight 4 3 0",
        "c p weight -4 0.5 0",
        "c p weight 5 0",
    ]
    formula = parse(tmp_path, "f.cnf", "\n".join(lines + [" ".join(map(str, [*clause, 0])) for clause in clauses]))

    def weight(x):
        satisfied = all(any(x[abs(literal)] == (literal > 0) for literal in clause) for clause in clauses)
        return satisfied * [0.75, 0.25][x[1]] * [0.5, 3][x[4]] * [1, 0][x[5]]

    assert check("cnf", {"formula": formula}, weight) == z


UAI = "MARKOV 3  2 3 2  4  2 1 0  1 1  1 1  0   6 1 2 0 4 5 6   3 1 2 3   3 1 2 3   1 0.5"


@pytest.mark.parametrize(("params", "z"), [({}, 118), ({"evidence": [(0, 1), (2, 0)]}, 36)])
def test_uai(tmp_path, params, z):
    def weight(x):
        agrees = all(x[i] == value for i, value in params.get("evidence", []))
        return agrees * [1, 2, 0, 4, 5, 6][2 * x[1] + x[0]] * (x[1] + 1) ** 2 * 0.5

    assert check("uai", {"model": parse(tmp_path, "m.uai", UAI), **params}, weight) == z


@pytest.mark.parametrize("evidence", [[(3, 0)], [(-1, 0)], [(0, 2)]])
def test_evidence_out_of_range(tmp_path, evidence):
    with pytest.raises(SpecError, match="out of range"):
        ground(builtin_spec("uai", {"model": parse(tmp_path, "m.uai", UAI), "evidence": evidence}))


@pytest.mark.parametrize(
    ("name", "params", "words"),
    [
        ("colorings", {"q": 2.5}, "q must be a whole number"),
        ("colorings", {"q": -1}, "q must be a whole number"),
        ("independent_sets", {"fugacity": -1}, "fugacity must be a number, 0 or more"),
        ("matchings", {"perfect": 2}, "perfect must be true or false"),
        ("potts", {"q": 0, "beta": 1}, "q must be a whole number"),
    ],
)
def test_bad_params(name, params, words):
    with pytest.raises(SpecError, match=words):
        ground(builtin_spec(name, {"graph": GRAPH, **params}))

"""Exact observables, marginals and levels, against brute force."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tallywalk
from random_models import all_states, models
from solver_parts import query_of
from tallywalk.compiler.grounding import Tally
from tallywalk.exact import elimination, readings
from tallywalk.model import Tables
from tallywalk.model.factors import starts_of
from tallywalk.model.totaller import Totaller
from tallywalk.model.totals import possible_totals
from tallywalk.solver.turns import Solver

SEEDS = st.integers(0, 2**32 - 1)
GRID = {
    "problem": "independent_sets",
    "params": {"graph": "grid_2d_graph(3, 4)", "fugacity": 1.5, "w": "normal(0, 1, graph.nodes, seed=1)"},
    "state": {"constraints": "x[0, 0] == 1"},
    "observables": {
        "size": "sum(x)",
        "load": "sum(w[v] * x[v] for v in graph.nodes) - 3",
        "pair[j]": "x[0, j] * x[2, 3 - j] for j in range(4)",
        "crowded": "sum(x) >= 5",
        "one": 1,
    },
    "derived": {"fano": "variance(size) / mean(size)", "twice[j]": "2 * mean(pair[j]) for j in (2, 3)"},
}


def only(name, model, **asked):
    """The answers of that engine, or None where Z = 0."""
    (task,) = Solver(model, query_of(engines=engines_with(name), guarantee="exact", **asked)).solve().tasks
    return None if task.is_empty else task.answers


def engines_with(name):
    return {key: one for key, one in query_of().engines.items() if key not in readings.ENGINES or key == name}


def random_terms(model, seed):
    rng = np.random.default_rng(seed)
    scopes = {tuple(sorted(rng.permutation(model.variable_count)[: rng.integers(1, 4)])) for _ in range(5)}
    return Tables.of((scope, rng.integers(0, 3, model.sizes[list(scope)]) * rng.integers(1, 3)) for scope in scopes)


@pytest.mark.parametrize("name", ["elimination for marginals", "reading a list of the states"])
@settings(max_examples=60, deadline=None, derandomize=True)
@given(models(compiled=False))
def test_marginals(name, model):
    states = all_states(model)
    weights = np.exp(model.log_weights(states))
    if answers := only(name, model, marginals=True):
        literals = (starts_of(model.sizes)[:-1] + states).ravel()
        truth = np.bincount(literals, np.repeat(weights, model.variable_count)) / weights.sum()
        assert answers["marginals"].marginals == pytest.approx(truth, abs=1e-12)
    else:
        assert not weights.any()


@pytest.mark.parametrize("name", ["elimination for each value", "reading a list of the states"])
@settings(max_examples=60, deadline=None, derandomize=True)
@given(models(compiled=False, integer=True), SEEDS)
def test_levels(name, model, seed):
    states, terms = all_states(model), random_terms(model, seed)
    values = np.arange(100) // 2 - 3.0
    weights, observed = np.exp(model.log_weights(states)), values[terms.total(states)]
    truth = {value: round(weights[observed == value].sum()) for value in np.unique(observed[weights > 0])}
    answers = only(name, model, by=Tally(terms, values))
    assert {level.value: round(float(level.z)) for level in (answers["by"].by if answers else ())} == truth


@settings(max_examples=100, deadline=None, derandomize=True)
@given(models(), SEEDS)
def test_the_totals_that_states_have(model, seed):
    states, terms = all_states(model), random_terms(model, seed)
    totals, (possible, is_exact) = terms.total(states), possible_totals(terms)
    assert is_exact and np.flatnonzero(possible).tolist() == np.unique(totals).tolist()
    assert Totaller(terms)(states).tolist() == totals.tolist()


def test_a_wide_lattice_still_shows_its_parity():
    torus = {
        "params": {"G": "grid_2d_graph(16, 16, periodic=True)"},
        "state": {"variables": "s[v] in [0, 1] for v in G.nodes"},
    }
    problem = tallywalk.load(torus | {"observables": {"cut": "sum(s[u] != s[v] for u, v in G.edges)"}})
    possible, is_exact = possible_totals(problem.ground().observables["cut"].tally.terms)
    assert not is_exact and np.flatnonzero(possible).tolist() == list(range(0, 513, 2))


@pytest.mark.parametrize("name", ["elimination for observables", "reading a list of the states"])
def test_means_variances_and_what_is_derived(name):
    grounded = tallywalk.load(GRID).ground()
    states = all_states(grounded.model)
    law = np.exp(grounded.model.log_weights(states))
    found = only(name, grounded.model, observables=grounded.observables, derived=grounded.derived)["observables"]
    assert list(found.observables) == ["size", "load", "pair[0]", "pair[1]", "pair[2]", "pair[3]", "crowded", "one"]
    for key, own in found.observables.items():
        mean = np.average(values := grounded.observables[key](states), weights=law)
        assert own.low == own.mean == own.high == pytest.approx(mean) and own.guarantee == "exact"
        assert own.variance == pytest.approx(np.average((values - mean) ** 2, weights=law), abs=1e-12)
    size = found.observables["size"]
    assert found.derived["fano"].value == pytest.approx(size.variance / size.mean)
    assert found.derived["twice[3]"].interval == (2 * found.observables["pair[3]"].mean,) * 2


def test_a_tiny_variance_keeps_its_digits():
    coins = {"state": {"variables": "x[i] in [0, 1] for i in range(50)"}, "weight": "1e20 ** x[i] for i in range(50)"}
    found = tallywalk.load(coins | {"observables": {"heads": "sum(x)"}}).exact().observables["heads"]
    assert found.variance == pytest.approx(50e-20)


def test_a_counting_polynomial_has_every_digit():
    coins = {"state": {"variables": "x[i] in [0, 1] for i in range(120)"}, "observables": {"heads": "sum(x)"}}
    levels = tallywalk.load(coins).exact(by="heads").by
    assert [(level.value, level.z) for level in levels] == [(k, str(math.comb(120, k))) for k in range(121)]


def test_marginals_are_the_same_when_memory_is_short(monkeypatch):
    problem = tallywalk.problem("potts", graph="grid_2d_graph(7, 7)", q=3, beta=0.7, field=0.1)
    roomy = problem.exact(marginals=True).marginals["x"]
    monkeypatch.setattr(elimination, "MEMORY", 4e5)
    monkeypatch.setattr(elimination, "LARGE_TABLE", 100)
    for vertex, law in problem.exact(marginals=True).marginals["x"].items():
        assert law == pytest.approx(roomy[vertex])


def test_exact_leaves_out_costly_observables_unless_something_needs_them():
    spec = {"state": {"variables": "x[i] in range(9) for i in range(40)"}, "observables": {"odd": "len(set(x)) ** 2"}}
    result = tallywalk.load(spec).exact()
    assert result.status == "ok" and not result.observables and "cost too much" in result.notes[0]
    result = tallywalk.load(spec | {"derived": {"it": "mean(odd)"}}).exact()
    assert (result.status, result.z) == ("inconclusive", str(9**40))


def bits(count, **more):
    return tallywalk.load({"state": {"variables": f"x[i] in [0, 1] for i in range({count})"}, **more})


@pytest.mark.parametrize("sign", [1, -1])
def test_a_tiny_variance_keeps_its_digits_at_either_end_of_the_range(sign):
    observables = {"o": f"sum({sign} * sqrt(i + 2) * x[i] for i in range(60))"}
    found = bits(60, weight="1e-14 if x[i] else 1 for i in range(60)", observables=observables).exact().observables
    assert found["o"].variance == pytest.approx(1e-14 * sum(range(2, 62)), rel=1e-6, abs=0)


def test_a_value_that_is_reached_by_two_roundings_is_one_level():
    gap = "sqrt(2) * sum(x[i] for i in range(20)) - sqrt(2) * sum(x[i] for i in range(20, 40))"
    levels = bits(40, observables={"gap": gap}).exact(by="gap").by
    assert [int(level.digits) for level in levels] == [math.comb(40, k) for k in range(41)]


def test_the_one_state_of_no_variables_is_read():
    problem = bits(0, observables={"o": "sum(x) + 2"})
    for result in (problem.exact(by="o"), problem.count(by="o", marginals=True), problem.count(by="o", no_exact=True)):
        assert (result.observables["o"].mean, [level.value for level in result.by]) == (2, [2])


def test_an_impossible_condition_says_why_nothing_is_read():
    assert "--given" in bits(3).count(given="x[0] == '1'", marginals=True).notes[-1]

"""Methods and forms whose cost is linear in the number of values, against brute force and formulas."""

import itertools
import math

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tallywalk
from solver_parts import part_of, query_of
from tallywalk.exact import colour_classes, comparisons, convolution
from tallywalk.exact.listing import product_states
from tallywalk.model import Model, Sum, Tables

SEEDS = st.integers(0, 2**32 - 1)
seeded = settings(max_examples=40, deadline=None, derandomize=True)


def problem(variables, constraints=(), **more):
    state = {"variables": variables} | ({"constraints": constraints} if constraints else {})
    return tallywalk.load({"state": state, **more})


def assert_counts(engine, model):
    *_, answer = engine.start(part_of(model), query := query_of())
    truth = np.exp(model.log_weights(product_states(model))).round().sum()
    assert answer.digits(query.budget) == truth
    assert math.exp(answer.log_z) == pytest.approx(truth)


@seeded
@given(SEEDS)
def test_colour_classes_of_a_random_graph(seed):
    graph = nx.gnm_random_graph(5, 1 + seed % 8, seed=seed)
    constraints = ["x[u] != x[v] for u, v in G.edges", *["all_different([x[0], x[2], x[4]])"] * (seed % 2)]
    model = problem("x[v] in range(10) for v in G.nodes", constraints, params={"G": graph}).model
    assert_counts(colour_classes.engine, model)


@pytest.mark.parametrize("other", ["x[0] != 3", "x[0] != x[1] + 1", "sum(x[i] == 0 for i in range(4)) <= 1"])
def test_colour_classes_decline_a_model_that_tells_values_apart(other):
    model = problem("x[i] in range(600) for i in range(4)", ["x[1] != x[2]", other]).model
    assert not list(colour_classes.start(part_of(model), query_of()))


@seeded
@given(SEEDS)
def test_a_random_tree_of_comparisons(seed):
    rng = np.random.default_rng(seed)
    sizes, sums = rng.integers(2, 6, 5), []
    for child in range(1, 5):
        terms = Tables.of(((v,), rng.integers(0, 5, sizes[v])) for v in (int(rng.integers(child)), child))
        sums.append(Sum(terms, *[(0, 4), (4, 8)][rng.integers(2)]))
    weights = Tables.of(((v,), np.log(rng.integers(1, 4, sizes[v]))) for v in rng.integers(5, size=4).tolist())
    assert_counts(comparisons.engine, Model(sizes, weights, tuple(sums)))


@pytest.mark.parametrize("window", [(200, 200), (0, 150), (170, 335), (0, 335, np.log(1 + np.arange(336) % 7))])
def test_a_sum_of_evenly_spaced_values(window):
    steps = np.arange(67), 3 * np.arange(68), np.arange(69)[::-1]
    factor = Sum(Tables.of(((v,), step) for v, step in enumerate(steps)), *window)
    assert_counts(convolution.engine, Model(np.array([67, 68, 69]), Tables.of([]), (factor,)))


@pytest.mark.parametrize(
    ("values", "count", "constraint", "truth"),
    [
        (4000, 9, "all_different(x)", math.perm(4000, 9)),
        (60, 60, "all_different(x)", math.factorial(60)),
        (3000, 5, "x[i] != x[(i + 1) % 5] for i in range(5)", 2999**5 - 2999),
        (20000, 6, "x[i] < x[i + 1] for i in range(5)", math.comb(20000, 6)),
        (20000, 4, "sum(x) == 15000", math.comb(15003, 3)),
        (60000, 200, "x[0] == 1", 60000**199),
    ],
    ids=itertools.count(),
)
def test_wide_domains_keep_every_digit(values, count, constraint, truth):
    found = problem(f"x[i] in range({values}) for i in range({count})", [constraint]).exact(time_limit=60)
    assert found.z == str(truth)


def test_unused_variables_are_still_sampled():
    states = problem("x[i] in range(1000) for i in range(3)", ["x[0] == 1"]).sample(200, seed=1)
    assert len(np.unique(states["x"][:, 2])) > 150


def test_an_all_different_past_the_limit_is_refused():
    with pytest.raises(tallywalk.SpecError, match="all_different needs more than the limit"):
        problem("x[i] in range(600) for i in range(600)", ["all_different(x)"]).exact()

"""The bound on Dobrushin's matrix, against exact conditionals and exact total variation."""

import math
from dataclasses import replace
from itertools import islice

import networkx as nx
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from classic_models import allowed, colorings, independent_sets, knapsack, pairwise, with_activity
from random_models import all_states, models
from tallywalk.certify.mixed_gibbs import distance_bounds
from tallywalk.clock import Clock
from tallywalk.model.dobrushin import influence_bound, influences

TABLE_MODELS = models(max_variables=4, max_size=4, sums=False, compiled=False, spread=0.4)


def hard_core(graph, fugacity):
    return with_activity(independent_sets(graph), fugacity)


def conditional(model, variable):
    """The Gibbs law of the variable at every state, valid or not, with an axis for each variable."""
    own = model.tables.select(np.array([variable in scope for scope, _ in model.tables], bool))
    weights = np.exp(own.total(all_states(model)).astype(float)).reshape(model.sizes)
    return weights / weights.sum(axis=variable, keepdims=True)


def exact_matrix(model):
    matrix = np.zeros((model.variable_count,) * 2)
    for v, u in np.argwhere(~np.eye(model.variable_count, dtype=bool)):
        law = np.moveaxis(conditional(model, v), (v, u), (0, 1))
        matrix[v, u] = abs(law[:, :, None] - law[:, None]).sum(axis=0).max() / 2
    return matrix


def dense(found):
    count = len(found.starts) - 1
    matrix = np.zeros((count, count))
    np.add.at(matrix, (np.repeat(np.arange(count), np.diff(found.starts)), found.columns), found.values)
    return matrix


def assert_bounds_total_variation(model):
    target = np.exp(model.log_weights(all_states(model))).reshape(model.sizes)
    laws = np.eye(target.size).reshape(-1, *model.sizes)  # one for each start
    conditionals = [conditional(model, variable) for variable in range(model.variable_count)]
    for bound in islice(distance_bounds(influences(model), Clock()), 8):
        for variable, law in enumerate(conditionals):
            laws = laws.sum(axis=1 + variable, keepdims=True) * law
        assert abs(laws - target / target.sum()).reshape(target.size, -1).sum(axis=1).max() / 2 <= bound + 1e-12
    return bound


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (colorings(nx.complete_graph(5), 9), 4 / (9 - 4)),
        (hard_core(nx.petersen_graph(), 0.4), 3 * 0.4 / 1.4),
        (pairwise(nx.cycle_graph(5), 0.3 * np.outer([-1, 1], [-1, 1]) + 7), 2 * math.tanh(0.3)),
        (colorings(nx.empty_graph(3), 4), 0),
    ],
)
def test_the_bound_is_the_textbook_one(model, expected):
    assert influence_bound(model) == pytest.approx(expected)


@pytest.mark.parametrize(
    "model",
    [
        colorings(nx.complete_graph(4), 3),
        knapsack(range(1, 10), 0, 20),
        pairwise(nx.path_graph(3), allowed(np.eye(3, dtype=bool))),
    ],
)
def test_no_bound_where_a_variable_may_have_no_value(model):
    assert influence_bound(model) is None


@settings(derandomize=True, deadline=None, max_examples=150)
@given(TABLE_MODELS, st.integers(0, 2**8 - 1))
def test_the_matrix_bounds_every_sub_model(model, removed):
    assume((found := influences(model)) is not None)
    kept = (model.tables.arities == 1) | (removed >> np.arange(len(model.tables)) & 1 == 0)
    for part in (model, replace(model, tables=model.tables.select(kept))):
        assert (exact_matrix(part) <= dense(found) + 1e-12).all()


@settings(derandomize=True, deadline=None, max_examples=60)
@given(TABLE_MODELS)
def test_sweeps_are_as_close_as_claimed_from_every_start(model):
    assume(influences(model) is not None)
    assert_bounds_total_variation(model)


@pytest.mark.parametrize("model", [colorings(nx.cycle_graph(4), 5), hard_core(nx.star_graph(5), 0.6)])
def test_the_bound_falls_on_hard_constraints(model):
    assert assert_bounds_total_variation(model) < 0.6

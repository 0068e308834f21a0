"""Simplifying keeps Z and the law of the states, and gets rid of what it should."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from random_models import brute_force_log_z, formulas, hiding, models, p_value, projection_of, random_formula
from solver_parts import query_of
from spec_files import grounded
from tallywalk.analysis.starting import draw
from tallywalk.budget import Budget
from tallywalk.clock import Clock
from tallywalk.exact import count_exactly
from tallywalk.model import Model, Sum, Tables
from tallywalk.presolve.passes import Presolved

FALSE_ALARM = 1e-5  # for each of 25 tests of a law


def presolved(model, may_sum=True):
    return Presolved(model, Budget(math.inf, Clock()), may_sum).model


def tied(model):
    return len({*model.tables.wide.variables, *(v for factor in model.sums for v in factor.terms.variables)})


def log_z_of(model):
    return brute_force_log_z(projection_of(model))


@settings(max_examples=250, deadline=None, derandomize=True)
@given(formulas() | formulas(hidden=True) | models(), st.booleans())
def test_z_is_kept(model, may_sum):
    assert log_z_of(presolved(model, may_sum)) == pytest.approx(log_z_of(model), abs=1e-9)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(models(compiled=False), st.integers(0, 1000))
def test_a_projection_of_any_tables_and_sums_is_kept(model, seed):
    model = hiding(model, np.random.default_rng(seed))
    assert log_z_of(presolved(model)) == pytest.approx(log_z_of(model), abs=1e-9)


@pytest.mark.parametrize("seed", range(25))
def test_samples_find_their_way_back(seed):
    rng = np.random.default_rng(seed)
    model = next(one for _ in itertools.count() if log_z_of(one := random_formula(rng, hidden=seed % 2)) > 1)
    states, _ = draw(model, query_of(seed=seed), 4000)
    assert (model.log_weights(states) > -np.inf).all()
    assert p_value(projection_of(model), np.pad(states[:, ~model.is_hidden], ((0, 0), (0, 1)))) > FALSE_ALARM


def test_a_circuit_with_free_outputs_leaves_its_inputs():
    model = grounded("""
        state:
          variables: w[i] in [0, 1] for i in range(300)
          constraints: w[i] == (w[i - 1 - i % 5] and not w[i - 7 - i % 13]) for i in range(20, 300)
        """).model
    assert tied(presolved(model, may_sum=False)) == 0
    assert count_exactly(model, 1e10, Clock()).digits == str(2**20)


def test_a_backbone_that_propagation_misses_is_fixed():
    text = "{state: {variables: 'x[i] in [0, 1] for i in range(3)', constraints: [%s]}, weight: 'exp(sum(x))'}"
    clauses = ", ".join(f"'x[0] or x[1] == {a} or x[2] == {b}'" for a in (0, 1) for b in (0, 1))
    assert presolved(grounded(text % clauses).model, may_sum=False).sizes[:3].tolist() == [1, 2, 2]


def test_one_hot_bits_become_one_variable():
    model = grounded("""
        state:
          variables: x[v, c] in [0, 1] for v in range(6) for c in range(4)
          constraints:
            - any(x[v, c] for c in range(4)) for v in range(6)
            - not (x[v, c] and x[v, d]) for v in range(6) for c, d in combinations(range(4), 2)
            - not (x[v, c] and x[(v + 1) % 6, c]) for v in range(6) for c in range(4)
        """).model
    simple = presolved(model)
    assert sorted(simple.sizes[simple.sizes > 1]) == [4] * 6
    assert count_exactly(model, 1e10, Clock()).digits == str(3**6 + 3)


def test_nodes_with_no_evidence_below_them_go_unless_the_samplers_are_measured():
    rng, count = np.random.default_rng(1), 200
    scopes = [(*rng.choice(v, 3, replace=False).tolist(), v) for v in range(3, count)]
    network = Model(np.full(count, 3), Tables.of((own, np.log(rng.dirichlet([1] * 3, (3, 3, 3)))) for own in scopes))
    assert tied(presolved(network)) == 0
    assert tied(presolved(network, may_sum=False)) == count


def test_equivalent_variables_become_one():
    model = grounded("""
        state:
          variables: x[i] in range(3) for i in range(12)
          constraints: x[i + 1] == (x[i] + 1) % 3 for i in range(0, 12, 2)
        weight: exp(0.3 * x[i] * x[(i + 1) % 12]) for i in range(12)
        """).model
    assert tied(simple := presolved(model, may_sum=False)) == 6
    assert brute_force_log_z(simple) == pytest.approx(brute_force_log_z(model))


def test_a_penalty_that_was_multiplied_out_is_a_sum_again():
    model = grounded("""
        state: {variables: 'x[i] in [1, 0] for i in range(13)'}
        weight:
          - exp((0.1 * i + 900) * x[i]) for i in range(13)
          - exp(-200 * x[i] * x[j]) for i, j in combinations(range(13), 2)
        """).model
    simple = presolved(model)
    assert (len(simple.sums), len(simple.tables.wide)) == (1, 0)
    assert brute_force_log_z(simple) == pytest.approx(brute_force_log_z(model), abs=1e-8)


def test_long_clauses_become_tables_that_bounds_can_see():
    holds = np.array([0, 1])
    clauses = tuple(Sum(Tables.of(((v,), holds) for v in range(k, k + 12)), 1, 12) for k in range(0, 60, 12))
    model = Model(np.full(60, 2), Tables.of(((v,), np.array([0.0, -9.0])) for v in range(60)), clauses)
    assert not presolved(model, may_sum=False).sums
    assert count_exactly(model, 1e10, Clock()).log_z == pytest.approx(5 * math.log((1 + math.exp(-9)) ** 12 - 1))


def test_an_independent_support_leaves_nothing_hidden():
    model = grounded("""
        state:
          variables: ['x[i] in [0, 1] for i in range(12)', 'y[i] in [0, 1] for i in range(12)']
          constraints:
            - y[i] == (x[i] != x[(i + 1) % 12]) for i in range(12)
            - sum(y) <= 4
          count_over: x
        """).model
    assert not len(presolved(model).hidden)
    assert count_exactly(model, 1e10, Clock()).digits == str(2 * (1 + math.comb(12, 2) + math.comb(12, 4)))

"""Each method alone against brute force, whichever `count_exactly` would have chosen."""

import math
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings

from random_models import all_states, brute_force_log_z, models
from tallywalk.budget import Budget
from tallywalk.clock import Clock
from tallywalk.exact.arithmetic import Residues, evaluate
from tallywalk.exact.convolution import Convolution
from tallywalk.exact.elimination import Elimination
from tallywalk.exact.enumeration import count_by_listing
from tallywalk.exact.normal_form import normal_form
from tallywalk.exact.order_search import OrderSearch
from tallywalk.exact.refutation import is_refuted
from tallywalk.exact.satisfiability import Solver
from tallywalk.exact.sweep import Sweep
from tallywalk.model import Model, Sum, Tables

seeded = settings(max_examples=60, derandomize=True, deadline=None)


def elimination(model, budget):
    """Every Sum becomes a chain, however short."""
    with patch("tallywalk.exact.order_search.TABULATED_SUM", 1):
        search = OrderSearch(model, budget)
    return Elimination(search.model, search.order, [], budget)


PROGRAMMES = {"elimination": elimination, "sweep": Sweep}


def ample():
    return Budget(1e12, Clock())


def normal(model):
    return normal_form(model, ample()).model


@pytest.mark.parametrize("name", PROGRAMMES)
@seeded
@given(model=models(max_variables=8, compiled=False, spread=1000.0) | models(max_variables=8, compiled=False))
def test_real_weights(name, model):
    count = evaluate(name, PROGRAMMES[name](normal(model), ample()), False, ample())
    assert count.log_z == pytest.approx(brute_force_log_z(model), abs=1e-9)


@pytest.mark.parametrize("name", PROGRAMMES)
@seeded
@given(model=models(max_variables=8, compiled=False, integer=True))
def test_residues(name, model):
    z = int(np.rint(np.exp(model.log_weights(all_states(model)))).sum())
    moduli = [5, 101, 2**50 - 1]
    assert PROGRAMMES[name](normal(model), ample())(Residues(ample(), moduli))[0].tolist() == [z % m for m in moduli]


@seeded
@given(models(max_variables=7, integer=True))
def test_listing(model):
    with patch("tallywalk.exact.normal_form.TABULATED_COMPILED", 1):
        count = count_by_listing(normal(model), ample())
    assert count.log_z == pytest.approx(brute_force_log_z(model))
    assert count.digits == round(math.exp(brute_force_log_z(model)))


@seeded
@given(models(max_variables=7, sums=False, compiled=False))
def test_elimination_with_some_variables_fixed_in_turn(model):
    order = np.arange(model.variable_count)[::-1]
    count = evaluate("", Elimination(model, order, list(range(1, len(order), 3)), ample()), False, ample())
    assert count.log_z + model.log_constant == pytest.approx(brute_force_log_z(model))


@pytest.mark.parametrize("seed", range(30))
def test_convolution(seed):
    rng = np.random.default_rng(seed)
    terms = Tables.of(((v,), np.array([0, *rng.integers(1, 6, 2)])) for v in range(6))
    high = int(rng.integers(3, 7))
    low = int(rng.integers(high + 1)) * (seed % 2)
    factor = Sum(terms, low, high, rng.normal(size=high - low + 1) if seed % 3 == 0 else None)
    model = Model(np.full(6, 3), Tables.of(((v,), rng.normal(size=3)) for v in rng.integers(0, 6, 7)), (factor,))
    assert evaluate("", Convolution(model), False, ample()).log_z == pytest.approx(brute_force_log_z(model))


@settings(seeded, max_examples=100)
@given(models(max_variables=7, compiled=False))
def test_the_solver_and_the_refutations_agree_with_brute_force(model):
    form, solvable = normal_form(model, ample()), brute_force_log_z(model) > -math.inf
    solver = Solver(form.model, np.random.default_rng(0), ample())
    assert solver.solve(ample()) == solvable
    if solvable:
        state = form.old_states(solver.state())
        assert model.log_weights(state[None, : model.variable_count])[0] > -math.inf
        assert not is_refuted(form.model, ample())

"""Each method alone against brute force, whichever `count_exactly` would have chosen."""

import math

import numpy as np
import pytest
from hypothesis import given, settings

from random_models import all_states, brute_force_log_z, models
from tallywalk.clock import Clock
from tallywalk.exact.arithmetic import Residues, evaluate
from tallywalk.exact.budget import Budget
from tallywalk.exact.convolution import Convolution
from tallywalk.exact.elimination import plan_elimination
from tallywalk.exact.enumeration import count_by_listing
from tallywalk.exact.normal_form import normal_form
from tallywalk.exact.refutation import is_refuted
from tallywalk.exact.satisfiability import Solver
from tallywalk.exact.sweep import Sweep
from tallywalk.model import Model, Sum, Tables
from tallywalk.model.factors import starts_of

seeded = settings(max_examples=100, derandomize=True, deadline=None)
PROGRAMMES = {"elimination": lambda model, budget: plan_elimination(model, 1e12, budget), "sweep": Sweep}


def ample():
    return Budget(1e12, Clock())


def normal(model):
    form = normal_form(model, ample())
    if form is None:
        assert brute_force_log_z(model) == -math.inf
    return form and form.model


@pytest.mark.parametrize("name", PROGRAMMES)
@seeded
@given(model=models(max_variables=8, compiled=False, spread=1000.0) | models(max_variables=8, compiled=False))
def test_real_weights(name, model):
    if simple := normal(model):
        count = evaluate(name, PROGRAMMES[name](simple, ample()), False, ample())
        assert count.log_z == pytest.approx(brute_force_log_z(model), abs=1e-9)


@pytest.mark.parametrize("name", PROGRAMMES)
@seeded
@given(model=models(max_variables=8, compiled=False, integer=True))
def test_residues(name, model):
    if simple := normal(model):
        z = int(np.rint(np.exp(model.log_weights(all_states(model)))).sum())
        moduli = [5, 101, 2**50 - 1]
        assert PROGRAMMES[name](simple, ample())(Residues(ample(), moduli))[0].tolist() == [z % m for m in moduli]


@seeded
@given(models(max_variables=7, integer=True))
def test_listing(model):
    if simple := normal(model):
        count = count_by_listing(simple, True, ample())
        assert count.log_z == pytest.approx(brute_force_log_z(model))
        assert count.integer(ample()) == round(math.exp(brute_force_log_z(model)))


@pytest.mark.parametrize("seed", range(30))
def test_convolution(seed):
    rng = np.random.default_rng(seed)
    terms = Tables.of(((v,), np.array([0, *rng.integers(1, 6, 2)])) for v in range(6))
    high = int(rng.integers(3, 12))
    low = int(rng.integers(high + 1)) * (seed % 2)
    factor = Sum(terms, low, high, rng.normal(size=high - low + 1) if seed % 3 == 0 else None)
    if high <= sum(array.max() for _, array in terms):
        model = Model(np.full(6, 3), Tables.of(((v,), rng.normal(size=3)) for v in rng.integers(0, 6, 7)), (factor,))
        assert evaluate("", Convolution(model), False, ample()).log_z == pytest.approx(brute_force_log_z(model))


@settings(seeded, max_examples=200)
@given(models(max_variables=7, compiled=False))
def test_the_solver_and_the_refutations_agree_with_brute_force(model):
    if form := normal_form(model, ample()):
        solver = Solver(form.model, np.random.default_rng(0), ample())
        assert solver.solve(ample()) == (brute_force_log_z(model) > -math.inf)
        if brute_force_log_z(model) > -math.inf:
            state = form.old_values[starts_of(form.model.sizes)[:-1] + solver.state()]
            assert model.log_weights(state[None, : model.variable_count])[0] > -math.inf
            assert not is_refuted(form.model, ample())

"""Strata cover a model exactly once, and their bounds hold."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given, settings

from random_models import brute_force_log_z, models
from solver_parts import part_of
from tallywalk import Sum, Tables
from tallywalk.bounds.first_ways import first_ways
from tallywalk.bounds.windows import Windows, barrier
from tallywalk.model.patterns import failures

FEW = settings(max_examples=30, deadline=None, derandomize=True)


def assert_cover(model, layers):
    layers = list(layers)
    log_zs = np.array([brute_force_log_z(layer.stratum.model) if layer.stratum else -np.inf for layer in layers])
    assert np.logaddexp.reduce(log_zs) == pytest.approx(brute_force_log_z(model))
    for number, layer in enumerate(layers):
        assert log_zs[number] <= layer.log_bound
        assert np.logaddexp.reduce(log_zs[number + 1 :]) <= layer.log_rest


@FEW
@given(models(spread=3.0))
def test_windows(model):
    assume(model.sums and brute_force_log_z(model) > -np.inf)
    assert_cover(model, Windows(part_of(model), list(range(len(model.sums)))).layers())


@FEW
@given(models(sums=False))
@pytest.mark.parametrize("excluded", ["least", "most"])
def test_first_ways(excluded, model):
    terms = Tables.of(((variable,), np.arange(size)) for variable, size in enumerate(model.sizes))
    most = int((model.sizes - 1).sum())
    assume(most > 1 and brute_force_log_z(model) > -np.inf)
    factor = Sum(terms, 1, most) if excluded == "least" else Sum(terms, 0, most - 1)
    model = replace(model, sums=(factor,))
    assert_cover(model, first_ways(part_of(model), 0, failures(factor)))
    assert failures(replace(factor, low=2)) is None


def test_only_a_weight_that_is_not_concave_has_a_barrier():
    totals, terms = np.arange(-10.0, 11), Tables.of([((0,), np.arange(21))])
    assert barrier(Sum(terms, 0, 20, -(totals**2))) == pytest.approx(0, abs=1e-9)
    assert barrier(Sum(terms, 0, 20, 3 * totals + totals**2)) == pytest.approx(100)

import math

import pytest
from scipy.stats import binomtest

from path_specs import (
    HARD_CORE,
    KNAPSACK,
    SIZE,
    assert_near,
    assert_right,
    assert_same_elsewhere,
    count,
    hard_core,
    problem,
)

NEEDLE = "problem: knapsack\nparams: {weights: '[1] * 600', capacity: 200}\n"


def naive(samples):
    return f"estimator: {{kind: naive, samples: {samples}}}\n"


def test_a_count_has_clopper_and_pearsons_interval():
    result = count(KNAPSACK + naive(10_001))
    assert_right(result, problem(KNAPSACK).exact().log_z)
    hits = math.exp(result.log_z) / 2**8 * 10_001
    assert hits == pytest.approx(round(hits))
    ends = binomtest(round(hits), 10_001).proportion_ci(0.95)
    assert result.interval == pytest.approx([math.log(2**8 * end) for end in ends], abs=1e-4)


def test_the_size_is_chosen_for_epsilon():
    result = count(HARD_CORE + SIZE, estimator="naive", epsilon=0.05)
    assert_right(result, hard_core(2)[0])
    assert_near(result.observables["size"], hard_core(2)[1])
    assert result.log_z - result.log_z_low <= math.log(1.05) + 1e-4


def test_weights_get_a_bound_that_suits_them():
    text = "problem: potts\nparams: {graph: cycle_graph(6), q: 3, beta: 0.7}\n"
    result = count(text, estimator="naive")
    assert_right(result, problem(text).exact().log_z)
    assert "Bernstein" in result.basis


@pytest.mark.parametrize("more", [naive(20_000), "estimator: naive"])
def test_no_hit_is_never_zero(more):
    result = count(NEEDLE + more)
    assert (result.status, result.z, result.log_z) == ("inconclusive", None, None)
    assert "no solution seen" in result.reason
    assert math.log(sum(math.comb(600, k) for k in range(201))) < result.log_z_high < 600 * math.log(2)


@pytest.mark.parametrize("samples", [1, 100])
def test_too_few_samples_are_inconclusive(samples):
    assert count(KNAPSACK + naive(samples)).status == "inconclusive"


def test_a_hopeless_accuracy_is_refused_after_the_pilot():
    result = count("problem: knapsack\nparams: {weights: '[1] * 20', capacity: 3}", estimator="naive", epsilon=2e-5)
    assert result.status == "inconclusive" and "needs about" in result.reason


def test_where_it_runs_changes_nothing(monkeypatch):
    assert_same_elsewhere(monkeypatch, KNAPSACK, estimator="naive")

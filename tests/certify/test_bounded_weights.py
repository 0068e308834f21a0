"""Bounded weights against enumeration, under an i-bound too small to be exact. Each false-alarm rate is 1e-6."""

import math
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from scipy.special import bdtrc

import tallywalk
from random_models import brute_force_log_z, p_value, random_model
from solver_parts import part_of, query_of
from spec_files import load
from tallywalk.api import Problem
from tallywalk.certify import bounded_weights
from tallywalk.certify.bounded_weights import Trials
from tallywalk.errors import Inconclusive
from tallywalk.model import Model, Sum, Tables
from tallywalk.solver import runner
from tallywalk.solver.statistics import Bets, Summary
from tallywalk.tuning import TUNING

FALSE_ALARM = 1e-6
PERMUTATIONS = """
    state:
      variables: x[i] in range(6) for i in range(6)
      constraints: x[i] != x[j] for i in range(6) for j in range(i)
    observables:
      first: x[0]
    """


@pytest.fixture
def small_tables(monkeypatch):
    monkeypatch.setattr(bounded_weights, "TUNING", replace(TUNING, first_i_bound=0, most_entries=0))
    monkeypatch.setattr(bounded_weights, "BATCH_WORK", 1e5)


@pytest.fixture
def no_rival(monkeypatch):
    monkeypatch.setattr(bounded_weights, "has_sampler", lambda *arguments: False)


def glass(count=6, size=3, spread=0.7, sums=()):
    """A random table on every pair, with a few zeros."""
    rng, shape = np.random.default_rng(5), (size, size)
    pairs = combinations(range(count), 2)
    tables = ((pair, np.where(rng.random(shape) < 0.05, -np.inf, rng.normal(0, spread, shape))) for pair in pairs)
    return Model(np.full(count, size), Tables.of(tables), sums, (), 0.0)


def answer(part, **fields):
    *_, last = bounded_weights.start(part, query_of(guarantee="certified", **fields))
    assert last.guarantee == "certified"
    return last


@pytest.mark.parametrize("spread", [1, 5])
def test_weights_stay_below_the_bound_and_have_mean_z(small_tables, spread):
    """Raising the bound by 1 lets `batch` show any excess. The means are held to Hoeffding's inequality."""
    query, split, models = query_of(), 0, 100
    for seed in range(models):
        model = random_model(np.random.default_rng(seed), 7, compiled=False, sums=seed % 2, spread=spread)
        part, log_z = part_of(model), brute_force_log_z(model)
        tree = part.tree(next(iter(part.orders.values())), 0)
        trials = Trials.of(part, query, tree)
        assert log_z <= trials.log_bound
        if trials.log_bound > -math.inf:
            raised = replace(trials, log_bound=trials.log_bound + 1)
            ys = np.exp(1 + np.concatenate([log_ys for log_ys, _ in raised.batches(query, (seed,), range(4))]))
            assert ys.max() <= 1 + 1e-6 * spread
            reach = math.sqrt(math.log(2 * models / FALSE_ALARM) / (2 * len(ys)))
            assert abs(ys.mean() - math.exp(log_z - trials.log_bound)) < reach
            split += tree.splits > 0
    assert split > 15


@pytest.mark.parametrize("believed", [0.002, 0.02, 0.9])
def test_bets_hold_at_all_times_whatever_the_pilot(believed):
    rng, mean, delta, runs, misses = np.random.default_rng(1), 0.02, 0.2, 300, np.zeros(2)
    for _ in range(runs):
        bets, missed = Bets(Summary(math.log(believed), 1.0, 50), 0.3, delta), np.zeros(2, bool)
        for ys in 1.0 * (rng.random((12, 400)) < mean):
            bets.settle(ys)
            low, _, high = np.exp(bets.log_range)
            missed |= low > mean, high < mean
        misses += missed
    assert bdtrc(misses.max() - 1, runs, delta / 2) > FALSE_ALARM / 2


def test_misses_stay_within_delta(small_tables, no_rival):
    model, epsilon, delta, runs, misses = glass(), 0.2, 0.2, 100, 0
    log_z = brute_force_log_z(model)
    for seed in range(runs):
        found = answer(part_of(model, seed), epsilon=epsilon, delta=delta)
        assert all(abs(math.expm1(found.log_z - end)) <= epsilon + 1e-9 for end in found.interval)
        misses += not found.interval[0] <= log_z <= found.interval[1]
    assert found.stages[0].log_ratio > log_z + 1
    assert bdtrc(misses - 1, runs, delta) > FALSE_ALARM


@pytest.mark.parametrize("with_sum", [False, True])
def test_accepted_trials_are_perfect_samples(small_tables, no_rival, with_sum):
    terms = Tables.of([((0,), np.arange(3)), ((3,), np.arange(3)), ((1, 2), np.eye(3, dtype=np.int64))])
    model = glass(5, sums=(Sum(terms, 1, 3, np.log([1.0, 3.0, 2.0])),) * with_sum)
    states = answer(part_of(model), samples=20_000).states
    assert len(states) == 20_000
    assert p_value(model, states) > FALSE_ALARM


def test_tables_grow_where_trials_would_cost_more():
    part, query = part_of(glass(16, 2, 2.0)), query_of(epsilon=0.001)
    bounds = [bound.log_bound for turn in bounded_weights._cheapest(part, query) for bound in turn.bounds]
    assert min(bounds) < bounds[0] - 1


def test_a_bound_too_loose_for_the_time_limit_is_the_reason(small_tables, no_rival):
    query = query_of()
    query.budget.left = 1e9
    with pytest.raises(Inconclusive, match=r"would take .*, as their upper bound is about exp"):
        list(bounded_weights.start(part_of(glass(20)), query))


@pytest.mark.parametrize("samples", [0, 10])
def test_it_stands_aside_where_another_engine_has_a_sampler(samples):
    model = tallywalk.problem("independent_sets", graph="cycle_graph(8)").model
    assert not list(bounded_weights.start(part_of(model), query_of(samples=samples)))


def test_count_certifies_permutations_whatever_the_jobs(small_tables, monkeypatch):
    monkeypatch.setattr(runner, "THREAD_WORK", 0)
    problem, options = Problem(load(PERMUTATIONS)), {"certify": True, "no_exact": True, "epsilon": 0.1, "seed": 1}
    one, two = (replace(problem.count(jobs=jobs, **options), seconds=0) for jobs in (1, 2))
    assert one == two
    assert (one.status, one.guarantee, one.estimator) == ("ok", "certified", "bounded weights")
    assert abs(one.log_z - math.log(720)) < 0.2
    first = one.observables["first"]
    assert abs(first.mean - 2.5) < first.high - first.low < 1

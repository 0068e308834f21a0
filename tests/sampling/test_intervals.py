import math
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import binom

from tallywalk.sampling.averages import Moments
from tallywalk.solver.statistics import lower_confidence_bound, summarise


def test_z_is_averaged_and_a_dead_replica_counts_as_zero():
    summary = summarise(1000 + np.array([-np.inf, math.log(2), math.log(4)]))
    assert math.isclose(summary.log_mean, 1000 + math.log(2))
    assert math.isclose(summary.relative_variance, 1.0)


def test_the_betting_bound_holds_for_heavy_tails_and_closes_in_for_light_ones():
    rng, runs, alpha = np.random.default_rng(1), 400, 0.1
    bounds = [lower_confidence_bound(rng.normal(-2, 2, 50), alpha, 0.01) for _ in range(runs)]  # each has mean 1
    assert sum(bound > 0 for bound in bounds) <= binom.isf(1e-6, runs, alpha)
    assert -0.02 < lower_confidence_bound(rng.normal(-0.005, 0.1, 1000), 0.001) < 0
    assert lower_confidence_bound(np.full(5, -np.inf), alpha) == -np.inf


def average_of(log_zs, means, variances, kinship, least, most):
    """From replicas that read these of one observable."""
    readings = {"means": means[:, None], "variances": variances[:, None], "kinship": np.full(len(means), kinship)}
    replicas = SimpleNamespace(reading=lambda name: (log_zs, readings[name[0]]), query=SimpleNamespace(delta=0.05))
    return Moments.read(replicas, 0, {"x": SimpleNamespace(least=least, most=most)}).averages()["x"]


def test_an_observables_interval_misses_no_more_often_than_delta():
    """At half the width it would miss about a quarter of the time. So many particles leave little unseen."""
    rng, runs = np.random.default_rng(1), 1000
    found = [
        average_of(rng.normal(0, 0.01, 32), own, np.full(32, 1e6), 1e-6, -10, 10) for own in rng.normal(size=(runs, 32))
    ]
    assert sum(not each.low <= 0 <= each.high for each in found) <= binom.isf(1e-6, runs, 0.05)


@pytest.mark.parametrize("expected", [0.5, 2, 4, 6, 10])
def test_an_event_seen_a_few_times_is_missed_no_more_often_than_delta(expected):
    rng, runs, zeros = np.random.default_rng(1), 400, np.zeros(200)
    found = [average_of(zeros, rng.binomial(1, expected / 200, 200), zeros, 1, 0, 1) for _ in range(runs)]
    assert sum(not each.low <= expected / 200 <= each.high for each in found) <= binom.isf(1e-3, runs, 0.05)

import math

import numpy as np
from scipy.stats import binom

from tallywalk.paths.observables import MEAN, averages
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


def test_an_observables_interval_misses_no_more_often_than_delta():
    """At half the width it would miss about a quarter of the time."""
    rng, runs = np.random.default_rng(1), 1000
    readings = np.tile([0, 1e6, 1e-6, -10, 10], (runs, 32, 1, 1))  # so many particles that little can be unseen
    readings[..., MEAN] = rng.normal(size=(runs, 32, 1))
    found = [averages(["x"], rng.normal(0, 0.3, 32), reading, 0.05)["x"] for reading in readings]
    assert sum(not each.low <= 0 <= each.high for each in found) <= binom.isf(1e-6, runs, 0.05)

"""E V <= 1 / Z, with equality unless forward runs can die."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from hypothesis import assume, given, settings
from scipy.special import ndtri

from classic_models import knapsack, pairwise
from random_models import all_states, brute_force_log_z, models
from solver_parts import part_of, query_of
from tallywalk.certify import backward as module
from tallywalk.certify.backward import Backward
from tallywalk.clock import Clock
from tallywalk.model import Sum, Tables
from tallywalk.paths.choices import candidates

SIGMAS = ndtri(1 - 1e-6 / 2)  # a false-alarm rate of 1e-6


def weakest_backward(part, particles):
    """With the least look-ahead, so that the weights are uneven."""
    (segment,) = replace(candidates(part, query_of())[0][0], i_bound=0, sum_power=0.0).path(1).segments
    return Backward(segment.actions[0].plan, segment.shape, particles)


def log_inverses(backward, samples):
    rng = np.random.default_rng(1)
    return backward.log_inverses(samples, backward.own_weights(samples, rng, Clock()), rng, Clock())


def mean_of_one_particle(model):
    """Z E V exactly, since with one particle V is a function of the sample."""
    part = part_of(model)
    states = all_states(part.lifted.model)
    log_weights = part.lifted.model.log_weights(states)
    valid = log_weights > -np.inf
    return np.exp(log_weights[valid] + log_inverses(weakest_backward(part, 1), states[valid])).sum()


@settings(derandomize=True, deadline=None, max_examples=60)
@given(models(max_variables=5, compiled=False))
def test_the_mean_is_at_most_one_over_z(model):
    assume(brute_force_log_z(model) > -np.inf)
    assert 0 < mean_of_one_particle(model) <= 1 + 1e-4


@settings(derandomize=True, deadline=None, max_examples=30)
@given(models(max_variables=5, compiled=False, zeros=False).filter(lambda model: not lifts(model)))
def test_the_mean_is_one_over_z_without_constraints(model):
    assert mean_of_one_particle(model) == pytest.approx(1, abs=1e-4)


def lifts(model):
    return any((factor.terms.arities > 1).any() for factor in model.sums)


def rugged_model():
    rng, graph = np.random.default_rng(2), nx.complete_graph(9)
    tables = Tables.of((edge, rng.normal(0, 1.2, (2, 2))) for edge in graph.edges)
    terms = knapsack(range(1, 10), 0, 45).sums[0].terms
    return replace(pairwise(graph, np.zeros((2, 2))), tables=tables, sums=(Sum(terms, 0, 45, rng.normal(0, 1, 46)),))


def deviation(model, particles, chances):
    """In standard errors, how far Z times the mean of V is above 1."""
    samples = np.random.default_rng(3).choice(all_states(model), 20_000, p=chances / chances.sum())
    backward = weakest_backward(part_of(model), particles)
    values = np.exp(brute_force_log_z(model) + log_inverses(backward, samples))
    return (values.mean() - 1) / values.std() * np.sqrt(len(values))


@pytest.mark.parametrize("particles", [3, 7, 20])
def test_resampling_keeps_the_mean(particles, monkeypatch):
    monkeypatch.setattr(module, "PARTICLES_PER_LOOK", 1)
    monkeypatch.setattr(module, "VARIANCE_LIMIT", 0.1)
    model = rugged_model()
    assert abs(deviation(model, particles, np.exp(model.log_weights(all_states(model))))) < SIGMAS


def test_the_test_catches_samples_that_are_not_true():
    model = rugged_model()
    assert deviation(model, 20, np.exp(0.5 * model.log_weights(all_states(model)))) > SIGMAS

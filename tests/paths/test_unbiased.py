"""Every forward candidate has mean Z on random tiny models, whatever its settings."""

import math
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import t

import classic_models
import tallywalk
from random_models import brute_force_log_z, random_model
from solver_parts import part_of, query_of
from tallywalk.chains.device import CPU
from tallywalk.clock import Clock
from tallywalk.model import Proposal
from tallywalk.paths import epochs, joining
from tallywalk.paths.add_constraints import AddConstraints
from tallywalk.paths.add_variables import AddVariables
from tallywalk.paths.anneal import Anneal
from tallywalk.paths.mixture import Mixture
from tallywalk.paths.replicas import Replicas

REPLICAS = 32
FALSE_ALARM = 1e-6  # for each model
UNSEEN = -math.log(FALSE_ALARM) / (REPLICAS * 256)  # the mass that every particle may miss
PLAIN, METROPOLIS = query_of(), query_of(proposal=Proposal("metropolis"))


def joining_by(part, *settings, query=PLAIN, **named):
    return AddVariables(part, query, part.orders, *settings, **named)


CANDIDATES = {
    "weighted": lambda part: joining_by(part, "declared", 0),
    "guided": lambda part: joining_by(part, [name for name in part.orders if " " not in name][-1], 9, exponent=0),
    "wary": lambda part: joining_by(part, "declared", 9, 2.5, sum_power=0.0),
    "joined and moved": lambda part: joining_by(part, "declared", 0, query=METROPOLIS),
    "anneal": lambda part: Anneal(part, PLAIN),
    "anneal by metropolis": lambda part: Anneal(part, METROPOLIS),
    "add_constraints": lambda part: AddConstraints(part, PLAIN),
}


def assert_mean_is(candidate, truth, effort=1):
    """A discarded first run decides how much effort gives the test its power."""

    def run(effort, seed):
        return Replicas(candidate.path(effort), candidate.part, candidate.query, seed).extend(REPLICAS, "").summary

    summary = run(effort * max(1, min(run(effort, 0).relative_variance / 0.03, 64)), 1)
    if truth == -np.inf:
        assert summary.log_mean == -np.inf
    else:
        tolerance = t.isf(FALSE_ALARM / 2, REPLICAS - 1) * summary.error + UNSEEN
        assert abs(summary.log_mean - truth) < tolerance < 0.3


@pytest.mark.parametrize("name", CANDIDATES)
@settings(max_examples=40, derandomize=True, deadline=None)
@given(seed=st.integers(0, 10**6))
def test_random_models(name, seed):
    part = part_of(random_model(np.random.default_rng(seed)))
    if part.lifted.log_constant > -np.inf:
        assert_mean_is(CANDIDATES[name](part), brute_force_log_z(part.model))


@pytest.mark.parametrize("name", CANDIDATES)
@pytest.mark.parametrize(
    "model, count",
    [
        (classic_models.colorings(nx.petersen_graph(), 3), 120),
        (classic_models.queens(7), 40),
        (classic_models.contingency_tables([3, 3, 3], [3, 3, 3]), 55),
    ],
    ids=["colourings", "queens", "tables"],
)
def test_known_counts(name, model, count):
    assert_mean_is(CANDIDATES[name](part_of(model)), math.log(count), effort=4)


@pytest.mark.parametrize("low", [0, 1490])
def test_look_ahead_on_a_coarse_grid_loses_no_solution(monkeypatch, low):
    monkeypatch.setattr(joining, "JOINING_GRID", 8)
    model = classic_models.knapsack([37 * k * k % 501 + 1 for k in range(1, 15)], low, 1500)
    assert_mean_is(joining_by(part_of(model), "declared"), brute_force_log_z(model), effort=8)


@pytest.mark.parametrize("keep_states", [False, True])
def test_epochs_change_no_particle(monkeypatch, keep_states):
    """Catching up late must give what copying at once gives, bit for bit."""
    model = classic_models.colorings(nx.random_regular_graph(4, 300, seed=1), 5)
    monkeypatch.setattr(epochs, "LIVE_ROWS", 0)
    monkeypatch.setattr(epochs, "SHORTEST_EPOCH", 20)
    (segment,) = joining_by(part_of(model), "sweep", 0, query=query_of(samples=keep_states)).path(2).segments
    (join,) = segment.actions
    everything, nothing = np.arange(300), np.arange(0)
    eager = replace(join, epochs=[epochs.Epoch(epoch.end, everything, nothing, nothing) for epoch in join.epochs])
    late, early = (
        replace(segment, actions=(action,)).walk(np.random.default_rng(1), Clock(), CPU, 2) for action in (join, eager)
    )
    assert sum(len(epoch.stale) for epoch in join.epochs) > 100
    np.testing.assert_array_equal(late.trace, early.trace)
    if keep_states:
        np.testing.assert_array_equal(late.population.states(), early.population.states())


@pytest.mark.parametrize("q, beta", [(2, 0.3), (3, 1.1), (3, -0.7), (7, 2.0), (20, 3.3)])
def test_rounding_stays_within_its_allowance_where_every_step_is_alike(q, beta):
    part = part_of(tallywalk.problem("potts", graph="path_graph(5000)", q=q, beta=beta).model)
    log_z = Replicas(joining_by(part, "declared").path(1), part, PLAIN).extend(2, "").log_zs[0]
    assert abs(log_z - math.log(q) - 4999 * math.log(math.exp(beta) + q - 1)) < part.rounding


@pytest.mark.parametrize("tiles", [1, 5])
def test_a_mixture_adds_modes_of_unequal_weight(tiles):
    model = tallywalk.problem("independent_sets", graph="complete_bipartite_graph(19, 20)", fugacity=1.5).model
    part = part_of(model)
    assert len(part.fixed_points.modes) > 1
    candidate = Mixture(part, PLAIN, joining_by(part, "declared", 0, exponent=0))
    assert_mean_is(candidate, math.log(2.5**19 + 2.5**20 - 1), tiles)

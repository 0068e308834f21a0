"""Every forward route has mean Z on random tiny models, whatever its settings."""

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
from tallywalk.chains.device import CPU
from tallywalk.clock import Clock
from tallywalk.estimators.checks import rounding_error
from tallywalk.estimators.statistics import summarise
from tallywalk.model import Proposal
from tallywalk.reductions import epochs, joining
from tallywalk.reductions.add_constraints import AddConstraints
from tallywalk.reductions.add_variables import AddVariables
from tallywalk.reductions.anneal import Anneal
from tallywalk.reductions.context import Context
from tallywalk.reductions.mixture import Mixture

REPLICAS = 32
FALSE_ALARM = 1e-6  # for each model
UNSEEN = -math.log(FALSE_ALARM) / (REPLICAS * 256)  # the mass that every particle may miss
ROUTES = {
    "weighted": lambda context: AddVariables(context, "declared", 0),
    "guided": lambda context: AddVariables(context, list(context.orders)[-1], 9, boldness=0),
    "wary": lambda context: AddVariables(context, "declared", 9, 2.5, trust=0.0),
    "joined and moved": lambda context: AddVariables(replace(context, proposal=Proposal("metropolis")), "declared", 0),
    "anneal": Anneal,
    "anneal by metropolis": lambda context: Anneal(replace(context, proposal=Proposal("metropolis"))),
    "add_constraints": AddConstraints,
}


def assert_mean_is(route, truth, effort=1):
    """A discarded first run decides how much effort gives the test its power."""

    def run(effort, seed):
        return summarise(route.schedule(effort).walk(np.random.default_rng(seed), Clock(), CPU, REPLICAS).trace[-1])

    summary = run(effort * max(1, min(run(effort, 0).relative_variance / 0.03, 64)), 1)
    if truth == -np.inf:
        assert summary.log_mean == -np.inf
    else:
        tolerance = t.isf(FALSE_ALARM / 2, REPLICAS - 1) * summary.error + UNSEEN
        assert abs(summary.log_mean - truth) < tolerance < 0.3


@pytest.mark.parametrize("name", ROUTES)
@settings(max_examples=40, derandomize=True, deadline=None)
@given(seed=st.integers(0, 10**6))
def test_random_models(name, seed):
    context = Context(random_model(np.random.default_rng(seed)), 1, Clock())
    if context.lifted.log_constant > -np.inf:
        assert_mean_is(ROUTES[name](context), brute_force_log_z(context.model))


@pytest.mark.parametrize("name", ROUTES)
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
    assert_mean_is(ROUTES[name](Context(model, 1, Clock())), math.log(count), effort=4)


@pytest.mark.parametrize("low", [0, 1490])
def test_look_ahead_on_a_coarse_grid_loses_no_solution(monkeypatch, low):
    monkeypatch.setattr(joining, "SUM_GRID", 8)
    model = classic_models.knapsack([37 * k * k % 501 + 1 for k in range(1, 15)], low, 1500)
    assert_mean_is(AddVariables(Context(model, 1, Clock()), "declared"), brute_force_log_z(model), effort=8)


@pytest.mark.parametrize("keep_states", [False, True])
def test_epochs_change_no_particle(monkeypatch, keep_states):
    """Catching up late must give what copying at once gives, bit for bit."""
    model = classic_models.colorings(nx.random_regular_graph(4, 300, seed=1), 5)
    monkeypatch.setattr(epochs, "LIVE_ROWS", 0)
    monkeypatch.setattr(epochs, "SHORTEST_EPOCH", 20)
    schedule = AddVariables(Context(model, 1, Clock(), keep_states=keep_states), "sweep", 0).schedule(2)
    (join,) = schedule.legs
    everything, nothing = np.arange(300), np.arange(0)
    eager = replace(join, epochs=[epochs.Epoch(epoch.end, everything, nothing, nothing) for epoch in join.epochs])
    late, early = (
        replace(schedule, legs=(leg,)).walk(np.random.default_rng(1), Clock(), CPU, 2) for leg in (join, eager)
    )
    assert sum(len(epoch.stale) for epoch in join.epochs) > 100
    np.testing.assert_array_equal(late.trace, early.trace)
    if keep_states:
        np.testing.assert_array_equal(late.population.states(), early.population.states())


@pytest.mark.parametrize("q, beta", [(2, 0.3), (3, 1.1), (3, -0.7), (7, 2.0), (20, 3.3)])
def test_rounding_stays_within_its_allowance_where_every_step_is_alike(q, beta):
    context = Context(tallywalk.problem("potts", graph="path_graph(5000)", q=q, beta=beta).model, 1, Clock())
    log_z = AddVariables(context, "declared").schedule(1).walk(np.random.default_rng(1), Clock(), CPU).trace[-1][0]
    assert abs(log_z - math.log(q) - 4999 * math.log(math.exp(beta) + q - 1)) < rounding_error(context)


@pytest.mark.parametrize("tiles", [1, 5])
def test_a_mixture_adds_modes_of_unequal_weight(tiles):
    model = tallywalk.problem("independent_sets", graph="complete_bipartite_graph(19, 20)", fugacity=1.5).model
    context = Context(model, 1, Clock())
    assert len(context.landscape.modes) > 1
    route = Mixture(AddVariables(context, "declared", 0, boldness=0))
    assert_mean_is(route, math.log(2.5**19 + 2.5**20 - 1), tiles)

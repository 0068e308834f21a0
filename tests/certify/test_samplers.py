"""Every source of true samples against enumeration. Each chi-square test has a false-alarm rate of 1e-6."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pytest

from classic_models import (
    all_different,
    colorings,
    independent_sets,
    knapsack,
    linear_model,
    matchings,
    pairwise,
    with_activity,
)
from random_models import all_states, brute_force_log_z, changes_factor, p_value, random_model
from solver_parts import query_of
from tallywalk.analysis.starting import draw as solver_draw
from tallywalk.certify import from_the_past
from tallywalk.certify.bounding import bounding_sampler
from tallywalk.certify.choice import merged
from tallywalk.certify.matchings import matching_sampler
from tallywalk.certify.random_cluster import cluster_sampler
from tallywalk.certify.sampler import Unsuitable
from tallywalk.certify.tilting import Rejection
from tallywalk.clock import Clock
from tallywalk.errors import Inconclusive
from tallywalk.model import Model, Sum, Tables
from tallywalk.model.simplify import lift_terms

FALSE_ALARM = 1e-6
SAMPLES = 20_000


def prepared(method, model):
    return method(model, np.random.default_rng(1), Clock())


def drawn(sampler, count=SAMPLES):
    return sampler.draw(count, 1e-9, np.random.default_rng(2), Clock()).states


def with_fields(model, spread=0.5):
    rng = np.random.default_rng(3)
    fields = Tables.of(((v,), rng.normal(0, spread, size)) for v, size in enumerate(model.sizes))
    return replace(model, tables=model.tables + fields)


def potts(graph, couplings, colours, fields=(), favoured=0):
    """Each table is scaled by parts on its two variables, which unary tables undo."""
    rng, tables = np.random.default_rng(4), []
    for (u, v), coupling in zip(graph.edges, couplings):
        rows, columns = rng.normal(size=(2, colours))
        tables += [((u, v), coupling * np.eye(colours) + rows[:, None] + columns), ((u,), -rows), ((v,), 3 - columns)]
    tables += [((v,), field * (np.arange(colours) == favoured)) for v, field in enumerate(fields)]
    return Model(np.full(len(graph), colours), Tables.of(tables))


def one_sum(terms, low, high, log_weights=None):
    factor = Sum(Tables.of(((v,), np.array(term)) for v, term in enumerate(terms)), low, high, log_weights)
    return Model(np.array([len(term) for term in terms]), Tables.of([]), (factor,))


def side_by_side(one, other):
    def shifted(tables):
        return replace(tables, variables=tables.variables + one.variable_count)

    sums = (*one.sums, *(replace(factor, terms=shifted(factor.terms)) for factor in other.sums))
    return Model(np.append(one.sizes, other.sizes), one.tables + shifted(other.tables), sums)


HUB = nx.Graph([*nx.star_graph(7).edges, (1, 2), (2, 3), (8, 9)])  # the hub's constraint is a Sum
HARD_CORE = with_fields(independent_sets(nx.cycle_graph(5)))
MAGNET = one_sum([[-1, 1]] * 7, -7, 7, 0.06 * np.arange(-7, 8) ** 2)
CASES = {
    "hard core": (bounding_sampler, HARD_CORE),
    "soft colourings": (bounding_sampler, with_fields(pairwise(nx.cycle_graph(4), -0.8 * np.eye(3)))),
    "matchings by single edges": (bounding_sampler, with_activity(matchings(HUB), 0.4)),
    "a function of a sum": (bounding_sampler, with_fields(MAGNET)),
    "a two-sided sum": (bounding_sampler, one_sum([[0, 1, -1], [0, -1], [1, 0, 2], [0, 1]], -1, 3)),
    "matchings": (matching_sampler, with_fields(matchings(HUB))),
    "matchings of a clique": (matching_sampler, matchings(nx.complete_graph(5))),
    "a line graph": (matching_sampler, with_fields(independent_sets(nx.line_graph(nx.complete_graph(4))))),
    "at least all but one": (matching_sampler, with_fields(one_sum([[0, 1]] * 8, 7, 8))),
    "cold Potts": (cluster_sampler, potts(nx.house_graph(), [1.5, 0.4, 2, 1, 0.7, 1.1], 3)),
    "Potts in a field": (cluster_sampler, potts(nx.cycle_graph(4), [1] * 4, 3, [0.3, 0, 0.9, 0.1], favoured=2)),
    "Ising": (cluster_sampler, potts(nx.wheel_graph(6), [0.8] * 10, 2, [0.2] * 6, favoured=1)),
    "an antiferromagnet": (cluster_sampler, potts(nx.cycle_graph(6), [-1, -1, 1, -1, 2, -1], 2, [0.4, -0.3])),
    "a knapsack": (Rejection.of, with_fields(knapsack([3, 1, 4, 1, 5, 9, 2, 6, 0], 0, 9))),
    "a cover": (Rejection.of, knapsack([3, 1, 4, 1, 5, 9, 2, 6], 24, 31)),
    "an exact total": (Rejection.of, one_sum([[0, 2, 4, 6], [-3, 0, 3], [0, 1, 2], [5, 0]], 5, 5)),
    "a knapsack as a table": (Rejection.of, with_fields(knapsack([1, 2, 3, 4], 0, 5))),
    "a magnet by rejection": (Rejection.of, with_fields(MAGNET)),
}


@pytest.mark.parametrize(("method", "model"), CASES.values(), ids=CASES)
def test_perfect_samples_have_the_law_of_the_target(method, model):
    assert p_value(model, drawn(prepared(method, model))) > FALSE_ALARM


@pytest.mark.parametrize("method", [bounding_sampler, Rejection.of])
def test_random_models_are_sampled_right_or_refused(method, monkeypatch):
    monkeypatch.setattr(from_the_past, "MOST_SWEEPS", 32)
    rng, sampled = np.random.default_rng(5), 0
    for _ in range(80):
        model = random_model(rng, 4, compiled=False)
        if brute_force_log_z(model) == -np.inf:
            continue
        try:
            sampler = prepared(method, lift_terms(model))
        except Unsuitable:
            continue
        sampled += 1
        assert p_value(model, drawn(sampler, 2000)[:, : model.variable_count]) > FALSE_ALARM / 80
    assert sampled >= 20


def test_the_test_catches_a_sampler_that_skips_slow_samples():
    coupling, rng = prepared(bounding_sampler, HARD_CORE).coupling, np.random.default_rng(6)
    bounds = np.repeat(coupling.ignorance[None], 2 * SAMPLES, axis=0)
    coupling.sweep(bounds, rng.integers(2**63, size=len(bounds)), 2, 0)
    assert p_value(HARD_CORE, coupling.states(bounds[coupling.unknowns(bounds) == 0], rng)) < FALSE_ALARM


@pytest.mark.parametrize("name", ["hard core", "matchings", "Ising"])
def test_starting_further_back_gives_the_same_samples(name, monkeypatch):
    sampler = prepared(*CASES[name])
    near = drawn(replace(sampler, horizon=1), 200)
    monkeypatch.setattr(from_the_past, "SLICE_WORK", 1)
    assert (near == drawn(replace(sampler, horizon=50), 200)).all()


@pytest.mark.parametrize(
    ("method", "model"),
    [
        (cluster_sampler, potts(nx.cycle_graph(3), [-1] * 3, 2)),
        (cluster_sampler, potts(nx.path_graph(3), [1, 1], 2, [0.5, 0, -0.5])),
        (cluster_sampler, potts(nx.path_graph(3), [1, -1], 3)),
        (cluster_sampler, potts(nx.path_graph(3), [1, 1], 3, [-0.5] * 3)),
        (cluster_sampler, pairwise(nx.path_graph(3), np.diag([1.0, 1.0, 1.001]))),
        (matching_sampler, matchings(nx.complete_graph(4), perfect=True)),
        (matching_sampler, one_sum([[0, 1]] * 8, 0, 2)),
        (matching_sampler, one_sum([[0, 1], [0, 1], [0, 2]], 0, 2)),
        (bounding_sampler, colorings(nx.cycle_graph(4), 5)),
        (Rejection.of, HARD_CORE),
    ],
)
def test_a_method_refuses_what_its_theorem_does_not_cover(method, model):
    with pytest.raises(Unsuitable):
        prepared(method, model)


def test_merging_tables_keeps_the_weights():
    rng = np.random.default_rng(7)
    sizes, scopes = np.array([2, 3, 4]), [(0, 1, 2), (2, 0, 1), (1, 0), (0, 1), (2,)]
    tables = Tables.of((scope, rng.normal(size=sizes[list(scope)])) for scope in scopes)
    states = all_states(Model(sizes, tables))
    assert len(merged(tables)) == 3
    assert merged(tables).total(states) == pytest.approx(tables.total(states))


def sample(model, count=SAMPLES, tv=None, jobs=1, clock=None):
    clock = clock or Clock()
    return solver_draw(model, query_of(True, jobs, clock, seed=8, tv=tv or 1e-6, guarantee="certified"), count)


def distinct(groups, count, values):
    rows = [row for group in groups for row in all_different(group, [np.arange(values)] * len(group))]
    return linear_model([values] * count, rows)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (HARD_CORE, "perfect samples, by coupling from the past"),
        (with_fields(colorings(nx.complete_graph(3), 6), 0.1), "within total variation 1e-06"),
        (distinct([range(3)], 3, 7), "Dobrushin"),
        (side_by_side(colorings(nx.path_graph(3), 5), one_sum([[0, 1]] * 3, 2, 2)), "2 independent parts"),
        (with_fields(colorings(nx.empty_graph(3), 4)), "perfect samples"),
    ],
)
def test_sample_certified_finds_a_method_and_names_it(model, words):
    states, basis = sample(model)
    assert words in basis
    assert p_value(model, states) > FALSE_ALARM


def test_jobs_do_not_change_the_samples():
    assert (sample(HARD_CORE, jobs=1)[0] == sample(HARD_CORE, jobs=2)[0]).all()


def test_sampling_is_inconclusive_without_a_method_or_a_state():
    with pytest.raises(Inconclusive, match=r"no certified method applies: .*plugin's factor"):
        sample(replace(HARD_CORE, compiled=(changes_factor(range(3), 1),)))
    with pytest.raises(Inconclusive, match="no state has positive weight"):
        sample(knapsack([1, 2], 5, 6))


def test_running_out_of_time_yields_no_samples_at_all():
    clock = Clock(progress=lambda activity, fraction: fraction and clock.stop("time ran out"))
    with pytest.raises(Inconclusive, match="time ran out"):
        sample(HARD_CORE, clock=clock)

"""The move, run as plain Python, against the exact Swendsen-Wang matrix."""

from itertools import product

import networkx as nx
import numpy as np
import pytest
from scipy.stats import chi2

from tallywalk import Model, SpecError
from tallywalk.model import Tables
from tallywalk_builtins.swendsen_wang import swendsen_wang

FALSE_ALARM = 1e-6
BETA = 0.7
SIZES = [3, 3, 3, 2]  # the last variable has no bond
BONDS = [((0, 1), 0.9), ((2, 1), 1.4), ((0, 2), 0.9), ((1, 0), 0.3)]
FIELDS = [((0,), np.array([0.5, 0, -0.4])), ((0,), np.array([0, 0.2, 0.1])), ((2,), np.array([-np.inf, 0, 0.6]))]
OTHERS = [((0, 1), -np.eye(3)), ((1, 2), np.diag([1.0, 2, 3])), ((1, 3), np.arange(6.0).reshape(3, 2))]
STATES = np.array(list(product(*map(range, SIZES))), np.uint16)


def ferromagnet(beta=1.0, others=()):
    bonds = [(ends, beta * bonus * np.eye(3) - 0.25) for ends, bonus in BONDS]
    return Model(np.array(SIZES), Tables.of([*others, *bonds, *FIELDS]))


def exact_row(state):
    """K(state, .) by summing over every set of open bonds."""
    row = np.zeros(len(STATES))
    field = np.exp(Tables.of(FIELDS).total(STATES))
    chances = [-np.expm1(-BETA * bonus) * (state[u] == state[v]) for (u, v), bonus in BONDS]
    for opened in product([False, True], repeat=len(BONDS)):
        chance = np.prod(np.where(opened, chances, np.subtract(1, chances)))
        agree = [STATES[:, u] == STATES[:, v] for ((u, v), _), is_open in zip(BONDS, opened) if is_open]
        weights = field * np.all(agree, axis=0)
        row += chance * weights / weights.sum()
    return row


def draws(model, state, count):
    data = swendsen_wang.prepare(model)
    rng = np.array([1], np.uint64)
    for _ in range(count):
        new = np.array(state, np.uint16)
        log_ratio = swendsen_wang.propose(new, data.ints, data.reals, np.full(data.scratch, 12345), BETA, rng)
        yield np.ravel_multi_index(new, SIZES), log_ratio


@pytest.mark.parametrize("others", [(), OTHERS])
@pytest.mark.parametrize("state", [(1, 1, 1, 0), (0, 0, 2, 1), (2, 1, 2, 0)])
def test_the_law_and_the_ratio_are_those_of_the_exact_matrix(state, others):
    targets, log_ratios = map(np.array, zip(*draws(ferromagnet(others=others), state, 3000)))
    row, start = exact_row(state), np.ravel_multi_index(state, SIZES)
    counts, expected = np.bincount(targets, minlength=len(row))[row > 0], len(targets) * row[row > 0]
    assert counts.sum() == len(targets)
    assert ((counts - expected) ** 2 / expected).sum() < chi2.isf(FALSE_ALARM, len(counts) - 1)
    backward = {target: exact_row(STATES[target])[start] for target in set(targets)}
    np.testing.assert_allclose(log_ratios, np.log([backward[t] / row[t] for t in targets]), atol=1e-12)


def test_a_ferromagnet_accepts_every_proposal():
    log_weights = ferromagnet(BETA).log_weights(STATES)
    start = np.ravel_multi_index((1, 1, 2, 0), SIZES)
    for target, log_ratio in draws(ferromagnet(), STATES[start], 200):
        assert log_weights[target] - log_weights[start] + log_ratio == pytest.approx(0, abs=1e-12)


def test_a_state_that_a_field_forbids_is_left_alone():
    assert set(draws(ferromagnet(), (0, 0, 0, 0), 20)) == {(0, 0.0)}


def test_open_bonds_give_each_component_one_colour():
    graph = nx.gnm_random_graph(60, 45, seed=1)
    edges = np.random.default_rng(1).permutation(list(graph.edges)).tolist()
    data = swendsen_wang.prepare(Model(np.full(60, 1000), Tables.of(zip(edges, [100 * np.eye(1000)] * 45))))
    state = np.zeros(60, np.uint16)
    swendsen_wang.propose(state, data.ints, data.reals, np.full(data.scratch, -7), 1.0, np.array([2], np.uint64))
    assert all(state[u] == state[v] for u, v in edges)
    assert len(set(state)) > nx.number_connected_components(graph) - 4  # colours seldom coincide


@pytest.mark.parametrize("tables", [[], FIELDS, OTHERS, [((0, 1), np.where(np.eye(3), 0, -np.inf))]])
def test_a_model_without_bonds_is_refused(tables):
    with pytest.raises(SpecError, match="favour equal values"):
        swendsen_wang.prepare(Model(np.array(SIZES), Tables.of(tables)))

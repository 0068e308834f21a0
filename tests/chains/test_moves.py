"""Every compiled move against the exact transition matrix, at full strength and at softened levels."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from random_models import all_states, changes_factor, random_model
from tallywalk.analysis.transitions import transition_matrix
from tallywalk.chains.chain import Chain
from tallywalk.chains.kernels.layout import FORBID, Level
from tallywalk.chains.moves import TRANSFER, each_variable
from tallywalk.chains.target import Target
from tallywalk.clock import Clock
from tallywalk.model import Model, PluginMove, Proposal, Resample, Rewrite, Rule, Sum, Swap, Tables
from tallywalk.solver.statistics import normalised
from tallywalk.testing import check_kernel
from tallywalk_builtins.swendsen_wang import swendsen_wang

SHARED_TILES = 8192  # where the lanes of a tile share their choices, a tile is one trial
RNG = np.random.default_rng(0)
SIZES = np.array([3, 3, 3, 2])
BONDS = [((0, 1), 0.9 * np.eye(3)), ((2, 1), 0.5 * np.eye(3) - 1), ((0,), np.array([0.4, 0, -0.5]))]
DIFFERENT = np.where(np.eye(3), -np.inf, 0.0)


def with_zeros(*shape):
    return np.where(RNG.random(shape) < 0.25, -np.inf, RNG.normal(size=shape))


def terms(*rows):
    return Tables.of(((variable,), np.array(row)) for variable, row in enumerate(rows))


def model_of(tables=(), sums=(), compiled=()):
    return Model(SIZES, Tables.of([*tables, *BONDS]), tuple(sums), tuple(compiled))


LINEAR = terms([0, 1, 2], [0, 2, 4], [3, 0, 1], [0, -2])
WIDE = Tables.of([((0, 1), np.arange(9).reshape(3, 3) % 4), ((3, 2, 0), RNG.integers(3, size=(2, 3, 3)))])
MODELS = {
    "tables": model_of([((2, 3), RNG.normal(size=(3, 2))), ((3, 0, 1), RNG.normal(size=(2, 3, 3)))]),
    "zeros": model_of([((0, 2), DIFFERENT), ((1, 3, 2), with_zeros(3, 2, 3)), ((1,), np.array([0, -np.inf, 1]))]),
    "interval": model_of(sums=[Sum(LINEAR, 2, 5)]),
    "weighted sum": model_of(sums=[Sum(LINEAR, 0, 6, np.array([0.3, 1, -np.inf, 0, -1, 0.5, 0.2]))]),
    "all different": model_of(sums=[Sum(terms(*[np.eye(3, dtype=int)[value]] * 3), 0, 1) for value in range(3)]),
    "wide terms": model_of(sums=[Sum(WIDE + terms([1, 0, 0]), 1, 4, RNG.normal(size=4))]),
    "compiled": model_of(compiled=[changes_factor([0, 1, 2, 3], 2, -0.6), changes_factor([2, 0], 1, 0.4)]),
    "colours": Model(np.full(4, 3), Tables.of((edge, DIFFERENT) for edge in [(0, 1), (1, 2), (2, 3), (0, 2)])),
    "bits": Model(
        np.full(4, 2),
        Tables.of([((0, 1), np.eye(2)), ((1, 2), np.array([[0, 1], [0.3, -np.inf]])), ((3,), np.arange(2.0))]),
    ),
}


def biased_rule(arity):
    """One row: up more often than down."""
    step = np.array([1, -1, 1][:arity])
    return Rule(np.array([[step, -step]]), np.array([[0.7, 0.2]]), np.log([[0.2 / 0.7, 0.7 / 0.2]]))


def tabulated_rule(sizes):
    """A row for each joint value, with uneven chances between those that are neighbours."""
    values = np.indices(sizes).reshape(len(sizes), -1).T
    deltas = values[None] - values[:, None]
    chances = np.random.default_rng(1).uniform(0.1, 1, deltas.shape[:2]) * np.isin(abs(deltas).sum(axis=2), (1, 2))
    chances /= 1.1 * chances.sum(axis=1, keepdims=True).clip(min=0.1)
    return Rule(deltas, chances, np.log(np.divide(chances.T, chances, where=chances > 0, out=np.ones_like(chances))))


def moves_on(model):
    """Every kind of move that the model admits."""
    count, sizes = model.variable_count, model.sizes
    pairs = np.array(list(combinations(range(count), 2)), np.int64).reshape(-1, 2)
    last = np.arange(count)[:-3:-1]
    return {
        "single": each_variable(model),
        "block": Resample(np.array([last, np.arange(count)[:2]])),
        "wide block": Resample(np.roll(np.arange(count), 1)[None, :3]),
        "swap": Swap(pairs[sizes[pairs[:, 0]] == sizes[pairs[:, 1]]]),
        "transfer": Rewrite(pairs, TRANSFER),
        "biased rewrite": Rewrite(np.array([last, last[::-1]]), biased_rule(len(last))),
        "tabulated rewrite": Rewrite(last[None], tabulated_rule(sizes[last].tolist())),
    }


def levels_of(target):
    stop = target.full.stop
    return [target.full, Level(0, stop, 0.6, -0.8), Level(min(1, stop), max(stop - 1, min(1, stop)), 0.3, FORBID)]


def log_weights_at(target, level, states):
    """What a Level means, read off the Model factor by factor."""
    model, parts = target.model, []
    for scope, array in model.tables:
        entries = array[tuple(states[:, scope].T)]
        parts.append((np.where(entries > -np.inf, entries - array.max(), 0), 1.0 * (entries == -np.inf)))
    for factor, unit in zip(model.sums, target.factors.sums[:, -1]):
        totals = factor.terms.total(states)
        entries, distance = factor.log_weight(totals), np.maximum(factor.low - totals, totals - factor.high)
        peak = 0 if factor.log_weights is None else factor.log_weights.max()
        parts.append(
            (
                np.where(entries > -np.inf, entries - peak, 0),
                np.where(distance > 0, distance / unit, entries == -np.inf),
            )
        )
    for compiled in model.compiled:
        scores = [
            compiled.factor.score(s[compiled.variables], compiled.data.ints, compiled.data.reals, None) for s in states
        ]
        parts.append(np.array(scores, float).T[::-1])
    ranks, total = {factor: rank for rank, factor in enumerate(target.ranked)}, np.zeros(len(states))
    for factor, (soft, violations) in enumerate(parts):
        rank = ranks.get(factor, -1)
        beta, penalty = (1, FORBID) if rank < level.first else level[2:] if rank < level.stop else (0, 0)
        total += beta * soft + penalty * violations
    return np.where(total > -1e20, total, -np.inf)


def exact_chain(target, proposal, level):
    states = all_states(target.model)
    with np.errstate(invalid="ignore"):
        log_weights = log_weights_at(target, level, states)
    states, log_weights = states[log_weights > -np.inf], log_weights[log_weights > -np.inf]
    if not len(states):
        return states, None, None
    matrix = transition_matrix(target.model, proposal, states, log_weights, Clock(), level.beta)
    return states, normalised(log_weights), matrix


def check(model, proposal, tiles=128, levels=3):
    target = Target(model)
    chain = Chain(target, proposal)
    for level in levels_of(target)[:levels]:
        states, law, matrix = exact_chain(target, proposal, level)
        if not len(states):
            continue
        np.testing.assert_allclose(matrix.sum(axis=1), 1, atol=1e-10)
        np.testing.assert_allclose(law @ matrix, law, atol=1e-10)
        if proposal.scan == "random":
            np.testing.assert_allclose(law[:, None] * matrix, (law[:, None] * matrix).T, atol=1e-10)
        check_kernel(chain, level, states, matrix, tiles)


@pytest.mark.parametrize("chain", ["gibbs", "metropolis"])
@pytest.mark.parametrize("name", MODELS)
def test_each_move_follows_its_exact_matrix(name, chain):
    for move in moves_on(MODELS[name]).values():
        check(MODELS[name], Proposal(chain, (move,), "systematic"))


@pytest.mark.parametrize("chain", ["gibbs", "metropolis"])
@pytest.mark.parametrize("name", [name for name in MODELS if name != "colours"])
def test_swendsen_wang_follows_its_exact_matrix(name, chain):
    check(MODELS[name], Proposal(chain, (PluginMove("swendsen_wang", swendsen_wang),), "random"))


@pytest.mark.parametrize("lazy", [0.0, 0.4])
@pytest.mark.parametrize("scan", ["random", "systematic"])
@pytest.mark.parametrize("chain", ["gibbs", "metropolis"])
@pytest.mark.parametrize("name", ["weighted sum", "bits"])
def test_rates_laziness_and_scans(name, chain, scan, lazy):
    moves = moves_on(MODELS[name])
    effort = {"tiles": SHARED_TILES, "levels": 1} if lazy or scan == "random" else {}
    check(MODELS[name], Proposal(chain, (moves["single"],), scan, lazy), **effort)
    rates = {"single": 0.5, "swap": 3, "block": 0, "tabulated rewrite": 2, "biased rewrite": 1}
    check(
        MODELS[name],
        Proposal(chain, tuple(replace(moves[key], rate=rates[key]) for key in rates), scan, lazy),
        **effort,
    )


@pytest.mark.parametrize("seed", range(20))
def test_random_models(seed):
    model = random_model(np.random.default_rng(seed), max_variables=4)
    check(model, Proposal(["gibbs", "metropolis"][seed % 2], tuple(moves_on(model).values()), "systematic"))
    check(model, Proposal("gibbs", (each_variable(model),), "systematic"))


@pytest.mark.parametrize("name", ["biased rewrite", "tabulated rewrite"])
def test_a_rewrite_without_its_hastings_ratio_is_caught(name):
    target, move = Target(MODELS["tables"]), moves_on(MODELS["tables"])[name]
    right = Proposal("metropolis", (move,), "systematic")
    wrong = replace(right, moves=(replace(move, rule=replace(move.rule, log_hastings=0 * move.rule.log_hastings)),))
    states, law, matrix = exact_chain(target, right, target.full)
    with pytest.raises(AssertionError, match="its chance should be"):
        check_kernel(Chain(target, wrong), target.full, states, matrix, 128)
    assert abs(law @ exact_chain(target, wrong, target.full)[2] - law).max() > 1e-3


@pytest.mark.parametrize("change", [{"lazy": 0.0}, {"scan": "systematic"}, {"chain": "gibbs"}, {"moves": None}])
def test_another_laziness_scan_chain_or_rate_is_caught(change):
    target, moves = Target(MODELS["bits"]), moves_on(MODELS["bits"])
    proposal = Proposal("metropolis", (moves["single"], replace(moves["swap"], rate=3)), "random", 0.4)
    other = (
        replace(proposal, **change)
        if "moves" not in change
        else replace(proposal, moves=(moves["single"], moves["swap"]))
    )
    states, _, matrix = exact_chain(target, proposal, target.full)
    with pytest.raises(AssertionError, match="its chance should be"):
        check_kernel(Chain(target, other), target.full, states, matrix, SHARED_TILES)

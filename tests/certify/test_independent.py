import logging
import math

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from classic_models import colorings, independent_sets
from path_specs import (
    DIMERS,
    HARD_CORE,
    KNAPSACK,
    LAZY_FLIPS,
    SIZE,
    assert_near,
    assert_right,
    assert_same_elsewhere,
    count,
    hard_core,
    problem,
)
from spec_files import z_of
from tallywalk.certify.textbook import Theorem, ratio_floors, theorem_for
from tallywalk.chains.chain import Chain
from tallywalk.chains.moves import each_variable
from tallywalk.chains.target import Target
from tallywalk.model import Model, Proposal, Tables

CYCLE = "problem: colorings\nparams: {graph: cycle_graph(5), q: 5}\n"
LOG_CYCLE = math.log(4**5 - 4)
CAPACITIES = "reduction: {kind: vary, param: capacity, values: [0, 0, 2, 5, 10, 17, 20]}\n"


def estimator(**options):
    return f"estimator: {{kind: independent, {', '.join(f'{key}: {value}' for key, value in options.items())}}}\n"


def test_colourings_by_edges_are_an_fpras_that_says_its_cost(caplog):
    with caplog.at_level(logging.INFO, "tallywalk"):
        result = count(CYCLE + "proposal: {scan: random}", estimator="independent")
    assert_right(result, LOG_CYCLE)
    assert (result.guarantee, result.reduction, result.estimator) == ("certified", "add_constraints", "independent")
    assert "FPRAS for colourings" in result.basis
    assert "5 ratios" in caplog.text and "steps" in caplog.text


def test_a_certificate_is_not_always_an_fpras():
    text = "problem: potts\nparams: {graph: cycle_graph(5), q: 3, beta: 0.3}\n"
    result = count(text, estimator="independent", certify=True)
    assert_right(result, problem(text).exact().log_z)
    assert result.guarantee == "certified" and "FPRAS" not in result.basis


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (HARD_CORE + estimator(), "influence bound"),
        (KNAPSACK + CAPACITIES + estimator(), "no mixing time is proved"),
        (CYCLE + LAZY_FLIPS + estimator(), "single-site Gibbs"),
        (CYCLE + estimator(samples=1500), "samples a ratio"),
        (CYCLE + estimator(steps=6), "steps a sample"),
    ],
    ids=["Dobrushin", "vary", "Metropolis", "samples", "steps"],
)
def test_an_unmet_condition_is_named_and_never_certified(text, words):
    refused, answered = count(text, certify=True), count(text)
    assert (refused.status, refused.guarantee) == ("inconclusive", None)
    assert words in refused.reason and words in answered.notes[0]
    assert answered.guarantee == "empirical"
    assert_right(answered, problem(text).exact().log_z)


def test_the_sizes_for_nine_colours_on_a_hundred_vertices():
    """200 ratios of at least 5/6, and Jerrum's mixing time for q = 9, D = 4."""
    sizes = Theorem(200, 200 / 5, 100, 4 / 5, 1 - 1 / 500, None).sizes(0.1, 0.05, {})
    assert (sizes.runs, sizes.samples) == (1, 88909)
    assert sizes.steps == pytest.approx(500 * math.log(100 * 200 * 88909 / 0.005), rel=2e-3)


def test_a_small_delta_is_met_by_a_median():
    sizes = Theorem(10, 200.0, 10, 0.5, 0.5, None).sizes(0.1, 1e-6, {})
    miss = math.expm1(200 / sizes.samples) / 0.1**2
    halves = range((sizes.runs + 1) // 2, sizes.runs + 1)
    tail = sum(math.comb(sizes.runs, k) * miss**k * (1 - miss) ** (sizes.runs - k) for k in halves)
    assert sizes.runs > 1 and 0.8e-6 < tail <= 0.9e-6


def test_laziness_and_uneven_rates_slow_the_proved_contraction():
    model = colorings(nx.cycle_graph(5), 5)
    singles = each_variable(model)
    favourite = type(singles)(np.array([[0]]), rate=5)
    theorem = theorem_for(Chain(Target(model), Proposal("gibbs", (singles, favourite), "random", 0.5)))
    assert theorem.contraction == pytest.approx(1 - 0.5 * 0.1 * (1 - 2 / 3))


def test_ratio_floors_are_at_least_the_textbooks():
    assert min(ratio_floors(Target(colorings(nx.petersen_graph(), 7)))) >= 4 / 5 - 1e-12
    assert min(ratio_floors(Target(independent_sets(nx.petersen_graph())))) >= 3 / 4 - 1e-12


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(0, 2**32))
def test_ratio_floors_hold(seed):
    rng = np.random.default_rng(seed)

    def table(arity):
        array = rng.normal(size=(3,) * arity) * rng.choice([0, 0.3, 1])
        array[rng.random(array.shape) < 0.1] = -np.inf
        array.flat[0] = 0.0
        return rng.choice(4, arity, replace=False).tolist(), array - array.max()

    tables = [table(arity) for arity in (1, 1, 2, 3, 2, 2, 2)]
    zs = [z_of(Model(np.full(4, 3), Tables.of(tables[:stop]))) for stop in range(2, 8)]
    floors = ratio_floors(Target(Model(np.full(4, 3), Tables.of(tables))))
    assert (np.divide(zs[1:], zs[:-1]) >= np.array(floors) - 1e-12).all()


@pytest.mark.parametrize("reduction", ["add_constraints", "add_variables", "anneal", "pin"])
def test_every_reduction_with_observables(reduction):
    result = count(HARD_CORE + SIZE, estimator="independent", reduction=reduction)
    assert_right(result, hard_core(2)[0])
    assert_near(result.observables["size"], hard_core(2)[1])
    assert (result.guarantee, result.reduction) == ("empirical", reduction)


def test_given_sizes_are_the_ones_that_run():
    result = count(KNAPSACK + LAZY_FLIPS + CAPACITIES + estimator(samples=3000, steps=150, median_of=2))
    assert_right(result, problem(KNAPSACK).exact().log_z)
    assert "median of 2 runs, with 3,000" in result.basis
    assert result.steps >= 2 * 5 * 3000 * 150


def test_too_few_samples_are_inconclusive_but_shown():
    result = count(HARD_CORE + estimator(samples=200))
    assert result.status == "inconclusive" and "wider than epsilon" in result.reason
    assert abs(result.log_z - hard_core(2)[0]) <= result.log_z_high - result.log_z_low


def test_too_few_steps_are_noticed():
    result = count(KNAPSACK + LAZY_FLIPS + CAPACITIES + estimator(samples=8000, steps=8))
    assert result.status == "inconclusive" and "has not mixed" in result.reason


def test_a_chain_that_cannot_move_is_inconclusive():
    assert "does not mix" in count(DIMERS, estimator="independent", reduction="pin").reason


def test_a_hopeless_size_is_refused_before_it_starts():
    assert "far past the time limit" in count(HARD_CORE + estimator(median_of=10**12, samples=100)).reason


def test_a_model_with_nothing_to_switch_on():
    assert_right(count("state: {variables: x in range(7)}", estimator="independent"), math.log(7))


def test_where_it_runs_changes_nothing(monkeypatch):
    assert_same_elsewhere(monkeypatch, HARD_CORE, estimator="independent", reduction="anneal")
